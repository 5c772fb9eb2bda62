//! Fetches individual commits from many servers. Each repository has a folder of packs in the
//! cache, with the requested commits, their parents, their trees and the files that they change.

mod absence;
mod session;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

pub use absence::Absence;
pub(super) use absence::is_throttling;

use super::objects::{Database, Fault, HashKind, Id, Objects};
use oraclebuild_core::error::Result;
use oraclebuild_core::table::Digest;
use session::Session;

/// A repository's URL, and a full or abbreviated commit id.
pub type Wanted = (String, String);
pub type Found = Result<Id, Absence>;

pub struct Fetcher<'a> {
    pub cache: &'a Path,
    /// The folder for temporary files. It must be on the same file system as `cache`.
    pub scratch: &'a Path,
    /// URL prefixes, each with the local folder or bundle to read instead.
    pub mirrors: &'a [(String, PathBuf)],
    /// If set, only mirrors and URLs that git's `insteadOf` maps to local paths are read.
    pub offline: bool,
    pub at_once: usize,
    /// How long a server may be silent.
    pub timeout: Duration,
    pub stop: fn() -> Result<()>,
}

pub fn host_of(url: &str) -> &str {
    url.split('/').nth(2).unwrap_or_default()
}

fn folder_of(cache: &Path, url: &str) -> PathBuf {
    cache.join("commits").join(&Digest::of(url.to_lowercase()).to_string()[..32])
}

/// A reader for all the objects that have been fetched from these repositories.
pub fn fetched_objects<'a>(
    cache: &Path,
    urls: impl IntoIterator<Item = &'a str>,
) -> Result<Objects> {
    let folders: BTreeSet<PathBuf> =
        urls.into_iter().map(|it| folder_of(cache, it)).filter(|it| it.exists()).collect();
    let databases =
        folders.iter().map(|it| Database::open(it, HashKind::Sha1)).collect::<Result<Vec<_>>>()?;
    Ok(Objects::new(databases.iter(), HashKind::Sha1, false))
}

impl Objects {
    /// The objects that must still be fetched for this commit's patch. The list can be incomplete,
    /// because the entries of a missing tree are unknown until it is fetched.
    pub fn lacking(&mut self, commit: &Id) -> Vec<Id> {
        match self.changes(commit) {
            Ok(changes) => {
                changes.iter().flat_map(|it| it.blobs()).filter(|id| !self.has(id)).collect()
            }
            Err(Fault::TooLarge(_)) => Vec::new(),
            Err(fault) => fault.awaited().to_vec(),
        }
    }
}

impl Fetcher<'_> {
    /// Whether the server refuses even to list the repository's branches.
    pub fn is_refused(&self, url: &str) -> Result<bool> {
        Session::new(self, url)?.is_refused()
    }

    /// Fetches from several repositories in parallel, in one session per URL. `done` is called with
    /// the results of each session when it ends.
    pub fn fetch(
        &self,
        wanted: impl IntoIterator<Item = Wanted>,
        done: impl Fn(&[(Wanted, Found)]) -> Result<()> + Sync,
    ) -> Result<HashMap<Wanted, Found>> {
        // URLs that differ only in case share a cache folder, so one thread fetches them in turn.
        let mut repositories: BTreeMap<String, BTreeMap<String, BTreeSet<String>>> =
            BTreeMap::new();
        for (url, sha) in wanted {
            repositories.entry(url.to_lowercase()).or_default().entry(url).or_default().insert(sha);
        }
        let threads = self.at_once.min(repositories.len());
        let queue = Mutex::new(repositories.into_values());
        let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
        let throttling = Mutex::new(BTreeSet::new());
        let throttling = || throttling.lock().unwrap_or_else(PoisonError::into_inner);
        let work = || {
            let mut all = Vec::new();
            for (url, shas) in std::iter::from_fn(next).flatten() {
                (self.stop)()?;
                // Stop contacting a host that is throttling, or it may ban us.
                let is_throttling = throttling().contains(host_of(&url));
                let found = match is_throttling {
                    true => shas.into_iter().map(|sha| (sha, Err(Absence::Throttled))).collect(),
                    false => Session::new(self, &url)?.fetch(&shas)?,
                };
                if found.values().any(|it| *it == Err(Absence::Throttled)) {
                    throttling().insert(host_of(&url).to_owned());
                }
                let found: Vec<_> =
                    found.into_iter().map(|(sha, found)| ((url.clone(), sha), found)).collect();
                done(&found)?;
                all.extend(found);
            }
            Ok(all)
        };
        let finished: Vec<Result<Vec<_>>> = std::thread::scope(|scope| {
            let workers: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
            workers
                .into_iter()
                .map(|it| it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .collect()
        });
        Ok(finished.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }
}
