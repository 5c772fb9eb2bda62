//! Builds a node whose rows depend on each other. It runs whole, but emits its input's cuts, so
//! downstream only the shards whose rows changed are stale.

use std::path::PathBuf;

use super::keys::{self, key};
use super::node_context::{Memo, Mode};
use super::row_filter::gate_with_keys;
use super::run::Made;
use super::source::Cutter;
use super::summaries::{Note, Notes};
use crate::op::context::stop_if_interrupted;
use crate::op::directory::Bundler;
use crate::op::row::{Capture, Node, Outcome};
use crate::table::shard::Shard;
use crate::table::tables::Tables;
use oraclebuild_core::error::{Error, Result};
use oraclebuild_core::table::{Encoder, Text};
use oraclebuild_lang::{Keys, Row};

pub trait TableOp: Send + Sync {
    fn run(&self, input: &Input<'_>, out: &mut Output<'_>) -> Result<()>;

    fn bundler(&self) -> Option<&dyn Bundler> {
        None
    }

    /// Whether it exists to stop a run, and so should go before any node that costs money.
    fn is_check(&self) -> bool {
        false
    }

    fn capture(&self) -> Capture {
        Capture::None
    }
}

/// The live rows of a node's feeds, which can be gone over any number of times.
pub struct Input<'a> {
    pub(crate) node: &'a Node,
    pub(crate) tables: &'a Tables<'a>,
    pub(crate) memo: Memo<'a>,
}

impl<'a> Input<'a> {
    pub(crate) fn shard_count(&self, feed: usize) -> Result<usize> {
        Ok(self.tables.get(&self.node.shape.feeds[feed].over)?.shards.len())
    }

    /// For a failed row that no row of this node can stand for.
    pub(crate) fn failure(&self, key: &str, reason: &str) -> Error {
        match self.node.shape.private {
            true => Error::failed("a row failed: (private)")
                .hint("check its expressions with `show --private`"),
            false => Error::failed(format!("row {key}: {reason}")),
        }
    }

    pub(crate) fn visit(
        &self,
        feed: usize,
        index: usize,
        mut visit: impl FnMut(Text, &Row) -> Result<()>,
    ) -> Result<()> {
        stop_if_interrupted()?;
        let (gated, keys) = gate_with_keys(self.node, feed, self.tables, index)?;
        let mut live = gated.live.iter();
        gated.stops.iter().zip(keys).try_for_each(|(stop, key)| match stop {
            None => live.next().map_or(Ok(()), |row| visit(key, row)),
            Some(Outcome::Failed(reason)) if self.node.shape.keys != Keys::Same => {
                Err(self.failure(&key, reason))
            }
            Some(_) => Ok(()),
        })
    }

    /// Visits each live row, in order.
    pub fn each(&self, feed: usize, mut visit: impl FnMut(Text, &Row) -> Result<()>) -> Result<()> {
        (0..self.shard_count(feed)?).try_for_each(|index| self.visit(feed, index, &mut visit))
    }

    /// What `take` writes of each live row. An op takes one kind of note from a feed. A row for
    /// which it fails has no note, and fails.
    pub fn notes(
        &'a self,
        feed: usize,
        take: impl Fn(&Text, &Row, &mut Encoder) -> Result<(), String> + Sync + 'a,
    ) -> Notes<'a> {
        Notes { input: self, feed, take: Box::new(take) }
    }

    /// Whether the column named to `Settings::abridge_if_unread` may be cut short.
    pub fn is_abridged(&self) -> bool {
        self.node.noted.abridged.is_some()
    }

    pub fn store(&self) -> &crate::store::Store {
        self.tables.store
    }

    /// A folder to spill into.
    pub fn scratch(&self) -> PathBuf {
        self.tables.store.scratch()
    }
}

pub struct Output<'a> {
    cutter: Cutter<'a>,
    labelled: Option<Vec<Shard>>,
}

impl Output<'_> {
    /// Adds a row with a new key. Keys come in a fixed order.
    pub fn row(&mut self, key: Text, outcome: Outcome) -> Result<()> {
        self.cutter.push(key, outcome)
    }

    /// Gives an outcome to each row of the first feed that has a note, by its number and that note.
    pub fn label(
        &mut self,
        notes: &Notes<'_>,
        label: impl FnMut(usize, Note<'_>) -> Result<Outcome>,
    ) -> Result<()> {
        notes.labelled(label).map(|shards| self.labelled = Some(shards))
    }
}

pub(crate) fn build(
    node: &Node,
    op: &dyn TableOp,
    over: &str,
    tables: &Tables<'_>,
    memo: Memo<'_>,
) -> Result<Made> {
    let inputs = keys::inputs(&node.shape, tables, true)?;
    let parts = [&node.shape.parts[..], &inputs.parts].concat();
    let key = key(&parts);
    let made = Made { parts, pending: inputs.pending, is_whole: true, ..Made::default() };
    if made.pending.is_empty() {
        if let Some(earlier) = memo.unchanged(&made.parts)? {
            return Ok(Made { shards: earlier.shards.clone(), table: earlier.table, ..made });
        }
        if let Some(shards) = memo.recall(&key)? {
            return Ok(Made { shards, ..made });
        }
    }
    let upstream = &tables.get(over)?.shards;
    let rows_run = upstream.iter().map(Shard::likely_ok).sum();
    let can_run = memo.mode != Mode::Plan && made.pending.is_empty();
    let shards = if can_run {
        memo.distrust_table(&made.parts)?;
        let mut out = Output { cutter: Cutter::new(&node.shape, tables.store), labelled: None };
        op.run(&Input { node, tables, memo }, &mut out)?;
        out.labelled.map_or_else(|| out.cutter.finish(), Ok)?
    } else if node.shape.keys == Keys::Same {
        upstream.iter().map(|shard| Shard::pending(shard.rows)).collect()
    } else {
        // As many new keys as rows is the usual most.
        vec![Shard::pending(if node.shape.keys == Keys::Single { 1 } else { rows_run })]
    };
    if can_run {
        memo.remember(&key, &shards)?;
    }

    Ok(Made { shards, shards_run: 1, rows_run, ..made })
}
