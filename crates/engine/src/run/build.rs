//! The state of one build: the tables so far, and the checks and the report that follow each node.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{data_checks, trial};
use crate::build::build_node;
use crate::build::context::{NodeContext, NodeResult};
use crate::lineage::manifest::LastBuild;
use crate::op::context::Cx;
use crate::op::kind::{Node, Op};
use crate::op::node_cache::CachePolicy;
use crate::op::paid::Worth;
use crate::op::report::{IS_STALE, NodeReport, Report};
use crate::op::spend::Spend;
use crate::request::BuildRequest;
use crate::table::keys::changed;
use crate::table::shard::{Shard, Tally};
use crate::table::tables::{BuiltTable, Effort, Tables};
use crate::workers::dispatcher::Dispatcher;
use oraclebuild_core::error::{Error, Result, counted};
use oraclebuild_core::table::Digest;
use oraclebuild_lang::Part;

pub(super) struct Build<'a> {
    pub request: &'a BuildRequest<'a>,
    pub cx: &'a Cx<'a>,
    policy: CachePolicy,
    pub tables: Tables<'a>,
    /// The last build, with the digest of its manifest.
    pub last: Option<(Digest, LastBuild<'a>)>,
    pub report: &'a mut Report,
    /// Whether a node had more failed rows than its `max_failed` allows.
    pub has_too_many_failures: bool,
    pub dispatcher: Option<Dispatcher<'a>>,
}

/// All that is needed to build one node on another thread.
pub(super) struct NodeTask<'a> {
    node: &'a Node,
    tables: Tables<'a>,
    earlier: Option<Arc<BuiltTable>>,
    policy: CachePolicy,
    dispatcher: Option<Dispatcher<'a>>,
}

impl NodeTask<'_> {
    pub fn run(self, cx: &Cx<'_>) -> Result<(NodeResult, Duration)> {
        let (started, mut context) =
            (Instant::now(), NodeContext::new(self.node, &self.tables, cx, self.policy));
        (context.cache.earlier, context.dispatcher) = (self.earlier.as_deref(), self.dispatcher);
        build_node(context).map(|result| (result, started.elapsed()))
    }
}

impl<'a> Build<'a> {
    pub fn new(
        request: &'a BuildRequest<'a>,
        cx: &'a Cx<'a>,
        policy: CachePolicy,
        report: &'a mut Report,
    ) -> Result<Self> {
        let manifest = cx.store.last_build(&request.pipeline.file, cx.options.extent())?;
        let last = manifest.map(|it| LastBuild::named(cx.store, &it)).transpose()?.flatten();
        let (last, tables) = (manifest.zip(last), Tables::new(cx.store));
        let (phases, funnel) = (request.pipeline.phases.clone(), request.pipeline.funnel.clone());
        *report = Report { phases, funnel, ..Report::default() };
        Ok(Self {
            request,
            cx,
            policy,
            tables,
            last,
            report,
            has_too_many_failures: false,
            dispatcher: None,
        })
    }

    fn earlier(&self, node: &str) -> Option<&BuiltTable> {
        self.last.as_ref()?.1.tables.find(node)
    }

    /// Checks `reader`'s use of the node `name` against that node's rows.
    pub fn check_reader(&self, reader: &Node, name: &str) -> Result<()> {
        self.tables.check_data_columns(reader, name)?;
        let was_checked = self.tables.get(name)?.table.is_some()
            && self.last.as_ref().is_some_and(|it| {
                it.1.pipeline_snapshot.as_ref().is_some_and(|it| it.revision > 0)
            })
            && self
                .earlier(&reader.shape.name)
                .is_some_and(|it| it.shape.parts == reader.shape.parts);
        let is_trial = self.cx.options.limit.is_some();
        if was_checked {
            Ok(())
        } else {
            data_checks::check_reader(reader, name, self.request.pipeline, &self.tables, is_trial)
        }
    }

    pub fn task(&self, node: &'a Node) -> NodeTask<'a> {
        let earlier =
            self.last.as_ref().and_then(|it| it.1.tables.shared(&node.shape.name)).cloned();
        NodeTask {
            node,
            tables: self.tables.clone(),
            earlier,
            policy: self.policy,
            dispatcher: self.dispatcher,
        }
    }

    /// Builds one node on this thread.
    pub fn step(&mut self, node: &'a Node, cx: &Cx<'_>) -> Result<()> {
        let result = self.task(node).run(cx);
        self.accept(node, result, cx)
    }

    /// Reports a node that has ended, adds its table, and checks its rows.
    pub fn accept(
        &mut self,
        node: &Node,
        result: Result<(NodeResult, Duration)>,
        cx: &Cx<'_>,
    ) -> Result<()> {
        let name = &node.shape.name;
        let (mut result, time) = result.inspect_err(|_| {
            let spend = spend_of(node, &[], cx);
            self.report.nodes.push(NodeReport {
                name: name.clone(),
                spend,
                ..NodeReport::default()
            });
        })?;
        if let (Some(limit), Op::Source(_)) = (cx.options.limit, &node.op)
            && trial::is_sampled(node, self.request)
        {
            result.shards = trial::sample(&result.shards, limit, cx.store)?;
            result.table = None;
            result.shards_run = result.shards_run.min(result.shards.len());
            result.rows_run = result.rows_run.min(limit);
        }

        let spend = spend_of(node, &result.shards, cx);
        let mut report = NodeReport { time, spend, ..result.report(node) };
        if result.shards_run > 0 {
            self.explain(node, &result, &mut report);
        }
        cx.observer.end(&report);
        self.report.nodes.push(report.clone());

        let effort = effort_of(node, &report, self.earlier(name).and_then(|it| it.effort));
        self.tables.push(BuiltTable {
            effort: Some(effort),
            table: result.table,
            snapshot: result.snapshot,
            ..BuiltTable::new(&node.shape, result.shards, result.parts)
        });
        data_checks::check_own(node, self.tables.get(name)?, &self.tables)?;
        if let (Op::Table(op), false) = (&node.op, self.tables.get(name)?.is_pending()) {
            op.warning(self.tables.table(name)?)?
                .into_iter()
                .for_each(|it| cx.observer.warn(&it.within(name)));
        }
        let mut readers =
            self.request.nodes.iter().filter(|it| it.shape.needs().contains(&&**name));
        readers.try_for_each(|reader| self.check_reader(reader, name))?;
        report.first_failure.as_ref().map_or(Ok(()), |it| self.judge_failures(node, &report, it))
    }

    /// Says why a node was stale, by comparing its key parts with those of the last build.
    fn explain(&self, node: &Node, result: &NodeResult, report: &mut NodeReport) {
        let Some(before) = self.earlier(&node.shape.name) else {
            return report.causes.push("not in the last build".into());
        };
        let is_unknown = |part: &Part| result.pending.iter().any(|it| part.upstream() == Some(it));
        let changed =
            changed(&before.parts, &result.parts).into_iter().filter(|it| !is_unknown(it));
        report.causes = changed.map(|it| format!("{} changed", it.label)).collect();
        report.is_upper_bound = !result.pending.is_empty();
        report.causes.extend(result.pending.iter().map(|node| format!("{node}{IS_STALE}")));
        if report.causes.is_empty() {
            report
                .causes
                .push("failed rows are tried again, or a stored result is gone or replaced".into());
        }
    }

    fn judge_failures(
        &mut self,
        node: &Node,
        report: &NodeReport,
        first_reason: &str,
    ) -> Result<()> {
        let NodeReport { name, tally: Tally { failed, rows, .. }, .. } = report;
        let summary = format!("{name}: {failed} of {} failed", counted(failed + rows, "row"));
        let private = if node.shape.private { " --private" } else { "" };
        let trial = if self.cx.options.limit.is_some() { " --trial" } else { "" };
        let retry = node
            .op
            .paid()
            .map(|_| format!(", and `run --retry {name}` asks again"))
            .unwrap_or_default();
        let list =
            format!("`oraclebuild show {name} --status failed{private}{trial}` lists them{retry}");
        let about = node
            .shape
            .doc
            .as_ref()
            .map(|doc| format!("\n  {name}: {}", doc.trim()))
            .unwrap_or_default();
        if *failed as f64 / (failed + rows) as f64 <= node.max_failed {
            let warning = Error::failed(format!("{summary}; the first: {first_reason}"));
            self.cx.observer.warn(&warning.hint(format!("{list}{about}")));
            return Ok(());
        }
        self.has_too_many_failures = true;
        let limit = node.max_failed;
        Err(Error::failed(format!(
            "{summary}, above its max_failed share of {limit}; the first: {first_reason}"
        ))
        .hint(format!("nothing was published; {list}{about}")))
    }
}

/// What the node spent in this run. The remaining cost of its answers counts as saved by the cache.
pub(super) fn spend_of(node: &Node, shards: &[Shard], cx: &Cx<'_>) -> Spend {
    let Some(paid) = node.op.paid() else { return Spend::default() };
    let spend = cx.meter.of(&node.shape.name);
    let worth = Worth::of(paid, shards.iter().filter_map(|it| it.usage.as_deref()));
    let rows_reused = worth.rows.saturating_sub(spend.rows_asked);
    let saved_usd = if rows_reused == 0 { 0.0 } else { (worth.usd - spend.answers_usd).max(0.0) };
    Spend { unpriced: paid.check_priced().is_err(), rows_reused, saved_usd, ..spend }
}

/// A node that ran no shard keeps the time of the last run in which it did.
fn effort_of(node: &Node, report: &NodeReport, earlier: Option<Effort>) -> Effort {
    let kept = earlier.filter(|_| report.shards_run == 0).map(|it| it.milliseconds);
    let usd = report.spend.saved_usd + report.spend.answers_usd;
    Effort {
        milliseconds: kept.unwrap_or(report.time.as_millis() as u64),
        usd: (node.op.paid().is_none() || !report.spend.unpriced).then_some(usd),
    }
}
