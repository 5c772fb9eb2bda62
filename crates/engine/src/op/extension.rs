//! How a crate extends the program. The engine and the commands know a domain only through this.

use super::kind::OpKind;
use crate::store::CacheFolder;
use oraclebuild_core::error::Result;

pub struct Extension {
    pub ops: &'static [OpKind],
    /// The folders that its ops fill in the cache, so that `gc` and workers can empty them.
    pub cache_folders: &'static [CacheFolder],
    pub requirements: &'static [Requirement],
}

impl Extension {
    pub const EMPTY: Self = Self { ops: &[], cache_folders: &[], requirements: &[] };
}

/// Something on this machine that some ops need, such as a program. `doctor` checks it.
pub struct Requirement {
    pub name: &'static str,
    /// Returns a description of what it found, or an error that says what to fix.
    pub check: fn() -> Result<String>,
    /// Whether a plain run of the op with this name fails without it.
    pub is_needed_by: fn(&str) -> bool,
}
