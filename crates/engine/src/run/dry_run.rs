//! Dry run: estimates what a run would pay. It builds the free nodes upstream of each paid node to
//! learn the questions, and guesses a paid node's missing answers for the nodes downstream.

use std::collections::HashMap;

use crate::build::build_node;
use crate::build::context::{NodeContext, NodeResult};
use crate::op::context::Cx;
use crate::op::kind::Node;
use crate::op::node_cache::CachePolicy;
use crate::op::paid::Worth;
use crate::op::report::{Guess, Report};
use crate::op::spend::Spend;
use crate::request::BuildRequest;
use crate::table::tables::{BuiltTable, Tables};
use oraclebuild_core::error::Result;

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
    if paid.is_empty() {
        return Ok(());
    }
    let mut tables = Tables::new(cx.store);
    let mut guesses: HashMap<&str, Vec<Guess>> = HashMap::new();
    for node in request.pipeline.needed_for(&paid)? {
        let name = node.shape.name.as_str();
        if !is_stale(name) {
            tables.push(planned.get(name)?.clone());
            continue;
        }
        let mut rests_on: Vec<Guess> = Vec::new();
        for guess in node.shape.needs().iter().filter_map(|it| guesses.get(it)).flatten() {
            rests_on.extend((!rests_on.contains(guess)).then(|| guess.clone()));
        }
        let result = build_node(NodeContext::new(node, &tables, cx, CachePolicy::DRY_RUN))?;
        if let (Some(estimate), Some(told)) = (result.estimate, report.node_mut(name)) {
            let known = node
                .op
                .paid()
                .map(|op| Worth::of(op, result.usage_kept.iter().map(|it| &**it)))
                .unwrap_or_default();
            told.spend = Spend { unpriced: told.spend.unpriced, ..estimate };
            told.spend.rows_reused += known.rows;
            told.spend.saved_usd += known.usd;
            told.guesses = rests_on.clone();
        }
        if let Some(told) = report.node_mut(name) {
            told.downloads = result.downloads.clone();
        }
        rests_on.extend(own_guess(node, &result));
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
    is_unrun.then(|| Guess { node: node.shape.name.clone(), has_stand_in })
}
