//! SZZ: finds the commit that introduced the flaw that a given commit fixes. It is a heuristic.
//! docs/attribution.md describes the method, and docs/measurements.md gives its accuracy.

mod code;
mod effort;
mod origin;
mod suspects;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::blame::{Ancestry, Blame, Version};
use super::objects::{Fault, Id, Objects};
use effort::Effort;
use origin::Rewrite;
use suspects::{Suspect, suspects};

const MIN_DIGITS: usize = 7;
const DAY_SECONDS: f64 = 86_400.0;
const STEPS_PER_VERSION: u64 = 200_000;
/// The share of the votes that the primary commit needs for high confidence.
const CLEAR_MAJORITY: f64 = 0.75;

#[derive(Serialize, Deserialize)]
pub struct Introducer {
    pub commit: String,
    pub lines: usize,
    /// Whether the commit touched the lines without changing their meaning, or is on the ignore
    /// list.
    pub cosmetic: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Primary {
    pub commit: String,
    pub name: String,
    pub email: String,
    /// The file in which the commit wrote most of the suspect lines.
    pub path: String,
    pub days_lived: i64,
    pub confidence: String,
}

#[derive(Serialize, Deserialize)]
pub struct Attribution {
    /// Sorted with the most likely commit first.
    pub introducers: Vec<Introducer>,
    pub primary: Option<Primary>,
    pub is_partial: bool,
}

#[derive(Default)]
struct Tally {
    seconds: i64,
    /// How many suspect lines the commit touched. `written` counts, by path, the lines that it
    /// wrote.
    touched: usize,
    written: BTreeMap<Vec<u8>, usize>,
    votes: f64,
}

/// Parses a list of commits to ignore: one id per line, possibly abbreviated, with `#` comments.
pub fn listed_commits(text: &str) -> BTreeSet<String> {
    let lines = text.trim_start_matches('\u{feff}').lines();
    lines
        .filter_map(|it| Some(it.split('#').next()?.trim().to_lowercase()))
        .filter(|it| it.len() >= MIN_DIGITS)
        .collect()
}

impl Ancestry {
    fn trace(
        &self,
        suspects: &[Suspect],
        ignored: &BTreeSet<String>,
        effort: &mut Effort,
        objects: &mut Objects,
    ) -> Result<BTreeMap<Id, Tally>, Fault> {
        let (mut blame, mut tallies) = (Blame::new(self), BTreeMap::<Id, Tally>::new());
        for in_file in suspects.chunk_by(|a, b| a.file.path == b.file.path) {
            blame.add(
                in_file[0].file.clone(),
                in_file.iter().map(|it| (it.line, it)).collect(),
                objects,
            )?;
        }
        while effort.spend(STEPS_PER_VERSION) || tallies.is_empty() {
            let Some(written) = blame.next(objects)? else { break };
            if written.lines.is_empty() {
                continue;
            }
            let Version { commit, path, .. } = &written.version;
            let mut rewrite =
                Rewrite::of(&written.version, written.earlier.first(), self, effort, objects)?;
            let tally = tallies.entry(commit.id).or_default();
            (tally.seconds, tally.touched) = (commit.seconds, tally.touched + written.lines.len());
            let id = commit.id.to_string();
            let is_ignored = (MIN_DIGITS..=id.len()).any(|digits| ignored.contains(&id[..digits]));
            for &(line, suspect) in &written.lines {
                let origin = rewrite
                    .as_mut()
                    .map(|it| it.origin((line, suspect), is_ignored, self, effort, objects));
                match origin.transpose()?.flatten().filter(|_| effort.spend(0_u64)) {
                    Some((version, line)) => blame.add(version, vec![(line, suspect)], objects)?,
                    None if is_ignored => {}
                    None => {
                        *tally.written.entry(path.to_vec()).or_default() += 1;
                        // New code introduces more flaws than reworked code, so it gets more
                        // weight.
                        let reworked = rewrite.as_ref().map_or(0.0, Rewrite::share_reworked);
                        tally.votes += suspect.weight * (1.0 - reworked / 2.0);
                    }
                }
            }
        }
        Ok(tallies)
    }

    pub fn attribute(
        &self,
        fix: Id,
        ignored: &BTreeSet<String>,
        objects: &mut Objects,
    ) -> Result<Attribution, Fault> {
        let mut effort = Effort::default();
        let suspects = suspects(fix, self, &mut effort, objects)?;
        let mut tallies: Vec<_> =
            self.trace(&suspects, ignored, &mut effort, objects)?.into_iter().collect();
        let fixed = self.node(fix, objects)?.seconds;
        let days = |tally: &Tally| fixed.saturating_sub(tally.seconds).max(0) as f64 / DAY_SECONDS;
        // Most regressions are found within weeks, so recent commits get more weight.
        tallies
            .iter_mut()
            .for_each(|(_, it)| it.votes *= 1.0 + 1.0 / (1.0 + days(it) / 30.0).powi(2));
        tallies
            .sort_by(|(_, a), (_, b)| b.votes.total_cmp(&a.votes).then(a.seconds.cmp(&b.seconds)));

        let mut primary = None;
        if let Some((id, tally)) = tallies.first().filter(|it| it.1.votes > 0.0) {
            let share = tally.votes / tallies.iter().map(|it| it.1.votes).sum::<f64>();
            let confidence = match suspects.iter().any(|it| it.is_neighbour) {
                true => "low",
                false if share >= CLEAR_MAJORITY && !effort.is_cut => "high",
                false => "medium",
            };
            let author = objects.commit(id)?.person("author");
            let path = tally.written.iter().rev().max_by_key(|it| it.1).map_or(&[][..], |it| it.0);
            primary = Some(Primary {
                commit: id.to_string(),
                name: author.name,
                email: author.email,
                path: String::from_utf8_lossy(path).into(),
                days_lived: days(tally) as i64,
                confidence: confidence.into(),
            });
        }
        let introducer = |(id, tally): &(Id, Tally)| {
            let cosmetic = tally.written.is_empty();
            let lines = if cosmetic { tally.touched } else { tally.written.values().sum() };
            Introducer { commit: id.to_string(), lines, cosmetic }
        };
        Ok(Attribution {
            introducers: tallies.iter().map(introducer).collect(),
            primary,
            is_partial: effort.is_cut,
        })
    }
}
