//! `check`: fails the rows that break a rule, and with them the run.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::OpKind;
use super::matching::distinct_texts;
use crate::engine::{Input, Op, Output, TableOp, fingerprint, row_number, stop_if_interrupted};
use crate::error::{Error, Result};
use crate::pipeline::{Expr, Key, Row, Settings, Takes, Yaml};
use crate::table::{Digest, Encoder, Text, Value};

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

struct Compared {
    at: usize,
    key: Text,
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
    fn crossings(&self, rows: &[Compared], all_rows: usize) -> Result<Vec<(usize, String)>> {
        let mut holders: HashMap<u64, BTreeMap<&Text, Vec<&Compared>>> = HashMap::new();
        // One row stands for all its exact copies on a side.
        let mut distinct = HashSet::new();
        for row in rows.iter().filter(|row| distinct.insert((&row.side, &row.features))) {
            for feature in &row.features {
                holders.entry(*feature).or_default().entry(&row.side).or_default().push(row);
            }
        }
        let (mut crossings, mut budget) = (Vec::new(), MAX_COMPARISONS_PER_ROW * all_rows);
        for row in rows {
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
                        row.at,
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
    fn note(&self, key: &Text, row: &Row, note: &mut Encoder) -> Result<(), String> {
        let mut failure = None;
        for (name, assertion) in &self.assertions {
            if !assertion.eval(row)?.is_true() {
                failure.get_or_insert(format!("{key} breaks `{name}`"));
            }
        }
        note.bytes(&**key).value(&failure.into());
        for (_, value) in &self.unique {
            let value = Some(value.eval(row)?).filter(|it| !it.is_null());
            note.bytes(value.map(|it| fingerprint(&*it.to_key())).as_slice().as_flattened());
        }
        let Some(apart) = &self.apart else { return Ok(()) };
        let side = apart.side.eval(row)?.to_text();
        let features = if side.is_empty() { Value::Null } else { apart.features.eval(row)? };
        let features =
            distinct_texts(&features).into_iter().map(|it| Digest::of(&*it).number().to_le_bytes());
        note.bytes(&*side).bytes(features.collect::<Vec<_>>().as_flattened());
        Ok(())
    }
}

impl TableOp for Check {
    fn run(&self, input: &Input<'_>, out: &mut Output<'_>) -> Result<()> {
        let notes = input.notes(0, |key, row, note| self.note(key, row, note));
        let (mut holders, mut compared, mut count) =
            (vec![Vec::new(); self.unique.len()], Vec::new(), 0);
        notes.each(|at, mut note| {
            let (row, key, _) = (row_number(at)?, note.text()?, note.value()?);
            count += 1;
            for holders in &mut holders {
                holders.extend(note.fingerprints()?.iter().map(|it| (*it, row)));
            }
            if self.apart.is_some() {
                let (side, features) = (note.text()?, note.bytes()?.as_chunks().0);
                let mut features: Vec<u64> =
                    features.iter().map(|it| u64::from_le_bytes(*it)).collect();
                features.sort_unstable();
                compared.extend((!features.is_empty()).then(|| Compared {
                    at,
                    key: key.into(),
                    side: side.into(),
                    features,
                }));
            }
            Ok(())
        })?;
        // For each row that repeats a value: the value's name, and the first row with it.
        let (mut repeats, mut first_keys) = (HashMap::new(), HashMap::new());
        for ((name, _), mut holders) in self.unique.iter().zip(holders) {
            holders.sort_unstable();
            for rows in holders.chunk_by(|a, b| a.0 == b.0).filter(|it| it.len() > 1) {
                first_keys.insert(rows[0].1 as usize, String::new());
                rows[1..].iter().for_each(|it| {
                    _ = repeats.entry(it.1 as usize).or_insert((name, rows[0].1 as usize))
                });
            }
        }
        let crossings = self.apart.as_ref().map(|it| it.crossings(&compared, count)).transpose()?;
        let mut crossings: HashMap<usize, String> = crossings.into_iter().flatten().collect();
        out.label(&notes, |at, mut note| {
            let (key, broken) = (note.text()?, note.value()?);
            first_keys.entry(at).and_modify(|it| *it = key.into());
            let repeat = repeats.get(&at).map(|(name, first)| {
                format!("{key} repeats the `{name}` of {}", first_keys[first])
            });
            let failure = broken.as_str().map(String::from).or(repeat).or(crossings.remove(&at));
            Ok(failure.map_or(Ok(Vec::new()), Err).into())
        })
    }
}
