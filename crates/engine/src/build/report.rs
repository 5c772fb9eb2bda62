//! What a build did, or what a plan says it would do.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::Serialize;

use super::dry_run::Guess;
use super::run::Made;
use crate::op::row::Node;
use crate::op::spend::Spend;
use crate::table::shard::Shard;
use oraclebuild_core::table::Text;

#[derive(Default)]
pub struct Report {
    pub nodes: Vec<NodeReport>,
    /// In a plan, only those that are out of date.
    pub outputs: Vec<PathBuf>,
    /// Only in a plan: how much of the budget is spent or set aside already.
    pub committed_usd: f64,
}

impl Report {
    pub(crate) fn node_mut(&mut self, name: &str) -> Option<&mut NodeReport> {
        self.nodes.iter_mut().find(|node| node.name == name)
    }

    pub fn total<T: std::ops::Add<Output = T> + Default>(&self, of: impl Fn(&Spend) -> T) -> T {
        self.nodes.iter().fold(T::default(), |sum, node| sum + of(&node.spend))
    }
}

#[derive(Clone, Default, Serialize)]
pub struct NodeReport {
    #[serde(skip)]
    pub name: String,
    #[serde(skip)]
    pub over: Option<String>,
    /// The files, or the folder, that it writes within the output folder.
    #[serde(skip)]
    pub outputs: Vec<PathBuf>,
    #[serde(skip)]
    pub is_bundle: bool,
    #[serde(skip)]
    pub is_private: bool,
    #[serde(flatten)]
    pub tally: Tally,
    pub shards: usize,
    pub shards_run: usize,
    /// Rows that went into the shards that ran.
    pub rows_run: usize,
    #[serde(flatten)]
    pub spend: Spend,
    /// Only in a plan: what makes `spend` a guess.
    #[serde(skip)]
    pub guesses: Vec<Guess>,
    /// The reason of the first row that failed.
    #[serde(skip)]
    pub first_failure: Option<String>,
    /// Why shards are stale.
    #[serde(skip)]
    pub causes: Vec<String>,
    /// Only in a plan: whether the node stays fresh should its stale inputs come out unchanged.
    #[serde(skip)]
    pub is_upper_bound: bool,
    #[serde(skip)]
    pub time: Duration,
}

impl NodeReport {
    pub(crate) fn new(node: &Node, made: &Made) -> Self {
        Self {
            name: node.shape.name.clone(),
            over: node.shape.over().map(String::from),
            outputs: node.op.outputs(),
            is_private: node.shape.private,
            is_bundle: node.op.bundler().is_some(),
            tally: Tally::of(&made.shards),
            shards: if made.is_whole { 1 } else { made.shards.len() },
            shards_run: made.shards_run,
            rows_run: made.rows_run,
            first_failure: made.shards.iter().find(|it| it.failed > 0).map(|it| {
                match node.shape.private {
                    true => "(private)".into(),
                    false => it.failure.to_string(),
                }
            }),
            ..Self::default()
        }
    }
}

/// What became of a node's rows.
#[derive(Clone, Default, Serialize)]
pub struct Tally {
    /// Rows that are ok.
    pub rows: usize,
    pub failed: usize,
    /// Rows that this node filtered, by the name of the condition.
    pub filtered: BTreeMap<Text, usize>,
}

impl Tally {
    pub(crate) fn of(shards: &[Shard]) -> Self {
        let mut tally = Self::default();
        for shard in shards {
            tally.rows += shard.ok;
            tally.failed += shard.failed;
            for (reason, rows) in &shard.dropped {
                *tally.filtered.entry(reason.clone()).or_default() += rows;
            }
        }
        tally
    }
}
