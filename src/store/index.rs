//! The SQLite index. It is in WAL mode, so it can be read during a build.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use rusqlite::{Connection, OptionalExtension, params};

use super::Store;
use crate::error::{Error, OnFile, Result};
use crate::table::Digest;

const FORMAT: i64 = 1;

const TABLES: &str = "
    CREATE TABLE IF NOT EXISTS results (key BLOB PRIMARY KEY, value BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS builds (pipeline BLOB PRIMARY KEY, manifest BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS files (path BLOB PRIMARY KEY, stamp TEXT NOT NULL, digest BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS packed (
        digest BLOB PRIMARY KEY, pack BLOB NOT NULL, start INTEGER NOT NULL, length INTEGER NOT NULL
    );";

pub struct Index {
    path: PathBuf,
    connection: Mutex<Connection>,
}

impl Index {
    pub fn open(path: &Path) -> Result<Self> {
        // SQLite does not wait for a rival while it switches a new file to WAL mode.
        let folder = path.parent().unwrap_or(path);
        let turn = std::fs::File::open(folder).on_file("open the cache", folder)?;
        turn.lock().on_file("lock", folder)?;

        let connection = Mutex::new(Connection::open(path).on_file("open the cache", path)?);
        let index = Self { path: path.into(), connection };
        let format: i64 = index.with(|db| {
            db.busy_timeout(Duration::from_secs(60))?;
            db.pragma_update(None, "synchronous", "NORMAL")?;
            db.pragma_query_value(None, "user_version", |row| row.get(0))
        })?;
        if format > FORMAT {
            let folder = folder.display();
            return Err(Error::failed(format!(
                "the cache {folder} has store format {format}, and this version reads format {FORMAT}"
            ))
            .hint("upgrade oraclebuild, or choose another folder with --cache"));
        }
        if format < FORMAT {
            index.with(|db| {
                db.pragma_update(None, "journal_mode", "WAL")?;
                db.execute_batch(&format!(
                    "BEGIN; {TABLES} PRAGMA user_version = {FORMAT}; COMMIT;"
                ))
            })?;
        }
        Ok(index)
    }

    pub fn with<T>(&self, query: impl FnOnce(&mut Connection) -> rusqlite::Result<T>) -> Result<T> {
        let mut connection = self.connection.lock().unwrap_or_else(PoisonError::into_inner);
        query(&mut connection).on_file("use the cache index", &self.path).map_err(|error| {
            error.hint(
                "check the disk; a damaged index can be deleted, and the next run rebuilds it",
            )
        })
    }
}

impl Store {
    /// What was remembered under `key`.
    pub fn recall(&self, key: &Digest) -> Result<Option<Vec<u8>>> {
        self.index.with(|db| {
            let mut query = db.prepare_cached("SELECT value FROM results WHERE key = ?")?;
            query.query_row([key.0], |row| row.get(0)).optional()
        })
    }

    pub fn remember(&self, key: &Digest, value: &[u8]) -> Result<()> {
        self.index.with(|db| {
            let mut query = db.prepare_cached("INSERT OR REPLACE INTO results VALUES (?, ?)")?;
            query.execute(params![key.0, value]).map(drop)
        })
    }

    pub fn last_build(&self, pipeline: &Path) -> Result<Option<Digest>> {
        let name = self.pipeline_name(pipeline);
        self.index.with(|db| {
            let query = "SELECT manifest FROM builds WHERE pipeline = ?";
            db.query_row(query, [name], |row| row.get(0).map(Digest)).optional()
        })
    }

    pub fn set_last_build(&self, pipeline: &Path, manifest: &Digest) -> Result<()> {
        let row = params![self.pipeline_name(pipeline), manifest.0];
        self.index
            .with(|db| db.execute("INSERT OR REPLACE INTO builds VALUES (?, ?)", row).map(drop))
    }

    /// The pipeline's path from the cache, so that a project can be moved with its cache.
    fn pipeline_name(&self, pipeline: &Path) -> Vec<u8> {
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.into());
        let (cache, pipeline) = (real(&self.root), real(pipeline));
        let shared = cache.iter().zip(&pipeline).take_while(|(a, b)| a == b).count();
        let up = cache.iter().skip(shared).map(|_| "..".as_ref());
        let name: PathBuf = up.chain(pipeline.iter().skip(shared)).collect();
        name.into_os_string().into_encoded_bytes()
    }
}
