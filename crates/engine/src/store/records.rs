//! Records: stored paid answers. They have their own database, since the index may be deleted. A
//! record is on disk before anything uses it, and its body never changes.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use rusqlite::{OptionalExtension, Transaction, params};

use super::Store;
use super::accounts::{self, Holder, Spent};
use super::database::{Database, Schema};
use super::upkeep::Amount;
use oraclebuild_core::error::{Error, Result};
use oraclebuild_core::table::Digest;

pub const SCHEMA: Schema = Schema {
    file: "records.sqlite",
    format_name: "records",
    format: 1,
    tables: "
    CREATE TABLE IF NOT EXISTS exchanges (id BLOB PRIMARY KEY, topic BLOB NOT NULL, body BLOB NOT NULL);
    CREATE INDEX IF NOT EXISTS exchanges_by_topic ON exchanges (topic);
    CREATE TABLE IF NOT EXISTS records (
        id BLOB PRIMARY KEY, body BLOB NOT NULL, exchange BLOB NOT NULL, notes BLOB NOT NULL
    );
    CREATE TABLE IF NOT EXISTS answers (question BLOB PRIMARY KEY, record BLOB NOT NULL) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS superseded (record BLOB PRIMARY KEY) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS jobs (
        name TEXT PRIMARY KEY, topic BLOB NOT NULL, worst_usd REAL NOT NULL,
        state BLOB NOT NULL, content BLOB NOT NULL
    );",
    is_durable: true,
    advice: "check the disk; this file holds what was paid for, so restore it rather than delete it",
};

pub struct Record {
    /// The record's id is the sha256 of these bytes.
    pub body: Vec<u8>,
    /// The id of the exchange (request and reply) that the record came from.
    pub exchange: Digest,
    /// Further facts about the record. They do not affect its id.
    pub metadata: Vec<u8>,
}

impl Record {
    pub fn id(&self) -> Digest {
        Digest::sha256(&self.body)
    }
}

/// Changes to store in one transaction.
#[derive(Default)]
pub struct Deposit {
    /// Each exchange's id, topic and bytes.
    exchanges: Vec<(Digest, Digest, Vec<u8>)>,
    answers: Vec<(Digest, Record)>,
    /// Imported records that do not become any question's current answer.
    offers: Vec<Record>,
    closed_job: Option<String>,
    /// The holders that protect `answers` from `gc`.
    pub holders: Vec<Holder>,
    /// A pipeline's name, and what one of its nodes has spent since its last deposit.
    pub spent: Option<(String, Spent)>,
}

impl Deposit {
    /// Adds an exchange and returns its id. `topic` groups related exchanges for lookup.
    pub fn exchange(&mut self, topic: Digest, bytes: Vec<u8>) -> Digest {
        let id = Digest::sha256(&bytes);
        self.exchanges.push((id, topic, bytes));
        id
    }

    /// Stores `record` for the pins that name it, without making it a current answer.
    pub fn offer(&mut self, record: Record) {
        self.offers.push(record);
    }

    pub fn close_job(&mut self, name: &str) {
        self.closed_job = Some(name.into());
    }

    /// Makes `record` the answer to `question`, in place of any other.
    pub fn answer(&mut self, question: Digest, record: Record) {
        self.answers.push((question, record));
    }
}

/// Replaces any record with the same id. That repairs a damaged body, and links the record to its
/// latest exchange.
fn insert_record(db: &Transaction, record: &Record) -> rusqlite::Result<[u8; 32]> {
    let (id, sql) = (record.id().0, "INSERT OR REPLACE INTO records VALUES (?, ?, ?, ?)");
    db.prepare_cached(sql)?.execute(params![
        id,
        record.body,
        record.exchange.0,
        record.metadata
    ])?;
    Ok(id)
}

fn insert_answer(db: &Transaction, question: &Digest, record: &Record) -> rusqlite::Result<()> {
    let (question, id) = (question.0, insert_record(db, record)?);
    let sql = "INSERT OR IGNORE INTO superseded SELECT record FROM answers WHERE question = ?";
    db.prepare_cached(sql)?.execute([question])?;
    db.prepare_cached("DELETE FROM superseded WHERE record = ?")?.execute([id])?;
    db.prepare_cached("INSERT OR REPLACE INTO answers VALUES (?, ?)")?.execute([question, id])?;
    Ok(())
}

fn unpacked(id: [u8; 32], compressed: &[u8]) -> Option<Vec<u8>> {
    zstd::decode_all(compressed).ok().filter(|bytes| Digest::sha256(bytes).0 == id)
}

pub(super) fn open(folder: &Path) -> Result<Database> {
    let database = Database::open(folder, &SCHEMA)?;
    database.with(accounts::add_tables).map(|()| database)
}

impl Store {
    /// Opened on first use, so a project that has paid for nothing has no such file.
    pub(super) fn records(&self) -> Result<&Database> {
        let opened = || open(self.data()).and_then(|it| self.adopt_records(&it).map(|()| it));
        self.records.get_or_init(opened).as_ref().map_err(Error::clone)
    }

    /// Whether any records may exist. Unlike `records`, this creates no file.
    pub fn has_records(&self) -> bool {
        self.folders().iter().any(|it| it.join(SCHEMA.file).exists())
    }

    /// Stores the deposit atomically, and returns once it is on disk.
    pub fn deposit(&self, deposit: Deposit) -> Result<()> {
        if deposit.exchanges.len() + deposit.answers.len() + deposit.offers.len() == 0
            && deposit.closed_job.is_none()
            && deposit.spent.is_none()
        {
            return Ok(());
        }
        let compress = |(_, _, bytes): &(_, _, Vec<u8>)| zstd::bulk::compress(bytes, 1);
        let compressed: std::io::Result<Vec<_>> = deposit.exchanges.iter().map(compress).collect();
        let compressed = compressed.map_err(Error::failed)?;
        self.records()?.with(|db| {
            let db = db.transaction()?;
            for ((id, topic, _), bytes) in deposit.exchanges.iter().zip(compressed) {
                (db.prepare_cached("INSERT OR REPLACE INTO exchanges VALUES (?, ?, ?)")?)
                    .execute(params![id.0, topic.0, bytes])?;
            }
            for (question, record) in &deposit.answers {
                insert_answer(&db, question, record)?;
                deposit.holders.iter().try_for_each(|it| accounts::hold(&db, it, &record.id()))?;
            }
            deposit.offers.iter().try_for_each(|record| insert_record(&db, record).map(drop))?;
            deposit
                .spent
                .iter()
                .try_for_each(|(pipeline, it)| accounts::add_spent(&db, pipeline, it))?;
            if let Some(name) = &deposit.closed_job {
                db.execute("DELETE FROM jobs WHERE name = ?", [name])?;
            }
            db.commit()
        })
    }

    /// The current answer to a question. `None` if there is none or its record is damaged.
    pub fn answer_to(&self, question: &Digest) -> Result<Option<Record>> {
        let id = self.records()?.with(|db| {
            (db.prepare_cached("SELECT record FROM answers WHERE question = ?")?)
                .query_row([question.0], |row| row.get(0).map(Digest))
                .optional()
        })?;
        id.map_or(Ok(None), |id| self.record(&id))
    }

    pub fn record(&self, id: &Digest) -> Result<Option<Record>> {
        let record = self.records()?.with(|db| {
            let read = |row: &rusqlite::Row| {
                Ok(Record {
                    body: row.get(0)?,
                    exchange: Digest(row.get(1)?),
                    metadata: row.get(2)?,
                })
            };
            (db.prepare_cached("SELECT body, exchange, notes FROM records WHERE id = ?")?)
                .query_row([id.0], read)
                .optional()
        })?;
        Ok(record.filter(|it| it.id() == *id))
    }

    pub fn exchange(&self, id: &Digest) -> Result<Option<Vec<u8>>> {
        let compressed: Option<Vec<u8>> = self.records()?.with(|db| {
            let query = "SELECT body FROM exchanges WHERE id = ?";
            db.query_row(query, [id.0], |row| row.get(0)).optional()
        })?;
        Ok(compressed.and_then(|it| unpacked(id.0, &it)))
    }

    pub fn latest_exchanges(&self, topic: &Digest, count: u16) -> Result<Vec<Vec<u8>>> {
        let found: Vec<([u8; 32], Vec<u8>)> = self.records()?.with(|db| {
            let query =
                "SELECT id, body FROM exchanges WHERE topic = ? ORDER BY rowid DESC LIMIT ?";
            db.prepare(query)?.query_map(params![topic.0, count], |row| row.try_into())?.collect()
        })?;
        Ok(found.iter().filter_map(|(id, compressed)| unpacked(*id, compressed)).collect())
    }

    /// How many questions of this topic have an answer.
    pub fn answer_count(&self, topic: &Digest) -> Result<i64> {
        let query = "SELECT count(*) FROM answers JOIN records ON records.id = answers.record
            JOIN exchanges ON exchanges.id = records.exchange WHERE topic = ?";
        self.records()?.with(|db| db.query_row(query, [topic.0], |row| row.get(0)))
    }

    /// Each record, with its question if it is the current answer.
    pub fn record_list(&self) -> Result<Vec<(Digest, Option<Digest>)>> {
        self.records()?.with(|db| {
            let mut query = db.prepare("SELECT record, question FROM answers")?;
            let current: HashMap<[u8; 32], [u8; 32]> =
                query.query_map([], |row| row.try_into())?.collect::<Result<_, _>>()?;
            let listed = |row: &rusqlite::Row| {
                row.get(0).map(|id| (Digest(id), current.get(&id).copied().map(Digest)))
            };
            db.prepare("SELECT id FROM records ORDER BY rowid")?.query_map([], listed)?.collect()
        })
    }

    pub fn topic_of(&self, exchange: &Digest) -> Result<Option<Digest>> {
        let query = "SELECT topic FROM exchanges WHERE id = ?";
        self.records()?.with(|db| {
            db.prepare_cached(query)?
                .query_row([exchange.0], |row| row.get(0).map(Digest))
                .optional()
        })
    }

    /// Each exchange, with its topic.
    pub fn exchange_list(&self) -> Result<Vec<(Digest, Digest)>> {
        let listed = |row: &rusqlite::Row| Ok((Digest(row.get(0)?), Digest(row.get(1)?)));
        self.records()?.with(|db| {
            db.prepare("SELECT id, topic FROM exchanges ORDER BY rowid")?
                .query_map([], listed)?
                .collect()
        })
    }

    /// Measures the records that are not in `kept`, with their exchanges, and deletes them if
    /// `is_real`.
    pub fn drop_records(&self, kept: &HashSet<Digest>, is_real: bool) -> Result<Amount> {
        let lost = self.record_list()?.into_iter().filter(|it| !kept.contains(&it.0));
        self.records()?.with(|connection| {
            let (db, mut amount) = (connection.transaction()?, Amount::default());
            let length = |row: &rusqlite::Row| row.get::<_, u32>(0).map(u64::from);
            for (id, question) in lost {
                let sql = "DELETE FROM records WHERE id = ? RETURNING length(body) + length(notes)";
                amount.add(db.prepare_cached(sql)?.query_row([id.0], length)?);
                let sql = "DELETE FROM answers WHERE question = ?";
                db.prepare_cached(sql)?.execute([question.map(|it| it.0)])?;
            }
            db.execute("DELETE FROM holds WHERE record NOT IN (SELECT id FROM records)", [])?;
            let sql = "DELETE FROM exchanges WHERE id NOT IN (SELECT exchange FROM records)
                RETURNING length(body)";
            for bytes in db.prepare(sql)?.query_map([], length)? {
                amount.bytes += bytes?;
            }
            if is_real {
                db.commit()?;
                connection.execute_batch("VACUUM")?;
            }
            Ok(amount)
        })
    }

    /// The records that a later answer to the same question has replaced.
    pub fn superseded(&self) -> Result<HashSet<Digest>> {
        self.records()?.with(|db| {
            let mut query = db.prepare("SELECT record FROM superseded")?;
            query.query_map([], |row| row.get(0).map(Digest))?.collect()
        })
    }
}
