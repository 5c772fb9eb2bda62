//! Builds a node whose rows depend on each other. Its key covers the columns that it reads in all
//! shards, so a change in any shard runs the op. `op/table_op.rs` explains how the op then limits
//! its work to what changed.

use super::context::{NodeContext, NodeResult};
use crate::op::input::Input;
use crate::op::source::Cutter;
use crate::op::table_op::{Output, TableOp};
use crate::table::keys::{FeedInputs, key};
use crate::table::row_filter::RowFilter;
use crate::table::shard::Shard;
use oraclebuild_core::error::Result;
use oraclebuild_lang::Keys;

pub(super) fn build(op: &dyn TableOp, context: NodeContext<'_>) -> Result<NodeResult> {
    let NodeContext { node, tables, cache, .. } = context;
    let feeds = (0..node.shape.feeds.len()).map(|it| FeedInputs::of(&node.shape, it, tables, true));
    let feeds = feeds.collect::<Result<Vec<_>>>()?;
    let parts = node
        .shape
        .parts
        .iter()
        .cloned()
        .chain(op.parts(cache.cx)?)
        .chain(feeds.iter().flat_map(FeedInputs::parts));
    let mut result = NodeResult { parts: parts.collect(), is_whole: true, ..NodeResult::default() };
    for name in feeds.iter().flat_map(|it| &it.pending) {
        result.pending.extend((!result.pending.contains(name)).then(|| name.clone()));
    }
    let key = key(&result.parts);
    if result.pending.is_empty() {
        if let Some(earlier) = cache.unchanged(&result.parts)? {
            return Ok(NodeResult {
                shards: earlier.shards.clone(),
                table: earlier.table,
                ..result
            });
        }
        if let Some(shards) = cache.recall(&key)? {
            return Ok(NodeResult { shards, ..result });
        }
    }
    let upstream = &tables.get(context.over())?.shards;
    let rows_run = upstream.iter().map(Shard::likely_ok).sum();
    let shards = if context.may_build() && result.pending.is_empty() {
        context.refuse_unasked_program()?;
        cache.distrust_table(&result.parts)?;
        let (filter, is_abridged) =
            (RowFilter::new(node, tables), node.declared.abridged.is_some());
        let mut out = Output::new(Cutter::new(&node.shape, tables.store));
        op.run(&Input { cache, filter, feeds: &feeds, tables, is_abridged }, &mut out)?;
        let shards = out.finish()?;
        cache.remember(&key, &shards)?;
        shards
    } else {
        match node.shape.keys {
            Keys::Same => upstream.iter().map(|shard| Shard::pending(shard.rows)).collect(),
            Keys::Single => vec![Shard::pending(1)],
            // An op seldom makes more new keys than it has rows.
            _ => vec![Shard::pending(rows_run)],
        }
    };
    Ok(NodeResult { shards, shards_run: 1, rows_run, ..result })
}
