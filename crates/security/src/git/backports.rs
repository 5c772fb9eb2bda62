//! Detects which of a fix's commits are copies of the same change, such as backports.

use std::collections::BTreeSet;

use super::message::Message;
use super::objects::{Fault, Id, Objects};
use super::patch::Patch;
use oraclebuild_core::table::Digest;

const MIN_SHARED_LINES: usize = 3;
/// The share of added lines that two commits must have in common to count as the same change: in
/// general, and when their subjects match.
const MIN_OVERLAP: (f64, f64) = (0.8, 0.5);

pub struct Cited {
    pub id: Id,
    pub message: Message,
    pub normalised: Option<Digest>,
    seconds: Option<i64>,
    is_merge: bool,
    added_lines: BTreeSet<u64>,
}

impl Cited {
    pub fn read(objects: &mut Objects, id: Id) -> Result<Self, Fault> {
        let (commit, (_, view)) = (objects.commit(&id)?, Patch::with_view(objects, &[id], 0)?);
        Ok(Self {
            message: Message::parse(&commit.message()),
            normalised: view.normalised,
            seconds: commit.seconds(),
            is_merge: commit.parents.len() > 1,
            added_lines: view.added_lines,
            id,
        })
    }

    /// The subject's words, without what backports tend to add: bracketed tags and numbers.
    fn subject_words(&self) -> Vec<String> {
        let outside = self.message.subject.split(['[', ']', '(', ')']).step_by(2);
        let words = outside
            .flat_map(|it| it.split(|it: char| !it.is_alphabetic()))
            .filter(|it| !it.is_empty());
        words.map(str::to_lowercase).collect()
    }

    fn copies(&self, other: &Self) -> bool {
        let id = other.id.to_string();
        self.message
            .copied_from
            .iter()
            .any(|it| id.starts_with(it) || other.message.copied_from.contains(it))
    }

    fn is_same_change(&self, other: &Self) -> bool {
        let shared = self.added_lines.intersection(&other.added_lines).count();
        let overlap =
            shared as f64 / self.added_lines.len().max(other.added_lines.len()).max(1) as f64;
        self.normalised.is_some() && self.normalised == other.normalised
            || self.copies(other)
            || other.copies(self)
            || shared >= MIN_SHARED_LINES && overlap >= MIN_OVERLAP.0
            || overlap >= MIN_OVERLAP.1 && self.subject_words() == other.subject_words()
    }
}

/// Groups the commits by change and returns the index of one commit per group, oldest first. It
/// picks the original commit where that can be determined.
pub fn originals(commits: &[Cited]) -> Vec<usize> {
    let mut changes: Vec<Vec<usize>> = Vec::new();
    for (at, commit) in commits.iter().enumerate() {
        let same = changes
            .extract_if(.., |change| change.iter().any(|it| commits[*it].is_same_change(commit)));
        let joined = same.flatten().chain([at]).collect();
        changes.push(joined);
    }
    let age = |at: &usize| (commits[*at].seconds, commits[*at].id);
    let rank =
        |at: &usize| (commits[*at].is_merge, !commits[*at].message.copied_from.is_empty(), age(at));
    let choose = |change: Vec<usize>| {
        let original = change.iter().copied().min_by_key(rank)?;
        // Prefer a merge that adds lines beyond `original`, which is then only part of the fix.
        let adds_more = |at: &usize| {
            commits[*at].is_merge
                && !commits[*at].added_lines.is_subset(&commits[original].added_lines)
        };
        change.into_iter().filter(adds_more).min_by_key(age).or(Some(original))
    };
    let mut kept: Vec<usize> = changes.into_iter().filter_map(choose).collect();
    kept.sort_by_key(age);
    kept
}
