//! File helpers: digests, cached so that an unchanged file is not read again; listing; deleting.

use std::fs::File;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use rusqlite::{OptionalExtension, params};
use std::fs;
use std::io::ErrorKind;
use walkdir::WalkDir;

use super::Store;
use oraclebuild_core::error::{OnFile, Result};
use oraclebuild_core::stamp::Stamp;
use oraclebuild_core::table::Digest;

pub fn hash_file(path: &Path) -> Result<Digest> {
    let file = File::open(path).on_file("read", path)?;
    Ok(blake3::Hasher::new().update_reader(file).on_file("read", path)?.finalize().into())
}

/// The file's sha256 in hex, which users can check with standard tools.
pub fn sha256_file(path: &Path) -> Result<String> {
    File::open(path).and_then(Digest::sha256_of).map(String::from).on_file("read", path)
}

impl Store {
    /// The file's digest, and the stamp that it had then.
    pub fn file_digest(&self, path: &Path) -> Result<(Digest, Stamp)> {
        self.file_digests(&[path.into()]).map(|mut only| only.remove(0))
    }

    /// `file_digest` for many files, with all lookups in one index transaction.
    pub fn file_digests(&self, paths: &[PathBuf]) -> Result<Vec<(Digest, Stamp)>> {
        let here = std::env::current_dir().unwrap_or_default();
        let state = |path: &PathBuf| {
            Ok((Stamp::of(path)?, std::path::absolute(here.join(path)).on_file("read", path)?))
        };
        let states = paths.iter().map(state).collect::<Result<Vec<_>>>()?;
        let known: Vec<Option<Digest>> = self.index.with_repair(|db| {
            let db = db.transaction()?;
            let mut query =
                db.prepare_cached("SELECT digest FROM files WHERE path = ? AND stamp = ?")?;
            let find = |(stamp, name): &(Stamp, PathBuf)| {
                let name = name.as_os_str().as_encoded_bytes();
                query
                    .query_row(params![name, stamp.to_string()], |row| row.get(0).map(Digest))
                    .optional()
            };
            states.iter().map(find).collect()
        })?;
        let has_many_to_read = known.iter().filter(|it| it.is_none()).count() > 1;
        let files = (paths, states, known).into_par_iter();
        let files = files.with_min_len(if has_many_to_read { 1 } else { usize::MAX });
        files
            .map(|(path, (stamp, name), known)| {
                Ok((known.map_or_else(|| self.learn_digest(path, &name, &stamp), Ok)?, stamp))
            })
            .collect()
    }

    fn learn_digest(&self, path: &Path, name: &Path, stamp: &Stamp) -> Result<Digest> {
        let (settled, name) = (stamp.settle(), name.as_os_str().as_encoded_bytes());
        let digest = hash_file(path)?;
        stamp.ensure_unchanged(path)?;
        if settled {
            self.index.with_repair(|db| {
                (db.prepare_cached("INSERT OR REPLACE INTO files VALUES (?, ?, ?)")?)
                    .execute(params![name, stamp.to_string(), digest.0])
            })?;
        }
        Ok(digest)
    }
}

/// Each file under a folder, with its size. Empty if the folder does not exist.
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

pub(super) fn remove_if_there(path: &Path) -> Result<()> {
    let gone = |it: std::io::Error| if it.kind() == ErrorKind::NotFound { Ok(()) } else { Err(it) };
    fs::remove_file(path).or_else(gone).on_file("delete", path)
}
