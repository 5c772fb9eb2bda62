//! `verify`: needs a dataset and a repository, and neither a cache nor a pipeline.

use std::fs;
use std::path::{Path, PathBuf};

use clap::Args;
use rayon::prelude::*;
use serde::Serialize;

use super::terminal::{brief, print, print_json, say};
use super::{Global, start_workers};
use crate::engine::stop_if_interrupted;
use crate::error::{Error, OnFile, Result, counted};
use crate::git::{Access, Fault, Id, Objects, PATCH_FORMAT, Patch, Repository, parse_id};
use crate::input::{self, Expected, Format, Record};
use crate::table::{Text, Value, sha256_hex};

const DEFAULT_DATASET: &str = "out/security-commits.parquet";
const HASH_COLUMN: &str = "patch_sha256";
const KEY_COLUMNS: [&str; 4] = ["sha", "cve", "id", "_key"];
const MAX_PRINTED_ROWS: usize = 20;

#[derive(Args)]
pub struct Arguments {
    /// A Parquet, JSONL or CSV file [default: out/security-commits.parquet beside the pipeline file]
    dataset: Option<PathBuf>,
    /// A clone, bundle or URL [default: that of the last build, or else the current folder]
    #[arg(long, value_name = "PATH")]
    repo: Option<String>,
    /// Write each verified patch here, as KEY.patch
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Also write the patches whose hash differs
    #[arg(long, requires = "out")]
    write_mismatches: bool,
    /// Fetch nothing that a partial clone lacks
    #[arg(long)]
    offline: bool,
}

/// What a row says of its patch.
struct Claim {
    key: Text,
    sha: Value,
    commits: Value,
    hash: Value,
    change_id: Value,
    format: Value,
    status: Value,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Verdict {
    Verified,
    HashMismatch,
    Missing,
    NoPatch,
}

#[derive(Serialize)]
struct Finding {
    key: Text,
    status: Verdict,
    reason: String,
    expected: Value,
    actual: Option<String>,
}

#[derive(Serialize)]
struct Summary {
    verified: usize,
    hash_mismatch: usize,
    missing: usize,
    rows: Vec<Finding>,
    /// Rows that were published with no patch, and so claim nothing.
    no_patch: usize,
}

pub fn verify(global: &Global, arguments: &Arguments) -> Result<()> {
    let dataset =
        arguments.dataset.clone().unwrap_or_else(|| global.beside_pipeline(DEFAULT_DATASET));
    let claims = read_claims(&dataset)?;
    start_workers(None)?;
    let built_from = || {
        global
            .with_last_build(false, |build, _| Ok(build.paths.get("repo").cloned()))
            .ok()
            .flatten()
    };
    let repo = arguments.repo.clone().or_else(built_from).unwrap_or(".".into());
    let cache = tempfile::tempdir().on_file("write to", &std::env::temp_dir())?;
    let access = Access {
        cache: cache.path(),
        store: None,
        offline: arguments.offline,
        refresh: false,
        note: &say,
    };
    let repository = Repository::open(&repo, Path::new(&repo), &access).map_err(|error| {
        match arguments.repo {
            Some(_) => error,
            None => error.hint("name a clone of the dataset's repository with --repo"),
        }
    })?;
    let commits: Vec<Id> =
        claims.iter().filter_map(|claim| claim.commits().ok()).flatten().collect();
    repository.complete(&commits, &|_| true, &access)?;
    if let Some(out) = &arguments.out {
        fs::create_dir_all(out).on_file("create", out)?;
    }

    let check = |objects: &mut Objects, claim: &Claim| {
        stop_if_interrupted()?;
        let (finding, patch) = claim.check(objects);
        let is_wanted = finding.status == Verdict::Verified || arguments.write_mismatches;
        if let (Some(out), Some(patch), true) = (&arguments.out, patch, is_wanted) {
            let path = out.join(file_name(&claim.key));
            fs::write(&path, patch.bytes).on_file("write", &path)?;
        }
        Ok(finding)
    };
    let mut rows =
        claims.par_iter().map_init(|| repository.objects(), check).collect::<Result<Vec<_>>>()?;
    let [verified, hash_mismatch, missing, no_patch] =
        [Verdict::Verified, Verdict::HashMismatch, Verdict::Missing, Verdict::NoPatch]
            .map(|status| rows.iter().filter(|row| row.status == status).count());
    rows.retain(|row| !matches!(row.status, Verdict::Verified | Verdict::NoPatch));
    let summary = Summary { verified, hash_mismatch, missing, rows, no_patch };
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
                0 => "--out DIR --write-mismatches writes the patches that git gives",
                _ => "use a full clone of the dataset's repository, with all its branches and tags",
            },
        )),
    }
}

fn read_claims(dataset: &Path) -> Result<Vec<Claim>> {
    if !dataset.exists() {
        return Err(Error::usage(format!("there is no dataset {}", dataset.display()))
            .hint("name the file to verify"));
    }
    let mut claims = Vec::new();
    let as_text = [&KEY_COLUMNS[..], &[HASH_COLUMN, "change_id"]].concat();
    input::read_table(
        dataset,
        Format::of(dataset)?,
        &Expected { keys: vec![HASH_COLUMN], as_text, warn: &|_| () },
        &mut |number, record: Record| {
            let find = |name: &str| {
                record.iter().find(|it| it.0.eq_ignore_ascii_case(name)).map(|it| it.1.clone())
            };
            let cell = |name: &str| find(name).unwrap_or_default();
            let Some(hash) = find(HASH_COLUMN) else {
                return Err(Error::usage(format!(
                    "{} has no column `{HASH_COLUMN}`, so there is nothing to verify",
                    dataset.display()
                )));
            };
            let key = KEY_COLUMNS
                .iter()
                .find_map(|name| cell(name).as_str().map(Text::from))
                .unwrap_or(format!("row-{number}").into());
            let (sha, commits) = (cell("sha"), cell("patch_commits"));
            claims.push(Claim {
                key,
                sha,
                commits,
                hash,
                change_id: cell("change_id"),
                format: cell("patch_format"),
                status: cell("diff_status"),
            });
            Ok(())
        },
    )?;
    Ok(claims)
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

impl Claim {
    fn commits(&self) -> Result<Vec<Id>, String> {
        let listed = if self.commits.is_null() { &self.sha } else { &self.commits }.to_string();
        // A CSV file holds a list as text, in one spelling or another.
        let words =
            listed.split(|it: char| !it.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
        let ids = words.map(|it| {
            parse_id(it)
                .ok_or_else(|| format!("{} is not a full commit id", Value::from(it).quoted()))
        });
        let ids = ids.collect::<Result<Vec<_>, _>>()?;
        match self.sha.as_str().map(parse_id) {
            _ if ids.is_empty() => Err("the row names no commit".into()),
            Some(sha) if !sha.is_some_and(|sha| ids.contains(&sha)) => {
                Err("`sha` is not among `patch_commits`".into())
            }
            _ => Ok(ids),
        }
    }

    fn check(&self, objects: &mut Objects) -> (Finding, Option<Patch>) {
        let finding = |status, reason: &str, actual| Finding {
            key: self.key.clone(),
            status,
            reason: reason.into(),
            expected: self.hash.clone(),
            actual,
        };
        let admits_no_patch = !matches!(self.status.as_str(), None | Some("ok" | "empty"));
        if admits_no_patch && self.hash.is_null() && self.change_id.is_null() {
            return (finding(Verdict::NoPatch, "", None), None);
        }
        let commits = match self.format.as_str() {
            None | Some(PATCH_FORMAT) => self.commits(),
            Some(_) => {
                Err(format!("this version does not know the patch format {}", self.format.quoted()))
            }
        };
        let patch = match commits.map(|commits| Patch::of(objects, &commits)) {
            Ok(Ok(patch)) => patch,
            Ok(Err(fault @ Fault::TooLarge(_))) => {
                return (finding(Verdict::HashMismatch, &fault.to_string(), None), None);
            }
            Ok(Err(fault)) => return (finding(Verdict::Missing, &fault.to_string(), None), None),
            Err(reason) => return (finding(Verdict::HashMismatch, &reason, None), None),
        };
        let actual = sha256_hex(&patch.bytes);
        let equals = |claimed: &Value, actual: &str| {
            claimed.as_str().map(|it| it.trim().eq_ignore_ascii_case(actual))
        };
        let (status, reason) = match (
            equals(&self.hash, &actual) == Some(true),
            equals(&self.change_id, &patch.change_id),
        ) {
            (true, None | Some(true)) => (Verdict::Verified, ""),
            (true, Some(false)) => {
                (Verdict::HashMismatch, "the patch is the same, but `change_id` differs")
            }
            (false, Some(true)) => {
                (Verdict::HashMismatch, "the same change, but other patch bytes")
            }
            (false, Some(false)) => (Verdict::HashMismatch, "a different change"),
            (false, None) => (Verdict::HashMismatch, "other patch bytes"),
        };
        (finding(status, reason, Some(actual)), Some(patch))
    }
}

impl Summary {
    fn text(&self) -> String {
        let line = |row: &Finding| {
            let status = if row.status == Verdict::Missing { "missing" } else { "hash mismatch" };
            format!("{}: {status}: {}\n", brief(&row.key.clone().into(), 80), row.reason)
        };
        let mut text: String = self.rows.iter().take(MAX_PRINTED_ROWS).map(line).collect();
        if self.rows.len() > MAX_PRINTED_ROWS {
            text += &format!("and {} more; --json lists all\n", self.rows.len() - MAX_PRINTED_ROWS);
        }
        let Self { verified, hash_mismatch, missing, no_patch, .. } = self;
        text += &format!("{verified} verified, {hash_mismatch} hash mismatch, {missing} missing");
        if *no_patch > 0 {
            text += &format!("; {} had no patch to check", counted(*no_patch, "row"));
        }
        text
    }
}
