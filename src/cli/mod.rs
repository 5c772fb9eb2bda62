//! The commands, one file each. This is the only code that prints.

mod diff;
mod graph;
mod pins;
mod plan;
mod progress;
mod replay;
mod run;
mod share;
mod show;
mod spend;
mod terminal;
mod upkeep;
mod verify;
mod why;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Args, Parser, Subcommand};

use crate::engine::{self, LastBuild, Pipeline};
use crate::error::{Error, Kind, Result};
use crate::ops::REGISTRY;
use crate::store::{Extent, Store};

const EXIT_INTERRUPTED: u8 = 130;
/// Deeply nested rows and expressions are walked by recursion.
const STACK_BYTES: usize = 16 << 20;

/// make for datasets: builds only what is stale, and can explain any row
#[derive(Parser)]
#[command(name = "oraclebuild", version)]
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
    #[arg(short, long, global = true, default_value = "pipeline.yaml")]
    file: PathBuf,
    /// The cache folder [default: cache/ beside the pipeline file]
    #[arg(long, global = true, value_name = "DIR")]
    cache: Option<PathBuf>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Build what is stale, and write the outputs
    Run(run::Arguments),
    /// Say what `run` would build, why, and what that would cost
    Plan(run::Arguments),
    /// Tell the story of one row in the last build, or what dropped it
    Why(why::Arguments),
    /// Rebuild each row's patch from git and check its hash, or derive a whole pin again
    Verify(verify::Arguments),
    /// Derive one row again from its sources and records, and compare
    Replay(replay::Arguments),
    /// Freeze the last build in pins/NAME.json
    Pin(pins::Arguments),
    /// Compare two pins, or a pin and the last build, row by row
    Diff(diff::Arguments),
    /// Copy the pins and records to a folder or bucket
    Push(share::Arguments),
    /// Copy pins and records from a folder or bucket
    Pull(share::Arguments),
    /// Drop from the cache what no pin or last build needs
    Gc(upkeep::Arguments),
    /// Check every digest in the cache
    Fsck,
    /// Print a node's rows from the last build
    Show(show::Arguments),
    /// Print the nodes and what each reads
    Graph(graph::Arguments),
}

#[derive(Args)]
struct Overrides {
    /// Give a param a value; a path is relative to the current folder
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = name_and_value)]
    values: Vec<(String, String)>,
}

/// Which build `why` and `show` read.
#[derive(Args)]
struct Which {
    /// Read the last `run --limit`, not the last full build
    #[arg(long)]
    trial: bool,
    /// Read this pin, not the last build
    #[arg(long, value_name = "NAME", conflicts_with = "trial")]
    pin: Option<String>,
}

fn name_and_value(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    Ok((name.trim().into(), value.into()))
}

impl Global {
    fn beside_pipeline(&self, name: &str) -> PathBuf {
        self.file.parent().unwrap_or(Path::new("")).join(name)
    }

    fn cache(&self) -> PathBuf {
        self.cache.clone().unwrap_or_else(|| self.beside_pipeline("cache"))
    }

    fn pipeline(&self, overrides: &Overrides) -> Result<Pipeline> {
        Pipeline::load(&self.file, &overrides.values, &REGISTRY)
    }

    fn with_build<T>(
        &self,
        which: &Which,
        read: impl FnOnce(&LastBuild<'_>, &Store) -> Result<T>,
    ) -> Result<T> {
        let Some(name) = &which.pin else { return self.with_last_build(which.trial, read) };
        let store = Store::open(&self.cache())?;
        read(&self.open_pin(name, &store)?.as_build()?, &store)
    }

    fn with_last_build<T>(
        &self,
        is_trial: bool,
        read: impl FnOnce(&LastBuild<'_>, &Store) -> Result<T>,
    ) -> Result<T> {
        let cache = self.cache();
        let (extent, what, how) = match is_trial {
            true => (Extent::Trial, "trial", "run --limit N"),
            false => (Extent::Full, "build", "run"),
        };
        let none = || {
            Error::failed(format!(
                "{} holds no finished {what} of {}",
                cache.display(),
                self.file.display()
            ))
            .hint(format!("`oraclebuild {how}` makes one; give the same -f and --cache here"))
        };
        let store = if Store::exists(&cache) { Store::open(&cache)? } else { return Err(none()) };
        read(&LastBuild::load(&store, &self.file, extent)?.ok_or_else(none)?, &store)
    }
}

/// Sets how many threads work, and lets Ctrl-C stop them at a safe point. A second one ends the
/// process at once, which loses only the shards in flight.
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
    let Cli { global, command } = Cli::parse();
    let result = match &command {
        Command::Run(arguments) => run::run(&global, arguments),
        Command::Plan(arguments) => plan::plan(&global, arguments),
        Command::Why(arguments) => why::why(&global, arguments),
        Command::Verify(arguments) => verify::verify(&global, arguments),
        Command::Replay(arguments) => replay::replay(&global, arguments),
        Command::Pin(arguments) => pins::pin(&global, arguments),
        Command::Diff(arguments) => diff::diff(&global, arguments),
        Command::Push(arguments) => share::push(&global, arguments),
        Command::Pull(arguments) => share::pull(&global, arguments),
        Command::Gc(arguments) => upkeep::gc(&global, arguments),
        Command::Fsck => upkeep::fsck(&global),
        Command::Show(arguments) => show::show(&global, arguments),
        Command::Graph(arguments) => graph::graph(&global, arguments),
    };
    let Err(error) = result else { return ExitCode::SUCCESS };
    terminal::say(&terminal::problem("error", &error));
    ExitCode::from(match error.kind {
        Kind::Failed | Kind::Damaged => 1,
        Kind::Usage => 2,
        Kind::Stopped | Kind::Pending => 3,
        Kind::Interrupted => EXIT_INTERRUPTED,
    })
}
