//! Reads what each row of a dataset claims about its patch. The file is untrusted.

use std::path::Path;

use crate::advisories::links::CommitLink;
use crate::git::{BYTES_PER_COMMIT, GITHUB_FORMAT, Id, PATCH_FORMAT, parse_id};
use oraclebuild_core::error::{Error, Result};
use oraclebuild_core::input::{self, Expected, Format, Record};
use oraclebuild_core::table::{Text, Value};

const HASH_COLUMN: &str = "patch_sha256";
const KEY_COLUMNS: [&str; 4] = ["sha", "cve", "id", "_key"];
/// The most bytes read of one commit's GitHub page. It is also the limit for Patchwork's first
/// release, which states none.
const MAX_PAGE_BYTES: usize = 64 << 20;

pub struct Claim {
    pub key: Text,
    pub hash: Value,
    pub change_id: Value,
    /// How to rebuild the patch, or why the row does not say.
    pub recipe: Result<PatchRecipe, String>,
    /// Whether the file has a `patch_sha256` column. A release's default configuration does not.
    pub has_hash: bool,
    /// The length in characters of the longest `diff` in the row's file.
    pub longest_diff: usize,
    /// Every column's name in lower case, with its value if git can check that column.
    pub cells: Vec<(Text, Option<Value>)>,
}

pub enum PatchRecipe {
    /// The row was published without a patch, and says why.
    None,
    /// oraclebuild's patch format, from commits of the repository that the user names.
    Commits(Vec<Id>),
    /// oraclebuild's patch format, from commits that each name their own repository.
    Linked(Vec<Part>),
    GitHub(Vec<Part>),
}

pub struct Part {
    pub link: CommitLink,
    pub max_bytes: usize,
    pub bytes_kept: Option<usize>,
    pub hash: Value,
}

pub fn read_claims(dataset: &Path) -> Result<Vec<Claim>> {
    if !dataset.exists() {
        return Err(Error::usage(format!("there is no dataset {}", dataset.display()))
            .hint("name the file to verify"));
    }
    let mut claims = Vec::new();
    let as_text =
        [&KEY_COLUMNS[..], &[HASH_COLUMN, "change_id", "fix_sha", "subject", "body"]].concat();
    let expected = Expected { keys: vec![HASH_COLUMN], as_text, warn: &|_| () };
    let mut has_hashes = false;
    input::read_table(dataset, Format::of(dataset)?, &expected, &mut |number, record: Record| {
        let find = |name: &str| {
            record.iter().find(|it| it.0.eq_ignore_ascii_case(name)).map(|it| it.1.clone())
        };
        let cell = |name: &str| find(name).unwrap_or_default();
        let has_hash = find(HASH_COLUMN).is_some();
        has_hashes |= has_hash || find("sha").and(find("diff")).is_some();
        let kept = |(name, value): &(Text, Value)| {
            (name.to_lowercase().into(), is_compared(name).then(|| value.clone()))
        };
        let key = KEY_COLUMNS.iter().find_map(|name| cell(name).as_str().map(Text::from));
        claims.push(Claim {
            key: key.unwrap_or(format!("row-{number}").into()),
            hash: cell(HASH_COLUMN),
            change_id: cell("change_id"),
            recipe: recipe(&cell),
            has_hash,
            longest_diff: cell("diff").to_text().chars().count(),

            cells: record.iter().map(kept).collect(),
        });
        Ok(())
    })?;
    if !has_hashes && !claims.is_empty() {
        return Err(Error::usage(format!(
            "{} has no column `{HASH_COLUMN}`, so there is nothing to verify",
            dataset.display()
        )));
    }
    // A JSONL row can omit its hash. If any row has one, require it of every row.
    let has_hash = claims.iter().any(|it| it.has_hash);
    let longest = claims.iter().map(|it| it.longest_diff).max().unwrap_or_default();
    claims.iter_mut().for_each(|it| (it.has_hash, it.longest_diff) = (has_hash, longest));
    Ok(claims)
}

/// Reads an optional count. Text is accepted, because BigQuery writes integers as strings.
fn count(value: &Value) -> Result<Option<usize>, String> {
    let read =
        || value.to_key().trim().parse().map_err(|_| format!("{} is not a count", value.quoted()));
    (!value.is_null()).then(read).transpose()
}

fn recipe(cell: &dyn Fn(&str) -> Value) -> Result<PatchRecipe, String> {
    let admits_no_patch = !matches!(cell("diff_status").as_str(), None | Some("ok" | "empty"));
    if admits_no_patch && cell(HASH_COLUMN).is_null() && cell("change_id").is_null() {
        return Ok(PatchRecipe::None);
    }
    let commits = cell("patch_commits");
    let as_json =
        commits.as_str().and_then(|it| serde_json::from_str::<serde_json::Value>(it).ok());
    let commits = as_json.filter(|it| it.is_array()).map_or(commits, Value::from);
    let is_described = matches!(commits.items().first(), Some(Value::Map(_)));
    if cell("patch_joiner").as_str().is_some_and(|it| it != "LF") {
        return Err(format!(
            "this version does not know the joiner {}",
            cell("patch_joiner").quoted()
        ));
    }
    let names_repositories = !commits.items().iter().any(|it| it.field("repo_url").is_null());
    match (cell("patch_format").as_str(), is_described) {
        (None | Some(PATCH_FORMAT), true) if names_repositories => {
            let parts = parts(commits.items(), BYTES_PER_COMMIT)?;
            match cell("fix_sha").as_str() {
                Some(sha) if !sha.eq_ignore_ascii_case(&parts[0].link.sha) => {
                    Err("`fix_sha` is not the first of `patch_commits`".into())
                }
                _ => Ok(PatchRecipe::Linked(parts)),
            }
        }
        (None | Some(GITHUB_FORMAT), true) => {
            let max_bytes = count(&cell("patch_max_bytes_per_commit"))?.unwrap_or(BYTES_PER_COMMIT);
            parts(commits.items(), max_bytes).map(PatchRecipe::GitHub)
        }
        (None | Some(GITHUB_FORMAT), false)
            if commits.items().is_empty() && !cell("fix_sha").is_null() =>
        {
            let only = Value::map([
                ("owner", cell("repo_owner")),
                ("repo", cell("repo_name")),
                ("sha", cell("fix_sha")),
            ]);
            parts(&[only], MAX_PAGE_BYTES).map(PatchRecipe::GitHub)
        }
        (None | Some(PATCH_FORMAT), false) => ids(&commits, &cell("sha")).map(PatchRecipe::Commits),
        (Some(PATCH_FORMAT), true) => Err("a commit has no `repo_url`".into()),
        _ => Err(format!(
            "this version does not know the patch format {}",
            cell("patch_format").quoted()
        )),
    }
}

fn parts(descriptors: &[Value], max_bytes: usize) -> Result<Vec<Part>, String> {
    let part = |it: &Value| {
        let on_github = || format!("https://github.com/{}/{}", it.field("owner"), it.field("repo"));
        let url = it.field("repo_url").as_str().map_or_else(on_github, String::from);
        let link = CommitLink::in_repository(&url, &it.field("sha").to_text());
        let link = link.ok_or_else(|| {
            format!(
                "{} at {} is not a commit of a repository",
                it.field("sha").quoted(),
                Value::from(url).quoted()
            )
        })?;
        let max_bytes = count(it.field("max_bytes"))?.unwrap_or(max_bytes).min(MAX_PAGE_BYTES);
        let part = Part {
            link,
            max_bytes,
            bytes_kept: count(it.field("bytes_kept"))?,
            hash: it.field("collected_sha256").clone(),
        };
        Ok((count(it.field("position"))?, part))
    };
    // Patchwork also lists commits that it could not fetch, with `included` set to false.
    let included = descriptors
        .iter()
        .filter(|it| !it.field("included").to_text().eq_ignore_ascii_case("false"));
    let mut parts = included.map(part).collect::<Result<Vec<_>, String>>()?;
    parts.sort_by_key(|it| it.0);
    if parts.is_empty() {
        Err("the row names no commit".into())
    } else {
        Ok(parts.into_iter().map(|it| it.1).collect())
    }
}

fn ids(commits: &Value, sha: &Value) -> Result<Vec<Id>, String> {
    let listed = if commits.is_null() { sha } else { commits }.to_string();
    // A CSV file holds a list as text in various formats, so split at any punctuation.
    let words = listed.split(|it: char| !it.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
    let ids = words.map(|it| {
        parse_id(it).ok_or_else(|| format!("{} is not a full commit id", Value::from(it).quoted()))
    });
    let ids = ids.collect::<Result<Vec<_>, _>>()?;
    match sha.as_str().map(parse_id) {
        _ if ids.is_empty() => Err("the row names no commit".into()),
        Some(sha) if !sha.is_some_and(|sha| ids.contains(&sha)) => {
            Err("`sha` is not among `patch_commits`".into())
        }
        _ => Ok(ids),
    }
}

pub fn is_compared(name: &str) -> bool {
    COMPARED.iter().any(|it| it.eq_ignore_ascii_case(name)) || name.eq_ignore_ascii_case("sha")
}

pub(super) const COMPARED: [&str; 23] = [
    "subject",
    "body",
    "date",
    "is_merge",
    "parents",
    "diff",
    "diff_chars",
    "diff_truncated",
    "diff_status",
    "language",
    "files",
    "paths",
    "source_files",
    "test_files",
    "lines_added",
    "lines_deleted",
    "patch_bytes",
    "patch_truncated",
    "patch_complete",
    "n_commits",
    "repo_owner",
    "repo_name",
    "candidate_fingerprint",
];
