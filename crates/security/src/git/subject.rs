//! Reduces a commit's subject to the words that its backports share.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use oraclebuild_core::error::first_chars;

const MAX_CHARS: usize = 300;

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a valid pattern")
}

/// The subject without its case, punctuation, branch tags and pull request number.
pub fn normalised(subject: &str) -> String {
    static STEPS: LazyLock<[(Regex, &str); 5]> = LazyLock::new(|| {
        let target_branch =
            r"^((back-?port|cherry-pick).*) (to|into|onto|for) (\S*\d\S*|stable)( branch)?\W*$";
        let leading_tags = concat!(
            r"^(\s*(\[[^\]]*\]|\([^)]*\)|(release[-/]|v)?\d+\.[\dx.]+\s*[:|-]",
            r"|(back-?port|cherry-pick)(ed)?( of)?( (pr )?#\d+)?\b:?))+",
        );
        let trailing_tags =
            r"(\s*(\((#\d+|v?\d+\.[\dx.]+)\)|\[[^\]]*\]|\((backport|cherry)[^)]*\)))+\W*$";
        [
            (target_branch, "$1"),
            (leading_tags, ""),
            (trailing_tags, ""),
            (r"[^\pL\pN]+", " "),
            (r"\bfix(e[ds]|ing)\b", "fix"),
        ]
        .map(|(pattern, new)| (regex(pattern), new))
    });
    let step = |text: String, (pattern, new): &(Regex, &str)| {
        pattern.replace_all(&text, *new).into_owned()
    };
    STEPS.iter().fold(first_chars(subject, MAX_CHARS).to_lowercase(), step).trim().into()
}

/// The numbers of the project's own issues. `(#12)` is a pull request, and `other/project#12` is
/// another project's.
pub fn issues(subject: &str) -> Vec<&str> {
    static ISSUE: LazyLock<Regex> = LazyLock::new(|| regex(r"(?:^|[^(\w])#(\d{2,5})\b"));
    ISSUE.captures_iter(subject).filter_map(|it| Some(it.get(1)?.as_str())).collect()
}

/// Words that do not tell two subjects apart.
pub struct GenericWords {
    /// Words that say nothing.
    pub filler: HashSet<String>,
    /// Words that name a kind of change, and so say something only beside another word.
    pub vague: HashSet<String>,
}

impl GenericWords {
    /// Whether two commits with this subject are likely one change. A subject that git or a web
    /// editor wrote by itself never is.
    pub fn is_telling(&self, subject: &str, normalised: &str) -> bool {
        static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
            [
                r"^merged? (remote |tracking |in )*(branch|tag|commit|\S+ into )",
                r"(?i)^(update|create|delete|add|fix)e?d? \S+\.\w+( \(#\d+\))?$",
                // One word can tell if it is an issue's number, or in a script without spaces.
                r"\d{3}|[^\x00-\x7f]{4}",
            ]
            .map(regex)
        });
        let [by_git, by_editor, tells_alone] = &*PATTERNS;
        let words: Vec<&str> =
            normalised.split_whitespace().filter(|it| !self.filler.contains(*it)).collect();
        (words.len() > 1 || words.iter().any(|it| tells_alone.is_match(it)))
            && words.iter().any(|it| !self.vague.contains(*it))
            && !by_git.is_match(normalised)
            && !by_editor.is_match(subject)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_backport_has_the_subject_of_its_original() {
        for subject in [
            "Fix overflow in parse_url",
            "[3.1] Fixed overflow in parse_url() (#1234)",
            "v2.x: fixes overflow in parse_url",
            "release/2.4: fixing overflow in parse_url [backport]",
            "Backport #12: Fix overflow in parse_url to 3.1-stable",
        ] {
            assert_eq!(normalised(subject), "fix overflow in parse url", "{subject}");
        }
    }

    #[test]
    fn only_the_projects_own_issues_count() {
        assert_eq!(issues("Fix #123 and other/lib#45, see #6 (#789)"), ["123"]);
    }

    #[test]
    fn generic_and_generated_subjects_do_not_tell() {
        let set = |words: &[&str]| words.iter().map(|it| (*it).into()).collect();
        let words = GenericWords { filler: set(&["fix", "a"]), vague: set(&["memory", "leak"]) };
        for (subject, tells) in [
            ("Fix a memory leak", false),
            ("Fix a leak in the parser", true),
            ("Fix parser", false),
            ("Fix #1234", true),
            ("Update README.md", false),
            ("Merge branch 'x' into y", false),
        ] {
            assert_eq!(words.is_telling(subject, &normalised(subject)), tells, "{subject}");
        }
    }
}
