//! An index of which shards of a large table may hold a row key, so that `why` opens only those.

use std::collections::HashMap;

use rayon::prelude::*;

use crate::store::Store;
use crate::table::shard::Shard;
use crate::table::tables::BuiltTable;
use oraclebuild_core::error::Result;
use oraclebuild_core::table::{Decoder, Digest, Encoder};
use oraclebuild_lang::KEY;

/// A table with fewer shards is quick enough to read whole.
const MIN_SHARDS: usize = 32;
const START_BYTES: usize = 7;

/// A hash of the first bytes of a text, ignoring letter case.
type Mark = [u8; 4];

fn mark_of(text: &str) -> Option<Mark> {
    let start = u64::from_le_bytes({
        let mut bytes = [0; 8];
        bytes[..START_BYTES].copy_from_slice(text.to_lowercase().as_bytes().get(..START_BYTES)?);
        bytes
    });
    Some(((start.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32).to_le_bytes())
}

fn name_of(built: &BuiltTable, column: &str) -> Digest {
    Encoder::default().bytes("key index").bytes(&built.shape.name).bytes(column).finish()
}

/// Each shard's marks are stored under the digest of its column, so an old index is never wrong.
fn marks_by_cells(index: &[u8]) -> HashMap<Digest, &[u8]> {
    let mut rest = Decoder(index);
    std::iter::from_fn(|| rest.digest().zip(rest.bytes())).collect()
}

fn marks_in(shard: &Shard, column: &str, store: &Store) -> Result<Vec<u8>> {
    let cells = shard.column(store, column)?;
    let items = cells.iter().flat_map(|it| it.items());
    let mut marks: Vec<Mark> = items.filter_map(|it| mark_of(it.as_str()?)).collect();
    marks.sort_unstable();
    marks.dedup();
    Ok(marks.into_flattened())
}

/// Brings the index up to date. It reads only the shards that the index lacks.
pub(crate) fn update(built: &BuiltTable, store: &Store) -> Result<()> {
    let linked = built.shape.columns.iter().filter(|it| it.link.is_some()).map(|it| &*it.name);
    let own = (built.shape.space == built.shape.name).then_some(KEY);
    for column in linked.chain(own).filter(|_| built.shards.len() >= MIN_SHARDS) {
        let old = store.recall_derived(&name_of(built, column))?.unwrap_or_default();
        let known = marks_by_cells(&old);
        // A shard that the index lacks is simply opened, so a few are not worth rewriting it for.
        let is_lacking =
            |it: &&Shard| !known.contains_key(&it.columns.digest(column).unwrap_or_default());
        if built.shards.iter().filter(is_lacking).count() * MIN_SHARDS < built.shards.len() {
            continue;
        }
        let entry = |shard: &Shard| {
            let cells = shard.columns.digest(column).unwrap_or_default();
            let marks = known.get(&cells).map(|it| Ok(it.to_vec()));
            let mut entry = Encoder::default();
            entry.digest(&cells).bytes(marks.unwrap_or_else(|| marks_in(shard, column, store))?);
            Ok(entry.0)
        };
        let new = built.shards.par_iter().map(entry).collect::<Result<Vec<_>>>()?.concat();
        store.remember_derived(&name_of(built, column), &new)?;
    }
    Ok(())
}

/// The shards in which `column` may hold a text that starts with one of these.
pub(crate) fn shards_with(
    starts: &[&str],
    built: &BuiltTable,
    column: &str,
    store: &Store,
) -> Result<Vec<usize>> {
    let all = 0..built.shards.len();
    let Some(wanted) = starts.iter().map(|it| mark_of(it)).collect::<Option<Vec<_>>>() else {
        return Ok(all.collect());
    };
    let index = store.recall_derived(&name_of(built, column))?.unwrap_or_default();
    let known = marks_by_cells(&index);
    let may_hold = |at: &usize| {
        let marks = known.get(&built.shards[*at].columns.digest(column).unwrap_or_default());
        marks.is_none_or(|marks| {
            wanted.iter().any(|it| marks.as_chunks().0.binary_search(it).is_ok())
        })
    };
    Ok(all.filter(may_hold).collect())
}
