//! Chooses the build that a command reads: an output folder's, the last build, a trial or a pin.

use std::path::Path;

use clap::Args;

use super::Global;
use crate::registry::REGISTRY;
use oraclebuild_core::error::{Error, Result};
use oraclebuild_engine::store::{Extent, Store};
use oraclebuild_engine::{LastBuild, Ledger, Opened, Origin, Pin};

#[derive(Args, Default)]
pub struct Which {
    /// Read the last `run --limit`
    #[arg(long)]
    pub trial: bool,
    /// Read this pin
    #[arg(long, value_name = "NAME", conflicts_with = "trial")]
    pub pin: Option<String>,
}

/// What the files in an output folder came from.
pub enum Published<'a> {
    Build(LastBuild<'a>),
    Pin(Pin),
}

impl Global {
    fn no_build(&self, extent: Extent) -> Error {
        let (what, how) =
            if extent == Extent::Trial { ("trial", "run --limit N") } else { ("build", "run") };
        Error::failed(format!(
            "{} holds no finished {what} of {}",
            self.cache().display(),
            self.file.display()
        ))
        .hint(format!("`oraclebuild {how}` makes one; give the same -f and --cache here"))
    }

    /// Opens the store for reading. If there is no cache, fails unless `which` names a pin.
    pub(super) fn open_to_read(&self, which: &Which) -> Result<Store> {
        match self.layout().exists() || which.pin.is_some() {
            true => Store::open_to_read(&self.layout()),
            false => Err(self.no_build(if which.trial { Extent::Trial } else { Extent::Full })),
        }
    }

    pub(super) fn last_build<'a>(&self, store: &'a Store, extent: Extent) -> Result<LastBuild<'a>> {
        LastBuild::load(store, &self.file, extent)?.ok_or_else(|| self.no_build(extent))
    }

    /// The origin of the files in `out`, or in the default output folder. If `out` is not given and
    /// the default folder has none of the pipeline's files, returns the last build.
    pub(super) fn published<'a>(
        &self,
        store: &'a Store,
        out: Option<&Path>,
    ) -> Result<Published<'a>> {
        let folder = out.map_or(self.usual_out(), Path::to_owned);
        let ledger = Ledger::open(store, &self.file, &folder);
        let unknown = |cause: &str| {
            Error::failed(format!("{} {cause}", folder.display()))
                .hint("run again, with the same -f, --cache and --out as here")
        };
        let lost = || unknown("holds files whose build is no longer in the cache, or did not end");
        match ledger.origin() {
            Some(Origin::Build(manifest)) => {
                LastBuild::named(store, &manifest)?.map(Published::Build).ok_or_else(lost)
            }
            Some(Origin::Pin(file)) => {
                Pin::read(&store.get(&file).map_err(|_| lost())?).map(Published::Pin)
            }
            None if !ledger.nodes().is_empty() => Err(lost()),
            None if out.is_some() => {
                Err(unknown(&format!("holds no output of {}", self.file.display())))
            }
            None => self.last_build(store, Extent::Full).map(Published::Build),
        }
    }

    /// The pin or trial that `which` names, if any.
    pub(super) fn named_build<'a>(
        &self,
        store: &'a Store,
        which: &Which,
    ) -> Result<Option<LastBuild<'a>>> {
        match &which.pin {
            Some(name) => self.open_pin(name, store)?.as_build().map(Some),
            None => which.trial.then(|| self.last_build(store, Extent::Trial)).transpose(),
        }
    }

    /// The pin or trial that `which` names, or else the build that the output folder came from.
    pub(super) fn build<'a>(
        &self,
        store: &'a Store,
        which: &Which,
        out: Option<&Path>,
    ) -> Result<LastBuild<'a>> {
        if let Some(build) = self.named_build(store, which)? {
            return Ok(build);
        }
        match self.published(store, out)? {
            Published::Build(build) => Ok(build),
            Published::Pin(pin) => Opened::new(pin, store, &REGISTRY)
                .and_then(|it| it.as_build())
                .map_err(|it| it.within("the pin that the output folder was written from")),
        }
    }
}
