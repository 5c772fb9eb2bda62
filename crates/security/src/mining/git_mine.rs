//! `git_mine`: derives a rule from a fix, with no model. See docs/reference/rules.md.
//!
//! It tries candidates from the most general to the most specific, and gives the first that passes
//! the gates, or else the one that got furthest. Its columns are those of
//! `git_gates`. The rule also has `shape`, `words` (the four texts of an invariant), and `semgrep`,
//! which is null if Semgrep cannot say it. A fix that gives no candidate is filtered.

use std::collections::HashSet;

use serde_json::json;

use super::alignment::{Alignment, BEFORE};
use super::ast_grep::ast_grep;
use super::candidates::{Candidate, candidates};
use super::fixtures::fixtures;
use super::guards::guarded_sinks;
use super::own_names::{defines, is_own};
use super::pattern::Patterns;
use super::repairs::{Repair, Shape, changed_calls};
use super::semgrep::semgrep;
use super::wording::{invariant, shape_name};
use crate::git::Fault;
use crate::git::ops::repo;
use crate::git::ops::row_commits::{self, CommitOp};
use crate::rules::ops::on_fix::{self, OnFix};
use crate::rules::{Code, Parsed, Predicate, Rule, Syntax, Trial, place_of};
use oraclebuild_core::error::Result;
use oraclebuild_core::table::Value;
use oraclebuild_engine::{Op, OpKind, Outcome, stop_if_interrupted};
use oraclebuild_lang::Settings;

pub const KIND: OpKind = OpKind {
    name: "git_mine",
    doc: "Derives a rule from a fix, and tries it.",
    version: 2,
    is_source: false,
    keys: &[
        repo::REPO,
        row_commits::COMMIT,
        on_fix::FUNCTIONS,
        on_fix::PACKAGES,
        on_fix::MAX_NOISE,
        on_fix::FREE_HITS,
        on_fix::PROJECT_RULES,
    ],
    build,
};

const MAX_FUNCTIONS: usize = 16;
const MAX_CANDIDATES: usize = 300;
/// How many of them may be counted in the whole project, which is what takes time.
const MAX_SEARCHES: usize = 24;

fn build(settings: &mut Settings<'_>) -> Result<Op> {
    Ok(OnFix::read(settings, None, |trial, _| mine(trial))?.into_op())
}

/// Both versions of a modified function's file.
fn sources(trial: &mut Trial<'_>, function: &Value) -> Result<Option<[Parsed; 2]>, Fault> {
    let [Some(before), Some(after)] = ["before", "after"].map(|it| place_of(function, it)) else {
        return Ok(None);
    };
    let (path, language) = (function.field("path").to_text(), function.field("language").to_text());
    // A header may be C or C++.
    let syntax =
        Syntax::named(&language).filter(|it| it.reads(&path)).or(Syntax::for_path(&path).next());
    syntax.map(|it| Ok([trial.source(before.0, it)?, trial.source(after.0, it)?])).transpose()
}

fn aligned<'a>(function: &Value, sources: &'a [Parsed; 2]) -> Option<Alignment<'a>> {
    let code = |at: usize, side: &str| {
        Code::of((*sources[at]).as_ref().ok()?, place_of(function, side)?.1)
    };
    Some(Alignment::of([code(0, "before")?, code(1, "after")?]))
}

/// Whether a call changed only because the fix changed the function that it calls. The old call
/// would then no longer work, so a rule for it could find nothing.
fn follows_its_callee(repair: &Repair, [old, new]: &[Code<'_>; 2], functions: &[Value]) -> bool {
    let at = repair.sink[BEFORE];
    // `def load` may call `yaml.load`, which is another function.
    let is_qualified = |callee: &str| {
        !["", "self.", "this.", "$this->"]
            .iter()
            .any(|it| old.text(at).starts_with(&format!("{it}{callee}")))
    };
    let is_changed = |callee: &str| {
        let is_namesake =
            |it: &&Value| it.field("name").to_text().rsplit(['.', ':']).next() == Some(callee);
        let is_the_caller =
            |it: &Value| place_of(it, "before").is_some_and(|it| it.1.contains(&old.line(at)));
        functions.iter().filter(is_namesake).any(|it| !(is_the_caller(it) && is_qualified(callee)))
            || defines(old.file.as_bytes(), callee) && !defines(new.file.as_bytes(), callee)
    };
    matches!(repair.shape, Shape::Replaced | Shape::Arity) && old.callee(at).is_some_and(is_changed)
}

fn described(candidate: &Candidate, sides: &[Code<'_>; 2], predicate: &Predicate) -> Value {
    let (language, shape) = (predicate.syntax.name(), shape_name(candidate.repair.shape));
    let callee = sides[BEFORE].callee(candidate.repair.sink[BEFORE]).unwrap_or("value");
    let callee: String =
        callee.chars().filter(|it| it.is_ascii_alphanumeric() || *it == '_').take(40).collect();
    // Fixes that give the same rule give the same id, which is what merges them.
    let id = format!("{}-{callee}-{}", language.to_lowercase(), &predicate.sha256()[..10]);
    Value::from(json!({
        "id": id,
        "invariant": id,
        "origin": "mined",
        "language": language,
        "shape": shape,
        "words": invariant(candidate, sides),
        "matcher": predicate.matcher,
        "semgrep": semgrep(candidate, sides),
        "fixtures": fixtures(candidate, sides),
    }))
}

/// The compiled rule, if it fires on the sink that it was made from and is silent after the fix.
fn telling(
    trial: &mut Trial<'_>,
    candidate: &Candidate,
    old: &Code<'_>,
    matcher: &Value,
) -> Result<Option<Rule>, Fault> {
    let Ok(rule) = Predicate::compile(old.syntax.name(), matcher).map(Rule::from) else {
        return Ok(None);
    };
    let line = old.line(candidate.repair.sink[BEFORE]);
    let fires = trial
        .sites(&rule, "before")?
        .iter()
        .any(|it| it.hits.as_ref().is_ok_and(|it| it.contains(&line)));
    let is_telling =
        fires && trial.sites(&rule, "after")?.iter().all(|it| it.described_hit().is_none());
    Ok(is_telling.then_some(rule))
}

fn mine(trial: &mut Trial<'_>) -> Result<Outcome, Fault> {
    let (functions, mut files) = (trial.functions, Vec::new());
    for function in functions.iter().take(MAX_FUNCTIONS) {
        files.extend(sources(trial, function)?.map(|it| (function, it)));
    }
    let pairs = Vec::from_iter(files.iter().filter_map(|it| aligned(it.0, &it.1)));
    let mut all = Vec::new();
    for pair in &pairs {
        let patterns = pair.sides.each_ref().map(Patterns::of);
        let found = changed_calls(pair)
            .into_iter()
            .filter(|it| !follows_its_callee(it, &pair.sides, functions));
        let found = found.chain(guarded_sinks(pair));
        all.extend(found.flat_map(|it| candidates(&patterns, it)).map(|it| (it, &pair.sides)));
    }
    if all.is_empty() {
        return Ok(Outcome::Filtered(
            "it changed or guarded no call that a rule could name".into(),
        ));
    }
    // A specific rule for the point of the fix is worth more than a general one for an aside.
    all.sort_by_key(|(it, _)| (it.repair.doubt / 2, it.level, it.repair.doubt));

    let (mut seen, mut searches, mut most, mut furthest) = (HashSet::new(), 0, 0, None);
    for (candidate, sides) in
        all.iter().take(MAX_CANDIDATES).take_while(|_| stop_if_interrupted().is_ok())
    {
        let matcher = Value::from(ast_grep(candidate, sides[BEFORE].syntax));
        let function = (sides[BEFORE].file.as_ptr(), sides[BEFORE].span.start);
        if !seen.insert((function, matcher.to_json())) {
            continue;
        }
        let Some(rule) = telling(trial, candidate, &sides[BEFORE], &matcher)? else { continue };
        let tried = trial.gate(&described(candidate, sides, &rule.predicate))?;
        let failed = tried.gated.failures(trial.policy).next().map(|it| it.0);
        let mut is_qualified = false;
        if failed.is_none() {
            searches += 1;
            is_qualified = trial
                .noise(&[&rule], true)?
                .iter()
                .all(|it| it.hits <= trial.policy.allowed_hits(it));
        }
        let progress = failed.unwrap_or(usize::MAX);
        if progress >= most {
            (most, furthest) = (progress, Some((candidate, rule, tried)));
        }
        if is_qualified || searches == MAX_SEARCHES {
            break;
        }
    }
    let Some((candidate, rule, mut tried)) = furthest else {
        return Ok(Outcome::Filtered("no candidate tells its two sides apart".into()));
    };
    let files = trial.files()?;
    if let Some((name, _)) = candidate.names().find(|(name, role)| is_own(name, *role, &files)) {
        tried.gated.deny_package_free(name);
    }
    let noise = trial.noise(&[&rule], false)?.pop();
    let result = trial.result(tried, noise);
    Ok(Outcome::Row(vec![Value::list([result.clone()]), result]))
}
