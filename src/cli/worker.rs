//! `worker`.

use clap::Args;

use super::Global;
use super::terminal::print;
use crate::engine::{self, BUILD, Options};
use crate::error::{Error, Result};
use crate::ops::REGISTRY;
use crate::store::Remote;

#[derive(Args)]
pub struct Arguments {
    /// The name that the run gave it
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
    // A folder of its own, since it empties what it has used.
    let own =
        Global { cache: Some(global.cache().join("worker")), file: global.file.clone(), ..*global };
    own.with_cx(Options::default(), |cx| {
        print(&engine::work(&arguments.task, &remote, &REGISTRY, cx)?.to_string())
    })
}
