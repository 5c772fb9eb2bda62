//! `git_gates`: puts each of a list of rules through the gates on a fix.
//!
//! A rule is a map with `language`, `matcher` and `fixtures`, and its other fields are kept. Only
//! the rules in the language of a changed function are tried. The op adds `results`, with the rule
//! that got furthest first, and `best`, which is that rule.

use std::cmp::Reverse;

use super::on_fix::{self, OnFix};
use crate::git::Fault;
use crate::git::ops::repo;
use crate::git::ops::row_commits::{self, CommitOp};
use crate::rules::{Syntax, Trial};
use oraclebuild_core::error::Result;
use oraclebuild_core::table::Value;
use oraclebuild_engine::{Op, OpKind, Outcome};
use oraclebuild_lang::{Key, Settings, Takes};

pub const KIND: OpKind = OpKind {
    name: "git_gates",
    doc: "Tries rules on a fix.",
    version: 1,
    is_source: false,
    keys: &[
        repo::REPO,
        row_commits::COMMIT,
        on_fix::FUNCTIONS,
        Key::needed("rules", Takes::Expr, "The rules."),
        on_fix::PACKAGES,
        on_fix::MAX_NOISE,
        on_fix::FREE_HITS,
        on_fix::PROJECT_RULES,
    ],
    build,
};

fn build(settings: &mut Settings<'_>) -> Result<Op> {
    settings.revise(2, &["results", "best"]);
    let rules = settings.need_expr("rules")?;
    Ok(OnFix::read(settings, Some(rules), results)?.into_op())
}

fn results(trial: &mut Trial<'_>, rules: &[Value]) -> Result<Outcome, Fault> {
    let functions = trial.functions;
    let is_relevant = |rule: &&Value| {
        let reads =
            |syntax: Syntax| functions.iter().any(|it| syntax.reads(&it.field("path").to_text()));
        Syntax::named(&rule.field("language").to_text()).is_none_or(reads)
    };
    let tried: Vec<_> =
        rules.iter().filter(is_relevant).map(|it| trial.gate(it)).collect::<Result<_, _>>()?;
    let firing: Vec<_> = tried.iter().filter_map(|it| it.firing.as_ref()).collect();
    let mut noises = trial.noise(&firing, false)?.into_iter();
    let mut results = Vec::from_iter(tried.into_iter().map(|it| {
        let noise = it.firing.as_ref().and_then(|_| noises.next());
        trial.result(it, noise)
    }));
    results
        .sort_by_key(|it| (Reverse(it.field("passed").as_usize()), it.field("noise").as_usize()));
    Ok(match results.first().cloned() {
        Some(best) => Outcome::Row(vec![Value::list(results), best]),
        None => Outcome::Filtered("no rule is for its language".into()),
    })
}
