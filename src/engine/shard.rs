//! A shard: some rows of one node, stored column by column, each column with its own digest so
//! that a reader is stale only when a column that it reads has changed.

use std::collections::{BTreeMap, BTreeSet};

use super::Outcome;
use crate::error::{Error, Kind, Result, excerpt};
use crate::pipeline::{KEY, NULLS, REASON, STATUS, Shape, is_reserved};
use crate::store::Store;
use crate::table::{Decoder, Digest, Encoder, Text, Value};

/// The reason of a row that an earlier node dropped. It does not say which, so that a change in
/// how a row was dropped disturbs nothing downstream.
pub const DROPPED_UPSTREAM: &str = "dropped upstream";
const MAX_REASON_CHARS: usize = 1000;
const MAX_COLUMNS: usize = 2000;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Status {
    Ok,
    Filtered,
    Failed,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Filtered => "filtered",
            Self::Failed => "failed",
        }
    }

    pub fn is(self, value: &Value) -> bool {
        value.as_str() == Some(self.name())
    }
}

/// What is known of a shard without reading its rows.
#[derive(Clone, Default)]
pub struct Shard {
    pub(super) object: Digest,
    pub(super) rows: usize,
    pub(super) ok: usize,
    pub(super) failed: usize,
    pub(super) columns: BTreeMap<Text, Digest>,
    /// How many rows this node filtered, by reason.
    pub(super) dropped: BTreeMap<Text, usize>,
    /// The reason of the first failed row.
    pub(super) failure: Value,
    pub(super) premise: Value,
    /// Only in a plan: the shard is yet to be built.
    pub(super) pending: bool,
}

impl Shard {
    pub(super) fn pending(rows: usize) -> Self {
        Self { rows, pending: true, ..Self::default() }
    }

    pub(super) fn encode_all(shards: &[Self]) -> Vec<u8> {
        let mut out = Encoder::default();
        out.count(shards.len());
        for shard in shards {
            out.digest(&shard.object).count(shard.rows).count(shard.ok).count(shard.failed);
            out.count(shard.columns.len());
            shard.columns.iter().for_each(|(name, digest)| _ = out.bytes(&**name).digest(digest));
            out.count(shard.dropped.len());
            shard.dropped.iter().for_each(|(reason, rows)| _ = out.bytes(&**reason).count(*rows));
            out.value(&shard.failure).value(&shard.premise);
        }
        out.0
    }

    pub(super) fn decode_all(bytes: &[u8]) -> Option<Vec<Self>> {
        Decoder(bytes).many(|it| {
            Some(Self {
                object: it.digest()?,
                rows: it.count()?,
                ok: it.count()?,
                failed: it.count()?,
                columns: it.many(|it| Some((it.text()?.into(), it.digest()?)))?,
                dropped: it.many(|it| Some((it.text()?.into(), it.count()?)))?,
                failure: it.value()?,
                premise: it.value()?,
                pending: false,
            })
        })
    }

    /// The named columns' values. A column that the shard lacks, or has yet to get, is all null.
    pub(super) fn read(&self, store: &Store, names: &[&str]) -> Result<Vec<Vec<Value>>> {
        if self.pending {
            return Ok(vec![vec![Value::Null; self.rows]; names.len()]);
        }
        store.load(&self.object, |bytes| {
            let stored = columns_in(bytes)?;
            let column = |name: &&str| match stored.get(name) {
                Some(bytes) => {
                    let mut cells = Decoder(bytes);
                    (0..self.rows).map(|_| cells.value()).collect()
                }
                None => Some(vec![Value::Null; self.rows]),
            };
            names.iter().map(column).collect()
        })
    }

    pub(super) fn column(&self, store: &Store, name: &str) -> Result<Vec<Value>> {
        Ok(self.read(store, &[name])?.pop().unwrap_or_default())
    }

    pub fn keys(&self, store: &Store) -> Result<Vec<Value>> {
        self.column(store, KEY)
    }

    /// The same rows without some columns.
    pub(super) fn without(&self, names: &[&str], store: &Store) -> Result<Self> {
        let object = store.load(&self.object, |bytes| {
            let mut stored = columns_in(bytes)?;
            stored.retain(|name, _| !names.contains(name));
            let mut object = Encoder::default();
            stored.iter().fold(object.count(stored.len()), |object, (name, cells)| {
                object.bytes(name).bytes(cells)
            });
            Some(object.0)
        })?;
        let columns =
            self.columns.clone().into_iter().filter(|it| !names.contains(&&*it.0)).collect();
        Ok(Self { object: store.put(&object)?, columns, premise: Value::Null, ..self.clone() })
    }

    /// Whether the object is there, and all that this says of it is true.
    pub(super) fn check(&self, store: &Store) -> Result<()> {
        store.load(&self.object, |bytes| {
            let stored = columns_in(bytes)?;
            let mut cells = Decoder(stored.get(STATUS)?);
            let statuses: Vec<Value> = std::iter::from_fn(|| cells.value()).collect();
            let count = |status: Status| statuses.iter().filter(|it| status.is(it)).count();
            let digests = stored.iter().map(|(name, cells)| (*name, Digest::of(cells)));
            let is_true = (statuses.len(), count(Status::Ok), count(Status::Failed))
                == (self.rows, self.ok, self.failed)
                && digests.eq(self.columns.iter().map(|(name, digest)| (&**name, *digest)));
            is_true.then_some(())
        })
    }

    /// A shard of some of this one's ok rows.
    pub(super) fn ok_subset(
        &self,
        rows: impl Iterator<Item = usize>,
        store: &Store,
    ) -> Result<Self> {
        let names: Vec<&str> = self.columns.keys().map(|name| &**name).collect();
        let columns = self.read(store, &names)?;
        let mut writer = ShardWriter::new(&Shape::default());
        for row in rows {
            names.iter().zip(&columns).for_each(|(name, cells)| writer.set(name, &cells[row]));
            writer.push(Outcome::Row(Vec::new()))?;
        }
        writer.finish(store)
    }
}

fn columns_in(object: &[u8]) -> Option<BTreeMap<&str, &[u8]>> {
    Decoder(object).many(|it| Some((it.text()?, it.bytes()?)))
}

#[derive(Default)]
struct Cells {
    bytes: Encoder,
    count: usize,
}

impl Cells {
    fn pad_to(&mut self, rows: usize) {
        (self.count..rows).for_each(|_| _ = self.bytes.value(&Value::Null));
        self.count = self.count.max(rows);
    }
}

pub(super) struct ShardWriter {
    declared: Vec<Text>,
    columns: BTreeMap<Text, Cells>,
    shard: Shard,
    pub bytes: usize,
}

impl ShardWriter {
    pub fn new(shape: &Shape) -> Self {
        let declared: Vec<Text> = shape.columns.iter().map(|it| it.name.as_str().into()).collect();
        let names = declared.iter().cloned().chain([STATUS.into(), REASON.into()]);
        let columns = names.map(|name| (name, Cells::default())).collect();
        Self { declared, columns, shard: Shard::default(), bytes: 0 }
    }

    pub fn rows(&self) -> usize {
        self.shard.rows
    }

    /// Sets a cell of the row that the next `push` completes. The first value given stays.
    pub fn set(&mut self, name: &str, value: &Value) {
        let cells = match self.columns.get_mut(name) {
            Some(cells) => cells,
            None => self.columns.entry(name.into()).or_default(),
        };
        if cells.count <= self.shard.rows {
            cells.pad_to(self.shard.rows);
            let before = cells.bytes.0.len();
            self.bytes += cells.bytes.value(value).0.len() - before;
            cells.count += 1;
        }
    }

    pub fn push(&mut self, outcome: Outcome) -> Result<()> {
        let status = match outcome {
            Outcome::Row(values) => {
                for (at, value) in values.iter().enumerate().take(self.declared.len()) {
                    self.set(&self.declared[at].clone(), value);
                }
                Status::Ok
            }
            Outcome::Named(values) => {
                let own = values.iter().filter(|(name, _)| !is_reserved(name));
                own.clone().for_each(|(name, value)| self.set(name, value));
                let nulls: BTreeSet<&Text> =
                    own.filter(|it| it.1.is_null()).map(|it| &it.0).collect();
                if !nulls.is_empty() {
                    self.set(NULLS, &Value::list(nulls.into_iter().cloned()));
                }
                if self.columns.len() > MAX_COLUMNS {
                    return Err(Error::failed(format!(
                        "the rows have more than {MAX_COLUMNS} columns"
                    ))
                    .hint("nest fields whose names vary under one column"));
                }
                Status::Ok
            }
            Outcome::Filtered(reason) => {
                if *reason != *DROPPED_UPSTREAM {
                    *self.shard.dropped.entry(reason.clone()).or_default() += 1;
                }
                self.set(REASON, &reason.into());
                Status::Filtered
            }
            Outcome::Dropped(reason, detail) => {
                self.set(REASON, &excerpt(&format!("{reason}: {detail}"), MAX_REASON_CHARS).into());
                return self.push(Outcome::Filtered(reason.into()));
            }
            Outcome::Failed(reason) => {
                let reason = Value::from(excerpt(&reason, MAX_REASON_CHARS));
                self.set(REASON, &reason);
                if self.shard.failed == 0 {
                    self.shard.failure = reason;
                }
                Status::Failed
            }
            Outcome::Later(reason) => {
                return Err(Error::new(Kind::Stopped, reason)
                    .hint("finished work is kept; run again to resume"));
            }
            Outcome::Children(_) => {
                return Err(Error::failed("an op made child rows without declaring them"));
            }
        };
        self.set(STATUS, &status.name().into());
        self.shard.rows += 1;
        self.shard.ok += usize::from(status == Status::Ok);
        self.shard.failed += usize::from(status == Status::Failed);
        Ok(())
    }

    pub fn finish(mut self, store: &Store) -> Result<Shard> {
        let mut object = Encoder::default();
        object.count(self.columns.len());
        for (name, mut cells) in self.columns {
            cells.pad_to(self.shard.rows);
            object.bytes(&*name).bytes(&cells.bytes.0);
            self.shard.columns.insert(name, cells.bytes.finish());
        }
        Ok(Shard { object: store.put(&object.0)?, ..self.shard })
    }
}
