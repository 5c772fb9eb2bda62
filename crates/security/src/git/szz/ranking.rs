//! Weighs the signs that a commit introduced a flaw. `benches/szz.py --fit` writes weights.txt.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock};

use regex::Regex;

use crate::git::blame::Version;
use crate::git::objects::{Fault, Id, Objects};
use crate::git::subject::normalised;

const DAY_SECONDS: f64 = 86_400.0;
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
    /// It is one of the file's last edits, and which of those names it added or removed.
    RecentEdit,
    GainedDropped,
    GainedUsed,
    LostUsed,
    GainedNearby,
    LostNearby,
    /// It deleted lines that the fix puts back.
    Restored,
    /// It changed the same files as the fix, and its subject has the same words.
    SameFiles,
    SameWords,
    /// How recent it is, on a scale of days, months and years.
    Days,
    Months,
    Years,
    /// `Months`, if the fix's message is about security. Such flaws are older than other bugs.
    MonthsIfSecurity,
    /// The logarithm of how many files it changed.
    Size,
}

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
    /// The probability that it is the introducer, if one of the candidates is.
    pub chance: f64,
}

#[derive(Default)]
pub struct Candidates(pub BTreeMap<Id, Candidate>);

impl Candidate {
    pub fn named_signs(&self) -> BTreeMap<String, f64> {
        self.signs.iter().map(|(sign, value)| (format!("{sign:?}"), *value)).collect()
    }
}

fn words_in(message: &str) -> BTreeSet<String> {
    let words = normalised(message);
    words.split(' ').filter(|it| it.len() > 3).map(|it| it.chars().take(6).collect()).collect()
}

fn cosine<T: Ord>(one: &BTreeSet<T>, other: &BTreeSet<T>) -> f64 {
    one.intersection(other).count() as f64 / ((one.len() * other.len()).max(1) as f64).sqrt()
}

impl Candidates {
    pub fn add(&mut self, version: &Version, sign: Sign, value: f64) {
        let Version { commit, path, .. } = version;
        let new = || Candidate {
            id: commit.id,
            seconds: commit.seconds,
            path: path.clone(),
            signs: BTreeMap::new(),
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
    pub fn ranked(mut self, fix: &Id, objects: &mut Objects) -> Result<Vec<Candidate>, Fault> {
        static SECURITY: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(SECURITY_WORDS).expect("a valid pattern"));
        self.mark(Sign::Wrote, 1, Sign::LatestWriter);
        self.mark(Sign::Wrote, -1, Sign::EarliestWriter);
        self.mark(Sign::Touched, 1, Sign::LatestToucher);
        self.mark(Sign::TouchedNeighbour, 1, Sign::LatestNeighbour);
        let paths = |commit: &Id, objects: &mut Objects| match objects.changes(commit) {
            Err(Fault::TooLarge(_) | Fault::ShallowBoundary(_)) => Ok(BTreeSet::new()),
            changes => {
                changes.map(|all| all.into_iter().map(|it| it.path).collect::<BTreeSet<_>>())
            }
        };
        let (commit, fixed) = (objects.commit(fix)?, paths(fix, objects)?);
        let (is_security, words) =
            (SECURITY.is_match(&commit.message()), words_in(&commit.message()));
        let mut all: Vec<Candidate> = self.0.into_values().collect();
        for it in &mut all {
            let days = commit.seconds().unwrap_or_default().saturating_sub(it.seconds).max(0)
                as f64
                / DAY_SECONDS;
            let (own, message) = (paths(&it.id, objects)?, objects.commit(&it.id)?.message());
            let recency = |scale: f64| 1.0 / (1.0 + days / scale);
            it.signs.extend([
                (Sign::SameFiles, cosine(&own, &fixed)),
                (
                    Sign::SameWords,
                    cosine(&words_in(message.lines().next().unwrap_or_default()), &words).sqrt(),
                ),
                (Sign::Days, recency(5.0)),
                (Sign::Months, recency(90.0)),
                (Sign::Years, recency(1000.0)),
                (Sign::MonthsIfSecurity, if is_security { recency(90.0) } else { 0.0 }),
                (Sign::Size, (own.len() as f64).ln_1p()),
            ]);
            let weighed =
                |(name, value): (String, f64)| WEIGHTS.get(&*name).unwrap_or(&0.0) * value;
            it.chance = it.named_signs().into_iter().map(weighed).sum::<f64>().exp();
        }
        let sum: f64 = all.iter().map(|it| it.chance).sum();
        all.iter_mut().for_each(|it| it.chance /= sum);
        all.sort_by(|a, b| b.chance.total_cmp(&a.chance).then(a.seconds.cmp(&b.seconds)));
        Ok(all)
    }
}
