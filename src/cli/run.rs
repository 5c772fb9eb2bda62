//! `run`: builds the stale nodes and prints the outcome. `plan` shares its arguments and setup.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use clap::Args;
use serde_json::{Map, Value as Json, json};

use super::dask::{self, Dask};
use super::progress::Progress;
use super::terminal::{aligned, print_json, quoted, say};
use super::{Global, Overrides, init, phases, spend, start_workers, summary};
use crate::registry::REGISTRY;
use oraclebuild_core::error::{Error, Kind, Result, counted};
use oraclebuild_engine as engine;
use oraclebuild_engine::store::Store;
use oraclebuild_engine::{
    BuildRequest, Cx, Ledger, Meter, NodeReport, Opened, Options, Pipeline, Report,
};
use oraclebuild_ops::formats::WRITERS;

#[derive(Args)]
pub struct Arguments {
    /// The nodes or phases to build, with all that they need [default: the pipeline's `default`, or all]
    #[arg(value_name = "NODE")]
    targets: Vec<String>,
    #[command(flatten)]
    overrides: Overrides,
    /// List nodes, and not only phases
    #[arg(short, long)]
    verbose: bool,
    /// The output folder [default: out/ beside the pipeline file]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// How many shards to work on at once [default: one for each core]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
    /// Use no network: ask no model, and fetch nothing
    #[arg(long, conflicts_with = "refresh")]
    offline: bool,
    /// Fetch URLs again, and run inconclusive witnesses again
    #[arg(long)]
    refresh: bool,
    /// Try this node's failed rows again
    #[arg(long, value_name = "NODE")]
    retry: Vec<String>,
    /// Build this node again, whatever is cached; a model's stored answers are still used
    #[arg(long, value_name = "NODE")]
    force: Vec<String>,
    /// For `plan`: run your own steps on N source rows, to estimate the models that follow them
    #[arg(long, value_name = "N", num_args = 0..=1, default_missing_value = "100", value_parser = clap::value_parser!(u32).range(1..))]
    sample: Option<u32>,
    /// Read every cached result, and rebuild the damaged ones
    #[arg(long)]
    recheck: bool,
    /// Spend at most this many dollars until the build is finished, counting the runs that stopped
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
    /// Send heavy shards to a Dask cluster
    #[arg(long, value_name = "dask:ADDRESS", value_parser = dask::address_in, requires = "remote", conflicts_with = "pin")]
    executor: Option<String>,
    /// The folder or bucket through which the executor's workers get their work
    #[arg(long, value_name = "URL", requires = "executor")]
    remote: Option<String>,
    /// With no credentials for the remote, have each cloud machine ask its metadata server for some
    #[arg(long, requires = "remote")]
    instance_credentials: bool,
    /// Write this pin's outputs, with no source, key or network
    #[arg(long, value_name = "NAME", conflicts_with_all = ["values", "refresh", "retry", "force", "sample", "limit", "batch_api", "wait", "forget_job"])]
    pin: Option<String>,
}

fn dollars(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().trim_start_matches('$').parse().ok();
    number
        .filter(|it: &f64| it.is_finite() && *it >= 0.0)
        .ok_or("write dollars as a number, such as 2.50")
}

type Action = fn(&BuildRequest<'_>, &Cx<'_>, &mut Report) -> Result<()>;

impl Arguments {
    fn out_folder(&self, global: &Global) -> PathBuf {
        match self.limit {
            Some(_) => global.cache().join("trial"),
            None => self.out.clone().unwrap_or_else(|| global.usual_out()),
        }
    }

    /// The commands to suggest after a successful run.
    fn next_steps(&self, global: &Global, report: &Report) -> String {
        let outputs =
            || report.nodes.iter().filter(|it| !it.outputs.is_empty() && !it.is_directory);
        let asked_for = self.targets.iter().find_map(|name| outputs().find(|it| it.name == *name));
        let counted = outputs().find(|it| report.funnel.iter().any(|(_, node)| *node == it.name));
        let last = asked_for
            .or(counted)
            .or(outputs().next())
            .or(report.nodes.iter().rfind(|it| !it.is_directory));
        let (program, node) = (global.program(), last.map_or("NODE", |it| &it.name));
        let which = match (&self.pin, self.limit) {
            (Some(name), _) => format!(" --pin {}", quoted(name)),
            (_, Some(_)) => " --trial".into(),
            _ => String::new(),
        };
        let out = self.out.iter().filter(|_| self.limit.is_none());
        let out: String =
            out.map(|it| format!(" --out {}", quoted(&it.to_string_lossy()))).collect();
        let of_why = match () {
            _ if !which.is_empty() => which.clone(),
            _ if report.outputs.is_empty() => " --last".into(),
            _ => out.clone(),
        };
        let private = if last.is_some_and(|it| it.is_private) { " --private" } else { "" };
        let steps = [
            ("next:", format!("report{which}{out}"), "browse the rows"),
            ("", format!("show {node}{private}{which}"), "print some, with their keys"),
            ("", format!("why KEY{of_why}"), "see why one is in, or is not"),
        ];
        aligned(&steps.map(|(label, command, what)| {
            vec![label.into(), format!("{program} {command}"), format!("# {what}")]
        }))
    }

    /// Reloads the pipeline if stored state affects it: the settings of existing outputs that were
    /// not requested, or the endpoint names that its answers are stored under.
    fn as_stored(
        &self,
        mut pipeline: Pipeline,
        global: &Global,
        store: &Store,
        is_run: bool,
    ) -> Result<Pipeline> {
        let ledger = Ledger::open(store, &global.file, &self.out_folder(global));
        let kept = engine::kept_settings(&pipeline, &pipeline.needed_for(&self.targets)?, &ledger)?;
        let mut given = self.overrides.given();
        if !kept.is_empty() {
            let all = [kept, given.clone()].concat();
            // If the kept settings fail to load, those outputs are stale, so continue without them.
            if let Ok(loaded) = global.pipeline_with(all.clone(), &[], Default::default()) {
                (pipeline, given) = (loaded, all);
            }
        }
        let facts = engine::former_names(&pipeline, store, is_run)?;
        if facts.is_empty() { Ok(pipeline) } else { global.pipeline_with(given, &[], facts) }
    }

    /// Sets up a build, and has the engine run or plan it.
    pub fn perform(
        &self,
        global: &Global,
        action: Action,
        is_run: bool,
        report: &mut Report,
    ) -> Result<()> {
        let out = self.out_folder(global);
        if let Some(name) = &self.pin {
            if !is_run {
                return Err(Error::usage("a pin has nothing to plan")
                    .hint("`diff NAME` compares it with the last build"));
            }
            let options = Options { offline: true, ..Options::default() };
            return global.with_reading_cx(self.jobs, options, |cx| {
                let (pin, ledger) =
                    (global.read_pin(name)?, &mut Ledger::open(cx.store, &global.file, &out));
                let is_from_files = pin.has_only_outputs(cx.store)
                    || pin.has_other_writers(WRITERS) && pin.has_outputs(cx.store);
                let written = match is_from_files {
                    true => pin.write_outputs(&self.targets, ledger, cx, report),
                    false => Opened::new(pin, cx.store, &REGISTRY)
                        .and_then(|it| it.run(&self.targets, ledger, WRITERS, cx, report)),
                };
                written.map_err(|it| it.within(format!("the pin {name}")))
            });
        }
        let pipeline = global.pipeline(&self.overrides)?;
        pipeline.needed_for(&self.targets)?;
        for (flag, names) in [("--retry", &self.retry), ("--force", &self.force)] {
            names
                .iter()
                .try_for_each(|it| pipeline.node(it).map(drop).map_err(|it| it.within(flag)))?;
        }
        if is_run && self.sample.is_some() {
            return Err(
                Error::usage("--sample is for `plan`").hint("to run on a sample, give --limit N")
            );
        }

        let cluster = self.executor.as_ref().zip(self.remote.as_ref()).filter(|_| is_run);
        let dask = cluster
            .map(|(address, url)| Dask::new(address, url, self.instance_credentials))
            .transpose()?;
        start_workers(self.jobs)?;
        let store = Store::open(&global.layout())?;
        let pipeline = self.as_stored(pipeline, global, &store, is_run)?;
        let samples =
            pipeline.params.places().filter(|it| it.1.iter().all(|path| init::is_sample(path)));
        let request = BuildRequest {
            pipeline: &pipeline,
            nodes: pipeline.needed_for(&self.targets)?,
            out: &out,
            usual_out: &global.usual_out(),
            executor: dask.as_ref().map(|it| it as _),
            samples: samples.filter(|_| self.limit.is_none()).map(|it| it.0.into()).collect(),
            program: global.program(),
        };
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
            force: self.force.clone(),
            sample: self.sample.map(|it| it as usize),
            recheck: self.recheck,
            in_jobs: self.batch_api,
            wait: self.wait,
            runs_foreign_code: self.allow_witnesses,
            limit: self.limit.map(|it| it as usize),
            ..Options::default()
        };
        let lists_nodes = is_run && (self.verbose || pipeline.phases.is_empty());
        let progress = Progress::new(
            request.nodes.iter().map(|it| it.shape.name.len()).max().filter(|_| lists_nodes),
        );
        action(&request, &Cx::new(&store, &options, &progress, &Meter::new(self.budget)), report)
    }

    pub fn is_by_phase(&self, report: &Report) -> bool {
        !self.verbose && !report.phases.is_empty()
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
    let (mut report, started) = (Report::default(), Instant::now());
    let result = arguments.perform(global, engine::run, true, &mut report);
    let has_asked = report.total(|it| it.requests) > 0;
    if has_asked {
        say(&format!(
            "{}spent: {}{}",
            if arguments.is_by_phase(&report) && result.is_ok() {
                String::new()
            } else {
                spend::table(&report)
            },
            spend::total(&report),
            spend::saving(&report)
        ));
    }
    if result.is_ok() {
        tell_outcome(global, arguments, &report, started.elapsed());
    }
    let mut json = report_json(&report, |_, _| ());
    match &result {
        _ if !global.json => {}
        Ok(()) => print_json(&json)?,
        // Print JSON on errors too, so that a script that resumes runs can add up their costs.
        Err(error) if has_asked || matches!(error.kind, Kind::Stopped | Kind::Pending) => {
            json["error"] = error.message.clone().into();
            print_json(&json)?;
        }
        Err(_) => {}
    }
    result
}

fn tell_outcome(global: &Global, arguments: &Arguments, report: &Report, time: Duration) {
    if report.nodes.is_empty() {
        return say(&format!(
            "wrote {} in {}",
            counted(report.outputs.len(), "file"),
            arguments.out_folder(global).display()
        ));
    }
    let saving = spend::saving(report);
    if report.nodes.iter().all(|node| node.shards_run == 0) && arguments.pin.is_none() {
        say(&format!("up to date: no shard ran{saving}"));
    } else if report.total(|it| it.requests) == 0 && !saving.is_empty() {
        say(&format!("no request was needed{saving}"));
    }
    let out = arguments.out_folder(global);
    say(&match arguments.is_by_phase(report) {
        true => phases::run_table(report, time),
        false => format!("\n{}", summary::table(report, &out, time)),
    });
    let is_asked_for = |it: &&NodeReport| {
        let is_last = report.nodes.last().is_some_and(|last| last.name == it.name);
        is_last || !it.outputs.is_empty() || arguments.targets.contains(&it.name)
    };
    // Where several files share out one node's rows, a summary need not say that one got none.
    let has_filled_sibling = |node: &NodeReport| {
        let is_filled =
            |it: &NodeReport| it.over == node.over && !it.outputs.is_empty() && it.tally.rows > 0;
        arguments.is_by_phase(report)
            && !arguments.targets.contains(&node.name)
            && report.nodes.iter().any(is_filled)
    };
    for node in report.nodes.iter().filter(is_asked_for).filter(|it| !has_filled_sibling(it)) {
        summary::why_empty(report, node)
            .inspect(|cause| say(&format!("{} has no rows: {cause}", node.name)));
    }
    if arguments.limit.is_some() {
        say("this was a trial, which left the full build's outputs alone");
    }
    say(arguments.next_steps(global, report).trim_end());
    if !report.phases.is_empty() || !report.funnel.is_empty() {
        phases::funnel(report, &out).iter().for_each(|it| say(it));
    }
    summary::failures(report).for_each(|it| say(&it));
}
