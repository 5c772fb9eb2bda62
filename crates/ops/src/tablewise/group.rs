//! `group`: finds the rows that shared values connect, directly or through other rows.
//!
//! ```yaml
//! copies: {op: group, over: notes, links: {text: notes.text}, prefer: notes.stars}
//! ```
//!
//! It adds `group` (the key of the group's first row), `size`, `is_canonical` and `joined_by`. One
//! row of each group is canonical, and the first row wins a tie. `columns` are computed over the
//! group, as in `collect`. A link with `min_overlap` or `min_shared` joins near copies, which are
//! compared as `check` compares them for `apart`.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashMapExt};
use oraclebuild_engine::OVER;

use super::aggregate::{self, Aggregates, Totals};
use super::links::{Connections, Joining, LinkValues, connect};
use super::matching::write_values;
use super::overlap::{self, Overlap, features_in, write_features};
use super::split::is_by_group_shares;
use oraclebuild_core::error::Result;
use oraclebuild_core::table::{Column, Encoder, Link, Text, Type, Value, hex};
use oraclebuild_engine::{
    Dependencies, Fingerprint, Input, Op, OpKind, Output, StaleShards, Summaries, Summary, TableOp,
    fingerprint, row_number,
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
struct GroupTotals<'a> {
    name: Text,
    size: usize,
    totals: Totals<'a>,
    /// The canonical row so far, and its preference.
    best: (usize, Value),
}

/// What the rows of a group share.
struct GroupResult {
    name: Text,
    size: usize,
    canonical: usize,
    columns: Result<Box<[Value]>, String>,
}

impl Group {
    fn summarize(&self, key: &Text, row: &Row, summary: &mut Encoder) -> Result<(), String> {
        for link in &self.links {
            let write = if link.overlap.is_some() { write_features } else { write_values };
            write(&link.value.eval(row)?, summary);
        }
        let preference =
            self.prefer.iter().map(|(_, it)| it.eval(row)).collect::<Result<Vec<_>, _>>()?;
        summary.bytes(&**key).value(&Value::list(preference)).value(&self.columns.inputs(row));
        Ok(())
    }

    /// A shard's index entry: each row's values for the links, and a fingerprint of its summary.
    fn condense(&self, rows: Vec<Summary<'_>>, entry: &mut Encoder) -> Result<()> {
        entry.bytes(Vec::from_iter(rows.iter().map(|it| fingerprint(it.rest()))).as_flattened());
        for mut row in rows {
            self.links.iter().try_for_each(|_| row.bytes().map(|it| _ = entry.bytes(it)))?;
            if self.has_anchor {
                entry.bytes(fingerprint(row.text()?));
            }
        }
        Ok(())
    }

    /// The groups, and the fingerprint of each row's summary. There are at most `most` rows.
    fn connect(
        &self,
        summaries: &Summaries<'_>,
        most: usize,
    ) -> Result<(Connections, Vec<Fingerprint>)> {
        // Reserved memory costs nothing until it is written to, while growing a vector copies it.
        let empty = |_| LinkValues { exact: Vec::with_capacity(2 * most), lists: Vec::new() };
        let mut values: Vec<LinkValues> = self.links.iter().map(empty).collect();
        let (mut keys, mut rows) = (Vec::new(), Vec::with_capacity(most));
        summaries.each_index_entry(
            |rows, entry| self.condense(rows, entry),
            |numbers, mut entry| {
                rows.extend(entry.fingerprints()?);
                for row in row_number(numbers.start)?..row_number(numbers.end)? {
                    for (link, values) in self.links.iter().zip(&mut values) {
                        match link.overlap {
                            None => values
                                .exact
                                .extend(entry.fingerprints()?.iter().map(|it| (*it, row))),
                            Some(_) => values.lists.extend(
                                Some((features_in(entry.bytes()?), row))
                                    .filter(|it| !it.0.is_empty()),
                            ),
                        }
                    }
                    if self.has_anchor {
                        keys.extend(entry.fingerprints()?);
                    }
                }
                Ok(())
            },
        )?;
        Ok((connect(&self.links, values, &keys, row_number(rows.len())?)?, rows))
    }

    fn add_row<'a>(
        &'a self,
        so_far: Option<GroupTotals<'a>>,
        at: usize,
        mut summary: Summary<'_>,
    ) -> Result<GroupTotals<'a>> {
        self.links.iter().try_for_each(|_| summary.bytes().map(drop))?;
        let (key, preference) = (summary.text()?, summary.value()?);
        let mut group = so_far.unwrap_or_else(|| GroupTotals {
            name: key.into(),
            size: 0,
            totals: self.columns.start(),
            best: (at, preference.clone()),
        });
        group.size += 1;
        group.totals.add(&summary.value()?);
        if preference.order(&group.best.1).is_gt() {
            group.best = (at, preference);
        }
        Ok(group)
    }
}

impl From<GroupTotals<'_>> for GroupResult {
    fn from(GroupTotals { name, size, totals, best }: GroupTotals<'_>) -> Self {
        Self { name, size, canonical: best.0, columns: totals.finish().map(Box::from) }
    }
}

/// A joined row depends on the summaries of all the rows of its group, in order, and on the links
/// that join it. A row that is alone depends on its anchor at most.
fn dependencies<'a>(
    summaries: &'a Summaries<'a>,
    groups: &Connections,
    rows: &[Fingerprint],
) -> Result<Dependencies<'a>> {
    let Connections { firsts, joins, anchors } = groups;
    let mut members: Vec<u64> =
        joins.iter().map(|it| u64::from(firsts[it.0 as usize]) << 32 | u64::from(it.0)).collect();
    members.dedup();
    members.sort_unstable();
    let (mut contents, mut bytes) = (HashMap::new(), Vec::new());
    for group in members.chunk_by(|a, b| a >> 32 == b >> 32) {
        bytes.clear();
        group.iter().for_each(|it| bytes.extend(rows[*it as u32 as usize]));
        contents.insert((group[0] >> 32) as u32, fingerprint(&bytes));
    }
    let (mut dependencies, mut joins) = (Dependencies::of(summaries)?, joins.iter().peekable());
    for (at, first) in firsts.iter().enumerate() {
        if joins.peek().is_some_and(|it| it.0 as usize == at) {
            dependencies.add(at, contents[first]);
        }
        // Rows outside the group can make a value too common to be a link or an anchor.
        while let Some((_, link)) = joins.next_if(|it| it.0 as usize == at) {
            dependencies.add(at, link.to_le_bytes());
        }
        anchors.get(*first as usize).inspect(|it| dependencies.add(at, it.1));
    }
    Ok(dependencies)
}

impl Group {
    /// Adds up each group of several rows that has a row in a stale shard, by its first row.
    /// A row that is alone is added up as it is labelled, so it takes no memory.
    fn add_up(
        &self,
        summaries: &Summaries<'_>,
        firsts: &[u32],
        stale: &StaleShards<'_>,
    ) -> Result<BTreeMap<u32, GroupResult>> {
        let (mut lasts, mut is_wanted) = (vec![0; firsts.len()], vec![false; firsts.len()]);
        firsts.iter().zip(0..).for_each(|(first, at)| lasts[*first as usize] = at);
        stale
            .rows()
            .map(|at| firsts[at])
            .for_each(|first| is_wanted[first as usize] = lasts[first as usize] != first);
        let is_wanted = |at: usize| is_wanted[firsts[at] as usize];
        let (mut open, mut results) = (BTreeMap::new(), BTreeMap::new());
        summaries.each_where(
            |mut rows| rows.any(is_wanted),
            |at, summary| {
                if is_wanted(at) {
                    let first = firsts[at];
                    let group = self.add_row(open.remove(&first), at, summary)?;
                    match at == lasts[first as usize] as usize {
                        true => _ = results.insert(first, group.into()),
                        false => _ = open.insert(first, group),
                    }
                }
                Ok(())
            },
        )?;
        Ok(results)
    }
}

impl TableOp for Group {
    fn run(&self, input: &Input<'_>, out: &mut Output<'_>) -> Result<()> {
        let summaries =
            Summaries::new(input, OVER, |key, row, summary| self.summarize(key, row, summary));
        let (groups, rows) = self.connect(&summaries, input.ok_rows(OVER)?)?;
        let stale = dependencies(&summaries, &groups, &rows)?.stale_shards()?;
        drop(rows);
        let Connections { firsts, joins, anchors } = groups;
        let results = self.add_up(&summaries, &firsts, &stale)?;
        let mut joins = joins.into_iter().peekable();
        out.answer(stale, |at, summary| {
            let GroupResult { name, size, canonical, columns } = match results.get(&firsts[at]) {
                Some(result) => result,
                None => &self.add_row(None, at, summary)?.into(),
            };
            let reached = std::iter::from_fn(|| joins.next_if(|it| it.0 as usize <= at));
            let own = reached.filter(|it| it.0 as usize == at);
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
