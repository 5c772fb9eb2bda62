//! Finds the texts that hold much of one of a benchmark's. A short question within a long text makes
//! the two little alike, so this counts runs of words exactly.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::minhash::{shingles, words};
use oraclebuild_core::table::Text;

/// A run that more of the benchmark's rows have is its boilerplate, and is not counted.
const MAX_ROWS_OF_A_RUN: usize = 20;
/// Fewer words are a common phrase, and count only as the whole of a text.
const MIN_WORDS_WITHIN: usize = 3;

pub struct Benchmark {
    length: usize,
    /// Each row's key, and how many runs it has that count.
    rows: Vec<(Text, usize)>,
    by_run: HashMap<u64, Vec<u32>>,
    /// The rows that are too short to hold a run, or have only boilerplate, by all their words.
    by_whole: HashMap<u64, u32>,
}

fn whole(words: &[u64]) -> Option<u64> {
    shingles(words, usize::MAX).next()
}

impl Benchmark {
    pub fn new(texts: Vec<(Text, Text)>, length: usize) -> Self {
        let mut found = Self {
            length,
            rows: Vec::new(),
            by_run: HashMap::default(),
            by_whole: HashMap::default(),
        };
        for (key, text) in texts {
            let (words, row) = (words(&text), found.rows.len() as u32);
            if whole(&words).is_some_and(|it| *found.by_whole.entry(it).or_insert(row) == row) {
                let runs =
                    BTreeSet::from_iter(shingles(&words, length).filter(|_| words.len() >= length));
                runs.into_iter().for_each(|it| found.by_run.entry(it).or_default().push(row));
                found.rows.push((key, 0));
            }
        }
        found.by_run.retain(|_, rows| rows.len() <= MAX_ROWS_OF_A_RUN);
        found.by_run.values().flatten().for_each(|row| found.rows[*row as usize].1 += 1);
        found
    }

    /// The key of the first row of which the text has at least this share.
    pub fn overlapped_by(&self, text: &str, share: f64) -> Option<&Text> {
        let words = words(text);
        let runs = BTreeSet::from_iter(
            shingles(&words, self.length).filter(|it| self.by_run.contains_key(it)),
        );
        let mut hits = Vec::from_iter(runs.iter().flat_map(|it| &self.by_run[it]));
        hits.sort_unstable();
        let is_enough =
            |hits: &&[&u32]| hits.len() as f64 >= share * self.rows[*hits[0] as usize].1 as f64;
        let short = (MIN_WORDS_WITHIN..self.length).flat_map(|length| shingles(&words, length));
        let row = whole(&words).into_iter().chain(short).find_map(|it| self.by_whole.get(&it));
        let row = row.or_else(|| hits.chunk_by(|a, b| a == b).find(is_enough).map(|it| it[0]));
        row.map(|it| &self.rows[*it as usize].0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_question_is_found_within_a_long_text_and_boilerplate_is_not() {
        let lead = "Answer the following question with a single number";
        let question =
            |n: usize| format!("{lead}: how many a{n} do b{n} and c{n} have left on day{n}?");
        let rows = (0..30).map(|n| (n.to_string(), question(n))).chain([
            ("short".into(), "Why not?".into()),
            ("play".into(), "Who wrote Hamlet?".into()),
        ]);
        let benchmark = Benchmark::new(rows.map(|it| (it.0.into(), it.1.into())).collect(), 5);
        let found = |text: &str| benchmark.overlapped_by(text, 0.5).map(|it| it.to_string());
        let filler = "Other words come first. ".repeat(50);
        assert_eq!(
            found(&format!("{filler} How many A7 do b7 and c7 have left on day7? {filler}"))
                .unwrap(),
            "7"
        );
        assert_eq!(found("why not").unwrap(), "short");
        assert_eq!(found("So who wrote Hamlet? Shakespeare did.").unwrap(), "play");
        assert_eq!(
            [found(&question(99)), found("I asked why not do so"), found("")],
            [None, None, None]
        );
    }
}
