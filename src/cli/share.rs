//! `push` and `pull`.

use std::fs;

use clap::Args;
use indicatif::HumanBytes;

use super::Global;
use super::terminal::{print_json, say};
use crate::engine::{self, Moved, Options, Pin};
use crate::error::{Error, Result, counted};
use crate::store::{Remote, write_durably};
use crate::table::Digest;

#[derive(Args)]
pub struct Arguments {
    /// file://FOLDER, s3://BUCKET/FOLDER or gs://BUCKET/FOLDER
    url: String,
    /// Include the pins' private tables, such as authors' names and addresses
    #[arg(long)]
    private: bool,
    /// With no credentials set, ask this cloud machine's metadata server for some
    #[arg(long)]
    instance_credentials: bool,
}

#[derive(Args)]
pub struct PullArguments {
    #[command(flatten)]
    shared: Arguments,
    /// Succeed even if nothing was pushed there yet, as in a scheduled job's first run
    #[arg(long)]
    allow_empty: bool,
}

pub fn push(global: &Global, arguments: &Arguments) -> Result<()> {
    global.need_cache()?;
    let (pins, remote) =
        (global.all_pins()?, Remote::open(&arguments.url, true, arguments.instance_credentials)?);
    let moved = global
        .with_cx(Options::default(), |cx| engine::push(&pins, arguments.private, &remote, cx))?;
    if moved.packs > 0 {
        say(
            "note: names in prose and in raw patches are not masked, and records hold their whole prompts",
        );
    }
    tell("pushed", &moved, global)
}

pub fn pull(global: &Global, arguments: &PullArguments) -> Result<()> {
    let PullArguments { shared: arguments, allow_empty } = arguments;
    let remote = Remote::open(&arguments.url, *allow_empty, arguments.instance_credentials)?;
    let (mut moved, pins) = global.with_cx(Options::default(), |cx| {
        engine::pull(arguments.private, *allow_empty, &remote, cx)
    })?;
    for (name, pin) in pins {
        let bytes = pin.to_bytes();
        let is_it = |name: &str| {
            fs::read(global.pin_file(name))
                .map(|it| Pin::read(&it).is_ok_and(|it| it.to_bytes() == bytes))
        };
        // No pin here is replaced by another of the same name.
        let suffix = format!("-{}", &Digest::of(&bytes).to_string()[..8]);
        let wanted = name.trim_end_matches(&suffix);
        let name =
            format!("{wanted}{}", if matches!(is_it(wanted), Ok(false)) { &suffix } else { "" });
        if is_it(&name).is_err() {
            if name != wanted {
                say(&format!(
                    "note: the remote has another pin `{wanted}`, which is `{name}` here"
                ));
            }
            write_durably(&global.pin_file(&name), &bytes)?;
            moved.pins.push(name);
        }
    }
    tell("pulled", &moved, global)
}

fn tell(verb: &str, moved: &Moved, global: &Global) -> Result<()> {
    let [records, objects, packs] =
        [(moved.records, "record"), (moved.objects, "object"), (moved.packs, "pack")]
            .map(|it| counted(it.0, it.1));
    let pins = if moved.pins.is_empty() {
        "no new pin".into()
    } else {
        format!("pins: {}", moved.pins.join(", "))
    };
    say(&format!(
        "{verb} {records} and {objects} in {packs}, {}; {pins}",
        HumanBytes(moved.bytes as u64)
    ));
    if global.json {
        print_json(moved)?;
    }
    if moved.problems.is_empty() {
        Ok(())
    } else {
        Err(Error::failed(moved.problems.join("\n")).hint("all the rest was copied"))
    }
}
