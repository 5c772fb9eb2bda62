//! `group`: labels the rows that any shared value connects.

use std::collections::BTreeMap;

use super::OpKind;
use super::aggregate::{self, Aggregates, Totals};
use super::matching::note_values;
use crate::engine::{Input, Note, Notes, Op, Output, TableOp, row_number};
use crate::error::Result;
use crate::pipeline::{Entry, Expr, Key, Row, Settings, Takes, Yaml};
use crate::table::{Column, Encoder, Link, Text, Type, Value};

const LINK_KEYS: [Key; 2] = [
    Key::needed("value", Takes::Expr, "A value, or a list of them."),
    Key::new("max_rows", Takes::Count, "Ignores a value that more rows share."),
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
}

struct Joining {
    name: Text,
    value: Expr,
    /// A value that more rows than this share is too common to mean anything.
    max_rows: usize,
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
    Ok(Op::Table(Box::new(Group { links, prefer, columns })))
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
    Ok(Joining { name: name.as_str().into(), value: settings.compile(source)?, max_rows })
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
            note_values(&link.value.eval(row)?, &mut links);
        }
        let preference =
            self.prefer.iter().map(|(_, it)| it.eval(row)).collect::<Result<Vec<_>, _>>()?;
        note.bytes(links.0)
            .bytes(&**key)
            .value(&Value::list(preference))
            .value(&self.columns.inputs(row));
        Ok(())
    }

    /// The groups, and in order each row with each link that joins it to another.
    fn connect(&self, notes: &Notes<'_>) -> Result<(DisjointSets, Vec<(u32, u32)>)> {
        let (mut holders, mut count) = (vec![Vec::new(); self.links.len()], 0);
        notes.each(|at, mut note| {
            let (row, mut links) = (row_number(at)?, note.inner()?);
            count = row + 1;
            holders.iter_mut().try_for_each(|holders| {
                links
                    .fingerprints()
                    .map(|values| holders.extend(values.iter().map(|it| (*it, row))))
            })
        })?;
        let (mut sets, mut joins) = (DisjointSets((0..count).collect()), Vec::new());
        for ((number, link), mut holders) in (0..).zip(&self.links).zip(holders) {
            holders.sort_unstable();
            let sharing = holders.chunk_by(|a, b| a.0 == b.0);
            for rows in sharing.filter(|it| (2..=link.max_rows).contains(&it.len())) {
                rows.iter().for_each(|it| sets.join(it.1, rows[0].1));
                joins.extend(rows.iter().map(|it| (it.1, number)));
            }
        }
        joins.sort_unstable();
        joins.dedup();
        Ok((sets, joins))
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

impl From<Gathering<'_>> for Summary {
    fn from(Gathering { name, size, totals, best }: Gathering<'_>) -> Self {
        Self { name, size, canonical: best.0, columns: totals.finish().map(Box::from) }
    }
}

impl TableOp for Group {
    fn run(&self, input: &Input<'_>, out: &mut Output<'_>) -> Result<()> {
        let notes = input.notes(0, |key, row, note| self.note(key, row, note));
        let (sets, joins) = self.connect(&notes)?;
        let firsts = sets.into_firsts();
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
            let row = |shared: &[Value]| own.into_iter().chain(shared.iter().cloned()).collect();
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
