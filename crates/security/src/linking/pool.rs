//! Gathers the commits that could be an advisory's fix, with the evidence of their messages, dates
//! and places in the history.

use std::collections::{BTreeMap, BTreeSet};

use super::clues::Clues;
use super::features::{Evidence, Feature, Rules, matching};
use super::index::MAX_BROUGHT;
use super::mentions::{Role, mentions};
use super::project::Project;
use super::windows::Window;
use crate::git::{Number, Objects};

/// How many commits come in by their words alone, from anywhere in the history.
const BY_WORDS: usize = 40;
/// An id or an issue that more commits name is taken from the first of them only.
const MAX_NAMING: usize = 200;
/// The most commits of a pull request that are read.
const MAX_PULLED: usize = 250;
const DAY: f64 = 86_400.0;
const YEAR: f64 = 365.25 * DAY;
/// Dates can be wrong, so beyond these a commit loses no more by its date.
const MAX_DAYS_AFTER: f64 = 120.0;
const MAX_YEARS_OFF: f64 = 4.0;
/// What a merge passes on to its commits, and the name that it then has.
const INHERITED: [(Feature, Feature); 10] = [
    (Feature::NamedCommit, Feature::NamedCommit),
    (Feature::NamesId, Feature::MergeNamesId),
    (Feature::InChangelog, Feature::InChangelog),
    (Feature::IsPull, Feature::IsPull),
    (Feature::ClosesIssue, Feature::ClosesIssue),
    (Feature::RefersToIssue, Feature::RefersToIssue),
    (Feature::MessageWords, Feature::MessageWords),
    (Feature::TitleCovered, Feature::TitleCovered),
    (Feature::SubjectCovered, Feature::SubjectCovered),
    (Feature::SameKind, Feature::SameKind),
];

/// One change, which may have been made on several branches.
pub struct Candidate {
    pub commit: Number,
    pub copies: Vec<Number>,
    /// The small merge that brought it, if any.
    pub merge: Option<Number>,
    pub evidence: Evidence,
}

/// How much of the advisory a message has, by the rarity of each word.
#[derive(Clone, Copy, Default)]
struct Shared {
    all: f32,
    in_subject: f32,
    of_title: f32,
}

pub struct Pool<'a> {
    project: &'a Project,
    clues: &'a Clues,
    rules: &'a Rules,
    found: BTreeMap<Number, Evidence>,
}

impl<'a> Pool<'a> {
    pub fn gather(
        project: &'a Project,
        clues: &'a Clues,
        windows: &[Window],
        rules: &'a Rules,
        objects: &mut Objects,
    ) -> Vec<Candidate> {
        let mut pool = Self { project, clues, rules, found: BTreeMap::new() };
        pool.add_named(objects);
        let shared = pool.shared_words();
        let mut by_words: Vec<Number> =
            project.index.log.listed().filter(|it| shared[*it as usize].all > 0.0).collect();
        let likeness = |it: &Number| pool.likeness(*it, &shared);
        by_words.sort_by_cached_key(|it| std::cmp::Reverse(likeness(it).to_bits()));
        by_words.into_iter().take(BY_WORDS).for_each(|it| _ = pool.at(it));
        windows.iter().flat_map(|it| &it.commits).for_each(|it| _ = pool.at(*it));
        let brought: Vec<Number> =
            pool.found.keys().flat_map(|it| project.index.brought(*it)).copied().collect();
        brought.into_iter().for_each(|it| _ = pool.at(it));
        pool.judge_messages(&shared, objects);
        let merges = pool.pass_on_from_merges();
        pool.place_in(windows);
        pool.into_changes(windows, &merges)
    }

    fn at(&mut self, commit: Number) -> &mut Evidence {
        self.found.entry(commit).or_default()
    }

    /// The commits of a pull request that the clone has a ref for, or their rebased copies.
    fn pulled(&self, issue: &str, objects: &mut Objects) -> Vec<Number> {
        let (index, mut found) = (&self.project.index, Vec::new());
        let mut next = issue
            .strip_prefix('#')
            .and_then(|it| self.project.pulls.get(&it.parse().ok()?))
            .copied();
        found.extend(next.and_then(|it| index.log.find(&it)));
        for _ in 0..MAX_BROUGHT {
            let Some(id) = next.filter(|it| index.log.find(it).is_none()) else { break };
            let Ok(commit) = objects.commit(&id) else { break };
            found.extend(index.copies_of(&commit));
            next = commit.parents.first().copied();
        }
        found
    }

    fn add_named(&mut self, objects: &mut Objects) {
        let (Project { index, changelog, .. }, clues) = (self.project, self.clues);
        let naming = |name: &str| index.naming(name).iter().copied().take(MAX_NAMING);
        for digits in &clues.commits {
            index
                .log
                .starting_with(digits)
                .into_iter()
                .for_each(|it| self.at(it).add(Feature::NamedCommit, 1.0, digits));
        }
        for id in &clues.ids {
            for (commit, _) in naming(id) {
                self.at(commit).add(Feature::NamesId, 1.0, id);
            }
            for entry in changelog.entries(id) {
                for (issue, _) in mentions(entry).filter(|it| it.1 != Role::Advisory) {
                    naming(&issue)
                        .for_each(|it| self.at(it.0).add(Feature::InChangelog, 1.0, &issue));
                }
                let digits = entry.split(|it: char| !it.is_ascii_alphanumeric());
                for digits in digits
                    .filter(|it| it.len() >= 7 && it.bytes().all(|it| it.is_ascii_hexdigit()))
                    .take(4)
                {
                    index
                        .log
                        .starting_with(digits)
                        .into_iter()
                        .for_each(|it| self.at(it).add(Feature::InChangelog, 1.0, digits));
                }
            }
        }
        for issue in &clues.issues {
            for (commit, role) in naming(issue) {
                let feature = match role {
                    Role::Merges => Feature::IsPull,
                    Role::Closes => Feature::ClosesIssue,
                    _ => Feature::RefersToIssue,
                };
                self.at(commit).add(feature, 1.0, issue);
                // `brought` leaves out a large pull request, which is worth reading when it is linked.
                if let (Role::Merges, [first, others @ ..]) = (role, index.log.parents(commit)) {
                    let pulled = index.log.between(&[*first], others, MAX_PULLED);
                    pulled.into_iter().for_each(|it| self.at(it).add(feature, 1.0, issue));
                }
            }
            self.pulled(issue, objects)
                .into_iter()
                .for_each(|it| self.at(it).add(Feature::IsPull, 1.0, issue));
        }
    }

    fn shared_words(&self) -> Vec<Shared> {
        let index = &self.project.index;
        let mut shared = vec![Shared::default(); index.log.count()];
        for (term, word) in &self.clues.words {
            let rarity = index.rarity(*term) as f32;
            for (commit, is_in_subject) in index.postings(*term) {
                let sum = &mut shared[*commit as usize];
                sum.all += rarity * rarity * word.weight as f32;
                sum.in_subject += if *is_in_subject { rarity } else { 0.0 };
                sum.of_title += if word.is_in_title { rarity } else { 0.0 };
            }
        }
        shared
    }

    /// Like a cosine, but a short message gains less from being short.
    fn likeness(&self, commit: Number, shared: &[Shared]) -> f64 {
        let lengths =
            [f64::from(self.project.index.entry(commit).lengths[1]), self.clues.words.len() as f64];
        10.0 * f64::from(shared[commit as usize].all)
            / ((lengths[0] + 10.0) * (lengths[1] + 20.0)).sqrt()
    }

    fn judge_messages(&mut self, shared: &[Shared], objects: &mut Objects) {
        let (Self { project, clues, rules, .. }, mut found) = (&*self, self.found.clone());
        let (index, kinds) = (&project.index, matching(&rules.kinds, &clues.text));
        let in_title = clues.words.iter().filter(|it| it.1.is_in_title);
        let title: f64 = in_title.map(|it| index.rarity(*it.0)).sum();
        // The year in an id says nothing if it is later than the advisory, as a made-up one is.
        let last = index.log.listed().last().map(|it| index.log.seconds(it) as f64 + 10.0 * YEAR);
        let latest = clues.published.map(|it| it as f64).or(last).unwrap_or_default();
        let year = clues.year.filter(|it| (it - 1971) as f64 * YEAR <= latest);
        for (commit, evidence) in &mut found {
            let (sum, entry) = (shared[*commit as usize], index.entry(*commit));
            evidence.set(Feature::MessageWords, self.likeness(*commit, shared).ln_1p());
            evidence
                .set(Feature::SubjectCovered, sum.in_subject / (f32::from(entry.lengths[0]) + 2.0));
            evidence.set(Feature::TitleCovered, f64::from(sum.of_title) / (title + 1.0));
            let is_named = evidence.value(Feature::NamesId) > 0.0;
            evidence.set(Feature::NamesOtherId, entry.advisories.is_some() && !is_named);
            let [patterns, own_kinds] = project.matches(*commit, rules, objects);
            evidence.set(Feature::SameKind, kinds & own_kinds != 0);
            (0..rules.messages.len())
                .for_each(|at| evidence.set(Feature::Pattern(at), patterns >> at & 1 == 1));
            let seconds = index.log.seconds(*commit) as f64;
            if let Some(published) = clues.published {
                let days = (published as f64 - seconds) / DAY;
                evidence.set(Feature::DaysBefore, (days.max(0.0) / 30.0).ln_1p());
                evidence
                    .set(Feature::DaysAfter, ((-days).clamp(0.0, MAX_DAYS_AFTER) / 7.0).ln_1p());
            }
            let off = |year: i64| (1970.0 + seconds / YEAR - year as f64 - 0.5).abs() - 0.5;
            evidence.set(
                Feature::YearsOff,
                year.map_or(0.0, |it| off(it).clamp(0.0, MAX_YEARS_OFF).ln_1p()),
            );
        }
        self.found = found;
    }

    /// Removes the merges, and returns the smallest that brought each commit.
    fn pass_on_from_merges(&mut self) -> BTreeMap<Number, Number> {
        let index = &self.project.index;
        let mut merges: Vec<_> =
            self.found.extract_if(.., |commit, _| index.is_merge(*commit)).collect();
        merges.sort_by_key(|it| index.brought(it.0).len());
        let mut merged_by = BTreeMap::new();
        for (merge, own) in merges {
            let brought = index.brought(merge);
            let passed = INHERITED.iter().filter_map(|(from, to)| Some((*to, own.0.get(from)?)));
            let patterns = own.0.iter().filter(|it| matches!(it.0, Feature::Pattern(_)));
            let passed: Vec<_> = passed.chain(patterns.map(|it| (*it.0, it.1))).collect();
            for commit in brought {
                let Some(evidence) = self.found.get_mut(commit) else { continue };
                // A merge's words describe each of many commits less well than each of a few.
                let share = (brought.len() as f64).powf(-0.25);
                passed.iter().for_each(|(feature, (value, detail))| {
                    evidence.add(*feature, value * share, detail)
                });
                merged_by.entry(*commit).or_insert(merge);
            }
        }
        merged_by
    }

    fn place_in(&mut self, windows: &[Window]) {
        for Window { feature, about, commits } in windows {
            for (place, commit) in commits.iter().enumerate() {
                let Some(evidence) = self.found.get_mut(commit) else { continue };
                evidence.add(*feature, 1.0, about);
                if is_narrow(*feature) {
                    evidence.set(Feature::SmallWindow, (1.0 + 300.0 / commits.len() as f64).ln());
                    evidence.set(Feature::FromRelease, 1.0 / (1.0 + place as f64 / 5.0));
                }
            }
        }
    }

    fn into_changes(
        mut self,
        windows: &[Window],
        merges: &BTreeMap<Number, Number>,
    ) -> Vec<Candidate> {
        let (index, rules) = (&self.project.index, self.rules);
        self.found.retain(|commit, _| index.log.is_listed(*commit));
        let mut fixed: Vec<BTreeSet<Number>> = windows
            .iter()
            .filter(|it| [Feature::InFixedRelease, Feature::InNamedRelease].contains(&it.feature))
            .map(|it| it.commits.iter().copied().collect())
            .collect();
        fixed.sort();
        fixed.dedup();
        let narrow: usize = windows
            .iter()
            .filter(|it| is_narrow(it.feature))
            .map(|it| it.commits.len())
            .min()
            .unwrap_or_default();
        let mut changes = Vec::new();
        while let Some(first) = self.found.keys().next().copied() {
            let copies = index.copies(first);
            let mut evidence = Evidence::default();
            copies
                .iter()
                .filter_map(|it| self.found.remove(it))
                .for_each(|it| evidence.absorb(&it));
            // One reason is enough for a release that both a range and the text call fixed.
            if evidence.value(Feature::InFixedRelease) > 0.0 {
                evidence.0.entry(Feature::InNamedRelease).and_modify(|it| it.1.clear());
            }
            let original =
                copies.iter().copied().min_by_key(|it| self.project.index.originality(*it));
            let commit = original.unwrap_or(first);
            let branches =
                fixed.iter().filter(|it| copies.iter().any(|copy| it.contains(copy))).count();
            let share =
                branches.saturating_sub(1) as f64 / fixed.len().saturating_sub(1).max(1) as f64;
            evidence.add(Feature::OnFixedBranches, share, &branches.to_string());
            evidence.set(Feature::Copies, (copies.len() as f64).ln());
            evidence.set(Feature::Base, 1.0);
            evidence.set(Feature::HasWindow, narrow > 0);
            evidence.set(Feature::WindowSize, (narrow as f64).ln_1p());
            changes.push(Candidate {
                commit,
                copies,
                merge: merges.get(&commit).copied(),
                evidence,
            });
        }
        changes.sort_by_cached_key(|it| by_score(rules, it));
        changes
    }
}

fn is_narrow(feature: Feature) -> bool {
    [Feature::InFixedRelease, Feature::InNamedRelease, Feature::AfterAffected].contains(&feature)
}

/// A key that sorts the best first.
pub fn by_score(rules: &Rules, candidate: &Candidate) -> i64 {
    (rules.score(&candidate.evidence) * -1e9) as i64
}
