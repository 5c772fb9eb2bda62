//! What `gc`, `fsck` and pins need of the store: lists of what it holds, and dropping.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::Serialize;
use walkdir::WalkDir;

use super::Store;
use crate::error::{Kind, OnFile, Result};
use crate::table::Digest;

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

/// Each file beneath a folder that need not exist, with its size.
pub(super) fn files_in(folder: &Path) -> Result<Vec<(PathBuf, u64)>> {
    let mut files = Vec::new();
    for entry in WalkDir::new(folder).into_iter().filter(|_| folder.exists()) {
        let entry = entry.on_file("list", folder)?;
        if entry.file_type().is_file() {
            files.push((entry.path().to_owned(), entry.metadata().on_file("list", folder)?.len()));
        }
    }
    Ok(files)
}

impl Store {
    /// Each object, and its size on disk.
    pub fn object_list(&self) -> Result<Vec<(Digest, u64)>> {
        let named = |(path, bytes): (PathBuf, u64)| {
            let name =
                format!("{}{}", path.parent()?.file_name()?.to_str()?, path.file_name()?.to_str()?);
            Some((name.try_into().ok()?, bytes))
        };
        Ok(files_in(&self.root.join("objects"))?.into_iter().filter_map(named).collect())
    }

    pub fn remove(&self, digest: &Digest) -> Result<()> {
        let path = self.object_path(digest);
        fs::remove_file(&path)
            .or_else(|it| if it.kind() == ErrorKind::NotFound { Ok(()) } else { Err(it) })
            .on_file("delete", &path)
    }

    /// Makes objects outlast a power cut, which those that can be built again need not.
    pub fn sync<'a>(&self, digests: impl IntoIterator<Item = &'a Digest>) -> Result<()> {
        let files: Vec<PathBuf> = digests.into_iter().map(|it| self.object_path(it)).collect();
        let folders: HashSet<&Path> =
            files.iter().flat_map(|it| it.ancestors().skip(1).take(3)).collect();
        let mut paths = files.iter().map(PathBuf::as_path).chain(folders);
        paths.try_for_each(|path| {
            File::open(path).and_then(|it| it.sync_all()).on_file("sync", path)
        })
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
                        .filter(|it| it.1.starts_with(&super::index::AID) || !keep(&it.1))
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

    pub fn retain_packed(&self, keep: impl Fn(&Digest) -> bool) -> Result<()> {
        let lost: Vec<String> =
            self.packs()?.iter().filter(|it| !keep(it)).map(|it| format!("x'{it}'")).collect();
        self.index.with(|db| {
            db.execute(&format!("DELETE FROM packed WHERE pack IN ({})", lost.join(",")), [])
                .map(drop)
        })
    }

    /// Adds up the files in one of the cache's folders, and deletes them if `is_real`.
    pub fn drop_folder(&self, name: &str, is_real: bool, amount: &mut Amount) -> Result<()> {
        let folder = self.root.join(name);
        files_in(&folder)?.iter().for_each(|it| amount.add(it.1));
        if is_real && folder.exists() {
            // Half a folder would pass for a whole one.
            let aside = self.scratch().join(name);
            fs::rename(&folder, &aside)
                .and_then(|()| fs::remove_dir_all(&aside))
                .on_file("delete", &folder)?;
        }
        Ok(())
    }

    /// Drops all that was built, and keeps what was fetched.
    pub fn keep_only_sources(&self) -> Result<()> {
        for folder in ["objects", "witness-logs"] {
            self.drop_folder(folder, true, &mut Amount::default())?;
        }
        self.retain_results(|_| false).and_then(|()| self.retain_packed(|_| false))
    }

    /// Empties a damaged index, and says whether it did. Damaged records are an error.
    pub fn check_databases(&self) -> Result<bool> {
        self.records()?.check()?;
        match self.index.check() {
            Err(error) if error.kind == Kind::Damaged => Ok(true),
            checked => checked.map(|()| false),
        }
    }

    pub fn compact(&self) -> Result<()> {
        self.index.with(|db| db.execute_batch("VACUUM"))
    }
}
