//! Version numbers, as advisories and tags spell them, in one order for all ecosystems.

use std::sync::LazyLock;

use regex::Regex;

/// Each stage's spellings, in order. Any other word marks a tag that is no release.
const STAGES: [&str; 5] = [
    "dev snapshot nightly canary next",
    "alpha a",
    "beta b m milestone",
    "pre preview pr",
    "rc cr c",
];
const FINAL: usize = STAGES.len() + 1;
const FINAL_WORDS: &str = "final ga release stable lts";
/// Words for a release that follows the one with the same numbers. `t` starts a time of day.
const LATER_WORDS: &str = "p post patch pl r sp u t hotfix hf security sec";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version {
    /// Without trailing zeros, so that 1.2 equals 1.2.0.
    numbers: Vec<u64>,
    stage: usize,
    /// The letter of 1.1.1k or an unknown word, and the numbers after the stage.
    rest: (String, Vec<u64>),
}

fn numbers_in(text: &str) -> Vec<u64> {
    text.split(|it: char| !it.is_ascii_digit()).filter_map(|it| it.parse().ok()).collect()
}

impl Version {
    pub fn parse(text: &str) -> Option<Self> {
        Self::in_tag(text).map(|it| it.1)
    }

    /// Splits a tag into what comes before its version, as written, and the version.
    pub fn in_tag(tag: &str) -> Option<(&str, Self)> {
        static NUMBERS: LazyLock<Regex> = LazyLock::new(|| {
            // The digit that ends a name, as in krb5-1.21, is not part of the version.
            let dotted = r"^(?:.*[/@])?.*?(?:[A-Za-z]{2}[0-9]{1,2}-v?([0-9]+(?:[._][0-9]+)+(?:-[0-9]+)*)|([0-9]+(?:[._-][0-9]+)+))";
            Regex::new(&format!("{dotted}|^(?:.*[/_@-])?[vVrR]?([0-9]+)$"))
                .expect("a valid pattern")
        });
        static PSEUDO: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"-(?:0\.)?[0-9]{14}-[0-9a-f]{12}$").expect("a valid pattern")
        });
        // What follows a `+` describes the build.
        let tag = tag.trim().split('+').next()?;
        // A Go pseudo-version is a commit on the way to the release with its numbers.
        if let Some(found) = PSEUDO.find(tag) {
            let (prefix, release) = Self::in_tag(&tag[..found.start()])?;
            return Some((prefix, release.as_candidate(0)));
        }
        let found = NUMBERS.captures(tag)?.iter().skip(1).flatten().next()?;
        let mut numbers = numbers_in(found.as_str());
        numbers.truncate(numbers.iter().rposition(|it| *it > 0).map_or(0, |it| it + 1));
        let suffix = tag[found.end()..].to_lowercase();
        let after = suffix.trim_start_matches(['.', '-', '_', '~']);
        let word = after.split(|it: char| !it.is_alphabetic()).next().unwrap_or_default();
        let is_in = |list: &str| list.split(' ').any(|it| it == word);
        let (stage, word) = match () {
            () if after.is_empty() || is_in(FINAL_WORDS) && after == word => (FINAL, ""),
            () if suffix == word && word.len() <= 2 && word != "rc" => (FINAL + 1, word),
            () if is_in(LATER_WORDS) => (FINAL + 1, ""),
            () => STAGES.iter().position(|it| is_in(it)).map_or((0, word), |it| (it + 1, "")),
        };
        Some((
            &tag[..found.start()],
            Self { numbers, stage, rest: (word.into(), numbers_in(after)) },
        ))
    }

    /// The version of this release's candidate with that number.
    pub fn as_candidate(&self, number: u64) -> Self {
        Self {
            numbers: self.numbers.clone(),
            stage: STAGES.len(),
            rest: (String::new(), vec![number]),
        }
    }

    pub fn is_prerelease(&self) -> bool {
        self.stage < FINAL
    }

    /// Whether both have the same numbers, as a release and its candidates do.
    pub fn has_numbers_of(&self, other: &Self) -> bool {
        self.numbers == other.numbers
    }

    /// The first two numbers, which name a line of releases.
    pub fn line(&self) -> [u64; 2] {
        [0, 1].map(|at| self.numbers.get(at).copied().unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tag_has_the_version_that_an_advisory_gives() {
        for (tag, prefix, version) in [
            ("v1.2", "v", "1.2.0"),
            ("curl-8_4_0", "curl-", "8.4.0+0"),
            ("krb5-1.21.3-final", "krb5-", "1.21.3"),
            ("netty-4.1.86.Final", "netty-", "4.1.86"),
            ("log4j-2.17.0", "log4j-", "2.17"),
            ("REL9_6_1", "REL", "9.6.1"),
            ("OpenSSL_1_1_1k", "OpenSSL_", "1.1.1k"),
            ("@scope/s3-1@2.0.0-beta.1", "@scope/s3-1@", "2.0.0b1"),
            ("api/v2/v1.8.0-rc.2", "api/v2/v", "1.8.0.RC2"),
            ("7.1.2-13", "", "7.1.2.13"),
            ("v5", "v", "5.0.0"),
        ] {
            assert_eq!(
                Version::in_tag(tag),
                Some((prefix, Version::parse(version).unwrap())),
                "{tag}"
            );
        }
        assert_eq!(["stable", "beforenb2", ""].map(Version::parse), [None, None, None]);
    }

    #[test]
    fn versions_are_in_the_order_of_their_release() {
        let order = "0 1.0.x 1.0-dev 1.0a1 1.0-M2 1.0-M10 v1.0.0-0.20990101000000-0123456789ab 1.0rc1 1.0 1.0.post1 1.0a 1.0k 1.0.1 1.9 1.10";
        let versions: Vec<_> = order.split(' ').map(|it| Version::parse(it).unwrap()).collect();
        assert!(versions.is_sorted_by(|a, b| a < b));
        assert_eq!(versions.iter().filter(|it| it.is_prerelease()).count(), 7);
    }
}
