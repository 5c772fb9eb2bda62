//! `lookup`: columns from the rows of another node that share a value.

use super::OpKind;
use super::aggregate::{self, Aggregates};
use super::matching::note_values;
use crate::engine::{Input, Note, Op, Output, TableOp, row_number};
use crate::error::Result;
use crate::pipeline::{Expr, Key, Row, Settings, Takes};
use crate::table::{Column, Encoder, Link, Sorter, Text, Type, Value};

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

/// The values of the expression, or else the row's key.
fn note(expr: &Option<Expr>, key: &Text, row: &Row, note: &mut Encoder) -> Result<(), String> {
    let value = expr.as_ref().map_or_else(|| Ok(key.clone().into()), |it| it.eval(row));
    value.map(|it| note_values(&it, note))
}

impl TableOp for Lookup {
    fn run(&self, input: &Input<'_>, out: &mut Output<'_>) -> Result<()> {
        let wanted = input.notes(0, |key, row, out| note(&self.on, key, row, out));
        let mut askers = Vec::new();
        wanted.each(|at, mut note| {
            let row = row_number(at)?;
            note.fingerprints().map(|values| askers.extend(values.iter().map(|it| (*it, row))))
        })?;
        askers.sort_unstable();
        let askers_of = |mut note: Note<'_>| {
            let mut rows = Vec::new();
            for value in note.fingerprints()? {
                let from = &askers[askers.partition_point(|it| it.0 < *value)..];
                rows.extend(from.iter().take_while(|it| it.0 == *value).map(|it| it.1));
            }
            rows.sort_unstable();
            rows.dedup();
            Ok(Some(rows).filter(|it| !it.is_empty()))
        };

        let mut sorter = Sorter::new(&input.scratch());
        if !askers.is_empty() {
            let offered = input.notes(1, |key, row, out| note(&self.found_by, key, row, out));
            offered.each_found(askers_of, |rows, key, row| {
                let entry = Value::list([key.into(), self.columns.inputs(row)]);
                rows.iter().try_for_each(|at| sorter.push(at.to_string().into(), &entry))
            })?;
        }
        drop(askers);

        let mut found = sorter.sorted()?.peekable();
        out.label(&wanted, |at, _| {
            let (mut keys, mut totals) = (Vec::new(), self.columns.start());
            let is_own =
                |it: &Result<(Text, Value)>| it.as_ref().map_or(true, |it| it.0.parse() == Ok(at));
            while let Some((_, entry)) = found.next_if(is_own).transpose()? {
                if let [key, inputs] = entry.items() {
                    keys.push(key.clone());
                    totals.add(inputs);
                }
            }
            let own = [(!keys.is_empty()).into(), Value::list::<Value>(keys)];
            Ok(totals.finish().map(|columns| own.into_iter().chain(columns).collect()).into())
        })
    }
}
