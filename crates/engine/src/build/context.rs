//! What building one node takes, and what it gives.

use std::sync::Arc;

use crate::op::context::Cx;
use crate::op::kind::Node;
use crate::op::node_cache::{CachePolicy, NodeCache};
use crate::op::report::NodeReport;
use crate::op::spend::Spend;
use crate::table::shard::{Shard, Tally};
use crate::table::tables::{BuiltTable, Tables};
use crate::table::validity::PaidUsage;
use crate::workers::dispatcher::Dispatcher;
use oraclebuild_core::error::{Error, Kind, Result};
use oraclebuild_core::table::Digest;
use oraclebuild_lang::Part;

#[derive(Clone, Copy)]
pub(crate) struct NodeContext<'a> {
    pub node: &'a Node,
    /// These include the table of every node that this one needs.
    pub tables: &'a Tables<'a>,
    pub cache: NodeCache<'a>,
    /// When a pin is checked, the node's table in that pin.
    pub pinned: Option<&'a BuiltTable>,
    /// The one shard to build, if not all.
    pub only: Option<usize>,
    /// Sends the shards of a `RemoteOp` to workers.
    pub dispatcher: Option<Dispatcher<'a>>,
}

impl<'a> NodeContext<'a> {
    pub fn new(
        node: &'a Node,
        tables: &'a Tables<'a>,
        cx: &'a Cx<'a>,
        policy: CachePolicy,
    ) -> Self {
        let cache = NodeCache { shape: &node.shape, cx, policy, earlier: None };
        Self { node, tables, cache, pinned: None, only: None, dispatcher: None }
    }

    /// The name of the node that this one goes over.
    /// Whether the policy lets this node's stale shards be built.
    pub fn may_build(&self) -> bool {
        let policy = self.cache.policy;
        policy.builds && (policy.runs_programs || !self.node.op.runs_program())
    }

    pub fn refuse_unasked_program(&self) -> Result<()> {
        match self.cache.cx.options.is_unasked && self.node.op.runs_program() {
            true => Err(Error::new(Kind::Stopped, "it would run a program")),
            false => Ok(()),
        }
    }

    pub fn over(&self) -> &'a str {
        self.node.shape.over().unwrap_or_default()
    }
}

/// A node's shards, and how much work they took.
#[derive(Default)]
pub(crate) struct NodeResult {
    pub shards: Vec<Shard>,
    /// The parts of the node's key, covering all its shards.
    pub parts: Vec<Part>,
    pub shards_run: usize,
    pub rows_run: usize,
    /// Whether the node counts as one piece of work, however many shards it has.
    pub is_whole: bool,
    /// In a plan, the upstream nodes that are still to be built.
    pub pending: Vec<String>,
    /// For a paid node, the usage of the shards that were not stale.
    pub usage_kept: Vec<Arc<PaidUsage>>,
    /// For a paid node in a dry run, what its stale shards would cost.
    pub estimate: Option<Spend>,
    /// In a dry run, what the node would have to download.
    pub downloads: Option<String>,
    /// For a source, a description of what it read.
    pub snapshot: serde_json::Value,
    /// The object that lists the shards, if they are exactly the last build's.
    pub table: Option<Digest>,
}

impl NodeResult {
    pub fn report(&self, node: &Node) -> NodeReport {
        let reason = |shard: &Shard| {
            if node.shape.private { "(private)".into() } else { shard.failure.to_string() }
        };
        NodeReport {
            name: node.shape.name.clone(),
            phase: node.phase.clone(),
            over: node.shape.over().map(String::from),
            outputs: node.op.outputs(),
            is_private: node.shape.private,
            is_directory: node.op.directory_writer().is_some(),
            tally: Tally::of(&self.shards),
            shards: if self.is_whole { 1 } else { self.shards.len() },
            shards_run: self.shards_run,
            rows_run: self.rows_run,
            first_failure: self.shards.iter().find(|it| it.failed > 0).map(reason),
            ..NodeReport::default()
        }
    }
}
