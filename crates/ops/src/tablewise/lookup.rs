//! `lookup`: joins each row to the rows of another node that have the same value. A list matches by
//! any of its items.
//!
//! ```yaml
//! owner: {op: lookup, over: notes, from: teams, on: notes.team, columns: {name: teams.name}}
//! ```
//!
//! `columns` are computed over the matching rows, as in `collect`. It also adds `found`, and
//! `_match`, which lists their keys. `_match` stops at 100 keys unless a node reads it.

use foldhash::{HashMap, HashMapExt};
use oraclebuild_engine::OVER;

use super::aggregate::{self, Aggregates};
use super::matching::{Filter, number_of, write_values};
use oraclebuild_core::error::Result;
use oraclebuild_core::table::{Column, Encoder, Link, Sorter, Text, Type, Value};
use oraclebuild_engine::{
    Dependencies, Fingerprint, Input, Op, OpKind, Outcome, Output, StaleShards, Summaries, Summary,
    TableOp, fingerprint, row_number,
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

/// Writes the values of the expression, or else the row's key.
fn summarize(
    expr: &Option<Expr>,
    key: &Text,
    row: &Row,
    summary: &mut Encoder,
) -> Result<(), String> {
    let value = expr.as_ref().map_or_else(|| Ok(key.clone().into()), |it| it.eval(row));
    value.map(|it| write_values(&it, summary))
}

/// What the rows look for. Rows that look for the same values share a question, which has the
/// number of the first of them and is answered once.
#[derive(Default)]
struct Questions {
    /// Each row that may find something, with its question, in the order of the rows.
    of_rows: Vec<(u32, u32)>,
    /// Each value with a question that looks for it, in the order of the values.
    by_value: Vec<(u128, u32)>,
}

impl Questions {
    /// Leaves out the rows whose values `offered` rules out.
    fn of(wanted: &Summaries<'_>, offered: Option<&Filter>) -> Result<Self> {
        let (mut questions, mut known) = (Self::default(), HashMap::new());
        wanted.each(|at, mut summary| {
            let (values, row) = (summary.fingerprints()?, row_number(at)?);
            if values.iter().any(|it| offered.is_none_or(|filter| filter.may_hold(it))) {
                let all =
                    if let [only] = values { *only } else { fingerprint(values.as_flattened()) };
                let question = *known.entry((all, values.len() == 1)).or_insert(row);
                questions.of_rows.push((row, question));
                questions.by_value.extend(
                    values.iter().filter(|_| question == row).map(|it| (number_of(it), row)),
                );
            }
            Ok(())
        })?;
        questions.by_value.sort_unstable();
        Ok(questions)
    }

    /// A function that gives the questions which a row of `from` answers, from its summary.
    fn answered_by(&self) -> impl Fn(Summary<'_>) -> Result<Option<Vec<u32>>> {
        let mut filter = Filter::with_room_for(self.by_value.len().max(1 << 14));
        self.by_value.iter().for_each(|it| filter.insert(&it.0.to_be_bytes()));
        move |mut summary| {
            let mut questions = Vec::new();
            for value in
                summary.fingerprints()?.iter().filter(|it| filter.may_hold(it)).map(number_of)
            {
                let from = &self.by_value[self.by_value.partition_point(|it| it.0 < value)..];
                questions.extend(from.iter().take_while(|it| it.0 == value).map(|it| it.1));
            }
            questions.sort_unstable();
            questions.dedup();
            Ok(Some(questions).filter(|it| !it.is_empty()))
        }
    }

    /// A row depends on the rows of `from` that it finds, in order.
    fn dependencies<'a>(
        &self,
        wanted: &'a Summaries<'a>,
        offered: &Summaries<'_>,
    ) -> Result<Dependencies<'a>> {
        let (mut found, answered_by) = (HashMap::<u32, Fingerprint>::new(), self.answered_by());
        if !self.by_value.is_empty() {
            offered.each(|_, summary| {
                for question in answered_by(summary.clone())?.into_iter().flatten() {
                    let so_far = found.entry(question).or_default();
                    *so_far = fingerprint([so_far, summary.rest()].concat());
                }
                Ok(())
            })?;
        }
        let mut dependencies = Dependencies::of(wanted)?;
        for (row, question) in &self.of_rows {
            found.get(question).inspect(|it| dependencies.add(*row as usize, it));
        }
        Ok(dependencies)
    }

    /// Keeps only the rows of stale shards, and numbers each question by the first of those that
    /// asks it.
    fn keep_stale(&mut self, stale: &StaleShards<'_>) {
        let (mut rows, mut renumbered) = (stale.rows().peekable(), HashMap::new());
        self.of_rows.retain_mut(|(row, question)| {
            while rows.next_if(|it| *it < *row as usize).is_some() {}
            let is_stale = rows.peek() == Some(&(*row as usize));
            if is_stale {
                *question = *renumbered.entry(*question).or_insert(*row);
            }
            is_stale
        });
        self.by_value.retain_mut(|(_, question)| {
            renumbered.get(question).map(|it| *question = *it).is_some()
        });
    }
}

impl Lookup {
    /// A filter of the values in `from`, if that is the smaller table. It rules out most rows
    /// early.
    fn filter(
        input: &Input<'_>,
        wanted: &Summaries<'_>,
        offered: &Summaries<'_>,
    ) -> Result<Option<Filter>> {
        // A mistake in `match` must not stop a run in which no row looks for anything.
        let mut asking = 0;
        wanted.each(|_, mut summary| {
            summary.bytes().map(|it| asking += usize::from(!it.is_empty()))
        })?;
        if input.ok_rows(1)? >= asking {
            return Ok(None);
        }
        let mut filter = Filter::with_room_for(asking);
        offered.each(|_, mut it| {
            it.fingerprints().map(|it| it.iter().for_each(|it| filter.insert(it)))
        })?;
        Ok(Some(filter))
    }

    /// The outcome for the rows that were found, each given as its key and its inputs to the
    /// columns.
    fn outcome(
        &self,
        found: impl Iterator<Item = Result<Value>>,
        most_listed: usize,
    ) -> Result<Outcome> {
        let (mut keys, mut totals) = (Vec::new(), self.columns.start());
        for entry in found {
            if let [key, inputs] = entry?.items() {
                keys.extend((keys.len() < most_listed).then(|| key.clone()));
                totals.add(inputs);
            }
        }
        let own = [(!keys.is_empty()).into(), Value::list::<Value>(keys)];
        Ok(totals.finish().map(|it| own.into_iter().chain(it).collect()).into())
    }
}

impl TableOp for Lookup {
    fn run(&self, input: &Input<'_>, out: &mut Output<'_>) -> Result<()> {
        let wanted =
            Summaries::new(input, OVER, |key, row, summary| summarize(&self.on, key, row, summary));
        let offered = Summaries::new(input, 1, |key, row, summary| {
            summarize(&self.found_by, key, row, summary)?;
            // This changes whenever anything that a match would take from the row does.
            let mut content = Encoder::default();
            summary.bytes(fingerprint(&row.iter().fold(content.bytes(&**key), Encoder::value).0));
            Ok(())
        });
        let mut questions =
            Questions::of(&wanted, Self::filter(input, &wanted, &offered)?.as_ref())?;
        let stale = questions.dependencies(&wanted, &offered)?.stale_shards()?;
        questions.keep_stale(&stale);

        let mut sorter = Sorter::new(&input.scratch());
        if !questions.by_value.is_empty() {
            offered.each_found(questions.answered_by(), |questions, key, row| {
                let entry = Value::list([key.into(), self.columns.inputs(row)]);
                questions.iter().try_for_each(|it| sorter.push(it.to_string().into(), &entry))
            })?;
        }
        let of_rows = std::mem::take(&mut questions).of_rows;
        let lasts: HashMap<u32, u32> =
            of_rows.iter().filter(|it| it.0 != it.1).map(|it| (it.1, it.0)).collect();
        let (mut of_rows, mut found) =
            (of_rows.into_iter().peekable(), sorter.sorted()?.peekable());
        let most_listed = if input.is_abridged { MAX_LISTED } else { usize::MAX };
        let nothing = self.outcome(std::iter::empty(), most_listed)?;
        // An answer is kept until the last row that asks the same question has taken it.
        let mut shared: HashMap<u32, Outcome> = HashMap::new();
        out.answer(stale, |at, _| {
            let Some((row, question)) = of_rows.next_if(|it| it.0 as usize == at) else {
                return Ok(nothing.clone());
            };
            let is_last = lasts.get(&question).is_none_or(|it| *it == row);
            let earlier =
                if is_last { shared.remove(&question) } else { shared.get(&question).cloned() };
            if let Some(outcome) = earlier {
                return Ok(outcome);
            }
            let is_own =
                |it: &Result<(Text, Value)>| it.as_ref().map_or(true, |it| it.0.parse() == Ok(at));
            let own = std::iter::from_fn(|| found.next_if(is_own)).map(|it| it.map(|it| it.1));
            let outcome = self.outcome(own, most_listed)?;
            shared.extend((!is_last).then(|| (question, outcome.clone())));
            Ok(outcome)
        })
    }
}
