//! Which rows an op gets to see: those that are ok upstream and meet every condition of `where`.

use super::shard::DROPPED_UPSTREAM;
use super::tables::Tables;
use super::{Node, Outcome};
use crate::error::Result;
use crate::pipeline::Row;
use crate::table::{Text, Value};

pub struct Gated {
    /// For each row of the shard, what stopped it, or `None` if it is live.
    pub stops: Vec<Option<Outcome>>,
    pub live: Vec<Vec<Value>>,
    /// Only in a plan: whether each slot is yet to be built. A condition on one is taken to be met.
    pub unknown: Vec<bool>,
}

pub fn gate(node: &Node, feed: usize, tables: &Tables<'_>, index: usize) -> Result<Gated> {
    let conditions = if feed == 0 { &node.conditions[..] } else { &[] };
    let feed = &node.shape.feeds[feed];
    let ok = tables.ok_rows(&feed.over, index)?;
    let upstream = Outcome::Filtered(DROPPED_UPSTREAM.into());
    let mut gated =
        Gated { stops: vec![Some(upstream); ok.len()], live: Vec::new(), unknown: Vec::new() };
    if !ok.contains(&true) {
        return Ok(gated);
    }
    for read in &feed.reads {
        gated.unknown.push(tables.origin(&feed.over, read, index)?.is_pending());
    }
    let conditions: Vec<_> =
        conditions.iter().filter(|(_, it)| !it.reads(|slot| gated.unknown[slot])).collect();
    let names: Vec<Text> = conditions.iter().map(|(name, _)| name.as_str().into()).collect();
    let first_unmet = |row: &Row| {
        conditions.iter().zip(&names).find_map(|((_, condition), name)| match condition.eval(row) {
            Ok(value) => (!value.is_true()).then(|| Outcome::Filtered(name.clone())),
            Err(reason) => Some(Outcome::Failed(reason)),
        })
    };
    for (at, row) in tables.frame(feed, index)?.into_iter().enumerate().filter(|(at, _)| ok[*at]) {
        gated.stops[at] = first_unmet(&row);
        if gated.stops[at].is_none() {
            gated.live.push(row);
        }
    }
    Ok(gated)
}
