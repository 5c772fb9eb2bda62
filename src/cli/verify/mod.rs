//! `verify`: needs a dataset and its repositories, and neither a cache nor a pipeline.

mod claim;
mod columns;
mod finding;
mod sources;

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use clap::Args;
use rayon::prelude::*;
use serde::Serialize;

use super::terminal::{brief, print, print_json};
use super::{Global, start_workers};
use crate::engine::stop_if_interrupted;
use crate::error::{Error, OnFile, Result, counted};
use crate::git::Reader;
use crate::table::{Text, sha256_hex};
use claim::{Claim, Recipe, read_claims};
use finding::{Finding, Made, Verdict, equals};
use sources::Sources;

const DEFAULT_DATASETS: [&str; 3] =
    ["out/security-commits.parquet", "out/cve-fixes.parquet", "out/qualifications.parquet"];
const MAX_PRINTED_ROWS: usize = 20;

#[derive(Args)]
pub struct Arguments {
    /// A Parquet, JSONL or CSV file [default: security-commits.parquet, cve-fixes.parquet or qualifications.parquet, in out/ beside the pipeline file]
    dataset: Option<PathBuf>,
    /// A clone, bundle or URL, or a list of them [default: those that the rows name, that of the last build, or the current folder]
    #[arg(long, value_name = "PATH")]
    repo: Option<String>,
    /// Write each verified patch here, as KEY.patch
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Also write the patches whose hash differs
    #[arg(long, requires = "out")]
    write_mismatches: bool,
    /// Also fetch from this host, a name or *.DOMAIN
    #[arg(long, value_delimiter = ',', value_name = "HOST")]
    host: Vec<String>,
    /// Use no network
    #[arg(long)]
    offline: bool,
    /// Derive this pin again from its captured tables and records, in place of checking a dataset
    #[arg(long, value_name = "NAME", conflicts_with_all = ["dataset", "out"])]
    pin: Option<String>,
    /// With --pin, run its `command` nodes too, which can do anything that you can
    #[arg(long, requires = "pin")]
    allow_commands: bool,
    /// With --pin, run its witnesses again too, in a sandbox
    #[arg(long, requires_all = ["pin", "repo"])]
    allow_witnesses: bool,
}

#[derive(Serialize)]
struct Summary {
    verified: usize,
    hash_mismatch: usize,
    column_mismatch: usize,
    missing: usize,
    rows: Vec<Finding>,
    /// Rows that were published with no patch, and so claim nothing.
    no_patch: usize,
    /// The columns that git confirmed.
    checked: BTreeSet<Text>,
    /// Those that it cannot, and those among them that hold git's text with parts taken out.
    not_checked: BTreeSet<Text>,
    masked: BTreeSet<Text>,
}

pub fn verify(global: &Global, arguments: &Arguments) -> Result<()> {
    if let Some(pin) = &arguments.pin {
        return super::replay::derive_again(
            global,
            Some(pin),
            None,
            arguments.repo.clone(),
            &super::replay::Allowed {
                commands: arguments.allow_commands,
                witnesses: arguments.allow_witnesses,
            },
        );
    }
    let defaults = DEFAULT_DATASETS.map(|it| global.beside_pipeline(it));
    let default = defaults.iter().find(|it| it.exists()).unwrap_or(&defaults[0]);
    let claims = read_claims(arguments.dataset.as_ref().unwrap_or(default))?;
    let is_from_github = |claim: &Claim| matches!(claim.recipe, Ok(Recipe::GitHub(_)));
    start_workers(claims.iter().any(is_from_github).then_some(1))?;
    let cache = tempfile::tempdir().on_file("write to", &std::env::temp_dir())?;
    let sources = Sources::open(&claims, cache.path(), global, arguments)?;
    if let Some(out) = &arguments.out {
        fs::create_dir_all(out).on_file("create", out)?;
    }

    let check = |reader: &mut Option<Reader<'_>>, claim: &Claim| {
        stop_if_interrupted()?;
        let path = arguments.out.as_ref().map(|out| out.join(file_name(&claim.key)));
        // GitHub's pages are slow to get, so a run that it cut short can be resumed.
        let written =
            path.as_ref().filter(|_| is_from_github(claim)).and_then(|it| fs::read(it).ok());
        let rebuilt = match written.filter(|it| equals(&claim.hash, &sha256_hex(it)) == Some(true))
        {
            Some(bytes) => Ok(Made { bytes, change_id: None, parts: Vec::new() }),
            None => sources.rebuild(claim, reader.as_mut())?,
        };
        let mut finding = Finding::of(claim, &rebuilt);
        let is_sound = matches!(finding.status, Verdict::Verified | Verdict::NoPatch);
        let compared = is_sound.then(|| sources.compare(claim, reader.as_mut())).transpose()?;
        let compared = compared.flatten().unwrap_or_default();
        if !compared.differing.is_empty() {
            finding.status = Verdict::ColumnMismatch;
            finding.reason = format!("git gives another `{}`", compared.differing.join("`, `"));
        }
        let is_wanted = finding.status == Verdict::Verified || arguments.write_mismatches;
        if let (Some(path), Ok(made), true) = (path, rebuilt, is_wanted) {
            fs::write(&path, made.bytes).on_file("write", &path)?;
        }
        Ok((finding, compared))
    };
    let found =
        claims.par_iter().map_init(|| sources.reader(), check).collect::<Result<Vec<_>>>()?;
    let (mut rows, compared): (Vec<_>, Vec<_>) = found.into_iter().unzip();
    let [verified, hash_mismatch, column_mismatch, missing, no_patch] = [
        Verdict::Verified,
        Verdict::HashMismatch,
        Verdict::ColumnMismatch,
        Verdict::Missing,
        Verdict::NoPatch,
    ]
    .map(|status| rows.iter().filter(|row| row.status == status).count());
    rows.retain(|row| !matches!(row.status, Verdict::Verified | Verdict::NoPatch));
    let masked: BTreeSet<Text> = compared.iter().flat_map(|it| &it.masked).cloned().collect();
    let judged: BTreeSet<&Text> =
        compared.iter().flat_map(|it| it.confirmed.iter().chain(&it.differing)).collect();
    let names = claims.iter().flat_map(|it| &it.cells).map(|it| it.0.clone());
    let (checked, not_checked) = names
        .partition(|it| (judged.contains(it) || &**it == "patch_sha256") && !masked.contains(it));
    let summary = Summary {
        verified,
        hash_mismatch,
        column_mismatch,
        missing,
        rows,
        no_patch,
        checked,
        not_checked,
        masked,
    };
    if global.json {
        print_json(&summary)?
    } else {
        print(&summary.text())?
    }
    match summary.rows.len() {
        0 if verified == 0 && no_patch > 0 => {
            Err(Error::failed("no row has a patch, so nothing was verified"))
        }
        0 => Ok(()),
        failed => Err(Error::failed(format!("{} did not verify", counted(failed, "row"))).hint(
            match missing {
                0 if hash_mismatch == 0 => {
                    "the file was altered, or its pipeline gives those names to other values"
                }
                0 => "--out DIR --write-mismatches writes the patches as they are now",
                _ if sources.reader().is_none() => {
                    "a repository or commit can vanish; --repo reads a clone in its place"
                }
                _ => "use a full clone of the dataset's repository, with all its branches and tags",
            },
        )),
    }
}

/// A key comes from a stranger's file, and must not choose the folder.
fn file_name(key: &str) -> String {
    let escape = |(at, byte): (usize, u8)| match byte {
        b'-' | b'.' if at == 0 => format!("%{byte:02X}"),
        b'-' | b'.' | b'_' | b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' => {
            char::from(byte).to_string()
        }
        _ => format!("%{byte:02X}"),
    };
    let name: String = key.bytes().enumerate().map(escape).collect();
    format!("{}.patch", if name.len() > 200 { sha256_hex(key) } else { name })
}

impl Summary {
    fn text(&self) -> String {
        let line = |row: &Finding| {
            let status = match row.status {
                Verdict::Missing => "missing",
                Verdict::ColumnMismatch => "column mismatch",
                _ => "hash mismatch",
            };
            format!("{}: {status}: {}\n", brief(&row.key.clone().into(), 80), row.reason)
        };
        let mut text: String = self.rows.iter().take(MAX_PRINTED_ROWS).map(line).collect();
        if self.rows.len() > MAX_PRINTED_ROWS {
            text += &format!("and {} more; --json lists all\n", self.rows.len() - MAX_PRINTED_ROWS);
        }
        let unmasked = self.not_checked.difference(&self.masked).cloned().collect();
        for (label, names) in [
            ("checked", &self.checked),
            ("not checked, since they are masked or cut", &self.masked),
            ("not checked, since git cannot confirm them", &unmasked),
        ] {
            let names: Vec<String> = names.iter().map(|it| brief(&it.clone().into(), 80)).collect();
            text.extend((!names.is_empty()).then(|| format!("{label}: {}\n", names.join(", "))));
        }
        let Self { verified, hash_mismatch, column_mismatch, missing, no_patch, .. } = self;
        text += &format!("{verified} verified, {hash_mismatch} hash mismatch, {missing} missing");
        if *column_mismatch > 0 {
            text += &format!(", {column_mismatch} column mismatch");
        }
        if *no_patch > 0 {
            text += &format!("; {} had no patch to check", counted(*no_patch, "row"));
        }
        text
    }
}
