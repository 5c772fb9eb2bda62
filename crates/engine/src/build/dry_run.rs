//! What a run would pay for. To know the questions, the free nodes that lead to a paid one are
//! built, and a paid node's missing answers are guessed for the nodes after it.

use std::collections::HashMap;

use serde::Serialize;

use super::node_context::{Memo, Mode};
use super::report::Report;
use super::run::{Job, Made, make};
use crate::op::context::Cx;
use crate::op::row::Node;
use crate::op::spend::Spend;
use crate::table::tables::{Built, Tables};
use oraclebuild_core::error::Result;

/// An earlier node that has not run, so that an estimate is a guess.
#[derive(Clone, PartialEq, Serialize)]
pub struct Guess {
    pub node: String,
    /// Whether its stand-in answered. If not, every row is taken to pass a condition on it.
    pub has_stand_in: bool,
}

/// Adds estimates to a plan, whose tables are `planned`.
pub(crate) fn estimate(
    job: &Job<'_>,
    planned: &Tables<'_>,
    report: &mut Report,
    cx: &Cx<'_>,
) -> Result<()> {
    let is_stale = |name: &str| planned.find(name).is_some_and(Built::is_pending);
    let paid = job.nodes.iter().filter(|it| it.op.paid().is_some() && is_stale(&it.shape.name));
    let paid: Vec<String> = paid.map(|it| it.shape.name.clone()).collect();
    if paid.is_empty() {
        return Ok(());
    }
    let mut tables = Tables { store: cx.store, built: Vec::new() };
    let mut guesses: HashMap<&str, Vec<Guess>> = HashMap::new();
    for node in job.pipeline.needed_for(&paid)? {
        let name = node.shape.name.as_str();
        if !is_stale(name) {
            tables.built.push(planned.get(name)?.clone());
            continue;
        }
        let mut rests_on: Vec<Guess> = Vec::new();
        for guess in node.shape.needs().iter().filter_map(|it| guesses.get(it)).flatten() {
            rests_on.extend((!rests_on.contains(guess)).then(|| guess.clone()));
        }
        let made = make(node, &tables, Memo::new(&node.shape, cx, Mode::Rehearsal))?;
        if let (Some(estimate), Some(told)) = (made.estimate, report.node_mut(name)) {
            let known = node.op.paid().map(|it| it.worth(&made.premises_kept)).unwrap_or_default();
            told.spend = Spend { unpriced: told.spend.unpriced, ..estimate };
            told.spend.rows_reused += known.rows;
            told.spend.saved_usd += known.usd;
            told.guesses = rests_on.clone();
        }
        rests_on.extend(own_guess(node, &made));
        guesses.insert(name, rests_on);
        tables.built.push(Built::new(&node.shape, made.shards, made.parts));
    }
    Ok(())
}

fn own_guess(node: &Node, made: &Made) -> Option<Guess> {
    let is_unrun =
        made.estimate.map_or(!node.op.is_harmless() && made.shards_run > 0, |it| it.rows_asked > 0);
    let has_stand_in = !made.shards.iter().any(|it| it.pending);
    is_unrun.then(|| Guess { node: node.shape.name.clone(), has_stand_in })
}
