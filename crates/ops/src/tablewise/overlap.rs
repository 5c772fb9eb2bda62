//! Near copies: rows that share most of their features, such as the hashes of their lines.

use super::matching::distinct_texts;
use oraclebuild_core::error::{Error, Result};
use oraclebuild_core::table::{Digest, Encoder, Value};
use oraclebuild_lang::{Key, Settings, Takes, Yaml};

pub const MIN_OVERLAP: Key = Key::new(
    "min_overlap",
    Takes::Share,
    "The share of the longer list that makes two rows alike.",
);
pub const MIN_SHARED: Key =
    Key::new("min_shared", Takes::Count, "The fewest features that make them so.");

/// Rows are compared only if they share a rare feature. If no feature is rare, the time is
/// quadratic, so a node is refused once it passes this many comparisons for each row.
const MAX_COMPARISONS_PER_ROW: usize = 5000;

pub struct Overlap {
    min_overlap: f64,
    min_shared: usize,
}

/// How many comparisons are left.
pub struct Allowance(usize);

impl Allowance {
    pub fn for_rows(rows: usize) -> Self {
        Self(MAX_COMPARISONS_PER_ROW.saturating_mul(rows))
    }

    /// Counts one comparison, or fails with an error that names `setting`.
    pub fn take_one(&mut self, setting: &str) -> Result<()> {
        self.0 = self.0.checked_sub(1).ok_or_else(|| {
            Error::failed(format!("`{setting}` would have to compare nearly every pair of rows"))
                .hint("give it features that fewer rows have in common")
        })?;
        Ok(())
    }
}

pub fn write_features(features: &Value, summary: &mut Encoder) {
    let hashes =
        distinct_texts(features).into_iter().map(|it| Digest::of(&*it).number().to_le_bytes());
    summary.bytes(hashes.collect::<Vec<_>>().as_flattened());
}

/// What `write_features` wrote, sorted.
pub fn features_in(written: &[u8]) -> Vec<u64> {
    let mut features: Vec<u64> =
        written.as_chunks().0.iter().map(|it| u64::from_le_bytes(*it)).collect();
    features.sort_unstable();
    features
}

impl Overlap {
    /// `owner` is added to the labels of the key parts, since one node can have several overlaps.
    pub fn read(yaml: &Yaml, owner: &str, settings: &mut Settings<'_>) -> Result<Self> {
        let mut number = |key: &str| {
            yaml.get(key).map(|it| settings.filled(&format!("{key}{owner}"), it)).transpose()
        };
        Ok(Self {
            min_overlap: number(MIN_OVERLAP.name)?.as_ref().map_or(Ok(1.0), Yaml::share)?,
            min_shared: number(MIN_SHARED.name)?.as_ref().map_or(Ok(1), Yaml::count)?,
        })
    }

    /// How many of a row's features a near copy must share.
    fn needed(&self, features: usize) -> usize {
        ((features as f64 * self.min_overlap - 1e-9).ceil() as usize).max(self.min_shared).max(1)
    }

    /// The rarest features, and enough of them that every near copy must have at least one. This is
    /// known as prefix filtering.
    pub fn rarest(&self, features: &[u64], holders: impl Fn(&u64) -> usize) -> Vec<u64> {
        let mut rarest = features.to_vec();
        rarest.sort_by_cached_key(holders);
        rarest.truncate((rarest.len() + 1).saturating_sub(self.needed(features.len())));
        rarest
    }

    /// If the two are near copies, how many features they share, and how many the longer has.
    pub fn between(&self, one: &[u64], other: &[u64]) -> Option<(usize, usize)> {
        let shared = one.iter().filter(|it| other.binary_search(it).is_ok()).count();
        let most = one.len().max(other.len());
        (shared >= self.needed(most)).then_some((shared, most))
    }
}
