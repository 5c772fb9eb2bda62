//! Keys. One list of parts feeds both the hash and `plan`.

use std::ops::Range;

use crate::table::tables::Tables;
use oraclebuild_core::error::Result;
use oraclebuild_core::table::{Digest, Encoder};
use oraclebuild_lang::{KEY, Keys, PARENT, Part, Read, STATUS, Shape};

/// Names the key format, and the layout of what is remembered: see docs/formats.md.
const KEY_FORMAT: &str = "oraclebuild key 1";

pub fn key<'a>(parts: impl IntoIterator<Item = &'a Part>) -> Digest {
    let mut encoded = Encoder::default();
    parts.into_iter().fold(encoded.bytes(KEY_FORMAT), |all, part| all.digest(&part.digest)).finish()
}

#[derive(Default)]
pub struct Inputs {
    pub parts: Vec<Part>,
    /// Only in a plan: the nodes read that are yet to be built. The parts then mean nothing.
    pub pending: Vec<String>,
}

/// What a node reads in all its shards.
pub fn inputs(shape: &Shape, tables: &Tables<'_>, with_keys: bool) -> Result<Inputs> {
    let mut all = Inputs::default();
    for (at, feed) in shape.feeds.iter().enumerate() {
        let shards = 0..tables.get(&feed.over)?.shards.len();
        let Inputs { parts, mut pending } = of_feed(shape, at, tables, shards, with_keys)?;
        pending.retain(|it| !all.pending.contains(it));
        all.parts.extend(parts);
        all.pending.extend(pending);
    }
    Ok(all)
}

/// What it reads in some shards of one feed.
pub fn of_feed(
    shape: &Shape,
    feed: usize,
    tables: &Tables<'_>,
    shards: Range<usize>,
    with_keys: bool,
) -> Result<Inputs> {
    let (feed, mut inputs) = (&shape.feeds[feed], Inputs::default());
    let own = |node: &str, column: &str| Read { node: node.into(), column: column.into() };
    let mut implied = vec![own(&feed.over, STATUS)];
    if with_keys {
        implied.push(own(&feed.over, KEY));
    }
    if let Keys::Into(ancestor) = &shape.keys {
        implied.push(own(ancestor, STATUS));
    }
    let mut encoded = Encoder::default();
    for (at, read) in implied.iter().chain(feed.keyed_reads()).enumerate() {
        let (route, mut is_pending) = (tables.route(&feed.over, read)?, false);
        encoded.0.clear();
        for index in shards.clone() {
            let origin = route.origin(index)?;
            encoded
                .count(origin.columns.len())
                .count(origin.parents.len())
                .count(origin.is_single.into());
            let parents = origin.parents.into_iter().map(|it| (it, PARENT));
            for (shard, name) in origin.columns.into_iter().chain(parents) {
                is_pending |= shard.pending;
                encoded.bytes(name).digest(&shard.columns.digest(name).unwrap_or_default());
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
