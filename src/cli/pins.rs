//! `pin`, and the project's folder of pins.

use std::fs;
use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use super::Global;
use super::builds::Published;
use super::terminal::{print_json, say};
use crate::registry::REGISTRY;
use oraclebuild_core::error::{Error, OnFile, Result};
use oraclebuild_engine as engine;
use oraclebuild_engine::store::{Store, write_durably};
use oraclebuild_engine::{Ledger, Opened, Options, Pin};
use oraclebuild_ops::formats::WRITERS;

#[derive(Args)]
pub struct Arguments {
    /// Letters, digits, `.`, `_` and `-`
    name: String,
    /// Replace a pin of this name
    #[arg(long)]
    force: bool,
    /// Pin what is in this output folder [default: out/ beside the pipeline file]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub fn pin(global: &Global, arguments: &Arguments) -> Result<()> {
    let name = &arguments.name;
    if !engine::is_name(name) {
        return Err(Error::usage(format!("`{name}` cannot be the name of a pin"))
            .hint("use letters, digits, `.`, `_` and `-`, and start with a letter or digit"));
    }
    let path = global.pin_file(name);
    // Fail early if there is no build, so that no cache is created.
    global.open_to_read(&Default::default())?;
    global.with_cx(Options::default(), |cx| {
        let _lock = cx.wait_for_lock()?;
        let published = global.published(cx.store, arguments.out.as_deref())?;
        cx.store.check_can_keep()?;
        let pin = match published {
            Published::Build(build) => {
                Pin::freeze(&build, &REGISTRY, WRITERS, |it| cx.observer.warn(it))?
            }
            Published::Pin(pin) => pin,
        };
        let out = arguments.out.clone().unwrap_or_else(|| global.usual_out());
        pin.check_describes(&Ledger::open(cx.store, &global.file, &out))?;
        let pin = match fs::read(&path).ok().filter(|_| !arguments.force).map(|it| Pin::read(&it)) {
            None => pin,
            Some(Ok(earlier)) if pin.pins_the_same_as(&earlier) => earlier,
            Some(_) => {
                return Err(Error::usage(format!("{} pins another build", path.display()))
                    .hint("choose another name, or add --force"));
            }
        };
        pin.keep(name, false, cx.store).and_then(|()| write_durably(&path, &pin.to_bytes()))
    })?;
    say(&format!("pinned {}", path.display()));
    if global.json {
        print_json(&json!({"pin": name, "file": path.to_string_lossy()}))
    } else {
        Ok(())
    }
}

impl Global {
    pub(super) fn pin_file(&self, name: &str) -> PathBuf {
        self.beside_pipeline("pins").join(format!("{name}.json"))
    }

    fn pin_names(&self) -> Vec<String> {
        let files = self.beside_pipeline("pins").read_dir().into_iter().flatten().flatten();
        let names =
            files.filter_map(|it| Some(it.file_name().to_str()?.strip_suffix(".json")?.to_owned()));
        let mut names: Vec<String> = names.filter(|it| engine::is_name(it)).collect();
        names.sort();
        names
    }

    /// Reads a pin by its name, or else by its file's path.
    pub(super) fn read_pin(&self, name: &str) -> Result<Pin> {
        let Some(path) = [self.pin_file(name), name.into()].into_iter().find(|it| it.is_file())
        else {
            return Err(Error::usage(format!("there is no pin `{name}`"))
                .hint("`pin NAME` makes one, and `pull URL` brings some")
                .suggest(name, self.pin_names()));
        };
        Pin::read(&fs::read(&path).on_file("read", &path)?).map_err(|it| it.within(path.display()))
    }

    pub(super) fn all_pins(&self) -> Result<Vec<(String, Pin)>> {
        self.pin_names()
            .into_iter()
            .map(|name| self.read_pin(&name).map(|pin| (name, pin)))
            .collect()
    }

    pub(super) fn open_pin<'a>(&self, name: &str, store: &'a Store) -> Result<Opened<'a>> {
        Opened::new(self.read_pin(name)?, store, &REGISTRY)
            .map_err(|it| it.within(format!("the pin {name}")))
    }
}
