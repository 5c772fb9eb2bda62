//! Bookkeeping for records: who still needs each one, and what has been spent since a pipeline's
//! last finished build. It is stored durably in the records database, and is never pushed.

use std::collections::HashSet;
use std::path::Path;

use rusqlite::{Connection, OptionalExtension, Transaction, TransactionBehavior, params};

use super::Store;
use oraclebuild_core::error::Result;
use oraclebuild_core::table::Digest;

/// A database without these tables does not say which records an unfinished run bought, so all of
/// its records are held as unfinished.
const TABLES: &str = "
    CREATE TABLE holds (holder TEXT NOT NULL, record BLOB NOT NULL, PRIMARY KEY (holder, record)) WITHOUT ROWID;
    CREATE TABLE spending (
        pipeline TEXT NOT NULL, node TEXT NOT NULL, usd REAL NOT NULL, cap REAL, PRIMARY KEY (pipeline, node)
    );
    CREATE TABLE claims (subject TEXT PRIMARY KEY, claimant TEXT NOT NULL);
    INSERT INTO holds SELECT 'unfinished', id FROM records;";
const FOLDER: &str = "folder ";
const USUAL_OUT: &str = "out";

/// Why a record is kept.
#[derive(Clone)]
pub enum Holder {
    /// No build that wrote output files has used the record yet. A trial does not count.
    Unfinished,

    /// The files that a pipeline wrote in a folder depend on the record. Both names are from
    /// `Store::name_of`.
    Folder { folder: String, pipeline: String },
    /// This project bought or used the record, in a cache that several projects may share.
    Project(String),
}

impl Holder {
    fn name(&self) -> String {
        match self {
            Self::Unfinished => "unfinished".into(),

            Self::Folder { folder, pipeline } => format!("{FOLDER}{folder}\n{pipeline}"),
            Self::Project(name) => format!("project {name}"),
        }
    }
}

pub struct Spent {
    pub node: String,
    pub usd: f64,
    /// The budget at which a run stopped.
    pub cap: Option<f64>,
}

pub(super) fn add_tables(db: &mut Connection) -> rusqlite::Result<()> {
    // Query the schema, since the connection's cached copy misses tables that another process has
    // just added.
    let has_tables = |db: &Connection| {
        db.prepare("SELECT 1 FROM sqlite_schema WHERE name = 'holds'")?.exists([])
    };
    if has_tables(db)? {
        return Ok(());
    }
    let db = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
    if !has_tables(&db)? {
        db.execute_batch(TABLES)?;
    }
    db.commit()
}

pub(super) fn hold(db: &Transaction, holder: &Holder, record: &Digest) -> rusqlite::Result<()> {
    db.prepare_cached("INSERT OR IGNORE INTO holds VALUES (?, ?)")?
        .execute(params![holder.name(), record.0])
        .map(drop)
}

pub(super) fn add_spent(db: &Connection, pipeline: &str, spent: &Spent) -> rusqlite::Result<()> {
    let sql = "INSERT INTO spending VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET usd = usd + excluded.usd, cap = excluded.cap";
    db.prepare_cached(sql)?.execute(params![pipeline, spent.node, spent.usd, spent.cap]).map(drop)
}

impl Store {
    /// The holder that marks this project's records, if other projects may share the store.
    pub fn project_holder(&self) -> Option<Holder> {
        self.layout.cache.as_ref().map(|_| Holder::Project(self.name_of(&self.layout.project)))
    }

    /// Marks these records as used by a finished build. They replace all that `folder` held, and
    /// the `ended` holders release them.
    pub fn note_used(
        &self,
        records: &HashSet<Digest>,
        folder: Option<Holder>,
        ended: &[Holder],
    ) -> Result<()> {
        let holders: Vec<Holder> = folder.iter().cloned().chain(self.project_holder()).collect();
        self.records()?.with(|db| {
            let db = db.transaction()?;
            db.execute("DELETE FROM holds WHERE holder = ?", [folder.as_ref().map(Holder::name)])?;
            for record in records {
                holders.iter().try_for_each(|it| hold(&db, it, record))?;
                for holder in ended {
                    db.prepare_cached("DELETE FROM holds WHERE holder = ? AND record = ?")?
                        .execute(params![holder.name(), record.0])?;
                }
            }
            db.commit()
        })
    }

    pub fn held_by(&self, holder: &Holder) -> Result<HashSet<Digest>> {
        self.held_by_name(&holder.name())
    }

    fn held_by_name(&self, holder: &str) -> Result<HashSet<Digest>> {
        self.records()?.with(|db| {
            let mut query = db.prepare("SELECT record FROM holds WHERE holder = ?")?;
            query.query_map([holder], |row| row.get(0).map(Digest))?.collect()
        })
    }

    /// The records of unfinished runs, and those that the files in an output folder depend on.
    pub fn held_records(&self) -> Result<HashSet<Digest>> {
        let holders: Vec<String> = self.records()?.with(|db| {
            db.prepare("SELECT DISTINCT holder FROM holds")?
                .query_map([], |row| row.get(0))?
                .collect()
        })?;
        let has_files = |name: &str| {
            let folder = self.path_named(name);
            // If the folder's parent is gone too, it may have moved or be on an unmounted disk.
            let is_out_of_sight =
                Path::new(name).is_absolute() && folder.parent().is_some_and(|it| !it.exists());
            // The default folder always counts: cleaning deletes it, but the next run needs the
            // same answers.
            name == USUAL_OUT
                || is_out_of_sight
                || folder.read_dir().is_ok_and(|mut it| it.next().is_some())
        };
        let mut held = self.held_by(&Holder::Unfinished)?;
        for holder in holders {
            let folder = holder.strip_prefix(FOLDER).and_then(|it| it.rsplit_once('\n'));
            if folder.is_some_and(|it| has_files(it.0)) {
                held.extend(self.held_by_name(&holder)?);
            }
        }
        Ok(held)
    }

    /// What each of the pipeline's nodes has spent since its last finished build.
    pub fn spent(&self, pipeline: &str) -> Result<Vec<Spent>> {
        let read = |row: &rusqlite::Row| {
            Ok(Spent { node: row.get(0)?, usd: row.get(1)?, cap: row.get(2)? })
        };
        self.records()?.with(|db| {
            db.prepare("SELECT node, usd, cap FROM spending WHERE pipeline = ?")?
                .query_map([pipeline], read)?
                .collect()
        })
    }

    pub fn note_cap_reached(&self, pipeline: &str, cap: f64) -> Result<()> {
        let sql = "UPDATE spending SET cap = max(coalesce(cap, 0), ?) WHERE pipeline = ?";
        self.records()?.with(|db| db.execute(sql, params![cap, pipeline]).map(drop))
    }

    pub fn clear_spent(&self, pipeline: &str, node: &str) -> Result<()> {
        let sql = "DELETE FROM spending WHERE pipeline = ? AND node = ?";
        self.records()?.with(|db| db.execute(sql, [pipeline, node]).map(drop))
    }

    /// Whether `claimant` is the first in this project to claim `subject`. The claim is saved only
    /// if `is_real`.
    pub fn claim(&self, subject: &str, claimant: &str, is_real: bool) -> Result<bool> {
        let subject = format!("{}\n{subject}", self.name_of(&self.layout.project));
        self.records()?.with(|db| {
            let query = "SELECT claimant FROM claims WHERE subject = ?";
            let first: Option<String> =
                db.query_row(query, [&subject], |row| row.get(0)).optional()?;
            if first.is_none() && is_real {
                db.execute("INSERT OR IGNORE INTO claims VALUES (?, ?)", [&subject, claimant])?;
            }
            Ok(first.is_none_or(|it| it == claimant))
        })
    }
}
