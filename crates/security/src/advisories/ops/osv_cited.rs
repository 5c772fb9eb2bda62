//! `osv_cited`: goes over commits, and finds the advisories that cite each one and are not
//! withdrawn. A cited id of under 12 digits counts only if the link names the same repository.
//!
//! The columns are `found`, `flaws` (the keys of rows of `from`), `cves`, `advisories`, `cwes`,
//! `cvss` and `is_linked`. `cwes` and `cvss` each come from the first flaw that has any.
//! `is_linked` is false if the commit is only the end of a range.
//!
//! With `inferred`, a commit that nothing cites takes its flaws from its accepted links, though
//! `found` stays false. That node has the columns of `advisory-links` in docs/how-to/links.md. The
//! added columns are `is_link_candidate`, `confirmed_flaws`, `link_confidence`, `link_decided_by`
//! and `link_evidence`.

use std::collections::BTreeSet;

use foldhash::HashMap;

use oraclebuild_core::error::Result;
use oraclebuild_core::table::{Column, Encoder, Link, Text, Type, Value, typed};
use oraclebuild_engine::{
    Dependencies, Input, OVER, Op, OpKind, Outcome, Output, Summaries, TableOp,
};
use oraclebuild_lang::{Expr, Key, Row, Settings, Takes};

pub const KIND: OpKind = OpKind {
    name: "osv_cited",
    doc: "Finds the advisories that cite each commit.",
    version: 1,
    is_source: false,
    keys: &[
        Key::needed("from", Takes::Text, "An `osv_merge` node."),
        Key::needed("repo", Takes::Expr, "The name of the commit's repository."),
        Key::new(
            "inferred",
            Takes::TEXTS,
            "A node of inferred links, or none. Adds columns for them.",
        ),
    ],
    build,
};

/// Fewer digits could be another project's commit, so they count only with the project's name.
const UNIQUE_DIGITS: usize = 12;
const MIN_DIGITS: usize = 7;
const FLAWS: usize = 1;
const READS: [&str; 6] = ["is_withdrawn", "commits", "cve", "osv_id", "cwes", "cvss"];

const LINKS: usize = 2;
/// The columns of the node in `inferred`.
const LINK_READS: [&str; 6] =
    ["advisory", "sha", "is_accepted", "link_confidence", "link_decided_by", "link_evidence"];
const LINK_COLUMNS: [(&str, &str, &str); 5] = [
    ("is_link_candidate", "bool", "Whether it may be the fix of an advisory that cites none."),
    (
        "confirmed_flaws",
        "list<string>",
        "The flaws of its links that a model or the user accepted.",
    ),
    ("link_confidence", "float", "For an inferred link, the probability that it is right."),
    ("link_decided_by", "string", "Who accepted that link."),
    ("link_evidence", "list<string>", "The reasons for that link."),
];

/// A commit's inferred links.
#[derive(Default)]
struct Inferred {
    /// The flaws of the accepted ones.
    citations: Vec<Citation>,
    /// The confidence, decider and evidence of the weakest, since the row has the facts of all.
    weakest: [Value; 3],
    confirmed: Vec<Value>,
}

struct Cited {
    repo: Expr,
    has_link_columns: bool,
    /// The slot of each of `LINK_READS`.
    link_slots: Option<[usize; LINK_READS.len()]>,
    /// The slot of each of `READS`.
    slots: [usize; READS.len()],
}

/// One flaw's mention of one commit.
struct Citation {
    flaw: Text,
    /// The flaw's `cve`, `osv_id`, `cwes` and `cvss`.
    facts: [Value; 4],
    is_linked: bool,
}

#[derive(Default)]
struct Citations {
    all: Vec<Citation>,
    /// By an id's first digits, which are followed by a repository's name if they are few.
    by_id: HashMap<String, Vec<usize>>,
}

fn last_part(repo: &str) -> String {
    repo.rsplit('/').next().unwrap_or_default().to_lowercase()
}

impl Citations {
    /// `commit` is an item of the `commits` of `osv_merge`.
    fn add(&mut self, flaw: &Text, facts: &[Value; 4], commit: &Value) {
        let (sha, links) = (commit.field("sha").to_text(), commit.field("links").items());
        let with_name = |link: &Value| {
            let name = last_part(&link.field("repo").to_text());
            format!("{sha} {}", name.strip_suffix(".git").unwrap_or(&name))
        };
        let ids: BTreeSet<String> = match sha.get(..UNIQUE_DIGITS) {
            Some(start) => [start.into()].into(),
            None => links.iter().map(with_name).collect(),
        };
        ids.into_iter().for_each(|id| self.by_id.entry(id).or_default().push(self.all.len()));
        let is_linked = links.iter().any(|it| it.field("kind").as_str() != Some("fixed"));
        self.all.push(Citation { flaw: flaw.clone(), facts: facts.clone(), is_linked });
    }

    /// In the order in which they were added.
    fn of(&self, sha: &str, repo: &str) -> Vec<&Citation> {
        let short = (MIN_DIGITS..UNIQUE_DIGITS)
            .filter_map(|digits| self.by_id.get(&format!("{} {repo}", sha.get(..digits)?)));
        let long = sha.get(..UNIQUE_DIGITS).and_then(|it| self.by_id.get(it));
        BTreeSet::from_iter(short.chain(long).flatten())
            .into_iter()
            .map(|at| &self.all[*at])
            .collect()
    }
}

fn columns_of(found: &[&Citation]) -> Vec<Value> {
    let known = |at: usize| found.iter().map(move |it| &it.facts[at]).filter(|it| it.is_true());
    let set = |at: usize| Value::list(BTreeSet::from_iter(known(at).map(Value::to_text)));
    vec![
        (!found.is_empty()).into(),
        Value::list(BTreeSet::from_iter(found.iter().map(|it| it.flaw.clone()))),
        set(0),
        set(1),
        known(2).next().cloned().into(),
        known(3).next().cloned().into(),
        found.iter().any(|it| it.is_linked).into(),
    ]
}

fn build(settings: &mut Settings<'_>) -> Result<Op> {
    let (flaws, slots) = settings
        .feed("from", |it| Ok((it.over_name().to_owned(), READS.map(|name| it.own_slot(name)))))?;
    let texts = || Type::list(Type::Text);
    settings.declare([
        Column::new(
            "found",
            Type::Bool,
            "Whether an advisory that is not withdrawn cites the commit.",
        ),
        Column::new("flaws", texts(), "The keys of the flaws that cite it.")
            .linking(Link::RowsOf(flaws)),
        Column::new("cves", texts(), "Their CVE ids."),
        Column::new("advisories", texts(), "An OSV record of each."),
        Column::new("cwes", texts(), "The CWEs of the first that names any."),
        Column::new("cvss", Type::Text, "The CVSS vector of the first that has one."),
        Column::new(
            "is_linked",
            Type::Bool,
            "Whether a reference links it, and not only the end of a range.",
        ),
    ])?;
    let (repo, has_link_columns) = (settings.need_expr("repo")?, settings.has("inferred"));
    settings.declare(LINK_COLUMNS.into_iter().filter(|_| has_link_columns).map(typed))?;
    let node = if settings.nodes("inferred")?.is_empty() {
        None
    } else {
        Some(settings.node("inferred")?)
    };
    let feed = |node| settings.feed_over(node, |it| Ok(LINK_READS.map(|name| it.own_slot(name))));
    let link_slots = node.map(feed).transpose()?;
    Ok(Op::Table(Box::new(Cited { repo, has_link_columns, link_slots, slots })))
}

impl Cited {
    fn summarize(&self, key: &Text, row: &Row, summary: &mut Encoder) -> Result<(), String> {
        summary.bytes(&**key).bytes(last_part(&self.repo.eval(row)?.to_text()));
        Ok(())
    }

    fn citations(&self, input: &Input<'_>) -> Result<(Citations, HashMap<Text, Inferred>)> {
        let (mut inferred, mut accepted) =
            (HashMap::<Text, Inferred>::default(), HashMap::<Text, Vec<Text>>::default());
        if let Some(slots) = self.link_slots {
            input.each(LINKS, |_, row| {
                let [flaw, sha, is_accepted, link @ ..] = slots.map(|it| row[it].clone());
                let known = inferred.entry(sha.to_text()).or_default();
                if is_accepted.is_true() {
                    accepted.entry(flaw.to_text()).or_default().push(sha.to_text());
                    known.confirmed.extend((link[1].as_str() != Some("rules")).then_some(flaw));
                    let strength =
                        |it: &[Value; 3]| (it[1].as_str() != Some("rules"), it[0].as_f64());
                    if known.weakest[0].is_null() || strength(&link) < strength(&known.weakest) {
                        known.weakest = link;
                    }
                }
                Ok(())
            })?;
        }
        let mut citations = Citations::default();
        input.each(FLAWS, |flaw, row| {
            let [is_withdrawn, commits, facts @ ..] = self.slots.map(|it| row[it].clone());
            commits
                .items()
                .iter()
                .filter(|_| !is_withdrawn.is_true())
                .for_each(|it| citations.add(&flaw, &facts, it));
            for sha in accepted.remove(&flaw).unwrap_or_default() {
                let citation =
                    Citation { flaw: flaw.clone(), facts: facts.clone(), is_linked: false };
                inferred.entry(sha).or_default().citations.push(citation);
            }
            Ok(())
        })?;
        Ok((citations, inferred))
    }

    /// An inferred link counts only for a commit that nothing cites, so it never passes for a citation.
    fn columns(&self, found: &[&Citation], inferred: Option<&Inferred>) -> Vec<Value> {
        let used = inferred.filter(|_| found.is_empty());
        let mut columns =
            used.map_or_else(|| columns_of(found), |it| columns_of(&Vec::from_iter(&it.citations)));
        columns[0] = (!found.is_empty()).into();
        if self.has_link_columns {
            columns.push(inferred.is_some().into());
            columns.push(used.map(|it| Value::list(it.confirmed.clone())).into());
            columns.extend(used.map(|it| it.weakest.clone()).unwrap_or_default());
        }
        columns
    }
}

impl TableOp for Cited {
    fn run(&self, input: &Input<'_>, out: &mut Output<'_>) -> Result<()> {
        let summaries =
            Summaries::new(input, OVER, |key, row, summary| self.summarize(key, row, summary));
        let (citations, inferred) = self.citations(input)?;
        let mut dependencies = Dependencies::of(&summaries)?;
        // Most commits are ruled out by their first digits, with no need to spell out their ids.
        let ids = citations.by_id.keys().map(String::as_str).chain(inferred.keys().map(|it| &**it));
        let starts: foldhash::HashSet<_> = ids.map(|it| it.get(..MIN_DIGITS)).collect();
        let mut cited = HashMap::default();
        summaries.each_where(
            |_| !starts.is_empty(),
            |at, mut summary| {
                let sha = summary.text()?;
                if starts.contains(&sha.get(..MIN_DIGITS)) {
                    let columns =
                        self.columns(&citations.of(sha, summary.text()?), inferred.get(sha));
                    dependencies
                        .add(at, &columns.iter().fold(&mut Encoder::default(), Encoder::value).0);
                    cited.insert(at, columns);
                }
                Ok(())
            },
        )?;
        let uncited = self.columns(&[], None);
        out.answer(dependencies.stale_shards()?, |at, _| {
            Ok(Outcome::Row(cited.get(&at).unwrap_or(&uncited).clone()))
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const SHA: &str = "0123456789abcdef0123456789abcdef01234567";

    fn citing(commits: &[(&str, &str, &str)]) -> Citations {
        let mut citations = Citations::default();
        for (at, (sha, repo, kind)) in commits.iter().enumerate() {
            let commit = json!({"sha": sha, "links": [{"repo": repo, "kind": kind}]});
            let cwes = Value::list((at > 0).then(|| format!("CWE-{at}")));
            citations.add(
                &format!("F{at}").into(),
                &[Value::Null, "OSV-1".into(), cwes, Value::Null],
                &commit.into(),
            );
        }
        citations
    }

    #[test]
    fn a_short_id_counts_only_in_a_repository_of_the_same_name() {
        let citations = citing(&[
            (&SHA[..7], "https://host/Acme/Shop.git", "FIX"),
            (&SHA[..6], "host/acme/shop", "FIX"),
        ]);
        assert_eq!([citations.of(SHA, "shop").len(), citations.of(SHA, "wiki").len()], [1, 0]);
        assert_eq!(citing(&[(&SHA[..12], "host/acme/shop", "FIX")]).of(SHA, "fork").len(), 1);
    }

    #[test]
    fn the_flaws_of_a_commit_are_merged() {
        let citations =
            citing(&[(SHA, "a/b", "fixed"), (SHA, "a/b", "fixed"), (&SHA[..8], "a/b", "WEB")]);
        let columns = |repo| json!(columns_of(&citations.of(SHA, repo)));
        assert_eq!(
            columns("b"),
            json!([true, ["F0", "F1", "F2"], [], ["OSV-1"], ["CWE-1"], null, true])
        );
        assert_eq!(columns("c")[6], false);
    }
}
