//! Chooses the rows that an op sees. A row is live if it is ok upstream and meets the node's
//! `where`.

use super::outcome::Outcome;
use super::shard::{DROPPED_UPSTREAM, OpenObjects};
use super::tables::{ColumnSource, Tables};
use oraclebuild_core::error::Result;
use oraclebuild_core::table::{Text, Value};
use oraclebuild_lang::{Expr, KEY, Node, Read, Row, Shape};

#[derive(Clone, Copy)]
pub struct RowFilter<'a> {
    shape: &'a Shape,
    conditions: &'a [(String, Expr)],
    tables: &'a Tables<'a>,
}

/// One shard of a node's input, after `where`.
#[derive(Default)]
pub struct FilteredRows {
    /// For each row of the shard, the outcome that stopped it, or `None` if it is live.
    pub stops: Vec<Option<Outcome>>,
    /// The values that the op reads, for each live row.
    pub live: Vec<Vec<Value>>,
    /// Each row's key, if keys were asked for. It is empty for a row that was dropped upstream.
    pub keys: Vec<Text>,
    /// In a plan, whether each slot is still to be built. A condition that reads one counts as met.
    pub unknown: Vec<bool>,
}

impl<'a> RowFilter<'a> {
    pub fn new<Op>(node: &'a Node<Op>, tables: &'a Tables<'a>) -> Self {
        Self { shape: &node.shape, conditions: &node.conditions, tables }
    }

    /// One shard of the node's first feed.
    pub fn shard(&self, index: usize) -> Result<FilteredRows> {
        self.filter(0, index, false)
    }

    pub fn shard_with_keys(&self, feed: usize, index: usize) -> Result<FilteredRows> {
        self.filter(feed, index, true)
    }

    fn filter(&self, feed: usize, index: usize, with_keys: bool) -> Result<FilteredRows> {
        let (tables, conditions) = (self.tables, if feed == 0 { self.conditions } else { &[] });
        let feed = &self.shape.feeds[feed];
        let opened = &mut OpenObjects::new(tables.store);
        let ok = tables.shard(&feed.over, index)?.ok_rows(opened)?;
        let mut rows = FilteredRows {
            stops: vec![Some(Outcome::Filtered(DROPPED_UPSTREAM.into())); ok.len()],
            keys: vec![Text::default(); if with_keys { ok.len() } else { 0 }],
            ..FilteredRows::default()
        };
        let reached: Vec<usize> = (0..ok.len()).filter(|&at| ok[at]).collect();
        if reached.is_empty() {
            return Ok(rows);
        }
        let key = with_keys.then(|| Read { node: feed.over.clone(), column: KEY.into() });
        let sources =
            feed.reads.iter().chain(&key).map(|read| tables.column_source(&feed.over, read, index));
        let sources = sources.collect::<Result<Vec<_>>>()?;
        rows.unknown = sources[..feed.reads.len()].iter().map(ColumnSource::is_pending).collect();
        let known = conditions.iter().filter(|(_, it)| !it.reads(|slot| rows.unknown[slot]));
        let conditions: Vec<(Text, &Expr)> =
            known.map(|(name, it)| (name.as_str().into(), it)).collect();
        let first_unmet = |row: &Row| {
            conditions.iter().find_map(|(name, condition)| match condition.eval(row) {
                Ok(value) => (!value.is_true()).then(|| Outcome::Filtered(name.clone())),
                Err(reason) => Some(Outcome::Failed(reason)),
            })
        };
        for (&at, mut row) in reached.iter().zip(tables.cells(&sources, &reached, opened)?) {
            if with_keys {
                rows.keys[at] = row.pop().unwrap_or_default().to_text();
            }
            rows.stops[at] = first_unmet(&row);
            if rows.stops[at].is_none() {
                rows.live.push(row);
            }
        }
        Ok(rows)
    }
}
