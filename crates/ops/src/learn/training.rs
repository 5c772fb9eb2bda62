//! Trains a logistic regression. Each step sees all the rows in one order on one thread, so the same
//! rows give the same weights.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::features::Features;
use super::weights::{BIAS, BINARY, Weights, labels_of, rounded, softmax};
use oraclebuild_core::error::{Error, Result};
use oraclebuild_engine::stop_if_interrupted;

const STEPS: i32 = 200;
const RATE: f32 = 0.15;
const MAX_LABELS: usize = 200;
/// Smaller weights are dropped, which keeps a model's file small.
const LEAST_WEIGHT: f32 = 0.04;

pub struct Settings {
    /// How strongly weights are pulled towards zero, or towards those of the earlier model.
    pub penalty: f32,
    /// A feature is used only if rows of so many groups have it.
    pub min_groups: usize,
}

struct Example {
    features: Box<[(u32, f32)]>,
    /// `None` for a row that is only to keep the scores that the earlier model gives it.
    label: Option<u32>,
    weight: f32,
}

/// Numbers texts in the order in which they are first seen.
#[derive(Default)]
struct Numbering(HashMap<String, u32>);

impl Numbering {
    fn of(&mut self, text: &str) -> u32 {
        let next = self.0.len() as u32;
        self.0.get(text).copied().unwrap_or_else(|| *self.0.entry(text.into()).or_insert(next))
    }
}

#[derive(Default)]
pub struct Examples {
    rows: Vec<Example>,
    features: Numbering,
    labels: Numbering,
    groups: Numbering,
    /// The first few groups that have each feature.
    seen_in: Vec<BTreeSet<u32>>,
}

impl Examples {
    pub fn add(
        &mut self,
        features: &Features,
        label: &str,
        weight: f32,
        group: &str,
        settings: &Settings,
    ) {
        let group = self.groups.of(group);
        let named = features.iter().map(|it| (&*it.0, it.1)).chain([(BIAS, 1.0)]);
        let features: Box<[_]> =
            named.map(|(name, value)| (self.features.of(name), value)).collect();
        self.seen_in.resize(self.features.0.len(), BTreeSet::new());
        for (feature, _) in &features {
            let groups = &mut self.seen_in[*feature as usize];
            groups.extend((groups.len() < settings.min_groups).then_some(group));
        }
        self.rows.push(Example {
            features,
            label: (!label.is_empty()).then(|| self.labels.of(label)),
            weight,
        });
    }

    pub fn has_several_labels(&self) -> bool {
        self.labels.0.len() > 1
    }

    /// With `earlier` weights, the rows only adjust those.
    pub fn train(mut self, earlier: Option<&Weights>, settings: &Settings) -> Result<Weights> {
        let earlier_labels = earlier.iter().flat_map(|it| &it.labels);
        let labels = labels_of(self.labels.0.keys().chain(earlier_labels).map(String::as_str));
        if labels.len() > MAX_LABELS {
            let cause =
                format!("the rows have {} labels, and {MAX_LABELS} are the most", labels.len());
            return Err(
                Error::failed(cause).hint("give `label` a class, and not a text or a number")
            );
        }
        if earlier.is_none() && !self.has_several_labels() {
            return Err(Error::failed("it needs rows of two labels or more to learn from")
                .hint("check `label`, which is null for a row that has none"));
        }
        let (count, place) =
            (labels.len(), |label: &String| labels.partition_point(|it| it < label));
        let mut by_feature = HashMap::<String, Vec<f32>>::default();
        for (earlier, (name, weights)) in
            earlier.iter().flat_map(|it| it.by_feature.iter().map(move |own| (it, own)))
        {
            let own = by_feature.entry(name.clone()).or_insert(vec![0.0; count]);
            earlier
                .labels
                .iter()
                .zip(weights)
                .for_each(|(label, weight)| own[place(label)] = *weight);
        }

        let mut names: Vec<(&String, &u32)> = self.features.0.iter().collect();
        names.retain(|(name, at)| {
            *name == BIAS
                || by_feature.contains_key(*name)
                || self.seen_in[**at as usize].len() >= settings.min_groups
        });
        names.sort();
        let kept: HashMap<u32, u32> = names.iter().map(|it| *it.1).zip(0..).collect();
        let places: HashMap<u32, u32> =
            self.labels.0.iter().map(|(label, at)| (*at, place(label) as u32)).collect();
        for row in &mut self.rows {
            row.features =
                row.features.iter().filter_map(|it| Some((*kept.get(&it.0)?, it.1))).collect();
            row.label = row.label.map(|it| places[&it]);
        }
        let start: Vec<f32> = names
            .iter()
            .flat_map(|it| by_feature.get(it.0).cloned().unwrap_or(vec![0.0; count]))
            .collect();
        // An earlier model's bias must not follow a few rows that all have one label.
        let is_free = |feature: usize| names[feature].0 == BIAS && earlier.is_none();
        let penalties: Vec<f32> = (0..start.len())
            .map(|it| if is_free(it / count) { 0.0 } else { settings.penalty })
            .collect();
        let fitted = descend(&self.rows, &start, &penalties, count, labels == BINARY)?;
        for ((name, _), weights) in names.into_iter().zip(fitted.chunks(count)) {
            let short =
                |it: &f32| if it.abs() < LEAST_WEIGHT { 0.0 } else { rounded(*it, 2) as f32 };
            by_feature.insert(name.clone(), weights.iter().map(short).collect());
        }
        Ok(Weights { labels, by_feature })
    }
}

/// Adam, with a falling rate. The weights are by feature, and then by each of `count` labels.
fn descend(
    rows: &[Example],
    start: &[f32],
    penalties: &[f32],
    count: usize,
    is_binary: bool,
) -> Result<Vec<f32>> {
    let (mut weights, mut chances) = (start.to_vec(), vec![0.0; count]);
    let [mut slopes, mut means, mut squares] = [(); 3].map(|()| vec![0.0_f32; start.len()]);
    let first = usize::from(is_binary);
    let predict = |features: &[(u32, f32)], weights: &[f32], chances: &mut [f32]| {
        chances.fill(0.0);
        for (feature, value) in features {
            (first..count)
                .for_each(|it| chances[it] += value * weights[*feature as usize * count + it]);
        }
        softmax(chances);
    };
    let mut targets = vec![0.0; rows.len() * count];
    for (row, target) in rows.iter().zip(targets.chunks_mut(count)) {
        match row.label {
            Some(label) => target[label as usize] = 1.0,
            None => predict(&row.features, start, target),
        }
    }
    for step in 1..=STEPS {
        stop_if_interrupted()?;
        (0..start.len()).for_each(|it| slopes[it] = penalties[it] * (weights[it] - start[it]));
        for (Example { features, weight, .. }, target) in rows.iter().zip(targets.chunks(count)) {
            predict(features, &weights, &mut chances);
            chances.iter_mut().zip(target).for_each(|(chance, it)| *chance -= it);
            for (feature, value) in features {
                (first..count).for_each(|it| {
                    slopes[*feature as usize * count + it] += weight * value * chances[it]
                });
            }
        }
        let rate =
            RATE * (1.0 - step as f32 / (STEPS + 1) as f32) * (1.0 - 0.99_f32.powi(step)).sqrt()
                / (1.0 - 0.9_f32.powi(step));
        for (at, slope) in slopes.iter().enumerate() {
            means[at] += 0.1 * (slope - means[at]);
            squares[at] += 0.01 * (slope * slope - squares[at]);
            weights[at] -= rate * means[at] / (squares[at].sqrt() + 1e-6);
        }
    }
    Ok(weights)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn trained(
        rows: &[(&str, &str, usize)],
        earlier: Option<&Weights>,
        min_groups: usize,
    ) -> Result<Weights> {
        let (mut examples, settings) =
            (Examples::default(), Settings { penalty: 0.01, min_groups });
        for (feature, label, copies) in rows {
            (0..*copies).for_each(|it| {
                examples.add(
                    &vec![((*feature).into(), 1.0)],
                    label,
                    1.0,
                    &it.to_string(),
                    &settings,
                )
            });
        }
        examples.train(earlier, &settings)
    }

    fn score(weights: &Weights, feature: &str) -> f64 {
        weights.judge(&vec![(feature.into(), 1.0)])[1].as_f64().unwrap()
    }

    #[test]
    fn a_score_is_the_share_of_such_rows_that_have_the_label() {
        let rows = [
            ("a", "true", 30),
            ("a", "false", 10),
            ("b", "true", 5),
            ("b", "false", 45),
            ("rare", "true", 2),
        ];
        let weights = trained(&rows, None, 3).unwrap();
        assert!(
            (score(&weights, "a") - 0.75).abs() < 0.02 && (score(&weights, "b") - 0.1).abs() < 0.02
        );
        assert!(!weights.by_feature.contains_key("rare"));

        let held = trained(&[("b", "true", 9), ("b", "", 81)], Some(&weights), 3).unwrap();
        assert!((score(&held, "b") - 0.19).abs() < 0.02);
        let refined = trained(&[("b", "true", 9)], Some(&weights), 3).unwrap();
        assert!(score(&refined, "b") > 0.5 && refined.by_feature["a"] == weights.by_feature["a"]);
    }

    #[test]
    fn several_labels_are_learnt_and_one_is_refused() {
        let weights = trained(&[("a", "x", 5), ("b", "y", 5), ("c", "z", 5)], None, 1).unwrap();
        assert_eq!(
            ["a", "b", "c"].map(|it| weights.judge(&vec![(it.into(), 1.0)])[0].to_string()),
            ["x", "y", "z"]
        );
        assert!(trained(&[("a", "true", 5)], None, 1).is_err());
    }
}
