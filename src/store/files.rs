//! Digests of the user's files, without reading one that has not changed.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rayon::prelude::*;
use rusqlite::{OptionalExtension, params};

use super::Store;
use crate::error::{Error, OnFile, Result};
use crate::table::Digest;

/// What the file system knows of a file's state. It includes the change time, which no program
/// can set back, so an edit that keeps the size and the modification time still shows.
#[derive(PartialEq)]
pub struct Stamp {
    text: String,
    changed: Duration,
}

impl std::fmt::Display for Stamp {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.text)
    }
}

impl Stamp {
    pub fn of(path: &Path) -> Result<Self> {
        let file = fs::metadata(path).on_file("read", path)?;
        if !file.is_file() {
            return Err("it is not a regular file").on_file("read", path);
        }
        let changed = Duration::new(file.ctime().max(0) as u64, file.ctime_nsec() as u32);
        let state = (file.dev(), file.ino(), file.len(), file.mtime(), file.mtime_nsec(), changed);
        Ok(Self { text: format!("{state:?}"), changed })
    }

    pub fn ensure_unchanged(&self, path: &Path) -> Result<()> {
        if Self::of(path)? == *self {
            return Ok(());
        }
        Err(Error::failed(format!("{} changed while it was being read", path.display()))
            .hint("run again once it is written"))
    }

    /// Whether a further edit is sure to get another change time. Within one tick of the file
    /// system's clock it may not; a short tick is waited out.
    fn settle(&self) -> bool {
        let fine = self.changed.subsec_nanos() != 0;
        let tick = Duration::from_millis(if fine { 20 } else { 2000 });
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let wait = (self.changed + tick).saturating_sub(now);
        let short = wait <= Duration::from_millis(20);
        if short {
            std::thread::sleep(wait);
        }
        short
    }
}

pub fn hash_file(path: &Path) -> Result<Digest> {
    let file = File::open(path).on_file("read", path)?;
    Ok(blake3::Hasher::new().update_reader(file).on_file("read", path)?.finalize().into())
}

/// In hex, for those who check a file with their own tools.
pub fn sha256_file(path: &Path) -> Result<String> {
    File::open(path).and_then(Digest::sha256_of).map(String::from).on_file("read", path)
}

impl Store {
    /// The file's digest, and the stamp that it had then.
    pub fn file_digest(&self, path: &Path) -> Result<(Digest, Stamp)> {
        self.file_digests(&[path.into()]).map(|mut only| only.remove(0))
    }

    /// The same for each of many, with one look at the index.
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
                query.query_row(params![name, stamp.text], |row| row.get(0).map(Digest)).optional()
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
                    .execute(params![name, stamp.text, digest.0])
            })?;
        }
        Ok(digest)
    }
}
