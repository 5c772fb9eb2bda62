//! What a run leaves in the store about money: its spending until a build finishes, and which
//! records are still needed.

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

/// A finished build starts the budget afresh for its nodes. A trial, or a run of nodes that write
/// no file, is only a step towards one.
pub(crate) fn close(request: &BuildRequest<'_>, cx: &Cx<'_>, result: &Result<()>) -> Result<()> {
    let (store, account) = (cx.store, account(request, cx));
    for node in request.nodes.iter().filter(|it| it.op.paid().is_some()) {
        cx.deposit(&node.shape.name, Deposit::default())?;
    }
    if let (Err(error), Some(budget)) = (result, cx.meter.reached()) {
        // What an open job has set aside may be freed, and the same budget then has room again.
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
    // A run that has the embedded labeller stand in for a model finishes nothing that was paid for.
    let has_paid =
        |name: &str| request.nodes.iter().any(|it| it.shape.name == name && it.op.paid().is_some());
    let mut ended =
        spent.iter().filter(|it| has_paid(&it.node) || request.pipeline.node(&it.node).is_err());
    ended.try_for_each(|it| store.clear_spent(&account, &it.node))
}

/// For a finished build. `folder` is where it wrote its files, if it wrote any.
pub(crate) fn note_used(tables: &Tables<'_>, folder: Option<Holder>, cx: &Cx<'_>) -> Result<()> {
    if !cx.store.has_records() {
        return Ok(());
    }
    // The next run of a single node would replace this one as the last build.
    let ended = (cx.options.limit.is_none() && folder.is_some()).then_some(Holder::Unfinished);
    cx.store.note_used(&records_in(tables)?, folder, ended.as_slice())
}

/// The facts with which to load the pipeline again, so that it finds the answers that an earlier
/// release stored under a coarser name. With `is_real`, the claims to those names last.
pub fn former_names(
    pipeline: &Pipeline,
    store: &Store,
    is_real: bool,
) -> Result<BTreeMap<String, String>> {
    let mut facts = BTreeMap::new();
    for op in pipeline.nodes.iter().filter_map(|it| it.op.paid()) {
        let Some(former) = op.former_name() else { continue };
        let is_first = store.claim(&former.subject, &former.claimant, is_real)?;
        // A few answers that a pull brought under one name must not hide the many under the other.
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
