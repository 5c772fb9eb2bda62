//! `split`: assigns rows, a whole group at a time, by date or by shares. Neither way looks at how
//! many rows there are, so a refresh does not move the cut.

use std::collections::HashMap;

use jiff::Timestamp;

use super::OpKind;
use super::sample::draw;
use crate::engine::{Input, Op, Output, TableOp};
use crate::error::Result;
use crate::pipeline::{Expr, Key, Row, Settings, Takes, Yaml};
use crate::table::{Column, Text, Type, Value, time};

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
        Key::new("exclude", Takes::Expr, "Rows where this holds are `excluded`."),
    ],
    build,
};

struct Split {
    rule: Rule,
    group: Option<Expr>,
    exclude: Option<Expr>,
}

enum Rule {
    Date { date: Expr, at: Timestamp },
    Shares { shares: Vec<(String, f64)>, seed: String },
}

struct Member {
    /// The group's name, or else the row's key, and which of them it is.
    group: (bool, Text),
    date: Option<Timestamp>,
    is_excluded: bool,
}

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
    Ok(Op::Table(Box::new(Split {
        rule,
        group: settings.expr("group")?,
        exclude: settings.expr("exclude")?,
    })))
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
    fn member(&self, key: Text, row: &Row) -> Result<Member, String> {
        let optional =
            |expr: &Option<Expr>| expr.as_ref().map_or(Ok(Value::Null), |it| it.eval(row));
        let date = match &self.rule {
            Rule::Date { date, .. } => Some(date.eval(row)?).filter(|it| !it.is_null()),
            Rule::Shares { .. } => None,
        };
        let parse = |date: Value| {
            time::parse(&date.to_text()).map_err(|cause| format!("{} {cause}", date.quoted()))
        };
        let group = optional(&self.group)?;
        Ok(Member {
            group: if group.is_null() { (false, key) } else { (true, group.to_key()) },
            date: date.map(parse).transpose()?,
            is_excluded: optional(&self.exclude)?.is_true(),
        })
    }
}

impl TableOp for Split {
    fn run(&self, input: &Input<'_>, out: &mut Output<'_>) -> Result<()> {
        let rows = input.map(0, |key, row| self.member(key, row))?;
        let mut earliest: HashMap<&(bool, Text), Timestamp> = HashMap::new();
        for (group, date) in rows.iter().flatten().filter_map(|it| Some((&it.group, it.date?))) {
            earliest.entry(group).and_modify(|it| *it = date.min(*it)).or_insert(date);
        }
        let name = |member: &Member| match &self.rule {
            _ if member.is_excluded => "excluded",
            Rule::Date { at, .. } => match earliest.get(&member.group) {
                Some(date) if date < at => "train",
                Some(_) => "eval",
                None => "excluded",
            },
            Rule::Shares { shares, seed } => {
                let mut left = draw("split", seed, &member.group.1);
                let mut reached = shares.iter().skip_while(|(_, share)| {
                    left -= share;
                    left >= 0.0
                });
                reached.next().or(shares.last()).map_or("", |(name, _)| name)
            }
        };
        rows.iter().try_for_each(|row| {
            out.label(row.as_ref().map(|it| vec![name(it).into()]).map_err(String::clone))
        })
    }
}
