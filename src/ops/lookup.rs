//! `lookup`: columns from the rows of another node that share a value.

use std::collections::HashMap;

use super::OpKind;
use super::aggregate::{self, Aggregates};
use super::group::distinct_texts;
use crate::engine::{Input, Op, Output, TableOp};
use crate::error::{Error, Result};
use crate::pipeline::{Expr, Key, Settings, Takes};
use crate::table::{Column, Link, Sorter, Text, Type, Value};

pub const KIND: OpKind = OpKind {
    name: "lookup",
    doc: "Columns from the matching rows of a node with other keys.",
    version: 1,
    is_source: false,
    keys: &[
        Key::needed("from", Takes::Text, "The node to search."),
        Key::new("on", Takes::Expr, "This row's value. Default its key."),
        Key::new("match", Takes::Expr, "The value of a row of `from`. Default its key."),
        aggregate::COLUMNS,
    ],
    build,
};

struct Lookup {
    /// What a row looks for; by default its key.
    on: Option<Expr>,
    /// What a row of the other node is found by; by default its key.
    found_by: Option<Expr>,
    columns: Aggregates,
}

fn build(settings: &mut Settings<'_>) -> Result<Op> {
    let on = settings.expr("on")?;
    settings.feed("from", |settings| {
        let matches = Column::new("_match", Type::list(Type::Text), "The keys of the rows found.");
        let matches = matches.linking(Link::RowsOf(settings.over_name().into()));
        settings
            .declare([Column::new("found", Type::Bool, "Whether any row was found."), matches])?;
        Ok(Op::Table(Box::new(Lookup {
            on,
            found_by: settings.expr("match")?,
            columns: Aggregates::declare(settings)?,
        })))
    })
}

impl TableOp for Lookup {
    fn run(&self, input: &Input<'_>, out: &mut Output<'_>) -> Result<()> {
        let values = |expr: &Option<Expr>, key: &Text, row: &[Value]| match expr {
            Some(expr) => expr.eval(row).map(|it| distinct_texts(&it)),
            None => Ok(vec![key.clone()]),
        };
        let wanted = input.map(0, |key, row| values(&self.on, &key, row))?;
        let mut askers: HashMap<&Text, Vec<usize>> = HashMap::new();
        for (at, values) in wanted.iter().enumerate() {
            values.iter().flatten().for_each(|value| askers.entry(value).or_default().push(at));
        }

        let mut sorter = Sorter::new(&input.scratch());
        let offer = |key: Text, row: &[Value]| {
            let offered = values(&self.found_by, &key, row)
                .map_err(|cause| Error::failed(format!("row {key}: {cause}")))?;
            let mut rows: Vec<usize> =
                offered.iter().filter_map(|it| askers.get(it)).flatten().copied().collect();
            if rows.is_empty() {
                return Ok(());
            }
            rows.sort_unstable();
            rows.dedup();
            let entry = Value::list([key.into(), self.columns.inputs(row)]);
            rows.iter().try_for_each(|at| sorter.push(at.to_string().into(), &entry))
        };
        if !askers.is_empty() {
            input.each(1, offer)?;
        }

        let (mut done, mut keys, mut totals) = (0, Vec::new(), self.columns.start());
        let mut take = |row: usize, found: Option<&[Value]>| {
            for asked in &wanted[done..row] {
                let (keys, totals) = (
                    std::mem::take(&mut keys),
                    std::mem::replace(&mut totals, self.columns.start()),
                );
                let own = vec![(!keys.is_empty()).into(), Value::list::<Value>(keys)];
                out.label(
                    asked.clone().and(totals.finish()).map(|columns| [own, columns].concat()),
                )?;
            }
            done = row;
            if let Some([key, inputs]) = found {
                keys.push(key.clone());
                totals.add(inputs);
            }
            Ok(())
        };
        sorter
            .drain(|row, entry| take(row.parse().map_err(Error::failed)?, Some(entry.items())))?;
        take(wanted.len(), None)
    }
}
