//! Rebuilds each row's patch, compares the row with it, and summarises the results.

use std::collections::BTreeSet;
use std::fs;

use rayon::prelude::*;
use serde::Serialize;

use super::claim::{Claim, PatchRecipe};
use super::finding::{Finding, Made, Verdict, equals};
use super::sources::{Request, Sources};
use crate::git::Reader;
use oraclebuild_core::error::{OnFile, Result};
use oraclebuild_core::table::{Text, sha256_hex};
use oraclebuild_engine::stop_if_interrupted;

#[derive(Serialize)]
pub struct Summary {
    pub verified: usize,
    pub hash_mismatch: usize,
    pub column_mismatch: usize,
    pub missing: usize,
    pub rows: Vec<Finding>,
    /// Rows that were published with no patch, and so claim nothing.
    pub no_patch: usize,
    /// The columns that git confirmed.
    pub checked: BTreeSet<Text>,
    /// The columns that git could not confirm. `masked` is the subset that holds git's text with
    /// parts removed.
    pub not_checked: BTreeSet<Text>,
    pub masked: BTreeSet<Text>,
    /// Whether the commits were read from clones, rather than fetched one by one.
    #[serde(skip)]
    pub is_from_clones: bool,
}

/// Whether the row hashes one of GitHub's `.patch` pages, which must be downloaded one at a time.
pub fn is_from_github(claim: &Claim) -> bool {
    matches!(claim.recipe, Ok(PatchRecipe::GitHub(_)))
}

pub fn verify(claims: &[Claim], request: &Request<'_>) -> Result<Summary> {
    let cache = tempfile::tempdir().on_file("write to", &std::env::temp_dir())?;
    let sources = Sources::open(claims, cache.path(), request)?;
    if let Some(out) = &request.out {
        fs::create_dir_all(out).on_file("create", out)?;
    }

    let check = |reader: &mut Option<Reader<'_>>, claim: &Claim| {
        stop_if_interrupted()?;
        let path = request.out.as_ref().map(|out| out.join(file_name(&claim.key)));
        // GitHub's pages are slow to download, so reuse a patch that an earlier run wrote.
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
        let is_wanted = finding.status == Verdict::Verified || request.write_mismatches;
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
    let is_from_clones = sources.reader().is_some();
    Ok(Summary {
        is_from_clones,
        verified,
        hash_mismatch,
        column_mismatch,
        missing,
        rows,
        no_patch,
        checked,
        not_checked,
        masked,
    })
}

/// The patch's file name. The key is untrusted, so it is escaped to keep the file in its folder.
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
