//! `git_churn`: counts the `lines` of source that a commit adds or deletes, and the same by
//! `folders`.

use std::collections::BTreeMap;

use super::repo;
use super::row_commits::{self, CommitOp, RowCommits};
use crate::git::{Fault, FileKind, Id, Objects};
use oraclebuild_core::error::Result;
use oraclebuild_core::table::{Value, typed};
use oraclebuild_engine::{Answers, Cx, Op, OpKind, StaleRows};
use oraclebuild_lang::Settings;

pub const KIND: OpKind = OpKind {
    name: "git_churn",
    doc: "Lines of source added or deleted, by folder.",
    version: 1,
    is_source: false,
    keys: &[repo::REPO, row_commits::COMMITS],
    build,
};

struct Churn(RowCommits);

fn build(settings: &mut Settings<'_>) -> Result<Op> {
    settings.declare(
        [
            (
                "lines",
                "int",
                "Lines added to or deleted from source files. A renamed file counts by its edits.",
            ),
            (
                "folders",
                "list<struct<folder: string, lines: int>>",
                "The same for each folder; the top one has no name.",
            ),
        ]
        .map(typed),
    )?;
    Ok(Churn(RowCommits::read(settings, "commits")?).into_op())
}

fn is_source(path: &[u8]) -> bool {
    FileKind::of(&String::from_utf8_lossy(path)) == FileKind::Source
}

fn count(objects: &mut Objects, commits: &[Id]) -> Result<Vec<Value>, Fault> {
    let mut folders = BTreeMap::<String, usize>::new();
    for commit in commits {
        for file in objects.edited(commit, is_source)? {
            let path = String::from_utf8_lossy(file.path());
            *folders.entry(path.rsplit_once('/').map_or("", |it| it.0).into()).or_default() +=
                objects.changed_lines(&file)?;
        }
    }
    let each = folders.iter().map(|(folder, lines)| {
        Value::map([("folder", (&**folder).into()), ("lines", (*lines).into())])
    });
    Ok(vec![folders.values().sum::<usize>().into(), Value::list(each)])
}

impl CommitOp for Churn {
    fn commits(&self) -> &RowCommits {
        &self.0
    }

    fn prepare(&self, stale: StaleRows<'_>, cx: &Cx) -> Result<()> {
        self.0.prepare(stale, &is_source, cx)
    }

    fn answer(&self, rows: &[Vec<Value>], cx: &Cx) -> Result<Answers> {
        self.0.answer(rows, cx, |objects, commits| Ok(count(objects, commits)))
    }
}
