//! `sample`: keeps the rows whose keys have the lowest hashes, so new rows disturb few earlier
//! choices. Give one of `size`, `fraction`, or `match` with `ratio`.
//!
//! ```yaml
//! some: {op: sample, over: notes, size: 100, per: notes.team}
//! ```
//!
//! With `near`, the distance between two rows is the sum of their differences in each expression.
//! Unequal texts differ by 1, so scale a number to weigh it. Only the 1,000 rows that are nearest
//! in the first expression are compared. `inherit` is evaluated on the row that was matched, and
//! its text goes in the drawn row's column `inherited`.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::matching::number_of;
use super::nearest::{Measure, Point, nearest};
use oraclebuild_core::error::Result;
use oraclebuild_core::table::{Column, Encoder, Text, Type, Value};
use oraclebuild_engine::{
    Dependencies, Input, OVER, Op, OpKind, Outcome, Output, Summaries, Summary, TableOp,
    fingerprint,
};
use oraclebuild_lang::{Expr, Key, Row, Settings, Takes, Yaml};

pub const KIND: OpKind = OpKind {
    name: "sample",
    doc: "Keeps a stable sample of the rows.",
    version: 1,
    is_source: false,
    keys: &[
        Key::new("size", Takes::Count, "How many rows to draw."),
        Key::new("fraction", Takes::Share, "The share of rows to draw."),
        Key::new("match", Takes::Expr, "Draws other rows for each row where this holds."),
        Key::new("ratio", Takes::Number, "How many to draw for each row of `match`."),
        Key::new("near", Takes::EXPRS, "With `match`, draws the rows that are nearest in these."),
        Key::new(
            "inherit",
            Takes::Expr,
            "With `near`, a value that each drawn row takes from its match.",
        ),
        Key::new("per", Takes::Expr, "Draws within each value of this."),
        Key::new("prefer", Takes::Expr, "Takes the rows where this holds first."),
        Key::new("always", Takes::Expr, "Keeps these rows besides those drawn."),
        Key::new("seed", Takes::Text, "Changes the draw."),
    ],
    build,
};

struct Sample {
    amount: Amount,
    per: Option<Expr>,
    prefer: Option<Expr>,
    always: Option<Expr>,
    near: Vec<Expr>,
    inherit: Option<Expr>,
    seed: String,
}

/// The numbers of the drawn rows, each with what it inherits.
type Drawn = BTreeMap<usize, Option<Text>>;

enum Amount {
    Size(usize),
    Fraction(f64),
    /// Draws this many other rows for each row where the expression holds.
    Matching(Expr, f64),
}

/// A row's part in the draw: it may be drawn, it is a row of `match`, or `always` keeps it.
const CANDIDATE: usize = 0;
const MATCHED: usize = 1;
const EXTRA: usize = 2;

fn build(settings: &mut Settings<'_>) -> Result<Op> {
    let ratio = settings.get("ratio", |it| {
        it.number().ok().filter(|it| *it >= 0.0).ok_or_else(|| it.expected("a number, 0 or more"))
    })?;
    let given = (
        settings.get("size", Yaml::count)?,
        settings.get("fraction", Yaml::share)?,
        settings.expr("match")?,
    );
    let amount = match (given, ratio) {
        ((Some(size), None, None), None) => Amount::Size(size),
        ((None, Some(fraction), None), None) => Amount::Fraction(fraction),
        ((None, None, Some(matched)), ratio) => Amount::Matching(matched, ratio.unwrap_or(1.0)),
        _ => {
            return Err(settings.at.error(
                "a sample needs exactly one of `size`, `fraction` and `match` (with `ratio`)",
            ));
        }
    };
    let (per, seed) =
        (settings.expr("per")?, settings.get("seed", Yaml::text)?.unwrap_or_default());
    let prefer = settings.expr("prefer")?;
    if prefer.is_some() && matches!(amount, Amount::Fraction(_)) {
        return Err(settings.at.error("`prefer` needs `size` or `match`"));
    }
    let near = Vec::from_iter(settings.named_exprs("near")?.into_iter().map(|it| it.1));
    if !near.is_empty() && (prefer.is_some() || !matches!(amount, Amount::Matching(..))) {
        return Err(settings.at.error("`near` needs `match`, and takes the place of `prefer`"));
    }
    let inherit = settings.expr("inherit")?;
    if inherit.is_some() && near.is_empty() {
        return Err(settings.at.error("`inherit` needs `near`"));
    }
    let inherited = Column::new(
        "inherited",
        Type::Text,
        "What `inherit` gave for the row that this one matches.",
    );
    settings.declare(inherit.is_some().then_some(inherited))?;
    let always = settings.expr("always")?;
    Ok(Op::Table(Box::new(Sample { amount, per, prefer, always, near, inherit, seed })))
}

/// A number from 0 up to 1 that depends on the purpose, the seed and the key alone.
pub fn draw(purpose: &str, seed: &str, key: &str) -> f64 {
    let hash = Encoder::default().bytes(purpose).bytes(seed).bytes(key).finish();
    (hash.number() >> 11) as f64 / (1_u64 << 53) as f64
}

impl Sample {
    fn summarize(&self, key: &str, row: &Row, summary: &mut Encoder) -> Result<(), String> {
        let holds =
            |expr: Option<&Expr>| expr.map(|it| it.eval(row).map(|it| it.is_true())).transpose();
        let is_preferred = holds(self.prefer.as_ref())? != Some(false);
        let stratum = Expr::eval_if_any(&self.per, row)?.to_key();
        let matched =
            if let Amount::Matching(matched, _) = &self.amount { Some(matched) } else { None };
        let part = match (holds(matched)?, holds(self.always.as_ref())?) {
            (_, Some(true)) => EXTRA,
            (Some(true), _) => MATCHED,
            _ => CANDIDATE,
        };
        let draw = draw("sample", &self.seed, key) + f64::from(u8::from(!is_preferred));
        summary.count(part).bytes(fingerprint(&*stratum)).bytes(draw.to_le_bytes());
        for measure in &self.near {
            summary.value(&measure.eval(row)?);
        }
        if let Some(inherit) = self.inherit.as_ref().filter(|_| part == MATCHED) {
            summary.value(&inherit.eval(row)?);
        }
        Ok(())
    }
}

/// A row's part in the draw, its stratum and its random number.
fn read(summary: &mut Summary<'_>) -> Result<(usize, u128, f64)> {
    let (part, stratum) = (summary.count()?, summary.fingerprints()?.first().map_or(0, number_of));
    Ok((part, stratum, f64::from_le_bytes(summary.bytes()?.try_into().unwrap_or_default())))
}

impl Sample {
    /// The rows of a stratum whose numbers are below this limit are drawn.
    fn limit(&self, matched: usize, mut draws: Vec<f64>) -> f64 {
        let count = match self.amount {
            Amount::Fraction(fraction) => return fraction,
            Amount::Size(size) => size,
            Amount::Matching(_, ratio) => (matched as f64 * ratio).round() as usize,
        };
        if count < draws.len() {
            *draws.select_nth_unstable_by(count, f64::total_cmp).1
        } else {
            f64::INFINITY
        }
    }

    /// The rows that are drawn for being nearest, each with what it inherits.
    fn nearest_rows(&self, summaries: &Summaries<'_>, ratio: f64) -> Result<Drawn> {
        let mut strata: HashMap<u128, [Vec<Point>; 3]> = HashMap::default();
        let mut bequests = HashMap::default();
        summaries.each(|row, mut summary| {
            let (part, stratum, draw) = read(&mut summary)?;
            let measures = self.near.iter().map(|_| Ok(Measure::of(&summary.value()?)));
            let measures = measures.collect::<Result<_>>()?;
            strata.entry(stratum).or_default()[part].push(Point { row, draw, measures });
            if part == MATCHED && self.inherit.is_some() {
                let value = summary.value()?;
                bequests.extend((!value.is_null()).then(|| (row, value.to_text())));
            }
            Ok(())
        })?;
        let mut drawn = Drawn::default();
        for [candidates, matched, _] in strata.into_values() {
            let pairs = nearest(&matched, candidates, ratio)?;
            drawn.extend(pairs.iter().map(|[row, to]| (*row, bequests.get(to).cloned())));
        }
        Ok(drawn)
    }

    fn lowest_rows(&self, summaries: &Summaries<'_>) -> Result<Drawn> {
        let mut strata: HashMap<u128, (usize, Vec<f64>)> = HashMap::default();
        summaries.each(|_, mut summary| {
            let (part, stratum, draw) = read(&mut summary)?;
            let (matched, draws) = strata.entry(stratum).or_default();
            *matched += usize::from(part == MATCHED);
            draws.extend((part == CANDIDATE).then_some(draw));
            Ok(())
        })?;
        let limits: HashMap<u128, f64> = strata
            .into_iter()
            .map(|(stratum, (matched, draws))| (stratum, self.limit(matched, draws)))
            .collect();
        let mut drawn = Drawn::default();
        summaries.each(|at, mut summary| {
            let (part, stratum, draw) = read(&mut summary)?;
            drawn.extend((part == CANDIDATE && draw < limits[&stratum]).then_some((at, None)));
            Ok(())
        })?;
        Ok(drawn)
    }
}

impl TableOp for Sample {
    fn run(&self, input: &Input<'_>, out: &mut Output<'_>) -> Result<()> {
        let summaries =
            Summaries::new(input, OVER, |key, row, summary| self.summarize(key, row, summary));
        let drawn = match self.amount {
            Amount::Matching(_, ratio) if !self.near.is_empty() => {
                self.nearest_rows(&summaries, ratio)?
            }
            _ => self.lowest_rows(&summaries)?,
        };
        let mut dependencies = Dependencies::of(&summaries)?;
        for (at, inherited) in &drawn {
            dependencies
                .add(*at, inherited.as_ref().map_or("drawn".into(), |it| format!("for {it}")));
        }
        let kept = |inherited: Value| {
            Outcome::Row(self.inherit.iter().map(|_| inherited.clone()).collect())
        };
        out.answer(dependencies.stale_shards()?, |at, mut summary| {
            Ok(match (read(&mut summary)?.0, drawn.get(&at)) {
                (EXTRA, _) => kept(Value::Null),
                (MATCHED, _) => Outcome::Filtered("is one of the rows to match".into()),
                (_, Some(inherited)) => kept(inherited.clone().into()),
                _ => Outcome::Filtered("not drawn".into()),
            })
        })
    }
}
