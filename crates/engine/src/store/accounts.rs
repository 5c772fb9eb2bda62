//! What is known of the records besides their content: who still needs each, and what has been spent
//! since a pipeline's last finished build. It lies beside them, is as durable, and is never pushed.

use std::collections::HashSet;
use std::path::Path;

use rusqlite::{Connection, OptionalExtension, Transaction, TransactionBehavior, params};

use super::Store;
use oraclebuild_core::error::Result;
use oraclebuild_core::table::Digest;

/// Nothing tells which of the records of a file that lacks these tables an unfinished run bought.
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
    /// No build that wrote its files has used it yet. A trial is only a step towards one.
    Unfinished,

    /// The files that a pipeline wrote in a folder rest on it. Both are as `Store::name_of` gives them.
    Folder { folder: String, pipeline: String },
    /// In a cache that several projects may share, this one bought or used it.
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
    // A query, since the connection's own copy of the schema misses what a rival has just added.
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
    /// What marks this project's records, if the store may hold another's too.
    pub fn project_holder(&self) -> Option<Holder> {
        self.layout.cache.as_ref().map(|_| Holder::Project(self.name_of(&self.layout.project)))
    }

    /// Notes that a finished build used these records. They are all that `folder` now holds, and
    /// the `ended` holders need them no longer.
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

    /// The records of unfinished runs, and those that the files in an output folder rest on.
    pub fn held_records(&self) -> Result<HashSet<Digest>> {
        let holders: Vec<String> = self.records()?.with(|db| {
            db.prepare("SELECT DISTINCT holder FROM holds")?
                .query_map([], |row| row.get(0))?
                .collect()
        })?;
        let has_files = |name: &str| {
            let folder = self.path_named(name);
            // With its parent gone too, it may have moved, or be on a disk that is not mounted.
            let is_out_of_sight =
                Path::new(name).is_absolute() && folder.parent().is_some_and(|it| !it.exists());
            // The usual folder is deleted in cleaning, and the next run needs the same answers.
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

    /// Whether `claimant` is the first in this project to claim `subject`. With `is_real`, it then stays the first.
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
