//! `check`: fails the rows that break a rule, and with them the run.
//!
//! ```yaml
//! valid: {op: check, over: notes, assert: {rated: notes.stars > 0}, unique: {text: notes.text}}
//! ```
//!
//! `apart` finds leaks across a split. Two rows are alike if they reach both `min_shared` and
//! `min_overlap`, which default to 1. The comparison is exact. It refuses features so common that
//! it would need over 5,000 comparisons for each row.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};
use oraclebuild_engine::OVER;

use super::overlap::{self, Allowance, Overlap, features_in, write_features};
use oraclebuild_core::error::Result;
use oraclebuild_core::table::{Encoder, Text, Value};
use oraclebuild_engine::{
    Dependencies, Input, Op, OpKind, Output, Summaries, TableOp, fingerprint, row_number,
    stop_if_interrupted,
};
use oraclebuild_lang::{Expr, Key, Row, Settings, Takes, Yaml};

const APART_KEYS: [Key; 4] = [
    Key::needed("side", Takes::Expr, "The row's side."),
    Key::needed("features", Takes::Expr, "A list of what the row has."),
    overlap::MIN_OVERLAP,
    overlap::MIN_SHARED,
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

struct Check {
    assertions: Vec<(String, Expr)>,
    unique: Vec<(String, Expr)>,
    apart: Option<Apart>,
}

/// Rows on different sides must not be near copies of each other.
struct Apart {
    side: Expr,
    features: Expr,
    overlap: Overlap,
}

struct Compared {
    at: usize,
    key: Text,
    side: Text,
    /// The hashes of its features, sorted.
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
        Ok(Self {
            overlap: Overlap::read(yaml, "", settings)?,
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
        let (mut crossings, mut allowance) = (Vec::new(), Allowance::for_rows(all_rows));
        for row in rows {
            stop_if_interrupted()?;
            let others = |feature: &u64| {
                holders[feature].iter().filter(|(side, _)| ***side != row.side).map(|it| it.1)
            };
            let rarest = self.overlap.rarest(&row.features, |it| others(it).map(Vec::len).sum());
            for other in rarest.iter().flat_map(others).flatten() {
                allowance.take_one("apart")?;
                if let Some((shared, most)) = self.overlap.between(&row.features, &other.features) {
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
}

impl Check {
    fn summarize(&self, key: &Text, row: &Row, summary: &mut Encoder) -> Result<(), String> {
        let mut failure = None;
        for (name, assertion) in &self.assertions {
            if !assertion.eval(row)?.is_true() {
                failure.get_or_insert(format!("{key} breaks `{name}`"));
            }
        }
        summary.bytes(&**key).value(&failure.into());
        for (_, value) in &self.unique {
            let value = Some(value.eval(row)?).filter(|it| !it.is_null());
            summary.bytes(value.map(|it| fingerprint(&*it.to_key())).as_slice().as_flattened());
        }
        let Some(apart) = &self.apart else { return Ok(()) };
        let side = apart.side.eval(row)?.to_text();
        let features = if side.is_empty() { Value::Null } else { apart.features.eval(row)? };
        write_features(&features, summary.bytes(&*side));
        Ok(())
    }
}

impl TableOp for Check {
    fn is_check(&self) -> bool {
        true
    }

    fn run(&self, input: &Input<'_>, out: &mut Output<'_>) -> Result<()> {
        let summaries =
            Summaries::new(input, OVER, |key, row, summary| self.summarize(key, row, summary));
        let (mut holders, mut compared, mut count) =
            (vec![Vec::new(); self.unique.len()], Vec::new(), 0);
        summaries.each(|at, mut summary| {
            let (row, key, _) = (row_number(at)?, summary.text()?, summary.value()?);
            count += 1;
            for holders in &mut holders {
                holders.extend(summary.fingerprints()?.iter().map(|it| (*it, row)));
            }
            if self.apart.is_some() {
                let (side, features) = (summary.text()?, features_in(summary.bytes()?));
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
        let mut failures: BTreeMap<usize, String> = crossings.into_iter().flatten().collect();
        summaries.each_where(
            |_| !repeats.is_empty(),
            |at, mut summary| {
                let key = summary.text()?;
                first_keys.entry(at).and_modify(|it| *it = key.into());
                let repeat = |(name, first): &(_, usize)| {
                    (at, format!("{key} repeats the `{name}` of {}", first_keys[first]))
                };
                failures.extend(repeats.get(&at).map(repeat));
                Ok(())
            },
        )?;
        let mut dependencies = Dependencies::of(&summaries)?;
        failures.iter().for_each(|(at, reason)| dependencies.add(*at, reason));
        out.answer(dependencies.stale_shards()?, |at, mut summary| {
            let (_, broken) = (summary.text()?, summary.value()?);
            let failure = broken.as_str().map(String::from).or(failures.remove(&at));
            Ok(failure.map_or(Ok(Vec::new()), Err).into())
        })
    }
}
