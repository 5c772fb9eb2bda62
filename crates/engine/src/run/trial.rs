//! A trial: a build from a few of the sources' rows, which leaves the full build as it is.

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

/// Whether the rows of a target or of a paid node start in this source. One that is only looked
/// up stays whole, so that a trial asks what the full build would.
pub(crate) fn is_sampled(source: &Node, request: &BuildRequest<'_>) -> bool {
    let is_needed = |name: &str| request.nodes.iter().any(|it| it.shape.needs().contains(&name));
    let over = |node: &&Node| request.pipeline.node(node.shape.over()?).ok();
    let ends =
        request.nodes.iter().filter(|it| it.op.paid().is_some() || !is_needed(&it.shape.name));
    let mut starts = ends.filter_map(|end| std::iter::successors(Some(*end), over).last());
    starts.any(|start| start.shape.name == source.shape.name)
}

/// The `limit` ok rows whose keys hash lowest. A larger limit, or one more row, keeps the rest.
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

/// A shard of some of another's ok rows.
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
