//! A trained model: a weight for each feature and label.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use serde::Deserialize;

use super::features::Features;
use oraclebuild_core::table::Value;

/// The feature that every row has.
pub const BIAS: &str = "(bias)";
/// With only these two labels, the first has no weights of its own.
pub const BINARY: [&str; 2] = ["false", "true"];
const REASONS: usize = 8;
const LEAST_REASON: f32 = 0.05;

pub struct Weights {
    pub labels: Vec<String>,
    /// One weight for each label.
    pub by_feature: HashMap<String, Vec<f32>>,
}

#[derive(Deserialize)]
struct Line {
    feature: String,
    label: String,
    weight: f32,
}

/// Turns the labels' sums into probabilities.
pub fn softmax(sums: &mut [f32]) {
    let most = sums.iter().copied().fold(f32::MIN, f32::max);
    sums.iter_mut().for_each(|it| *it = (*it - most).exp());
    let all: f32 = sums.iter().sum();
    sums.iter_mut().for_each(|it| *it /= all);
}

pub fn rounded(number: f32, digits: i32) -> f64 {
    (f64::from(number) * 10_f64.powi(digits)).round() / 10_f64.powi(digits) + 0.0
}

/// The labels in order. `true` alone implies `false`.
pub fn labels_of<'a>(seen: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut labels: BTreeSet<&str> = seen.collect();
    if labels.iter().all(|it| BINARY.contains(it)) {
        labels.extend(BINARY);
    }
    labels.into_iter().map(String::from).collect()
}

impl Weights {
    /// Reads JSON lines with the fields of `lines`.
    pub fn read(text: &str) -> Result<Self, String> {
        let numbered = text.lines().zip(1..).filter(|it| !it.0.trim().is_empty());
        let parse = |(text, number): (&str, usize)| match serde_json::from_str::<Line>(text) {
            Ok(line) if line.weight.abs() <= 1e6 => Ok(line),
            Ok(_) => Err(format!("the weight on line {number} is over a million")),
            Err(cause) => Err(format!("line {number} is no weight: {cause}")),
        };
        let lines = numbered.map(parse).collect::<Result<Vec<_>, _>>()?;
        let (labels, mut by_feature) =
            (labels_of(lines.iter().map(|it| &*it.label)), HashMap::default());
        for Line { feature, label, weight } in lines {
            let weights = by_feature.entry(feature).or_insert_with(|| vec![0.0; labels.len()]);
            weights[labels.partition_point(|it| *it < label)] = weight;
        }
        if by_feature.is_empty() {
            Err("it has no weights".into())
        } else {
            Ok(Self { labels, by_feature })
        }
    }

    /// Each feature, label and weight that is not zero, in order.
    pub fn lines(&self) -> impl Iterator<Item = (&str, &str, f64)> {
        BTreeMap::from_iter(&self.by_feature).into_iter().flat_map(|(feature, weights)| {
            let each = self.labels.iter().zip(weights).filter(|it| *it.1 != 0.0);
            each.map(|(label, weight)| (&**feature, &**label, rounded(*weight, 2)))
        })
    }

    pub fn is_binary(&self) -> bool {
        self.labels == BINARY
    }

    /// The columns `label`, `score` and `reasons`.
    pub fn judge(&self, features: &Features) -> Vec<Value> {
        let known = features
            .iter()
            .filter_map(|(name, value)| Some((name, value, self.by_feature.get(name)?)));
        let known: Vec<_> = known.collect();
        let mut chances =
            self.by_feature.get(BIAS).cloned().unwrap_or(vec![0.0; self.labels.len()]);
        for (_, value, weights) in &known {
            chances.iter_mut().zip(*weights).for_each(|(sum, weight)| *sum += *value * weight);
        }
        softmax(&mut chances);
        let best = (0..chances.len())
            .rev()
            .max_by(|a, b| chances[*a].total_cmp(&chances[*b]))
            .unwrap_or_default();
        let told = if self.is_binary() { 1 } else { best };
        let mut reasons: Vec<_> =
            known.iter().map(|(name, value, weights)| (*name, *value * weights[told])).collect();
        reasons.retain(|it| it.1.abs() >= LEAST_REASON);
        reasons.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
        let reason = |(name, weight): &(&String, f32)| {
            Value::map([("feature", name.as_str().into()), ("weight", rounded(*weight, 2).into())])
        };
        vec![
            self.labels[best].as_str().into(),
            rounded(chances[told], 5).into(),
            Value::list(reasons.iter().take(REASONS).map(reason)),
        ]
    }
}
