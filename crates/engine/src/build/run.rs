//! Goes through the nodes in order, building or planning what is stale.

use std::fs::File;
use std::path::Path;
use std::time::{Duration, Instant};

use super::node_context::{Memo, Mode};
use super::report::{NodeReport, Report, Tally};
use super::{
    accounts, data_checks, dry_run, keys, rowwise, schedule, source, tablewise, trial, waiting,
};
use crate::lineage::manifest::{self, Effort, LastBuild};
use crate::lineage::pipeline_snapshot::Recipe;
use crate::op::context::{Cx, Options, stop_if_interrupted};
use crate::op::row::{Node, Op, Pipeline};
use crate::op::spend::Spend;
use crate::output::existing;
use crate::output::ledger::{Ledger, Origin};
use crate::output::publish::{self, Staged};
use crate::pin;
use crate::table::shard::Shard;
use crate::table::tables::{Built, Tables};
use crate::workers::dispatcher::{Executor, Farm};
use oraclebuild_core::error::{Error, Kind, Result, counted};
use oraclebuild_core::table::{Digest, Value};
use oraclebuild_lang::Part;

pub struct Job<'a> {
    pub pipeline: &'a Pipeline,
    /// What to build, each after all that it needs.
    pub nodes: Vec<&'a Node>,
    pub out: &'a Path,
    /// Where the outputs go unless the user names a folder.
    pub usual_out: &'a Path,
    pub executor: Option<&'a dyn Executor>,
    /// The path params that name made-up data.
    pub samples: Vec<String>,
    /// How the user starts a command on this pipeline, for hints.
    pub program: String,
}

impl Job<'_> {
    pub(crate) fn writes_files(&self) -> bool {
        self.nodes.iter().any(|it| !it.op.outputs().is_empty())
    }
}

/// One node's table, and what it took.
#[derive(Default)]
pub(crate) struct Made {
    pub shards: Vec<Shard>,
    pub parts: Vec<Part>,
    pub shards_run: usize,
    pub rows_run: usize,
    /// Whether the node runs as one piece of work, however its rows are cut.
    pub is_whole: bool,
    /// Only in a plan: the nodes read that are yet to be built.
    pub pending: Vec<String>,
    /// The premises of the shards that were not stale.
    pub premises_kept: Vec<Value>,
    /// Only in a rehearsal of a paid node: what its stale shards would cost.
    pub estimate: Option<Spend>,
    /// For a source, what it read.
    pub snapshot: serde_json::Value,
    /// The object that lists the shards, if they are the last build's.
    pub table: Option<Digest>,
}

/// `report` tells of what was done even if the build stops.
pub fn run(job: &Job<'_>, cx: &Cx<'_>, report: &mut Report) -> Result<()> {
    let _lock = begin(job, cx)?;
    let recipe = Recipe::capture(job.pipeline, cx.store)?;
    pin::keep_earlier(cx.store)?;
    let result = waiting::until_done(cx, report, |cx, report| run_once(job, &recipe, cx, report));
    let closed = accounts::close(job, cx, &result);
    result.and(closed)
}

fn run_once(job: &Job<'_>, recipe: &Recipe, cx: &Cx<'_>, report: &mut Report) -> Result<()> {
    with_recheck(cx, |cx| {
        let mut build = Build::new(job, cx, Mode::Run, report)?;
        build.farm = job.executor.map(|executor| Farm { executor, recipe });
        let mut ledger = build.ledger()?;
        existing::check_sources(job, &ledger)?;
        let built = build.all_that_can_go();
        // A failed check is a build too: `why` and `show` tell what it found.
        if built.is_err() && !build.has_too_many_failures {
            return built;
        }
        let is_publishing = built.is_ok() && job.writes_files();
        let staged = is_publishing.then(|| build.stage(recipe, &mut ledger)).transpose()?;
        let (Build { mut tables, last, .. }, extent) = (build, cx.options.extent());
        let place = |name: &str| job.pipeline.nodes.iter().position(|it| it.shape.name == name);
        tables.built.sort_by_cached_key(|it| place(&it.shape.name));
        let failure = built.as_ref().err();
        let own =
            manifest::put(job.pipeline, recipe, extent, &mut tables, Default::default(), failure)?;
        let is_new = built.is_ok() && ledger.origin() != Some(Origin::Build(own));
        if let Some((staged, outdated)) = staged {
            existing::note_settings(job, &mut ledger);
            ledger.place(staged, Origin::Build(own), &outdated, cx.observer)?;
            let doubts =
                job.nodes.iter().filter_map(|it| it.op.bundler()).flat_map(|it| it.warning());
            doubts.for_each(|it| cx.observer.warn(&it));
        }
        if is_new {
            accounts::note_used(&tables, is_publishing.then(|| ledger.holder()), cx)?;
        }
        LastBuild::save(job.pipeline, recipe, extent, tables, last.map(|it| it.1), failure, own)?;
        built
    })
}

/// Reads the sources, and runs only what an estimate of the cost needs.
pub fn plan(job: &Job<'_>, cx: &Cx<'_>, report: &mut Report) -> Result<()> {
    let _lock = begin(job, cx)?;
    let recipe = Recipe::capture(job.pipeline, cx.store)?;
    with_recheck(cx, |cx| {
        let mut build = Build::new(job, cx, Mode::Plan, report)?;
        job.nodes.iter().try_for_each(|node| build.step(node, cx))?;
        build.report.committed_usd = cx.meter.committed_usd();
        build.report.outputs = publish::outdated(job, &build.tables, &recipe)?;
        dry_run::estimate(job, &build.tables, build.report, cx)
    })
}

/// Refuses what cannot end well, and takes the cache's lock.
fn begin(job: &Job<'_>, cx: &Cx<'_>) -> Result<File> {
    publish::check_distinct(job)?;
    if cx.meter.budget_usd.is_some() {
        let mut paid = job.nodes.iter().filter_map(|node| node.op.paid());
        paid.try_for_each(|op| op.check_priced()).map_err(|error| error.within("--budget"))?;
    }
    let lock = wait_for_lock(cx)?;
    accounts::open(job, cx).and_then(|()| waiting::count_open_jobs(job, cx)).map(|()| lock)
}

/// Stored results are trusted unread. Once one proves damaged, each is read before it is used.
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

pub(crate) fn make(node: &Node, tables: &Tables<'_>, memo: Memo<'_>) -> Result<Made> {
    stop_if_interrupted()?;
    memo.cx.observer.begin(&node.shape.name);
    let over = node.shape.over().unwrap_or_default();
    let made = match &node.op {
        Op::Source(op) => source::build(&**op, memo),
        Op::Table(op) => tablewise::build(node, &**op, over, tables, memo),
        Op::Row(_) | Op::Gather(_) => rowwise::build(node, over, tables, memo),
    };
    // A program that shared the terminal's Ctrl-C fails in its own way.
    made.or_else(|error| stop_if_interrupted().and(Err(error.within(&node.shape.name))))
}

pub fn wait_for_lock(cx: &Cx<'_>) -> Result<File> {
    if let Some(lock) = cx.store.try_lock()? {
        return Ok(lock);
    }
    cx.observer.note(&format!("waiting for another run that uses {}", cx.store.root().display()));
    loop {
        std::thread::sleep(Duration::from_millis(50));
        stop_if_interrupted()?;
        if let Some(lock) = cx.store.try_lock()? {
            return Ok(lock);
        }
    }
}

struct Build<'a> {
    job: &'a Job<'a>,
    cx: &'a Cx<'a>,
    mode: Mode,
    tables: Tables<'a>,
    /// With its manifest.
    last: Option<(Digest, LastBuild<'a>)>,
    report: &'a mut Report,
    has_too_many_failures: bool,
    farm: Option<Farm<'a>>,
}

impl<'a> Build<'a> {
    fn new(job: &'a Job<'a>, cx: &'a Cx<'a>, mode: Mode, report: &'a mut Report) -> Result<Self> {
        let manifest = cx.store.last_build(&job.pipeline.file, cx.options.extent())?;
        let last = manifest.map(|it| LastBuild::named(cx.store, &it)).transpose()?.flatten();
        let last = manifest.zip(last);
        let tables = Tables { store: cx.store, built: Vec::new() };
        *report = Report::default();
        Ok(Self { job, cx, mode, tables, last, report, has_too_many_failures: false, farm: None })
    }

    fn earlier(&self, node: &str) -> Option<&Built> {
        self.last.as_ref()?.1.tables.find(node)
    }

    fn ledger(&self) -> Result<Ledger<'a>> {
        let open = |out: &Path| {
            let mut ledger = Ledger::open(self.cx.store, &self.job.pipeline.file, out);
            ledger.adopt(self.job.pipeline, self.last.as_ref()).map(|()| ledger)
        };
        // The last build is about to be replaced, and may be all that tells of the usual folder.
        if self.job.out != self.job.usual_out && self.cx.options.limit.is_none() {
            open(self.job.usual_out)?;
        }
        open(self.job.out)
    }

    /// The files of the nodes that were asked for, and of those that are in the folder already and
    /// can be brought up to date for nothing. Then the nodes whose files cannot.
    fn stage(
        &mut self,
        recipe: &Recipe,
        ledger: &mut Ledger<'_>,
    ) -> Result<(Staged, Vec<&'a str>)> {
        let (job, cx) = (self.job, self.cx);
        let mut staged =
            publish::stage(&job.nodes, job.out, &self.tables, recipe, &|it| cx.observer.warn(it))?;
        self.report.outputs = staged.files.iter().map(|it| job.out.join(&it.name)).collect();
        let (mut outdated, reported) = (Vec::new(), self.report.nodes.len());
        let options =
            Options { is_unasked: true, refresh: false, retry: Vec::new(), ..cx.options.clone() };
        let unasked = Cx::new(cx.store, &options, cx.observer, cx.meter);
        for node in existing::unasked(job.pipeline, &job.nodes, ledger)
            .into_iter()
            .filter(|_| options.limit.is_none())
        {
            let (name, count) = (&*node.shape.name, self.tables.built.len());
            match self.refresh(node, recipe, ledger, &unasked) {
                Ok(more) => {
                    if more.files.iter().any(|it| it.finished.is_some()) {
                        cx.observer.note(&format!(
                            "{name}: brought up to date too, since its files lie beside the others"
                        ));
                    }
                    staged.extend(more);
                }
                Err(error) if matches!(error.kind, Kind::Interrupted | Kind::Damaged) => {
                    return Err(error);
                }
                Err(error) => {
                    self.tables.built.truncate(count);
                    outdated.push(name);
                    let folder = ledger.outdated_folder();
                    let cause = format!(
                        "the files of `{name}` are out of date, and go to {}: {error}",
                        folder.display()
                    );
                    cx.observer.warn(
                        &Error::failed(cause)
                            .hint(format!("`{} run {name}` writes them again", job.program)),
                    );
                }
            }
        }
        self.report.nodes.truncate(reported);
        let is_rewritten = |node: &&Node| {
            staged.files.iter().any(|it| it.node == node.shape.name && it.finished.is_some())
        };
        job.pipeline.nodes.iter().filter(is_rewritten).for_each(|it| ledger.adopt_folder(it));
        existing::check_replaced(job, &staged, ledger).map(|()| (staged, outdated))
    }

    /// Builds an output that was not asked for, and all that it needs.
    fn refresh(
        &mut self,
        node: &Node,
        recipe: &Recipe,
        ledger: &Ledger<'_>,
        cx: &Cx<'_>,
    ) -> Result<Staged> {
        let job = self.job;
        let mut nodes = job.pipeline.needed_for(std::slice::from_ref(&node.shape.name))?;
        nodes.retain(|it| self.tables.find(&it.shape.name).is_none());
        let dropped = existing::dropped_params(job.pipeline, &job.nodes, ledger);
        if let Some((param, _)) =
            dropped.iter().find(|it| nodes.iter().any(|node| node.params.contains(it.0)))
        {
            return Err(Error::failed(format!("they were built with --set {param}")));
        }
        for node in &nodes {
            node.shape.needs().iter().try_for_each(|it| self.check_reader(node, it))?;
            self.step(node, cx)?;
        }
        publish::stage(&nodes, job.out, &self.tables, recipe, &|it| cx.observer.warn(it))
    }

    /// A node that waits for a job holds up only the nodes that need it, so that their jobs run side by side.
    fn all_that_can_go(&mut self) -> Result<()> {
        let (job, cx) = (self.job, self.cx);
        let (mut waits, mut held_up) = (Vec::new(), Vec::new());
        // First, so that the jobs which have ended free their part of the budget.
        for (name, op) in job.nodes.iter().filter_map(|it| Some((&it.shape.name, it.op.paid()?))) {
            match op.collect(cx).map_err(|error| error.within(name)) {
                Err(error) if error.kind == Kind::Pending => {
                    waits.push(error);
                    held_up.push(name);
                }
                collected => collected.inspect_err(|_| self.report_collected())?,
            }
        }
        for node in schedule::cheapest_first(&job.nodes)
            .into_iter()
            .filter(|it| !held_up.contains(&&it.shape.name))
        {
            if node.shape.needs().iter().any(|it| self.tables.find(it).is_none()) {
                continue;
            }
            match self.step(node, cx) {
                Err(error) if error.kind == Kind::Pending => waits.push(error),
                // Those jobs may be what holds the budget.
                Err(error) if error.kind == Kind::Stopped && waiting::has_open_jobs(job, cx)? => {
                    waits.push(error)
                }
                stepped => stepped.inspect_err(|_| self.report_collected())?,
            }
        }
        if waits.is_empty() && cx.options.wait && waiting::has_open_jobs(job, cx)? {
            waits.push(Error::new(
                Kind::Pending,
                "waiting for a batch job that may replace some answers",
            ));
        }
        self.report_collected();
        let messages: Vec<&str> = waits.iter().map(|it| &*it.message).collect();
        let first = waits.iter().find(|it| it.kind == Kind::Pending).or(waits.first());
        first.map_or(Ok(()), |it| {
            Err(Error { kind: Kind::Pending, message: messages.join("\n"), hint: it.hint.clone() })
        })
    }

    /// A node that was not reached may have taken a job's answers all the same.
    fn report_collected(&mut self) {
        for node in &self.job.nodes {
            let (name, spend) = (&node.shape.name, spend_of(node, &[], self.cx));
            if spend.requests > 0 && self.report.node_mut(name).is_none() {
                self.report.nodes.push(NodeReport {
                    name: name.clone(),
                    spend,
                    ..NodeReport::default()
                });
            }
        }
    }

    /// Looks for the mistakes in `reader` that the rows of the node `name` reveal.
    fn check_reader(&self, reader: &Node, name: &str) -> Result<()> {
        self.tables.check_data_columns(reader, name)?;
        let was_checked = self.tables.get(name)?.table.is_some()
            && self
                .last
                .as_ref()
                .is_some_and(|it| it.1.recipe.as_ref().is_some_and(|it| it.revision > 0))
            && self
                .earlier(&reader.shape.name)
                .is_some_and(|it| it.shape.parts == reader.shape.parts);
        let is_trial = self.cx.options.limit.is_some();
        if was_checked {
            Ok(())
        } else {
            data_checks::check_reader(reader, name, self.job.pipeline, &self.tables, is_trial)
        }
    }

    fn step(&mut self, node: &Node, cx: &Cx<'_>) -> Result<()> {
        let (name, started) = (&node.shape.name, Instant::now());
        let earlier = self.last.as_ref().and_then(|it| it.1.tables.find(name));
        let made = make(
            node,
            &self.tables,
            Memo { earlier, farm: self.farm, ..Memo::new(&node.shape, cx, self.mode) },
        );
        let mut made = made.inspect_err(|_| {
            let spend = spend_of(node, &[], cx);
            self.report.nodes.push(NodeReport {
                name: name.clone(),
                spend,
                ..NodeReport::default()
            });
        })?;
        if let (Some(limit), Op::Source(_)) = (cx.options.limit, &node.op)
            && trial::is_sampled(node, self.job)
        {
            made.shards = trial::sample(&made.shards, limit, cx.store)?;
            made.table = None;
            made.shards_run = made.shards_run.min(made.shards.len());
            made.rows_run = made.rows_run.min(limit);
        }

        let spend = spend_of(node, &made.shards, cx);
        let mut report =
            NodeReport { time: started.elapsed(), spend, ..NodeReport::new(node, &made) };
        if made.shards_run > 0 {
            self.explain(node, &made, &mut report);
        }
        cx.observer.end(&report);
        self.report.nodes.push(report.clone());

        self.tables.built.push(Built {
            effort: Some(Effort::of(node, &report, earlier.and_then(|it| it.effort))),
            table: made.table,
            snapshot: made.snapshot,
            ..Built::new(&node.shape, made.shards, made.parts)
        });
        data_checks::check_own(node, self.tables.get(name)?, &self.tables)?;
        let mut readers = self.job.nodes.iter().filter(|it| it.shape.needs().contains(&&**name));
        readers.try_for_each(|reader| self.check_reader(reader, name))?;
        let Some(reason) = &report.first_failure else { return Ok(()) };
        match self.judge_failures(node, &report, reason) {
            Err(error) if self.mode == Mode::Plan => {
                cx.observer.warn(&error.within("the run may fail"))
            }
            judged => judged?,
        }
        Ok(())
    }

    fn explain(&self, node: &Node, made: &Made, report: &mut NodeReport) {
        let Some(before) = self.earlier(&node.shape.name) else {
            return report.causes.push("not in the last build".into());
        };
        let is_unknown = |label: &str| {
            let read = label.trim_start_matches("the rows of ");
            made.pending.iter().any(|node| read.split('.').next() == Some(node))
        };
        let changed =
            keys::changed(&before.parts, &made.parts).into_iter().filter(|it| !is_unknown(it));
        report.causes = changed.map(|label| format!("{label} changed")).collect();
        report.is_upper_bound = !made.pending.is_empty();
        report.causes.extend(made.pending.iter().map(|node| format!("{node} is stale")));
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

/// What the node spent in this run. The rest of what its answers are worth, the cache saved.
fn spend_of(node: &Node, shards: &[Shard], cx: &Cx<'_>) -> Spend {
    let Some(paid) = node.op.paid() else { return Spend::default() };
    let spend = cx.meter.of(&node.shape.name);
    let worth = paid.worth(&shards.iter().map(|it| it.premise.clone()).collect::<Vec<_>>());
    let rows_reused = worth.rows.saturating_sub(spend.rows_asked);
    let saved_usd = if rows_reused == 0 { 0.0 } else { (worth.usd - spend.answers_usd).max(0.0) };
    Spend { unpriced: paid.check_priced().is_err(), rows_reused, saved_usd, ..spend }
}
