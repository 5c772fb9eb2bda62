//! A trial: a build from a sample of the sources' rows, which leaves the full build untouched.

use std::collections::BinaryHeap;

use crate::op::kind::Node;
use crate::request::BuildRequest;
use crate::store::Store;
use crate::table::outcome::Outcome;
use crate::table::shard::{Shard, Status};
use crate::table::writer::ShardWriter;
use oraclebuild_core::error::Result;
use oraclebuild_core::table::{Encoder, Value};
use oraclebuild_lang::{KEY, STATUS, Shape};

/// Whether a target's or a paid node's rows originate in this source. A source used only for
/// lookups is not sampled, so that a trial asks the same questions as the full build.
pub(crate) fn is_sampled(source: &Node, request: &BuildRequest<'_>) -> bool {
    let is_needed = |name: &str| request.nodes.iter().any(|it| it.shape.needs().contains(&name));
    let over = |node: &&Node| request.pipeline.node(node.shape.over()?).ok();
    let ends =
        request.nodes.iter().filter(|it| it.op.paid().is_some() || !is_needed(&it.shape.name));
    let mut starts = ends.filter_map(|end| std::iter::successors(Some(*end), over).last());
    starts.any(|start| start.shape.name == source.shape.name)
}

/// The `limit` ok rows whose keys hash lowest. The sample is stable: a larger limit only adds rows,
/// and a new source row displaces at most one.
pub(crate) fn sample(shards: &[Shard], limit: usize, store: &Store) -> Result<Vec<Shard>> {
    let rank = |key: &Value| Encoder::default().bytes("trial").value(key).finish().number();
    let mut lowest = BinaryHeap::new();
    for (index, shard) in shards.iter().enumerate() {
        let columns = shard.read(store, &[KEY, STATUS])?;
        for row in (0..shard.rows).filter(|&row| Status::Ok.is(&columns[1][row])) {
            lowest.push((rank(&columns[0][row]), index, row));
            if lowest.len() > limit {
                lowest.pop();
            }
        }
    }
    let mut places: Vec<(usize, usize)> = lowest.into_iter().map(|it| (it.1, it.2)).collect();
    places.sort_unstable();
    let subset = |places: &[(usize, usize)]| {
        ok_subset(&shards[places[0].0], places.iter().map(|it| it.1), store)
    };
    places.chunk_by(|a, b| a.0 == b.0).map(subset).collect()
}

/// A new shard with the given ok rows of `shard`.
fn ok_subset(shard: &Shard, rows: impl Iterator<Item = usize>, store: &Store) -> Result<Shard> {
    let names: Vec<&str> = shard.columns.names().map(|name| &**name).collect();
    let columns = shard.read(store, &names)?;
    let mut writer = ShardWriter::new(&Shape::default());
    for row in rows {
        names.iter().zip(&columns).for_each(|(name, cells)| writer.set(name, &cells[row]));
        writer.push(Outcome::Row(Vec::new()))?;
    }
    writer.finish(store)
}
