//! `collect`: gathers many rows into one.
//!
//! ```yaml
//! teams: {op: collect, over: notes, by: notes.team, columns: {n: count, top: {max: notes.stars}}}
//! ```
//!
//! With `by`, the value is the new row's key. A row whose value is a list counts under each item,
//! and one whose value is null is left out. With neither `by` nor `into`, the result is one row,
//! `all`, which any node can read.
//!
//! The functions skip nulls. `count` counts true values, and `auc` takes `[LABEL, SCORE]` and gives
//! the area under the ROC curve. A bare expression gives its value in the first row.

use foldhash::HashMap;

use super::aggregate::{self, Aggregates};
use super::matching::distinct_texts;
use oraclebuild_core::error::Result;
use oraclebuild_core::table::{Column, Encoder, Link, Sorter, Text, Type, Value};
use oraclebuild_engine::{
    GatherOp, Input, OVER, Op, OpKind, Outcome, Output, Summaries, Summary, TableOp,
};
use oraclebuild_lang::{Expr, Key, Keys, Settings, Takes, Yaml};

pub const KIND: OpKind = OpKind {
    name: "collect",
    doc: "Gathers rows by a value, into an ancestor, or into one row.",
    version: 1,
    is_source: false,
    keys: &[
        Key::new("by", Takes::Expr, "A row for each value of this."),
        Key::new("into", Takes::Text, "A row for each row of this ancestor."),
        Key::new("members", Takes::Flag, "With `by`, false leaves out the column `_members`."),
        aggregate::COLUMNS,
    ],
    build,
};

const KEY_OF_ALL: &str = "all";

fn build(settings: &mut Settings<'_>) -> Result<Op> {
    let columns = Aggregates::declare(settings)?;
    match (settings.expr("by")?, settings.has("into")) {
        (Some(_), true) => {
            Err(settings.at.error("`by` and `into` exclude each other").hint("keep one"))
        }
        (Some(by), false) => {
            let members =
                Column::new("_members", Type::list(Type::Text), "The keys of the rows gathered.");
            let members = members.linking(Link::RowsOf(settings.over_name().into()));
            let lists_members = settings.get("members", Yaml::flag)? != Some(false);
            settings.declare(lists_members.then_some(members))?;
            settings.declare_keys(Keys::New);
            Ok(Op::Table(Box::new(ByValue { by, columns, lists_members })))
        }
        (None, true) => {
            let ancestor = settings.node("into")?;
            settings.declare_keys(Keys::Into(ancestor));
            Ok(Op::Gather(Box::new(columns)))
        }
        (None, false) => {
            settings.declare_keys(Keys::Single);
            Ok(Op::Table(Box::new(All(columns))))
        }
    }
}

impl GatherOp for Aggregates {
    fn gather(&self, rows: &[Vec<Value>]) -> Outcome {
        let mut totals = self.start();
        rows.iter().for_each(|row| totals.add(&self.inputs(row)));
        totals.finish().into()
    }
}

struct All(Aggregates);

impl TableOp for All {
    fn run(&self, input: &Input<'_>, out: &mut Output<'_>) -> Result<()> {
        let mut totals = self.0.start();
        let summaries = Summaries::new(input, OVER, |_, row, summary| {
            summary.value(&self.0.inputs(row));
            Ok(())
        });
        let condense = |rows: Vec<Summary<'_>>, entry: &mut Encoder| {
            let inputs = rows.into_iter().map(|mut it| it.value()).collect::<Result<_>>()?;
            entry.value(&self.0.condense(inputs));
            Ok(())
        };
        summaries
            .only_for_index()
            .each_index_entry(condense, |_, mut entry| entry.value().map(|it| totals.merge(&it)))?;
        out.row(KEY_OF_ALL.into(), totals.finish().into())
    }
}

struct ByValue {
    by: Expr,
    lists_members: bool,
    columns: Aggregates,
}

impl ByValue {
    /// A shard's index entry is a list of parts. Each has some values of `by`, the keys of the rows
    /// that
    /// have those values, and the subtotals of those rows.
    fn condense(&self, rows: Vec<Summary<'_>>, entry: &mut Encoder) -> Result<()> {
        let mut parts: Vec<(Vec<Text>, Vec<Value>, Vec<Value>)> = Vec::new();
        // Rows join a part only while no other part takes rows for one of its values, which keeps each
        // value's rows in order.
        let mut last_parts: HashMap<Text, usize> = HashMap::default();
        for mut row in rows {
            let (values, key, inputs) = (distinct_texts(&row.value()?), row.value()?, row.value()?);
            let Some(first) = values.first() else { continue };
            let is_open = |at: &usize| {
                parts[*at].0 == values && values.iter().all(|it| last_parts[it] == *at)
            };
            let at = last_parts.get(first).copied().filter(is_open).unwrap_or(parts.len());
            if at == parts.len() {
                last_parts.extend(values.iter().map(|it| (it.clone(), at)));
                parts.push((values, Vec::new(), Vec::new()));
            }
            parts[at].1.extend(self.lists_members.then_some(key));
            parts[at].2.push(inputs);
        }
        entry.count(parts.len());
        for (values, members, rows) in parts {
            entry
                .value(&Value::list(values))
                .value(&Value::list([Value::list(members), self.columns.condense(rows)]));
        }
        Ok(())
    }
}

impl TableOp for ByValue {
    fn run(&self, input: &Input<'_>, out: &mut Output<'_>) -> Result<()> {
        let mut sorter = Sorter::new(&input.scratch());
        let summaries = Summaries::new(input, OVER, |key, row, summary| {
            summary.value(&self.by.eval(row)?).text_value(key).value(&self.columns.inputs(row));
            Ok(())
        });
        summaries.only_for_index().each_index_entry(
            |rows, entry| self.condense(rows, entry),
            |_, mut entry| {
                (0..entry.count()?).try_for_each(|_| {
                    let (values, part) = (entry.value()?, entry.value()?);
                    values.items().iter().try_for_each(|it| sorter.push(it.to_text(), &part))
                })
            },
        )?;
        let add = |so_far: Option<_>, part: Value| {
            let (mut totals, mut members) =
                so_far.unwrap_or_else(|| (self.columns.start(), Vec::new()));
            if let [keys, subtotals] = part.items() {
                members.extend_from_slice(keys.items());
                totals.merge(subtotals);
            }
            (totals, members)
        };
        sorter.each_group(add, |key, (totals, members)| {
            let members = self.lists_members.then(|| Value::list(members));
            out.row(key, totals.finish().map(|it| it.into_iter().chain(members).collect()).into())
        })
    }
}
