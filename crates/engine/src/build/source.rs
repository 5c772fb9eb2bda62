//! Builds a source: it takes a cheap snapshot, and reads rows only if that snapshot is new.

use super::context::{NodeContext, NodeResult};
use crate::op::source::{Pieces, Source};
use crate::table::keys::key;
use oraclebuild_core::error::Result;
use oraclebuild_core::table::Digest;

pub(super) fn build(source: &dyn Source, context: NodeContext<'_>) -> Result<NodeResult> {
    let cache = context.cache;
    let snapshot = match context.pinned {
        Some(pinned) => source.snapshot_again(&pinned.snapshot, cache.cx)?,
        None => source.snapshot(cache.cx)?,
    };
    let parts = [&cache.shape.parts[..], &snapshot.parts].concat();
    let key = key(&parts);
    let result = NodeResult { parts, snapshot: snapshot.facts, ..NodeResult::default() };
    // A provisional reading is not remembered, so the last build's table alone proves nothing.
    if let Some(earlier) = cache.unchanged(&result.parts)?
        && cache.cx.store.recall(&key)?.map(Digest::of) == earlier.table
    {
        return Ok(NodeResult { shards: earlier.shards.clone(), table: earlier.table, ..result });
    }
    if let Some(shards) = cache.recall(&key)? {
        return Ok(NodeResult { shards, ..result });
    }
    let pieces = Pieces::new(cache);
    let shards = (snapshot.read)(&pieces)?;
    if !pieces.is_provisional.into_inner() {
        cache.remember(&key, &shards)?;
    }
    let (shards_run, rows_run) = (pieces.shards_run.into_inner(), pieces.rows_run.into_inner());
    Ok(NodeResult { shards, shards_run, rows_run, ..result })
}
