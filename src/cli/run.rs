//! `run`.

use std::path::PathBuf;

use clap::Args;
use serde_json::{Map, Value as Json, json};

use super::progress::Progress;
use super::terminal::{print_json, say};
use super::{Global, Overrides, spend, start_workers};
use crate::engine::{self, Cx, Job, Meter, NodeReport, Options, Report};
use crate::error::{Error, Kind, Result};
use crate::release::WRITERS;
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
    /// Use no network: ask no model, and fetch nothing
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
    /// Spend at most this many dollars, then stop so that a later run resumes
    #[arg(long, value_name = "USD", value_parser = dollars, allow_negative_numbers = true)]
    budget: Option<f64>,
    /// Try the pipeline on a stable sample of N source rows, leaving the full outputs alone
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    limit: Option<u32>,
    /// Ask models through their providers' half-price batch services, and exit 3 until the jobs end
    #[arg(long, conflicts_with = "offline")]
    batch_api: bool,
    /// Wait for batch jobs to end
    #[arg(long, conflicts_with = "offline")]
    wait: bool,
    /// Give up a batch job that is lost, so that its rows are asked again
    #[arg(long, value_name = "NAME")]
    forget_job: Vec<String>,
    /// Run the project's own tests as witnesses, in a sandbox
    #[arg(long, conflicts_with = "pin")]
    allow_witnesses: bool,
    /// Write this pin's outputs, with no source, key or network
    #[arg(long, value_name = "NAME", conflicts_with_all = ["values", "refresh", "retry", "limit", "batch_api", "wait", "forget_job"])]
    pin: Option<String>,
}

fn dollars(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().trim_start_matches('$').parse().ok();
    number
        .filter(|it: &f64| it.is_finite() && *it >= 0.0)
        .ok_or("write dollars as a number, such as 2.50")
}

type Action = fn(&Job<'_>, &Cx<'_>, &mut Report) -> Result<()>;

impl Arguments {
    /// Sets up a build, and has the engine run or plan it.
    pub fn perform(
        &self,
        global: &Global,
        action: Action,
        is_run: bool,
        report: &mut Report,
    ) -> Result<()> {
        let usual_out = self.out.clone().unwrap_or_else(|| global.beside_pipeline("out"));
        if let Some(name) = &self.pin {
            if !is_run {
                return Err(Error::usage("a pin has nothing to plan")
                    .hint("`diff NAME` compares it with the last build"));
            }
            return global.with_cx(Options { offline: true, ..Options::default() }, |cx| {
                global
                    .open_pin(name, cx.store)?
                    .run(&self.targets, &usual_out, WRITERS, cx, report)
                    .map_err(|it| it.within(format!("the pin {name}")))
            });
        }
        let pipeline = global.pipeline(&self.overrides)?;
        self.retry.iter().try_for_each(|name| {
            pipeline.node(name).map(drop).map_err(|it| it.within("--retry"))
        })?;
        let out = match self.limit {
            Some(_) => global.cache().join("trial"),
            None => usual_out,
        };
        let job =
            Job { pipeline: &pipeline, nodes: pipeline.needed_for(&self.targets)?, out: &out };
        start_workers(self.jobs)?;
        let store = Store::open(&global.cache())?;
        for name in self.forget_job.iter().filter(|_| is_run) {
            if !store.forget_job(name)? {
                return Err(Error::usage(format!("--forget-job: there is no batch job `{name}`"))
                    .suggest(name, store.job_list()?.iter().map(|it| &it.name)));
            }
        }
        let options = Options {
            offline: self.offline,
            refresh: self.refresh,
            retry: self.retry.clone(),
            recheck: self.recheck,
            in_jobs: self.batch_api,
            wait: self.wait,
            stand_in_source: None,
            runs_foreign_code: self.allow_witnesses,
            limit: self.limit.map(|it| it as usize),
        };
        let progress =
            Progress::new(job.nodes.iter().map(|it| it.shape.name.len()).max().filter(|_| is_run));
        action(&job, &Cx::new(&store, &options, &progress, &Meter::new(self.budget)), report)
    }

    pub fn budget(&self) -> Option<f64> {
        self.budget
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
    json!({
        "nodes": report.nodes.iter().map(node).collect::<Map<_, _>>(),
        "cost_usd": report.total(|it| it.cost_usd),
        "unconfirmed_usd": report.total(|it| it.unconfirmed_usd),
        "saved_usd": report.total(|it| it.saved_usd),
        "outputs": outputs,
    })
}

pub fn run(global: &Global, arguments: &Arguments) -> Result<()> {
    let mut report = Report::default();
    let result = arguments.perform(global, engine::run, true, &mut report);
    let has_asked = report.total(|it| it.requests) > 0;
    if has_asked {
        say(&format!(
            "{}spent: {}{}",
            spend::table(&report),
            spend::total(&report),
            spend::saving(&report)
        ));
    }
    if arguments.pin.is_some() {
        report.outputs.iter().for_each(|path| say(&format!("output {}", path.display())));
    } else if result.is_ok() {
        tell_outputs(&report, has_asked, arguments.limit.is_some());
    }
    let mut json = report_json(&report, |_, _| ());
    match &result {
        _ if !global.json => {}
        Ok(()) => print_json(&json)?,
        // A script that resumes a run must be able to add up what each part cost.
        Err(error) if has_asked || matches!(error.kind, Kind::Stopped | Kind::Pending) => {
            json["error"] = error.message.clone().into();
            print_json(&json)?;
        }
        Err(_) => {}
    }
    result
}

fn tell_outputs(report: &Report, has_asked: bool, is_trial: bool) {
    let is_up_to_date = report.nodes.iter().all(|node| node.shards_run == 0);
    let saving = spend::saving(report);
    if is_up_to_date {
        say(&format!("up to date: no shard ran{saving}"));
    } else if !has_asked && !saving.is_empty() {
        say(&format!("no request was needed{saving}"));
    }
    if !is_up_to_date || is_trial {
        report.outputs.iter().for_each(|path| say(&format!("output {}", path.display())));
    }
    if is_trial {
        say("this was a trial: `show NODE --trial` and `why KEY --trial` read it");
    }
}
