//! `split`: adds the column `split`, by date or by a hash. Neither way depends on the number of
//! rows.
//!
//! ```yaml
//! by_date: {op: split, over: notes, date: notes.day, at: 2024-01-01}
//! by_hash: {op: split, over: notes, shares: {train: 0.8, eval: 0.2}, group: notes.team}
//! ```
//!
//! By date, the earlier rows are `train`. A group takes its earliest date, and is `excluded` if it
//! has none. With `side`, a group takes the first side that its rows give, and its rows that give
//! another are `excluded`.
//!
//! When the groups come from a `group` node, the hash is of the group's least value in the first
//! link that has one. Adding a copy therefore moves no row. A group can still move if a new row
//! joins it to another group, brings a lesser value, or takes a value past `max_rows`. For any
//! other expression, or a link that names another node's groups, the hash follows the groups'
//! names.

use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};
use jiff::Timestamp;
use oraclebuild_engine::OVER;

use super::sample::draw;
use oraclebuild_core::error::{Location, Result};
use oraclebuild_core::table::{Column, Encoder, Text, Type, Value, time};
use oraclebuild_engine::{
    Dependencies, Input, Op, OpKind, Outcome, Output, Summaries, TableOp, fingerprint,
};
use oraclebuild_lang::{ANCHOR, Binding, Expr, Key, Row, Scope, Settings, Takes, Yaml, compile_in};

pub const KIND: OpKind = OpKind {
    name: "split",
    doc: "Puts each row in a split, by date or by hash.",
    version: 1,
    is_source: false,
    keys: &[
        Key::new("date", Takes::Expr, "The row's date."),
        Key::new("at", Takes::Text, "The date from which rows are `eval`."),
        Key::new("shares", Takes::Named(&Takes::Number), "Each split's share."),
        Key::new("seed", Takes::Text, "Changes the hash."),
        Key::new("group", Takes::Expr, "Rows with the same value stay together."),
        Key::new("side", Takes::Expr, "Where it is not null, the row's split."),
        Key::new("exclude", Takes::Expr, "Rows where this holds are `excluded`."),
    ],
    build,
};

struct Split {
    rule: Rule,
    group: Option<Expr>,
    exclude: Option<Expr>,
    side: Option<Expr>,
}

enum Rule {
    Date { date: Expr, at: Timestamp },
    Shares { shares: Vec<(String, f64)>, seed: String },
}

const EXCLUDED: &str = "excluded";
/// By date, a group takes the first of these that any of its rows would have alone.
const BY_DATE: [&str; 3] = ["train", "eval", EXCLUDED];

fn build(settings: &mut Settings<'_>) -> Result<Op> {
    let rule = match (settings.expr("date")?, settings.get("shares", shares)?) {
        (Some(date), None) => {
            let at = settings.need("at", |it| {
                time::parse(&it.text()?).map_err(|_| it.expected("a date, such as 2024-01-31"))
            })?;
            Rule::Date { date, at }
        }
        (None, Some(shares)) if !settings.has("at") => {
            Rule::Shares { shares, seed: settings.get("seed", Yaml::text)?.unwrap_or_default() }
        }
        _ => return Err(settings.at.error("a split needs either `date` with `at`, or `shares`")),
    };
    settings.declare([Column::new(
        "split",
        Type::Text,
        "The part of the dataset that the row belongs to.",
    )])?;
    let group = match (&rule, settings.raw("group")) {
        (Rule::Shares { .. }, Some(yaml)) => Some(compile_in(yaml, &mut ByAnchor(settings))?),
        (_, yaml) => yaml.map(|it| settings.compile(it)).transpose()?,
    };
    Ok(Op::Table(Box::new(Split {
        rule,
        group,
        exclude: settings.expr("exclude")?,
        side: settings.expr("side")?,
    })))
}

/// Whether a node, as it is written, splits groups by shares.
pub fn is_by_group_shares(node: &Yaml) -> bool {
    is_op(node, KIND.name) && node.get("shares").and(node.get("group")).is_some()
}

fn is_op(node: &Yaml, op: &str) -> bool {
    node.get("op").is_some_and(|it| it.text().is_ok_and(|it| it == op))
}

/// A scope that reads a group's anchor (a hash of a value that links it) wherever an expression
/// names the group. The name is the first row's key, which changes when an earlier row joins, and
/// that would move the group to another split.
struct ByAnchor<'a, 'b>(&'a mut Settings<'b>);

impl ByAnchor<'_, '_> {
    /// The `group` node whose names are in this column, perhaps by way of `select` nodes that copy
    /// it.
    fn origin(&self, node: &str, column: &str) -> Option<String> {
        let (nodes, mut place) = (self.0.written_nodes(), (node.to_owned(), column.to_owned()));
        for _ in nodes {
            let written = &nodes.iter().find(|it| it.name == place.0)?.value;
            if is_op(written, "group") {
                return (place.1 == "group").then_some(place.0);
            }
            let copied =
                written.get("columns").filter(|_| is_op(written, "select"))?.get(&place.1)?;
            let copied = copied.get("value").unwrap_or(copied).text().ok()?;
            place = copied.trim().split_once('.').map(|it| (it.0.into(), it.1.into()))?;
        }
        None
    }
}

impl Scope for ByAnchor<'_, '_> {
    fn expand(&mut self, source: &str) -> String {
        self.0.expand(source)
    }

    fn bind(&mut self, name: &str, field: Option<&str>, at: &Location) -> Result<Binding> {
        let Some(groups) = field.and_then(|column| self.origin(name, column)) else {
            return self.0.bind(name, field, at);
        };
        self.0.revise(1, &["split"]);
        Ok(Binding::Field(self.0.slot(&groups, ANCHOR, at)))
    }
}

fn shares(map: &Yaml) -> Result<Vec<(String, f64)>> {
    let shares = map
        .entries()?
        .iter()
        .map(|it| Ok((it.name.clone(), it.value.share()?)))
        .collect::<Result<Vec<_>>>()?;
    let total: f64 = shares.iter().map(|it| it.1).sum();
    if (total - 1.0).abs() < 1e-6 {
        Ok(shares)
    } else {
        Err(map.expected("shares that add up to 1"))
    }
}

impl Split {
    /// Writes the row's group, the split that the row would have alone, whether `side` gave that
    /// split, and whether the row is excluded.
    fn summarize(&self, key: &Text, row: &Row, summary: &mut Encoder) -> Result<(), String> {
        let optional = |expr| Expr::eval_if_any(expr, row);
        let (group, given) = (optional(&self.group)?, optional(&self.side)?);
        let group = (!group.is_null()).then(|| group.to_key());
        let alone = match &self.rule {
            _ if !given.is_null() => &given.to_text(),
            Rule::Date { date, at } => match date.eval(row)? {
                Value::Null => EXCLUDED,
                date => {
                    let time = time::parse(&date.to_text())
                        .map_err(|cause| format!("{} {cause}", date.quoted()))?;
                    BY_DATE[usize::from(time >= *at)]
                }
            },
            Rule::Shares { shares, seed } => {
                let mut left = draw("split", seed, group.as_ref().unwrap_or(key));
                let mut reached = shares.iter().skip_while(|(_, share)| {
                    left -= share;
                    left >= 0.0
                });
                reached.next().or(shares.last()).map_or("", |(name, _)| name)
            }
        };
        // A split by shares hashes the group, so its rows already agree unless `side` is given.
        let group = group.filter(|_| self.side.is_some() || matches!(self.rule, Rule::Date { .. }));
        summary.bytes(group.map(|it| fingerprint(&*it)).as_slice().as_flattened()).bytes(alone);
        summary.count((!given.is_null()).into()).count(optional(&self.exclude)?.is_true().into());
        Ok(())
    }
}

impl TableOp for Split {
    fn run(&self, input: &Input<'_>, out: &mut Output<'_>) -> Result<()> {
        let summaries =
            Summaries::new(input, OVER, |key, row, summary| self.summarize(key, row, summary));
        let (mut sides, mut names) = (HashMap::new(), HashSet::<Text>::new());
        summaries.each(|_, mut summary| {
            let (group, alone, is_given) =
                (summary.fingerprints()?, summary.text()?, summary.count()? == 1);
            let [group] = group else { return Ok(()) };
            let name = names.get(alone).cloned().unwrap_or_else(|| alone.into());
            let rank = |name: &str| BY_DATE.iter().position(|it| *it == name);
            let side = sides.entry(*group).or_insert((name.clone(), is_given));
            if !side.1 && (is_given || rank(alone) < rank(&side.0)) {
                *side = (name.clone(), is_given);
            }
            names.insert(name);
            Ok(())
        })?;
        let mut dependencies = Dependencies::of(&summaries)?;
        summaries.each(|at, mut summary| {
            summary.fingerprints()?.iter().for_each(|group| dependencies.add(at, &*sides[group].0));
            Ok(())
        })?;
        out.answer(dependencies.stale_shards()?, |_, mut summary| {
            let (group, alone, is_given) =
                (summary.fingerprints()?, summary.text()?, summary.count()? == 1);
            let side = group.first().map_or(alone, |it| &sides[it].0);
            let is_excluded = summary.count()? == 1 || is_given && side != alone;
            Ok(Outcome::Row(vec![if is_excluded { EXCLUDED } else { side }.into()]))
        })
    }
}
