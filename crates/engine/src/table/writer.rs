//! Turns outcomes into a shard.

use std::collections::{BTreeMap, BTreeSet};

use super::outcome::Outcome;
use super::shard::{DROPPED_UPSTREAM, Shard, Status};
use crate::store::Store;
use oraclebuild_core::error::{Error, Kind, Result, excerpt};
use oraclebuild_core::table::{Encoder, Text, Value};
use oraclebuild_lang::{KEY, MAX_COLUMNS, NULLS, REASON, STATUS, Shape, is_reserved};

const MAX_REASON_CHARS: usize = 1000;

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

pub(crate) struct ShardWriter {
    /// The declared columns, the status, the reason, and then those that the data adds.
    columns: Vec<Cells>,
    declared: usize,
    places: BTreeMap<Text, usize>,
    shard: Shard,
    pub bytes: usize,
}

impl ShardWriter {
    pub fn new(shape: &Shape) -> Self {
        let names = shape.columns.iter().map(|it| &*it.name).chain([STATUS, REASON]);
        let (places, declared) = (names.map(Text::from).zip(0..).collect(), shape.columns.len());
        let columns = (0..declared + 2).map(|_| Cells::default()).collect();
        Self { columns, declared, places, shard: Shard::default(), bytes: 0 }
    }

    pub fn rows(&self) -> usize {
        self.shard.rows
    }

    /// Sets a cell of the row that the next `push` completes. If a cell is set twice, the first
    /// value wins.
    pub fn set(&mut self, name: &str, value: &Value) {
        let place = self.places.get(name).copied().unwrap_or_else(|| {
            self.places.insert(name.into(), self.columns.len());
            self.columns.push(Cells::default());
            self.columns.len() - 1
        });
        self.write(place, |it| it.value(value));
    }

    fn write(&mut self, place: usize, write: impl FnOnce(&mut Encoder) -> &mut Encoder) {
        let cells = &mut self.columns[place];
        if cells.count <= self.shard.rows {
            cells.pad_to(self.shard.rows);
            let before = cells.bytes.0.len();
            self.bytes += write(&mut cells.bytes).0.len() - before;
            cells.count += 1;
        }
    }

    fn set_reason(&mut self, reason: &str) {
        self.write(self.declared + 1, |it| it.text_value(reason));
    }

    pub fn push(&mut self, outcome: Outcome) -> Result<()> {
        let status = match outcome {
            Outcome::Row(values) => {
                for (at, value) in values.iter().enumerate().take(self.declared) {
                    self.write(at, |it| it.value(value));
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
                let own =
                    [KEY, STATUS, REASON, NULLS].iter().filter(|it| self.places.contains_key(**it));
                if self.columns.len() > MAX_COLUMNS
                    && self.columns.len() - own.count() > MAX_COLUMNS
                {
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
                self.set_reason(&reason);
                Status::Filtered
            }
            Outcome::Dropped(reason, detail) => {
                self.set_reason(&excerpt(&format!("{reason}: {detail}"), MAX_REASON_CHARS));
                return self.push(Outcome::Filtered(reason));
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
        self.write(self.declared, |it| it.text_value(status.name()));
        self.shard.rows += 1;
        self.shard.ok += usize::from(status == Status::Ok);
        self.shard.failed += usize::from(status == Status::Failed);
        Ok(())
    }

    pub fn finish(mut self, store: &Store) -> Result<Shard> {
        let (mut object, mut digests) =
            (Encoder(Vec::with_capacity(self.bytes + 1024)), Vec::new());
        object.count(self.places.len());
        for (name, place) in self.places {
            let cells = &mut self.columns[place];
            cells.pad_to(self.shard.rows);
            object.bytes(&*name).bytes(&cells.bytes.0);
            digests.push((name, cells.bytes.finish()));
        }
        Ok(Shard {
            object: store.put(&object.0)?,
            columns: digests.into_iter().collect(),
            ..self.shard
        })
    }
}
