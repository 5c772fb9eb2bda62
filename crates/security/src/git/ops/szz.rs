//! `git_szz`: finds the commit that probably introduced the flaw that a commit fixes. See
//! docs/how-to/attribution.md#the-method. `ignore` gives ids, or texts that list them.
//!
//! The node is private. Its columns are `introducers`, `n_introducers`, `primary`, `author_name`,
//! `author_email`, `path`, `days_lived`, `confidence`, `status`, `is_in_source`, `evidence` and
//! `candidates`.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use serde_json::json;

use super::repo;
use super::row_commits::{self, CommitOp, RowCommits};
use crate::git::paths::FileKind;
use crate::git::{Attribution, Fault, Id, Objects, Options, listed_commits};
use oraclebuild_core::error::{Result, counted};
use oraclebuild_core::table::{Digest, Encoder, Value, typed};
use oraclebuild_engine::{Answers, Cx, Op, OpKind, Outcome, StaleRows, stop_if_interrupted};
use oraclebuild_lang::{Expr, Key, Row, Settings, Takes, Yaml};

pub const KIND: OpKind = OpKind {
    name: "git_szz",
    doc: "The commit that likely introduced what a fix mends. Private.",
    version: 2,
    is_source: false,
    keys: &[
        repo::REPO,
        row_commits::COMMIT,
        Key::new("ignore", Takes::Expr, "Commits that blame passes over, such as reformattings."),
        Key::new("is_vulnerability", Takes::Expr, "Whether the flaw is known to be one."),
        Key::new(
            "messages",
            Takes::Flag,
            "Believes a fix's message that blames a commit. Default true.",
        ),
    ],
    build,
};

const COLUMNS: [(&str, &str, &str); 12] = [
    (
        "introducers",
        "list<struct<commit: string, lines: int, cosmetic: bool>>",
        "The commits that wrote the suspect lines, the likeliest first, and the cosmetic ones that the lines were followed through.",
    ),
    ("n_introducers", "int", "How many of them are not cosmetic."),
    ("primary", "string", "The commit that most likely introduced the flaw."),
    ("author_name", "string", "Its author's name."),
    ("author_email", "string", "Its author's address."),
    (
        "path",
        "string",
        "The file in which it wrote most of the suspect lines, as it was named then.",
    ),
    ("days_lived", "int", "Whole days from that commit to the fix, by their committers' dates."),
    (
        "confidence",
        "string",
        "high if the evidence mostly agrees on the commit; medium if it does not; low if it is weak, or the fix only adds lines.",
    ),
    (
        "status",
        "string",
        "ok; partial if a limit or a missing file left some lines out; or no-lines if the fix touches no earlier code.",
    ),
    ("is_in_source", "bool", "Whether `path` is a source file, and not a test or a manifest."),
    (
        "evidence",
        "string",
        "What chiefly points to the commit: message, blame, neighbours or search.",
    ),
    ("candidates", "string", "As JSON, the id, chance and signs of each commit that was weighed."),
];

struct Szz {
    commit: RowCommits,
    ignore: Option<Expr>,
    reads_messages: bool,
    is_vulnerability: Option<Expr>,
}

fn build(settings: &mut Settings<'_>) -> Result<Op> {
    settings.declare(COLUMNS.map(typed))?;
    settings.declare_private();
    Ok(Szz {
        commit: RowCommits::read(settings, "commit")?,
        ignore: settings.expr("ignore")?,
        is_vulnerability: settings.expr("is_vulnerability")?,
        reads_messages: settings.get("messages", Yaml::flag)? != Some(false),
    }
    .into_op())
}

/// Cache key for one fix's attribution. A fix's history never changes, so it is traced only once,
/// even if its shard is recomputed.
fn memo_key(fix: &Id, options: &Options) -> Digest {
    let mut key = Encoder::default();
    key.bytes(KIND.name).count(KIND.version as usize).bytes(fix.as_bytes());
    key.count(options.reads_message.into()).count(options.is_vulnerability.into());
    options.ignored.iter().fold(&mut key, Encoder::bytes).finish()
}

/// False when a pin is being checked, since that must read the repository and not cached results.
fn uses_memo(cx: &Cx) -> bool {
    cx.options.stand_in_source.is_none() || cx.options.is_worker
}

fn recall(key: &Digest, cx: &Cx) -> Result<Option<Attribution>> {
    Ok(cx.store.recall_json(key)?.filter(|_| uses_memo(cx)))
}

fn attribute(
    fix: Id,
    options: &Options,
    objects: &mut Objects,
    cx: &Cx,
) -> Result<Result<Attribution, Fault>> {
    let (key, overlooked) = (memo_key(&fix, options), objects.overlooked.len());
    if let Some(known) = recall(&key, cx)? {
        return Ok(Ok(known));
    }
    let found = repo::ancestry(cx)?.attribute(fix, options, objects);
    if let Ok(found) = &found
        && objects.overlooked.len() == overlooked
    {
        cx.store.remember_json(&key, found)?;
    }
    Ok(found)
}

/// What `git_szz` finds for the fix of a vulnerability.
pub fn attribution(fix: Id, objects: &mut Objects, cx: &Cx) -> Result<Result<Attribution, Fault>> {
    attribute(
        fix,
        &Options { ignored: BTreeSet::new(), reads_message: true, is_vulnerability: true },
        objects,
        cx,
    )
}

impl Szz {
    fn options(&self, row: &Row) -> Result<Options, String> {
        let lists = Expr::eval_if_any(&self.ignore, row)?;
        let ids: BTreeSet<String> =
            lists.items().iter().flat_map(|it| listed_commits(&it.to_text())).collect();
        let is_vulnerability = Expr::eval_if_any(&self.is_vulnerability, row)?.is_true();
        Ok(Options { ignored: ids, reads_message: self.reads_messages, is_vulnerability })
    }
}

fn row(Attribution { introducers, primary, is_partial, candidates }: Attribution) -> Vec<Value> {
    let status = match (is_partial, &primary) {
        (true, _) => "partial",
        (_, None) => "no-lines",
        _ => "ok",
    };
    let is_in_source = primary.as_ref().map(|it| FileKind::of(&it.path) == FileKind::Source);
    let evidence = primary.as_ref().map(|it| it.evidence.clone());
    let primary = primary.map_or_else(Default::default, |it| -> [Value; 6] {
        [
            it.commit.into(),
            it.name.into(),
            it.email.into(),
            it.path.into(),
            it.days_lived.into(),
            it.confidence.into(),
        ]
    });
    let listed =
        [json!(introducers).into(), introducers.iter().filter(|it| !it.cosmetic).count().into()];
    listed
        .into_iter()
        .chain(primary)
        .chain([
            status.into(),
            is_in_source.into(),
            evidence.into(),
            json!(candidates).to_string().into(),
        ])
        .collect()
}

impl CommitOp for Szz {
    fn commits(&self) -> &RowCommits {
        &self.commit
    }

    /// Traces the fixes in parallel and caches the results. Fixes are few and slow, and may all be
    /// in one shard.
    fn prepare(&self, stale: StaleRows<'_>, cx: &Cx) -> Result<()> {
        let mut untraced = BTreeMap::new();
        stale(&mut |row| {
            if let (Ok(fixes), Ok(options)) = (self.commit.of(row), self.options(row)) {
                let key = memo_key(&fixes[0], &options);
                untraced.extend(recall(&key, cx)?.is_none().then_some((key, (fixes[0], options))));
            }
            Ok(())
        })?;
        if untraced.is_empty() {
            return Ok(());
        }
        self.commit.prepare_history(stale, cx)?;
        if !uses_memo(cx) {
            return Ok(());
        }
        cx.observer.note(&format!("tracing the lines of {}", counted(untraced.len(), "commit")));
        cx.observer.expect(untraced.len(), "commits");
        let repositories = self.commit.open(cx)?;
        untraced.par_iter().try_for_each_init(
            || repositories.reader(),
            |reader, (_, (fix, options))| {
                stop_if_interrupted()?;
                attribute(*fix, options, reader.holder_of(&[*fix]).1, cx)
                    .map(|_| cx.observer.advance(1))
            },
        )
    }

    fn answer(&self, rows: &[Vec<Value>], cx: &Cx) -> Result<Answers> {
        self.commit.answer_single(rows, cx, |objects, fix, asked| match self.options(asked) {
            Ok(options) => {
                Ok(attribute(*fix, &options, objects, cx)?.map(|it| Outcome::Row(row(it))))
            }
            Err(reason) => Ok(Ok(Outcome::Failed(reason))),
        })
    }
}
