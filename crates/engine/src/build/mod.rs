//! Builds one node: finds its stale shards, has its op compute them, and stores the results.

pub mod context;
pub mod given;
mod rowwise;
mod shard_builder;
mod source;
mod tablewise;

use crate::op::context::stop_if_interrupted;
use crate::op::kind::Op;
use crate::op::node_cache::NodeCache;
use context::{NodeContext, NodeResult};
use oraclebuild_core::error::Result;

pub(crate) fn build_node(context: NodeContext<'_>) -> Result<NodeResult> {
    stop_if_interrupted()?;
    let (name, cx) = (&context.node.shape.name, context.cache.cx);
    let observer = cx.observer.begin(name);
    let cx = &cx.observed_by(&*observer);
    let context = NodeContext { cache: NodeCache { cx, ..context.cache }, ..context };
    let result = match &context.node.op {
        Op::Source(op) => source::build(&**op, context),
        Op::Table(op) => tablewise::build(&**op, context),
        Op::Row(_) | Op::Gather(_) => rowwise::build(context),
    };
    // Ctrl-C also reaches child programs. Their errors then say less than "interrupted" does.
    result.or_else(|error| stop_if_interrupted().and(Err(error.within(name))))
}
