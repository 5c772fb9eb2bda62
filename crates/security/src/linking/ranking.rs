//! Ranks an advisory's candidates. Each step reads more of fewer commits: messages, then paths,
//! then diffs.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::clues::{Clues, Word};
use super::content::Diff;
use super::features::{Evidence, Feature, Rules};

use super::pool::{Candidate, Pool, by_score};
use super::project::Project;
use super::terms::{Term, Terms};
use crate::git::{Id, Message, Number, Objects, Patch};
use oraclebuild_core::error::{Result, first_chars};

const WITH_PATHS: usize = 150;
const WITH_DIFFS: usize = 24;
/// The share of changed lines that makes two commits one change, and that suffices if their
/// subjects are the same.
const SAME_CHANGE: [f64; 2] = [0.6, 0.2];
/// The commits of a merge this small are taken to be one fix.
const ONE_FIX: usize = 5;
const WORDS_SHOWN: usize = 5;
const LEAST_REASON: f64 = 0.4;
const SUBJECT_CHARS: usize = 200;

#[derive(Clone, Serialize, Deserialize)]
pub struct Link {
    pub sha: String,
    pub rank: usize,
    pub confidence: f64,
    pub evidence: Vec<String>,
    pub subject: String,
    /// The message and the start of the diff, if they were asked for.
    pub view: Option<String>,
    /// The best-ranked copy of the same change, which may be this commit.
    pub change: String,
    /// The evidence as numbers, by the names in the rules file.
    pub features: BTreeMap<String, f64>,
}

pub struct Ranking<'a> {
    pub project: &'a Project,
    pub rules: &'a Rules,
    pub clues: &'a Clues,
    /// Where a candidate's message and its diff are each cut. With 0 it gets no view.
    pub view_chars: usize,
    /// Fetches what a partial clone lacks of these commits: their trees, and their files if `true`.
    pub fetch: &'a dyn Fn(&[Id], bool) -> Result<()>,
}

/// The weight of the advisory's words that `terms` has, and the weightiest of them.
fn shared<'a>(
    words: impl Iterator<Item = (&'a Term, &'a Word, f64)>,
    terms: &Terms,
) -> (f64, String) {
    let mut found: Vec<_> = words.filter(|it| terms.has(*it.0)).collect();
    found.sort_by(|a, b| b.2.total_cmp(&a.2));
    let shown: Vec<&str> = found.iter().take(WORDS_SHOWN).map(|it| &*it.1.written).collect();
    (found.iter().map(|it| it.2).sum(), shown.join(", "))
}

/// Gives each candidate its share of the best value of a feature.
fn compare(candidates: &mut [Candidate], feature: Feature, lead: Feature) {
    let best = candidates.iter().map(|it| it.evidence.value(feature)).fold(0.1, f64::max);
    for Candidate { evidence, .. } in candidates {
        let (value, detail) = evidence.0.get(&feature).cloned().unwrap_or_default();
        evidence.add(lead, (value / best).powi(2), &detail);
    }
}

impl Ranking<'_> {
    /// The best `count` candidates.
    pub fn links(&self, count: usize, objects: &mut Objects) -> Result<Vec<Link>> {
        let Self { project, rules, clues, .. } = *self;
        let windows = project.windows(clues, objects);
        let mut candidates = Pool::gather(project, clues, &windows, rules, objects);
        compare(&mut candidates, Feature::MessageWords, Feature::MessageLead);
        self.keep(&mut candidates, WITH_PATHS, false)?;
        self.judge_paths(&mut candidates, objects);
        self.keep(&mut candidates, WITH_DIFFS, true)?;
        self.judge_diffs(&mut candidates, objects);
        let mut changes = self.without_copies(candidates, objects);
        changes.sort_by_cached_key(|it| by_score(rules, it));
        self.listed(&changes, count, objects)
    }

    fn keep(&self, candidates: &mut Vec<Candidate>, most: usize, with_files: bool) -> Result<()> {
        candidates.sort_by_cached_key(|it| by_score(self.rules, it));
        candidates.truncate(most);
        (self.fetch)(&Vec::from_iter(candidates.iter().map(|it| self.id(it.commit))), with_files)
    }

    fn id(&self, commit: Number) -> Id {
        self.project.index.log.id(commit)
    }

    /// The advisory's words, each weighed by how rare it is in the history and among `rivals`.
    fn weighed(&self, rivals: &[&Terms]) -> Vec<(&Term, &Word, f64)> {
        let weigh = |(term, word): (&Term, &Word)| {
            let count = rivals.iter().filter(|it| it.has(*term)).count().max(1);
            word.weight * self.project.index.rarity(*term).powi(2) / (count as f64).sqrt()
        };
        self.clues.words.iter().map(|it| (it.0, it.1, weigh(it))).collect()
    }

    /// How much of the advisory is in `terms`, allowing for the lengths of both.
    fn add_likeness(
        &self,
        evidence: &mut Evidence,
        feature: Feature,
        words: &[(&Term, &Word, f64)],
        terms: &Terms,
    ) {
        let (sum, shown) = shared(words.iter().copied(), terms);
        let lengths = (terms.all().len() as f64 + 30.0) * (words.len() as f64 + 20.0);
        evidence.add(feature, (20.0 * sum / lengths.sqrt()).ln_1p(), &shown);
    }

    fn judge_paths(&self, candidates: &mut [Candidate], objects: &mut Objects) {
        let all: Vec<_> =
            candidates.iter().map(|it| self.project.paths(it.commit, objects)).collect();
        let words = self.weighed(&[]);
        for (Candidate { evidence, .. }, paths) in candidates.iter_mut().zip(all) {
            let Some(paths) = paths else { continue };
            let named = paths.sources.intersection(&self.clues.files).next();
            named.into_iter().for_each(|it| {
                evidence.add(Feature::FileNamed, (paths.sources.len() as f64).powf(-0.25), it)
            });
            let (sum, shown) = shared(words.iter().copied(), &paths.terms);
            evidence.add(
                Feature::PathWords,
                (sum / (paths.sources.len().max(1) as f64).sqrt()).ln_1p(),
                &shown,
            );
            evidence.set(Feature::NoSource, paths.sources.is_empty());
            evidence.set(Feature::Files, (paths.files as f64 / 5.0).ln_1p());
        }
    }

    fn judge_diffs(&self, candidates: &mut [Candidate], objects: &mut Objects) {
        let all: Vec<_> =
            candidates.iter().map(|it| self.project.diff(it.commit, objects)).collect();
        let parts: [fn(&Diff) -> &Terms; 4] =
            [|it| &it.source, |it| &it.tests, |it| &it.notes, |it| &it.functions];
        let [source, tests, notes, functions] = parts
            .map(|part| self.weighed(&Vec::from_iter(all.iter().flatten().map(|it| part(it)))));

        for (Candidate { evidence, .. }, diff) in candidates.iter_mut().zip(all) {
            let Some(diff) = diff else { continue };
            self.add_likeness(evidence, Feature::DiffWords, &source, &diff.source);
            self.add_likeness(evidence, Feature::TestWords, &tests, &diff.tests);
            self.add_likeness(evidence, Feature::NoteWords, &notes, &diff.notes);
            let (sum, shown) =
                shared(functions.iter().copied().filter(|it| it.1.is_code), &diff.functions);
            evidence.add(Feature::FunctionNamed, sum.ln_1p(), &shown);
            let own = diff.ids.intersection(&self.clues.ids).next();
            own.into_iter().for_each(|it| {
                evidence.add(Feature::AddsId, (diff.ids.len() as f64).powf(-0.5), it)
            });
            evidence.set(Feature::AddsOtherId, own.is_none() && !diff.ids.is_empty());
            let lines = diff.added + diff.deleted;
            evidence.set(Feature::Lines, (lines as f64 / 50.0).ln_1p());
            evidence.set(Feature::MostlyAdds, diff.added as f64 / (lines + 1) as f64);
            evidence.set(Feature::AddsChecks, diff.checks > 0);
        }
        compare(candidates, Feature::DiffWords, Feature::DiffLead);
        compare(candidates, Feature::TestWords, Feature::TestLead);
    }

    fn overlap(&self, commits: [Number; 2], objects: &mut Objects) -> f64 {
        let [one, other] = commits.map(|it| self.project.diff(it, objects));
        one.zip(other).map_or(0.0, |(one, other)| one.overlap(other))
    }

    /// Joins the candidates that make the same change under different subjects.
    fn without_copies(&self, candidates: Vec<Candidate>, objects: &mut Objects) -> Vec<Candidate> {
        let is_revert = |commit: Number, objects: &mut Objects| {
            self.project.message(commit, objects).starts_with("Revert")
        };
        let mut changes: Vec<Candidate> = Vec::new();
        for candidate in candidates {
            let same = changes.iter_mut().find(|it| {
                self.overlap([it.commit, candidate.commit], objects) >= SAME_CHANGE[0]
                    && !is_revert(it.commit, objects)
                    && !is_revert(candidate.commit, objects)
            });
            match same {
                Some(same) => {
                    same.evidence.absorb(&candidate.evidence);
                    same.copies.extend(candidate.copies);
                    if self.project.index.originality(candidate.commit)
                        < self.project.index.originality(same.commit)
                    {
                        (same.commit, same.merge) = (candidate.commit, candidate.merge);
                    }
                }
                None => changes.push(candidate),
            }
        }
        changes
    }

    /// The chance that each change is the fix or, for the best commit of a small merge, that the
    /// merge is.
    fn confidences(&self, changes: &[Candidate]) -> Vec<f64> {
        let odds: Vec<f64> =
            changes.iter().map(|it| self.rules.score(&it.evidence).min(500.0).exp()).collect();
        let all = (1.0 + odds.iter().sum::<f64>()) * (1 + self.clues.other_flaws) as f64;
        let is_small = |merge: &Number| self.project.index.brought(*merge).len() <= ONE_FIX;
        let confidence = |(at, change): (usize, &Candidate)| {
            let kin = || changes.iter().zip(&odds).filter(|it| it.0.merge == change.merge);
            let is_best = change
                .merge
                .filter(is_small)
                .and(kin().next())
                .is_some_and(|it| it.0.commit == change.commit);
            (if is_best { kin().map(|it| it.1).sum() } else { odds[at] }) / all
        };
        changes.iter().enumerate().map(confidence).collect()
    }

    fn link(
        &self,
        commit: Number,
        change: &Candidate,
        confidence: f64,
        objects: &mut Objects,
    ) -> Link {
        let (raw, mut evidence) = (self.project.message(commit, objects), change.evidence.clone());
        let Message { subject, body, .. } = Message::parse(&raw);
        let mut told = Terms::of(&raw);
        if let Some(merge) = change.merge {
            told = Terms::of(&format!("{raw}\n{}", self.project.message(merge, objects)));
        }
        if let Some(it) = evidence.0.get_mut(&Feature::MessageLead) {
            it.1 = shared(self.weighed(&[]).into_iter(), &told).1;
        }
        let [sha, original] = [commit, change.commit].map(|it| self.id(it).to_string());
        let copied = (commit != change.commit)
            .then(|| format!("it is the same change as {}", &original[..10]));
        let mut reasons: Vec<String> =
            copied.into_iter().chain(self.rules.reasons(&evidence, LEAST_REASON)).collect();
        reasons.extend(
            reasons.is_empty().then(|| "little but its date or a few words speak for it".into()),
        );
        reasons.extend(
            (self.clues.other_flaws > 0)
                .then(|| "but the records name other CVEs too, and may describe those".into()),
        );
        let view = (self.view_chars > 0 && commit == change.commit).then(|| {
            let diff =
                Patch::with_view(objects, &[self.id(commit)], self.view_chars).map(|it| it.1.text);
            let parts = [format!("{subject}\n\n{body}"), diff.unwrap_or_default()];
            parts.each_ref().map(|it| first_chars(it.trim(), self.view_chars)).join("\n\n")
        });
        Link {
            view,
            subject: first_chars(&subject, SUBJECT_CHARS).into(),
            // No evidence makes a link certain.
            confidence: ((confidence * 1000.0).round() / 1000.0).min(0.999),
            features: if sha == original { self.rules.values(&evidence) } else { BTreeMap::new() },
            evidence: reasons,
            change: original,
            rank: 0,
            sha,
        }
    }

    /// Lists one commit of each change, and the backports of a change that is likelier than not.
    fn listed(
        &self,
        changes: &[Candidate],
        count: usize,
        objects: &mut Objects,
    ) -> Result<Vec<Link>> {
        let mut ranked: Vec<_> = changes.iter().zip(self.confidences(changes)).collect();
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        let mut places: Vec<_> = ranked
            .iter()
            .map(|(change, confidence)| (change.commit, *change, *confidence))
            .collect();
        if let Some((best, confidence)) = ranked.first().copied().filter(|it| it.1 >= 0.5) {
            (self.fetch)(&Vec::from_iter(best.copies.iter().map(|it| self.id(*it))), true)?;
            let mut copies = best.copies.clone();
            copies.retain(|it| {
                *it != best.commit && self.overlap([*it, best.commit], objects) >= SAME_CHANGE[1]
            });
            copies.sort_by_key(|it| self.project.index.originality(*it));
            copies.dedup();
            places.splice(1..1, copies.into_iter().map(|it| (it, best, confidence)));
        }
        let link = |((commit, change, confidence), rank)| Link {
            rank,
            ..self.link(commit, change, confidence, objects)
        };
        Ok(places.into_iter().zip(1..=count).map(link).collect())
    }
}
