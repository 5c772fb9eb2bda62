//! OSV advisories: what one record says, and what all the records of one flaw say together.

mod flaw;
mod record;

use serde::{Deserialize, Serialize};

pub use flaw::{Fix, Flaw};

/// What we use of one record.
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
    /// As written, those for the whole record first.
    pub vectors: Vec<String>,
    pub cwes: Vec<String>,
    pub links: Vec<Link>,
}

/// A commit that a record names.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Link {
    pub repo: String,
    pub sha: String,
    /// The reference's type, such as `WEB`; or `fixed` or `introduced` for an event of a range.
    pub kind: String,
    /// As written; null for an event.
    pub url: Option<String>,
    pub record: String,
}
