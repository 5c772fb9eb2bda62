//! A versioned SQLite file. It is in WAL mode, so it can be read during a build.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use rusqlite::Connection;

use crate::error::{Error, OnFile, Result};

pub struct Layout {
    pub file: &'static str,
    /// What a message calls the format.
    pub format_name: &'static str,
    pub format: i64,
    pub tables: &'static str,
    /// Whether a commit outlasts a power cut.
    pub is_durable: bool,
    /// What to do when the file cannot be used.
    pub advice: &'static str,
}

pub struct Database {
    path: PathBuf,
    advice: &'static str,
    connection: Mutex<Connection>,
}

impl Database {
    pub fn open(folder: &Path, layout: &Layout) -> Result<Self> {
        let Layout { file, format_name, format, tables, is_durable, advice } = *layout;
        // SQLite does not wait for a rival while it switches a new file to WAL mode.
        let turn = std::fs::File::open(folder).on_file("open the cache", folder)?;
        turn.lock().on_file("lock", folder)?;

        let path = folder.join(file);
        let connection = Mutex::new(Connection::open(&path).on_file("open the cache", &path)?);
        let database = Self { path, advice, connection };
        let found: i64 = database.with(|db| {
            db.busy_timeout(Duration::from_secs(60))?;
            db.pragma_update(None, "synchronous", if is_durable { "FULL" } else { "NORMAL" })?;
            db.pragma_update(None, "fullfsync", is_durable)?;
            db.pragma_query_value(None, "user_version", |row| row.get(0))
        })?;
        if found > format {
            let folder = folder.display();
            return Err(Error::failed(format!(
                "the cache {folder} has {format_name} format {found}, and this version reads format {format}"
            ))
            .hint("upgrade oraclebuild, or choose another folder with --cache"));
        }
        if found < format {
            database.with(|db| {
                db.pragma_update(None, "journal_mode", "WAL")?;
                db.execute_batch(&format!(
                    "BEGIN; {tables} PRAGMA user_version = {format}; COMMIT;"
                ))
            })?;
        }
        Ok(database)
    }

    pub fn with<T>(&self, query: impl FnOnce(&mut Connection) -> rusqlite::Result<T>) -> Result<T> {
        let mut connection = self.connection.lock().unwrap_or_else(PoisonError::into_inner);
        query(&mut connection).on_file("use", &self.path).map_err(|error| error.hint(self.advice))
    }
}
