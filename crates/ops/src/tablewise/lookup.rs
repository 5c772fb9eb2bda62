//! `lookup`: columns from the rows of another node that share a value.

use std::collections::HashMap;

use super::aggregate::{self, Aggregates};
use super::matching::note_values;
use oraclebuild_core::error::Result;
use oraclebuild_core::table::{Column, Encoder, Link, Sorter, Text, Type, Value};
use oraclebuild_engine::{
    Input, Note, Notes, Op, OpKind, Outcome, Output, TableOp, fingerprint, row_number,
};
use oraclebuild_lang::{Expr, Key, Row, Settings, Takes};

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

const MATCH: &str = "_match";
/// If no node reads `_match`, it lists only this many keys, for `why`.
const MAX_LISTED: usize = 100;

struct Lookup {
    /// What a row looks for; by default its key.
    on: Option<Expr>,
    /// What a row of the other node is found by; by default its key.
    found_by: Option<Expr>,
    columns: Aggregates,
}

fn build(settings: &mut Settings<'_>) -> Result<Op> {
    let on = settings.expr("on")?;
    settings.abridge_if_unread(MATCH);
    settings.feed("from", |settings| {
        let matches = Column::new(MATCH, Type::list(Type::Text), "The keys of the rows found.");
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

/// For each row, the first row that looks for the same values. Only that one is searched for.
fn first_askers(wanted: &Notes<'_>) -> Result<Vec<u32>> {
    let mut questions = Vec::new();
    wanted.each(|at, mut note| {
        questions.push((fingerprint(note.bytes()?), row_number(at)?));
        Ok(())
    })?;
    questions.sort_unstable();
    let mut firsts = vec![0; questions.len()];
    for alike in questions.chunk_by(|a, b| a.0 == b.0) {
        alike.iter().for_each(|it| firsts[it.1 as usize] = alike[0].1);
    }
    Ok(firsts)
}

impl TableOp for Lookup {
    fn run(&self, input: &Input<'_>, out: &mut Output<'_>) -> Result<()> {
        let wanted = input.notes(0, |key, row, out| note(&self.on, key, row, out));
        let (firsts, mut askers) = (first_askers(&wanted)?, Vec::new());
        let mut lasts = vec![0; firsts.len()];
        firsts.iter().zip(0_u32..).for_each(|(first, at)| lasts[*first as usize] = at);
        wanted.each(|at, mut note| {
            let values = note.fingerprints()?.iter().filter(|_| firsts[at] as usize == at);
            askers.extend(values.map(|it| (*it, firsts[at])));
            Ok(())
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
        let most_listed = if input.is_abridged() { MAX_LISTED } else { usize::MAX };
        // What was found for a row, until the last row that looks for the same has taken it.
        let mut shared: HashMap<u32, Outcome> = HashMap::new();
        out.label(&wanted, |at, _| {
            let (first, is_last) = (firsts[at], lasts[firsts[at] as usize] as usize == at);
            let earlier = if is_last { shared.remove(&first) } else { shared.get(&first).cloned() };
            if let Some(outcome) = earlier {
                return Ok(outcome);
            }
            let (mut keys, mut totals) = (Vec::new(), self.columns.start());
            let is_own =
                |it: &Result<(Text, Value)>| it.as_ref().map_or(true, |it| it.0.parse() == Ok(at));
            while let Some((_, entry)) = found.next_if(is_own).transpose()? {
                if let [key, inputs] = entry.items() {
                    keys.extend((keys.len() < most_listed).then(|| key.clone()));
                    totals.add(inputs);
                }
            }
            let own = [(!keys.is_empty()).into(), Value::list::<Value>(keys)];
            let outcome: Outcome =
                totals.finish().map(|it| own.into_iter().chain(it).collect()).into();
            shared.extend((!is_last).then(|| (first, outcome.clone())));
            Ok(outcome)
        })
    }
}
