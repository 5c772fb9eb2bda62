//! Imports answers and pins from elsewhere: from the cache, where the first release kept answers,
//! or from another project's data, such as the project that this one was copied from.

use std::fs;
use std::path::Path;

use rusqlite::{OptionalExtension, params};

use super::database::Database;
use super::files::{files_in, remove_if_there};
use super::projects::ProjectData;
use super::{Store, records};
use oraclebuild_core::error::{OnFile, Result};
use oraclebuild_core::stamp::Stamp;

/// A question that already has an answer keeps it. A job is imported only once, so a closed job
/// stays closed.
const MERGE: &str = "
    INSERT OR IGNORE INTO holds SELECT * FROM other.holds WHERE record NOT IN (SELECT id FROM main.records);
    INSERT OR IGNORE INTO exchanges SELECT * FROM other.exchanges ORDER BY rowid;
    INSERT OR IGNORE INTO records SELECT * FROM other.records ORDER BY rowid;
    INSERT OR IGNORE INTO answers SELECT * FROM other.answers;
    INSERT OR IGNORE INTO superseded SELECT record FROM other.superseded UNION SELECT record FROM other.answers;
    DELETE FROM main.superseded WHERE record IN (SELECT record FROM main.answers);
    INSERT OR IGNORE INTO jobs SELECT * FROM other.jobs
        WHERE 'job ' || name NOT IN (SELECT subject FROM main.claims) ORDER BY rowid;
    INSERT OR IGNORE INTO claims SELECT 'job ' || name, '' FROM other.jobs;
    INSERT OR IGNORE INTO claims SELECT * FROM other.claims;";

fn merge(into: &Database, folder: &Path) -> Result<()> {
    // Opening the database checks its format and adds any missing tables.
    drop(records::open(folder)?);
    let file = folder.join(records::SCHEMA.file);
    let merged = into.with(|db| {
        db.execute("ATTACH ? AS other", [file.to_string_lossy()])?;
        let merged =
            db.transaction().and_then(|db| db.execute_batch(MERGE).and_then(|()| db.commit()));
        merged.and(db.execute_batch("DETACH other"))
    });
    merged.map_err(|it| it.within(format!("cannot take in {}", file.display())))
}

/// Adds one project's data to another's.
pub(super) fn copy_data(from: &Path, to: &Path) -> Result<()> {
    if from.join(records::SCHEMA.file).exists() {
        merge(&records::open(to)?, from)?;
    }
    for folder in ["objects", super::outputs::FOLDER, "pins"] {
        for (path, _) in files_in(&from.join(folder))? {
            let copy = to.join(path.strip_prefix(from).unwrap_or(&path));
            // These files never change, so two projects can share one.
            let made = copy.parent().map_or(Ok(()), fs::create_dir_all);
            let link = || fs::hard_link(&path, &copy).or_else(|_| fs::copy(&path, &copy).map(drop));
            made.and_then(|()| if copy.exists() { Ok(()) } else { link() })
                .on_file("write", &copy)?;
        }
    }
    Ok(())
}

impl Store {
    /// Merges records between the project's default cache and its data folder, into whichever is in
    /// use, so that neither an upgrade nor `--cache cache` pays for an answer again.
    pub(super) fn adopt_records(&self, into: &Database) -> Result<()> {
        let usual = super::real(&self.layout.project.join(super::USUAL_CACHE));
        let other = match &self.layout.cache {
            _ if self.is_read_only() => None,
            None => (self.data() != self.root).then(|| self.root.clone()),
            Some(cache) => (*cache == usual)
                .then(|| ProjectData::find(&self.layout.project))
                .flatten()
                .map(|it| it.path),
        };
        let Some(other) = other.filter(|it| it.join(records::SCHEMA.file).exists()) else {
            return Ok(());
        };
        let (file, subject) =
            (other.join(records::SCHEMA.file), format!("adopted {}", self.name_of(&other)));
        let state = || {
            Stamp::of(&file)
                .map(|it| format!("{it} {}", file.with_extension("sqlite-wal").exists()))
        };
        let query = "SELECT claimant FROM claims WHERE subject = ?";
        let seen: Option<String> =
            into.with(|db| db.query_row(query, [&subject], |row| row.get(0)).optional())?;
        if seen == Some(state()?) {
            return Ok(());
        }
        merge(into, &other)?;
        let state = state()?;
        into.with(|db| {
            db.execute("INSERT OR REPLACE INTO claims VALUES (?, ?)", params![subject, state])
                .map(drop)
        })
    }

    /// Imports the cache's records at once, without waiting for the first read of a record.
    pub fn keep_records(&self) -> Result<()> {
        let has_some = self.layout.cache.is_none() && self.root.join(records::SCHEMA.file).exists();
        has_some.then(|| self.records()).transpose().map(drop)
    }

    /// Adds another project's answers and pins to this one's.
    pub fn adopt_project(&self, other: &ProjectData) -> Result<()> {
        self.check_can_keep()?;
        if self.data() == other.path { Ok(()) } else { copy_data(&other.path, self.data()) }
    }

    /// Drops the cache's copies of the project's answers and pins, and all cached results.
    pub fn forget_answers(&self) -> Result<()> {
        for ending in ["", "-wal", "-shm"] {
            remove_if_there(&self.root.join(format!("{}{ending}", records::SCHEMA.file)))?;
        }
        self.remove_cached_roots()?;
        self.retain_results(|_| false)
    }
}

impl ProjectData {
    /// How many questions have an answer.
    pub fn answers(&self) -> Result<usize> {
        if !self.path.join(records::SCHEMA.file).exists() {
            return Ok(0);
        }
        let count = |row: &rusqlite::Row| row.get::<_, i64>(0).map(|it| it as usize);
        records::open(&self.path)?
            .with(|db| db.query_row("SELECT count(*) FROM answers", [], count))
    }
}
