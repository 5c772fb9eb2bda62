//! `verify`: checks a dataset's rows against their repositories. It needs no cache or pipeline.

use std::path::PathBuf;

use clap::Args;

use super::terminal::{brief, print, print_json, say};
use super::{Global, start_workers};
use oraclebuild_core::error::{Error, Result, counted};
use oraclebuild_security::verify::{
    self, Finding, Request, Summary, Verdict, is_from_github, read_claims,
};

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
    start_workers(claims.iter().any(is_from_github).then_some(1))?;
    let built_from = || {
        let store = global.open_to_read(&Default::default()).ok()?;
        let build = global.build(&store, &Default::default(), None).ok()?;
        build.paths.get("repo").cloned().or_else(|| global.saved_path("repo"))
    };
    let request = Request {
        repo: arguments.repo.as_deref(),
        built_from: &built_from,
        hosts: &arguments.host,
        offline: arguments.offline,
        out: arguments.out.as_deref(),
        write_mismatches: arguments.write_mismatches,
        note: say,
    };
    let summary = verify::verify(&claims, &request)?;
    let Summary { verified, hash_mismatch, missing, no_patch, .. } = summary;
    if global.json {
        print_json(&summary)?
    } else {
        print(&text(&summary))?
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
                _ if !summary.is_from_clones => {
                    "a repository or commit can vanish; --repo reads a clone in its place"
                }
                _ => "use a full clone of the dataset's repository, with all its branches and tags",
            },
        )),
    }
}

fn text(summary: &Summary) -> String {
    let line = |row: &Finding| {
        let status = match row.status {
            Verdict::Missing => "missing",
            Verdict::ColumnMismatch => "column mismatch",
            _ => "hash mismatch",
        };
        format!("{}: {status}: {}\n", brief(&row.key.clone().into(), 80), row.reason)
    };
    let mut text: String = summary.rows.iter().take(MAX_PRINTED_ROWS).map(line).collect();
    if summary.rows.len() > MAX_PRINTED_ROWS {
        text += &format!("and {} more; --json lists all\n", summary.rows.len() - MAX_PRINTED_ROWS);
    }
    let unmasked = summary.not_checked.difference(&summary.masked).cloned().collect();
    for (label, names) in [
        ("checked", &summary.checked),
        ("not checked, since they are masked or cut", &summary.masked),
        ("not checked, since git cannot confirm them", &unmasked),
    ] {
        let names: Vec<String> = names.iter().map(|it| brief(&it.clone().into(), 80)).collect();
        text.extend((!names.is_empty()).then(|| format!("{label}: {}\n", names.join(", "))));
    }
    let Summary { verified, hash_mismatch, column_mismatch, missing, no_patch, .. } = summary;
    text += &format!("{verified} verified, {hash_mismatch} hash mismatch, {missing} missing");
    if *column_mismatch > 0 {
        text += &format!(", {column_mismatch} column mismatch");
    }
    if *no_patch > 0 {
        text += &format!("; {} had no patch to check", counted(*no_patch, "row"));
    }
    text
}
