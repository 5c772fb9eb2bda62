//! Summaries: the few bytes that a table op needs from each row, cached shard by shard.
//!
//! The op's expressions are evaluated only for shards that changed. An op can also condense each
//! shard's summaries into an index entry, so that a refresh reads less still.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use super::context::stop_if_interrupted;
use super::input::Input;
use crate::table::keys::{Fingerprint, key};
use crate::table::outcome::Outcome;
use crate::table::shard::DROPPED_UPSTREAM;
use oraclebuild_core::error::{Error, Result};
use oraclebuild_core::table::{Decoder, Digest, Encoder, Text, Value};
use oraclebuild_lang::{Keys, Row};

pub(super) const SHARDS_AT_ONCE: usize = 64;
/// A shard's summaries that take more bytes than this are not cached, to keep the cache's index
/// small. Each run computes them again.
const MAX_STORED_BYTES: usize = 256 << 10;
/// Up to this much stays in memory between an op's passes.
const MAX_HELD_BYTES: usize = 32 << 20;

// A shard's summaries are a count of the summarised rows, and then these tags, each with its data.
const SUMMARISED: usize = 0;
const FILTERED: usize = 1;
const FAILED: usize = 2;

/// Ops keep row numbers in four bytes, so that the largest tables fit in memory.
pub fn row_number(at: usize) -> Result<u32> {
    u32::try_from(at).ok().filter(|it| *it < u32::MAX).ok_or_else(|| {
        Error::failed("it has over four billion rows").hint("divide them among several builds")
    })
}

type Summarize<'a> = dyn Fn(&Text, &Row, &mut Encoder) -> Result<(), String> + Sync + 'a;
type Entry = Arc<Vec<u8>>;

/// The summaries of one feed's live rows. Those rows are numbered from 0, across all shards.
pub struct Summaries<'a> {
    pub(super) input: &'a Input<'a>,
    feed: usize,
    summarize: Box<Summarize<'a>>,
    is_stored: bool,
    /// A digest of the node's own key parts.
    node: Digest,
    /// A fingerprint of each shard's input.
    pub(super) inputs: Vec<Fingerprint>,
    counts: Vec<OnceLock<usize>>,
    held: Vec<OnceLock<Entry>>,
    held_bytes: AtomicUsize,
}

/// Reads back what an op wrote, in the same order.
#[derive(Clone)]
pub struct Summary<'a>(Decoder<'a>);

fn unreadable() -> Error {
    Error::failed("a cached summary of a row cannot be read").hint("run again with --recheck")
}

impl<'a> Summary<'a> {
    /// An integer that `Encoder::count` wrote.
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

    /// Fingerprints that were written together by `Encoder::bytes`.
    pub fn fingerprints(&mut self) -> Result<&'a [Fingerprint]> {
        Ok(self.bytes()?.as_chunks().0)
    }

    /// All the bytes that have not been read.
    pub fn rest(&self) -> &'a [u8] {
        self.0.0
    }
}

/// Yields each row's summary. For a run of rows that have none, it yields their outcome and how
/// many they are.
pub(super) fn items(entry: &[u8]) -> impl Iterator<Item = Result<Summary<'_>, (Outcome, usize)>> {
    tagged(entry).map(|(tag, bytes, rows)| match tag {
        SUMMARISED => Ok(Summary(Decoder(bytes))),
        FILTERED => Err((Outcome::Filtered(String::from_utf8_lossy(bytes).into()), rows)),
        _ => Err((Outcome::Failed(String::from_utf8_lossy(bytes).into()), rows)),
    })
}

fn tagged(entry: &[u8]) -> impl Iterator<Item = (usize, &[u8], usize)> {
    let mut rest = Decoder(entry);
    rest.count();
    std::iter::from_fn(move || {
        let tag = rest.count()?;
        Some((tag, rest.bytes()?, if tag == SUMMARISED { 1 } else { rest.count()? }))
    })
}

fn summaries_in(entry: &[u8]) -> impl Iterator<Item = Summary<'_>> {
    tagged(entry).filter(|it| it.0 == SUMMARISED).map(|it| Summary(Decoder(it.1)))
}

impl<'a> Summaries<'a> {
    /// `summarize` writes what the op needs from a live row. If it fails, so does the row. An op
    /// takes one kind of summary from each feed.
    pub fn new(
        input: &'a Input<'a>,
        feed: usize,
        summarize: impl Fn(&Text, &Row, &mut Encoder) -> Result<(), String> + Sync + 'a,
    ) -> Self {
        let inputs = input.feeds[feed].fingerprints();
        Self {
            input,
            feed,
            summarize: Box::new(summarize),
            is_stored: true,
            node: key(&input.cache.shape.parts),
            counts: vec![OnceLock::new(); inputs.len()],
            held: vec![OnceLock::new(); inputs.len()],
            held_bytes: 0.into(),
            inputs,
        }
    }

    /// For an op that reads only its index entries, so that the summaries need not be stored.
    pub fn only_for_index(self) -> Self {
        Self { is_stored: false, ..self }
    }

    /// Visits every summary in order, with its row's number.
    pub fn each(&self, mut visit: impl FnMut(usize, Summary<'_>) -> Result<()>) -> Result<()> {
        let mut numbers = 0..;
        self.each_shard(0..self.inputs.len(), |_, entry| {
            summaries_in(entry).zip(&mut numbers).try_for_each(|(it, at)| visit(at, it))
        })
    }

    /// Visits the summaries of those shards for whose row numbers `is_wanted` holds.
    pub fn each_where(
        &self,
        is_wanted: impl Fn(Range<usize>) -> bool,
        mut visit: impl FnMut(usize, Summary<'_>) -> Result<()>,
    ) -> Result<()> {
        let rows = self.rows_of_shards()?;
        self.each_shard(
            (0..rows.len()).filter(|it| is_wanted(rows[*it].clone())),
            |index, entry| {
                summaries_in(entry).zip(rows[index].clone()).try_for_each(|(it, at)| visit(at, it))
            },
        )
    }

    /// Visits each shard's index entry in order, with the numbers of the shard's rows. `condense`
    /// writes the entry from the shard's summaries, and runs only for shards that changed.
    pub fn each_index_entry(
        &self,
        condense: impl Fn(Vec<Summary<'_>>, &mut Encoder) -> Result<()> + Sync,
        mut visit: impl FnMut(Range<usize>, Summary<'_>) -> Result<()>,
    ) -> Result<()> {
        let make = |index: usize| {
            let entry = self.entries(&[index])?.remove(0);
            let (summaries, mut out) = (Vec::from_iter(summaries_in(&entry)), Encoder::default());
            out.count(summaries.len());
            condense(summaries, &mut out).map(|()| out.0)
        };
        let mut first = 0;
        for shards in Vec::from_iter(0..self.inputs.len()).chunks(SHARDS_AT_ONCE) {
            for entry in self.recall_or_make("index", shards, true, make)? {
                let mut entry = Summary(Decoder(&entry));
                let rows = first..first + entry.count()?;
                first = rows.end;
                visit(rows, entry)?;
            }
        }
        Ok(())
    }

    /// Reads the full rows in whose summaries `find` finds something. It is only for feeds after
    /// the first, where every live row has a summary.
    pub fn each_found<T>(
        &self,
        find: impl Fn(Summary<'_>) -> Result<Option<T>>,
        mut visit: impl FnMut(T, Text, &Row) -> Result<()>,
    ) -> Result<()> {
        self.each_shard(0..self.inputs.len(), |index, entry| {
            let found = summaries_in(entry).map(&find).collect::<Result<Vec<_>>>()?;
            if found.iter().all(Option::is_none) {
                return Ok(());
            }
            let mut found = found.into_iter();
            self.input.visit(self.feed, index, |key, row| {
                found.next().flatten().map_or(Ok(()), |it| visit(it, key, row))
            })
        })
    }

    /// The numbers of each shard's summarised rows.
    pub(super) fn rows_of_shards(&self) -> Result<Vec<Range<usize>>> {
        let uncounted = (0..self.inputs.len()).filter(|it| self.counts[*it].get().is_none());
        self.each_shard(uncounted, |_, _| Ok(()))?;
        let counts = self.counts.iter().map(|it| it.get().copied().unwrap_or_default());
        Ok(counts.scan(0, |end, count| Some(std::mem::replace(end, *end + count)..*end)).collect())
    }

    fn each_shard(
        &self,
        shards: impl Iterator<Item = usize>,
        mut visit: impl FnMut(usize, &[u8]) -> Result<()>,
    ) -> Result<()> {
        Vec::from_iter(shards).chunks(SHARDS_AT_ONCE).try_for_each(|shards| {
            shards.iter().zip(self.entries(shards)?).try_for_each(|(at, it)| visit(*at, &it))
        })
    }

    /// The summaries of these shards.
    pub(super) fn entries(&self, shards: &[usize]) -> Result<Vec<Entry>> {
        let held: Vec<_> = shards.iter().map(|it| self.held[*it].get().cloned()).collect();
        let lacking = shards.iter().zip(&held).filter(|it| it.1.is_none()).map(|it| *it.0);
        let lacking: Vec<usize> = lacking.collect();
        let loaded =
            self.recall_or_make("summaries", &lacking, self.is_stored, |it| self.make(it))?;
        let mut loaded = lacking.iter().zip(loaded).map(|(index, entry)| {
            let entry = Arc::new(entry);
            if self.is_stored && self.held_bytes.fetch_add(entry.len(), Relaxed) < MAX_HELD_BYTES {
                self.held[*index].get_or_init(|| entry.clone());
            }
            entry
        });
        Ok(held.into_iter().filter_map(|it| it.or_else(|| loaded.next())).collect())
    }

    /// One derived entry for each shard. Those that are not stored are made in parallel.
    fn recall_or_make(
        &self,
        kind: &str,
        shards: &[usize],
        is_stored: bool,
        make: impl Fn(usize) -> Result<Vec<u8>> + Sync,
    ) -> Result<Vec<Vec<u8>>> {
        stop_if_interrupted()?;
        let cache = self.input.cache;
        let key = |index: &usize| {
            Encoder::default()
                .digest(&self.node)
                .bytes(kind)
                .count(self.feed)
                .bytes(self.inputs[*index])
                .finish()
        };
        let keys: Vec<Digest> = shards.iter().map(key).collect();
        let stored =
            if is_stored { cache.recall_derived_all(&keys)? } else { vec![None; keys.len()] };
        let make = |(index, key, stored): (&usize, &Digest, Option<Vec<u8>>)| {
            let is_new = stored.is_none();
            let entry = stored.map_or_else(|| make(*index), Ok)?;
            if is_new && is_stored && entry.len() <= MAX_STORED_BYTES {
                cache.remember_derived(key, &entry)?;
            }
            self.counts[*index].get_or_init(|| Decoder(&entry).count().unwrap_or_default());
            Ok(entry)
        };
        let has_many_to_make = stored.iter().filter(|it| it.is_none()).count() > 1;
        let entries = (shards, &keys, stored).into_par_iter();
        let entries = entries.with_min_len(if has_many_to_make { 1 } else { usize::MAX }).map(make);
        // Collected twice, so that the error is the first shard's whichever thread met one first.
        entries.collect::<Vec<_>>().into_iter().collect()
    }

    fn make(&self, index: usize) -> Result<Vec<u8>> {
        stop_if_interrupted()?;
        let rows = self.input.filter.shard_with_keys(self.feed, index)?;
        let can_hold_failures = self.feed == 0 && self.input.cache.shape.keys == Keys::Same;
        let (mut out, mut summary, mut count) = (Encoder::default(), Encoder::default(), 0);
        let (mut live, mut stops) =
            (rows.live.iter(), rows.stops.into_iter().zip(rows.keys).peekable());
        while let Some((stop, key)) = stops.next() {
            summary.0.clear();
            let row = stop.is_none().then(|| live.next()).flatten();
            let failure = row.and_then(|row| (self.summarize)(&key, row, &mut summary).err());
            count += usize::from(stop.is_none() && failure.is_none());
            match stop.or(failure.map(Outcome::Failed)) {
                None => out.count(SUMMARISED).bytes(&summary.0),
                Some(Outcome::Failed(reason)) if can_hold_failures => {
                    out.count(FAILED).bytes(reason).count(1)
                }
                Some(Outcome::Failed(reason)) => return Err(self.input.failure(&key, &reason)),
                Some(stop) => {
                    let reason =
                        if let Outcome::Filtered(it) = &stop { it } else { DROPPED_UPSTREAM };
                    let is_alike = |it: &(Option<Outcome>, Text)| matches!(&it.0, Some(Outcome::Filtered(next)) if **next == *reason);
                    let more = std::iter::from_fn(|| stops.next_if(is_alike)).count();
                    out.count(FILTERED).bytes(reason).count(1 + more)
                }
            };
        }
        Ok([&Encoder::default().count(count).0[..], &out.0].concat())
    }
}
