//! `replay` and `verify --pin`: derives stored rows again and compares the results.

use clap::Args;

use super::Global;
use super::terminal::{brief, print, print_json};
use crate::registry::REGISTRY;
use oraclebuild_core::error::{Error, Result, counted};
use oraclebuild_engine::store::Extent;
use oraclebuild_engine::{Checks, Opened, Options, Pin, Verification};
use oraclebuild_ops::formats::WRITERS;

#[derive(Args)]
pub struct Arguments {
    /// A row's key, a unique start of one, or a commit that a row cites
    key: String,
    /// In this pin [default: the last build]
    #[arg(long, value_name = "NAME")]
    pin: Option<String>,
    /// Read the row from this clone, bundle or URL again too
    #[arg(long, value_name = "PATH")]
    repo: Option<String>,
    /// Run `command` nodes too, which can do anything that you can
    #[arg(long)]
    allow_commands: bool,
    /// Run its witnesses again too, in a sandbox
    #[arg(long, requires = "repo")]
    allow_witnesses: bool,
}

/// The kinds of external code that the user has allowed to run again.
pub struct Allowed {
    pub commands: bool,
    pub witnesses: bool,
}

pub fn replay(global: &Global, arguments: &Arguments) -> Result<()> {
    let Arguments { key, pin, repo, allow_commands, allow_witnesses } = arguments;
    let allowed = Allowed { commands: *allow_commands, witnesses: *allow_witnesses };
    derive_again(global, pin.as_deref(), Some(key.trim()), repo.clone(), &allowed)
}

pub fn derive_again(
    global: &Global,
    pin: Option<&str>,
    key: Option<&str>,
    repo: Option<String>,
    allowed: &Allowed,
) -> Result<()> {
    if pin.is_some() && allowed.witnesses && !allowed.commands {
        return Err(Error::usage(
            "a pin chooses its witnesses' runner, and the folders that they read",
        )
        .hint("if you trust it with that, add --allow-commands"));
    }
    if pin.is_none() {
        global.open_to_read(&Default::default())?;
    }
    let options = Options {
        offline: repo.is_none(),
        stand_in_source: repo,
        runs_foreign_code: allowed.witnesses,
        ..Options::default()
    };
    let found = global.with_reading_cx(None, options, |cx| {
        let opened = match pin {
            Some(name) => global.open_pin(name, cx.store)?,
            None => Opened::new(
                Pin::outline(&global.last_build(cx.store, Extent::Full)?)?,
                cx.store,
                &REGISTRY,
            )?,
        };
        opened.verify(&Checks { runs_programs: allowed.commands, writers: WRITERS, key }, cx)
    })?;
    if global.json {
        print_json(&found)?
    } else {
        print(&text(&found))?
    }
    match found.difference {
        Some(difference) => {
            Err(Error::failed(format!("`{}` does not come out as it was stored", difference.node)))
        }
        None => Ok(()),
    }
}

fn text(found: &Verification) -> String {
    let mut lines = vec![format!(
        "{} derived again, with the same result",
        counted(found.verified.len(), "node")
    )];
    for (label, names) in [
        ("taken on trust", &found.trusted),
        ("private, and not checked without the private tables", &found.absent),
        ("rows confirmed but not the file's hash, as another version wrote it", &found.rewritten),
        (
            "not confirmed, as the version that made the pin computed them in another way",
            &found.revised,
        ),
    ] {
        lines.extend((!names.is_empty()).then(|| format!("{label}: {}", names.join(", "))));
    }
    lines.extend(found.difference.as_ref().map(|it| {
        let row = it
            .key
            .clone()
            .map(|key| format!(", row {}", brief(&key.into(), 200)))
            .unwrap_or_default();
        let [stored, derived] = [&it.expected, &it.actual].map(|it| brief(it, 200));
        format!(
            "first difference: {}{row}, {}\n  stored:  {stored}\n  derived: {derived}",
            it.node,
            brief(&it.what.clone().into(), 200)
        )
    }));
    lines.join("\n")
}
