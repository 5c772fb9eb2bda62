//! Goes through the nodes in order, building or planning what is stale.

use std::fs::File;
use std::path::Path;
use std::time::{Duration, Instant};

use super::keys::{self, Memo};
use super::manifest::LastBuild;
use super::shard::Shard;
use super::tables::{Built, Tables};
use super::{
    Cx, Node, NodeReport, Op, Options, Pipeline, Report, publish, rowwise, source,
    stop_if_interrupted, tablewise,
};
use crate::error::{Error, Kind, Result, counted};
use crate::pipeline::{Part, WHOLE_ROW, no_such_column, standard_columns};

pub struct Job<'a> {
    pub pipeline: &'a Pipeline,
    /// What to build, each after all that it needs.
    pub nodes: Vec<&'a Node>,
    pub out: &'a Path,
}

/// One node's table, and what it took.
#[derive(Default)]
pub(super) struct Made {
    pub shards: Vec<Shard>,
    pub parts: Vec<Part>,
    pub shards_run: usize,
    pub rows_run: usize,
    /// Whether the node runs as one piece of work, however its rows are cut.
    pub is_whole: bool,
    /// Only in a plan: the nodes read that are yet to be built.
    pub pending: Vec<String>,
}

pub fn run(job: &Job<'_>, cx: &Cx<'_>) -> Result<Report> {
    publish::check_distinct(job)?;
    let _lock = wait_for_lock(cx)?;
    with_recheck(cx, |cx| {
        let mut build = Build::new(job, cx, false)?;
        let built = job.nodes.iter().try_for_each(|node| build.step(node));
        let outputs = built.and_then(|()| publish::publish(job, &build.tables));
        // A failed check is a build too: `why` and `show` tell what it found.
        if outputs.is_ok() || build.has_too_many_failures {
            LastBuild::save(job.pipeline, build.tables, build.last, outputs.as_ref().err())?;
        }
        Ok(Report { outputs: outputs?, ..build.report })
    })
}

/// Reads the sources, and runs nothing else.
pub fn plan(job: &Job<'_>, cx: &Cx<'_>) -> Result<Report> {
    publish::check_distinct(job)?;
    let _lock = wait_for_lock(cx)?;
    with_recheck(cx, |cx| {
        let mut build = Build::new(job, cx, true)?;
        job.nodes.iter().try_for_each(|node| build.step(node))?;
        Ok(Report { outputs: publish::outdated(job, &build.tables)?, ..build.report })
    })
}

/// Stored results are trusted unread. Once one proves damaged, each is read before it is used.
fn with_recheck(cx: &Cx<'_>, attempt: impl Fn(&Cx<'_>) -> Result<Report>) -> Result<Report> {
    match attempt(cx) {
        Err(error) if error.kind == Kind::Damaged && !cx.options.recheck => {
            cx.observer.note(&format!("{error}; checking the cache and rebuilding what is lost"));
            attempt(&Cx::new(
                cx.store,
                &Options { recheck: true, ..cx.options.clone() },
                cx.observer,
            ))
        }
        result => result,
    }
}

fn wait_for_lock(cx: &Cx<'_>) -> Result<File> {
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
    cx: &'a Cx<'a>,
    is_plan: bool,
    tables: Tables<'a>,
    last: Option<LastBuild<'a>>,
    report: Report,
    has_too_many_failures: bool,
}

impl<'a> Build<'a> {
    fn new(job: &Job<'_>, cx: &'a Cx<'a>, is_plan: bool) -> Result<Self> {
        let last = match LastBuild::load(cx.store, &job.pipeline.file) {
            Err(error) if error.kind == Kind::Damaged => None,
            last => last?,
        };
        let tables = Tables { store: cx.store, built: Vec::new() };
        Ok(Self {
            cx,
            is_plan,
            tables,
            last,
            report: Report::default(),
            has_too_many_failures: false,
        })
    }

    fn step(&mut self, node: &Node) -> Result<()> {
        stop_if_interrupted()?;
        self.check_data_columns(node)?;
        let (name, started) = (&node.shape.name, Instant::now());
        self.cx.observer.begin(name);
        let memo = Memo { shape: &node.shape, cx: self.cx, is_plan: self.is_plan };
        let over = node.shape.over().unwrap_or_default();
        let made = match &node.op {
            Op::Source(op) => source::build(&**op, memo),
            Op::Table(op) => tablewise::build(node, &**op, over, &self.tables, memo),
            Op::Row(_) | Op::Gather(_) => rowwise::build(node, over, &self.tables, memo),
        };
        // A program that shared the terminal's Ctrl-C fails in its own way.
        let made = made.or_else(|error| stop_if_interrupted().and(Err(error.within(name))))?;

        let mut report = NodeReport { time: started.elapsed(), ..NodeReport::new(name, &made) };
        if made.shards_run > 0 {
            self.explain(node, &made, &mut report);
        }
        self.cx.observer.end(&report);
        let failure =
            made.shards.iter().find(|shard| shard.failed > 0).map(|it| it.failure.to_string());
        self.tables.built.push(Built::new(&node.shape, made.shards, made.parts));
        if let Some(reason) = failure {
            let reason = if node.shape.private { "(private)" } else { &reason };
            match self.judge_failures(node, &report, reason) {
                Err(error) if self.is_plan => {
                    self.cx.observer.warn(&error.within("the run may fail"))
                }
                judged => judged?,
            }
        }
        self.report.nodes.push(report);
        Ok(())
    }

    /// Some nodes learn their columns from their data, so a misspelling shows only now.
    fn check_data_columns(&self, node: &Node) -> Result<()> {
        for read in node.shape.feeds.iter().flat_map(|feed| &feed.reads) {
            let Built { shape, shards, .. } = self.tables.get(&read.node)?;
            let has_data = shards.iter().any(|it| it.ok > 0) && !shards.iter().any(|it| it.pending);
            let is_implied = read.column.starts_with(WHOLE_ROW)
                || standard_columns().iter().any(|it| it.name == read.column);
            if shape.open && has_data && !is_implied && shape.column_read_as(&read.column).is_none()
            {
                return Err(no_such_column(shape, read, node.mention(read)));
            }
        }
        Ok(())
    }

    fn explain(&self, node: &Node, made: &Made, report: &mut NodeReport) {
        let Some(before) = self.last.as_ref().and_then(|last| last.tables.find(&node.shape.name))
        else {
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
            report.causes.push("failed rows are tried again, or a stored result is gone".into());
        }
    }

    fn judge_failures(
        &mut self,
        node: &Node,
        report: &NodeReport,
        first_reason: &str,
    ) -> Result<()> {
        let NodeReport { name, failed, rows, .. } = report;
        let summary = format!("{name}: {failed} of {} failed", counted(failed + rows, "row"));
        let flag = if node.shape.private { " --private" } else { "" };
        let list = format!("`oraclebuild show {name} --status failed{flag}` lists them");
        if *failed as f64 / (failed + rows) as f64 <= node.max_failed {
            self.cx
                .observer
                .warn(&Error::failed(format!("{summary}; the first: {first_reason}")).hint(list));
            return Ok(());
        }
        self.has_too_many_failures = true;
        let limit = node.max_failed;
        let about = node
            .shape
            .doc
            .as_ref()
            .map(|doc| format!("\n  {name}: {}", doc.trim()))
            .unwrap_or_default();
        Err(Error::failed(format!(
            "{summary}, above its max_failed share of {limit}; the first: {first_reason}"
        ))
        .hint(format!("nothing was published; {list}{about}")))
    }
}
