//! Sources: a cheap look at the world, then rows only for the pieces that changed.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use super::keys::key;
use super::node_context::Memo;
use super::run::Made;
use crate::op::context::{Cx, stop_if_interrupted};
use crate::op::row::Outcome;
use crate::store::Store;
use crate::table::shard::Shard;
use crate::table::tables::Built;
use crate::table::writer::ShardWriter;
use oraclebuild_core::error::Result;
use oraclebuild_core::table::{Digest, Text};
use oraclebuild_lang::{KEY, Part, Shape};

const MEAN_SHARD_ROWS: u64 = 256;
const MAX_SHARD_BYTES: usize = 4 << 20;

pub trait Source: Send + Sync {
    fn snapshot<'a>(&'a self, cx: &'a Cx) -> Result<Snapshot<'a>>;

    fn can_read_again(&self) -> bool {
        false
    }

    /// The snapshot that had these facts, if it `can_read_again`.
    fn snapshot_again<'a>(
        &'a self,
        _facts: &serde_json::Value,
        cx: &'a Cx,
    ) -> Result<Snapshot<'a>> {
        self.snapshot(cx)
    }
}

type ReadRows<'a> = Box<dyn FnOnce(&Pieces<'_>) -> Result<Vec<Shard>> + 'a>;

pub struct Snapshot<'a> {
    /// Together they determine the rows: file digests, ref tips.
    pub parts: Vec<Part>,
    /// The same for people and pins, with no folder of this machine.
    pub facts: serde_json::Value,
    /// Called only if these parts have not been seen.
    pub read: ReadRows<'a>,
}

/// Whether a shard ends after the row with this key. It depends on the key alone, so a new row
/// moves no other cut.
pub fn ends_shard(key: &str) -> bool {
    Digest::of(key).number().is_multiple_of(MEAN_SHARD_ROWS)
}

/// Cuts rows with new keys into shards.
pub struct Cutter<'a> {
    shape: &'a Shape,
    store: &'a Store,
    writer: ShardWriter,
    shards: Vec<Shard>,
}

impl<'a> Cutter<'a> {
    pub(crate) fn new(shape: &'a Shape, store: &'a Store) -> Self {
        Self { shape, store, writer: ShardWriter::new(shape), shards: Vec::new() }
    }

    pub fn push(&mut self, key: Text, outcome: Outcome) -> Result<()> {
        let ends = ends_shard(&key);
        self.writer.set(KEY, &key.into());
        self.writer.push(outcome)?;
        if ends || self.writer.bytes >= MAX_SHARD_BYTES { self.cut() } else { Ok(()) }
    }

    fn cut(&mut self) -> Result<()> {
        let full = std::mem::replace(&mut self.writer, ShardWriter::new(self.shape));
        if full.rows() > 0 {
            self.shards.push(full.finish(self.store)?);
        }
        stop_if_interrupted()
    }

    pub(crate) fn finish(mut self) -> Result<Vec<Shard>> {
        self.cut().map(|()| self.shards)
    }
}

/// Remembers a source's rows piece by piece: a file, a stretch of history.
pub struct Pieces<'a> {
    memo: Memo<'a>,
    shards_run: AtomicUsize,
    rows_run: AtomicUsize,
    is_provisional: AtomicBool,
}

impl Pieces<'_> {
    /// The shards of the piece whose content `id` stands for. `fill` runs only for a new one.
    pub fn piece(
        &self,
        id: Digest,
        fill: impl FnOnce(&mut Cutter<'_>) -> Result<()>,
    ) -> Result<Vec<Shard>> {
        let Memo { shape, cx, .. } = self.memo;
        let key = key(shape.parts.iter().chain([&Part::named("piece".into(), id)]));
        if let Some(shards) = self.memo.recall(&key)? {
            return Ok(shards);
        }
        let mut cutter = Cutter::new(shape, cx.store);
        fill(&mut cutter)?;
        let shards = cutter.finish()?;
        self.memo.remember(&key, &shards)?;
        self.shards_run.fetch_add(shards.len(), Relaxed);
        self.rows_run.fetch_add(shards.iter().map(|shard| shard.rows).sum(), Relaxed);
        cx.observer.advance(shards.len());
        Ok(shards)
    }

    /// What was kept to make the next reading quicker.
    pub fn recall_aid(&self, key: &Digest) -> Result<Option<Vec<u8>>> {
        self.memo.recall_aid(key)
    }

    pub fn remember_aid(&self, key: &Digest, value: &[u8]) -> Result<()> {
        self.memo.remember_aid(key, value)
    }

    /// Says that the same snapshot may give more rows later, so it must be read again.
    pub fn provisional(&self) {
        self.is_provisional.store(true, Relaxed);
    }
}

pub(crate) fn build(source: &dyn Source, memo: Memo<'_>) -> Result<Made> {
    let snapshot = memo.pinned.map_or_else(
        || source.snapshot(memo.cx),
        |it| source.snapshot_again(&it.snapshot, memo.cx),
    )?;
    let parts = [&memo.shape.parts[..], &snapshot.parts].concat();
    let key = key(&parts);
    if let Some(shards) = memo.recall(&key)? {
        let is_same = |it: &&Built| {
            it.shards.iter().map(|it| it.object).eq(shards.iter().map(|it| it.object))
        };
        let table = memo.unchanged(&parts)?.filter(is_same).and_then(|it| it.table);
        return Ok(Made { shards, parts, table, snapshot: snapshot.facts, ..Made::default() });
    }
    let pieces =
        Pieces { memo, shards_run: 0.into(), rows_run: 0.into(), is_provisional: false.into() };
    let shards = (snapshot.read)(&pieces)?;
    if !pieces.is_provisional.into_inner() {
        memo.remember(&key, &shards)?;
    }
    let (shards_run, rows_run) = (pieces.shards_run.into_inner(), pieces.rows_run.into_inner());
    Ok(Made { shards, parts, shards_run, rows_run, snapshot: snapshot.facts, ..Made::default() })
}
