//! `push` and `pull`: copy pins and paid answers to and from a remote.

use std::fs;

use clap::Args;
use indicatif::HumanBytes;

use super::Global;
use super::terminal::{print_json, say};
use crate::registry::REGISTRY;
use oraclebuild_core::error::{Error, Result, counted};
use oraclebuild_core::table::Digest;
use oraclebuild_engine as engine;
use oraclebuild_engine::store::{Remote, write_durably};
use oraclebuild_engine::{Moved, Options, Pin, Sharing};
use oraclebuild_model::question_of;

#[derive(Args)]
pub struct Arguments {
    /// file://FOLDER, s3://BUCKET/FOLDER or gs://BUCKET/FOLDER
    url: String,
    /// Include all that the pins were built from, even private tables, such as authors' names and addresses
    #[arg(long)]
    private: bool,
    /// With no credentials set, ask this cloud machine's metadata server for some
    #[arg(long)]
    instance_credentials: bool,
}

#[derive(Args)]
pub struct PushArguments {
    #[command(flatten)]
    shared: Arguments,
    /// Also send the pins' sources and records, for `verify --pin`, `replay` and `why`
    #[arg(long)]
    audit: bool,
    /// Also send the project's paid answers, with their prompts, so that nobody buys them again
    #[arg(long)]
    team: bool,
}

#[derive(Args)]
pub struct PullArguments {
    #[command(flatten)]
    shared: Arguments,
    /// Take the answers that were pushed with --team as this project's own
    #[arg(long)]
    team: bool,
    /// Succeed even if nothing was pushed there yet, as in a scheduled job's first run
    #[arg(long)]
    allow_empty: bool,
}

pub fn push(global: &Global, arguments: &PushArguments) -> Result<()> {
    let PushArguments { shared: arguments, audit, team } = arguments;
    global.need_cache()?;
    let sharing =
        Sharing { audit: *audit || arguments.private, private: arguments.private, team: *team };
    let pins = global.all_pins()?;
    if pins.is_empty() && !team {
        return Err(Error::usage("there is no pin to push")
            .hint("`pin NAME` makes one, and `push --team` shares paid answers"));
    }
    let remote = Remote::open(&arguments.url, true, arguments.instance_credentials)?;
    let moved = global.with_reading_cx(None, Options::default(), |cx| {
        engine::push(&global.file, &pins, sharing, &remote, &REGISTRY, cx)
    })?;
    tell("pushed", &moved, global)
}

pub fn pull(global: &Global, arguments: &PullArguments) -> Result<()> {
    let PullArguments { shared: arguments, allow_empty, team } = arguments;
    let sharing = Sharing { audit: true, private: arguments.private, team: *team };
    let remote = Remote::open(&arguments.url, *allow_empty, arguments.instance_credentials)?;
    let (mut moved, pins) = global.with_cx(Options::default(), |cx| {
        engine::pull(sharing, *allow_empty, &remote, question_of, cx)
    })?;
    for (name, pin) in pins {
        let bytes = pin.to_bytes();
        let is_it = |name: &str| {
            fs::read(global.pin_file(name))
                .map(|it| Pin::read(&it).is_ok_and(|it| it.to_bytes() == bytes))
        };
        // Never overwrite a different local pin of the same name. Add a digest suffix instead.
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
    if *team {
        say(&format!(
            "{} had another answer here, and took the remote's",
            counted(moved.settled, "question")
        ));
    }
    tell("pulled", &moved, global)
}

fn tell(verb: &str, moved: &Moved, global: &Global) -> Result<()> {
    let [files, records, objects, packs] = [
        (moved.files, "output file"),
        (moved.records, "record"),
        (moved.objects, "object"),
        (moved.packs, "pack"),
    ]
    .map(|it| counted(it.0, it.1));
    let pins = if moved.pins.is_empty() {
        "no new pin".into()
    } else {
        format!("pins: {}", moved.pins.join(", "))
    };
    say(&format!(
        "{verb} {files}, {records} and {objects} in {packs}, {}; {pins}",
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
