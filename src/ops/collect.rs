//! `collect`: many rows into one, `by` a value, `into` an ancestor, or all together.

use super::OpKind;
use super::aggregate::{self, Aggregates, Totals};
use crate::engine::{GatherOp, Input, Op, Outcome, Output, TableOp};
use crate::error::{Error, Result};
use crate::pipeline::{Expr, Key, Keys, Settings, Takes};
use crate::table::{Column, Link, Sorter, Text, Type, Value};

pub const KIND: OpKind = OpKind {
    name: "collect",
    doc: "Gathers rows by a value, into an ancestor, or into one row.",
    version: 1,
    is_source: false,
    keys: &[
        Key::new("by", Takes::Expr, "A row for each value of this."),
        Key::new("into", Takes::Text, "A row for each row of this ancestor."),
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
            settings.declare([members.linking(Link::RowsOf(settings.over_name().into()))])?;
            settings.declare_keys(Keys::New);
            Ok(Op::Table(Box::new(ByValue { by, columns })))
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
        input.each(0, |_, row| {
            totals.add(&self.0.inputs(row));
            Ok(())
        })?;
        out.row(KEY_OF_ALL.into(), totals.finish().into())
    }
}

struct ByValue {
    by: Expr,
    columns: Aggregates,
}

impl TableOp for ByValue {
    fn run(&self, input: &Input<'_>, out: &mut Output<'_>) -> Result<()> {
        let mut sorter = Sorter::new(&input.scratch());
        input.each(0, |key, row| {
            let by =
                self.by.eval(row).map_err(|cause| Error::failed(format!("row {key}: {cause}")))?;
            let entry = Value::list([key.into(), self.columns.inputs(row)]);
            super::group::distinct_texts(&by)
                .into_iter()
                .try_for_each(|value| sorter.push(value, &entry))
        })?;
        let mut emit = |open: Option<(Text, Totals<'_>, Vec<Value>)>| {
            let Some((key, totals, members)) = open else { return Ok(()) };
            out.row(
                key,
                totals.finish().map(|values| [values, vec![Value::list(members)]].concat()).into(),
            )
        };
        let mut open = None;
        sorter.drain(|key, entry| {
            emit(open.take_if(|(current, _, _)| *current != key))?;
            let (_, totals, members) =
                open.get_or_insert_with(|| (key, self.columns.start(), Vec::new()));
            if let [member, inputs] = entry.items() {
                members.push(member.clone());
                totals.add(inputs);
            }
            Ok(())
        })?;
        emit(open)
    }
}
