//! `worker`.

use clap::Args;

use super::progress::Progress;
use super::terminal::print;
use super::{Global, start_workers};
use crate::engine::{self, BUILD, Cx, Meter, Options};
use crate::error::{Error, Result};
use crate::ops::REGISTRY;
use crate::store::{Remote, Store};

#[derive(Args)]
pub struct Arguments {
    /// Its name on the remote
    task: String,
    /// Where the run put the task
    #[arg(long, value_name = "URL")]
    remote: String,
    /// The run's version and source, which must be this program's
    #[arg(long, value_name = "BUILD")]
    build: String,
    /// With no credentials set, ask this cloud machine's metadata server for some
    #[arg(long)]
    instance_credentials: bool,
}

pub fn worker(global: &Global, arguments: &Arguments) -> Result<()> {
    if arguments.build != BUILD {
        return Err(Error::usage(format!(
            "the run is of oraclebuild {}, and this worker of {BUILD}",
            arguments.build
        ))
        .hint("install the same commit on both"));
    }
    let remote = Remote::open(&arguments.remote, false, arguments.instance_credentials)?;
    start_workers(None)?;
    // A folder of its own, since it empties what it has used.
    let store = Store::open(&global.cache().join("worker"))?;
    let (options, progress, meter) = (Options::default(), Progress::new(None), Meter::new(None));
    let cx = Cx::new(&store, &options, &progress, &meter);
    print(&engine::work(&arguments.task, &remote, &REGISTRY, &cx)?.to_string())
}
