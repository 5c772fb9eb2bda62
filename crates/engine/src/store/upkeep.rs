//! Listing, checking and deleting the store's contents, for `gc`, `fsck` and workers.

use std::collections::HashSet;
use std::fs;

use serde::Serialize;

use super::Store;
use super::files::{files_in, remove_if_there};
use oraclebuild_core::error::{Kind, OnFile, Result};
use oraclebuild_core::table::Digest;

#[derive(Default, Serialize)]
pub struct Amount {
    pub count: usize,
    pub bytes: u64,
}

impl Amount {
    pub fn add(&mut self, bytes: u64) {
        (self.count, self.bytes) = (self.count + 1, self.bytes + bytes);
    }
}

/// Whether `tempfile` made this name.
pub(super) fn is_temporary(name: &str) -> bool {
    name.strip_prefix(".tmp")
        .is_some_and(|it| it.len() == 6 && it.bytes().all(|it| it.is_ascii_alphanumeric()))
}

/// A folder of the cache that ops fill for themselves.
pub struct CacheFolder {
    pub name: &'static str,
    pub contents: Contents,
    /// Whether an entry with this name belongs to the ops. With `--cache`, the folder may also hold
    /// the user's files.
    pub is_own: fn(&str) -> bool,
}

/// What a cache folder holds, which decides what empties it.
#[derive(Clone, Copy, PartialEq)]
pub enum Contents {
    /// Files whose server keeps no old versions. `gc --records` drops them.
    Downloads,
    /// Copies that can be fetched again. `gc --clones` drops them.
    Clones,
    /// Output of programs. A worker drops it after each task.
    Logs,
}

impl Store {
    /// Adds the pinned output files that are not in `kept` to `amount`, and deletes them if
    /// `is_real`.
    pub fn drop_outputs(
        &self,
        kept: &HashSet<Digest>,
        is_real: bool,
        amount: &mut Amount,
    ) -> Result<()> {
        for folder in self.own_folders() {
            for (path, bytes) in files_in(&folder.join(super::outputs::FOLDER))? {
                let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
                if Digest::try_from(name).is_ok_and(|it| !kept.contains(&it)) {
                    amount.add(bytes);
                    is_real.then(|| remove_if_there(&path)).transpose()?;
                }
            }
        }
        Ok(())
    }

    pub fn last_builds(&self) -> Result<Vec<Digest>> {
        self.index.with(|db| {
            db.prepare("SELECT manifest FROM builds")?
                .query_map([], |row| row.get(0).map(Digest))?
                .collect()
        })
    }

    pub fn retain_results(&self, keep: impl Fn(&[u8]) -> bool) -> Result<()> {
        self.index.with(|db| {
            let db = db.transaction()?;
            let mut lost: Vec<[u8; 32]> = Vec::new();
            for row in db
                .prepare("SELECT key, value FROM results")?
                .query_map([], |row| <([u8; 32], Vec<u8>)>::try_from(row))?
            {
                lost.extend(
                    Some(row?)
                        .filter(|it| it.1.starts_with(&super::index::DERIVED) || !keep(&it.1))
                        .map(|it| it.0),
                );
            }
            lost.iter().try_for_each(|key| {
                db.prepare_cached("DELETE FROM results WHERE key = ?")?.execute([key]).map(drop)
            })?;
            db.commit()
        })
    }

    pub fn packs(&self) -> Result<Vec<Digest>> {
        self.index.with(|db| {
            db.prepare("SELECT DISTINCT pack FROM packed")?
                .query_map([], |row| row.get(0).map(Digest))?
                .collect()
        })
    }

    pub fn retain_blobs(&self, keep: impl Fn(&Digest) -> bool) -> Result<()> {
        let lost: Vec<String> =
            self.packs()?.iter().filter(|it| !keep(it)).map(|it| format!("x'{it}'")).collect();
        self.index.with(|db| {
            db.execute(&format!("DELETE FROM packed WHERE pack IN ({})", lost.join(",")), [])
                .map(drop)
        })
    }

    /// Adds the ops' files in a cache folder to `amount`, and deletes them if `is_real`.
    pub fn drop_folder(
        &self,
        folder: &CacheFolder,
        is_real: bool,
        amount: &mut Amount,
    ) -> Result<()> {
        let CacheFolder { name, is_own, .. } = folder;
        let folder = self.root.join(name);
        let entries = folder.read_dir().into_iter().flatten().flatten();
        for entry in entries.filter(|it| is_own(&it.file_name().to_string_lossy())) {
            let path = entry.path();
            files_in(&path)?.iter().for_each(|it| amount.add(it.1));
            if is_real {
                // Move it aside first, since a half-deleted clone would look complete.
                let aside = tempfile::tempdir_in(self.scratch()).on_file("delete", &path)?;
                fs::rename(&path, aside.path().join(name))
                    .and_then(|()| aside.close())
                    .on_file("delete", &path)?;
            }
        }
        is_real.then(|| fs::remove_dir(&folder).ok());
        Ok(())
    }

    /// Drops all that was built, and keeps what was fetched.
    pub fn keep_only_sources(&self, folders: &[&CacheFolder]) -> Result<()> {
        self.retain_objects(|_| false)?;
        for folder in folders.iter().filter(|it| it.contents == Contents::Logs) {
            self.drop_folder(folder, true, &mut Amount::default())?;
        }
        self.retain_results(|_| false).and_then(|()| self.retain_blobs(|_| false))
    }

    /// Empties a damaged index, and says whether it did. Damaged records are an error.
    pub fn check_databases(&self) -> Result<bool> {
        self.has_records().then(|| self.records()?.check()).transpose()?;
        match self.index.check() {
            Err(error) if error.kind == Kind::Damaged => Ok(true),
            checked => checked.map(|()| false),
        }
    }

    pub fn compact(&self) -> Result<()> {
        self.index.with(|db| db.execute_batch("VACUUM"))
    }
}
