//! Finds the objects that a partial clone lacks, and fetches them in bulk.

use std::collections::BTreeSet;
use std::sync::PoisonError;

use super::objects::Id;
use rayon::prelude::*;

use super::access::Access;
use super::objects::{Database, Fault, Objects};
use super::repository::Repository;
use oraclebuild_core::error::{Result, counted};

/// Fetching takes several rounds: commits, then trees, then blobs. Some servers send trees only one
/// level at a time.
const MAX_ROUNDS: usize = 64;

const IDS_PER_FETCH: usize = 50_000;

impl Repository {
    /// Fetches the trees that these commits' changes need, and the blobs of the `wanted` paths.
    pub fn complete(
        &self,
        commits: &[Id],
        wanted: &(dyn Fn(&[u8]) -> bool + Sync),
        access: &Access<'_>,
    ) -> Result<()> {
        let blobs = |objects: &mut Objects, commit: &Id| {
            let changes = objects.changes(commit)?;
            Ok(changes.iter().filter(|it| wanted(&it.path)).flat_map(|it| it.blobs()).collect())
        };
        self.fetch_needed(commits, &blobs, access)
    }

    /// Fetches the objects that `needed` returns for each commit, and any that it reports as
    /// missing.
    pub fn fetch_needed(
        &self,
        commits: &[Id],
        needed: &(impl Fn(&mut Objects, &Id) -> Result<Vec<Id>, Fault> + Sync),
        access: &Access<'_>,
    ) -> Result<()> {
        let Some(promisor) = self.promisor.as_ref().filter(|_| !access.offline) else {
            return Ok(());
        };
        let lacking = |objects: &mut Objects, commit: &Id| match needed(objects, commit) {
            Ok(ids) => ids.into_iter().filter(|id| !objects.has(id)).collect(),
            Err(Fault::Missing(ids)) => ids,
            Err(_) => Vec::new(),
        };
        let mut asked = BTreeSet::new();
        for _ in 0..MAX_ROUNDS {
            let mut missing: Vec<Id> =
                commits.par_iter().map_init(|| self.objects(), lacking).flatten_iter().collect();
            missing.retain(|id| asked.insert(*id));
            if missing.is_empty() {
                break;
            }
            (access.note)(&format!(
                "fetching {} that the partial clone lacks",
                counted(missing.len(), "object")
            ));
            missing.chunks(IDS_PER_FETCH).try_for_each(|ids| promisor.fetch(&self.folder, ids))?;
            let database = Database::open(&promisor.folder.join("objects"), self.hash)?;
            *promisor.database.lock().unwrap_or_else(PoisonError::into_inner) = database;
        }
        Ok(())
    }
}
