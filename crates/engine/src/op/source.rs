//! Ops that bring in rows from outside. A source first takes a cheap snapshot, such as the digests
//! of its files, and then reads only the pieces that are not cached.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use super::node_cache::NodeCache;
use crate::op::context::{Cx, stop_if_interrupted};
use crate::store::Store;
use crate::table::keys::key;
use crate::table::outcome::Outcome;
use crate::table::shard::Shard;
use crate::table::writer::ShardWriter;
use oraclebuild_core::error::Result;
use oraclebuild_core::table::{Digest, Text};
use oraclebuild_lang::{KEY, Part, Shape};

const MEAN_SHARD_ROWS: u64 = 256;
const MAX_SHARD_BYTES: usize = 4 << 20;

pub trait Source: Send + Sync {
    fn snapshot<'a>(&'a self, cx: &'a Cx) -> Result<SourceSnapshot<'a>>;

    fn can_read_again(&self) -> bool {
        false
    }

    /// Takes the snapshot that a pin describes with these facts. It needs `can_read_again`.
    fn snapshot_again<'a>(
        &'a self,
        _facts: &serde_json::Value,
        cx: &'a Cx,
    ) -> Result<SourceSnapshot<'a>> {
        self.snapshot(cx)
    }
}

type ReadRows<'a> = Box<dyn FnOnce(&Pieces<'_>) -> Result<Vec<Shard>> + 'a>;

pub struct SourceSnapshot<'a> {
    /// Key parts that together determine the rows, such as the digests of files.
    pub parts: Vec<Part>,
    /// A description of the same input for people and pins. It must hold no path of this machine.
    pub facts: serde_json::Value,
    /// Reads the rows. It is called only if no result is stored for these parts.
    pub read: ReadRows<'a>,
}

/// Whether a shard ends after the row with this key. This depends on the key alone, so adding a row
/// moves no other shard boundary.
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

/// Caches a source's rows piece by piece, for instance one file at a time.
pub struct Pieces<'a> {
    cache: NodeCache<'a>,
    pub(crate) shards_run: AtomicUsize,
    pub(crate) rows_run: AtomicUsize,
    pub(crate) is_provisional: AtomicBool,
}

impl<'a> Pieces<'a> {
    pub(crate) fn new(cache: NodeCache<'a>) -> Self {
        Self { cache, shards_run: 0.into(), rows_run: 0.into(), is_provisional: false.into() }
    }

    /// The shards of one piece. `id` is a digest of the piece's content, and `fill` runs only if
    /// that is new.
    pub fn piece(
        &self,
        id: Digest,
        fill: impl FnOnce(&mut Cutter<'_>) -> Result<()>,
    ) -> Result<Vec<Shard>> {
        let NodeCache { shape, cx, .. } = self.cache;
        let key = key(shape.parts.iter().chain([&Part::named("piece".into(), id)]));
        if let Some(shards) = self.cache.recall(&key)? {
            return Ok(shards);
        }
        let mut cutter = Cutter::new(shape, cx.store);
        fill(&mut cutter)?;
        let shards = cutter.finish()?;
        self.cache.remember(&key, &shards)?;
        self.shards_run.fetch_add(shards.len(), Relaxed);
        self.rows_run.fetch_add(shards.iter().map(|shard| shard.rows).sum(), Relaxed);
        cx.observer.advance(shards.len());
        Ok(shards)
    }

    /// A derived entry that an earlier run stored to speed up reading.
    pub fn recall_derived(&self, key: &Digest) -> Result<Option<Vec<u8>>> {
        self.cache.recall_derived(key)
    }

    pub fn remember_derived(&self, key: &Digest, value: &[u8]) -> Result<()> {
        self.cache.remember_derived(key, value)
    }

    /// Says that the same snapshot may give more rows later, so this reading must not be cached
    /// whole.
    pub fn provisional(&self) {
        self.is_provisional.store(true, Relaxed);
    }
}
