//! Handles a reply that lacks its last ids. Either the model left out the last rows, or it skipped
//! an earlier row and renumbered the rest. The answers are held back until the last row has been
//! asked again, because its answer shows which of the two happened.

use std::collections::HashSet;

use serde_json::Value as Json;

use crate::keeper::Carrier;
use crate::pass::Question;

pub struct Held {
    /// Each question with its answer and its id in the request.
    pub answers: Vec<(Question, Json, usize)>,
    pub carrier: Carrier,
}

/// The words of an answer, each prefixed with its field's name. Floats, such as a confidence, are
/// left out because they vary between requests.
fn words(answer: &Json) -> HashSet<String> {
    let field = |(name, value): (&String, &Json)| {
        let text = value.to_string().to_lowercase();
        let words = text.split(|it: char| !it.is_alphanumeric()).filter(|it| !it.is_empty());
        words.map(|word| format!("{name} {word}")).collect::<Vec<_>>()
    };
    answer.as_object().into_iter().flatten().filter(|it| !it.1.is_f64()).flat_map(field).collect()
}

impl Held {
    /// Whether the rows seem to have been renumbered. In that case the last held answer belongs to
    /// the last row, so it resembles `last_rows_answer` more than the other held answers do, or
    /// matches it exactly while some others do not.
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
