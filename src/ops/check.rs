//! `check`: fails the rows that break a rule, and with them the run.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::OpKind;
use super::group::distinct_texts;
use crate::engine::{Input, Op, Output, TableOp, stop_if_interrupted};
use crate::error::{Error, Result};
use crate::pipeline::{Expr, Key, Row, Settings, Takes, Yaml};
use crate::table::{Digest, Text};

const APART_KEYS: [Key; 4] = [
    Key::needed("side", Takes::Expr, "The row's side."),
    Key::needed("features", Takes::Expr, "A list of what the row has."),
    Key::new(
        "min_overlap",
        Takes::Share,
        "The share of the longer list that makes two rows alike.",
    ),
    Key::new("min_shared", Takes::Count, "The fewest features that make them so."),
];

pub const KIND: OpKind = OpKind {
    name: "check",
    doc: "Fails the rows that break a rule, and with them the run.",
    version: 1,
    is_source: false,
    keys: &[
        Key::new("assert", Takes::EXPRS, "What must be true of each row."),
        Key::new("unique", Takes::EXPRS, "Values that no two rows may share."),
        Key::new("apart", Takes::Record(&APART_KEYS), "Rows on different sides may not be alike."),
    ],
    build,
};

/// Rows are compared only where they share a rare feature. If no feature is rare, that takes time in
/// the square of their number, and past this many comparisons for each row the check is refused.
const MAX_COMPARISONS_PER_ROW: usize = 5000;

struct Check {
    assertions: Vec<(String, Expr)>,
    unique: Vec<(String, Expr)>,
    apart: Option<Apart>,
}

/// Rows on different sides must not be near copies of each other.
struct Apart {
    side: Expr,
    features: Expr,
    min_overlap: f64,
    min_shared: usize,
}

#[derive(Default)]
struct Checked {
    key: Text,
    failure: Option<String>,
    unique: Vec<Option<Digest>>,
    side: Text,
    /// Sorted.
    features: Vec<u64>,
}

fn build(settings: &mut Settings<'_>) -> Result<Op> {
    let apart = settings.raw("apart").map(|yaml| Apart::read(yaml, settings)).transpose()?;
    let (assertions, unique) = (settings.named_exprs("assert")?, settings.named_exprs("unique")?);
    if assertions.is_empty() && unique.is_empty() && apart.is_none() {
        return Err(settings.at.error("a check needs `assert`, `unique` or `apart`"));
    }
    settings.tolerate_no_failure();
    Ok(Op::Table(Box::new(Check { assertions, unique, apart })))
}

impl Apart {
    fn read(yaml: &Yaml, settings: &mut Settings<'_>) -> Result<Self> {
        yaml.allow_keys(&APART_KEYS, "`apart`")?;
        let mut number = |key: &str| yaml.get(key).map(|it| settings.filled(key, it)).transpose();
        Ok(Self {
            min_overlap: number("min_overlap")?.as_ref().map_or(Ok(1.0), Yaml::share)?,
            min_shared: number("min_shared")?.as_ref().map_or(Ok(1), Yaml::count)?,
            side: settings.compile(yaml.need("side")?)?,
            features: settings.compile(yaml.need("features")?)?,
        })
    }

    /// For each row with a near copy on another side, the reason to fail it.
    fn crossings(&self, rows: &[Checked]) -> Result<Vec<(usize, String)>> {
        let mut holders: HashMap<u64, BTreeMap<&Text, Vec<&Checked>>> = HashMap::new();
        // One row stands for all its exact copies on a side.
        let mut distinct = HashSet::new();
        for row in rows.iter().filter(|row| distinct.insert((&row.side, &row.features))) {
            for feature in &row.features {
                holders.entry(*feature).or_default().entry(&row.side).or_default().push(row);
            }
        }
        let (mut crossings, mut budget) = (Vec::new(), MAX_COMPARISONS_PER_ROW * rows.len());
        for (at, row) in rows.iter().enumerate() {
            stop_if_interrupted()?;
            let others = |feature: &u64| {
                holders[feature].iter().filter(|(side, _)| ***side != row.side).map(|it| it.1)
            };
            // A near copy lacks few features, so it has one of any few: the rarest are enough.
            let mut rarest: Vec<&u64> = row.features.iter().collect();
            rarest.sort_by_cached_key(|feature| others(feature).map(Vec::len).sum::<usize>());
            rarest.truncate((rarest.len() + 1).saturating_sub(self.needed(row.features.len())));
            for other in rarest.into_iter().flat_map(others).flatten() {
                budget = budget.checked_sub(1).ok_or_else(|| {
                    Error::failed("`apart` would have to compare nearly every pair of rows")
                        .hint("give it `features` that fewer rows have in common")
                })?;
                let shared = row
                    .features
                    .iter()
                    .filter(|it| other.features.binary_search(it).is_ok())
                    .count();
                let most = row.features.len().max(other.features.len());
                if shared >= self.needed(most) {
                    let (one, other) = (
                        format!("{} in {}", row.key, row.side),
                        format!("{} in {}", other.key, other.side),
                    );
                    crossings.push((
                        at,
                        format!("{one} shares {shared} of {most} features with {other}"),
                    ));
                    break;
                }
            }
        }
        Ok(crossings)
    }

    /// How many of a row's features a near copy has.
    fn needed(&self, features: usize) -> usize {
        ((features as f64 * self.min_overlap - 1e-9).ceil() as usize).max(self.min_shared).max(1)
    }
}

impl Check {
    fn inspect(&self, key: &Text, row: &Row) -> Result<Checked, String> {
        let mut checked = Checked { key: key.clone(), ..Checked::default() };
        for (name, assertion) in &self.assertions {
            if !assertion.eval(row)?.is_true() {
                checked.failure.get_or_insert(format!("{key} breaks `{name}`"));
            }
        }
        for (_, value) in &self.unique {
            checked.unique.push(
                Some(value.eval(row)?)
                    .filter(|it| !it.is_null())
                    .map(|it| Digest::of(&*it.to_key())),
            );
        }
        if let Some(apart) = &self.apart {
            checked.side = apart.side.eval(row)?.to_text();
            if !checked.side.is_empty() {
                checked.features = distinct_texts(&apart.features.eval(row)?)
                    .iter()
                    .map(|it| Digest::of(&**it).number())
                    .collect();
                checked.features.sort_unstable();
            }
        }
        Ok(checked)
    }
}

impl TableOp for Check {
    fn run(&self, input: &Input<'_>, out: &mut Output<'_>) -> Result<()> {
        let rows = input.map(0, |key, row| {
            self.inspect(&key, row).unwrap_or_else(|reason| Checked {
                key,
                failure: Some(reason),
                ..Checked::default()
            })
        })?;
        let mut failures: Vec<Option<String>> =
            rows.iter().map(|row| row.failure.clone()).collect();
        let mut firsts = HashMap::new();
        for (row, failure) in rows.iter().zip(&mut failures) {
            for ((name, _), value) in self.unique.iter().zip(&row.unique) {
                let first = value
                    .map_or(&row.key, |value| *firsts.entry((name, value)).or_insert(&row.key));
                if *first != row.key {
                    failure.get_or_insert(format!("{} repeats the `{name}` of {first}", row.key));
                }
            }
        }
        for (at, reason) in
            self.apart.as_ref().map_or(Ok(Vec::new()), |apart| apart.crossings(&rows))?
        {
            failures[at].get_or_insert(reason);
        }
        failures.into_iter().try_for_each(|failure| out.label(failure.map_or(Ok(Vec::new()), Err)))
    }
}
