//! Which rows an op gets to see: those that are ok upstream and meet every condition of `where`.

use crate::op::row::{Node, Outcome};
use crate::table::shard::DROPPED_UPSTREAM;
use crate::table::tables::{Origin, Tables};
use oraclebuild_core::error::Result;
use oraclebuild_core::table::{Text, Value};
use oraclebuild_lang::{KEY, Read, Row};

pub struct Gated {
    /// For each row of the shard, what stopped it, or `None` if it is live.
    pub stops: Vec<Option<Outcome>>,
    pub live: Vec<Vec<Value>>,
    /// Only in a plan: whether each slot is yet to be built. A condition on one is taken to be met.
    pub unknown: Vec<bool>,
}

pub fn gate(node: &Node, feed: usize, tables: &Tables<'_>, index: usize) -> Result<Gated> {
    gate_reading(node, feed, tables, index, false).map(|it| it.0)
}

/// With each row's key; that of a row which was dropped upstream is empty.
pub fn gate_with_keys(
    node: &Node,
    feed: usize,
    tables: &Tables<'_>,
    index: usize,
) -> Result<(Gated, Vec<Text>)> {
    gate_reading(node, feed, tables, index, true)
}

fn gate_reading(
    node: &Node,
    feed: usize,
    tables: &Tables<'_>,
    index: usize,
    with_keys: bool,
) -> Result<(Gated, Vec<Text>)> {
    let conditions = if feed == 0 { &node.conditions[..] } else { &[] };
    let feed = &node.shape.feeds[feed];
    let ok = tables.ok_rows(&feed.over, index)?;
    let upstream = Outcome::Filtered(DROPPED_UPSTREAM.into());
    let mut gated =
        Gated { stops: vec![Some(upstream); ok.len()], live: Vec::new(), unknown: Vec::new() };
    let mut keys = vec![Text::default(); if with_keys { ok.len() } else { 0 }];
    let reached: Vec<usize> = (0..ok.len()).filter(|&at| ok[at]).collect();
    if reached.is_empty() {
        return Ok((gated, keys));
    }
    let key = with_keys.then(|| Read { node: feed.over.clone(), column: KEY.into() });
    let origins = feed.reads.iter().chain(&key).map(|read| tables.origin(&feed.over, read, index));
    let origins = origins.collect::<Result<Vec<_>>>()?;
    gated.unknown = origins[..feed.reads.len()].iter().map(Origin::is_pending).collect();
    let conditions: Vec<_> =
        conditions.iter().filter(|(_, it)| !it.reads(|slot| gated.unknown[slot])).collect();
    let names: Vec<Text> = conditions.iter().map(|(name, _)| name.as_str().into()).collect();
    let first_unmet = |row: &Row| {
        conditions.iter().zip(&names).find_map(|((_, condition), name)| match condition.eval(row) {
            Ok(value) => (!value.is_true()).then(|| Outcome::Filtered(name.clone())),
            Err(reason) => Some(Outcome::Failed(reason)),
        })
    };
    for (&at, mut row) in reached.iter().zip(tables.cells(&origins, &reached)?) {
        if with_keys {
            keys[at] = row.pop().unwrap_or_default().to_text();
        }
        gated.stops[at] = first_unmet(&row);
        if gated.stops[at].is_none() {
            gated.live.push(row);
        }
    }
    Ok((gated, keys))
}
