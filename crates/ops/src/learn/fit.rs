//! `fit`: trains a logistic regression on the rows that have a label, and scores every row. The
//! same rows always give the same model. This example learns from a hosted model's answers on a
//! sample, and labels the other rows at no cost:
//!
//! ```yaml
//! asked: {op: sample, over: notes, size: 500}
//! judged: {op: model, over: asked, model: "openai:NAME", prompt: judge.j2, schema: judge.json}
//! learnt: {op: fit, over: notes, label: judged.is_praise, features: {text: notes.text}}
//! ```
//!
//! A text's features are its words, cut to seven letters, and a list's are its items. Up to 400 of
//! either are used. A number counts by its logarithm, and `true` counts as 1. There may be up to
//! 200 classes. The training rows are held in memory.
//!
//! It adds `label` (the likeliest one), `score` (the probability of `true`, or else of that label),
//! `reasons` (up to eight features, each with the `weight` that it added) and `is_trained_on`.
//! Scores are too optimistic for the rows that the model was trained on. Set `folds`, from 2 to 20,
//! to avoid that.
//!
//! To keep a model, set `gives: weights` and export the columns `feature`, `label` and `weight` as
//! JSONL. Another node can name that file in `weights`. If that node has labels, they adjust the
//! model, while the penalty and the unlabelled rows keep it near what it was.

use std::sync::OnceLock;

use super::features::{self, Features};
use super::training::{self, Examples};
use super::weights::{BIAS, Weights};
use oraclebuild_core::error::{Error, Result};
use oraclebuild_core::input::read_definition;
use oraclebuild_core::table::{Digest, Encoder, Text, Value, typed};
use oraclebuild_engine::{
    Answers, Cx, Dependencies, Input, OVER, Op, OpKind, Outcome, Output, RowOp, Summaries, Summary,
    TableOp,
};
use oraclebuild_lang::{Expr, Key, Keys, PartKind, Row, Settings, Takes, Yaml, existing};

pub const KIND: OpKind = OpKind {
    name: "fit",
    doc: "Trains a linear model on the rows that have a label, and scores each row.",
    version: 1,
    is_source: false,
    keys: &[
        Key::needed("features", Takes::Named(&Takes::Expr), "Texts, lists, numbers or booleans."),
        Key::new("label", Takes::Expr, "A boolean or a class, or null for a row that has none."),
        Key::new("weights", Takes::Text, "A file of weights to score with, or to refine."),
        Key::new("train", Takes::Flag, "`false` ignores `label`, and only scores with `weights`."),
        Key::new(
            "gives",
            Takes::Usually(&GIVES),
            "Whether the node's rows are scores or weights. Default `scores`.",
        ),
        Key::new("weight", Takes::Expr, "How much a row counts. Default 1."),
        Key::new(
            "group",
            Takes::Expr,
            "What `min_groups` counts and `folds` keeps whole. Default the row.",
        ),
        Key::new("folds", Takes::Count, "Scores each of so many parts with a model of the others."),
        Key::new("min_groups", Takes::Count, "A feature of fewer groups is unused. Default 2."),
        Key::new("penalty", Takes::Number, "How strongly weights are kept small. Default 1."),
    ],
    build,
};

const MAX_FOLDS: usize = 20;
const GIVES: [&str; 2] = ["scores", "weights"];
const SCORES: [(&str, &str, &str); 4] = [
    ("label", "string", "The likeliest label."),
    ("score", "float", "The probability of `true`, or of `label` if the labels are classes."),
    ("reasons", "list<struct<feature: string, weight: float>>", "The features that decided it."),
    ("is_trained_on", "bool", "Whether the model saw this row's label, which flatters its score."),
];
const WEIGHTS: [(&str, &str, &str); 3] = [
    ("feature", "string", "A feature's name, and a word or an item of it."),
    ("label", "string", "The label that the weight is for."),
    ("weight", "float", "What the feature adds to the log of that label's odds."),
];

/// A file of weights. It is parsed only if a row needs it.
struct WeightsFile {
    name: String,
    text: String,
    parsed: OnceLock<Result<Weights, String>>,
}

struct Scorer {
    features: Vec<(String, Expr)>,
    file: Option<WeightsFile>,
}

struct Trainer {
    scorer: Scorer,
    label: Expr,
    weight: Option<Expr>,
    group: Option<Expr>,
    settings: training::Settings,
    /// 1 if one model scores every row.
    folds: usize,
    gives_weights: bool,
}

fn weights_file(settings: &mut Settings<'_>) -> Result<Option<WeightsFile>> {
    let Some(place) = settings.place("weights")? else { return Ok(None) };
    let path = existing(&place)?;
    let text = settings.files.note(&path).and_then(|()| read_definition(&path))?;
    settings.add_part(PartKind::File("weights".into()), Digest::of(&text));
    Ok(Some(WeightsFile { name: place.written, text, parsed: OnceLock::new() }))
}

fn build(settings: &mut Settings<'_>) -> Result<Op> {
    settings.require_key("features")?;
    let scorer =
        Scorer { features: settings.named_exprs("features")?, file: weights_file(settings)? };
    let gives = |yaml: &Yaml| {
        GIVES
            .iter()
            .position(|it| yaml.text().is_ok_and(|own| own == *it))
            .ok_or_else(|| yaml.expected("`scores` or `weights`"))
    };
    let gives_weights = settings.get("gives", gives)? == Some(1);
    // A param may switch training off, so that the rows are only scored, one shard at a time.
    let trains = settings.get("train", Yaml::flag)? != Some(false);
    let label = trains.then(|| settings.raw("label")).flatten().filter(|it| !it.is_null());
    let label = label.map(|it| settings.compile(it)).transpose()?;
    if gives_weights {
        settings.declare(WEIGHTS.map(typed))?;
        settings.declare_keys(Keys::New);
    } else {
        settings.declare(SCORES.map(typed))?;
    }
    let Some(label) = label else {
        return match (&scorer.file, gives_weights) {
            (Some(_), false) => Ok(Op::Row(Box::new(scorer))),
            _ => {
                Err(settings.at.error("it needs a `label` to train on, or `weights` to score with"))
            }
        };
    };
    let penalty = |yaml: &Yaml| {
        yaml.number()
            .ok()
            .filter(|it| *it > 0.0 && *it < 1e9)
            .ok_or_else(|| yaml.expected("a number above 0"))
    };
    let training = training::Settings {
        penalty: settings.get("penalty", penalty)?.unwrap_or(1.0) as f32,
        min_groups: settings.get("min_groups", Yaml::positive)?.unwrap_or(2),
    };
    let folds = |yaml: &Yaml| {
        let count = yaml.count().ok().filter(|it| (2..=MAX_FOLDS).contains(it) && !gives_weights);
        count.ok_or_else(|| {
            yaml.expected(&format!("a number from 2 to {MAX_FOLDS}, in a node that gives scores"))
        })
    };
    let folds = settings.get("folds", folds)?.unwrap_or(1);
    let (weight, group) = (settings.expr("weight")?, settings.expr("group")?);
    Ok(Op::Table(Box::new(Trainer {
        scorer,
        label,
        weight,
        group,
        settings: training,
        folds,
        gives_weights,
    })))
}

impl Scorer {
    fn features(&self, row: &Row) -> Result<Features, String> {
        let mut found = Features::new();
        self.features
            .iter()
            .try_for_each(|(name, it)| features::add(name, &it.eval(row)?, &mut found))?;
        Ok(found)
    }

    fn weights(&self) -> Result<Option<&Weights>> {
        let Some(WeightsFile { name, text, parsed }) = &self.file else { return Ok(None) };
        let unreadable = |cause| {
            Error::usage(format!("cannot use {name}: {cause}"))
                .hint("export a `fit` node that has `gives: weights` as JSONL")
        };
        parsed.get_or_init(|| Weights::read(text)).as_ref().map(Some).map_err(unreadable)
    }
}

fn scores(weights: &Weights, features: &Features, is_trained_on: bool) -> Vec<Value> {
    let mut columns = weights.judge(features);
    columns.push(is_trained_on.into());
    columns
}

impl RowOp for Scorer {
    fn answer(&self, rows: &[Vec<Value>], _: &Cx) -> Result<Answers> {
        let Some(weights) = self.weights()? else { return Ok(Answers::default()) };
        Ok(rows
            .iter()
            .map(|row| self.features(row).map(|it| scores(weights, &it, false)))
            .collect())
    }
}

/// A row's label, which is empty if it has none, and its group, weight and features.
fn read<'a>(mut summary: Summary<'a>) -> Result<(&'a str, &'a str, f32, Features)> {
    let number = |it: &mut Summary<'_>| {
        it.bytes().map(|it| f32::from_le_bytes(it.try_into().unwrap_or_default()))
    };
    let (label, group, weight) = (summary.text()?, summary.text()?, number(&mut summary)?);
    let features =
        (0..summary.count()?).map(|_| Ok((summary.text()?.into(), number(&mut summary)?)));
    Ok((label, group, weight, features.collect::<Result<_>>()?))
}

impl Trainer {
    fn summarize(&self, key: &Text, row: &Row, summary: &mut Encoder) -> Result<(), String> {
        let (label, features) = (self.label.eval(row)?, self.scorer.features(row)?);
        let group =
            self.group.as_ref().map_or(Ok(key.clone()), |it| it.eval(row).map(|it| it.to_key()))?;
        let weight = self
            .weight
            .as_ref()
            .filter(|_| !label.is_null() || self.scorer.file.is_some())
            .map_or(Ok(Value::Int(1)), |it| it.eval(row))?;
        let weight = weight
            .as_f64()
            .filter(|it| (0.0..1e9).contains(it))
            .ok_or_else(|| format!("`weight` gave {}, and not a number from 0", weight.quoted()))?;
        summary
            .bytes(if label.is_null() { String::new() } else { label.to_string() })
            .bytes(&*group)
            .bytes((weight as f32).to_le_bytes());
        features.iter().fold(summary.count(features.len()), |all, (name, it)| {
            all.bytes(name).bytes(it.to_le_bytes())
        });
        Ok(())
    }

    fn fold_of(&self, group: &str) -> usize {
        (Digest::of(group).number() % self.folds as u64) as usize
    }

    /// The model that scores `fold`. With folds, it is `None` if the others have too few labels.
    fn train(&self, summaries: &Summaries<'_>, fold: usize) -> Result<Option<Weights>> {
        let mut examples = Examples::default();
        summaries.each(|_, summary| {
            let (label, group, weight, features) = read(summary)?;
            let counts = !label.is_empty() || self.scorer.file.is_some() && weight > 0.0;
            if counts && (self.folds == 1 || self.fold_of(group) != fold) {
                examples.add(&features, label, weight, group, &self.settings);
            }
            Ok(())
        })?;
        let earlier = self.scorer.weights()?;
        let is_possible = self.folds == 1 || earlier.is_some() || examples.has_several_labels();
        is_possible.then(|| examples.train(earlier, &self.settings)).transpose()
    }
}

impl TableOp for Trainer {
    fn run(&self, input: &Input<'_>, out: &mut Output<'_>) -> Result<()> {
        let summaries =
            Summaries::new(input, OVER, |key, row, summary| self.summarize(key, row, summary));
        let models: Vec<_> =
            (0..self.folds).map(|it| self.train(&summaries, it)).collect::<Result<_>>()?;
        if self.gives_weights {
            if models.iter().flatten().all(|it| it.by_feature.keys().all(|name| name == BIAS)) {
                let groups = self.settings.min_groups;
                let cause = format!("no feature is in {groups} groups, so nothing was learnt");
                return Err(Error::failed(cause)
                    .hint("add rows of more groups, or lower what sets `min_groups`"));
            }
            return models.iter().flatten().flat_map(Weights::lines).try_for_each(
                |(feature, label, weight)| {
                    let key = serde_json::json!([feature, label]).to_string();
                    out.row(
                        key.into(),
                        Outcome::Row(vec![feature.into(), label.into(), weight.into()]),
                    )
                },
            );
        }
        let described =
            models.iter().map(|it| it.as_ref().map(|it| (&it.labels, Vec::from_iter(it.lines()))));
        let digest = Digest::of(format!("{:?}", Vec::from_iter(described)));
        let mut dependencies = Dependencies::of(&summaries)?;
        summaries.each(|at, _| {
            dependencies.add(at, digest.0);
            Ok(())
        })?;
        out.answer(dependencies.stale_shards()?, |_, summary| {
            let (label, group, _, features) = read(summary)?;
            let is_trained_on = self.folds == 1 && !label.is_empty();
            Ok(match &models[self.fold_of(group)] {
                Some(weights) => Outcome::Row(scores(weights, &features, is_trained_on)),
                None => Outcome::Filtered("the other folds have fewer than two labels".into()),
            })
        })
    }
}
