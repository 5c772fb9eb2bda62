//! `git_patch`: makes each row's patch, as docs/reference/formats.md#the-patch-recipe defines it,
//! and a view of it to read.
//!
//! The columns are `patch`, `patch_sha256`, `change_id`, `patch_format`, `patch_commits`, `view`,
//! `view_chars`, `view_truncated`, `lines_added`, `lines_deleted`, `normalised_hash` and
//! `added_line_hashes`.
//!
//! The view has source files first, then tests, then the rest. It ends by naming the lock,
//! vendored, generated and binary files that it leaves out. The column `function_view` is a view
//! that shows each changed function whole. If that is too long, only functions of up to 200 lines
//! are whole, and then of up to 50. If it is still too long, it is null.

use crate::functions::function_lines;
use crate::git::ops::repo;
use crate::git::ops::row_commits::{self, CommitOp, RowCommits};
use crate::git::{Id, PATCH_FORMAT, Patch, View, function_view};
use oraclebuild_core::error::Result;
use oraclebuild_core::table::{Column, Digest, Link, Type, Value, sha256_hex};
use oraclebuild_engine::{Answers, Cx, Op, OpKind, Outcome, StaleRows};
use oraclebuild_lang::{Expr, Key, Settings, Takes, Yaml};

pub const KIND: OpKind = OpKind {
    name: "git_patch",
    doc: "Each row's patch, its hash, and a view of it.",
    version: 1,
    is_source: false,
    keys: &[
        repo::REPO,
        row_commits::COMMITS,
        Key::new("view_chars", Takes::Count, "Where the view is cut. Default 24000."),
        Key::new(
            "function_view",
            Takes::Expr,
            "A condition for the rows that get the column `function_view`.",
        ),
    ],
    build,
};

struct Patches {
    commits: RowCommits,
    view_chars: usize,
    wants_functions: Option<Expr>,
}

fn build(settings: &mut Settings<'_>) -> Result<Op> {
    let texts = || Type::list(Type::Text);
    settings.declare([
        Column::new("patch", Type::Object, "The patch's raw bytes."),
        Column::new("patch_sha256", Type::Text, "The sha256 of the patch, as the recipe in `patch_format` makes it."),
        Column::new("change_id", Type::Text, "The sha256 of the changed paths, modes and blob ids, with no diff algorithm involved."),
        Column::new("patch_format", Type::Text, "The recipe that makes the patch from `patch_commits`."),
        Column::new("patch_commits", texts(), "The commits whose first-parent diffs make up the patch.").linking(Link::Aliases),
        Column::new("view", Type::Text, "The patch for reading: source, then tests, then the rest. Lock files, vendored, generated and binary files are only named, and addresses are masked."),
        Column::new("view_chars", Type::Int, "The length of the view in characters, before it was cut."),
        Column::new("view_truncated", Type::Bool, "Whether the view was cut."),
        Column::new("lines_added", Type::Int, "Lines added to source files."),
        Column::new("lines_deleted", Type::Int, "Lines deleted from source files."),
        Column::new("normalised_hash", Type::Text, "A hash of the changed lines without white space, line numbers, folders or changelogs."),
        Column::new("added_line_hashes", texts(), "Hashes of up to 128 of the longer lines added to source files."),
    ])?;
    let view_chars = settings.get("view_chars", Yaml::count)?.unwrap_or(24_000);
    let wants_functions = settings.expr("function_view")?;
    let doc = "The view with each changed function whole; null if that is too long.";
    settings.declare(
        wants_functions.is_some().then(|| Column::new("function_view", Type::Text, doc)),
    )?;
    Ok(Patches { commits: RowCommits::read(settings, "commits")?, view_chars, wants_functions }
        .into_op())
}

fn row(stored: Digest, patch: Patch, view: View, commits: &[Id]) -> Vec<Value> {
    vec![
        stored.to_string().into(),
        sha256_hex(&patch.bytes).into(),
        patch.change_id.into(),
        PATCH_FORMAT.into(),
        Value::list(commits.iter().map(Id::to_string)),
        view.text.into(),
        view.chars.into(),
        view.is_truncated.into(),
        view.added.into(),
        view.deleted.into(),
        view.normalised.map(String::from).into(),
        Value::list(view.added_lines.iter().map(|hash| format!("{hash:016x}"))),
    ]
}

impl CommitOp for Patches {
    fn commits(&self) -> &RowCommits {
        &self.commits
    }

    fn prepare(&self, stale: StaleRows<'_>, cx: &Cx) -> Result<()> {
        self.commits.prepare(stale, &|_| true, cx)
    }

    fn answer(&self, rows: &[Vec<Value>], cx: &Cx) -> Result<Answers> {
        let mut blob_writer = cx.store.blob_writer();
        let answers = self.commits.answer_each(rows, cx, |objects, commits, given| {
            let is_wanted = match Expr::eval_if_any(&self.wants_functions, given) {
                Ok(value) => value.is_true(),
                Err(reason) => return Ok(Ok(Outcome::Failed(reason))),
            };
            let read =
                Patch::with_view(objects, commits, self.view_chars).and_then(|(patch, view)| {
                    let wide = (is_wanted && !view.is_truncated)
                        .then(|| function_view(objects, commits, self.view_chars, function_lines));
                    Ok((patch, view, wide.transpose()?.flatten()))
                });
            let (patch, view, wide) = match read {
                Ok(read) => read,
                Err(fault) => return Ok(Err(fault)),
            };
            let mut values = row(blob_writer.add(&patch.bytes)?, patch, view, commits);
            values.extend(self.wants_functions.is_some().then(|| wide.into()));
            Ok(Ok(Outcome::Row(values)))
        })?;
        blob_writer.flush().map(|()| answers)
    }
}
