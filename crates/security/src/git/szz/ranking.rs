//! Weighs the signs that a commit introduced a flaw. `benches/szz.py --fit` writes weights.txt.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock};

use regex::Regex;

use super::code::words_in;
use crate::git::blame::Version;
use crate::git::objects::{Fault, Id, Objects};
use oraclebuild_core::error::first_chars;

const MESSAGE_CHARS: usize = 1000;
const STEM_BYTES: usize = 6;
const DAY_SECONDS: f64 = 86_400.0;
const ADDING_WORDS: &str =
    r"(?i-u)\b(add|support|implement|introduc|initial|new\b|feat|allow|enabl)";
const TIDYING_WORDS: &str =
    r"(?i-u)refactor|renam|clean|\bmov|convert|replac|\bremov|simplif|warning|style|\buse\b|tidy";
const SECURITY_WORDS: &str = r"(?i-u)\bcve-|\bghsa-|secur|vulnerab|overflow|after[ -]free|double[ -]free|out[ -]of[ -]bounds|hackerone|/docs/adv_";

/// Each value is a share from 0 to 1, unless it says otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sign {
    /// It wrote the lines that the fix changed, or those beside what the fix added.
    Wrote,
    WroteNeighbour,
    /// It is the last that changed those lines by more than their layout.
    Touched,
    TouchedNeighbour,
    /// It changed them slightly at some earlier time.
    Reworded,
    /// Of the commits with one of those signs, it is the latest or the earliest.
    LatestWriter,
    EarliestWriter,
    LatestToucher,
    LatestNeighbour,
    /// It first had a name that the fix drops, that the fix uses, or that stands near the fix.
    FirstDropped,
    FirstUsed,
    FirstNearby,
    /// Its code first had a word of the fix's subject, and one that is also in the fix's code.
    FirstTopic,
    FirstTopicInCode,
    /// It is one of the file's last edits, and which of those names it added or removed.
    RecentEdit,

    GainedUsed,
    LostUsed,
    GainedNearby,
    LostNearby,
    /// It deleted lines that the fix puts back.
    Restored,

    /// Its subject has words of the fix's subject or message, and its message words of either.
    SubjectInSubject,
    SubjectInMessage,
    MessageInSubject,
    /// How recent it is, on a scale of days, months and years.
    Days,
    Months,
    Years,
    /// Its subject is that of a new feature, or of tidying.
    Adds,
    Tidies,
}

/// These signs count differently for an old commit, and for a vulnerability, which tends to have
/// come with its feature. Each has a further weight for either case.
const VARYING: [Sign; 11] = [
    Sign::Wrote,
    Sign::Touched,
    Sign::FirstDropped,
    Sign::FirstUsed,
    Sign::FirstNearby,
    Sign::FirstTopic,
    Sign::RecentEdit,
    Sign::Months,
    Sign::Years,
    Sign::Adds,
    Sign::Tidies,
];

static WEIGHTS: LazyLock<BTreeMap<&str, f64>> = LazyLock::new(|| {
    let weight =
        |line: &'static str| line.split_once(' ').and_then(|it| Some((it.0, it.1.parse().ok()?)));
    include_str!("weights.txt").lines().filter_map(weight).collect()
});

pub struct Candidate {
    pub id: Id,
    pub seconds: i64,
    /// The file in which it has its first sign.
    pub path: Arc<[u8]>,
    pub signs: BTreeMap<Sign, f64>,
    /// The values that are weighed, by their names in weights.txt.
    pub features: BTreeMap<String, f64>,
    /// The probability that it is the introducer, if one of the candidates is.
    pub chance: f64,
}

#[derive(Default)]
pub struct Candidates(pub BTreeMap<Id, Candidate>);

impl Candidate {
    fn weigh(&mut self, is_vulnerability: bool) {
        let age = 1.0 - self.signs[&Sign::Years];
        for (sign, value) in &self.signs {
            self.features.insert(format!("{sign:?}"), *value);
            if VARYING.contains(sign) {
                self.features.extend(
                    (![Sign::Months, Sign::Years].contains(sign))
                        .then(|| (format!("{sign:?}IfOld"), value * age)),
                );
                self.features
                    .extend(is_vulnerability.then(|| (format!("{sign:?}IfVulnerability"), *value)));
            }
        }
        let weighed = |(name, value): (&String, &f64)| WEIGHTS.get(&**name).unwrap_or(&0.0) * value;
        self.chance = self.features.iter().map(weighed).sum::<f64>().exp();
    }
}

/// The starts of the words of a message's subject, and of all of it.
fn stems(message: &str) -> [BTreeSet<Vec<u8>>; 2] {
    [message.lines().next().unwrap_or_default(), first_chars(message, MESSAGE_CHARS)].map(|text| {
        words_in(text.as_bytes()).map(|it| it[..it.len().min(STEM_BYTES)].to_vec()).collect()
    })
}

impl Candidates {
    pub fn add(&mut self, version: &Version, sign: Sign, value: f64) {
        let Version { commit, path, .. } = version;
        let new = || Candidate {
            id: commit.id,
            seconds: commit.seconds,
            path: path.clone(),
            signs: BTreeMap::new(),
            features: BTreeMap::new(),
            chance: 0.0,
        };
        if value > 0.0 {
            *self.0.entry(commit.id).or_insert_with(new).signs.entry(sign).or_default() += value;
        }
    }

    /// Gives `mark` to the latest commit that has `sign` or, if `order` is -1, to the earliest.
    fn mark(&mut self, sign: Sign, order: i64, mark: Sign) {
        let having = self.0.values_mut().filter(|it| it.signs.contains_key(&sign));
        having
            .max_by_key(|it| it.seconds.saturating_mul(order))
            .map(|it| it.signs.insert(mark, 1.0));
    }

    /// The likeliest first. Of two equals the earlier wins.
    pub fn ranked(
        mut self,
        fix: &Id,
        is_vulnerability: bool,
        objects: &mut Objects,
    ) -> Result<Vec<Candidate>, Fault> {
        static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
            [SECURITY_WORDS, ADDING_WORDS, TIDYING_WORDS]
                .map(|it| Regex::new(it).expect("a valid pattern"))
        });
        let [security, adding, tidying] = &*PATTERNS;
        self.mark(Sign::Wrote, 1, Sign::LatestWriter);
        self.mark(Sign::Wrote, -1, Sign::EarliestWriter);
        self.mark(Sign::Touched, 1, Sign::LatestToucher);
        self.mark(Sign::TouchedNeighbour, 1, Sign::LatestNeighbour);
        let commit = objects.commit(fix)?;
        let (is_vulnerability, words) =
            (is_vulnerability || security.is_match(&commit.message()), stems(&commit.message()));
        let mut all: Vec<Candidate> = self.0.into_values().collect();
        let messages = all.iter().map(|it| Ok(stems(&objects.commit(&it.id)?.message())));
        let messages = messages.collect::<Result<Vec<_>, Fault>>()?;
        // A word that many of the candidates have tells little.
        let likeness = |one: &BTreeSet<Vec<u8>>, other: &BTreeSet<Vec<u8>>| {
            let rarity = |word| {
                1.0 / messages.iter().filter(|it| it[1].contains(word)).count().max(1) as f64
            };
            let sizes = ((one.len() + 3) * (other.len() + 3)) as f64;
            (one.intersection(other).map(rarity).sum::<f64>() / sizes.sqrt()).sqrt()
        };
        for (it, own_words) in all.iter_mut().zip(&messages) {
            it.signs.values_mut().for_each(|it| *it = it.sqrt());
            let days = commit.seconds().unwrap_or_default().saturating_sub(it.seconds).max(0)
                as f64
                / DAY_SECONDS;

            let message = objects.commit(&it.id)?.message();
            let subject = message.lines().next().unwrap_or_default();
            let recency = |scale: f64| 1.0 / (1.0 + days / scale);
            it.signs.extend([
                (Sign::SubjectInSubject, likeness(&own_words[0], &words[0])),
                (Sign::SubjectInMessage, likeness(&own_words[0], &words[1])),
                (Sign::MessageInSubject, likeness(&own_words[1], &words[0])),
                (Sign::Days, recency(5.0)),
                (Sign::Months, recency(90.0)),
                (Sign::Years, recency(1000.0)),
                (Sign::Adds, adding.is_match(subject).into()),
                (Sign::Tidies, tidying.is_match(subject).into()),
            ]);
            it.weigh(is_vulnerability);
        }
        let sum: f64 = all.iter().map(|it| it.chance).sum();
        all.iter_mut().for_each(|it| it.chance /= sum);
        all.sort_by(|a, b| b.chance.total_cmp(&a.chance).then(a.seconds.cmp(&b.seconds)));
        Ok(all)
    }
}
