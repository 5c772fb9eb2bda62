//! `git_fix`: fetches the commits that advisories link, folds their backports together, and makes
//! the patch. See docs/how-to/cve.md#patches.
//!
//! The columns are `patch`, `patch_sha256`, `patch_bytes`, `change_id`, `patch_format`,
//! `patch_commits`, `patch_truncated`, `shas`, `normalised_hashes`, `messages`, `language`, `view`,
//! `view_truncated` and `added_line_hashes`.

use std::collections::BTreeSet;

use serde_json::json;

use super::git_linked::{self, Linked};
use super::osv::with_links;
use crate::advisories::hosts::Hosts;
use crate::advisories::links::CommitLink;
use crate::advisories::osv::{Fix, Link};
use crate::git::{
    Absence, BYTES_PER_COMMIT, Cited, Fault, Id, PATCH_FORMAT, Patch, Wanted, fetched_objects,
    originals,
};
use oraclebuild_core::error::Result;
use oraclebuild_core::table::{self, Column, Type, Value, sha256_hex};
use oraclebuild_engine::store::BlobWriter;
use oraclebuild_engine::{
    Answers, Capture, Cx, ExternalOp, Op, OpKind, Outcome, RowOp, StaleRows, Validity,
    stop_if_interrupted,
};
use oraclebuild_lang::{Expr, Key, Row, Settings, Takes, Yaml};

pub const KIND: OpKind = OpKind {
    name: "git_fix",
    doc: "Fetches linked commits, folds backports and makes the patch.",
    version: 1,
    is_source: false,
    keys: &[
        Key::needed("commits", Takes::Expr, "The links, as `osv_merge` gives them."),
        Key::new("max_commits", Takes::Count, "The most commits, after folding. Default 3."),
        Key::new("view_bytes", Takes::Count, "Where the view is cut. Default 32000."),
        git_linked::HOSTS,
        git_linked::MIRRORS,
        git_linked::PARTIAL,
        git_linked::CONCURRENCY,
        git_linked::TIMEOUT,
    ],
    build,
};

/// A row that links more commits than this is dropped without fetching them, because so many cannot
/// be one fix and its backports.
const MAX_LINKED: usize = 50;
const TOO_MANY: &str = "too many commits";
const DESCRIPTOR: &str = "list<struct<position: int, owner: string, repo: string, sha: string, \
    repo_url: string, source_url: string, ref_type: string, record: string, representation: string, \
    max_bytes: int, bytes_kept: int, truncated: bool, collected_sha256: string, included: bool, fetch_status: string>>";
const REPRESENTATION: &str = "git_diff";

const COLUMNS: [(&str, &str, &str); 13] = [
    (
        "patch_sha256",
        "string",
        "The sha256 of the patch, as the recipe in `patch_format` makes it.",
    ),
    ("patch_bytes", "int", "The patch's length."),
    (
        "change_id",
        "string",
        "The sha256 of the changed paths, modes and blob ids, with no diff algorithm involved.",
    ),
    ("patch_format", "string", "The recipe that makes the patch from `patch_commits`."),
    (
        "patch_commits",
        DESCRIPTOR,
        "The patch's commits, oldest first: each with its repository, the link and record that named it, and the length and sha256 of its part.",
    ),
    ("patch_truncated", "bool", "Whether a commit's part was cut."),
    ("shas", "list<string>", "Every linked commit, backports included."),
    (
        "normalised_hashes",
        "list<string>",
        "For each of those, a hash of its changed lines without white space, line numbers, folders or changelogs.",
    ),
    ("messages", "list<string>", "The message of each commit of the patch, with addresses masked."),
    ("language", "string", "The language of most of the changed source files."),
    ("view", "string", "The patch for reading: source, then tests, then the rest."),
    ("view_truncated", "bool", "Whether the view was cut."),
    (
        "added_line_hashes",
        "list<string>",
        "Hashes of up to 128 of the longer lines added to source files.",
    ),
];

struct Fixes {
    commits: Expr,
    max_commits: usize,
    view_bytes: usize,
    hosts: Hosts,
    linked: Linked,
}

/// A link to an allowed host. `place` has the longest form of the commit id that any link gave.
struct Lead {
    place: CommitLink,
    link: Link,
}

enum Search<'a> {
    Found(Id, &'a Lead),
    Absent(Absence, &'a Lead),
    Untried(Wanted),
}

fn build(settings: &mut Settings<'_>) -> Result<Op> {
    let mut columns = COLUMNS.map(with_links);
    columns[6].link = Some(table::Link::Aliases);
    settings.declare(
        [Column::new("patch", Type::Object, "The patch's raw bytes.")].into_iter().chain(columns),
    )?;

    let linked = Linked::read(settings)?;
    Ok(Op::Row(Box::new(Fixes {
        commits: settings.need_expr("commits")?,
        max_commits: settings.get("max_commits", Yaml::positive)?.unwrap_or(3),
        view_bytes: settings.get("view_bytes", Yaml::positive)?.unwrap_or(32_000),
        hosts: Hosts::with(&settings.get("hosts", Yaml::texts)?.unwrap_or_default()),
        linked,
    })))
}

impl Fixes {
    /// For each commit, the repositories to try. The row is untrusted, so each link is validated.
    fn leads(&self, row: &Row) -> Result<Vec<Vec<Lead>>, Outcome> {
        let given = self.commits.eval(row).map_err(Outcome::Failed)?;
        let fixes: Vec<Fix> = serde_json::from_value(json!(given.items())).map_err(|cause| {
            Outcome::Failed(format!("`commits` is not as `osv_merge` gives it: {cause}"))
        })?;
        let leads_of = |Fix { sha, links }: Fix| {
            let lead = |link: Link| {
                Some(Lead { place: CommitLink::in_repository(&link.repo, &sha)?, link })
            };
            let (allowed, others): (Vec<_>, Vec<_>) = links
                .into_iter()
                .filter_map(lead)
                .partition(|it| self.hosts.allow(it.place.host()));
            let host = others.first().map_or("its host", |it| it.place.host());
            let refusal = || {
                Outcome::Dropped(
                    "host not allowed".into(),
                    format!("add {host} to `hosts` to fetch {sha}"),
                )
            };
            if allowed.is_empty() { Err(refusal()) } else { Ok(allowed) }
        };
        match fixes.len() {
            0 => Err(Outcome::Filtered("no commit".into())),
            1..=MAX_LINKED => fixes.into_iter().map(leads_of).collect(),
            linked => Err(Outcome::Dropped(TOO_MANY.into(), format!("{linked} are linked"))),
        }
    }

    /// Looks up one commit in each repository in turn, until one has it or has not been tried yet.
    fn search<'a>(&self, leads: &'a [Lead], cx: &Cx) -> Result<Search<'a>> {
        let mut absent: Option<(Absence, &Lead)> = None;
        for lead in leads {
            let wanted = (lead.place.repo.clone(), lead.place.sha.clone());
            match self.linked.known(&wanted, cx)? {
                None => return Ok(Search::Untried(wanted)),
                Some(Ok(id)) => return Ok(Search::Found(id, lead)),
                // Prefer to report a temporary failure, since a later run may find the commit.
                Some(Err(
                    absence @ (Absence::Offline | Absence::Throttled | Absence::Unreachable(_)),
                )) if !matches!(absent, Some((Absence::Throttled, _))) => {
                    absent = Some((absence, lead))
                }
                Some(Err(absence)) => _ = absent.get_or_insert((absence, lead)),
            }
        }
        let (absence, lead) = absent.unwrap_or((Absence::CommitGone, &leads[0]));
        Ok(Search::Absent(absence, lead))
    }

    /// The row's outcome, and whether a later run could produce a different one.
    fn outcome(
        &self,
        row: &Row,
        blob_writer: &mut BlobWriter<'_>,
        cx: &Cx,
    ) -> Result<(Outcome, bool)> {
        let leads = match self.leads(row) {
            Ok(leads) => leads,
            Err(outcome) => return Ok((outcome, false)),
        };
        let mut found: Vec<(Id, &Lead)> = Vec::new();
        for leads in &leads {
            let outcome = match self.search(leads, cx)? {
                Search::Found(id, lead) => {
                    found.push((id, lead));
                    continue;
                }
                Search::Untried((url, sha)) => git_linked::later(None, &url, &sha),
                Search::Absent(
                    absence @ (Absence::Offline | Absence::Throttled),
                    Lead { place, .. },
                ) => git_linked::later(Some(&absence), &place.repo, &place.sha),
                Search::Absent(absence @ Absence::Unreachable(_), _) => {
                    Outcome::Failed(absence.to_string())
                }
                Search::Absent(absence, Lead { place, .. }) => Outcome::Dropped(
                    absence.name().into(),
                    format!("{} of {}", place.sha, place.repo),
                ),
            };
            return Ok((outcome, true));
        }
        let mut objects =
            fetched_objects(cx.store.root(), found.iter().map(|it| &*it.1.place.repo))?;
        let mut patch = || {
            let cited = found
                .iter()
                .map(|it| Cited::read(&mut objects, it.0))
                .collect::<Result<Vec<_>, _>>()?;
            let kept = originals(&cited);
            let ids: Vec<Id> = kept.iter().map(|at| cited[*at].id).collect();
            let patch = (ids.len() <= self.max_commits)
                .then(|| Patch::with_view(&mut objects, &ids, self.view_bytes));
            let changes =
                ids.iter().map(|id| objects.changes(id)).collect::<Result<Vec<_>, _>>()?;
            Ok::<_, Fault>((
                cited,
                kept,
                patch.transpose()?,
                crate::git::ops::changes::main_language(changes.iter().flatten()),
            ))
        };
        let (cited, kept, patch, view, language) = match patch() {
            Ok((.., Some((patch, _)), _)) if patch.parts.iter().all(|it| it.range.is_empty()) => {
                return Ok((Outcome::Filtered("empty patch".into()), false));
            }
            Ok((cited, kept, Some((patch, view)), language)) => {
                (cited, kept, patch, view, language)
            }
            Ok((_, kept, ..)) => {
                return Ok((
                    Outcome::Dropped(
                        TOO_MANY.into(),
                        format!("{} once backports are folded", kept.len()),
                    ),
                    false,
                ));
            }
            Err(fault) => return Ok((Outcome::Failed(fault.to_string()), true)),
        };
        let text = &view.text[..view.text.floor_char_boundary(self.view_bytes)];
        let message = |at: &usize| {
            format!("{}\n\n{}", cited[*at].message.subject, cited[*at].message.body)
                .trim()
                .to_owned()
        };
        Ok((
            Outcome::Row(vec![
                blob_writer.add(&patch.bytes)?.to_string().into(),
                sha256_hex(&patch.bytes).into(),
                patch.bytes.len().into(),
                patch.change_id.as_str().into(),
                PATCH_FORMAT.into(),
                descriptors(&patch, kept.iter().map(|at| found[*at])),
                patch.parts.iter().any(|it| it.is_cut).into(),
                Value::list(cited.iter().map(|it| it.id.to_string())),
                Value::list(cited.iter().filter_map(|it| it.normalised).map(String::from)),
                Value::list(kept.iter().map(message)),
                language.into(),
                text.into(),
                (view.is_truncated || text.len() < view.text.len()).into(),
                Value::list(view.added_lines.iter().map(|hash| format!("{hash:016x}"))),
            ]),
            false,
        ))
    }
}

fn descriptors<'a>(patch: &Patch, commits: impl Iterator<Item = (Id, &'a Lead)>) -> Value {
    Value::list(commits.zip(&patch.parts).zip(0..).map(|(((id, Lead { place, link }), part), position)| {
        let (owner, name) = place.owner_and_name();
        json!({
            "position": position, "owner": owner, "repo": name, "sha": id.to_string(),
            "repo_url": place.repo, "source_url": link.url.as_ref().unwrap_or(&place.repo),
            "ref_type": link.kind, "record": link.record, "representation": REPRESENTATION,
            "max_bytes": BYTES_PER_COMMIT, "bytes_kept": part.range.len(), "truncated": part.is_cut,
            "collected_sha256": sha256_hex(&patch.bytes[part.range.clone()]), "included": true, "fetch_status": "ok",
        })
    }))
}

impl RowOp for Fixes {
    fn answer(&self, rows: &[Vec<Value>], cx: &Cx) -> Result<Answers> {
        let (mut answers, mut blob_writer) = (Answers::default(), cx.store.blob_writer());
        for row in rows {
            stop_if_interrupted()?;
            let (outcome, may_change) = self.outcome(row, &mut blob_writer, cx)?;
            answers.outcomes.push(outcome);
            if may_change {
                answers.validity = Validity::of(&self.linked.reach().to_string());
            }
        }
        blob_writer.flush().map(|()| answers)
    }

    fn external(&self) -> Option<&dyn ExternalOp> {
        Some(self)
    }
}

impl ExternalOp for Fixes {
    fn capture(&self) -> Capture {
        Capture::Fixed
    }

    fn prepare(&self, stale: StaleRows<'_>, cx: &Cx) -> Result<()> {
        loop {
            let mut untried = BTreeSet::new();
            stale(&mut |row| {
                for leads in self.leads(row).unwrap_or_default() {
                    if let Search::Untried(wanted) = self.search(&leads, cx)? {
                        untried.insert(wanted);
                    }
                }
                Ok(())
            })?;
            if untried.is_empty() {
                return Ok(());
            }
            self.linked.fetch(untried, cx)?;
        }
    }

    /// A shard with missing commits is recomputed, unless the run is offline with the same mirrors.
    fn is_still_valid(&self, validity: &Validity, cx: &Cx) -> Result<bool> {
        Ok(self.linked.is_still_valid(validity, cx))
    }
}
