//! `worker`: runs one task of a distributed build.

use clap::Args;

use super::Global;
use super::terminal::print;
use crate::registry::{BUILD, REGISTRY, cache_folders};
use oraclebuild_core::error::{Error, Result};
use oraclebuild_engine as engine;
use oraclebuild_engine::Options;
use oraclebuild_engine::store::Remote;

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
    // The worker gets its own cache folder, since it empties that folder after use.
    let own =
        Global { cache: Some(global.cache().join("worker")), file: global.file.clone(), ..*global };
    own.with_cx(Options::default(), |cx| {
        print(
            &engine::work(
                &arguments.task,
                &remote,
                &REGISTRY,
                &Vec::from_iter(cache_folders()),
                cx,
            )?
            .to_string(),
        )
    })
}
