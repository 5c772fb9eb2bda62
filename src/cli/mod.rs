//! The commands, one file each. This is the only code that prints.

mod answers;
mod builds;
mod condition;
mod dask;
mod diff;
mod doctor;
mod editors;
mod graph;
mod init;
mod params;
mod phases;
mod pins;
mod plan;
mod progress;
mod replay;
mod report;
mod run;
mod share;
mod show;
mod snippet;
mod spend;
mod summary;
mod terminal;
mod test;
mod upkeep;
mod verify;
mod why;
mod worker;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::error::{ContextKind, ContextValue};
use clap::{Args, Parser, Subcommand};

use oraclebuild_core::error::{Error, Kind, Result};
use oraclebuild_engine as engine;
use oraclebuild_engine::store::{Layout, Store};
use oraclebuild_engine::{Cx, Meter, Options};

const USUAL_FILE: &str = "pipeline.yaml";
/// The file of the values that `set` saves.
const SAVED: &str = "params.yaml";
const MAX_ERRORS: usize = 20;
const EXIT_RESUMABLE: u8 = 3;
const EXIT_INTERRUPTED: u8 = 130;
/// A large stack, since deeply nested rows and expressions are walked recursively.
const STACK_BYTES: usize = 16 << 20;

/// make for datasets: builds only what is stale, and can explain any row
#[derive(Parser)]
#[command(name = "oraclebuild", version, after_help = examples(&["init history my-dataset --repo ../project", "run", "report", "help run"]))]
struct Cli {
    #[command(flatten)]
    global: Global,
    #[command(subcommand)]
    command: Command,
}

#[derive(Args)]
#[command(next_help_heading = "Global options")]
struct Global {
    /// The pipeline file
    #[arg(short, long, global = true, default_value = USUAL_FILE)]
    file: PathBuf,
    /// Keep everything in this folder [default: cache/ beside the pipeline file, and paid answers and pins in your data folder]
    #[arg(long, global = true, value_name = "DIR")]
    cache: Option<PathBuf>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Write a working project
    #[command(after_help = examples(&["init history my-dataset --repo ../project", "init blank"]))]
    Init(init::Arguments),
    /// Save values of params in params.yaml, or list those that are saved
    #[command(after_help = examples(&["set repo=../project license=CC-BY-4.0", "set --unset license"]))]
    Set(params::Arguments),
    /// Build what is stale, and write the outputs
    #[command(after_help = examples(&["run", "run release", "run --set model=openai:NAME --budget 5"]))]
    Run(run::Arguments),
    /// Say what `run` would build, why, and what that would cost
    #[command(after_help = examples(&["plan --set model=openai:NAME"]))]
    Plan(run::Arguments),
    /// Run the project's cases, with no key and no source
    #[command(after_help = examples(&["test", "test cases/triage.yaml -k routine"]))]
    Test(test::Arguments),
    /// Check git, the sandbox and the cache, and send one tiny request to each model
    #[command(after_help = examples(&["doctor", "doctor --set model=openai:NAME"]))]
    Doctor(doctor::Arguments),
    /// Write an HTML page of what is in the output folder; it works offline
    #[command(after_help = examples(&["report", "report --pin v1 --out v1.html"]))]
    Report(report::Arguments),
    /// Print a node's rows from the last build
    #[command(after_help = examples(&["show security_commits --columns subject,category", "show candidates --status filtered"]))]
    Show(show::Arguments),
    /// Show how one row in the output folder was made, or what dropped it
    #[command(after_help = examples(&["why c5b0c75", "why CVE-2099-0001 --raw"]))]
    Why(why::Arguments),
    /// Print the nodes and what each reads
    #[command(after_help = examples(&["graph security_commits --format mermaid"]))]
    Graph(graph::Arguments),
    /// Check each row against git, or derive a whole pin again
    #[command(after_help = examples(&["verify out/security-commits.parquet --repo ../project", "verify --pin v1"]))]
    Verify(verify::Arguments),
    /// Derive one row again from its sources and records, and compare
    #[command(after_help = examples(&["replay c5b0c75 --repo ../project"]))]
    Replay(replay::Arguments),
    /// Freeze what is in the output folder in pins/NAME.json
    #[command(after_help = examples(&["pin v1"]))]
    Pin(pins::Arguments),
    /// Compare two pins, or a pin and the last build, row by row
    #[command(after_help = examples(&["diff v1", "diff v1 v2"]))]
    Diff(diff::Arguments),
    /// Copy the pins and their public outputs to a folder or bucket
    #[command(after_help = examples(&["push s3://BUCKET/FOLDER", "push --audit s3://BUCKET/FOLDER", "push --team /mnt/shared/dataset"]))]
    Push(share::PushArguments),
    /// Copy pins from a folder or bucket
    #[command(after_help = examples(&["pull file:///mnt/shared/dataset"]))]
    Pull(share::PullArguments),
    /// Drop from the cache what no pin or last build needs
    #[command(after_help = examples(&["gc --dry-run"]))]
    Gc(upkeep::Arguments),
    /// List the paid answers in your data folder by project, or forget a project's
    #[command(after_help = examples(&["answers", "answers --forget ../old-project"]))]
    Answers(answers::Arguments),
    /// Check every digest in the cache
    #[command(after_help = examples(&["fsck"]))]
    Fsck,
    /// Do one task of a `run --executor`; Dask's workers call this
    #[command(after_help = examples(&["worker TASK --remote s3://BUCKET/FOLDER --build VERSION+SOURCE"]))]
    Worker(worker::Arguments),
    /// Print the JSON Schema of a pipeline file, for editors
    #[command(after_help = examples(&["schema > schema/pipeline.schema.json"]))]
    Schema,
    /// Print a script that completes commands in a shell
    #[command(after_help = examples(&["completions bash > ~/.local/share/bash-completion/completions/oraclebuild"]))]
    Completions(editors::Arguments),
}

#[derive(Args)]
struct Overrides {
    /// Give a param a value for this run; a path is relative to the current folder
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = name_and_value)]
    values: Vec<(String, String)>,
}

fn examples(commands: &[&str]) -> String {
    commands.iter().fold("Examples:".into(), |text, it| format!("{text}\n  oraclebuild {it}"))
}

fn name_and_value(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    Ok((name.trim().into(), value.into()))
}

impl Global {
    fn beside_pipeline(&self, name: &str) -> PathBuf {
        self.file.parent().unwrap_or(Path::new("")).join(name)
    }

    /// `oraclebuild` with the user's `-f` and `--cache` flags, as the start of a suggested command.
    fn program(&self) -> String {
        let flags = [
            ("-f", Some(&self.file).filter(|it| *it != Path::new(USUAL_FILE))),
            ("--cache", self.cache.as_ref()),
        ];
        let given = flags.into_iter().filter_map(|(flag, path)| {
            Some(format!(" {flag} {}", terminal::quoted(&path?.to_string_lossy())))
        });
        format!("oraclebuild{}", given.collect::<String>())
    }

    fn layout(&self) -> Layout {
        Layout {
            project: self.beside_pipeline(""),
            cache: self.cache.clone(),
            build_id: crate::registry::BUILD,
        }
    }

    fn cache(&self) -> PathBuf {
        self.layout().cache()
    }

    fn usual_out(&self) -> PathBuf {
        self.beside_pipeline("out")
    }

    /// Runs `work` on the cache, for commands that do not build the project's pipeline.
    fn with_cx<T>(&self, options: Options, work: impl FnOnce(&Cx<'_>) -> Result<T>) -> Result<T> {
        work_in(Store::open(&self.layout())?, None, options, work)
    }

    /// Like `with_cx`, for work that stores nothing permanent, so the cache may be read-only.
    fn with_reading_cx<T>(
        &self,
        jobs: Option<u16>,
        options: Options,
        work: impl FnOnce(&Cx<'_>) -> Result<T>,
    ) -> Result<T> {
        work_in(Store::open_to_read(&self.layout())?, jobs, options, work)
    }

    /// Saves any answers and pins that exist only in the cache to the data folder, so that
    /// deleting the cache loses nothing. Errors are ignored: commands that depend on this repeat
    /// it and report them.
    fn keep_earlier(&self) {
        if self.layout().has_data_in_cache() {
            Store::open(&self.layout()).and_then(|it| oraclebuild_engine::keep_earlier(&it)).ok();
        }
    }

    fn need_cache(&self) -> Result<()> {
        self.layout().exists().then_some(()).ok_or_else(|| {
            Error::usage(format!("there is no cache {}", self.cache().display()))
                .hint("run first, and give the same -f and --cache here")
        })
    }
}

fn work_in<T>(
    store: Store,
    jobs: Option<u16>,
    options: Options,
    work: impl FnOnce(&Cx<'_>) -> Result<T>,
) -> Result<T> {
    start_workers(jobs)?;
    work(&Cx::new(&store, &options, &progress::Progress::new(None), &Meter::new(None)))
}

/// Starts the thread pool, and makes Ctrl-C stop the work at a safe point. A second Ctrl-C exits at
/// once, which loses only the shards in flight.
fn start_workers(jobs: Option<u16>) -> Result<()> {
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(jobs.map_or(0, usize::from))
        .stack_size(STACK_BYTES);
    pool.build_global().map_err(|cause| {
        Error::failed(format!("cannot start the threads: {cause}")).hint("lower -j")
    })?;
    let handler = || {
        if engine::interrupt() {
            std::process::exit(EXIT_INTERRUPTED.into());
        }
    };
    ctrlc::set_handler(handler)
        .map_err(|cause| Error::failed(format!("cannot watch for Ctrl-C: {cause}")))
}

/// Runs the command line, and gives its exit status.
pub fn main() -> ExitCode {
    let Cli { global, command } = Cli::try_parse().unwrap_or_else(|mut error| {
        // Users easily mistake the shipped pipelines' targets for subcommands.
        if let Some(word) = error.get(ContextKind::InvalidSubcommand).map(ToString::to_string) {
            let tip = format!(
                "to build a node of that name, use `oraclebuild run {}`",
                terminal::quoted(&terminal::harmless(&word))
            );
            error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
        }
        error.exit()
    });
    oraclebuild_core::net::choose_tls();
    if !matches!(
        command,
        Command::Init(_)
            | Command::Test(_)
            | Command::Schema
            | Command::Completions(_)
            | Command::Worker(_)
    ) {
        global.keep_earlier();
    }
    let result = match &command {
        Command::Init(arguments) => init::init(&global, arguments),
        Command::Set(arguments) => params::set(&global, arguments),
        Command::Answers(arguments) => answers::answers(&global, arguments),
        Command::Report(arguments) => report::report(&global, arguments),
        Command::Completions(arguments) => editors::completions(arguments),
        Command::Schema => editors::schema(),
        Command::Run(arguments) => run::run(&global, arguments),
        Command::Plan(arguments) => plan::plan(&global, arguments),
        Command::Test(arguments) => test::test(&global, arguments),
        Command::Doctor(arguments) => doctor::doctor(&global, arguments),
        Command::Why(arguments) => why::why(&global, arguments),
        Command::Verify(arguments) => verify::verify(&global, arguments),
        Command::Replay(arguments) => replay::replay(&global, arguments),
        Command::Pin(arguments) => pins::pin(&global, arguments),
        Command::Diff(arguments) => diff::diff(&global, arguments),
        Command::Push(arguments) => share::push(&global, arguments),
        Command::Pull(arguments) => share::pull(&global, arguments),
        Command::Gc(arguments) => upkeep::gc(&global, arguments),
        Command::Worker(arguments) => worker::worker(&global, arguments),
        Command::Fsck => upkeep::fsck(&global),
        Command::Show(arguments) => show::show(&global, arguments),
        Command::Graph(arguments) => graph::graph(&global, arguments),
    };
    let Err(error) = result else { return ExitCode::SUCCESS };
    terminal::say(&terminal::problem("error", &error));
    for other in error.others.iter().take(MAX_ERRORS - 1) {
        terminal::say("");
        terminal::say(&terminal::problem("error", other));
    }
    if error.others.len() >= MAX_ERRORS {
        terminal::say(&format!("\nand {} more", error.others.len() + 1 - MAX_ERRORS));
    }
    ExitCode::from(match error.kind {
        Kind::Failed | Kind::Damaged | Kind::Cancelled => 1,
        Kind::Usage => 2,
        Kind::Stopped | Kind::Pending => EXIT_RESUMABLE,
        Kind::Interrupted => EXIT_INTERRUPTED,
    })
}
