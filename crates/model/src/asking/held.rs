//! A reply that stops short. Either the model left out the last rows, or it skipped an earlier one
//! and renumbered the rest. The answers are held until the last row's own answer tells which.

use std::collections::HashSet;

use serde_json::Value as Json;

use crate::keeper::Carrier;
use crate::pass::Question;

pub struct Held {
    /// Each with its id in the request.
    pub answers: Vec<(Question, Json, usize)>,
    pub carrier: Carrier,
}

/// Fractions, such as a confidence, differ from one asking to the next and are left out.
fn words(answer: &Json) -> HashSet<String> {
    let field = |(name, value): (&String, &Json)| {
        let text = value.to_string().to_lowercase();
        let words = text.split(|it: char| !it.is_alphanumeric()).filter(|it| !it.is_empty());
        words.map(|word| format!("{name} {word}")).collect::<Vec<_>>()
    };
    answer.as_object().into_iter().flatten().filter(|it| !it.1.is_f64()).flat_map(field).collect()
}

impl Held {
    /// If the rows were renumbered, the last answer given was the last row's, and so resembles
    /// that row's own answer more than the others do, or equals it while some do not.
    pub fn have_moved(&self, last_rows_answer: &Json) -> bool {
        let own = words(last_rows_answer);
        let likeness = |(_, answer, _): &(Question, Json, usize)| {
            let other = words(answer);
            own.intersection(&other).count() as f64 / own.union(&other).count().max(1) as f64
        };
        match &self.answers.iter().map(likeness).collect::<Vec<_>>()[..] {
            [only] => *only >= 0.5,
            [others @ .., last] => {
                others.iter().all(|it| it < last)
                    || *last == 1.0 && others.iter().any(|it| it < last)
            }
            [] => false,
        }
    }
}
