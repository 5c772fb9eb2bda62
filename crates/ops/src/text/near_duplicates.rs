//! `near_duplicates`: filters out each row whose text is nearly that of an earlier row, or overlaps
//! a benchmark. Letter case and punctuation do not count.
//!
//! ```yaml
//! distinct: {op: near_duplicates, over: notes, text: notes.text}
//! ```
//!
//! It compares runs of consecutive words, so lower `words` for texts of one sentence. `threshold`
//! may be from 0.5 to 1. MinHash estimates the share, so a pair near the threshold may fall on
//! either side. A benchmark is held in memory. A text in it of one or two words overlaps only
//! a row that has no other word.
//!
//! It adds `group` (the key of the first row like this one), `is_duplicate`, and `overlaps` (the
//! key of the benchmark's row).

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::minhash::{Signature, firsts, signature};
use super::overlap::Benchmark;
use oraclebuild_core::error::Result;
use oraclebuild_core::table::{Text, Value, typed};
use oraclebuild_engine::{
    Dependencies, Input, OVER, Op, OpKind, Outcome, Output, Summaries, TableOp, row_number,
};
use oraclebuild_lang::{Expr, Key, Row, Settings, Takes, Yaml};

pub const KIND: OpKind = OpKind {
    name: "near_duplicates",
    doc: "Drops the rows whose text is nearly an earlier row's, or overlaps a benchmark's.",
    version: 1,
    is_source: false,
    keys: &[
        Key::needed("text", Takes::Expr, "The text to compare."),
        Key::new("threshold", Takes::Share, "The share of runs of words in common. Default 0.8."),
        Key::new("words", Takes::Count, "How many words make a run. Default 5."),
        Key::new("keep", Takes::Usually(&["first", "all"]), "`all` marks rows, and drops none."),
        Key::new("against", Takes::Text, "The node that has a benchmark's rows."),
        Key::new("against_text", Takes::Expr, "The text of each of those."),
        Key::new(
            "min_overlap",
            Takes::Share,
            "How much of one of those a row must hold. Default 0.5.",
        ),
    ],
    build,
};

const COLUMNS: [(&str, &str, &str); 3] = [
    ("group", "string", "The key of the first of its near duplicates, which may be its own."),
    ("is_duplicate", "bool", "Whether an earlier row is nearly the same."),
    ("overlaps", "string", "The key of the benchmark's row that it overlaps, if any."),
];
const AGAINST: usize = 1;

struct NearDuplicates {
    text: Expr,
    threshold: f64,
    words: usize,
    keeps_all: bool,
    against: Option<Expr>,
    min_overlap: f64,
}

fn build(settings: &mut Settings<'_>) -> Result<Op> {
    settings.declare(COLUMNS.map(typed))?;
    let from = |least: f64| {
        move |it: &Yaml| {
            it.share()
                .ok()
                .filter(|it| *it >= least)
                .ok_or_else(|| it.expected(&format!("a share from {least} to 1")))
        }
    };
    let keep = |it: &Yaml| match &*it.text()? {
        text @ ("first" | "all") => Ok(text == "all"),
        _ => Err(it.expected("`first` or `all`")),
    };
    let length = |it: &Yaml| {
        it.count()
            .ok()
            .filter(|it| (1..=50).contains(it))
            .ok_or_else(|| it.expected("a number from 1 to 50"))
    };
    let text = settings.need_expr("text")?;
    let has_benchmark =
        ["against", "against_text", "min_overlap"].iter().any(|it| settings.has(it));
    Ok(Op::Table(Box::new(NearDuplicates {
        threshold: settings.get("threshold", from(0.5))?.unwrap_or(0.8),
        words: settings.get("words", length)?.unwrap_or(5),
        keeps_all: settings.get("keep", keep)? == Some(true),
        min_overlap: settings.get("min_overlap", from(0.01))?.unwrap_or(0.5),
        against: has_benchmark
            .then(|| settings.feed("against", |it| it.need_expr("against_text")))
            .transpose()?,
        text,
    })))
}

fn text_of(expr: &Expr, row: &Row) -> Result<Option<Text>, String> {
    let value = expr.eval(row)?;
    Ok(expr.text_in(&value)?.is_some().then(|| value.to_text()))
}

impl NearDuplicates {
    /// For each row that overlaps the benchmark, by its number, the key of the row there.
    fn overlaps(&self, input: &Input<'_>) -> Result<BTreeMap<usize, Text>> {
        let (mut texts, mut found, mut numbers) = (Vec::new(), BTreeMap::new(), 0..);
        let Some(against) = &self.against else { return Ok(found) };
        input.each(AGAINST, |key, row| {
            let text = text_of(against, row).map_err(|it| input.failure(&key, &it))?;
            texts.extend(text.map(|it| (key, it)));
            Ok(())
        })?;
        let benchmark = Benchmark::new(texts, self.words);
        input.each(OVER, |_, row| {
            // A row whose text fails has no summary, and so no number.
            if let Ok(text) = text_of(&self.text, row) {
                let other =
                    text.and_then(|it| benchmark.overlapped_by(&it, self.min_overlap).cloned());
                found.extend(numbers.next().zip(other));
            }
            Ok(())
        })?;
        Ok(found)
    }
}

impl TableOp for NearDuplicates {
    fn run(&self, input: &Input<'_>, out: &mut Output<'_>) -> Result<()> {
        let summaries = Summaries::new(input, OVER, |key, row, summary| {
            let signature = text_of(&self.text, row)?.map(|it| signature(&it, self.words));
            summary.bytes(&**key).bytes(signature.as_slice().as_flattened());
            Ok(())
        });
        let mut signatures = Vec::with_capacity(input.ok_rows(OVER)?);
        summaries.each(|at, mut summary| {
            row_number(at).and(summary.text())?;
            signatures.push(Signature::try_from(summary.bytes()?).ok());
            Ok(())
        })?;
        let firsts = firsts(&signatures, self.threshold)?;
        drop(signatures);

        // The key of each row that has duplicates. A group's first row is seen before its others.
        let mut keys: HashMap<usize, Text> = HashMap::default();
        keys.extend(
            firsts
                .iter()
                .zip(0..)
                .filter(|it| *it.0 != it.1)
                .map(|it| (*it.0 as usize, Text::default())),
        );
        let (overlaps, mut dependencies) = (self.overlaps(input)?, Dependencies::of(&summaries)?);
        summaries.each(|at, mut summary| {
            let (key, first) = (summary.text()?, firsts[at] as usize);
            keys.entry(at).and_modify(|it| *it = key.into());
            let told = [keys.get(&first).filter(|_| first != at), overlaps.get(&at)];
            if told != [None, None] {
                dependencies.add(at, format!("{told:?}"));
            }
            Ok(())
        })?;
        out.answer(dependencies.stale_shards()?, |at, mut summary| {
            let first = keys.get(&(firsts[at] as usize)).filter(|_| firsts[at] as usize != at);
            Ok(match (first, overlaps.get(&at), self.keeps_all) {
                (_, Some(other), false) => {
                    Outcome::Dropped("overlaps the benchmark".into(), other.to_string())
                }
                (Some(first), _, false) => {
                    Outcome::Dropped("a near duplicate".into(), first.to_string())
                }
                (_, other, _) => {
                    let group: Value = first.map_or(summary.text()?, |it| it).into();
                    Outcome::Row(vec![group, first.is_some().into(), other.cloned().into()])
                }
            })
        })
    }
}
