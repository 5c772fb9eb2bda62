//! SZZ: finds the commit that introduced the flaw that a given commit fixes. It is a heuristic.
//! docs/how-to/attribution.md describes the method.

mod code;
mod effort;
mod named;
mod origin;
mod ranking;
mod search;
mod signature;
mod suspects;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use super::blame::{Ancestry, Blame, Written};
use super::objects::{Fault, Id, Objects};
use effort::Effort;
use origin::{Origin, Rewrite};
use ranking::{Candidate, Candidates, Sign};
use search::Search;
pub use signature::{Shares, Signature};
use suspects::{Suspect, suspects};

const MIN_DIGITS: usize = 7;
const DAY_SECONDS: i64 = 86_400;
const STEPS_PER_VERSION: u64 = 200_000;
/// The chance that the primary commit needs for a high confidence, and for a medium one.
const CHANCES: [f64; 2] = [0.6, 0.35];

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
    /// What chiefly points to it: `message`, `blame`, `neighbours` or `search`.
    pub evidence: String,
}

#[derive(Serialize, Deserialize)]
pub struct Attribution {
    /// Sorted with the most likely commit first.
    pub introducers: Vec<Introducer>,
    pub primary: Option<Primary>,
    pub is_partial: bool,
    /// Each candidate's id, chance and signs, the likeliest first.
    pub candidates: Vec<(String, f64, BTreeMap<String, f64>)>,
}

pub struct Options {
    /// The first digits of commits to see through.
    pub ignored: BTreeSet<String>,
    /// Whether a commit that the fix's message blames is taken to be the introducer.
    pub reads_message: bool,
    /// If not, the fix's message decides whether the flaw is one.
    pub is_vulnerability: bool,
}

#[derive(Default)]
struct Tally {
    seconds: i64,
    /// How many suspect lines the commit touched. `written` counts, by path, the lines that it
    /// wrote.
    touched: usize,
    written: BTreeMap<Vec<u8>, usize>,
}

/// Parses a list of commits to ignore: one id per line, possibly abbreviated, with `#` comments.
pub fn listed_commits(text: &str) -> BTreeSet<String> {
    let lines = text.trim_start_matches('\u{feff}').lines();
    lines
        .filter_map(|it| Some(it.split('#').next()?.trim().to_lowercase()))
        .filter(|it| it.len() >= MIN_DIGITS)
        .collect()
}

fn is_listed(commit: &Id, listed: &BTreeSet<String>) -> bool {
    let id = commit.to_string();
    (MIN_DIGITS..=id.len()).any(|digits| listed.contains(&id[..digits]))
}

impl Ancestry {
    /// Follows each suspect back to the commit that wrote it. The tallies are of the changed lines
    /// or, if the fix only adds, of their neighbours.
    fn trace(
        &self,
        suspects: &[Suspect],
        ignored: &BTreeSet<String>,
        effort: &mut Effort,
        objects: &mut Objects,
    ) -> Result<(BTreeMap<Id, Tally>, Candidates), Fault> {
        let (mut blame, mut tallies) = (Blame::new(self), BTreeMap::<Id, Tally>::new());
        for in_file in suspects.chunk_by(|a, b| a.file.path == b.file.path) {
            // A line's flag says that no commit on its way has changed its tokens yet.
            let lines = in_file.iter().map(|it| (it.line, (it, true)));
            blame.add(in_file[0].file.clone(), lines.collect(), objects)?;
        }
        let sums = [false, true].map(|kind| {
            suspects.iter().filter(|it| it.is_neighbour == kind).map(|it| it.weight).sum::<f64>()
        });
        let mut candidates = Candidates::default();
        while effort.spend(STEPS_PER_VERSION) || tallies.is_empty() {
            let Some(Written { version, earlier, lines }) = blame.next(objects)? else { break };
            if lines.is_empty() {
                continue;
            }
            let mut rewrite = Rewrite::of(&version, earlier.first(), self, effort, objects)?;
            let is_ignored = is_listed(&version.commit.id, ignored);
            for (line, (suspect, is_untouched)) in lines {
                let origin = rewrite
                    .as_mut()
                    .map(|it| it.origin((line, suspect), is_ignored, self, effort, objects));
                let origin = origin.transpose()?.flatten().filter(|_| effort.spend(0_u64));
                let is_same = is_ignored || origin.as_ref().is_some_and(|it| it.is_same);
                let kind = usize::from(suspect.is_neighbour);
                let share = if is_same { 0.0 } else { suspect.weight / sums[kind] };
                match (is_untouched, &origin) {
                    (true, _) => candidates.add(
                        &version,
                        [Sign::Touched, Sign::TouchedNeighbour][kind],
                        share,
                    ),
                    (false, Some(_)) => candidates.add(&version, Sign::Reworded, share),
                    (false, None) => {}
                }
                if origin.is_none() {
                    // New code introduces more flaws than reworked code, so it gets more weight.
                    let reworked = rewrite.as_ref().map_or(0.0, Rewrite::share_reworked);
                    candidates.add(
                        &version,
                        [Sign::Wrote, Sign::WroteNeighbour][kind],
                        share * (1.0 - reworked / 2.0),
                    );
                }
                if suspect.is_neighbour == suspects[0].is_neighbour {
                    let tally = tallies.entry(version.commit.id).or_default();
                    (tally.seconds, tally.touched) = (version.commit.seconds, tally.touched + 1);
                    if origin.is_none() && !is_ignored {
                        *tally.written.entry(version.path.to_vec()).or_default() += 1;
                    }
                }
                if let Some(Origin { file, line, .. }) = origin {
                    blame.add(file, vec![(line, (suspect, is_untouched && is_same))], objects)?;
                }
            }
        }
        Ok((tallies, candidates))
    }

    pub fn attribute(
        &self,
        fix: Id,
        Options { ignored, reads_message, is_vulnerability }: &Options,
        objects: &mut Objects,
    ) -> Result<Attribution, Fault> {
        let mut effort = Effort::default();
        let (suspects, edits) = suspects(fix, self, &mut effort, objects)?;
        let (tallies, mut candidates) = self.trace(&suspects, ignored, &mut effort, objects)?;
        let message = objects.commit(&fix)?.message();
        let subject = message.lines().next().unwrap_or_default();
        for edit in &edits {
            let mut search =
                Search { ancestry: self, effort: &mut effort, objects, names: HashMap::new() };
            search.add_file(edit, subject, 1.0 / edits.len() as f64, &mut candidates)?;
        }
        // A commit that only laid out or moved the lines may still be the first with their names.
        let is_cosmetic = |id: &Id, it: &Candidate| {
            tallies.contains_key(id)
                && !it.signs.keys().any(|it| *it <= Sign::Reworded || *it == Sign::Restored)
        };
        candidates.0.retain(|id, it| !is_listed(id, ignored) && !is_cosmetic(id, it));
        let (ranked, fixed) =
            (candidates.ranked(&fix, *is_vulnerability, objects)?, self.node(fix, objects)?);
        let named = if *reads_message { self.named_by(fixed.clone(), objects)? } else { None };
        let named = named.filter(|it| !is_listed(&it.id, ignored));

        let best = named
            .as_ref()
            .map(|it| (it.id, it.seconds))
            .or(ranked.first().map(|it| (it.id, it.seconds)));
        let mut primary = None;
        if let Some((id, seconds)) = best {
            let (candidate, tally) = (ranked.iter().find(|it| it.id == id), tallies.get(&id));
            let has = |signs: [Sign; 2]| {
                candidate.is_some_and(|it| signs.iter().any(|sign| it.signs.contains_key(sign)))
            };
            let evidence = match () {
                () if named.is_some() => "message",
                () if has([Sign::Wrote, Sign::Touched]) => "blame",
                () if has([Sign::WroteNeighbour, Sign::TouchedNeighbour]) => "neighbours",
                () => "search",
            };
            let confidence = match candidate.map_or(0.0, |it| it.chance) {
                _ if named.is_some() => "high",
                _ if suspects[0].is_neighbour => "low",
                chance if chance >= CHANCES[0] && !effort.is_cut => "high",
                chance if chance >= CHANCES[1] => "medium",
                _ => "low",
            };
            let most_written = tally.and_then(|it| it.written.iter().rev().max_by_key(|it| it.1));
            let path = most_written
                .map(|it| &it.0[..])
                .or(candidate.or(ranked.first()).map(|it| &*it.path));
            let author = objects.commit(&id)?.person("author");
            primary = Some(Primary {
                commit: id.to_string(),
                name: author.name,
                email: author.email,
                path: String::from_utf8_lossy(path.unwrap_or_default()).into(),
                days_lived: fixed.seconds.saturating_sub(seconds).max(0) / DAY_SECONDS,
                confidence: confidence.into(),
                evidence: evidence.into(),
            });
        }
        Ok(Attribution {
            introducers: introducers(tallies, best.map(|it| it.0), &ranked),
            candidates: ranked
                .iter()
                .map(|it| (it.id.to_string(), it.chance, it.features.clone()))
                .collect(),
            primary,
            is_partial: effort.is_cut,
        })
    }
}

/// The primary commit, then the others that wrote suspect lines, then those that were passed.
fn introducers(
    mut tallies: BTreeMap<Id, Tally>,
    primary: Option<Id>,
    ranked: &[Candidate],
) -> Vec<Introducer> {
    primary.into_iter().for_each(|it| _ = tallies.entry(it).or_default());
    let mut tallies = Vec::from_iter(tallies);
    tallies.sort_by_cached_key(|(id, tally)| {
        let place = ranked.iter().position(|it| it.id == *id).filter(|_| !tally.written.is_empty());
        (Some(*id) != primary, place.unwrap_or(usize::MAX), tally.seconds)
    });
    let introducer = |(id, tally): (Id, Tally)| {
        let lines =
            if tally.written.is_empty() { tally.touched } else { tally.written.values().sum() };
        Introducer {
            commit: id.to_string(),
            lines,
            cosmetic: tally.written.is_empty() && Some(id) != primary,
        }
    };
    tallies.into_iter().map(introducer).collect()
}
