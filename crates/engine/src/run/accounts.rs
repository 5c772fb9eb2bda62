//! A run's bookkeeping for paid work: its spending until a build finishes, which records are still
//! needed, and the names under which earlier answers were stored.

use std::collections::BTreeMap;

use crate::op::context::Cx;
use crate::op::kind::Pipeline;
use crate::request::BuildRequest;
use crate::store::{Deposit, Holder, Store};
use crate::table::tables::{Tables, records_in};
use oraclebuild_core::error::{Kind, Result};

fn account(request: &BuildRequest<'_>, cx: &Cx<'_>) -> String {
    cx.store.name_of(&request.pipeline.file)
}

pub(crate) fn open(request: &BuildRequest<'_>, cx: &Cx<'_>) -> Result<()> {
    if request.nodes.iter().any(|it| it.op.paid().is_some()) {
        cx.meter.open_account(account(request, cx), &cx.store.spent(&account(request, cx))?);
    }
    Ok(())
}

/// Saves the run's spending. A finished build resets the spending of its nodes. A trial does not,
/// nor does a partial run that writes no file.
pub(crate) fn close(request: &BuildRequest<'_>, cx: &Cx<'_>, result: &Result<()>) -> Result<()> {
    let (store, account) = (cx.store, account(request, cx));
    for node in request.nodes.iter().filter(|it| it.op.paid().is_some()) {
        cx.deposit(&node.shape.name, Deposit::default())?;
    }
    if let (Err(error), Some(budget)) = (result, cx.meter.reached()) {
        // An open job's reservation may yet be freed, which would make room in the same budget.
        let is_final = error.kind == Kind::Stopped && store.job_list()?.is_empty();
        return if is_final { store.note_cap_reached(&account, budget) } else { Ok(()) };
    }
    let has = |name: &str| request.nodes.iter().any(|it| it.shape.name == name);
    let is_build = request.writes_files()
        || request.pipeline.needed_for(&[])?.iter().all(|it| has(&it.shape.name));
    if result.is_err() || cx.options.limit.is_some() || !is_build || !store.has_records() {
        return Ok(());
    }
    let spent = store.spent(&account)?;
    // Keep a node's spending if it was not a paid node in this run, as when the embedded labeller
    // stands in for a model.
    let has_paid =
        |name: &str| request.nodes.iter().any(|it| it.shape.name == name && it.op.paid().is_some());
    let mut ended =
        spent.iter().filter(|it| has_paid(&it.node) || request.pipeline.node(&it.node).is_err());
    ended.try_for_each(|it| store.clear_spent(&account, &it.node))
}

/// Marks the records that a finished build used. `folder` is where it wrote its files, if any.
pub(crate) fn note_used(tables: &Tables<'_>, folder: Option<Holder>, cx: &Cx<'_>) -> Result<()> {
    if !cx.store.has_records() {
        return Ok(());
    }
    // A build that wrote no files leaves its records held as unfinished, because the next run of a
    // single node would replace it as the last build.
    let ended = (cx.options.limit.is_none() && folder.is_some()).then_some(Holder::Unfinished);
    cx.store.note_used(&records_in(tables)?, folder, ended.as_slice())
}

/// The facts to reload the pipeline with, so that it finds answers that an earlier release stored
/// under a less specific name. The claims to those names are saved only if `is_real`.
pub fn former_names(
    pipeline: &Pipeline,
    store: &Store,
    is_real: bool,
) -> Result<BTreeMap<String, String>> {
    let mut facts = BTreeMap::new();
    for op in pipeline.nodes.iter().filter_map(|it| it.op.paid()) {
        let Some(former) = op.former_name() else { continue };
        let is_first = store.claim(&former.subject, &former.claimant, is_real)?;
        // Use the name with more answers, so that a few pulled answers under one name do not hide
        // many under the other.
        let has_most = || {
            let is_known = !store.latest_exchanges(&former.topic, 1)?.is_empty();
            let least = || store.answer_count(&former.present_topic).map(|it| it.max(1));
            Ok(!store.jobs(&former.topic)?.is_empty()
                || is_known && store.answer_count(&former.topic)? >= least()?)
        };
        if is_first && former.topic != former.present_topic && has_most()? {
            facts.extend([former.fact]);
        }
    }
    Ok(facts)
}
