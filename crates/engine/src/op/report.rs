//! What a build did, or what a plan says it would do.

use std::path::PathBuf;
use std::time::Duration;

use serde::Serialize;

use crate::op::spend::Spend;
use crate::table::shard::Tally;
use oraclebuild_lang::Phase;

/// How a cause ends if it only names a stale node upstream.
pub const IS_STALE: &str = " is stale";

#[derive(Default)]
pub struct Report {
    pub phases: Vec<Phase>,
    /// The pipeline's `funnel`: each description with its node.
    pub funnel: Vec<(String, String)>,
    pub nodes: Vec<NodeReport>,
    /// In a plan, only the outputs that are out of date.
    pub outputs: Vec<PathBuf>,
    /// Only in a plan: how much of the budget is spent or set aside already.
    pub committed_usd: f64,
}

impl Report {
    /// Whether a cost in a plan rests on a node that has not run.
    pub fn is_guess(&self) -> bool {
        self.nodes.iter().any(|it| !it.guesses.is_empty())
    }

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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub phase: Option<String>,
    #[serde(skip)]
    pub over: Option<String>,
    /// The files, or the folder, that it writes within the output folder.
    #[serde(skip)]
    pub outputs: Vec<PathBuf>,
    #[serde(skip)]
    pub is_directory: bool,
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
    /// Only in a plan: what the node would download, such as "clone 3 repositories".
    #[serde(skip_serializing_if = "Option::is_none")]
    pub downloads: Option<String>,
    /// The reason of the first row that failed.
    #[serde(skip)]
    pub first_failure: Option<String>,
    /// Why shards are stale.
    #[serde(skip)]
    pub causes: Vec<String>,
    /// Only in a plan: whether the node may not need to run, if its stale inputs come out
    /// unchanged.
    #[serde(skip)]
    pub is_upper_bound: bool,
    #[serde(skip)]
    pub time: Duration,
}

/// An upstream node that has not run yet, which makes an estimate a guess.
#[derive(Clone, PartialEq, Serialize)]
pub struct Guess {
    pub node: String,
    /// Whether a stand-in supplied the node's answers. If not, every row is assumed to pass any
    /// condition on them.
    pub has_stand_in: bool,
    /// Whether the node is a program. `plan --sample` can run it on some rows.
    #[serde(skip)]
    pub is_program: bool,
}
