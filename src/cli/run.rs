//! `run`.

use std::path::PathBuf;

use clap::Args;
use serde_json::{Map, Value as Json, json};

use super::progress::Progress;
use super::terminal::{print_json, say};
use super::{Global, Overrides, start_workers};
use crate::engine::{self, Cx, Job, NodeReport, Options, Report};
use crate::error::Result;
use crate::store::Store;

#[derive(Args)]
pub struct Arguments {
    /// The nodes to build, with all that they need [default: the pipeline's `default`, or all]
    #[arg(value_name = "NODE")]
    targets: Vec<String>,
    #[command(flatten)]
    overrides: Overrides,
    /// The output folder [default: out/ beside the pipeline file]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// How many shards to work on at once [default: one for each core]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
    /// Use no network
    #[arg(long, conflicts_with = "refresh")]
    offline: bool,
    /// Fetch URLs again, and ask servers again for missing objects
    #[arg(long)]
    refresh: bool,
    /// Try this node's failed rows again
    #[arg(long, value_name = "NODE")]
    retry: Vec<String>,
    /// Read every cached result, and rebuild the damaged ones
    #[arg(long)]
    recheck: bool,
}

type Action = fn(&Job<'_>, &Cx<'_>) -> Result<Report>;

impl Arguments {
    /// Sets up a build, and has the engine run or plan it.
    pub fn perform(&self, global: &Global, action: Action, tell_nodes: bool) -> Result<Report> {
        let pipeline = global.pipeline(&self.overrides)?;
        self.retry.iter().try_for_each(|name| {
            pipeline.node(name).map(drop).map_err(|it| it.within("--retry"))
        })?;
        let out = self.out.clone().unwrap_or_else(|| global.beside_pipeline("out"));
        let job =
            Job { pipeline: &pipeline, nodes: pipeline.needed_for(&self.targets)?, out: &out };
        start_workers(self.jobs)?;
        let store = Store::open(&global.cache())?;
        let options = Options {
            offline: self.offline,
            refresh: self.refresh,
            retry: self.retry.clone(),
            recheck: self.recheck,
        };
        let progress = Progress::new(
            job.nodes.iter().map(|it| it.shape.name.len()).max().filter(|_| tell_nodes),
        );
        action(&job, &Cx::new(&store, &options, &progress))
    }
}

/// The report as JSON, with what `more` adds to each node.
pub fn report_json(report: &Report, more: impl Fn(&NodeReport, &mut Json)) -> Json {
    let node = |node: &NodeReport| {
        let mut fields = json!(node);
        more(node, &mut fields);
        (node.name.clone(), fields)
    };
    let outputs: Vec<_> = report.outputs.iter().map(|path| path.to_string_lossy()).collect();
    let cost: f64 = report.nodes.iter().fold(0.0, |cost, node| cost + node.cost_usd);
    json!({"nodes": report.nodes.iter().map(node).collect::<Map<_, _>>(), "cost_usd": cost, "outputs": outputs})
}

pub fn run(global: &Global, arguments: &Arguments) -> Result<()> {
    let report = arguments.perform(global, engine::run, true)?;
    if report.nodes.iter().all(|node| node.shards_run == 0) {
        say("up to date: no shard ran");
    } else {
        report.outputs.iter().for_each(|path| say(&format!("output {}", path.display())));
    }
    if global.json { print_json(&report_json(&report, |_, _| ())) } else { Ok(()) }
}
