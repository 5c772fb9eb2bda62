//! What an advisory says that can lead to its fix: ids, issues, versions, files and words.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;

use super::changelog::Changelog;
use super::homes::{Home, repository_of};
use super::identity::Identity;
use super::mentions::{Role, mentions};
use super::terms::{Term, each_term};
use crate::advisories::osv::{Extent, Range};
use crate::git::language_of;
use crate::releases::Version;
use oraclebuild_core::error::first_chars;
use oraclebuild_core::table::time;

const MAX_TEXT_CHARS: usize = 20_000;
/// The start of a description stands in for a missing title.
const TITLE_CHARS: usize = 300;
/// The most versions, issues or commits that are taken from one advisory.
const MAX_CLUES: usize = 24;
const VERSION: &str = r"(?-u)\bv?[0-9]+(?:\.[0-9]+)+(?:[-.]?(?i:alpha|beta|rc|final|[abmp])[-.]?[0-9]*|-[0-9]+|[a-z])?\b|RELEASE\.[0-9T-]+Z";
/// Words before a version. Of those that match, the last in the text says what the version is.
const LEADS: &str = concat!(
    r"(?i-u)\b(?:(before|prior to|earlier than|older than|below|less than|until|excluding|fix\w*",
    r"|patch\w*|resolved|addressed|mitigated|upgrad\w+|updat\w+)\b|(through|thru|up to|including)\b",
    r"|(from|since|starting|after|introduced|beginning|between)\b)|(<=)|(<)|(>)|(\. |\n\n)",
);
const FIX_FOLLOWS: &str = r"(?i-u)^(?u:[^.]){0,12}\b(contains?|includes?|ha(s|ve)) (a |the )?(patch|fix)|^[ ,`*)]{1,3}(fix|patch|resolv|address|(and|or) (later|newer|above))";

/// The columns of `osv_merge` that are read.
pub struct Advisory {
    pub name: String,
    pub records: Vec<String>,
    pub summary: Option<String>,
    pub details: Option<String>,
    pub published: Option<String>,

    pub extent: Extent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Bound {
    /// A range of versions ends before it.
    Fixed,
    /// The text or a link calls it fixed.
    CalledFixed,
    /// A distribution calls its own package fixed, which may have skipped releases.
    Repackaged,
    LastAffected,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Named {
    pub bound: Bound,
    pub version: Version,
    pub written: String,
    pub package: String,
}

pub struct Word {
    pub written: String,
    pub weight: f64,
    pub is_in_title: bool,
    /// Whether it is written as a name in code.
    pub is_code: bool,
}

#[derive(Default)]
pub struct Clues {
    pub ids: BTreeSet<String>,
    /// The issues and pull requests that it links.
    pub issues: BTreeSet<String>,
    /// The first digits of commits that it names without a link.
    pub commits: BTreeSet<String>,
    pub versions: Vec<Named>,
    /// The names of source files, in lower case.
    pub files: BTreeSet<String>,
    pub words: BTreeMap<Term, Word>,
    pub text: String,
    pub published: Option<i64>,
    /// How many other CVEs its records name. Their words and ids may be about any of them.
    pub other_flaws: usize,
    /// The year in its CVE id.
    pub year: Option<i64>,
}

struct Patterns {
    version: Regex,
    leads: Regex,
    fix_follows: Regex,
    commit: Regex,
    url: Regex,
    code: Regex,
}

static PATTERNS: LazyLock<Patterns> = LazyLock::new(|| {
    let pattern = |it: &str| Regex::new(it).expect("a valid pattern");
    Patterns {
        version: pattern(VERSION),
        leads: pattern(LEADS),
        fix_follows: pattern(FIX_FOLLOWS),
        // The first form is Go's pseudo-version.
        commit: pattern(
            r"(?i-u)[-.][0-9]{14}-([0-9a-f]{12})\b|(?:\b(?:fix|patch|before|prior)[a-z]*[ a-z]{0,20} commit |/commit/)`?([0-9a-f]{7,40})\b",
        ),
        url: pattern(r#"https?://[^\s<>()\[\]"']+"#),
        code: pattern(r"(?-u)`[\w.:#$() ]{2,60}`|\b\w+\(\)|\b\w+ (?:function|method)\b"),
    }
});

fn commits_in(text: &str) -> impl Iterator<Item = String> {
    let found = PATTERNS.commit.captures_iter(text);
    found.filter_map(|it| Some(it.get(1).or(it.get(2))?.as_str().to_lowercase()))
}

/// The versions in prose that are fixed or last affected.
fn versions_in(text: &str) -> Vec<(Bound, &str)> {
    let (mut found, mut end, mut bound) = (Vec::new(), 0, Some(Bound::LastAffected));
    for version in PATTERNS.version.find_iter(text) {
        let between = &text[std::mem::replace(&mut end, version.end())..version.start()];
        // With no word in between, a version continues the list that the last one was in.
        if let Some(lead) = PATTERNS.leads.captures_iter(between).last() {
            bound = match (1..lead.len()).find(|it| lead.get(*it).is_some()) {
                Some(1 | 5) => Some(Bound::CalledFixed),
                Some(3 | 6) => None,
                _ => Some(Bound::LastAffected),
            };
        } else if bound.is_none() && ["to", "-"].contains(&between.trim()) {
            bound = Some(Bound::LastAffected);
        }
        let is_fixed =
            PATTERNS.fix_follows.is_match(first_chars(&text[end..], 60)) && bound.is_some();
        found.extend(
            bound.map(|it| (if is_fixed { Bound::CalledFixed } else { it }, version.as_str())),
        );
    }
    found
}

impl Clues {
    pub fn of(advisory: &Advisory, homes: &[Home], identity: &Identity) -> Self {
        let [summary, details] = [&advisory.summary, &advisory.details]
            .map(|it| first_chars(it.as_deref().unwrap_or_default(), MAX_TEXT_CHARS));
        let names =
            [&advisory.name].into_iter().chain(&advisory.records).chain(&advisory.extent.aliases);
        let mut clues = Self {
            ids: names.map(|it| it.to_uppercase()).collect(),
            text: PATTERNS.url.replace_all(&format!("{summary}.\n\n{details}"), " ").into(),
            published: advisory
                .published
                .as_ref()
                .and_then(|it| Some(time::parse(it).ok()?.as_second())),
            year: advisory.name.strip_prefix("CVE-").and_then(|it| it.get(..4)?.parse().ok()),
            commits: commits_in(details).take(MAX_CLUES).collect(),
            ..Self::default()
        };
        clues.other_flaws =
            clues.ids.iter().filter(|it| it.starts_with("CVE-") && **it != advisory.name).count();
        clues.read_ranges(&advisory.extent.ranges, identity);
        let linked = advisory.extent.references.iter().map(|it| &*it.url);
        for url in linked.chain(PATTERNS.url.find_iter(details).map(|it| it.as_str())) {
            clues.read_link(url, homes, identity);
        }
        let text = clues.text.clone();
        versions_in(&text).into_iter().for_each(|(bound, it)| clues.add_version(bound, it, ""));
        clues.read_files(&text);
        clues.add_words(&text, |_| ());
        let title = first_chars(if summary.is_empty() { details } else { summary }, TITLE_CHARS);
        clues.add_words(title, |it| it.is_in_title = true);
        let code = PATTERNS
            .code
            .find_iter(&text)
            .map(|it| it.as_str().trim_end_matches("function").trim_end_matches("method"));
        for name in code.chain(advisory.extent.symbols.iter().map(String::as_str)) {
            let is_plain =
                |it: &&str| !it.contains('_') && !it.chars().skip(1).any(char::is_uppercase);
            clues.add_words(name, |_| ());
            let names = name.split(|it: char| !it.is_alphanumeric() && it != '_');
            names.filter(is_plain).for_each(|it| clues.add_words(it, |it| it.is_code = true));
        }
        // A repeated word counts for more, but less and less.
        clues.words.values_mut().for_each(|it| it.weight = 1.0 + it.weight.ln() / 2.0);
        clues.keep_last_affected();
        clues
    }

    /// The project's own words for the flaw are often those of the fix's message.
    pub fn add_changelog(&mut self, changelog: &Changelog) {
        let entries: BTreeSet<&String> =
            self.ids.iter().flat_map(|it| changelog.entries(it)).collect();
        for entry in entries {
            each_term(&PATTERNS.url.replace_all(entry, " "), |term, written, is_code| {
                let word =
                    Word { written: written.into(), weight: 1.0, is_in_title: false, is_code };
                self.words.entry(term).or_insert(word);
            });
        }
    }

    fn add_words(&mut self, text: &str, mark: impl Fn(&mut Word)) {
        each_term(text, |term, written, is_compound| {
            let new = || Word {
                written: written.into(),
                weight: 0.0,
                is_in_title: false,
                is_code: false,
            };
            let word = self.words.entry(term).or_insert_with(new);
            (word.weight, word.is_code) = (word.weight + 1.0, word.is_code || is_compound);
            mark(word);
        });
    }

    fn add_version(&mut self, bound: Bound, written: &str, package: &str) {
        let named =
            |version| Named { bound, version, written: written.into(), package: package.into() };
        self.versions.extend(Version::parse(written).map(named));
    }

    /// Of the affected versions in one line of releases, only the last bounds the fix.
    fn keep_last_affected(&mut self) {
        self.versions.sort_by(|a, b| (a.bound, &b.version).cmp(&(b.bound, &a.version)));
        self.versions.dedup_by(|a, b| {
            let is_earlier = a.bound == Bound::LastAffected && a.version.line() == b.version.line();
            a.bound == b.bound && (is_earlier || a.version == b.version && a.package == b.package)
        });
        self.versions.truncate(MAX_CLUES);
    }

    fn read_ranges(&mut self, ranges: &[Range], identity: &Identity) {
        let is_own = |it: &&Range| it.package.is_none() || identity.has_package(it);
        let own: Vec<&Range> = ranges
            .iter()
            .filter(|it| it.fixed.is_some() || it.last_affected.is_some())
            .filter(is_own)
            .collect();
        for range in if own.is_empty() { ranges.iter().collect() } else { own } {
            let package = range.package.as_deref().unwrap_or_default();
            let fixed = if range.is_repackaged() { Bound::Repackaged } else { Bound::Fixed };
            for (bound, written) in
                [(fixed, &range.fixed), (Bound::LastAffected, &range.last_affected)]
            {
                let Some(written) = written else { continue };
                match commits_in(written).next() {
                    Some(commit) => self.commits.extend((bound == Bound::Fixed).then_some(commit)),
                    None => self.add_version(bound, written, package),
                }
            }
        }
    }

    fn read_link(&mut self, url: &str, homes: &[Home], identity: &Identity) {
        let page = match repository_of(url) {
            Some((repo, page))
                if identity.is_at(&repo)
                    || homes.first().is_some_and(|it| it.url.eq_ignore_ascii_case(&repo)) =>
            {
                page
            }
            Some(_) => return,
            None => String::new(),
        };
        let release = page.strip_prefix("releases/tag/").or(page.strip_prefix("tags/"));
        let release = release.or_else(|| page.strip_prefix("compare/")?.rsplit("..").next());
        if let Some(tag) =
            release.map(|it| percent_encoding::percent_decode_str(it).decode_utf8_lossy())
        {
            let package = Version::in_tag(&tag)
                .map_or("", |it| it.0)
                .trim_end_matches(['v', '@', '/', '-', '_']);
            self.add_version(Bound::CalledFixed, &tag, package);
        }
        self.read_files(&page);
        let address = url.split('#').next().unwrap_or_default();
        for (name, role) in mentions(address) {
            match role {
                Role::Advisory if page.starts_with("security/") => _ = self.ids.insert(name),
                Role::Advisory => {}
                _ if self.issues.len() < MAX_CLUES
                    && (name.starts_with('#') || address.contains("/browse/")) =>
                {
                    _ = self.issues.insert(name)
                }
                _ => {}
            }
        }
        // A report's number or id, as on a bounty site, is often quoted in the fix.
        let last = address.trim_end_matches('/').rsplit(['/', '=']).next().unwrap_or_default();
        if page.is_empty() && last.bytes().all(|it| it.is_ascii_hexdigit() || it == b'-') {
            self.add_words(last, |_| ());
        }
    }

    fn read_files(&mut self, text: &str) {
        let names = text.split(|it: char| !it.is_alphanumeric() && !"._-".contains(it));
        let names = names.map(|it| it.trim_matches('.')).filter(|it| language_of(it).is_some());
        self.files.extend(names.map(str::to_lowercase));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_words_around_a_version_say_what_it_is() {
        for (text, expected) in [
            ("Shop 2.x before 2.9.1 and 3.0.2 fails.", "2.9.1 CalledFixed, 3.0.2 CalledFixed"),
            ("From 1.0.0 through 1.4.2.", "1.4.2 LastAffected"),
            ("It affects >= 1.0, < 1.2-rc1 and <= 0.9.", "1.2-rc1 CalledFixed, 0.9 LastAffected"),
            (
                "Fixed lately. Shop 5.3.5 crashes. Version 5.4 contains a patch.",
                "5.3.5 LastAffected, 5.4 CalledFixed",
            ),
        ] {
            let found: Vec<_> =
                versions_in(text).iter().map(|(bound, it)| format!("{it} {bound:?}")).collect();
            assert_eq!(found.join(", "), expected);
        }
    }

    #[test]
    fn a_commit_counts_only_where_it_is_named_as_the_fix() {
        let text =
            "v0.0.0-20990102030405-0123456789ab, fixed in commit ABCDEF1, tested at commit 7654321";
        assert_eq!(Vec::from_iter(commits_in(text)), ["0123456789ab", "abcdef1"]);
    }
}
