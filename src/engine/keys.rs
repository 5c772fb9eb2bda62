//! Keys, and what is remembered under them. One list of parts feeds both the hash and `plan`.

use std::ops::Range;

use super::Cx;
use super::shard::Shard;
use super::tables::{Built, Tables};
use crate::error::{Kind, Result};
use crate::pipeline::{KEY, Keys, PARENT, Part, Read, STATUS, Shape};
use crate::table::{Digest, Encoder, Type};

/// Names the key format, and the layout of what is remembered: see docs/formats.md.
const KEY_FORMAT: &str = "oraclebuild key 1";

pub fn key<'a>(parts: impl IntoIterator<Item = &'a Part>) -> Digest {
    let mut encoded = Encoder::default();
    parts.into_iter().fold(encoded.bytes(KEY_FORMAT), |all, part| all.digest(&part.digest)).finish()
}

pub struct Inputs {
    pub parts: Vec<Part>,
    /// Only in a plan: the nodes read that are yet to be built. The parts then mean nothing.
    pub pending: Vec<String>,
}

/// What a node reads for some of its shards, or for all of them.
pub fn inputs(
    shape: &Shape,
    tables: &Tables<'_>,
    shards: Option<Range<usize>>,
    with_keys: bool,
) -> Result<Inputs> {
    let mut inputs = Inputs { parts: Vec::new(), pending: Vec::new() };
    for feed in &shape.feeds {
        let shards = shards.clone().unwrap_or(0..tables.get(&feed.over)?.shards.len());
        let own = |node: &str, column: &str| Read { node: node.into(), column: column.into() };
        let mut implied = vec![own(&feed.over, STATUS)];
        if with_keys {
            implied.push(own(&feed.over, KEY));
        }
        if let Keys::Into(ancestor) = &shape.keys {
            implied.push(own(ancestor, STATUS));
        }
        for (at, read) in implied.iter().chain(feed.keyed_reads()).enumerate() {
            let mut encoded = Encoder::default();
            let mut is_pending = false;
            for index in shards.clone() {
                let origin = tables.origin(&feed.over, read, index)?;
                encoded
                    .count(origin.columns.len())
                    .count(origin.parents.len())
                    .count(origin.is_single.into());
                for (shard, name) in origin
                    .columns
                    .into_iter()
                    .chain(origin.parents.into_iter().map(|it| (it, PARENT)))
                {
                    is_pending |= shard.pending;
                    encoded
                        .bytes(name)
                        .digest(&shard.columns.get(name).copied().unwrap_or_default());
                }
            }
            let label = if at < implied.len() {
                format!("the rows of {}", read.node)
            } else {
                read.to_string()
            };
            inputs.parts.push(Part { label, digest: encoded.finish() });
            if is_pending && !inputs.pending.contains(&read.node) {
                inputs.pending.push(read.node.clone());
            }
        }
    }
    Ok(inputs)
}

/// The labels of the parts that are in one list and not the other.
pub fn changed<'a>(before: &'a [Part], now: &'a [Part]) -> Vec<&'a str> {
    let index = |parts: &'a [Part]| {
        parts.iter().map(|it| (&*it.label, it.digest)).collect::<std::collections::HashSet<_>>()
    };
    let (old, new) = (index(before), index(now));
    let mut seen = std::collections::HashSet::new();
    let differs = |part: &&Part| {
        old.contains(&(&*part.label, part.digest)) != new.contains(&(&*part.label, part.digest))
    };
    now.iter()
        .chain(before)
        .filter(differs)
        .map(|it| &*it.label)
        .filter(|label| seen.insert(*label))
        .collect()
}

/// The stored results of one node.
#[derive(Clone, Copy)]
pub struct Memo<'a> {
    pub shape: &'a Shape,
    pub cx: &'a Cx<'a>,
    pub mode: Mode,
    /// In `Again`, the table as it was, and the one shard to build if not all.
    pub pinned: Option<&'a Built>,
    pub only: Option<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Run,
    /// Remembers nothing, so that the run after it does what the plan said.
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
        Self { shape, cx, mode, pinned: None, only: None }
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
        let objects = self.shape.columns.iter().filter(|it| it.ty == Some(Type::Object));
        let objects: Vec<&str> = objects.map(|it| it.name.as_str()).collect();
        for name in shard.read(self.cx.store, &objects)?.iter().flatten() {
            if let Ok(digest) = Digest::try_from(name.to_string()) {
                self.cx.store.get_packed(&digest)?;
            }
        }
        Ok(())
    }
}
