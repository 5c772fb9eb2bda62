//! Digests of the user's files, without reading one that has not changed.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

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

impl Store {
    /// The file's digest, and the stamp that it had then.
    pub fn file_digest(&self, path: &Path) -> Result<(Digest, Stamp)> {
        let stamp = Stamp::of(path)?;
        let name = std::path::absolute(path).on_file("read", path)?;
        let name = name.as_os_str().as_encoded_bytes();
        let known = self.index.with_repair(|db| {
            (db.prepare_cached("SELECT digest FROM files WHERE path = ? AND stamp = ?")?)
                .query_row(params![name, stamp.text], |row| row.get(0).map(Digest))
                .optional()
        })?;
        if let Some(digest) = known {
            return Ok((digest, stamp));
        }
        let settled = stamp.settle();
        let digest = hash_file(path)?;
        stamp.ensure_unchanged(path)?;
        if settled {
            self.index.with_repair(|db| {
                (db.prepare_cached("INSERT OR REPLACE INTO files VALUES (?, ?, ?)")?)
                    .execute(params![name, stamp.text, digest.0])
            })?;
        }
        Ok((digest, stamp))
    }
}
