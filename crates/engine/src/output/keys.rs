//! The keys under which the digests of output files are cached.

use crate::table::keys::key;
use crate::table::tables::Tables;
use oraclebuild_core::error::{Error, Result};
use oraclebuild_core::table::{Digest, Encoder};
use oraclebuild_lang::{KEY, Part};

pub(super) const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The cache key of an output that depends only on `what` and on these nodes' tables.
pub(crate) fn output_key(what: &[u8], nodes: &[&str], tables: &Tables<'_>) -> Result<Digest> {
    key_as_of(VERSION, what, nodes, tables)
}

pub(super) fn key_as_of(
    version: &str,
    what: &[u8],
    nodes: &[&str],
    tables: &Tables<'_>,
) -> Result<Digest> {
    let mut content = Encoder::default();
    content.bytes(version).bytes(what);
    for node in nodes {
        let built = tables.get(node)?;
        content.bytes(serde_json::to_vec(&built.shape).map_err(Error::failed)?);
        // Row keys are stored in the node that created them, so hash its key column too.
        for (shard, root) in built.shards.iter().zip(&tables.get(&built.shape.space)?.shards) {
            content.digest(&shard.object).digest(&root.columns.digest(KEY).unwrap_or_default());
        }
    }
    Ok(key([&Part::named("output".into(), content.finish())]))
}
