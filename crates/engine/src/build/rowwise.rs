//! Builds a node shard by shard. Stale shards run in parallel, and only those in progress are in
//! memory.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

use super::context::{NodeContext, NodeResult};
use super::shard_builder::ShardBuilder;
use crate::op::answers::{Answers, StaleRows};
use crate::op::context::stop_if_interrupted;
use crate::op::kind::Op;
use crate::op::node_cache::{NodeCache, PaidAnswers};
use crate::op::row::{Capture, RemoteOp};
use crate::table::keys::FeedInputs;
use crate::table::row_filter::RowFilter;
use crate::table::shard::{Shard, digests_in};
use crate::table::validity::Validity;
use crate::workers::dispatcher::{Dispatcher, Work};
use oraclebuild_core::error::{Error, Kind, Result};
use oraclebuild_core::table::Digest;
use oraclebuild_lang::{Keys, Part, RECORD_USED, Row};

struct Rowwise<'a> {
    context: NodeContext<'a>,
    filter: RowFilter<'a>,
    /// The node's own key parts, without those of its input.
    own: Vec<Part>,
    /// Records that newer answers have replaced.
    superseded: HashSet<Digest>,
}

struct Stale {
    index: usize,
    /// `None` while the shard's input is pending.
    key: Option<Digest>,
}

pub(super) fn build(context: NodeContext<'_>) -> Result<NodeResult> {
    let NodeContext { node, tables, cache, .. } = context;
    let at_run_time = node.op.external().map_or(Ok(Vec::new()), |it| it.parts(cache.cx))?;
    let superseded = node.op.paid().map(|_| tables.store.superseded()).transpose()?;
    let work = Rowwise {
        context,
        filter: RowFilter::new(node, tables),
        own: [&node.shape.parts[..], &at_run_time].concat(),
        superseded: superseded.unwrap_or_default(),
    };
    let inputs = FeedInputs::of(&node.shape, 0, tables, node.shape.keys == Keys::Children)?;
    let parts = work.own.iter().cloned().chain(inputs.parts()).collect();
    let mut result = NodeResult { parts, pending: inputs.pending.clone(), ..NodeResult::default() };
    let usage = |shards: &[Shard]| shards.iter().filter_map(|it| it.usage.clone()).collect();
    if let Some(earlier) = cache.unchanged(&result.parts)?.filter(|_| result.pending.is_empty())
        && work.are_current(&earlier.shards)?
    {
        let shards = earlier.shards.clone();
        return Ok(NodeResult {
            usage_kept: usage(&shards),
            shards,
            table: earlier.table,
            ..result
        });
    }

    // Only an op that always gives the same rows for the same input can skip the lookup by key.
    let is_repeatable = node.op.paid().is_none()
        && matches!(node.op.capture(), Capture::Derived | Capture::Rereadable);
    let fingerprints = if is_repeatable { inputs.fingerprints() } else { Vec::new() };
    let reusable = cache.reusable(&work.own, &fingerprints)?;
    let mut stale = work.find_stale(&inputs, &reusable, &mut result)?;
    (result.shards_run, result.usage_kept) = (stale.len(), usage(&result.shards));

    let policy = cache.policy;
    if let (Some(paid), true, PaidAnswers::Guess) =
        (node.op.paid(), policy.builds, policy.paid_answers)
    {
        result.estimate = Some(paid.estimate(&|visit| work.visit(&stale, visit), cache.cx)?);
    }
    stale.retain(|it| it.key.is_some() && context.only.is_none_or(|only| only == it.index));
    if let Some(op) = node.op.external().filter(|it| it.may_download() && policy.is_dry_run()) {
        result.downloads =
            op.downloads(&|visit| work.visit(&stale, &mut |row, _| visit(row)), cache.cx)?;
    }
    if context.may_build() && result.downloads.is_none() && !stale.is_empty() {
        cache.distrust_table(&result.parts)?;
        let built = work.build_stale(stale, &mut result.shards);
        node.op.external().inspect(|it| it.finish());
        built?;
    }
    if is_repeatable {
        cache.offer_for_reuse(&work.own, &fingerprints, &result.shards)?;
    }
    Ok(result)
}

impl Rowwise<'_> {
    /// Fills `result` with the stored shards, and with a pending one in place of each stale shard.
    fn find_stale(
        &self,
        inputs: &FeedInputs,
        reusable: &[Option<&Shard>],
        result: &mut NodeResult,
    ) -> Result<Vec<Stale>> {
        let (NodeContext { node, tables, .. }, mut stale) = (self.context, Vec::new());
        for (index, upstream) in tables.get(self.context.over())?.shards.iter().enumerate() {
            if let Some(&Some(shard)) = reusable.get(index) {
                result.shards.push(shard.clone());
                continue;
            }
            let key = inputs.shard_key(&self.own, index);
            if let Some(shard) = key.map_or(Ok(None), |key| self.recall(&key))? {
                result.shards.push(shard);
                continue;
            }
            stale.push(Stale { index, key });
            result.rows_run += upstream.likely_ok();
            result.shards.push(Shard::pending(match &node.shape.keys {
                Keys::Into(ancestor) => tables.shard(ancestor, index)?.rows,
                Keys::Children => upstream.rows.saturating_mul(node.op.likely_children()),
                _ => upstream.rows,
            }));
        }
        Ok(stale)
    }

    fn recall(&self, key: &Digest) -> Result<Option<Shard>> {
        let Some(mut shards) = self.context.cache.recall(key)? else { return Ok(None) };
        Ok(if self.are_current(&shards)? { shards.pop() } else { None })
    }

    /// Whether every shard's validity still holds, and none of its records has been replaced.
    fn are_current(&self, shards: &[Shard]) -> Result<bool> {
        for shard in shards {
            if !self.is_valid(&shard.validity)?
                || !self.superseded.is_empty()
                    && self.records_in(shard)?.iter().any(|it| self.superseded.contains(it))
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn is_valid(&self, validity: &Validity) -> Result<bool> {
        let op = self.context.node.op.external().filter(|_| !validity.is_unconditional());
        op.map_or(Ok(true), |it| it.is_still_valid(validity, self.context.cache.cx))
    }

    fn records_in(&self, shard: &Shard) -> Result<Vec<Digest>> {
        digests_in(std::slice::from_ref(shard), &[RECORD_USED], self.context.tables.store)
            .map(Vec::from_iter)
    }

    fn visit(
        &self,
        stale: &[Stale],
        visit: &mut dyn FnMut(&Row, &[bool]) -> Result<()>,
    ) -> Result<()> {
        stale.iter().try_for_each(|Stale { index, .. }| {
            let rows = self.filter.shard(*index)?;
            rows.live.iter().try_for_each(|row| visit(row, &rows.unknown))?;
            stop_if_interrupted()
        })
    }

    fn build_stale(&self, mut stale: Vec<Stale>, shards: &mut [Shard]) -> Result<()> {
        let NodeContext { node, cache: NodeCache { cx, policy, .. }, dispatcher, .. } =
            self.context;
        self.context.refuse_unasked_program()?;
        if let Some((dispatcher, op)) = dispatcher.zip(node.op.remote()) {
            let built = self.send_to_workers(&stale, dispatcher, op)?;
            stale.retain(|it| !built.contains_key(&it.index));
            built.into_iter().for_each(|(index, shard)| shards[index] = shard);
        }
        let rows: StaleRows<'_> = &|visit| self.visit(&stale, &mut |row, _| visit(row));
        node.op.external().map_or(Ok(()), |it| it.prepare(rows, cx))?;
        let buyer = node.op.paid().filter(|_| policy.paid_answers == PaidAnswers::Buy);
        buyer.map_or(Ok(()), |it| it.buy(rows, cx))?;

        cx.observer.expect(stale.len(), "shards");
        // A shard that must wait for a later run does not hold up the others. Any other error does.
        let results = stale.par_iter().with_max_len(1).map(|it| match self.build_shard(it) {
            Err(error) if error.kind != Kind::Stopped => Err(error),
            result => Ok(result),
        });
        for (Stale { index, .. }, result) in stale.iter().zip(results.collect::<Result<Vec<_>>>()?)
        {
            result?.into_iter().for_each(|shard| shards[*index] = shard);
        }
        Ok(())
    }

    /// Gives `None` in a dry run, if a paid op cannot guess its answers.
    fn build_shard(&self, &Stale { index, key }: &Stale) -> Result<Option<Shard>> {
        let NodeContext { node, cache, pinned, .. } = self.context;
        let (cx, builder) = (cache.cx, ShardBuilder(self.context));
        if node.op.runs_program() { cx.stop_if_cancelled() } else { stop_if_interrupted() }?;
        let rows = self.filter.shard(index)?;
        let shard = match (&node.op, node.op.paid().zip(Some(cache.policy.paid_answers))) {
            // Guesses and replays are never stored.
            (_, Some((paid, PaidAnswers::Guess))) => {
                let answers = paid.guess_answers(&rows.live, cx)?;
                return answers.map(|it| builder.write(it, rows, index)).transpose();
            }
            (_, Some((paid, PaidAnswers::Replay))) => {
                let pinned = pinned.and_then(|it| it.shards.get(index));
                let records = pinned.map_or(Ok(Vec::new()), |it| self.records_in(it))?;
                return builder
                    .write(paid.replay(&rows.live, &records, cx)?, rows, index)
                    .map(Some);
            }
            (Op::Row(_), _) if rows.live.is_empty() => {
                builder.write(Answers::default(), rows, index)?
            }
            (Op::Row(op), _) => builder.write(op.answer(&rows.live, cx)?, rows, index)?,
            (Op::Gather(op), _) if let Keys::Into(ancestor) = &node.shape.keys => {
                builder.gather(&**op, rows, ancestor, index)?
            }
            _ => return Err(Error::failed("the op does not work shard by shard")),
        };
        key.map_or(Ok(()), |key| cache.remember(&key, std::slice::from_ref(&shard)))?;
        cx.observer.advance(1);
        Ok(Some(shard))
    }

    /// The shards that workers answered, by index. The rest are left for this machine.
    fn send_to_workers(
        &self,
        stale: &[Stale],
        dispatcher: Dispatcher<'_>,
        op: &dyn RemoteOp,
    ) -> Result<BTreeMap<usize, Shard>> {
        let NodeContext { node, tables, cache, .. } = self.context;
        let (upstream, built) =
            (&tables.get(self.context.over())?.shards, Mutex::new(BTreeMap::new()));
        let with_rows = stale.iter().filter(|it| upstream[it.index].ok > 0);
        let keys: BTreeMap<usize, Digest> =
            with_rows.filter_map(|it| Some((it.index, it.key?))).collect();
        let take = |index, answers: Answers| {
            // This machine may have an input that the worker lacked.
            if !op.lacked_input(&answers.validity) || self.is_valid(&answers.validity)? {
                let shard =
                    ShardBuilder(self.context).write(answers, self.filter.shard(index)?, index)?;
                cache.remember(&keys[&index], std::slice::from_ref(&shard))?;
                built.lock().unwrap_or_else(PoisonError::into_inner).insert(index, shard);
            }
            cache.cx.observer.advance(1);
            Ok(())
        };
        cache.cx.observer.expect(keys.len(), "shards");
        let rows_of = &|index| Ok(self.filter.shard(index)?.live);
        let work = Work { node: &node.shape.name, op, parts: &self.own, rows_of, take: &take };
        if !keys.is_empty() {
            dispatcher.answer(&Vec::from_iter(keys.keys().copied()), &work, cache.cx)?;
        }
        Ok(built.into_inner().unwrap_or_else(PoisonError::into_inner))
    }
}
