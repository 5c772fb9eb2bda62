//! Cache keys. A shard is stale when no result is stored under its key.
//!
//! A key hashes the node's own parts (its op, settings, params and files) and then the digests of
//! the upstream columns that it reads. `plan` explains a stale node by comparing the same parts.

use std::collections::HashSet;

use super::tables::Tables;
use oraclebuild_core::error::Result;
use oraclebuild_core::table::{Digest, Encoder};
use oraclebuild_lang::{KEY, Keys, Part, PartKind, Read, STATUS, Shape};

/// Names the format of keys and of the results stored under them. See docs/reference/formats.md.
const KEY_FORMAT: &str = "oraclebuild key 1";

pub fn key<'a>(parts: impl IntoIterator<Item = &'a Part>) -> Digest {
    key_of_digests(parts.into_iter().map(|it| it.digest))
}

fn key_of_digests(digests: impl Iterator<Item = Digest>) -> Digest {
    let mut encoded = Encoder::default();
    digests.fold(encoded.bytes(KEY_FORMAT), |all, digest| all.digest(&digest)).finish()
}

/// A short hash that stands for a value where only equality matters.
pub type Fingerprint = [u8; 16];

pub fn fingerprint(bytes: impl AsRef<[u8]>) -> Fingerprint {
    let digest = Digest::of(bytes);
    std::array::from_fn(|at| digest.0[at])
}

/// The digests of the upstream columns that a node reads through one feed, shard by shard.
pub struct FeedInputs {
    reads: Vec<ReadInputs>,
    /// Whether each shard reads one that is pending. Only a plan has pending shards.
    is_pending: Vec<bool>,
    /// The upstream nodes that have such shards.
    pub pending: Vec<String>,
}

struct ReadInputs {
    kind: PartKind,
    encoded: Encoder,
    /// Where each shard's bytes start in `encoded`, and where the last one's end.
    bounds: Vec<usize>,
}

impl FeedInputs {
    /// `with_keys` is for ops that see their rows' keys without naming that column.
    pub fn of(shape: &Shape, feed: usize, tables: &Tables<'_>, with_keys: bool) -> Result<Self> {
        let feed = &shape.feeds[feed];
        let count = tables.get(&feed.over)?.shards.len();
        let own = |node: &str, column: &str| Read { node: node.into(), column: column.into() };
        let mut implied = vec![own(&feed.over, STATUS)];
        implied.extend(with_keys.then(|| own(&feed.over, KEY)));
        if let Keys::Into(ancestor) = &shape.keys {
            implied.push(own(ancestor, STATUS));
        }
        let (mut reads, mut is_pending, mut pending) = (Vec::new(), vec![false; count], Vec::new());
        for (at, read) in implied.iter().chain(feed.keyed_reads()).enumerate() {
            let route = tables.route(&feed.over, read)?;
            let (mut encoded, mut bounds) = (Encoder(Vec::with_capacity(count * 56)), vec![0]);
            for (index, is_pending) in is_pending.iter_mut().enumerate() {
                if route.encode(index, &mut encoded)? {
                    *is_pending = true;
                    pending.extend((!pending.contains(&read.node)).then(|| read.node.clone()));
                }
                bounds.push(encoded.0.len());
            }
            let Read { node, column } = read.clone();
            let kind = if at < implied.len() {
                PartKind::Rows(node)
            } else {
                PartKind::Input { node, column }
            };
            reads.push(ReadInputs { kind, encoded, bounds });
        }
        Ok(Self { reads, is_pending, pending })
    }

    /// One part for each read, covering all shards.
    pub fn parts(&self) -> impl Iterator<Item = Part> {
        self.reads.iter().map(|it| Part::of_content(it.kind.clone(), it.encoded.finish()))
    }

    fn of_shard(&self, index: usize) -> impl Iterator<Item = &[u8]> {
        self.reads.iter().map(move |it| &it.encoded.0[it.bounds[index]..it.bounds[index + 1]])
    }

    /// The cache key of one shard, or `None` while its input is pending.
    pub fn shard_key(&self, own: &[Part], index: usize) -> Option<Digest> {
        let digests = own.iter().map(|it| it.digest).chain(self.of_shard(index).map(Digest::of));
        (!self.is_pending[index]).then(|| key_of_digests(digests))
    }

    /// A fingerprint of each shard's input. It is cheaper than a key, and is for derived entries.
    pub fn fingerprints(&self) -> Vec<Fingerprint> {
        let mut bytes = Vec::new();
        let of_shard = |index: usize| {
            bytes.clear();
            self.of_shard(index).for_each(|it| bytes.extend_from_slice(it));
            bytes.push(self.is_pending[index].into());
            fingerprint(&bytes)
        };
        (0..self.is_pending.len()).map(of_shard).collect()
    }
}

/// The parts that are in only one of the lists, one for each label. Those of `now` come first.
pub fn changed<'a>(before: &'a [Part], now: &'a [Part]) -> Vec<&'a Part> {
    let identity = |part: &'a Part| (&*part.label, part.digest);
    let [old, new] = [before, now].map(|it| it.iter().map(identity).collect::<HashSet<_>>());
    let differs = |part: &&'a Part| old.contains(&identity(part)) != new.contains(&identity(part));
    let mut seen = HashSet::new();
    now.iter().chain(before).filter(differs).filter(|it| seen.insert(&it.label)).collect()
}
