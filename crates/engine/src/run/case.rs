//! Builds a test case: nodes run as usual, except those that the case gives rows for and those that
//! would read or ask anything outside. Nothing is published, and no failed row stops the build.

use std::collections::BTreeMap;

use crate::build::build_node;
use crate::build::context::NodeContext;
use crate::build::given::{self, GivenRows, needs_outside};
use crate::lineage::manifest::LastBuild;
use crate::op::context::Cx;
use crate::op::kind::Node;
use crate::op::node_cache::CachePolicy;
use crate::table::tables::{BuiltTable, Tables};
use oraclebuild_core::error::Result;

/// `nodes` are in dependency order, and `given` is by node.
pub fn build_case<'a>(
    nodes: &[&Node],
    given: &BTreeMap<String, GivenRows>,
    cx: &Cx<'a>,
) -> Result<LastBuild<'a>> {
    let (mut tables, none) = (Tables::new(cx.store), GivenRows::default());
    for node in nodes {
        let context = NodeContext::new(node, &tables, cx, CachePolicy::RUN);
        let result = match given.get(&node.shape.name).or(needs_outside(node).then_some(&none)) {
            Some(rows) => given::build(rows, context).map_err(|it| it.within(&node.shape.name)),
            None => build_node(context),
        }?;
        tables.push(BuiltTable::new(&node.shape, result.shards, result.parts));
        let checked =
            nodes.iter().try_for_each(|it| tables.check_data_columns(it, &node.shape.name));
        checked.map_err(|it| {
            it.hint("mend the name, or give that column in the case, even as null")
        })?;
    }
    Ok(LastBuild {
        tables,
        failure: None,
        paths: BTreeMap::new(),
        pipeline_snapshot: None,
        unreached: BTreeMap::new(),
    })
}
