//! A run or a plan: it takes the lock, builds the nodes that were asked for, and publishes their
//! files.

pub mod accounts;
mod build;
pub mod case;
mod data_checks;
mod dry_run;
mod outputs;
mod parallel;
mod schedule;
#[cfg(test)]
mod tests;
mod trial;
mod waiting;

use std::fs::File;

use crate::lineage::manifest;
use crate::lineage::manifest::LastBuild;
use crate::op::context::{Cx, Options};
use crate::op::node_cache::CachePolicy;
use crate::op::report::Report;
use crate::output::ledger::Origin;
use crate::output::{existing, publish};
use crate::pin;
use crate::pipeline_snapshot::PipelineSnapshot;
use crate::request::BuildRequest;
use crate::workers::dispatcher::Dispatcher;
use build::Build;
use oraclebuild_core::error::{Kind, Result};

/// Builds the requested nodes and publishes their files. `report` is filled in even if the build
/// stops early.
pub fn run(request: &BuildRequest<'_>, cx: &Cx<'_>, report: &mut Report) -> Result<()> {
    let _lock = begin(request, cx)?;
    let pipeline_snapshot = PipelineSnapshot::capture(request.pipeline, cx.store)?;
    pin::keep_earlier(cx.store)?;
    let result = waiting::until_done(cx, report, |cx, report| {
        run_once(request, &pipeline_snapshot, cx, report)
    });
    let closed = accounts::close(request, cx, &result);
    result.and(closed)
}

fn run_once(
    request: &BuildRequest<'_>,
    pipeline_snapshot: &PipelineSnapshot,
    cx: &Cx<'_>,
    report: &mut Report,
) -> Result<()> {
    with_recheck(cx, |cx| {
        let mut build = Build::new(request, cx, CachePolicy::RUN, report)?;
        build.dispatcher =
            request.executor.map(|executor| Dispatcher { executor, pipeline_snapshot });
        let mut ledger = build.ledger()?;
        existing::check_sources(request, &ledger)?;
        let built = build.build_all();
        // A build with too many failed rows is still saved, so that `why` and `show` can explain
        // it.
        if built.is_err() && !build.has_too_many_failures {
            return built;
        }
        let is_publishing = built.is_ok() && request.writes_files();
        let staged =
            is_publishing.then(|| build.stage(pipeline_snapshot, &mut ledger)).transpose()?;
        let (Build { mut tables, last, .. }, extent) = (build, cx.options.extent());
        let place = |name: &str| request.pipeline.nodes.iter().position(|it| it.shape.name == name);
        tables.built.sort_by_cached_key(|it| place(&it.shape.name));
        let failure = built.as_ref().err();
        let own = manifest::put(
            request.pipeline,
            pipeline_snapshot,
            extent,
            &mut tables,
            Default::default(),
            failure,
        )?;
        let is_new = built.is_ok() && ledger.origin() != Some(Origin::Build(own));
        if let Some((staged, outdated)) = staged {
            existing::note_settings(request, &mut ledger);
            ledger.place(staged, Origin::Build(own), &outdated, cx.observer)?;
            let doubts = request
                .nodes
                .iter()
                .filter_map(|it| it.op.directory_writer())
                .flat_map(|it| it.warning());
            doubts.for_each(|it| cx.observer.warn(&it));
        }
        if is_new {
            accounts::note_used(&tables, is_publishing.then(|| ledger.holder()), cx)?;
        }
        LastBuild::save(
            request.pipeline,
            pipeline_snapshot,
            extent,
            tables,
            last.map(|it| it.1),
            failure,
            own,
        )?;
        built
    })
}

/// Reads the sources, and runs only what an estimate of the cost needs.
pub fn plan(request: &BuildRequest<'_>, cx: &Cx<'_>, report: &mut Report) -> Result<()> {
    let _lock = begin(request, cx)?;
    let pipeline_snapshot = PipelineSnapshot::capture(request.pipeline, cx.store)?;
    with_recheck(cx, |cx| {
        let mut build = Build::new(request, cx, CachePolicy::PLAN, report)?;
        for node in &request.nodes {
            match build.step(node, cx) {
                // The run may still succeed, for instance after `--retry`.
                Err(error) if std::mem::take(&mut build.has_too_many_failures) => {
                    cx.observer.warn(&error.within("the run may fail"))
                }
                stepped => stepped?,
            }
        }
        build.report.committed_usd = cx.meter.committed_usd();
        build.report.outputs = publish::outdated(request, &build.tables, &pipeline_snapshot)?;
        dry_run::estimate(request, &build.tables, build.report, cx)
    })
}

/// Rejects a request that cannot succeed, takes the build lock, and loads earlier spending.
fn begin(request: &BuildRequest<'_>, cx: &Cx<'_>) -> Result<File> {
    publish::check_distinct(request)?;
    if cx.meter.budget_usd.is_some() {
        let mut paid = request.nodes.iter().filter_map(|node| node.op.paid());
        paid.try_for_each(|op| op.check_priced()).map_err(|error| error.within("--budget"))?;
    }
    let lock = cx.wait_for_lock()?;
    accounts::open(request, cx).and_then(|()| waiting::count_open_jobs(request, cx)).map(|()| lock)
}

/// Cached results are normally trusted without being read. If one proves damaged, this retries with
/// every result checked before use.
fn with_recheck(cx: &Cx<'_>, mut attempt: impl FnMut(&Cx<'_>) -> Result<()>) -> Result<()> {
    match attempt(cx) {
        Err(error) if error.kind == Kind::Damaged && !cx.options.recheck => {
            cx.observer.note(&format!("{error}; checking the cache and rebuilding what is lost"));
            let options = Options { recheck: true, ..cx.options.clone() };
            attempt(&Cx::new(cx.store, &options, cx.observer, cx.meter))
        }
        result => result,
    }
}
