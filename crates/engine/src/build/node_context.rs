//! What is remembered under keys.

use super::keys::key;
use crate::op::context::Cx;
use crate::table::shard::{Shard, digests_in};
use crate::table::tables::Built;
use crate::workers::dispatcher::Farm;
use oraclebuild_core::error::{Kind, Result};
use oraclebuild_core::table::Digest;
use oraclebuild_lang::{Part, Shape};

/// The stored results of one node.
#[derive(Clone, Copy)]
pub struct Memo<'a> {
    pub shape: &'a Shape,
    pub cx: &'a Cx<'a>,
    pub mode: Mode,
    /// In `Again`, the table as it was, and the one shard to build if not all.
    pub pinned: Option<&'a Built>,
    pub only: Option<usize>,
    /// The node's table in the last build.
    pub earlier: Option<&'a Built>,
    /// Where to send heavy work.
    pub farm: Option<Farm<'a>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Run,
    /// Remembers no result, so that the run after it does what the plan said.
    Plan,
    /// Builds what is free, for a plan's estimates, and remembers that for other rehearsals alone.
    Rehearsal,
    /// Neither recalls nor remembers.
    Again,
}

fn rehearsal_key(of: &Digest) -> Digest {
    key([&Part::named("rehearsal".into(), *of)])
}

impl<'a> Memo<'a> {
    pub fn new(shape: &'a Shape, cx: &'a Cx<'a>, mode: Mode) -> Self {
        Self { shape, cx, mode, pinned: None, only: None, earlier: None, farm: None }
    }

    /// The last build's table, if it was made of these parts. That spares a look at each shard.
    pub fn unchanged(&self, parts: &[Part]) -> Result<Option<&'a Built>> {
        let is_retried = self.cx.options.retry.contains(&self.shape.name);
        let Some(earlier) = self.earlier.filter(|it| it.parts == parts && !is_retried) else {
            return Ok(None);
        };
        let vouched = self.recall_aid(&key(parts))?;
        Ok(earlier.table.filter(|table| vouched.is_some_and(|it| it == table.0)).map(|_| earlier))
    }

    /// A result is about to be replaced, so the last build's table may not be what these parts make.
    pub fn distrust_table(&self, parts: &[Part]) -> Result<()> {
        let is_vouched = self.mode == Mode::Run && self.earlier.is_some_and(|it| it.parts == parts);
        if is_vouched { self.remember_aid(&key(parts), &[]) } else { Ok(()) }
    }

    pub fn recall_aid(&self, key: &Digest) -> Result<Option<Vec<u8>>> {
        let is_afresh = self.mode == Mode::Again || self.cx.options.recheck;
        if is_afresh { Ok(None) } else { self.cx.store.recall_aid(key) }
    }

    pub fn remember_aid(&self, key: &Digest, value: &[u8]) -> Result<()> {
        if self.mode == Mode::Again { Ok(()) } else { self.cx.store.remember_aid(key, value) }
    }

    pub fn recall(&self, key: &Digest) -> Result<Option<Vec<Shard>>> {
        let stored = match self.cx.store.recall(key)? {
            _ if self.mode == Mode::Again => None,
            None if self.mode == Mode::Rehearsal => self.cx.store.recall(&rehearsal_key(key))?,
            stored => stored,
        };
        let Some(shards) = stored.and_then(|bytes| Shard::decode_all(&bytes)) else {
            return Ok(None);
        };
        let options = self.cx.options;
        if options.retry.contains(&self.shape.name) && shards.iter().any(|shard| shard.failed > 0) {
            return Ok(None);
        }
        match shards.iter().filter(|_| options.recheck).try_for_each(|shard| self.read_whole(shard))
        {
            Err(error) if error.kind == Kind::Damaged => Ok(None),
            checked => checked.map(|()| Some(shards)),
        }
    }

    pub fn remember(&self, key: &Digest, shards: &[Shard]) -> Result<()> {
        let key = match self.mode {
            Mode::Run => *key,
            Mode::Plan | Mode::Again => return Ok(()),
            Mode::Rehearsal => rehearsal_key(key),
        };
        self.cx.store.remember(&key, &Shard::encode_all(shards))
    }

    fn read_whole(&self, shard: &Shard) -> Result<()> {
        let (store, columns) = (self.cx.store, self.shape.object_columns());
        store.get(&shard.object)?;
        store.check_packed(&digests_in(std::slice::from_ref(shard), &columns, store)?)
    }
}
