//! What a build did, or what a plan says it would do.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::Serialize;

use super::build::Made;
use super::{Guess, Spend};
use crate::table::Text;

#[derive(Default)]
pub struct Report {
    pub nodes: Vec<NodeReport>,
    /// In a plan, only those that are out of date.
    pub outputs: Vec<PathBuf>,
}

impl Report {
    pub(super) fn node_mut(&mut self, name: &str) -> Option<&mut NodeReport> {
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
    /// Rows that are ok.
    pub rows: usize,
    pub failed: usize,
    /// Rows that this node filtered, by the name of the condition.
    pub filtered: BTreeMap<Text, usize>,
    pub shards: usize,
    pub shards_run: usize,
    /// Rows that went into the shards that ran.
    pub rows_run: usize,
    #[serde(flatten)]
    pub spend: Spend,
    /// Only in a plan: what makes `spend` a guess.
    #[serde(skip)]
    pub guesses: Vec<Guess>,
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
    pub(super) fn new(name: &str, made: &Made) -> Self {
        let Made { shards_run, rows_run, .. } = *made;
        let shards = if made.is_whole { 1 } else { made.shards.len() };
        let mut report =
            Self { name: name.into(), shards, shards_run, rows_run, ..Self::default() };
        for shard in &made.shards {
            report.rows += shard.ok;
            report.failed += shard.failed;
            for (reason, rows) in &shard.dropped {
                *report.filtered.entry(reason.clone()).or_default() += rows;
            }
        }
        report
    }
}
