//! Finds and rebuilds the stale shards of a table op that gives each input row an outcome.

use std::ops::Range;

use rayon::prelude::*;

use super::summaries::{SHARDS_AT_ONCE, Summaries, Summary, items};
use crate::table::keys::{Fingerprint, fingerprint};
use crate::table::outcome::Outcome;
use crate::table::shard::Shard;
use crate::table::writer::ShardWriter;
use oraclebuild_core::error::Result;
use oraclebuild_core::table::Encoder;

/// What rows take from other rows. A row's outcome must follow from its own summary and from the
/// bytes added here for it. A shard is reused from the last build if its input columns and these
/// bytes are all unchanged.
pub struct Dependencies<'a> {
    summaries: &'a Summaries<'a>,
    rows: Vec<Range<usize>>,
    /// One for each shard before the current one.
    fingerprints: Vec<Fingerprint>,
    current: Encoder,
}

impl<'a> Dependencies<'a> {
    pub fn of(summaries: &'a Summaries<'a>) -> Result<Self> {
        let rows = summaries.rows_of_shards()?;
        Ok(Self { summaries, rows, fingerprints: Vec::new(), current: Encoder::default() })
    }

    /// Row numbers must not decrease from one call to the next. A row may get any number of calls.
    pub fn add(&mut self, row: usize, bytes: impl AsRef<[u8]>) {
        while self.rows[self.fingerprints.len()].end <= row {
            self.end_shard();
        }
        let place = row.checked_sub(self.rows[self.fingerprints.len()].start);
        self.current
            .count(place.expect("dependencies are added in the order of their rows"))
            .bytes(bytes);
    }

    fn end_shard(&mut self) {
        self.current.bytes(self.summaries.inputs[self.fingerprints.len()]);
        self.fingerprints.push(fingerprint(&self.current.0));
        self.current.0.clear();
    }

    pub fn stale_shards(mut self) -> Result<StaleShards<'a>> {
        while self.fingerprints.len() < self.rows.len() {
            self.end_shard();
        }
        let Self { summaries, rows, fingerprints, .. } = self;
        let cache = summaries.input.cache;
        let reused = cache.reusable(&cache.shape.parts, &fingerprints)?;
        Ok(StaleShards { summaries, rows, fingerprints, reused })
    }
}

pub struct StaleShards<'a> {
    summaries: &'a Summaries<'a>,
    rows: Vec<Range<usize>>,
    fingerprints: Vec<Fingerprint>,
    /// For each shard, the last build's, or `None` if it is stale.
    reused: Vec<Option<&'a Shard>>,
}

impl StaleShards<'_> {
    /// The numbers of the rows that `Output::answer` will ask for, in order.
    pub fn rows(&self) -> impl Iterator<Item = usize> {
        self.rows.iter().zip(&self.reused).filter(|it| it.1.is_none()).flat_map(|it| it.0.clone())
    }

    pub(super) fn build(
        self,
        mut answer: impl FnMut(usize, Summary<'_>) -> Result<Outcome>,
    ) -> Result<Vec<Shard>> {
        let cache = self.summaries.input.cache;
        let stale: Vec<usize> =
            (0..self.rows.len()).filter(|it| self.reused[*it].is_none()).collect();
        let mut built = Vec::new();
        for indexes in stale.chunks(SHARDS_AT_ONCE) {
            let mut writers = Vec::new();
            for (index, entry) in indexes.iter().zip(self.summaries.entries(indexes)?) {
                let (mut writer, mut at) = (ShardWriter::new(cache.shape), self.rows[*index].start);
                for item in items(&entry) {
                    match item {
                        Ok(summary) => {
                            writer.push(answer(at, summary)?)?;
                            at += 1;
                        }
                        Err((stop, rows)) => {
                            std::iter::repeat_n(stop, rows).try_for_each(|it| writer.push(it))?
                        }
                    }
                }
                writers.push(writer);
            }
            let finished = writers.into_par_iter().map(|it| it.finish(cache.cx.store));
            built.extend(finished.collect::<Result<Vec<_>>>()?);
        }
        let mut built = built.into_iter();
        let shards = self.reused.iter().filter_map(|it| it.cloned().or_else(|| built.next()));
        let shards: Vec<Shard> = shards.collect();
        cache.offer_for_reuse(&cache.shape.parts, &self.fingerprints, &shards).map(|()| shards)
    }
}
