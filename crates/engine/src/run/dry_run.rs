//! Dry run: estimates what a run would pay. It builds the free nodes upstream of each paid node to
//! learn the questions, and guesses a paid node's missing answers for the nodes downstream.

use std::collections::HashMap;

use super::trial;
use crate::build::build_node;
use crate::build::context::{NodeContext, NodeResult};
use crate::op::context::Cx;
use crate::op::kind::Node;
use crate::op::node_cache::CachePolicy;
use crate::op::paid::Worth;
use crate::op::report::{Guess, NodeReport, Report};
use crate::op::spend::Spend;
use crate::request::BuildRequest;
use crate::table::shard::Shard;
use crate::table::tables::{BuiltTable, Tables};
use oraclebuild_core::error::Result;
use oraclebuild_lang::Keys;

/// Adds estimates to a plan, whose tables are `planned`.
pub(crate) fn estimate(
    request: &BuildRequest<'_>,
    planned: &Tables<'_>,
    report: &mut Report,
    cx: &Cx<'_>,
) -> Result<()> {
    let is_stale = |name: &str| planned.find(name).is_some_and(BuiltTable::is_pending);
    let is_costly =
        |it: &Node| it.op.paid().is_some() || it.op.external().is_some_and(|it| it.may_download());
    let paid = request.nodes.iter().filter(|it| is_costly(it) && is_stale(&it.shape.name));
    let paid: Vec<String> = paid.map(|it| it.shape.name.clone()).collect();
    dry_run(request, planned, &paid, None, report, cx)?;
    let follows_program = |it: &&NodeReport| it.guesses.iter().any(|it| it.is_program);
    let doubtful =
        Vec::from_iter(report.nodes.iter().filter(follows_program).map(|it| it.name.clone()));
    cx.options
        .sample
        .map_or(Ok(()), |rows| dry_run(request, planned, &doubtful, Some(rows), report, cx))
}

/// Estimates the nodes in `paid`. With `sample`, it takes that many rows of their sources, runs
/// programs too, and scales the estimates up.
fn dry_run(
    request: &BuildRequest<'_>,
    planned: &Tables<'_>,
    paid: &[String],
    sample: Option<usize>,
    report: &mut Report,
    cx: &Cx<'_>,
) -> Result<()> {
    if paid.is_empty() {
        return Ok(());
    }
    let policy = if sample.is_some() { CachePolicy::SAMPLED_RUN } else { CachePolicy::DRY_RUN };
    let source_of = |name: &str| {
        let over = |it: &&Node| request.pipeline.node(it.shape.over()?).ok();
        std::iter::successors(request.pipeline.node(name).ok(), over)
            .last()
            .map(|it| &*it.shape.name)
    };
    let mut tables = Tables::new(cx.store);
    let mut guesses: HashMap<&str, Vec<Guess>> = HashMap::new();
    // For each node that rests on a sample, how many rows each of its rows stands for.
    let mut scales: HashMap<&str, f64> = HashMap::new();
    for node in request.pipeline.needed_for(paid)? {
        let (name, table) = (node.shape.name.as_str(), planned.get(&node.shape.name)?);
        let rows: usize = table.shards.iter().map(Shard::likely_ok).sum();
        if let Some(limit) =
            sample.filter(|it| *it < rows && paid.iter().any(|it| source_of(it) == Some(name)))
        {
            scales.insert(name, rows as f64 / limit as f64);
            let shards = trial::sample(&table.shards, limit, cx.store)?;
            tables.push(BuiltTable::new(&table.shape, shards, table.parts.clone()));
            continue;
        }
        let is_sampled = node.shape.needs().iter().any(|it| scales.contains_key(it));
        if !table.is_pending() && !is_sampled {
            tables.push(table.clone());
            continue;
        }
        let scale = node.shape.over().and_then(|it| scales.get(it)).copied().unwrap_or(1.0);
        scales.extend(
            is_sampled.then_some((name, if node.shape.keys == Keys::Single { 1.0 } else { scale })),
        );
        let mut rests_on: Vec<Guess> = Vec::new();
        for guess in node.shape.needs().iter().filter_map(|it| guesses.get(it)).flatten() {
            rests_on.extend((!rests_on.contains(guess)).then(|| guess.clone()));
        }
        let result = build_node(NodeContext::new(node, &tables, cx, policy))?;
        let told = report.node_mut(name).filter(|it| paid.contains(&it.name));
        if let Some(told) = told {
            told.downloads = result.downloads.clone();
            if let Some(mut estimate) = result.estimate {
                let kept = result.usage_kept.iter().map(|it| &**it);
                let known = node.op.paid().map(|op| Worth::of(op, kept)).unwrap_or_default();
                estimate.rows_reused += known.rows;
                estimate.saved_usd += known.usd;
                told.spend = Spend { unpriced: told.spend.unpriced, ..estimate.times(scale) };
                told.guesses = rests_on.clone();
            }
        }
        let has_run_whole = sample.is_some() && !is_sampled && node.op.runs_program();
        rests_on.extend(own_guess(node, &result).filter(|it| !(has_run_whole && it.has_stand_in)));
        guesses.insert(name, rests_on);
        tables.push(BuiltTable::new(&node.shape, result.shards, result.parts));
    }
    Ok(())
}

fn own_guess(node: &Node, result: &NodeResult) -> Option<Guess> {
    let is_unrun = result.estimate.map_or(
        (node.op.runs_program() || result.downloads.is_some()) && result.shards_run > 0,
        |it| it.rows_asked > 0,
    );
    let has_stand_in = !result.shards.iter().any(|it| it.pending);
    is_unrun.then(|| Guess {
        node: node.shape.name.clone(),
        has_stand_in,
        is_program: node.op.runs_program(),
    })
}
