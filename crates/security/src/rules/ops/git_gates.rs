//! `git_gates`: runs each rule's gates on a fix, and counts its hits in the rest of the project.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use crate::git::ops::repo;
use crate::git::ops::row_commits::{self, CommitOp, RowCommits};
use crate::git::{Fault, FileKind, Id, Objects, parse_id};
use crate::rules::{GATES, Gated, Predicate, Site, Source, Syntax};
use oraclebuild_core::error::Result;
use oraclebuild_core::input::source_text;
use oraclebuild_core::table::{Fields, Value, sha256_hex, typed};
use oraclebuild_engine::{Answers, Cx, Op, OpKind, Outcome, StaleRows, stop_if_interrupted};
use oraclebuild_lang::{Expr, Key, Row, Settings, Takes};

pub const KIND: OpKind = OpKind {
    name: "git_gates",
    doc: "Tries rules on a fix.",
    version: 1,
    is_source: false,
    keys: &[
        repo::REPO,
        row_commits::COMMIT,
        Key::needed("functions", Takes::Expr, "The changed functions."),
        Key::needed("rules", Takes::Expr, "The rules."),
        Key::new("packages", Takes::Expr, "The project's package names."),
    ],
    build,
};

const COLUMNS: [(&str, &str, &str); 2] = [
    (
        "results",
        "json",
        "Each rule in a changed function's language, the best first, with `sha256`, `fixtures_sha256`, `gates`, `passed`, `is_qualified`, `failed_gate`, `problems`, `sites`, `noise`, `noise_files`, and `verdict`, which is the hashes, gates and noise alone.",
    ),
    ("best", "json", "The first of them: the one that got furthest, and then has the least noise."),
];

const VERDICT: [&str; 6] = ["id", "sha256", "fixtures_sha256", "gates", "noise", "noise_files"];

struct Gates {
    commits: RowCommits,
    functions: Expr,
    rules: Expr,
    packages: Option<Expr>,
}

/// Caches the lines on which a rule fires, by rule hash and git blob id. Most of a project's files
/// are the same from one fix to the next.
#[derive(Default)]
struct Scanned(Mutex<HashMap<(Arc<str>, Id), Lines>>);
type Lines = Result<Vec<usize>, String>;

struct Rule {
    predicate: Predicate,
    sha256: Arc<str>,
}

fn build(settings: &mut Settings<'_>) -> Result<Op> {
    settings.declare(COLUMNS.map(typed))?;
    Ok(Gates {
        commits: RowCommits::read(settings, "commit")?,
        functions: settings.need_expr("functions")?,
        rules: settings.need_expr("rules")?,
        packages: settings.expr("packages")?,
    }
    .into_op())
}

fn is_source(path: &[u8]) -> bool {
    let path = String::from_utf8_lossy(path);
    Syntax::for_path(&path).next().is_some() && FileKind::of(&path) == FileKind::Source
}

impl Scanned {
    /// The lines on which each rule fires in `blob`. Consecutive rules of one language share one
    /// `read` and one parse.
    fn lines(
        &self,
        rules: &[&Rule],
        blob: Id,
        mut read: impl FnMut() -> Result<Vec<u8>, Fault>,
    ) -> Result<Vec<Lines>, Fault> {
        let known = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let (mut parsed, mut all): (Option<(Syntax, Result<Source, String>)>, _) =
            (None, Vec::new());
        for Rule { predicate, sha256 } in rules {
            let key = (sha256.clone(), blob);
            if let Some(lines) = known().get(&key) {
                all.push(lines.clone());
                continue;
            }
            let source = match parsed.take().filter(|it| it.0 == predicate.syntax) {
                Some(it) => it.1,
                None => Source::parse(&read()?, predicate.syntax),
            };
            let hits = source.as_ref().map_err(String::clone).and_then(|it| predicate.hits(it));
            let lines = hits.map(|hits| hits.iter().map(|it| it.line).collect());
            known().insert(key, lines.clone());
            parsed = Some((predicate.syntax, source));
            all.push(lines);
        }
        Ok(all)
    }
}

struct Fix<'a> {
    objects: &'a mut Objects,
    scanned: &'a Scanned,
    commit: Id,
    functions: &'a [Value],
    packages: Vec<String>,
}

impl Fix<'_> {
    /// The changed functions on `side` ("before" or "after"), with the rule's hits. Functions that
    /// the fix removed are skipped, because a hit that vanishes with its function is no evidence of
    /// a guard.
    fn sites(&mut self, rule: &Rule, side: &str) -> Result<Vec<Site>, Fault> {
        let mut sites = Vec::new();
        for function in self.functions.iter().filter(|it| !it.field("after_blob").is_null()) {
            let field = |name: &str| function.field(&format!("{side}_{name}"));
            let path = function.field("path").to_string();
            let Some(blob) =
                parse_id(&*field("blob").to_text()).filter(|_| rule.predicate.syntax.reads(&path))
            else {
                continue;
            };
            let [start, end] =
                ["start_line", "end_line"].map(|it| field(it).as_usize().unwrap_or_default());
            let hits = self
                .scanned
                .lines(&[rule], blob, || self.objects.blob(&blob).map(source_text))?
                .remove(0);
            sites.push(Site {
                path,
                name: function.field("name").to_string(),
                lines: start..=end,
                hits,
            });
        }
        Ok(sites)
    }

    /// For each rule, the number of hits outside the changed functions at the fixed revision, and
    /// the number of source files searched.
    fn noise(&mut self, rules: &[&Rule]) -> Result<Vec<[usize; 2]>, Fault> {
        let mut counts = vec![[0, 0]; rules.len()];
        let files =
            if rules.is_empty() { Default::default() } else { self.objects.files(&self.commit)? };
        for (path, file) in files.iter().filter(|(path, it)| is_source(path) && !it.is_link()) {
            if stop_if_interrupted().is_err() {
                break;
            }
            let path = String::from_utf8_lossy(path);
            let (at, reading): (Vec<usize>, Vec<&Rule>) = rules
                .iter()
                .copied()
                .enumerate()
                .filter(|it| it.1.predicate.syntax.reads(&path))
                .unzip();
            let found = match self
                .scanned
                .lines(&reading, file.id, || self.objects.blob(&file.id).map(source_text))
            {
                Err(fault) => {
                    self.objects.overlooked.extend(fault.awaited());
                    continue;
                }
                Ok(found) => found,
            };
            let is_changed = |line: &usize| {
                self.functions.iter().filter(|it| it.field("path").as_str() == Some(&path)).any(
                    |it| {
                        let [start, end] = ["after_start_line", "after_end_line"]
                            .map(|name| it.field(name).as_usize());
                        (start..=end).contains(&Some(*line))
                    },
                )
            };
            for (at, lines) in at.into_iter().zip(found).filter_map(|(at, it)| Some((at, it.ok()?)))
            {
                counts[at][0] += lines.iter().filter(|it| !is_changed(it)).count();
                counts[at][1] += 1;
            }
        }
        Ok(counts)
    }

    /// Runs the gates on one rule. Also returns the compiled rule if it fires in a vulnerable
    /// function, so that its noise can be counted.
    fn gate(&mut self, given: &Value) -> Result<(Fields, Option<Rule>), Fault> {
        let mut result =
            if let Value::Map(fields) = given { (**fields).clone() } else { Fields::new() };
        let mut set = |name: &str, value: Value| _ = result.insert(name.into(), value);
        let (gated, sha256, firing) =
            match Predicate::compile(&given.field("language").to_text(), given.field("matcher")) {
                Err(cause) => (
                    Gated::uncompiled(cause),
                    sha256_hex(given.field("matcher").to_json()).into(),
                    None,
                ),
                Ok(predicate) => {
                    let rule = Rule { sha256: predicate.sha256().into(), predicate };
                    let (before, after) =
                        (self.sites(&rule, "before")?, self.sites(&rule, "after")?);
                    let firing: Vec<String> =
                        before.iter().filter_map(Site::described_hit).collect();
                    let gated = Gated::of(
                        &rule.predicate,
                        [&before, &after],
                        given.field("fixtures"),
                        &self.packages,
                    );
                    set("matcher", rule.predicate.matcher.clone());
                    set("language", rule.predicate.syntax.name().into());
                    let (sha256, is_firing) = (rule.sha256.clone(), !firing.is_empty());
                    set("sites", Value::list(firing));
                    (gated, sha256, Some(rule).filter(|_| is_firing))
                }
            };
        if given.field("id").is_null() {
            set("id", format!("draft-{}", &sha256[..12]).into());
        }
        set("sha256", sha256.into());
        set("fixtures_sha256", sha256_hex(given.field("fixtures").to_json()).into());
        set(
            "gates",
            Value::map(GATES.iter().enumerate().map(|(at, gate)| (*gate, gated.passed(at).into()))),
        );
        set("passed", gated.first_failed().unwrap_or(GATES.len()).into());
        set("is_qualified", gated.first_failed().is_none().into());
        set("failed_gate", gated.first_failed().map(|it| GATES[it]).into());
        set("problems", Value::list(gated.problems()));
        Ok((result, firing))
    }

    fn results(&mut self, rules: &[Value]) -> Result<Outcome, Fault> {
        let is_relevant = |rule: &&Value| {
            let reads = |syntax: Syntax| {
                self.functions.iter().any(|it| syntax.reads(&it.field("path").to_text()))
            };
            Syntax::named(&rule.field("language").to_text()).is_none_or(reads)
        };
        let relevant: Vec<&Value> = rules.iter().filter(is_relevant).collect();
        let (mut results, firing): (Vec<_>, Vec<_>) =
            relevant.iter().map(|it| self.gate(it)).collect::<Result<_, _>>()?;
        let counts = self.noise(&firing.iter().flatten().collect::<Vec<_>>())?;
        for ((result, _), [hits, files]) in
            results.iter_mut().zip(&firing).filter(|it| it.1.is_some()).zip(counts)
        {
            result.extend([("noise".into(), hits.into()), ("noise_files".into(), files.into())]);
        }
        let with_verdict = |mut result: Fields| {
            let verdict = Value::map(VERDICT.map(|key| (key, result.get(key).cloned().into())));
            result.insert("verdict".into(), verdict);
            Value::from(result)
        };
        let mut results: Vec<Value> = results.into_iter().map(with_verdict).collect();
        results.sort_by_key(|it| {
            (Reverse(it.field("passed").as_usize()), it.field("noise").as_usize())
        });
        Ok(match results.first().cloned() {
            Some(best) => Outcome::Row(vec![Value::list(results), best]),
            None => Outcome::Filtered("no rule is for its language".into()),
        })
    }
}

impl Gates {
    fn inputs(&self, row: &Row) -> Result<[Value; 3], String> {
        let packages = self.packages.as_ref().map(|it| it.eval(row)).transpose()?;
        Ok([self.functions.eval(row)?, self.rules.eval(row)?, packages.into()])
    }
}

impl CommitOp for Gates {
    fn commits(&self) -> &RowCommits {
        &self.commits
    }

    fn prepare(&self, stale: StaleRows<'_>, cx: &Cx) -> Result<()> {
        self.commits.prepare_revisions(stale, &is_source, cx)
    }

    fn answer(&self, rows: &[Vec<Value>], cx: &Cx) -> Result<Answers> {
        let scanned = cx.shared("scanned blobs", || Ok(Scanned::default()))?;
        self.commits.answer_single(rows, cx, |objects, &commit, row| {
            let [functions, rules, packages] = match self.inputs(row) {
                Ok(inputs) => inputs,
                Err(reason) => return Ok(Ok(Outcome::Failed(reason))),
            };
            let packages = packages.items().iter().map(Value::to_string).collect();
            let mut fix =
                Fix { objects, scanned: &scanned, commit, functions: functions.items(), packages };
            let outcome = fix.results(rules.items());
            // An interrupt cuts the noise count short, and a partial count must not be stored.
            stop_if_interrupted().map(|()| outcome)
        })
    }
}
