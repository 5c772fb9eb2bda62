//! Builds a node shard by shard, in parallel, holding only the shards in flight.

use rayon::prelude::*;

use super::build::Made;
use super::gate::{Gated, gate};
use super::keys::{self, Memo, key};
use super::shard::{DROPPED_UPSTREAM, Shard, ShardWriter};
use super::tables::Tables;
use super::{GatherOp, Node, Op, Outcome, RowOp, stop_if_interrupted};
use crate::error::{Error, Kind, Result};
use crate::pipeline::{KEY, Keys, PARENT, Row};
use crate::table::Digest;

struct Rowwise<'a> {
    node: &'a Node,
    over: &'a str,
    tables: &'a Tables<'a>,
    memo: Memo<'a>,
}

pub(super) fn build(node: &Node, over: &str, tables: &Tables<'_>, memo: Memo<'_>) -> Result<Made> {
    let work = Rowwise { node, over, tables, memo };
    let mut parts = node.shape.parts.clone();
    if let Op::Row(op) = &node.op {
        parts.extend(op.parts(memo.cx)?);
    }
    let with_keys = node.shape.keys == Keys::Children;
    let mut made = Made::default();
    let mut stale: Vec<(usize, Digest)> = Vec::new();
    for (index, upstream) in tables.get(over)?.shards.iter().enumerate() {
        let inputs = keys::inputs(&node.shape, tables, Some(index..index + 1), with_keys)?;
        let key = key(parts.iter().chain(&inputs.parts));
        let stored = if inputs.pending.is_empty() { work.recall(&key)? } else { None };
        if stored.is_none() {
            made.rows_run += if upstream.pending { upstream.rows } else { upstream.ok };
            stale.push((index, key));
        }
        made.shards.push(stored.unwrap_or(Shard::pending(upstream.rows)));
    }
    let inputs = keys::inputs(&node.shape, tables, None, with_keys)?;
    parts.extend(inputs.parts);
    made = Made { parts, pending: inputs.pending, shards_run: stale.len(), ..made };
    if !memo.is_plan && !stale.is_empty() {
        for ((index, _), shard) in stale.iter().zip(work.run(&stale)?) {
            made.shards[*index] = shard;
        }
    }
    Ok(made)
}

impl Rowwise<'_> {
    fn recall(&self, key: &Digest) -> Result<Option<Shard>> {
        let shard = self.memo.recall(key)?.and_then(|mut shards| shards.pop());
        match (&shard, &self.node.op) {
            (Some(Shard { premise, .. }), Op::Row(op))
                if !premise.is_null() && !op.premise_holds(premise, self.memo.cx)? =>
            {
                Ok(None)
            }
            _ => Ok(shard),
        }
    }

    fn run(&self, stale: &[(usize, Digest)]) -> Result<Vec<Shard>> {
        let cx = self.memo.cx;
        cx.observer.expect(stale.len());
        if let Op::Row(op) = &self.node.op {
            let visit_all = |visit: &mut dyn FnMut(&Row)| {
                stale.iter().try_for_each(|(index, _)| {
                    gate(self.node, 0, self.tables, *index)?.live.iter().for_each(|row| visit(row));
                    stop_if_interrupted()
                })
            };
            op.prepare(&visit_all, cx)?;
        }
        let run_one = |(index, key): &(usize, Digest)| {
            stop_if_interrupted()?;
            let gated = gate(self.node, 0, self.tables, *index)?;
            let shard = match (&self.node.op, &self.node.shape.keys) {
                (Op::Row(op), _) => self.answer(&**op, gated, *index)?,
                (Op::Gather(op), Keys::Into(ancestor)) => {
                    self.gather(&**op, gated, ancestor, *index)?
                }
                _ => return Err(Error::failed("the op does not work shard by shard")),
            };
            self.memo.remember(key, std::slice::from_ref(&shard))?;
            cx.observer.shard_done();
            Ok(shard)
        };
        // A shard that must wait does not hold up the others; any other error does.
        let results = stale.par_iter().with_max_len(1).map(|shard| match run_one(shard) {
            Err(error) if error.kind != Kind::Stopped => Err(error),
            result => Ok(result),
        });
        results.collect::<Result<Vec<_>>>()?.into_iter().collect()
    }

    fn answer(&self, op: &dyn RowOp, gated: Gated, index: usize) -> Result<Shard> {
        let answers = match gated.live.is_empty() {
            true => std::iter::empty::<Outcome>().collect(),
            false => op.answer(&gated.live, self.memo.cx)?,
        };
        let mut answered = answers.outcomes.into_iter();
        let unanswered = || Outcome::Failed("the op gave no answer".into());
        let outcomes = gated
            .stops
            .into_iter()
            .map(|stop| stop.or_else(|| answered.next()).unwrap_or_else(unanswered));
        let mut writer = ShardWriter::new(&self.node.shape);
        if self.node.shape.keys == Keys::Children {
            self.write_children(&mut writer, outcomes, index)?;
        } else {
            outcomes.into_iter().try_for_each(|outcome| writer.push(outcome))?;
        }
        Ok(Shard { premise: answers.premise, ..writer.finish(self.tables.store)? })
    }

    fn write_children(
        &self,
        writer: &mut ShardWriter,
        outcomes: impl Iterator<Item = Outcome>,
        index: usize,
    ) -> Result<()> {
        let root = self.tables.root(self.over)?;
        let keys = self.tables.shard(&root.name, index)?.keys(self.tables.store)?;
        for (at, (key, outcome)) in keys.iter().zip(outcomes).enumerate() {
            let children = match outcome {
                Outcome::Children(children) => children,
                Outcome::Filtered(reason) if *reason == *DROPPED_UPSTREAM => continue,
                // A nameless child keeps the reason for which the row has no others.
                stopped => vec![("".into(), stopped)],
            };
            for (name, child) in children {
                writer.set(KEY, &format!("{key}/{name}").into());
                writer.set(PARENT, &at.into());
                writer.push(child)?;
            }
        }
        Ok(())
    }

    fn gather(
        &self,
        op: &dyn GatherOp,
        gated: Gated,
        ancestor: &str,
        index: usize,
    ) -> Result<Shard> {
        let tables = self.tables;
        let owners =
            tables.positions(gated.stops.len(), &tables.path_up(self.over, ancestor, index)?)?;
        let ok = tables.ok_rows(ancestor, index)?;
        let mut families = vec![Ok(Vec::new()); ok.len()];
        let mut live = gated.live.into_iter();
        for (stop, owner) in gated.stops.into_iter().zip(owners) {
            let row = if stop.is_none() { live.next() } else { None };
            match (stop, &mut families[owner]) {
                (Some(Outcome::Failed(reason)), family) => *family = Err(reason),
                (_, Ok(family)) => family.extend(row),
                _ => {}
            }
        }
        let mut writer = ShardWriter::new(&self.node.shape);
        for (family, ok) in families.into_iter().zip(ok) {
            writer.push(match ok {
                true => family.map_or_else(Outcome::Failed, |rows| op.gather(&rows)),
                false => Outcome::Filtered(DROPPED_UPSTREAM.into()),
            })?;
        }
        writer.finish(tables.store)
    }
}
