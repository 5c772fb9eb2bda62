//! `sample`: keeps the rows whose keys hash lowest, so that new rows disturb few earlier choices.

use std::collections::HashMap;

use oraclebuild_core::error::Result;
use oraclebuild_core::table::Encoder;
use oraclebuild_engine::{Input, Note, Op, OpKind, Outcome, Output, TableOp};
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
    seed: String,
}

enum Amount {
    Size(usize),
    Fraction(f64),
    /// This many other rows for each row of which the expression holds.
    Matching(Expr, f64),
}

/// What a row is to the draw.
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
    Ok(Op::Table(Box::new(Sample { amount, per, prefer, always: settings.expr("always")?, seed })))
}

/// A number from 0 up to 1 that depends on the purpose, the seed and the key alone.
pub fn draw(purpose: &str, seed: &str, key: &str) -> f64 {
    let hash = Encoder::default().bytes(purpose).bytes(seed).bytes(key).finish();
    (hash.number() >> 11) as f64 / (1_u64 << 53) as f64
}

impl Sample {
    fn note(&self, key: &str, row: &Row, note: &mut Encoder) -> Result<(), String> {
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
        note.count(part).bytes(&*stratum).value(&draw.into());
        Ok(())
    }
}

fn read(mut note: Note<'_>) -> Result<(usize, &str, f64)> {
    Ok((note.count()?, note.text()?, note.value()?.as_f64().unwrap_or_default()))
}

impl TableOp for Sample {
    fn run(&self, input: &Input<'_>, out: &mut Output<'_>) -> Result<()> {
        let notes = input.notes(0, |key, row, note| self.note(key, row, note));
        let mut strata: HashMap<String, (usize, Vec<f64>)> = HashMap::new();
        notes.each(|_, note| {
            let (part, stratum, draw) = read(note)?;
            let (matched, draws) = strata.entry(stratum.into()).or_default();
            *matched += usize::from(part == MATCHED);
            draws.extend((part == CANDIDATE).then_some(draw));
            Ok(())
        })?;
        let limit = |(stratum, (matched, mut draws)): (_, (usize, Vec<f64>))| {
            draws.sort_by(f64::total_cmp);
            let first_left_out = |count: usize| draws.get(count).copied().unwrap_or(f64::INFINITY);
            let limit = match self.amount {
                Amount::Size(size) => first_left_out(size),
                Amount::Fraction(fraction) => fraction,
                Amount::Matching(_, ratio) => {
                    first_left_out((matched as f64 * ratio).round() as usize)
                }
            };
            (stratum, limit)
        };
        let limits: HashMap<String, f64> = strata.into_iter().map(limit).collect();
        out.label(&notes, |_, note| {
            Ok(match read(note)? {
                (EXTRA, ..) => Outcome::Row(Vec::new()),
                (MATCHED, ..) => Outcome::Filtered("is one of the rows to match".into()),
                (_, stratum, draw) if draw < limits[stratum] => Outcome::Row(Vec::new()),
                _ => Outcome::Filtered("not drawn".into()),
            })
        })
    }
}
