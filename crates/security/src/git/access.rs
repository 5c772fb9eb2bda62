//! What git may do to reach a remote.

use std::path::Path;

use oraclebuild_engine::store::Store;

/// What opening and completing a repository may use.
pub struct Access<'a> {
    /// The folder for clones and fetched objects.
    pub cache: &'a Path,
    pub store: Option<&'a Store>,
    pub offline: bool,
    pub refresh: bool,
    pub note: &'a (dyn Fn(&str) + Sync),
}
