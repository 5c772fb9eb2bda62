//! Batch jobs that have been submitted to a service, or are about to be. They are stored in the
//! records database, and are as durable as records.

use rusqlite::params;

use super::Store;
use oraclebuild_core::error::{Error, Result};
use oraclebuild_core::table::Digest;

pub struct Listed {
    pub name: String,
    pub topic: Digest,
    /// The worst-case cost, at the prices of the run that created the job.
    pub worst_usd: f64,
}

impl Store {
    /// `content` is large and never changes. `state` is what `jobs` returns.
    pub fn add_job(&self, job: &Listed, state: &[u8], content: &[u8]) -> Result<()> {
        let content = zstd::bulk::compress(content, 1).map_err(Error::failed)?;
        let row = params![job.name, job.topic.0, job.worst_usd, state, content];
        self.records()?
            .with(|db| db.execute("INSERT INTO jobs VALUES (?, ?, ?, ?, ?)", row).map(drop))
    }

    pub fn set_job_state(&self, name: &str, state: &[u8]) -> Result<()> {
        let sql = "UPDATE jobs SET state = ? WHERE name = ?";
        self.records()?.with(|db| db.execute(sql, params![state, name]).map(drop))
    }

    /// The state of each job on this topic, oldest first.
    pub fn jobs(&self, topic: &Digest) -> Result<Vec<Vec<u8>>> {
        self.records()?.with(|db| {
            let mut query = db.prepare("SELECT state FROM jobs WHERE topic = ? ORDER BY rowid")?;
            query.query_map([topic.0], |row| row.get(0))?.collect()
        })
    }

    pub fn job_list(&self) -> Result<Vec<Listed>> {
        self.records()?.with(|db| {
            let mut query = db.prepare("SELECT name, topic, worst_usd FROM jobs ORDER BY rowid")?;
            query
                .query_map([], |row| {
                    Ok(Listed {
                        name: row.get(0)?,
                        topic: Digest(row.get(1)?),
                        worst_usd: row.get(2)?,
                    })
                })?
                .collect()
        })
    }

    pub fn job_content(&self, name: &str) -> Result<Option<Vec<u8>>> {
        let sql = "SELECT content FROM jobs WHERE name = ?";
        let compressed: Vec<u8> =
            self.records()?.with(|db| db.query_row(sql, [name], |row| row.get(0)))?;
        Ok(zstd::decode_all(&*compressed).ok())
    }

    /// Returns whether the job existed.
    pub fn forget_job(&self, name: &str) -> Result<bool> {
        self.records()?.with(|db| Ok(db.execute("DELETE FROM jobs WHERE name = ?", [name])? > 0))
    }
}
