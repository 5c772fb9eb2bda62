//! OSV advisories: parsing one record, and merging all the records of one flaw.

mod extent;
mod flaw;
mod record;

use serde::{Deserialize, Serialize};

pub use flaw::{Fix, Flaw};

/// The fields that we use from one OSV record.
#[derive(Deserialize)]
pub struct Advisory {
    pub id: String,
    pub cves: Vec<String>,
    pub is_withdrawn: bool,
    pub ecosystems: Vec<String>,
    pub packages: Vec<String>,
    pub summary: Option<String>,
    pub details: Option<String>,
    pub published: Option<String>,
    pub modified: Option<String>,
    /// Severity vectors as written: the record's own first, then those of its affected packages.
    pub vectors: Vec<String>,
    pub cwes: Vec<String>,
    pub links: Vec<Link>,
    #[serde(flatten)]
    pub extent: Extent,
}

/// What a record says of where the flaw is, besides commits. Only `ranges: true` gives it columns.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Extent {
    pub aliases: Vec<String>,
    pub references: Vec<Reference>,
    pub ranges: Vec<Range>,
    pub symbols: Vec<String>,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Reference {
    /// The reference's type, such as `WEB`; or `GIT` for the repository of a range.
    pub kind: String,
    pub url: String,
}

/// One run of affected versions. A package with no versions has a range with neither end.
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Range {
    pub ecosystem: Option<String>,
    pub package: Option<String>,
    pub introduced: Option<String>,
    pub fixed: Option<String>,
    pub last_affected: Option<String>,
}

/// A commit that a record names.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Link {
    pub repo: String,
    pub sha: String,
    /// The reference's type, such as `WEB`; or `fixed` or `introduced` for an event of a range.
    pub kind: String,
    /// The reference's URL as written. `None` for an event of a range.
    pub url: Option<String>,
    pub record: String,
}

/// The ecosystems in which a package is another project's release, often with patches.
const DISTRIBUTIONS: &str = "AlmaLinux Alpaquita Alpine Chainguard Debian Mageia MinimOS openEuler \
    openSUSE Photon Red Rocky SUSE Ubuntu Wolfi";

impl Range {
    /// Whether its versions are a distribution's, and not the project's own.
    pub fn is_repackaged(&self) -> bool {
        let ecosystem = self.ecosystem.as_deref().and_then(|it| it.split([':', ' ']).next());
        DISTRIBUTIONS.split(' ').any(|it| Some(it) == ecosystem)
            || self.package.as_ref().is_some_and(|it| it.ends_with("_jll"))
    }
}
