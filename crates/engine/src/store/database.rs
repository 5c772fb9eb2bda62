//! A versioned SQLite file. It is in WAL mode, so it can be read during a build.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use rusqlite::config::DbConfig::SQLITE_DBCONFIG_RESET_DATABASE;
use rusqlite::{Connection, ErrorCode};

use oraclebuild_core::error::{Error, Kind, OnFile, Result};

#[derive(Clone, Copy)]
pub struct Schema {
    pub file: &'static str,
    /// What a message calls the format.
    pub format_name: &'static str,
    pub format: i64,
    pub tables: &'static str,
    /// Whether a commit must survive a power cut. A database that need not is emptied when it is
    /// damaged.
    pub is_durable: bool,
    /// What to do when the file cannot be used.
    pub advice: &'static str,
}

pub struct Database {
    path: PathBuf,
    schema: Schema,
    connection: Mutex<Connection>,
}

/// Whether the error means that the file is corrupt, and not that the disk failed or another
/// process holds a lock.
fn is_damage(cause: &rusqlite::Error) -> bool {
    use ErrorCode::{ConstraintViolation, DatabaseCorrupt, NotADatabase, Unknown};
    let code = cause.sqlite_error_code();
    code.is_none_or(|it| {
        matches!(it, DatabaseCorrupt | NotADatabase | ConstraintViolation | Unknown)
    })
}

fn create_tables(db: &Connection, Schema { tables, format, .. }: &Schema) -> rusqlite::Result<()> {
    db.pragma_update(None, "journal_mode", "WAL")?;
    db.execute_batch(&format!("BEGIN; {tables} PRAGMA user_version = {format}; COMMIT;"))
}

/// Empties the database without replacing its file, since other processes may have it open.
fn empty(db: &Connection, schema: &Schema) -> rusqlite::Result<()> {
    db.flush_prepared_statement_cache();
    db.set_db_config(SQLITE_DBCONFIG_RESET_DATABASE, true)?;
    let emptied = db.execute_batch("VACUUM");
    db.set_db_config(SQLITE_DBCONFIG_RESET_DATABASE, false)?;
    emptied.and_then(|()| create_tables(db, schema))
}

/// Copies the database with its log, if there is one. The copy can be written.
pub fn copy(from: &Path, to: &Path, schema: &Schema) -> Result<()> {
    for name in [schema.file.into(), format!("{}-wal", schema.file)] {
        let (source, copy) = (from.join(&name), to.join(&name));
        if let Ok(mut file) = std::fs::File::open(&source) {
            std::fs::File::create(copy)
                .and_then(|mut it| std::io::copy(&mut file, &mut it))
                .on_file("copy", &source)?;
        }
    }
    Ok(())
}

impl Database {
    pub fn open(folder: &Path, schema: &Schema) -> Result<Self> {
        let Schema { file, format_name, format, is_durable, .. } = *schema;
        // SQLite does not wait for other processes while it switches a new file to WAL mode, so
        // they take turns here.
        let turn = std::fs::File::open(folder).on_file("open the cache", folder)?;
        turn.lock().on_file("lock", folder)?;

        let path = folder.join(file);
        let connection = Mutex::new(Connection::open(&path).on_file("open the cache", &path)?);
        let database = Self { path, schema: *schema, connection };
        let found: i64 = database.with_repair(|db| {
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
            let count = "SELECT count(*) FROM sqlite_schema";
            if found == 0
                && database.with(|db| db.query_row(count, [], |row| row.get::<_, i64>(0)))? > 0
            {
                return Err(Error::usage(format!(
                    "{} is another program's database",
                    database.path.display()
                ))
                .hint("choose another folder with --cache"));
            }
            // Each later format only adds tables, so this also migrates an earlier one.
            database.with_repair(|db| create_tables(db, schema))?;
        }
        Ok(database)
    }

    #[cfg(test)]
    pub fn in_memory(schema: &Schema) -> Result<Self> {
        let connection = Mutex::new(Connection::open_in_memory().map_err(Error::failed)?);
        let database = Self { path: schema.file.into(), schema: *schema, connection };
        database.with(|db| create_tables(db, schema)).map(|()| database)
    }

    pub fn with<T>(&self, query: impl FnOnce(&mut Connection) -> rusqlite::Result<T>) -> Result<T> {
        let mut connection = self.connection.lock().unwrap_or_else(PoisonError::into_inner);
        let result = query(&mut connection);
        let is_emptied = !self.schema.is_durable
            && result.as_ref().is_err_and(is_damage)
            && empty(&connection, &self.schema).is_ok();
        result.on_file("use", &self.path).map_err(|error| match is_emptied {
            true => Error { kind: Kind::Damaged, ..error }
                .hint("it was emptied, and the next run fills it"),
            false => error.hint(self.schema.advice),
        })
    }

    /// Like `with`, but runs the query again if the file was damaged and has been emptied.
    pub fn with_repair<T>(
        &self,
        query: impl Fn(&mut Connection) -> rusqlite::Result<T>,
    ) -> Result<T> {
        match self.with(&query) {
            Err(error) if error.kind == Kind::Damaged => self.with(query),
            result => result,
        }
    }

    /// Runs SQLite's integrity check, which reads every page.
    pub fn check(&self) -> Result<()> {
        self.with(|db| {
            let verdict: String =
                db.query_row("PRAGMA integrity_check(1)", [], |row| row.get(0))?;
            let corrupt = rusqlite::ffi::Error::new(rusqlite::ffi::SQLITE_CORRUPT);
            if verdict == "ok" {
                Ok(())
            } else {
                Err(rusqlite::Error::SqliteFailure(corrupt, Some(verdict)))
            }
        })
    }
}
