//! The index: results by cache key, where each object lies, and each pipeline's last build. A run
//! can build all of it again.

use std::path::{Path, PathBuf};

use rusqlite::{Connection, OptionalExtension, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Store;
use super::compression::{compress, decompress};
use super::database::Schema;
use oraclebuild_core::error::{Error, Result};
use oraclebuild_core::table::{Digest, Encoder};

pub const SCHEMA: Schema = Schema {
    file: "index.sqlite",
    format_name: "store",
    format: 2,
    tables: "
    CREATE TABLE IF NOT EXISTS results (key BLOB PRIMARY KEY, value BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS builds (pipeline BLOB PRIMARY KEY, manifest BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS files (path BLOB PRIMARY KEY, stamp TEXT NOT NULL, digest BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS packed (
        digest BLOB PRIMARY KEY, pack BLOB NOT NULL, start INTEGER NOT NULL, length INTEGER NOT NULL
    );
    CREATE TABLE IF NOT EXISTS objects (
        digest BLOB PRIMARY KEY, segment INTEGER NOT NULL, start INTEGER NOT NULL, length INTEGER NOT NULL
    ) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS scanned (done INTEGER PRIMARY KEY);",
    is_durable: false,
    advice: "check the disk; a damaged index can be deleted, and the next run rebuilds it",
};

/// Each pipeline has one last build of each kind.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    Full,
    Trial,
}

const SEAL_BYTES: usize = 8;
/// The prefix of a derived entry. It is not a valid number in the canonical encoding, so no result
/// starts with it.
pub(super) const DERIVED: [u8; 10] = [0xff; 10];

/// A checksum that ends each value, because SQLite does not notice a changed byte within one.
fn seal(key: &Digest, value: &[u8]) -> Vec<u8> {
    let mut hasher = blake3::Hasher::new();
    hasher.update(&Encoder::default().digest(key).count(value.len()).0).update(value);
    hasher.finalize().as_bytes()[..SEAL_BYTES].into()
}

fn sealed(key: &Digest) -> [u8; 32] {
    key.0.map(|byte| !byte)
}

/// The value without its seal, or `None` if it is damaged.
fn unseal(key: &Digest, mut value: Vec<u8>) -> Option<Vec<u8>> {
    let found = value.split_off(value.len().saturating_sub(SEAL_BYTES));
    (found == seal(key, &value)).then_some(value)
}

fn value_under(db: &Connection, key: [u8; 32]) -> rusqlite::Result<Option<Vec<u8>>> {
    db.prepare_cached("SELECT value FROM results WHERE key = ?")?
        .query_row([key], |row| row.get(0))
        .optional()
}

impl Store {
    /// What was remembered under `key`.
    pub fn recall(&self, key: &Digest) -> Result<Option<Vec<u8>>> {
        self.index.with_repair(|db| {
            // The first release stored values with no seal, under the key itself.
            match value_under(db, sealed(key))? {
                Some(value) => Ok(unseal(key, value)),
                None => value_under(db, key.0),
            }
        })
    }

    pub fn remember(&self, key: &Digest, value: &[u8]) -> Result<()> {
        self.index.with_repair(|db| {
            let mut query = db.prepare_cached("INSERT OR REPLACE INTO results VALUES (?, ?)")?;
            query.execute(params![sealed(key), [value, &seal(key, value)].concat()]).map(drop)
        })
    }

    pub fn recall_json<T: DeserializeOwned>(&self, key: &Digest) -> Result<Option<T>> {
        Ok(self.recall(key)?.and_then(|it| serde_json::from_slice(&it).ok()))
    }

    pub fn remember_json(&self, key: &Digest, value: &impl Serialize) -> Result<()> {
        self.remember(key, &serde_json::to_vec(value).map_err(Error::failed)?)
    }

    /// Derived entries have no stable format, so their keys include the program's build id.
    fn derived_key(&self, key: &Digest) -> Digest {
        Encoder::default().bytes(self.layout.build_id).digest(key).finish()
    }

    /// A derived entry only saves time. It can be computed again, and `gc` and `fsck` drop them
    /// all.
    pub fn recall_derived(&self, key: &Digest) -> Result<Option<Vec<u8>>> {
        Ok(self.recall_derived_all(&[*key])?.pop().flatten())
    }

    /// The same for many keys, in one transaction.
    pub fn recall_derived_all(&self, keys: &[Digest]) -> Result<Vec<Option<Vec<u8>>>> {
        if keys.is_empty() {
            return Ok(Vec::new());
        }
        let keys: Vec<Digest> = keys.iter().map(|it| self.derived_key(it)).collect();
        let stored: Vec<Option<Vec<u8>>> = self.index.with_repair(|db| {
            let db = db.transaction()?;
            keys.iter().map(|key| value_under(&db, sealed(key))).collect()
        })?;
        let open = |(key, value): (&Digest, Option<Vec<u8>>)| {
            decompress(unseal(key, value?)?.strip_prefix(&DERIVED)?)
        };
        Ok(keys.iter().zip(stored).map(open).collect())
    }

    pub fn remember_derived(&self, key: &Digest, value: &[u8]) -> Result<()> {
        let value = [&DERIVED[..], &compress(value).map_err(Error::failed)?].concat();
        self.remember(&self.derived_key(key), &value)
    }

    pub fn last_build(&self, pipeline: &Path, extent: Extent) -> Result<Option<Digest>> {
        let name = self.build_name(pipeline, extent);
        self.index.with_repair(|db| {
            let query = "SELECT manifest FROM builds WHERE pipeline = ?";
            db.query_row(query, [&name], |row| row.get(0).map(Digest)).optional()
        })
    }

    pub fn set_last_build(&self, pipeline: &Path, extent: Extent, manifest: &Digest) -> Result<()> {
        // After any write, SQLite syncs when it closes. A run with nothing stale should not pay for
        // that.
        if self.last_build(pipeline, extent)? == Some(*manifest) {
            return Ok(());
        }
        let row = params![self.build_name(pipeline, extent), manifest.0];
        self.index
            .with(|db| db.execute("INSERT OR REPLACE INTO builds VALUES (?, ?)", row).map(drop))
    }

    /// The name of a pipeline's last build. It is the pipeline's path relative to the cache, so a
    /// project can be moved together with its cache.
    fn build_name(&self, pipeline: &Path, extent: Extent) -> Vec<u8> {
        let (cache, pipeline) = (super::real(&self.layout.cache()), super::real(pipeline));
        let shared = cache.iter().zip(&pipeline).take_while(|(a, b)| a == b).count();
        let up = cache.iter().skip(shared).map(|_| "..".as_ref());
        let name: PathBuf = up.chain(pipeline.iter().skip(shared)).collect();
        let suffix: &[u8] = if extent == Extent::Trial { b"\0trial" } else { b"" };
        [name.as_os_str().as_encoded_bytes(), suffix].concat()
    }
}
