//! Finds which rows the links of a `group` node connect.

use foldhash::{HashMap, HashMapExt};

use super::disjoint_sets::DisjointSets;
use super::matching::{Filter, number_of};
use super::overlap::{Allowance, Overlap};
use oraclebuild_core::error::Result;
use oraclebuild_core::table::Text;
use oraclebuild_engine::{Fingerprint, fingerprint, stop_if_interrupted};
use oraclebuild_lang::Expr;

pub struct Joining {
    pub name: Text,
    pub value: Expr,
    /// A value that more rows than this share is too common to join them.
    pub max_rows: usize,
    /// If given, rows are joined only where they share this much of their lists.
    pub overlap: Option<Overlap>,
}

/// A link's number and one of its values. The least in a group identifies the group to `split`.
pub type Anchor = (u32, Fingerprint);

/// The values that the rows have for one link.
pub struct LinkValues {
    /// For a link by equal values: each value with its row.
    pub exact: Vec<(Fingerprint, u32)>,
    /// For a link by overlap: each row's sorted features, with the row.
    pub lists: Vec<(Vec<u64>, u32)>,
}

pub struct Connections {
    /// For each row, the first row of its group.
    pub firsts: Vec<u32>,
    /// Each row with each link that joins it to another, in order.
    pub joins: Vec<(u32, u32)>,
    /// At each group's first row, the group's anchor. It is empty if no keys were given.
    pub anchors: Vec<Anchor>,
}

/// `keys` has the fingerprint of each row's key if anchors are wanted, and is empty otherwise.
pub fn connect(
    links: &[Joining],
    values: Vec<LinkValues>,
    keys: &[Fingerprint],
    count: u32,
) -> Result<Connections> {
    let (mut sets, mut joins) = (DisjointSets::new(count), Vec::new());
    // A row with no other value is anchored by its key, which a later row may name as a value.
    let mut anchors: Vec<Anchor> = keys.iter().map(|key| (u32::MAX, *key)).collect();
    for ((number, link), LinkValues { mut exact, lists }) in (0..).zip(links).zip(values) {
        let mut offer_anchor = |row: u32, value: Fingerprint| {
            if let Some(anchor) = anchors.get_mut(row as usize) {
                *anchor = (number, value).min(*anchor);
            }
        };
        if keys.is_empty() {
            keep_repeated(&mut exact);
        }
        exact.sort_unstable_by_key(|it| number_of(&it.0));
        for rows in exact.chunk_by(|a, b| a.0 == b.0).filter(|it| it.len() <= link.max_rows) {
            let foreign =
                rows.iter().filter(|it| keys.get(it.1 as usize).is_some_and(|key| *key != it.0));
            foreign.for_each(|(value, row)| offer_anchor(*row, *value));
            if rows.len() > 1 {
                rows.iter().for_each(|it| sets.join(it.1, rows[0].1));
                joins.extend(rows.iter().map(|it| (it.1, number)));
            }
        }
        let Some(overlap) = &link.overlap else { continue };
        for (features, row) in lists.iter().filter(|_| !keys.is_empty()) {
            offer_anchor(*row, fingerprint(features[0].to_le_bytes()));
        }
        for pair in near_pairs(lists, overlap, &link.name, count as usize)? {
            sets.join(pair[0], pair[1]);
            joins.extend(pair.map(|row| (row, number)));
        }
    }
    joins.sort_unstable_by_key(|it| u64::from(it.0) << 32 | u64::from(it.1));
    joins.dedup();
    let firsts = sets.into_firsts();
    for at in 0..anchors.len() {
        anchors[firsts[at] as usize] = anchors[firsts[at] as usize].min(anchors[at]);
    }
    Ok(Connections { firsts, joins, anchors })
}

/// Drops most of the values that only one row has, which spares sorting them.
fn keep_repeated(values: &mut Vec<(Fingerprint, u32)>) {
    let [mut once, mut twice] = [(); 2].map(|()| Filter::with_room_for(values.len()));
    for (value, _) in values.iter() {
        if once.may_hold(value) { &mut twice } else { &mut once }.insert(value);
    }
    values.retain(|it| twice.may_hold(&it.0));
}

/// Enough pairs of rows to connect all near copies. Each list of features is sorted.
fn near_pairs(
    mut lists: Vec<(Vec<u64>, u32)>,
    overlap: &Overlap,
    link: &str,
    all_rows: usize,
) -> Result<Vec<[u32; 2]>> {
    lists.retain(|it| overlap.between(&it.0, &it.0).is_some());
    lists.sort_unstable();
    // One row stands for all its exact copies.
    let mut pairs = Vec::new();
    lists.dedup_by(|copy, kept| {
        pairs.extend((copy.0 == kept.0).then_some([kept.1, copy.1]));
        copy.0 == kept.0
    });
    let mut counts: HashMap<u64, usize> = HashMap::new();
    lists.iter().flat_map(|it| &it.0).for_each(|it| *counts.entry(*it).or_default() += 1);
    // Every row ranks its features in the same order, so two near copies share one of their rarest.
    let mut earlier: HashMap<u64, Vec<u32>> = HashMap::new();
    let (mut sets, mut allowance) =
        (DisjointSets::new(lists.len() as u32), Allowance::for_rows(all_rows));
    for ((features, row), at) in lists.iter().zip(0..) {
        stop_if_interrupted()?;
        for feature in overlap.rarest(features, |it| counts[it]) {
            let holders = earlier.entry(feature).or_default();
            for &other in holders.iter() {
                if sets.first(other) == sets.first(at) {
                    continue;
                }
                allowance.take_one(link)?;
                if overlap.between(features, &lists[other as usize].0).is_some() {
                    sets.join(at, other);
                    pairs.push([lists[other as usize].1, *row]);
                }
            }
            holders.push(at);
        }
    }
    Ok(pairs)
}
