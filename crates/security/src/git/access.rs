//! The settings that control how git reaches a remote and where it stores what it fetches.

use std::path::Path;

use oraclebuild_engine::store::Store;

/// The cache and the options for opening a repository and fetching its missing objects.
pub struct Access<'a> {
    /// The folder for clones and fetched objects.
    pub cache: &'a Path,
    pub store: Option<&'a Store>,
    pub offline: bool,
    pub refresh: bool,
    pub note: &'a (dyn Fn(&str) + Sync),
}
