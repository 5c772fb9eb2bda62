//! `collect`: many rows into one, `by` a value, `into` an ancestor, or all together.

use std::collections::BTreeMap;

use super::aggregate::{self, Aggregates};
use super::matching::distinct_texts;
use oraclebuild_core::error::Result;
use oraclebuild_core::table::{Column, Encoder, Link, Sorter, Text, Type, Value};
use oraclebuild_engine::{
    GatherOp, Input, Op, OpKind, Outcome, Output, Summaries, Summary, TableOp,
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
        let summaries = Summaries::new(input, 0, |_, row, summary| {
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
    /// A shard's index entry: for each value of `by`, the keys of its rows and their subtotals.
    fn condense(&self, rows: Vec<Summary<'_>>, entry: &mut Encoder) -> Result<()> {
        let mut groups: BTreeMap<Text, (Vec<Value>, Vec<Value>)> = BTreeMap::new();
        for mut row in rows {
            let (by, key, inputs) = (row.value()?, row.value()?, row.value()?);
            for value in distinct_texts(&by) {
                let (members, rows) = groups.entry(value).or_default();
                members.extend(self.lists_members.then(|| key.clone()));
                rows.push(inputs.clone());
            }
        }
        entry.count(groups.len());
        for (value, (members, rows)) in groups {
            entry
                .bytes(&*value)
                .value(&Value::list([Value::list(members), self.columns.condense(rows)]));
        }
        Ok(())
    }
}

impl TableOp for ByValue {
    fn run(&self, input: &Input<'_>, out: &mut Output<'_>) -> Result<()> {
        let mut sorter = Sorter::new(&input.scratch());
        let summaries = Summaries::new(input, 0, |key, row, summary| {
            summary.value(&self.by.eval(row)?).text_value(key).value(&self.columns.inputs(row));
            Ok(())
        });
        summaries.only_for_index().each_index_entry(
            |rows, entry| self.condense(rows, entry),
            |_, mut entry| {
                (0..entry.count()?)
                    .try_for_each(|_| sorter.push(entry.text()?.into(), &entry.value()?))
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
