//! Builds a node whose rows depend on each other. It runs whole, but emits its input's cuts, so
//! downstream only the shards whose rows changed are stale.

use std::path::PathBuf;

use rayon::prelude::*;

use super::build::Made;
use super::gate::gate;
use super::keys::{self, Memo, Mode, key};
use super::shard::{Shard, ShardWriter};
use super::source::Cutter;
use super::tables::Tables;
use super::{Bundler, Capture, Node, Outcome, stop_if_interrupted};
use crate::error::{Error, Result};
use crate::pipeline::{Keys, Row};
use crate::table::Text;

pub trait TableOp: Send + Sync {
    fn run(&self, input: &Input<'_>, out: &mut Output<'_>) -> Result<()>;

    fn bundler(&self) -> Option<&dyn Bundler> {
        None
    }

    fn capture(&self) -> Capture {
        Capture::None
    }
}

/// The live rows of a node's feeds, which can be gone over any number of times.
pub struct Input<'a> {
    node: &'a Node,
    tables: &'a Tables<'a>,
}

impl Input<'_> {
    fn shard_count(&self, feed: usize) -> Result<usize> {
        Ok(self.tables.get(&self.node.shape.feeds[feed].over)?.shards.len())
    }

    fn visit(
        &self,
        feed: usize,
        index: usize,
        mut visit: impl FnMut(Text, &Row) -> Result<()>,
    ) -> Result<()> {
        stop_if_interrupted()?;
        let gated = gate(self.node, feed, self.tables, index)?;
        let failure = gated.stops.iter().enumerate().find_map(|(at, stop)| match stop {
            // With new keys, there is no row of this node to carry the failure.
            Some(Outcome::Failed(reason)) if self.node.shape.keys != Keys::Same => {
                Some((at, reason))
            }
            _ => None,
        });
        if gated.live.is_empty() && failure.is_none() {
            return Ok(());
        }
        let root = self.tables.root(&self.node.shape.feeds[feed].over)?;
        let keys = self.tables.shard(&root.name, index)?.keys(self.tables.store)?;
        if let Some((at, reason)) = failure {
            return Err(Error::failed(format!("row {}: {reason}", keys[at])));
        }
        let live_keys = keys.iter().zip(&gated.stops).filter(|(_, stop)| stop.is_none());
        live_keys.zip(&gated.live).try_for_each(|((key, _), row)| visit(key.to_text(), row))
    }

    /// Visits each live row, in order.
    pub fn each(&self, feed: usize, mut visit: impl FnMut(Text, &Row) -> Result<()>) -> Result<()> {
        (0..self.shard_count(feed)?).try_for_each(|index| self.visit(feed, index, &mut visit))
    }

    /// What `take` keeps of each live row, in order. It runs in parallel.
    pub fn map<T: Send>(
        &self,
        feed: usize,
        take: impl Fn(Text, &Row) -> T + Sync,
    ) -> Result<Vec<T>> {
        let shards = (0..self.shard_count(feed)?).into_par_iter().map(|index| {
            let mut taken = Vec::new();
            let keep = |key, row: &Row| {
                taken.push(take(key, row));
                Ok(())
            };
            self.visit(feed, index, keep).map(|()| taken)
        });
        Ok(shards.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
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
    input: &'a Input<'a>,
    cutter: Cutter<'a>,
    /// The input shard being labelled: what is left of its gate, and its rows so far.
    open: Option<(std::vec::IntoIter<Option<Outcome>>, ShardWriter)>,
    labelled: Vec<Shard>,
}

impl Output<'_> {
    /// Adds a row with a new key. Keys come in a fixed order.
    pub fn row(&mut self, key: Text, outcome: Outcome) -> Result<()> {
        self.cutter.push(key, outcome)
    }

    /// Gives the outcome of the next live row of the first feed.
    pub fn label(&mut self, outcome: impl Into<Outcome>) -> Result<()> {
        match self.next_live_row()? {
            Some(writer) => writer.push(outcome.into()),
            None => Err(Error::failed("the op labelled more rows than it was given")),
        }
    }

    /// Writes the rows that the gate stopped, up to the next live one.
    fn next_live_row(&mut self) -> Result<Option<&mut ShardWriter>> {
        let Input { node, tables } = self.input;
        loop {
            let Some((stops, writer)) = &mut self.open else {
                if self.labelled.len() == self.input.shard_count(0)? {
                    return Ok(None);
                }
                stop_if_interrupted()?;
                let stops = gate(node, 0, tables, self.labelled.len())?.stops;
                self.open = Some((stops.into_iter(), ShardWriter::new(&node.shape)));
                continue;
            };
            match stops.next() {
                Some(Some(stop)) => writer.push(stop)?,
                Some(None) => return Ok(self.open.as_mut().map(|(_, writer)| writer)),
                None => self
                    .labelled
                    .extend(self.open.take().map(|it| it.1.finish(tables.store)).transpose()?),
            }
        }
    }

    fn finish(mut self) -> Result<Vec<Shard>> {
        if self.input.node.shape.keys != Keys::Same {
            return self.cutter.finish();
        }
        match self.next_live_row()? {
            Some(_) => Err(Error::failed("the op left a row without a label")),
            None => Ok(self.labelled),
        }
    }
}

pub(super) fn build(
    node: &Node,
    op: &dyn TableOp,
    over: &str,
    tables: &Tables<'_>,
    memo: Memo<'_>,
) -> Result<Made> {
    let inputs = keys::inputs(&node.shape, tables, None, true)?;
    let parts = [&node.shape.parts[..], &inputs.parts].concat();
    let key = key(&parts);
    let made = Made { parts, pending: inputs.pending, is_whole: true, ..Made::default() };
    if made.pending.is_empty()
        && let Some(shards) = memo.recall(&key)?
    {
        return Ok(Made { shards, ..made });
    }
    let upstream = &tables.get(over)?.shards;
    let rows_run = upstream.iter().map(|it| if it.pending { it.rows } else { it.ok }).sum();
    let can_run = memo.mode != Mode::Plan && made.pending.is_empty();
    let shards = if can_run {
        let input = Input { node, tables };
        let cutter = Cutter::new(&node.shape, tables.store);
        let mut out = Output { input: &input, cutter, open: None, labelled: Vec::new() };
        op.run(&input, &mut out)?;
        out.finish()?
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
