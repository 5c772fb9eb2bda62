//! Compares a row's claimed hashes with its rebuilt patch.

use serde::Serialize;

use super::claim::{Claim, Part, PatchRecipe};
use crate::git::{Fault, Patch};
use oraclebuild_core::table::{Text, Value, sha256_hex};

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Verified,
    HashMismatch,
    /// The patch matches, but another column differs from git.
    ColumnMismatch,
    Missing,
    NoPatch,
}

#[derive(Serialize)]
pub struct Finding {
    pub key: Text,
    pub status: Verdict,
    pub reason: String,
    expected: Value,
    actual: Option<String>,
}

/// The rebuilt patch, or the verdict and reason if it cannot be rebuilt.
pub type Rebuilt = Result<Made, (Verdict, String)>;

pub struct Made {
    pub bytes: Vec<u8>,
    /// Set only for a patch that was rebuilt from git, not for one downloaded from GitHub.
    pub change_id: Option<String>,
    /// The length and hash of each commit's part, if they are known.
    pub parts: Vec<(usize, String)>,
}

pub fn rebuilt(patch: Result<Patch, Fault>) -> Rebuilt {
    match patch {
        Ok(Patch { bytes, change_id, parts }) => {
            let parts = parts
                .into_iter()
                .map(|it| (it.range.len(), sha256_hex(&bytes[it.range])))
                .collect();
            Ok(Made { bytes, change_id: Some(change_id), parts })
        }
        Err(fault @ Fault::TooLarge(_)) => Err((Verdict::HashMismatch, fault.to_string())),
        Err(fault) => Err((Verdict::Missing, fault.to_string())),
    }
}

/// Compares two hashes, ignoring case. `None` if the row claims no hash.
pub fn equals(claimed: &Value, actual: &str) -> Option<bool> {
    claimed.as_str().map(|it| it.trim().eq_ignore_ascii_case(actual))
}

impl Finding {
    pub fn of(claim: &Claim, rebuilt: &Rebuilt) -> Self {
        let actual = rebuilt.as_ref().ok().map(|it| sha256_hex(&it.bytes));
        let (status, reason) = match (rebuilt, &actual) {
            (Ok(made), Some(actual)) => match difference(claim, made, actual) {
                Some(reason) => (Verdict::HashMismatch, reason.into()),
                None => (Verdict::Verified, String::new()),
            },
            (rebuilt, _) => {
                rebuilt.as_ref().err().cloned().unwrap_or((Verdict::Missing, String::new()))
            }
        };
        Self { key: claim.key.clone(), status, reason, expected: claim.hash.clone(), actual }
    }
}

fn difference(claim: &Claim, made: &Made, actual: &str) -> Option<&'static str> {
    let parts = if let Ok(PatchRecipe::Linked(parts) | PatchRecipe::GitHub(parts)) = &claim.recipe {
        &parts[..]
    } else {
        &[]
    };
    let differs = |(part, (bytes, hash)): (&Part, &(usize, String))| {
        part.bytes_kept.is_some_and(|it| it != *bytes) || equals(&part.hash, hash) == Some(false)
    };
    let same_change = made.change_id.as_ref().and_then(|it| equals(&claim.change_id, it));
    Some(match (!claim.has_hash || equals(&claim.hash, actual) == Some(true), same_change) {
        (true, Some(false)) => "the patch is the same, but `change_id` differs",
        (true, _) if parts.iter().zip(&made.parts).any(differs) => {
            "the patch is the same, but a commit's length or hash differs"
        }
        (true, _) => return None,
        (false, Some(true)) => "the same change, but other patch bytes",
        (false, Some(false)) => "a different change",
        (false, None) if made.change_id.is_none() => {
            "other bytes from GitHub, whose pages can drift"
        }
        (false, None) => "other patch bytes",
    })
}
