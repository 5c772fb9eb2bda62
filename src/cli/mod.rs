//! The commands, one file each. This is the only code that prints.

mod graph;
mod plan;
mod progress;
mod run;
mod show;
mod spend;
mod terminal;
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
    /// Rebuild each row's patch from git, and check its hash
    Verify(verify::Arguments),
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
