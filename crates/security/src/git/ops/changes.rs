//! `git_changes`: lists the paths that a commit changes. It diffs only changelogs, so it is fast
//! enough to run on every commit. The columns are `paths` (the first 100), `files`, `source_files`,
//! `test_files`, `doc_files`, `language`, and `notes` (the lines added to changelogs).
//!
//! # Why a commit fails
//!
//! In this and the other ops that read commits, a failed row's reason starts with one of these:
//!
//! - `shallow-boundary`: a shallow clone lacks the parent. The row is retried once it is there.
//! - `missing-object`, `unreadable-object`: an object is absent or damaged. The next run retries.
//! - `too-large`: a file is over 128 MiB, or the list of changed paths is over 64 MiB.
//! - `bad-commit`: the expression gave no full commit id.

use std::collections::BTreeMap;

use super::repo;
use super::row_commits::{self, CommitOp, RowCommits};
use crate::git::{Change, Fault, FileKind, Id, Objects, added_notes, language_of};
use oraclebuild_core::error::Result;
use oraclebuild_core::table::{Column, Type, Value};
use oraclebuild_engine::{Answers, Cx, Op, OpKind, StaleRows};
use oraclebuild_lang::Settings;

pub const KIND: OpKind = OpKind {
    name: "git_changes",
    doc: "The paths that each commit changes.",
    version: 1,
    is_source: false,
    keys: &[repo::REPO, row_commits::COMMITS],
    build,
};

const MAX_PATHS: usize = 100;
const MAX_NOTE_CHARS: usize = 2000;

struct Changes(RowCommits);

fn build(settings: &mut Settings<'_>) -> Result<Op> {
    settings.declare([
        Column::new("paths", Type::list(Type::Text), "The first 100 changed paths, source files first."),
        Column::new("files", Type::Int, "How many files changed."),
        Column::new("source_files", Type::Int, "How many of them are the project's own code, tests aside."),
        Column::new("test_files", Type::Int, "How many of them are tests."),
        Column::new("doc_files", Type::Int, "How many of them are documentation, examples or changelogs."),
        Column::new("language", Type::Text, "The language of most changed source files, or else of the tests; null if no code changed."),
        Column::new("notes", Type::Text, "The first 2,000 characters that the commit adds to changelogs and release notes."),
    ])?;
    Ok(Changes(RowCommits::read(settings, "commits")?).into_op())
}

/// The most common language, with ties broken alphabetically. A `.h` file could be in several
/// languages, so it counts only if there are no other files.
fn commonest_language<'a>(paths: impl Iterator<Item = &'a str>) -> Option<&'static str> {
    let mut counts = BTreeMap::new();
    for (path, language) in paths.filter_map(|path| Some((path, language_of(path)?))) {
        *counts.entry(language).or_insert(0) += usize::from(!path.ends_with(".h"));
    }
    counts.into_iter().rev().max_by_key(|it| it.1).map(|it| it.0)
}

/// The most common language of the changed source files or, if there are none, of the tests.
pub fn main_language<'a>(changes: impl Iterator<Item = &'a Change>) -> Option<&'static str> {
    let paths: Vec<_> = changes.map(Change::path_text).collect();
    let of_kind = |kind: FileKind| {
        commonest_language(paths.iter().map(|it| &**it).filter(|it| FileKind::of(it) == kind))
    };
    of_kind(FileKind::Source).or_else(|| of_kind(FileKind::Test))
}

fn describe(objects: &mut Objects, commits: &[Id]) -> Result<Vec<Value>, Fault> {
    let mut files = Vec::new();
    for commit in commits {
        files.extend(
            objects
                .changes(commit)?
                .into_iter()
                .map(|it| (FileKind::of(&it.path_text()), it.path_text().into_owned(), it)),
        );
    }
    files.sort_by_key(|(kind, ..)| *kind != FileKind::Source);
    let of_kind = |kind: FileKind| files.iter().filter(move |it| it.0 == kind);

    Ok(vec![
        Value::list(files.iter().take(MAX_PATHS).map(|it| &*it.1)),
        files.len().into(),
        of_kind(FileKind::Source).count().into(),
        of_kind(FileKind::Test).count().into(),
        of_kind(FileKind::Docs).chain(of_kind(FileKind::Notes)).count().into(),
        main_language(files.iter().map(|it| &it.2)).into(),
        added_notes(objects, of_kind(FileKind::Notes).map(|it| &it.2), MAX_NOTE_CHARS)?.into(),
    ])
}

impl CommitOp for Changes {
    fn commits(&self) -> &RowCommits {
        &self.0
    }

    fn prepare(&self, stale: StaleRows<'_>, cx: &Cx) -> Result<()> {
        self.0.prepare(
            stale,
            &|path| FileKind::of(&String::from_utf8_lossy(path)) == FileKind::Notes,
            cx,
        )
    }

    fn answer(&self, rows: &[Vec<Value>], cx: &Cx) -> Result<Answers> {
        self.0.answer(rows, cx, |objects, commits| Ok(describe(objects, commits)))
    }
}
