//! What the ops that try rules on a fix share: their settings, their columns and their loop.

use crate::git::Fault;
use crate::git::ops::row_commits::{CommitOp, RowCommits};
use crate::rules::{Policy, Scanned, Trial, is_source};
use oraclebuild_core::error::Result;
use oraclebuild_core::table::{Value, typed};
use oraclebuild_engine::{Answers, Cx, Outcome, StaleRows, stop_if_interrupted};
use oraclebuild_lang::{Expr, Key, Settings, Takes, Yaml};

pub const FUNCTIONS: Key = Key::needed("functions", Takes::Expr, "The changed functions.");
pub const PACKAGES: Key = Key::new("packages", Takes::Expr, "The project's package names.");
pub const MAX_NOISE: Key = Key::new(
    "max_noise",
    Takes::Number,
    "How many other hits a rule may have for each thousand lines. Default any number.",
);
pub const FREE_HITS: Key = Key::new(
    "free_hits",
    Takes::Count,
    "How many it may have in a project of any size. Default 0.",
);
pub const PROJECT_RULES: Key = Key::new(
    "project_rules",
    Takes::Flag,
    "Whether a rule can qualify although it is not package-free.",
);

const COLUMNS: [(&str, &str, &str); 2] = [
    (
        "results",
        "json",
        "Each rule in a changed function's language, the best first, with `sha256`, `fixtures_sha256`, `gates`, `passed`, `is_qualified`, `is_project_rule`, `failed_gate`, `problems`, `sites`, `noise`, `noise_files`, `noise_lines`, and `verdict`, which is the hashes, gates and noise alone.",
    ),
    ("best", "json", "The first of them: the one that got furthest, and then has the least noise."),
];

/// Gives a fix's row from its trial, and from the items of the op's own expression.
type Answer = fn(&mut Trial<'_>, &[Value]) -> Result<Outcome, Fault>;

pub struct OnFix {
    commits: RowCommits,
    /// `functions`, `packages` and the op's own expression.
    inputs: [Option<Expr>; 3],
    policy: Policy,
    answer: Answer,
}

impl OnFix {
    pub fn read(settings: &mut Settings<'_>, own: Option<Expr>, answer: Answer) -> Result<Self> {
        settings.declare(COLUMNS.map(typed))?;
        let rate = |it: &Yaml| {
            it.number().ok().filter(|it| *it >= 0.0).ok_or_else(|| it.expected("a number from 0"))
        };
        Ok(Self {
            commits: RowCommits::read(settings, "commit")?,
            inputs: [Some(settings.need_expr("functions")?), settings.expr("packages")?, own],
            policy: Policy {
                max_noise: settings.get("max_noise", rate)?,
                free_hits: settings.get("free_hits", Yaml::count)?.unwrap_or_default(),
                allows_project_rules: settings
                    .get("project_rules", Yaml::flag)?
                    .unwrap_or_default(),
            },
            answer,
        })
    }
}

impl CommitOp for OnFix {
    fn commits(&self) -> &RowCommits {
        &self.commits
    }

    fn prepare(&self, stale: StaleRows<'_>, cx: &Cx) -> Result<()> {
        self.commits.prepare_revisions(stale, &is_source, cx)
    }

    fn answer(&self, rows: &[Vec<Value>], cx: &Cx) -> Result<Answers> {
        let scanned = cx.shared("scanned blobs", || Ok(Scanned::default()))?;
        self.commits.answer_single(rows, cx, |objects, &commit, row| {
            let inputs =
                self.inputs.iter().map(|it| it.as_ref().map_or(Ok(Value::Null), |it| it.eval(row)));
            let inputs: Vec<Value> = match inputs.collect() {
                Ok(inputs) => inputs,
                Err(reason) => return Ok(Ok(Outcome::Failed(reason))),
            };
            let mut trial =
                Trial::new(objects, &scanned, commit, [&inputs[0], &inputs[1]], &self.policy);
            let outcome = (self.answer)(&mut trial, inputs[2].items());
            // An interrupt cuts the noise count short, and a partial count must not be stored.
            stop_if_interrupted().map(|()| outcome)
        })
    }
}
