//! An index of a history's messages: their terms, the ids and issues that they name, and which
//! commits are copies of one change.

use std::hash::BuildHasher;
use std::sync::OnceLock;

use foldhash::HashMap;

use super::mentions::{Role, mentions};
use super::terms::{Term, Terms};
use crate::git::{Commit, Id, Log, Number, Objects, Refs};
use oraclebuild_core::error::{Result, first_chars};
use oraclebuild_engine::stop_if_interrupted;

/// The rest of a longer message is mostly a list of commits or a stack trace.
const MAX_MESSAGE_CHARS: usize = 4000;
/// A subject with fewer words, or one that more commits share, does not identify a change.
const MIN_TELLING_WORDS: usize = 3;
const MAX_COPIES: usize = 12;
/// A backport that was written anew comes within this time of its original.
const BACKPORT_SECONDS: u64 = 180 * 86_400;
/// A merge that brings more commits says nothing about any one of them.
pub const MAX_BROUGHT: usize = 40;

#[derive(Clone, Default)]
pub struct Entry {
    /// How many terms the subject has, and the whole message.
    pub lengths: [u16; 2],
    /// A hash of the advisory ids that the message names, if it names any.
    pub advisories: Option<u64>,
    subject: u64,
    is_telling: bool,
    author_seconds: i64,
    brought: OnceLock<Box<[Number]>>,
}

pub struct Index {
    pub log: Log,
    /// Whether each commit is on the default branch.
    is_on_head: Vec<bool>,
    entries: Vec<Entry>,
    /// The commits whose messages have each term, and whether it is in the subject.
    postings: HashMap<Term, Vec<(Number, bool)>>,
    mentions: HashMap<String, Vec<(Number, Role)>>,
    by_subject: HashMap<u64, Vec<Number>>,
}

/// The first line, or the next one if GitHub wrote the first for an advisory's private fork.
fn subject_of(message: &str) -> &str {
    let is_stock = |it: &&str| {
        it.starts_with("Merge commit from fork") || it.starts_with("Merge pull request from GHSA")
    };
    let lines = || message.lines().map(str::trim).filter(|it| !it.is_empty());
    lines().find(|it| !is_stock(it)).or(lines().next()).unwrap_or_default()
}

/// A hash of the subject without what a backport adds to it, and whether it identifies a change.
fn subject_key(subject: &str) -> (u64, bool) {
    let outside = subject.split(['[', ']', '(', ')']).step_by(2);
    let words = outside.flat_map(|it| it.split(|it: char| !it.is_alphanumeric() && it != '#'));
    let is_kept = |it: &String| {
        it.contains(|it: char| it.is_alphabetic() || it == '#')
            && !["backport", "cherry", "pick", "x"].contains(&&**it)
    };
    let words: Vec<String> = words.map(str::to_lowercase).filter(is_kept).collect();
    let is_telling = words.len() >= MIN_TELLING_WORDS;
    (foldhash::quality::FixedState::default().hash_one(words), is_telling)
}

/// Each id and issue once, in its strongest role.
fn distinct_mentions(message: &str) -> Vec<(String, Role)> {
    let mut found: Vec<_> = mentions(message).collect();
    found.sort();
    found.dedup_by(|a, b| a.0 == b.0);
    found
}

fn advisories_in(found: &[(String, Role)]) -> Option<u64> {
    let ids: Vec<&String> =
        found.iter().filter(|it| it.1 == Role::Advisory).map(|it| &it.0).collect();
    (!ids.is_empty()).then(|| foldhash::quality::FixedState::default().hash_one(ids))
}

impl Index {
    pub fn read(objects: &mut Objects, refs: &Refs) -> Result<Self> {
        let (mut entries, mut postings) = (Vec::new(), HashMap::<Term, Vec<_>>::default());
        let (mut named, mut by_subject) =
            (HashMap::<String, Vec<_>>::default(), HashMap::<u64, Vec<_>>::default());
        let log = Log::read(objects, &refs.tips, |number, commit| {
            let whole = commit.message();
            let message = first_chars(&whole, MAX_MESSAGE_CHARS);
            let subject = subject_of(message);
            let [in_subject, all] = [subject, message].map(Terms::of);
            for term in all.all() {
                postings.entry(*term).or_default().push((number, in_subject.has(*term)));
            }
            let found = distinct_mentions(&whole);
            let advisories = advisories_in(&found);
            found
                .into_iter()
                .for_each(|(name, role)| named.entry(name).or_default().push((number, role)));
            let (key, is_telling) = subject_key(subject);
            by_subject.entry(key).or_default().extend((commit.parents.len() < 2).then_some(number));
            entries.resize(number as usize, Entry::default());
            entries.push(Entry {
                lengths: [in_subject, all].map(|it| it.all().len() as u16),
                advisories,
                subject: key,
                is_telling,
                author_seconds: commit.author_seconds().unwrap_or_default(),
                brought: OnceLock::new(),
            });
            stop_if_interrupted()
        })?;
        entries.resize(log.count(), Entry::default());
        let is_on_head = log.ancestors(Vec::from_iter(refs.head.and_then(|it| log.find(&it))));
        Ok(Self { log, is_on_head, entries, postings, mentions: named, by_subject })
    }

    pub fn entry(&self, commit: Number) -> &Entry {
        &self.entries[commit as usize]
    }

    pub fn postings(&self, term: Term) -> &[(Number, bool)] {
        self.postings.get(&term).map_or(&[], Vec::as_slice)
    }

    /// The term's inverse document frequency, from 0 to 1. A term that no message has gets 1.
    pub fn rarity(&self, term: Term) -> f64 {
        let all = self.entries.len() as f64 + 50.0;
        (all / (self.postings(term).len() as f64 + 1.0)).ln() / all.ln()
    }

    /// The commits that name an advisory or an issue, spelt as `mentions` gives it.
    pub fn naming(&self, name: &str) -> &[(Number, Role)] {
        self.mentions.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn is_merge(&self, commit: Number) -> bool {
        self.log.parents(commit).len() > 1
    }

    /// The commits that a merge adds to its first parent. It is empty if they are too many.
    pub fn brought(&self, merge: Number) -> &[Number] {
        self.entry(merge).brought.get_or_init(|| {
            let (first, others) = self.log.parents(merge).split_at(self.is_merge(merge).into());
            let others = if first.is_empty() { &[] } else { others };
            let found = self.log.between(first, others, MAX_BROUGHT + 1);
            if found.len() > MAX_BROUGHT { Box::default() } else { found.into() }
        })
    }

    /// The commits with the subject of `entry` that have its author date too, or that look like a
    /// backport of it or like its original.
    fn alike(&self, entry: &Entry, is_on_head: bool) -> Vec<Number> {
        let all = self.by_subject.get(&entry.subject).map_or(&[][..], Vec::as_slice);
        let is_copy = |it: &Number| {
            let other = self.entry(*it);
            let apart = other.author_seconds.abs_diff(entry.author_seconds);
            let is_backport = entry.is_telling
                && all.len() <= MAX_COPIES
                && apart <= BACKPORT_SECONDS
                && !(is_on_head && self.is_on_head[*it as usize]);
            (apart == 0 || is_backport)
                && entry.advisories.zip(other.advisories).is_none_or(|(a, b)| a == b)
        };
        all.iter()
            .copied()
            .filter(is_copy)
            .filter(|it| self.log.is_listed(*it))
            .take(MAX_COPIES)
            .collect()
    }

    /// The commits that seem, by subject and date, to be the same change, with this one.
    pub fn copies(&self, commit: Number) -> Vec<Number> {
        let mut copies = self.alike(self.entry(commit), self.is_on_head[commit as usize]);
        // Two commits on the default branch are two changes, though both are like this one.
        let original = copies.iter().copied().filter(|it| self.is_on_head[*it as usize]);
        let apart = |it: &Number| {
            self.entry(*it).author_seconds.abs_diff(self.entry(commit).author_seconds)
        };
        let nearest = original.map(|it| apart(&it)).min();
        copies.retain(|it| !self.is_on_head[*it as usize] || Some(apart(it)) == nearest);
        if copies.contains(&commit) { copies } else { vec![commit] }
    }

    /// The copies that also have the commit's author date, with the commit itself.
    pub fn cherry_picks(&self, commit: Number) -> Vec<Number> {
        let mut copies = self.copies(commit);
        copies.retain(|it| self.entry(*it).author_seconds == self.entry(commit).author_seconds);
        copies
    }

    /// Like `copies`, for a commit that may be outside the history, as in a rebased pull request.
    pub fn copies_of(&self, commit: &Commit) -> Vec<Number> {
        let message = commit.message();
        let (subject, is_telling) = subject_key(subject_of(&message));
        let (advisories, author_seconds) = (
            advisories_in(&distinct_mentions(&message)),
            commit.author_seconds().unwrap_or_default(),
        );
        self.alike(
            &Entry { subject, is_telling, advisories, author_seconds, ..Entry::default() },
            false,
        )
    }

    /// The commits that were written after this one with its subject, if that identifies a change.
    pub fn later_namesakes(&self, commit: &Commit) -> Vec<Number> {
        let (subject, is_telling) = subject_key(subject_of(&commit.message()));
        let advisories = advisories_in(&distinct_mentions(&commit.message()));
        let all = self.by_subject.get(&subject).filter(|it| is_telling && it.len() <= MAX_COPIES);
        let is_later = |it: &Number| {
            Some(self.entry(*it).author_seconds) > commit.author_seconds()
                && self.entry(*it).advisories == advisories
        };
        all.into_iter().flatten().copied().filter(is_later).collect()
    }

    /// Sorts the copies of a change so that the likely original comes first.
    pub fn originality(&self, commit: Number) -> (bool, i64, Id) {
        (!self.is_on_head[commit as usize], self.log.seconds(commit), self.log.id(commit))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_backport_has_the_key_of_its_original() {
        let key = |message| subject_key(subject_of(message));
        let original = key("Escape the title (#12)");
        assert!(original.1 && !key("Fix #12").1 && key("Fix #12") != key("Fix #13"));
        assert_eq!(key("[3.1.x] Backport: escape the title"), original);
        assert_eq!(key("Merge commit from fork\n\n* Escape the title"), original);
    }
}
