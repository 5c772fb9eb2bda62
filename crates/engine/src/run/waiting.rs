//! Pending batch jobs: the budget that they reserve, and the `--wait` loop.

use std::collections::HashMap;

use crate::op::context::{Cx, Options, stop_if_interrupted};
use crate::op::kind::Node;
use crate::op::report::Report;
use crate::request::BuildRequest;
use crate::store::Listed;
use oraclebuild_core::error::{Error, Kind, Result};
use oraclebuild_core::retry::{polling_waits, sleep};
use oraclebuild_core::table::Digest;

pub(crate) fn until_done(
    cx: &Cx<'_>,
    report: &mut Report,
    build: impl Fn(&Cx<'_>, &mut Report) -> Result<()>,
) -> Result<()> {
    let mut result = build(cx, report);
    // Do not refresh the sources again: the pending answers are for the rows already read.
    let options = Options { refresh: false, recheck: false, ..cx.options.clone() };
    let mut waits = polling_waits();
    while let Some(pending) =
        result.as_ref().err().filter(|it| it.kind == Kind::Pending && options.wait)
    {
        cx.observer.note(&pending.message);
        sleep(waits.next().unwrap_or_default(), stop_if_interrupted)?;
        let earlier = std::mem::take(&mut report.nodes);
        result = build(&Cx::new(cx.store, &options, cx.observer, cx.meter), report);
        for before in earlier {
            match report.node_mut(&before.name) {
                Some(node) => {
                    node.shards_run = node.shards_run.max(before.shards_run);
                    node.rows_run = node.rows_run.max(before.rows_run);
                }
                None => report.nodes.push(before),
            }
        }
    }
    result
}

/// Whether any of this run's nodes has a job that has not ended.
pub(crate) fn has_open_jobs(request: &BuildRequest<'_>, cx: &Cx<'_>) -> Result<bool> {
    let topics = open_jobs_usd(request.nodes.iter().copied(), cx)?;
    Ok(!topics.is_empty() && cx.store.job_list()?.iter().any(|it| topics.contains_key(&it.topic)))
}

fn open_jobs_usd<'a>(
    nodes: impl Iterator<Item = &'a Node>,
    cx: &Cx<'_>,
) -> Result<HashMap<Digest, f64>> {
    let mut by_topic = HashMap::new();
    for op in nodes.filter_map(|node| node.op.paid()) {
        by_topic.extend(op.open_jobs_usd(cx)?);
    }
    Ok(by_topic)
}

/// Every job that an earlier run left counts against this run's budget.
pub(crate) fn count_open_jobs(request: &BuildRequest<'_>, cx: &Cx<'_>) -> Result<()> {
    let by_topic = open_jobs_usd(request.pipeline.nodes.iter(), cx)?;
    if by_topic.is_empty() {
        return Ok(());
    }
    cx.meter.carry_over(by_topic.values().sum());
    for Listed { name, worst_usd, .. } in
        cx.store.job_list()?.iter().filter(|it| !by_topic.contains_key(&it.topic))
    {
        cx.meter.carry_over(*worst_usd);
        let cause = format!("the batch job {name} is for settings that this run does not use");
        cx.observer.warn(&Error::failed(cause).hint(format!(
            "a run with those takes its answers; `run --forget-job {name}` gives them up"
        )));
    }
    Ok(())
}
