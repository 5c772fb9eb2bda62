//! Builds a node shard by shard, in parallel, holding only the shards in flight.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

use super::keys::{self, key};
use super::node_context::{Memo, Mode};
use super::row_filter::{Gated, gate};
use super::run::Made;
use crate::op::context::stop_if_interrupted;
use crate::op::row::{Answers, GatherOp, Node, Op, Outcome, RowOp};
use crate::table::shard::{DROPPED_UPSTREAM, Shard, digests_in};
use crate::table::tables::Tables;
use crate::table::writer::ShardWriter;
use crate::workers::dispatcher::{Farm, Work};
use oraclebuild_core::error::{Error, Kind, Result};
use oraclebuild_core::table::Digest;
use oraclebuild_lang::{KEY, Keys, PARENT, Part, RECORD_USED, Row};

struct Rowwise<'a> {
    node: &'a Node,
    over: &'a str,
    tables: &'a Tables<'a>,
    memo: Memo<'a>,
    superseded: HashSet<Digest>,
}

struct Stale {
    index: usize,
    /// `None` while what the shard reads is pending.
    key: Option<Digest>,
}

pub(crate) fn build(node: &Node, over: &str, tables: &Tables<'_>, memo: Memo<'_>) -> Result<Made> {
    let superseded = node.op.paid().map(|_| tables.store.superseded()).transpose()?;
    let work = Rowwise { node, over, tables, memo, superseded: superseded.unwrap_or_default() };
    let mut parts = node.shape.parts.clone();
    if let Op::Row(op) = &node.op {
        parts.extend(op.parts(memo.cx)?);
    }
    let with_keys = node.shape.keys == Keys::Children;
    let inputs = keys::inputs(&node.shape, tables, with_keys)?;
    let whole = [&parts[..], &inputs.parts].concat();
    let mut made = Made { parts: whole, pending: inputs.pending, ..Made::default() };
    if let Some(earlier) = memo.unchanged(&made.parts)?.filter(|_| made.pending.is_empty())
        && work.are_current(&earlier.shards)?
    {
        let premises_kept = earlier.shards.iter().map(|it| it.premise.clone()).collect();
        return Ok(Made {
            shards: earlier.shards.clone(),
            table: earlier.table,
            premises_kept,
            ..made
        });
    }
    let mut stale = Vec::new();
    for (index, upstream) in tables.get(over)?.shards.iter().enumerate() {
        let inputs = keys::of_feed(&node.shape, 0, tables, index..index + 1, with_keys)?;
        let key = inputs.pending.is_empty().then(|| key(parts.iter().chain(&inputs.parts)));
        let stored = key.map_or(Ok(None), |key| work.recall(&key))?;
        match &stored {
            Some(shard) => made.premises_kept.push(shard.premise.clone()),
            None => {
                made.rows_run += upstream.likely_ok();
                stale.push(Stale { index, key });
            }
        }
        let rows = match &node.shape.keys {
            Keys::Into(ancestor) => tables.shard(ancestor, index)?.rows,
            _ => upstream.rows,
        };
        made.shards.push(stored.unwrap_or(Shard::pending(rows)));
    }
    made.shards_run = stale.len();
    if let (Mode::Rehearsal, Some(paid)) = (memo.mode, node.op.paid()) {
        made.estimate = Some(paid.estimate(&|visit| work.visit(&stale, visit), memo.cx)?);
    }
    let may_run = matches!(memo.mode, Mode::Run | Mode::Again)
        || memo.mode == Mode::Rehearsal && node.op.is_harmless();
    stale.retain(|it| it.key.is_some() && memo.only.is_none_or(|only| only == it.index));
    if may_run && !stale.is_empty() {
        if memo.cx.options.is_unasked && !node.op.is_harmless() {
            return Err(Error::new(Kind::Stopped, "it would run a program"));
        }
        memo.distrust_table(&made.parts)?;
        if let (Some(farm), Op::Row(op)) = (memo.farm, &node.op)
            && op.is_heavy()
        {
            let built = work.send_away(&stale, farm, &**op, &parts)?;
            stale.retain(|it| !built.contains_key(&it.index));
            built.into_iter().for_each(|(index, shard)| made.shards[index] = shard);
        }
        for (Stale { index, .. }, shard) in stale.iter().zip(work.run(&stale)?) {
            shard.into_iter().for_each(|shard| made.shards[*index] = shard);
        }
    }
    Ok(made)
}

impl Rowwise<'_> {
    fn recall(&self, key: &Digest) -> Result<Option<Shard>> {
        let Some(mut shards) = self.memo.recall(key)? else { return Ok(None) };
        Ok(if self.are_current(&shards)? { shards.pop() } else { None })
    }

    /// Whether their premises hold, and none of their records is superseded.
    fn are_current(&self, shards: &[Shard]) -> Result<bool> {
        for shard in shards {
            if let Op::Row(op) = &self.node.op
                && !shard.premise.is_null()
                && !op.premise_holds(&shard.premise, self.memo.cx)?
            {
                return Ok(false);
            }
            if !self.superseded.is_empty()
                && self.records_in(shard)?.iter().any(|it| self.superseded.contains(it))
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn records_in(&self, shard: &Shard) -> Result<Vec<Digest>> {
        digests_in(std::slice::from_ref(shard), &[RECORD_USED], self.tables.store)
            .map(Vec::from_iter)
    }

    fn visit(
        &self,
        stale: &[Stale],
        visit: &mut dyn FnMut(&Row, &[bool]) -> Result<()>,
    ) -> Result<()> {
        stale.iter().try_for_each(|Stale { index, .. }| {
            let gated = gate(self.node, 0, self.tables, *index)?;
            gated.live.iter().try_for_each(|row| visit(row, &gated.unknown))?;
            stop_if_interrupted()
        })
    }

    /// The shards that workers answered, by index.
    fn send_away(
        &self,
        stale: &[Stale],
        farm: Farm<'_>,
        op: &dyn RowOp,
        parts: &[Part],
    ) -> Result<BTreeMap<usize, Shard>> {
        let (cx, built) = (self.memo.cx, Mutex::new(BTreeMap::new()));
        let upstream = &self.tables.get(self.over)?.shards;
        let keys: BTreeMap<usize, Digest> = stale
            .iter()
            .filter(|it| upstream[it.index].ok > 0)
            .filter_map(|it| Some((it.index, it.key?)))
            .collect();
        let gated = |index| gate(self.node, 0, self.tables, index);
        let take = |index, answers: Answers| {
            // What the worker lacked, this machine may have.
            if !op.lacked_input(&answers.premise) || op.premise_holds(&answers.premise, cx)? {
                let shard = self.write(answers, gated(index)?, index)?;
                self.memo.remember(&keys[&index], std::slice::from_ref(&shard))?;
                built.lock().unwrap_or_else(PoisonError::into_inner).insert(index, shard);
            }
            cx.observer.advance(1);
            Ok(())
        };
        cx.observer.expect(keys.len(), "shards");
        let work = Work {
            node: &self.node.shape.name,
            op,
            parts,
            rows_of: &|index| Ok(gated(index)?.live),
            take: &take,
        };
        if !keys.is_empty() {
            farm.answer(&Vec::from_iter(keys.keys().copied()), &work, cx)?;
        }
        Ok(built.into_inner().unwrap_or_else(PoisonError::into_inner))
    }

    /// A rehearsal has no shard where it cannot guess.
    fn run(&self, stale: &[Stale]) -> Result<Vec<Option<Shard>>> {
        let cx = self.memo.cx;
        // Only a run buys anything.
        let unpaid = self.node.op.paid().filter(|_| self.memo.mode != Mode::Run);
        if let (Op::Row(op), None) = (&self.node.op, unpaid) {
            op.prepare(&|visit| self.visit(stale, &mut |row, _| visit(row)), cx)?;
        }
        cx.observer.expect(stale.len(), "shards");
        let run_one = |Stale { index, key }: &Stale| {
            stop_if_interrupted()?;
            let gated = gate(self.node, 0, self.tables, *index)?;
            if let Some(paid) = unpaid {
                let answers = match self.memo.mode {
                    Mode::Again => {
                        let pinned = self.memo.pinned.and_then(|it| it.shards.get(*index));
                        let records = pinned.map_or(Ok(Vec::new()), |it| self.records_in(it))?;
                        Some(paid.replay(&gated.live, &records, cx)?)
                    }
                    _ => paid.rehearse(&gated.live, cx)?,
                };
                return answers.map(|it| self.write(it, gated, *index)).transpose();
            }
            let shard = match (&self.node.op, &self.node.shape.keys) {
                (Op::Row(_), _) if gated.live.is_empty() => {
                    self.write(Answers::default(), gated, *index)?
                }
                (Op::Row(op), _) => self.write(op.answer(&gated.live, cx)?, gated, *index)?,
                (Op::Gather(op), Keys::Into(ancestor)) => {
                    self.gather(&**op, gated, ancestor, *index)?
                }
                _ => return Err(Error::failed("the op does not work shard by shard")),
            };
            key.map(|key| self.memo.remember(&key, std::slice::from_ref(&shard))).transpose()?;
            cx.observer.advance(1);
            Ok(Some(shard))
        };
        // A shard that must wait does not hold up the others; any other error does.
        let results = stale.par_iter().with_max_len(1).map(|shard| match run_one(shard) {
            Err(error) if error.kind != Kind::Stopped => Err(error),
            result => Ok(result),
        });
        results.collect::<Result<Vec<_>>>()?.into_iter().collect()
    }

    fn write(&self, answers: Answers, gated: Gated, index: usize) -> Result<Shard> {
        let records = answers.records.into_iter().chain(std::iter::repeat(Vec::new()));
        let mut answered = answers.outcomes.into_iter().zip(records);
        let unanswered = || (Outcome::Failed("the op gave no answer".into()), Vec::new());
        let outcomes = gated.stops.into_iter().map(|stop| {
            stop.map(|it| (it, Vec::new())).or_else(|| answered.next()).unwrap_or_else(unanswered)
        });
        let mut writer = ShardWriter::new(&self.node.shape);
        if self.node.shape.keys == Keys::Children {
            self.write_children(&mut writer, outcomes.map(|it| it.0), index)?;
        } else {
            for (outcome, records) in outcomes {
                if !records.is_empty() {
                    let ids: Vec<String> = records.iter().map(Digest::to_string).collect();
                    writer.set(RECORD_USED, &ids.join(" ").into());
                }
                writer.push(outcome)?;
            }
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
        let owners = tables.positions(
            (0..gated.stops.len()).collect(),
            &tables.path_up(self.over, ancestor, index)?,
        )?;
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
