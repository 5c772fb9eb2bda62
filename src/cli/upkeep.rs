//! `gc` and `fsck`: clean up the cache, and check its integrity.

use clap::Args;
use indicatif::HumanBytes;

use super::Global;
use super::terminal::{print, print_json};
use crate::registry::cache_folders;
use oraclebuild_core::error::{Error, Result, counted};
use oraclebuild_engine as engine;
use oraclebuild_engine::store::{Amount, CacheFolder, Contents};
use oraclebuild_engine::{Dropping, Options};

#[derive(Args)]
pub struct Arguments {
    /// Say what would go, and drop nothing
    #[arg(long)]
    dry_run: bool,
    /// Also drop the paid records that no pin, output, last build or unfinished run needs, and downloaded feeds
    #[arg(long)]
    records: bool,
    /// Also drop clones and fetched commits
    #[arg(long)]
    clones: bool,
    /// Stop keeping this pin, unless its file is still in pins/
    #[arg(long, value_name = "NAME")]
    forget_pin: Vec<String>,
}

pub fn gc(global: &Global, arguments: &Arguments) -> Result<()> {
    global.need_cache()?;
    let folders = cache_folders().filter(|it| match it.contents {
        Contents::Downloads => arguments.records,
        Contents::Clones => arguments.clones,
        Contents::Logs => false,
    });
    let folders: Vec<&CacheFolder> = folders.collect();
    let dropping = Dropping {
        is_dry_run: arguments.dry_run,
        records: arguments.records,
        folders: &folders,
        pins: &arguments.forget_pin,
    };
    let collected =
        global.with_cx(Options::default(), |cx| engine::gc(&global.all_pins()?, &dropping, cx))?;
    if global.json {
        return print_json(&collected);
    }
    let sized = |amount: &Amount, noun: &str| {
        format!("{} ({})", counted(amount.count, noun), HumanBytes(amount.bytes))
    };
    let mut dropped = vec![sized(&collected.objects, "object")];
    dropped.extend(arguments.records.then(|| sized(&collected.records, "record")));
    dropped.extend((!folders.is_empty()).then(|| sized(&collected.folders, "fetched file")));
    let verb = if arguments.dry_run { "would drop" } else { "dropped" };
    print(&format!(
        "{verb} {}; pins and last builds need {}",
        dropped.join(", "),
        sized(&collected.kept, "object")
    ))
}

pub fn fsck(global: &Global) -> Result<()> {
    global.need_cache()?;
    let checked = global.with_cx(Options::default(), |cx| {
        engine::fsck(&global.all_pins().unwrap_or_default(), cx)
    })?;
    let named = |what: &str, ids: &[oraclebuild_core::table::Digest]| {
        ids.iter().map(|id| format!("{what} {id}\n")).collect::<String>()
    };
    let lost = named("damaged record", &checked.damaged_records)
        + &named("damaged exchange", &checked.damaged_exchanges)
        + &checked
            .damaged_pins
            .iter()
            .map(|name| format!("the pin {name} lacks an object or a record\n"))
            .collect::<String>();
    match global.json {
        true => print_json(&checked)?,
        false => print(&format!(
            "{}{}{lost}checked {} and {}",
            if checked.is_index_emptied { "emptied the damaged index\n" } else { "" },
            named("dropped the damaged object", &checked.dropped),
            counted(checked.objects, "object"),
            counted(checked.records, "record")
        ))?,
    }
    if lost.is_empty() {
        Ok(())
    } else {
        Err(Error::failed("the cache has lost a record, or a part of a pin")
            .hint("`pull` mends it from a remote that has it, and `run` mends a pin of the present sources"))
    }
}
