//! `group`: labels the rows that any shared value connects.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::OpKind;
use super::aggregate::{self, Aggregates};
use crate::engine::{Input, Op, Outcome, Output, TableOp};
use crate::error::Result;
use crate::pipeline::{Entry, Expr, Key, Row, Settings, Takes, Yaml};
use crate::table::{Column, Digest, Link, Text, Type, Value};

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

struct Member {
    key: Text,
    /// The number of the link, and the digest of a value of it.
    values: Vec<(usize, Digest)>,
    preference: Value,
    inputs: Value,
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

/// A value, or the items of a list, as texts to match on. Null and empty text match nothing.
pub fn distinct_texts(value: &Value) -> Vec<Text> {
    let mut texts: Vec<Text> =
        value.items().iter().map(Value::to_key).filter(|it| !it.is_empty()).collect();
    texts.sort();
    texts.dedup();
    texts
}

impl Group {
    fn member(&self, key: Text, row: &Row) -> Result<Member, String> {
        let mut values = Vec::new();
        for (number, link) in self.links.iter().enumerate() {
            values.extend(
                distinct_texts(&link.value.eval(row)?).iter().map(|it| (number, Digest::of(&**it))),
            );
        }
        let preference =
            self.prefer.iter().map(|(_, it)| it.eval(row)).collect::<Result<Vec<_>, _>>()?;
        Ok(Member {
            key,
            values,
            preference: Value::list(preference),
            inputs: self.columns.inputs(row),
        })
    }

    /// The columns that a group's rows share, and its canonical row.
    fn summary(&self, members: &[(usize, &Member)]) -> (Result<Vec<Value>, String>, Option<usize>) {
        let mut totals = self.columns.start();
        members.iter().for_each(|(_, member)| totals.add(&member.inputs));
        let best = members.iter().max_by(|a, b| {
            a.1.preference.order(&b.1.preference).then(Reverse(a.0).cmp(&Reverse(b.0)))
        });
        (totals.finish(), best.map(|it| it.0))
    }
}

impl TableOp for Group {
    fn run(&self, input: &Input<'_>, out: &mut Output<'_>) -> Result<()> {
        let rows = input.map(0, |key, row| self.member(key, row))?;
        let members =
            || rows.iter().enumerate().filter_map(|(at, it)| Some((at, it.as_ref().ok()?)));

        // For each value, the first row that has it and how many do.
        let mut holders: HashMap<&(usize, Digest), (usize, usize)> = HashMap::new();
        for (at, member) in members() {
            member.values.iter().for_each(|value| holders.entry(value).or_insert((at, 0)).1 += 1);
        }
        let joins = |value: &&(usize, Digest)| {
            (2..=self.links[value.0].max_rows).contains(&holders[*value].1)
        };
        let mut sets = DisjointSets((0..rows.len()).collect());
        for (at, member) in members() {
            member.values.iter().filter(joins).for_each(|value| sets.join(at, holders[value].0));
        }
        let mut groups = vec![Vec::new(); rows.len()];
        members().for_each(|(at, member)| groups[sets.first(at)].push((at, member)));
        let summaries: Vec<_> =
            groups.iter().map(|it| (!it.is_empty()).then(|| self.summary(it))).collect();

        for (at, row) in rows.iter().enumerate() {
            let first = sets.first(at);
            out.label(match (row, &summaries[first]) {
                (Ok(member), Some((Ok(shared), canonical))) => {
                    let mut links: Vec<_> = member
                        .values
                        .iter()
                        .filter(joins)
                        .map(|it| self.links[it.0].name.clone())
                        .collect();
                    links.dedup();
                    let name = groups[first][0].1.key.clone();
                    let own = [
                        name.into(),
                        groups[first].len().into(),
                        (*canonical == Some(at)).into(),
                        Value::list(links),
                    ];
                    Outcome::Row([&own[..], shared].concat())
                }
                (Err(reason), _) | (_, Some((Err(reason), _))) => Outcome::Failed(reason.clone()),
                (Ok(_), None) => Outcome::Failed("the row is in no group".into()),
            })?;
        }
        Ok(())
    }
}

/// Each set is known by its first element.
struct DisjointSets(Vec<usize>);

impl DisjointSets {
    fn first(&mut self, mut at: usize) -> usize {
        while self.0[at] != at {
            self.0[at] = self.0[self.0[at]];
            at = self.0[at];
        }
        at
    }

    fn join(&mut self, a: usize, b: usize) {
        let (a, b) = (self.first(a), self.first(b));
        self.0[a.max(b)] = a.min(b);
    }
}
