//! Finds the advisory ids and the issue numbers in a text.

use std::sync::LazyLock;

use regex::Regex;

const PATTERN: &str = concat!(
    r"(?-u)(?i:CVE[-_ ][0-9]{4}[-_][0-9]{4,}|GHSA(?:-[0-9a-z]{4}){3})|\b[A-Z]{2,8}-(?:19|20)[0-9]{2}-[0-9]+",
    r"|(?:[#!]|(?i:\b(?:gh|bpo)-|\b(?:bug|issue|ticket|pr):? |\bid=",
    r"|/(?:pulls?|issues?|merge_requests|ticket|bugs?|cl|\+)/))[0-9]{1,9}\b",
    r"|\b[A-Z]{3,12}-[0-9]{2,6}\b",
);
const CLOSING_WORDS: [&str; 4] = ["fix", "clos", "resolv", "address"];
/// How far before a number its closing word may start, with a URL in between.
const CLOSING_BYTES: usize = 80;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Advisory,
    /// The commit is that pull request, merged or squashed.
    Merges,
    Closes,
    Refers,
}

fn is_closed_after(before: &str) -> bool {
    let near = &before[before.ceil_char_boundary(before.len().saturating_sub(CLOSING_BYTES))..];
    let words = near.rsplit('\n').next().unwrap_or_default().split_whitespace().rev().take(3);
    let is_closing = |word: String| CLOSING_WORDS.iter().any(|it| word.starts_with(it));
    words.map(|it| it.trim_start_matches(['(', '[']).to_lowercase()).any(is_closing)
}

/// Each id in capitals, and each issue as `#NUMBER` or as a tracker's key, such as `SHOP-12`.
pub fn mentions(text: &str) -> impl Iterator<Item = (String, Role)> {
    static MENTION: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(PATTERN).expect("a valid pattern"));
    let first_line = text.find('\n').unwrap_or(text.len());
    MENTION.find_iter(text).map(move |found| {
        let (before, written) = (&text[..found.start()], found.as_str());
        let name = written.to_uppercase().replace(['_', ' '], "-");
        let (start, number) =
            name.split_at(name.trim_end_matches(|it: char| it.is_ascii_digit()).len());
        if name.starts_with("GHSA") || start.contains(|it: char| it.is_ascii_digit()) {
            return (name, Role::Advisory);
        }
        let is_first = found.end() <= first_line;
        let is_merge = is_first && before.ends_with('(') && text[found.end()..].starts_with(')')
            || is_first && before.get(..5).is_some_and(|it| it.eq_ignore_ascii_case("merge"))
            || ["!", "/+/"].contains(&start);
        let role = match () {
            () if is_merge => Role::Merges,
            () if is_closed_after(before) => Role::Closes,
            () => Role::Refers,
        };
        let is_key =
            written.starts_with(start) && start.ends_with('-') && !["GH-", "BPO-"].contains(&start);
        (if is_key { name } else { format!("#{}", number.trim_start_matches('0')) }, role)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_to_name_an_issue_has_its_role() {
        for (text, expected) in [
            ("Escape it (#12)\n\nFixes #7, see also gh-8", "#12 Merges, #7 Closes, #8 Refers"),
            ("Merge pull request #12 from a/b", "#12 Merges"),
            ("Merge branch 'a'\n\nSee merge request acme/shop!5", "#5 Merges"),
            ("é\n\nCloses: https://example.org/acme/shop/issues/0031", "#31 Closes"),
            ("SHOP-123: see bug 45", "SHOP-123 Refers, #45 Refers"),
            ("cve_2099_0001 GO-2099-1", "CVE-2099-0001 Advisory, GO-2099-1 Advisory"),
            ("From GHSA-2222-3333-cfgh, in #fff and UTF-8", "GHSA-2222-3333-CFGH Advisory"),
        ] {
            let found: Vec<_> =
                mentions(text).map(|(name, role)| format!("{name} {role:?}")).collect();
            assert_eq!(found.join(", "), expected);
        }
    }
}
