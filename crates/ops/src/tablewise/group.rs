//! `group`: labels the rows that any shared value connects.

use std::collections::{BTreeMap, HashMap};

use super::aggregate::{self, Aggregates, Totals};
use super::matching::note_values;
use super::overlap::{self, Allowance, Overlap, features_in, note_features};
use super::split::is_by_group_shares;
use oraclebuild_core::error::Result;
use oraclebuild_core::table::{Column, Encoder, Link, Text, Type, Value, hex};
use oraclebuild_engine::{
    Fingerprint, Input, Note, Notes, Op, OpKind, Output, TableOp, fingerprint, row_number,
    stop_if_interrupted,
};
use oraclebuild_lang::{ANCHOR, Entry, Expr, Key, Row, Settings, Takes, Yaml};

const LINK_KEYS: [Key; 4] = [
    Key::needed("value", Takes::Expr, "A value, or a list of them."),
    Key::new("max_rows", Takes::Count, "Ignores a value that more rows share."),
    overlap::MIN_OVERLAP,
    overlap::MIN_SHARED,
];

pub const KIND: OpKind = OpKind {
    name: "group",
    doc: "Labels the rows that any shared value connects.",
    version: 1,
    is_source: false,
    keys: &[
        Key::needed(
            "links",
            Takes::Named(&Takes::Either(&[Takes::Expr, Takes::Record(&LINK_KEYS)])),
            "The values that connect rows, by name.",
        ),
        Key::new("prefer", Takes::EXPRS, "Chooses the canonical row: the greatest wins."),
        aggregate::COLUMNS,
    ],
    build,
};

struct Group {
    links: Vec<Joining>,
    prefer: Vec<(String, Expr)>,
    columns: Aggregates,
    /// Whether it gives the column `ANCHOR`.
    has_anchor: bool,
}

struct Joining {
    name: Text,
    value: Expr,
    /// A value that more rows than this share is too common to mean anything.
    max_rows: usize,
    /// If given, rows are joined only where they share this much of their lists.
    overlap: Option<Overlap>,
}

/// A link's number and one of its values. The least in a group stands for it.
type Anchor = (u32, Fingerprint);

struct Connections {
    sets: DisjointSets,
    /// In order, each row with each link that joins it to another.
    joins: Vec<(u32, u32)>,
    /// The least of each row's own, if anchors are wanted.
    anchors: Vec<Anchor>,
}

fn build(settings: &mut Settings<'_>) -> Result<Op> {
    settings.declare([
        Column::new("group", Type::Text, "The key of the group's first row.").linking(Link::Peers),
        Column::new("size", Type::Int, "How many rows the group has."),
        Column::new("is_canonical", Type::Bool, "True for one row of each group."),
        Column::new(
            "joined_by",
            Type::list(Type::Text),
            "The links that join this row to another.",
        ),
    ])?;
    let links = settings.raw("links");
    let links = settings.required("links", links)?.entries()?;
    let links = links.iter().map(|entry| joining(entry, settings)).collect::<Result<_>>()?;
    let (prefer, columns) = (settings.named_exprs("prefer")?, Aggregates::declare(settings)?);
    let has_anchor = settings.written_nodes().iter().any(|it| is_by_group_shares(&it.value));
    if has_anchor {
        settings.declare_hidden(Column::new(ANCHOR, Type::Text, "A hash of what links the group."));
        settings.revise(1, &[ANCHOR]);
    }
    Ok(Op::Table(Box::new(Group { links, prefer, columns, has_anchor })))
}

fn joining(Entry { name, value, .. }: &Entry, settings: &mut Settings<'_>) -> Result<Joining> {
    let source = match value.is_map() {
        true => value.allow_keys(&LINK_KEYS, "a link").and(value.need("value"))?,
        false => value,
    };
    let limit = value
        .get("max_rows")
        .map(|it| settings.filled(&format!("max_rows of {name}"), it))
        .transpose()?;
    let max_rows = limit.as_ref().map_or(Ok(usize::MAX), Yaml::count)?;
    let is_near =
        [overlap::MIN_OVERLAP, overlap::MIN_SHARED].iter().any(|it| value.get(it.name).is_some());
    if is_near && limit.is_some() {
        return Err(value
            .at
            .error("`max_rows` is for equal values, and `min_overlap` for near ones")
            .hint("keep one"));
    }
    let overlap =
        is_near.then(|| Overlap::read(value, &format!(" of {name}"), settings)).transpose()?;
    Ok(Joining { name: name.as_str().into(), value: settings.compile(source)?, max_rows, overlap })
}

/// A group of several rows, while they are added up.
struct Gathering<'a> {
    name: Text,
    size: usize,
    totals: Totals<'a>,
    /// The canonical row so far, and its preference.
    best: (usize, Value),
}

/// What the rows of a group share.
struct Summary {
    name: Text,
    size: usize,
    canonical: usize,
    columns: Result<Box<[Value]>, String>,
}

impl Group {
    fn note(&self, key: &Text, row: &Row, note: &mut Encoder) -> Result<(), String> {
        let mut links = Encoder::default();
        for link in &self.links {
            let write = if link.overlap.is_some() { note_features } else { note_values };
            write(&link.value.eval(row)?, &mut links);
        }
        let preference =
            self.prefer.iter().map(|(_, it)| it.eval(row)).collect::<Result<Vec<_>, _>>()?;
        note.bytes(links.0)
            .bytes(&**key)
            .value(&Value::list(preference))
            .value(&self.columns.inputs(row));
        Ok(())
    }

    fn connect(&self, notes: &Notes<'_>) -> Result<Connections> {
        let (mut holders, mut count) = (vec![Vec::new(); self.links.len()], 0);
        let (mut lists, mut keys) = (vec![Vec::new(); self.links.len()], Vec::new());
        notes.each(|at, mut note| {
            let (row, mut links) = (row_number(at)?, note.inner()?);
            count = row + 1;
            for ((link, holders), lists) in self.links.iter().zip(&mut holders).zip(&mut lists) {
                match link.overlap {
                    None => holders.extend(links.fingerprints()?.iter().map(|it| (*it, row))),
                    Some(_) => lists.extend(
                        Some((features_in(links.bytes()?), row)).filter(|it| !it.0.is_empty()),
                    ),
                }
            }
            keys.extend(self.has_anchor.then_some(note.text()?).map(fingerprint));
            Ok(())
        })?;
        let (mut sets, mut joins) = (DisjointSets((0..count).collect()), Vec::new());
        // A row with no other value is known by its key, as it is to a row that names that key later.
        let mut anchors: Vec<Anchor> = keys.iter().map(|key| (u32::MAX, *key)).collect();
        for (((number, link), mut holders), lists) in (0..).zip(&self.links).zip(holders).zip(lists)
        {
            holders.sort_unstable();
            for rows in holders.chunk_by(|a, b| a.0 == b.0).filter(|it| it.len() <= link.max_rows) {
                for (value, row) in
                    rows.iter().filter(|it| self.has_anchor && keys[it.1 as usize] != it.0)
                {
                    anchors[*row as usize] = anchors[*row as usize].min((number, *value));
                }
                if rows.len() > 1 {
                    rows.iter().for_each(|it| sets.join(it.1, rows[0].1));
                    joins.extend(rows.iter().map(|it| (it.1, number)));
                }
            }
            let Some(overlap) = &link.overlap else { continue };
            for (features, row) in lists.iter().filter(|_| self.has_anchor) {
                let least = fingerprint(features[0].to_le_bytes());
                anchors[*row as usize] = anchors[*row as usize].min((number, least));
            }
            for pair in near_pairs(lists, overlap, &link.name, count as usize)? {
                sets.join(pair[0], pair[1]);
                joins.extend(pair.map(|row| (row, number)));
            }
        }
        joins.sort_unstable();
        joins.dedup();
        Ok(Connections { sets, joins, anchors })
    }

    fn gather<'a>(
        &'a self,
        so_far: Option<Gathering<'a>>,
        at: usize,
        mut note: Note<'_>,
    ) -> Result<Gathering<'a>> {
        let (_, key, preference) = (note.inner()?, note.text()?, note.value()?);
        let mut group = so_far.unwrap_or_else(|| Gathering {
            name: key.into(),
            size: 0,
            totals: self.columns.start(),
            best: (at, preference.clone()),
        });
        group.size += 1;
        group.totals.add(&note.value()?);
        if preference.order(&group.best.1).is_gt() {
            group.best = (at, preference);
        }
        Ok(group)
    }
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
        (DisjointSets((0..lists.len() as u32).collect()), Allowance::for_rows(all_rows));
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

impl From<Gathering<'_>> for Summary {
    fn from(Gathering { name, size, totals, best }: Gathering<'_>) -> Self {
        Self { name, size, canonical: best.0, columns: totals.finish().map(Box::from) }
    }
}

impl TableOp for Group {
    fn run(&self, input: &Input<'_>, out: &mut Output<'_>) -> Result<()> {
        let notes = input.notes(0, |key, row, note| self.note(key, row, note));
        let Connections { sets, joins, mut anchors } = self.connect(&notes)?;
        let firsts = sets.into_firsts();
        for at in 0..anchors.len() {
            anchors[firsts[at] as usize] = anchors[firsts[at] as usize].min(anchors[at]);
        }
        let mut lasts = vec![0; firsts.len()];
        firsts.iter().zip(0..).for_each(|(first, at)| lasts[*first as usize] = at);

        // A row that is alone is summed up as it is labelled, so only real groups take memory.
        let (mut open, mut summaries) = (BTreeMap::new(), BTreeMap::<u32, Summary>::new());
        notes.each(|at, note| {
            let (first, last) = (firsts[at], lasts[firsts[at] as usize]);
            if first != last {
                let group = self.gather(open.remove(&first), at, note)?;
                match at == last as usize {
                    true => _ = summaries.insert(first, group.into()),
                    false => _ = open.insert(first, group),
                }
            }
            Ok(())
        })?;
        let mut joins = joins.into_iter().peekable();
        out.label(&notes, |at, note| {
            let Summary { name, size, canonical, columns } = match summaries.get(&firsts[at]) {
                Some(summary) => summary,
                None => &self.gather(None, at, note)?.into(),
            };
            let own = std::iter::from_fn(|| joins.next_if(|it| it.0 as usize == at));
            let links = Value::list(own.map(|it| self.links[it.1 as usize].name.clone()));
            let own = [name.clone().into(), (*size).into(), (*canonical == at).into(), links];
            let anchor = anchors.get(firsts[at] as usize).map(|it| hex(&it.1).into());
            let row = |shared: &[Value]| {
                own.into_iter().chain(shared.iter().cloned()).chain(anchor).collect()
            };
            Ok(columns.as_deref().map(row).map_err(String::clone).into())
        })
    }
}

/// Each set is known by its first element.
struct DisjointSets(Vec<u32>);

impl DisjointSets {
    fn first(&mut self, mut at: u32) -> u32 {
        loop {
            let above = self.0[at as usize];
            if above == at {
                return at;
            }
            self.0[at as usize] = self.0[above as usize];
            at = self.0[at as usize];
        }
    }

    fn join(&mut self, a: u32, b: u32) {
        let (a, b) = (self.first(a), self.first(b));
        self.0[a.max(b) as usize] = a.min(b);
    }

    /// The first of each element's set.
    fn into_firsts(mut self) -> Vec<u32> {
        (0..self.0.len()).for_each(|at| self.0[at] = self.0[self.0[at] as usize]);
        self.0
    }
}
