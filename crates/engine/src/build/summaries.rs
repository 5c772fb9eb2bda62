//! What a table op takes from each row, remembered shard by shard. The op then goes over its whole
//! input as often as it needs, evaluates expressions only in changed shards, and holds no rows.

use rayon::prelude::*;

use super::keys::{self, key};
use super::row_filter::gate_with_keys;
use super::tablewise::Input;
use crate::op::context::stop_if_interrupted;
use crate::op::row::Outcome;
use crate::table::shard::{DROPPED_UPSTREAM, Shard};
use crate::table::writer::ShardWriter;
use oraclebuild_core::error::{Error, Result};
use oraclebuild_core::table::{Decoder, Digest, Encoder, Text, Value};
use oraclebuild_lang::{Keys, Part, Row};

const SHARDS_AT_ONCE: usize = 32;
const MAX_REMEMBERED_BYTES: usize = 256 << 10;
const TAKEN: usize = 0;
const FILTERED: usize = 1;
const FAILED: usize = 2;
const NOT_REACHED: usize = 3;

/// Stands for a value where only equality matters.
pub type Fingerprint = [u8; 16];

pub fn fingerprint(bytes: impl AsRef<[u8]>) -> Fingerprint {
    std::array::from_fn({
        let digest = Digest::of(bytes);
        move |at| digest.0[at]
    })
}

/// Four bytes for a row keep the largest tables in memory.
pub fn row_number(at: usize) -> Result<u32> {
    u32::try_from(at).ok().filter(|it| *it < u32::MAX).ok_or_else(|| {
        Error::failed("it has over four billion rows").hint("divide them among several builds")
    })
}

type Take<'a> = dyn Fn(&Text, &Row, &mut Encoder) -> Result<(), String> + Sync + 'a;

pub struct Notes<'a> {
    pub(crate) input: &'a Input<'a>,
    pub(crate) feed: usize,
    pub(crate) take: Box<Take<'a>>,
}

/// What was written for one row, to be read in the same order.
#[derive(Clone)]
pub struct Note<'a>(Decoder<'a>);

fn unreadable() -> Error {
    Error::failed("a note on a row cannot be read").hint("run again with --recheck")
}

impl<'a> Note<'a> {
    pub fn count(&mut self) -> Result<usize> {
        self.0.count().ok_or_else(unreadable)
    }

    pub fn text(&mut self) -> Result<&'a str> {
        self.0.text().ok_or_else(unreadable)
    }

    pub fn bytes(&mut self) -> Result<&'a [u8]> {
        self.0.bytes().ok_or_else(unreadable)
    }

    pub fn value(&mut self) -> Result<Value> {
        self.0.value().ok_or_else(unreadable)
    }

    /// A note that was written within this one by `bytes`.
    pub fn inner(&mut self) -> Result<Self> {
        Ok(Self(Decoder(self.bytes()?)))
    }

    /// Those that were written together by `bytes`.
    pub fn fingerprints(&mut self) -> Result<&'a [Fingerprint]> {
        Ok(self.bytes()?.as_chunks().0)
    }
}

/// Each row's tag, and its note or its reason.
fn entries(notes: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    let mut rest = Decoder(notes);
    std::iter::from_fn(move || rest.count().zip(rest.bytes()))
}

impl Notes<'_> {
    fn make(&self, index: usize) -> Result<Vec<u8>> {
        let Input { node, tables, .. } = self.input;
        let (gated, keys) = gate_with_keys(node, self.feed, tables, index)?;
        let (mut notes, mut note, mut live) =
            (Encoder::default(), Encoder::default(), gated.live.iter());
        for (stop, key) in gated.stops.into_iter().zip(keys) {
            note.0.clear();
            let row = stop.is_none().then(|| live.next()).flatten();
            let failure = row.and_then(|row| (self.take)(&key, row, &mut note).err());
            match stop.or(failure.map(Outcome::Failed)) {
                None => notes.count(TAKEN).bytes(&note.0),
                Some(Outcome::Failed(reason)) if self.feed > 0 || node.shape.keys != Keys::Same => {
                    return Err(self.input.failure(&key, &reason));
                }
                Some(Outcome::Failed(reason)) => notes.count(FAILED).bytes(reason),
                Some(Outcome::Filtered(reason)) if *reason != *DROPPED_UPSTREAM => {
                    notes.count(FILTERED).bytes(&*reason)
                }
                Some(_) => notes.count(NOT_REACHED).bytes(""),
            };
        }
        Ok(notes.0)
    }

    fn of_shard(&self, index: usize) -> Result<Vec<u8>> {
        stop_if_interrupted()?;
        let Input { node, tables, memo } = self.input;
        let read = keys::of_feed(&node.shape, self.feed, tables, index..index + 1, true)?.parts;
        let own = Part::named("notes".into(), Encoder::default().count(self.feed).finish());
        let key = key(node.shape.parts.iter().chain(&read).chain([&own]));
        if let Some(notes) = memo.recall_aid(&key)? {
            return Ok(notes);
        }
        let notes = self.make(index)?;
        if notes.len() <= MAX_REMEMBERED_BYTES {
            memo.remember_aid(&key, &notes)?;
        }
        Ok(notes)
    }

    /// Visits some shards' notes at a time, with the first one's index.
    fn in_turn(&self, mut visit: impl FnMut(usize, &[Vec<u8>]) -> Result<()>) -> Result<()> {
        let count = self.input.shard_count(self.feed)?;
        (0..count).step_by(SHARDS_AT_ONCE).try_for_each(|first| {
            let shards = (first..count.min(first + SHARDS_AT_ONCE)).into_par_iter();
            let made: Vec<_> = shards.map(|it| self.of_shard(it)).collect();
            visit(first, &made.into_iter().collect::<Result<Vec<_>>>()?)
        })
    }

    /// Visits each note, in order, with its number.
    pub fn each(&self, mut visit: impl FnMut(usize, Note<'_>) -> Result<()>) -> Result<()> {
        let mut numbers = 0..;
        self.in_turn(|_, shards| {
            let taken = shards.iter().flat_map(|it| entries(it)).filter(|it| it.0 == TAKEN);
            taken.zip(&mut numbers).try_for_each(|((_, note), at)| visit(at, Note(Decoder(note))))
        })
    }

    /// Reads again the rows in whose notes `find` finds something. It is for a later feed, in which
    /// each live row has a note.
    pub fn each_found<T>(
        &self,
        find: impl Fn(Note<'_>) -> Result<Option<T>>,
        mut visit: impl FnMut(T, Text, &Row) -> Result<()>,
    ) -> Result<()> {
        self.in_turn(|first, shards| {
            for (index, notes) in (first..).zip(shards) {
                let taken = entries(notes).filter(|it| it.0 == TAKEN);
                let found =
                    taken.map(|it| find(Note(Decoder(it.1)))).collect::<Result<Vec<_>>>()?;
                if found.iter().any(Option::is_some) {
                    let mut found = found.into_iter();
                    self.input.visit(self.feed, index, |key, row| {
                        found.next().flatten().map_or(Ok(()), |it| visit(it, key, row))
                    })?;
                }
            }
            Ok(())
        })
    }

    /// The node's shards: an outcome for each note, among the rows that have none.
    pub(crate) fn labelled(
        &self,
        mut label: impl FnMut(usize, Note<'_>) -> Result<Outcome>,
    ) -> Result<Vec<Shard>> {
        let Input { node, tables, .. } = self.input;
        let (mut labelled, mut count) = (Vec::new(), 0);
        let not_reached = Outcome::Filtered(DROPPED_UPSTREAM.into());
        self.in_turn(|_, shards| {
            let mut writers = Vec::new();
            for notes in shards {
                let mut writer = ShardWriter::new(&node.shape);
                for (tag, bytes) in entries(notes) {
                    count += usize::from(tag == TAKEN);
                    writer.push(match tag {
                        TAKEN => label(count - 1, Note(Decoder(bytes)))?,
                        FILTERED => Outcome::Filtered(String::from_utf8_lossy(bytes).into()),
                        FAILED => Outcome::Failed(String::from_utf8_lossy(bytes).into()),
                        _ => not_reached.clone(),
                    })?;
                }
                writers.push(writer);
            }
            let finished = writers.into_par_iter().map(|it| it.finish(tables.store));
            finished.collect::<Result<Vec<_>>>().map(|it| labelled.extend(it))
        })?;
        Ok(labelled)
    }
}
