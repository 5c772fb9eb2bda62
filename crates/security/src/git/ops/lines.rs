//! `git_lines`: gives the first 2,000 bytes of the source lines that a commit `added` and
//! `deleted`, and the counts `lines_added`, `lines_deleted` and `hunks`. It reads only the first
//! six source files, so it costs less than a patch.

use super::repo;
use super::row_commits::{self, CommitOp, RowCommits};
use crate::git::{Fault, FileKind, Id, Objects, mask_addresses};
use oraclebuild_core::error::Result;
use oraclebuild_core::table::{Value, typed};
use oraclebuild_engine::{Answers, Cx, Op, OpKind, Outcome, StaleRows};
use oraclebuild_lang::Settings;

pub const KIND: OpKind = OpKind {
    name: "git_lines",
    doc: "The first lines of source that each commit adds and deletes.",
    version: 1,
    is_source: false,
    keys: &[repo::REPO, row_commits::COMMIT],
    build,
};

const MAX_FILES: usize = 6;
const MAX_FILE_BYTES: usize = 1 << 20;
const MAX_LINE_BYTES: usize = 300;
const MAX_TEXT_BYTES: usize = 2000;
const COLUMNS: [(&str, &str, &str); 5] = [
    (
        "deleted",
        "string",
        "About the first 2,000 bytes of the deleted lines, with addresses masked.",
    ),
    ("added", "string", "The same of the added lines."),
    ("lines_deleted", "int", "How many lines the first six source files lose."),
    ("lines_added", "int", "How many they gain."),
    ("hunks", "int", "In how many places they change."),
];

struct Lines(RowCommits);

fn build(settings: &mut Settings<'_>) -> Result<Op> {
    settings.declare(COLUMNS.map(typed))?;
    Ok(Lines(RowCommits::read(settings, "commit")?).into_op())
}

fn is_source(path: &[u8]) -> bool {
    FileKind::of(&String::from_utf8_lossy(path)) == FileKind::Source
}

fn lines_of(commit: &Id, objects: &mut Objects) -> Result<Vec<Value>, Fault> {
    let (mut texts, mut counts) = ([String::new(), String::new()], [0_usize; 3]);
    for change in objects.changes(commit)?.iter().filter(|it| is_source(&it.path)).take(MAX_FILES) {
        objects.each_hunk(change, MAX_FILE_BYTES, |[_, deleted, added]| {
            for (side, lines) in [deleted, added].into_iter().enumerate() {
                counts[side] += lines.len();
                for line in lines.iter().filter(|it| it.len() <= MAX_LINE_BYTES) {
                    let has_room = texts[side].len() < MAX_TEXT_BYTES;
                    texts[side]
                        .extend(has_room.then_some([line.trim(), "\n"]).into_iter().flatten());
                }
            }
            counts[2] += 1;
        })?;
    }
    Ok(texts.iter().map(|it| (*mask_addresses(it)).into()).chain(counts.map(Value::from)).collect())
}

impl CommitOp for Lines {
    fn commits(&self) -> &RowCommits {
        &self.0
    }

    fn prepare(&self, stale: StaleRows<'_>, cx: &Cx) -> Result<()> {
        self.0.prepare(stale, &is_source, cx)
    }

    fn answer(&self, rows: &[Vec<Value>], cx: &Cx) -> Result<Answers> {
        self.0.answer_single(rows, cx, |objects, commit, _| {
            Ok(lines_of(commit, objects).map(Outcome::Row))
        })
    }
}
