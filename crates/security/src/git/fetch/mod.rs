//! Single commits from many servers. Each repository has a folder of packs in the cache, which hold
//! the commits asked for, their parents, their trees and the files that they change.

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

/// A repository's URL, and a commit's id or the start of one.
pub type Wanted = (String, String);
pub type Found = Result<Id, Absence>;

pub struct Fetcher<'a> {
    pub cache: &'a Path,
    /// For unfinished work, on the same disk.
    pub scratch: &'a Path,
    /// Starts of URLs, each with the folder or bundle that stands in for it.
    pub mirrors: &'a [(String, PathBuf)],
    /// Only mirrors, and what git's `insteadOf` makes local, are read.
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

/// A reader of all that has been fetched from these repositories.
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
    /// What must yet be fetched for this commit's patch; a tree's content shows once the tree is here.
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
    /// Whether the repository's server will not even list it.
    pub fn is_refused(&self, url: &str) -> Result<bool> {
        Session::new(self, url)?.is_refused()
    }

    /// Goes to several repositories at once, and to each just once. `done` is told of each as it ends.
    pub fn fetch(
        &self,
        wanted: impl IntoIterator<Item = Wanted>,
        done: impl Fn(&[(Wanted, Found)]) -> Result<()> + Sync,
    ) -> Result<HashMap<Wanted, Found>> {
        // Spellings of one URL share a folder, and so take turns.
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
                // A host may ban a client that goes on asking.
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
