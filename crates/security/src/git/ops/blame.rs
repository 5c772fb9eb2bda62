//! `git_blame`: gives the column `commits`, which has the commit that plain `git blame` names for
//! each line.

use super::repo;
use super::row_commits::{self, CommitOp, RowCommits};
use oraclebuild_core::error::Result;
use oraclebuild_core::table::{Column, Type, Value};
use oraclebuild_engine::{Answers, Cx, Op, OpKind, Outcome, StaleRows};
use oraclebuild_lang::{Expr, Key, Row, Settings, Takes};

pub const KIND: OpKind = OpKind {
    name: "git_blame",
    doc: "The commit that last changed each line of a file.",
    version: 1,
    is_source: false,
    keys: &[
        repo::REPO,
        row_commits::COMMIT,
        Key::needed("path", Takes::Expr, "The file."),
        Key::new("lines", Takes::Expr, "Line numbers, from 1. Default all."),
    ],
    build,
};

struct Blames {
    commit: RowCommits,
    path: Expr,
    lines: Option<Expr>,
}

fn build(settings: &mut Settings<'_>) -> Result<Op> {
    let doc = "The commit that wrote each line; null for one past the end.";
    settings.declare([Column::new("commits", Type::list(Type::Text), doc)])?;
    Ok(Blames {
        commit: RowCommits::read(settings, "commit")?,
        path: settings.need_expr("path")?,
        lines: settings.expr("lines")?,
    }
    .into_op())
}

impl Blames {
    fn lines(&self, row: &Row) -> Result<Option<Vec<u32>>, String> {
        let from_zero = |it: &Value| {
            let line = it.as_usize().and_then(|it| u32::try_from(it).ok()?.checked_sub(1));
            line.ok_or_else(|| format!("{} is not a line's number, from 1", it.quoted()))
        };
        self.lines
            .as_ref()
            .map(|it| it.eval(row)?.items().iter().map(from_zero).collect())
            .transpose()
    }
}

impl CommitOp for Blames {
    fn commits(&self) -> &RowCommits {
        &self.commit
    }

    fn prepare(&self, stale: StaleRows<'_>, cx: &Cx) -> Result<()> {
        self.commit.prepare_history(stale, cx)
    }

    fn answer(&self, rows: &[Vec<Value>], cx: &Cx) -> Result<Answers> {
        let ancestry = repo::ancestry(cx)?;
        self.commit.answer_single(rows, cx, |objects, commit, row| {
            let (path, lines) =
                match self.path.eval(row).and_then(|it| Ok((it.to_text(), self.lines(row)?))) {
                    Ok(asked) => asked,
                    Err(reason) => return Ok(Ok(Outcome::Failed(reason))),
                };

            let writers = ancestry.blame(*commit, path.as_bytes(), lines, objects);
            Ok(writers.map(|all| {
                Ok(vec![Value::list(all.iter().map(|it| it.map(|it| it.to_string())))]).into()
            }))
        })
    }
}
