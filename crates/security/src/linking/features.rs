//! The evidence that a commit can have, and the rules file that weighs it.
//! docs/how-to/links.md lists both.

use std::collections::BTreeMap;

use regex::bytes::{RegexBuilder, RegexSet, RegexSetBuilder};

use oraclebuild_core::error::Result;
use oraclebuild_lang::{Yaml, bad_regex};

/// A set of patterns must fit in the bits of a `u64`.
const MAX_PATTERNS: usize = 64;

macro_rules! features {
    ($($variant:ident $name:literal $reason:literal,)*) => {
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Feature {
            $($variant,)*
            /// The pattern at this place in the rules file matches.
            Pattern(usize),
        }

        /// Each feature's name in the rules file, and the reason that it gives. `{}` is a detail.
        const FEATURES: &[(Feature, &str, &str)] = &[$((Feature::$variant, $name, $reason),)*];
    };
}

features! {
    NamedCommit "named_commit" "the advisory names it, as {}",
    NamesId "names_id" "its message names {}",
    MergeNamesId "merge_names_id" "its merge names {}",
    AddsId "adds_id" "it adds a line that names {}",
    InChangelog "in_changelog" "the changelog's entry for the advisory points to it, as {}",
    IsPull "is_pull" "it belongs to the linked pull request {}",
    ClosesIssue "closes_issue" "it closes the linked issue {}",
    RefersToIssue "refers_to_issue" "it refers to the linked issue {}",
    InFixedRelease "in_fixed_release" "{}",
    InNamedRelease "in_named_release" "{}",
    InRepackagedRelease "in_repackaged_release" "{}",
    AfterAffected "after_affected" "{}",
    NearUntagged "near_untagged" "{}",
    NearRelease "near_release" "{}",
    NearDate "near_date" "",
    OnFixedBranches "on_fixed_branches" "it has a copy in {} fixed releases",
    FileNamed "file_named" "it changes {}, which the advisory names",
    FunctionNamed "function_named" "it changes a function with a name from the advisory: {}",
    MessageLead "message_lead" "its message has the advisory's words: {}",
    DiffLead "diff_lead" "its changed lines have the advisory's words: {}",
    TestLead "test_lead" "its tests have the advisory's words: {}",
    NoteWords "note_words" "its documentation has the advisory's words: {}",
    PathWords "path_words" "its paths have the advisory's words: {}",
    SameKind "same_kind" "its message is about the same kind of flaw",
    NamesOtherId "names_other_id" "its message names other advisories",
    AddsOtherId "adds_other_id" "it adds lines that name other advisories",
    NoSource "no_source" "it changes no source file",
    MessageWords "message_words" "",
    DiffWords "diff_words" "",
    TestWords "test_words" "",
    Base "base" "",
    HasWindow "has_window" "",
    WindowSize "window_size" "",
    SmallWindow "small_window" "",
    FromRelease "from_release" "",
    DaysBefore "days_before" "",
    DaysAfter "days_after" "",
    YearsOff "years_off" "",
    Copies "copies" "",
    SubjectCovered "subject_covered" "",
    TitleCovered "title_covered" "",
    Files "files" "",
    Lines "lines" "",
    MostlyAdds "mostly_adds" "",
    AddsChecks "adds_checks" "",
}

/// Each feature's value, with a detail for its reason.
#[derive(Clone, Default)]
pub struct Evidence(pub BTreeMap<Feature, (f64, String)>);

impl Evidence {
    /// Keeps the greatest value that a feature is given.
    pub fn add(&mut self, feature: Feature, value: f64, detail: &str) {
        if value > self.value(feature) {
            self.0.insert(feature, (value, detail.into()));
        }
    }

    pub fn set(&mut self, feature: Feature, value: impl Into<f64>) {
        self.add(feature, value.into(), "");
    }

    pub fn value(&self, feature: Feature) -> f64 {
        self.0.get(&feature).map_or(0.0, |it| it.0)
    }

    pub fn absorb(&mut self, other: &Self) {
        other.0.iter().for_each(|(feature, (value, detail))| self.add(*feature, *value, detail));
    }
}

pub struct Rules {
    /// The name and the reason of every feature, with its weight.
    features: BTreeMap<Feature, (String, String, f64)>,
    /// Patterns of messages, each a feature.
    pub messages: RegexSet,
    /// A pattern for each kind of flaw.
    pub kinds: RegexSet,
}

fn pattern_set<'a>(owner: &Yaml, each: impl Iterator<Item = &'a Yaml>) -> Result<RegexSet> {
    let set =
        |all: &[String]| RegexSetBuilder::new(all).case_insensitive(true).unicode(false).build();
    let one = |yaml: &Yaml| {
        let text = yaml.texts()?.join("|");
        let checked = RegexBuilder::new(&text).unicode(false).build();
        checked.map_err(|cause| yaml.at.error(bad_regex(&text, &cause))).map(|_| text)
    };
    let all = each.map(one).collect::<Result<Vec<_>>>()?;
    if all.len() > MAX_PATTERNS {
        return Err(owner.at.error(format!("there are over {MAX_PATTERNS} patterns")));
    }
    set(&all).map_err(|cause| owner.at.error(cause.to_string()))
}

/// A bit for each pattern of the set that matches.
pub fn matching(set: &RegexSet, text: &str) -> u64 {
    set.matches(text.as_bytes()).iter().fold(0, |bits, at| bits | 1 << at)
}

impl Rules {
    pub fn read(yaml: &Yaml) -> Result<Self> {
        yaml.allow_only(&["messages", "kinds", "weights"], "the rules for links")?;
        let named = |(feature, name, reason): &(Feature, &str, &str)| {
            (*feature, ((*name).into(), (*reason).into(), 0.0))
        };
        let mut features: BTreeMap<Feature, (String, String, f64)> =
            FEATURES.iter().map(named).collect();
        let (messages, mut patterns) = (yaml.section("messages")?, Vec::new());
        for (at, entry) in messages.iter().enumerate() {
            entry.value.allow_only(&["match", "reason"], "a pattern of messages")?;
            let reason = entry.value.get("reason").map(Yaml::text).transpose()?.unwrap_or_default();
            features.insert(Feature::Pattern(at), (entry.name.clone(), reason, 0.0));
            patterns.push(entry.value.need("match")?);
        }
        let weights = yaml.need("weights")?;
        weights.allow_only(&Vec::from_iter(features.values().map(|it| &*it.0)), "`weights`")?;
        for (name, _, weight) in features.values_mut() {
            *weight = weights.get(name).map(Yaml::number).transpose()?.unwrap_or_default();
        }
        let kinds = yaml.section("kinds")?.iter().map(|it| &it.value);
        Ok(Self {
            features,
            messages: pattern_set(yaml, patterns.into_iter())?,
            kinds: pattern_set(yaml, kinds)?,
        })
    }

    /// The log of the odds that the commit is the fix, against there being none among the candidates.
    pub fn score(&self, evidence: &Evidence) -> f64 {
        evidence.0.iter().map(|(feature, it)| self.features[feature].2 * it.0).sum()
    }

    pub fn values(&self, evidence: &Evidence) -> BTreeMap<String, f64> {
        evidence.0.iter().map(|(feature, it)| (self.features[feature].0.clone(), it.0)).collect()
    }

    /// The reasons that weigh at least `least`, the weightiest first, and then those against.
    pub fn reasons(&self, evidence: &Evidence, least: f64) -> Vec<String> {
        let reason = |(feature, (value, detail)): (&Feature, &(f64, String))| {
            let (_, text, weight) = &self.features[feature];
            let lead = if *weight < 0.0 { "but " } else { "" };
            let text = text.replace("{}", detail);
            let is_told = !text.is_empty() && (weight * value).abs() >= least;
            is_told.then(|| (weight * value, format!("{lead}{text}")))
        };
        let mut reasons: Vec<_> = evidence.0.iter().filter_map(reason).collect();
        reasons.sort_by(|a, b| b.0.total_cmp(&a.0));
        reasons.into_iter().map(|it| it.1).collect()
    }
}
