//! Parses a commit message, and removes the trailers and email addresses that identify people.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::{Captures, Regex, RegexBuilder};

const MASK: &str = "[address]";
const MAX_URL_USER_BYTES: usize = 256;
/// With the default DFA size limit, `ADDRESS` falls back to a much slower regex engine.
const DFA_BYTES: usize = 16 << 20;

macro_rules! patterns {
    ($($name:ident = $pattern:expr;)*) => {$(
        static $name: LazyLock<Regex> = LazyLock::new(|| RegexBuilder::new($pattern).dfa_size_limit(DFA_BYTES).build().expect("a valid pattern"));
    )*};
}

patterns! {
    ADDRESS = r"<[^<>\s@]+@[^<>\s@]+>|<?[\p{L}\p{N}_](?:[\p{L}\p{N}_.%+'\[\]-]{0,63}[\p{L}\p{N}_\]])?@(?:[\p{L}\p{N}-]+\.)+\p{L}{2,}>?";
    IDENTITY = r"(?i)^[\s*\[>-]*((?:[a-z0-9.]+-)+by|(?:[a-z]+ed(?: off)?|patch|found|written) by|(?:original[- ]|co-)?authors?|committer|reviewers?|reporter|lgtms?|thanks-to|credits?(?:-to)?|git-svn-id|cc|from|to)\s*:";
    NOT_IDENTITY = r"^\W*(?:(?i:(?:order|group|sort|filter|caus|trigger|us|replac|requir|introduc|affect|block)e?d?[- ]by)\s*:|(?:CC|(?i:from|to))\s*:[^@]*$)";
        // A trailer's label that is wrapped across two lines.
    FOLDED_LABEL = r"(?im)^([\s*\[>-]*(?:(?:[a-z]+-)+|[a-z]+ed|found|written|patch))[ \t]*\r?\n[ \t>]*(-?(?:off-)?by\s*:)";
    // A label whose colon is on the next line, or a `Cc`, `From` or `To` header whose address is on
    // the next line.
    FOLDED_START = r"(?im)^([ \t*\[>-]*(?:(?:[a-z]+-)+by|thanks-|(?:cc|from|to)[ \t]*:[^@\r\n]*))\r?\n[ \t]*(:|to:|[^\r\n:]*<[^<>\s]+@)";
    // A line that never continues a credit, however it is indented: a reference to an issue or a
    // commit, a separator, or a list of versions.
    REFERENCE = r"(?i)^[\s*>-]*(?:(?:clos(?:es?|ed)|fix(?:e[sd])?|resolve[sd]?|refs?|references?|see(?:-also)?|part|follow(?:s|-?up)?|relate[sd]|regression|address(?:es)?|bug|link|change-id)\b(?::|.*(?:[#/]|\b[0-9a-f]{4,}\b))|\(?cherry[- ]picked|(?:CVE|GHSA)-\S*$|#\d|[-=_]{3}|(?:[^@]*?\s\d+\.\d){2})";
    // The start of another trailer or a link. If indented, it may still continue a credit.
    OTHER_TRAILER = r"(?i)^[\s*>-]*(?:[a-z][\w-]*(?: [\w-]+)?:(?:\s|$)|https?://|(?:CVE|GHSA)-)";
    // A short phrase that starts with a name and is not a sentence, such as `Roe of Example`.
    NAME_FIRST = r"^\p{Lu}\p{Ll}+(?: (?:of|at|from|and) | \()[^.:]{1,50}$";
// A line ending that shows that the credit continues on the next line.
    UNFINISHED = r"(?i)(?:^[^@]*:|[,;&/(<+\\-]|\s(?:and|of|from|at|the|with|for|by|via))$";
    // A line with only names, handles and addresses.
    NAMES = r"^[\s*>-]*(?:(?:[(\[<\x22']?(?:[\p{Lu}\p{Lo}][\p{L}\p{M}.'’-]*|\S*@\S+)[)\]>\x22']?[,;.]?|and|&|of|at|from|the|on|github|v[ao]n|de[nr]?|d[aiu]|l[ae]|bin|al)(?:\s+|$)){1,12}$";
    CHERRY_PICK = r"(?i-u)(?:cherry[- ]?picked from(?: commit)?|back-?port(?:ed)? (?:of|from)(?: commit)?|upstream[- ]commit:?)\s+([0-9a-f]{7,64})\b|\bcommit ([0-9a-f]{40,64}) upstream\b";
    CVE = r"(?i-u)CVE[-_ ]((?:19|20)[0-9]{2})[-_]([0-9]{4,})";
}

pub struct Message {
    /// The first paragraph on one line, as git shows it.
    pub subject: String,
    pub body: String,
    /// The kinds of identity trailer that were removed, such as `reported-by`.
    pub trailers: BTreeSet<String>,
    /// The full or abbreviated ids of the commits that the message says this one was copied from.
    pub copied_from: BTreeSet<String>,
    pub cves: BTreeSet<String>,
}

/// An identity trailer, such as `Reported-by`, that may continue on the next line.
struct Credit<'a> {
    /// The indentation of the trailer's first line.
    indent: usize,
    last: &'a str,
    is_after_gap: bool,
}

fn indent(line: &str) -> usize {
    line.chars().take_while(|it| *it == '>' || it.is_whitespace()).count()
}

impl<'a> Credit<'a> {
    /// Extends the credit with `line`. `None` if the line does not continue it.
    fn folded_onto(self, line: &'a str) -> Option<Self> {
        if line.is_empty() {
            return self.last.ends_with([':', ',']).then_some(Self { is_after_gap: true, ..self });
        }
        let is_item = |it: &str| it.trim_start().starts_with(['-', '*']);
        let (is_indented, is_unfinished) =
            (indent(line) > self.indent, UNFINISHED.is_match(self.last));
        let is_link = line.trim_start().starts_with("http");
        let is_other = REFERENCE.is_match(line)
            || OTHER_TRAILER.is_match(line) && !(is_indented && (is_unfinished || !is_link));
        let goes_on = match self.is_after_gap {
            true => !is_other && (is_indented || is_item(line) || NAMES.is_match(line)),
            false if line.starts_with([' ', '\t']) && line.contains('@') => true,
            false => {
                let is_next_item =
                    is_item(line) && is_item(self.last) && !IDENTITY.is_match(self.last);
                let has_address = line.contains('@') && line.contains('<') && line.contains('>');
                let is_name =
                    NAMES.is_match(line) || !self.last.ends_with('>') && NAME_FIRST.is_match(line);
                !is_other
                    && (is_indented || is_next_item || has_address || is_unfinished || is_name)
            }
        };
        goes_on.then_some(Self { last: line, is_after_gap: false, ..self })
    }
}

impl Message {
    pub fn parse(text: &str) -> Self {
        let joined = FOLDED_LABEL.replace_all(text, |it: &Captures<'_>| {
            let has_hyphen = it[1].ends_with('-') || it[2].starts_with('-');
            format!("{}{}{}", &it[1], if has_hyphen { "" } else { " " }, &it[2])
        });
        let joined = FOLDED_START.replace_all(&joined, |it: &Captures<'_>| {
            format!("{}{}{}", &it[1], if it[2].ends_with(':') { "" } else { " " }, &it[2])
        });
        let mut trailers = BTreeSet::new();

        let mut lines = joined.lines().map(str::trim_end).skip_while(|line| line.is_empty());
        let first = lines.next();
        let mut credit: Option<Credit<'_>> = None;
        let mut lines = lines.filter(|line| {
            let trailer = line.contains(':').then(|| IDENTITY.captures(line)).flatten();
            if let Some(trailer) = trailer.filter(|_| !NOT_IDENTITY.is_match(line)) {
                trailers.insert(trailer[1].to_lowercase().replace(' ', "-"));
                credit = Some(Credit { indent: indent(line), last: line, is_after_gap: false });
                return false;
            }
            credit = credit.take().and_then(|it| it.folded_onto(line));
            credit.is_none() || line.is_empty()
        });
        let subject: Vec<&str> =
            first.into_iter().chain(lines.by_ref().take_while(|it| !it.is_empty())).collect();
        let body = lines.collect::<Vec<_>>().join("\n");
        let copied = CHERRY_PICK.captures_iter(text).filter_map(|it| it.get(1).or(it.get(2)));
        Self {
            subject: mask_addresses(&subject.join(" ")).into(),
            body: mask_addresses(body.trim_matches('\n')).into(),
            trailers,
            copied_from: copied.map(|id| id.as_str().to_lowercase()).collect(),
            cves: CVE.captures_iter(text).map(|it| format!("CVE-{}-{}", &it[1], &it[2])).collect(),
        }
    }
}

pub fn mask_addresses(text: &str) -> Cow<'_, str> {
    if text.contains('@') { ADDRESS.replace_all(text, MASK) } else { text.into() }
}

/// Like `mask_addresses`, but keeps image names such as `logo@2x.png`, and URLs such as
/// `https://a.com@b.com`, which may be the vulnerability itself.
pub fn mask_addresses_in_code(line: &str) -> Cow<'_, str> {
    if !line.contains('@') {
        return line.into();
    }
    ADDRESS.replace_all(line, |found: &Captures<'_>| {
        let (before, text) = (&line[..found.get_match().start()], &found[0]);
        // The search is bounded, or a long line of addresses would take quadratic time.
        let near = before.bytes().rev().take(MAX_URL_USER_BYTES).position(|it| b" /".contains(&it));
        let is_in_url = near.is_some_and(|back| before[..before.len() - back].ends_with("://"));
        let is_image =
            [".png", ".jpg", ".gif", ".svg", ".webp"].iter().any(|it| text.ends_with(it));
        if is_in_url || is_image { text.to_owned() } else { MASK.into() }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn identities_go_and_the_rest_stays() {
        let message = Message::parse(
            "\nFix cve-2099-0001\nin two lines\n\nAsk ann.lee+x@mail.example.org.\nFixes: #1, CVE-2099-12345\n\n\
             Reported-by: Ann\nCo-Authored-By: B\n  <b@example.org>\n(cherry picked from commit ABCDEF1234)\n",
        );
        assert_eq!(message.subject, "Fix cve-2099-0001 in two lines");
        assert_eq!(
            message.body,
            "Ask [address].\nFixes: #1, CVE-2099-12345\n\n(cherry picked from commit ABCDEF1234)"
        );
        assert_eq!(Vec::from_iter(message.trailers), ["co-authored-by", "reported-by"]);
        assert_eq!(Vec::from_iter(message.copied_from), ["abcdef1234"]);
        assert_eq!(Vec::from_iter(message.cves), ["CVE-2099-0001", "CVE-2099-12345"]);
    }

    #[test]
    fn a_credit_goes_whole_however_it_is_folded() {
        for credit in [
            "Reported-by:\n  Jane Roe",
            "Reported-by:\njane roe",
            "Reported-by:\n\n  Jane Roe",
            "Reported-by: Jane\nRoe",
            "Reported-by: Jane\r\n\tRoe\r\n\tof the lab",
            "Reported-by: A. Miles of the lab, and\njroe",
            "Reported-by:\n- Jane Roe\n- roe99",
            "Reported-by: Jane\nvan der Roe <j@example.org>",
            "Reported-\nby: Jane Roe",
            "> Reported-by:\n>   Jane Roe",
            "CC: Jane Roe\n <jane@example.org>",
            "To:\n Jane Roe <jane@example.org>",
            "Reported-by: Bob Ray, Jane\nRoe of Example security team",
            "Reported-by: Jane\nRoe (Team 42)",
            "Reported-by: Jane\nRoe <j@example.org> (Acme security)",
            "Reported-by: Bob Ray\n  Acme Security: Jane Roe",
            "Reported-by:\n  https://example.org/JaneRoe",
            "Reported-by:\n  Seema Roe (Acme/Security)",
            "Reported-by: Bob Ray,\n\n  Jane Roe",
            "Reported-by: Bob\n\u{3000}jane Roe",
            "Reported-by\n  : Jane Roe",
            "Thanks-\nto: Jane Roe",
            "Found\nby: Jane Roe",
        ] {
            let message = Message::parse(&format!("s\n\nProse.\n{credit}\nCloses #12\n\nMore."));
            assert_eq!(
                message.body.replace("\n\nC", "\nC"),
                "Prose.\nCloses #12\n\nMore.",
                "{credit}"
            );
        }
        for kept in [
            "This also mends the parser.",
            "  Fixes #3",
            "Bug: 7",
            "\nJane Roe agrees.",
            "CVE-2099-0001",
        ] {
            assert_eq!(
                Message::parse(&format!("s\n\nReported-by: A\n{kept}")).body,
                kept.trim_start_matches('\n')
            );
        }
    }

    #[test]
    fn prose_after_a_colon_is_no_part_of_a_credit() {
        for (credit, prose) in [
            ("Supported by:", "Abc 5.0+, Def 10.14+"),
            ("Author: roe@example.org:", "Restore the terminal's mode first."),
        ] {
            assert_eq!(Message::parse(&format!("s\n\n{credit}\n{prose}")).body, prose);
        }
    }

    #[test]
    fn trailers_are_told_from_prose() {
        for line in [
            "Project-DCO-1.1-Signed-off-by: A",
            "> Signed-off-by: A",
            "Suggested by: A",
            "From: A <a@b.org>",
            "Cc: A",
            "LGTMs: a",
            "Original-Author: A",
        ] {
            assert_eq!(Message::parse(&format!("s\n\n{line}")).body, "", "{line}");
        }
        for line in ["Order-by: is quoted", "Caused by: a loop", "CC: defaults to gcc", "From: 1.0"]
        {
            assert_eq!(Message::parse(&format!("s\n\n{line}")).body, line);
        }
    }

    #[test]
    fn code_is_not_taken_for_an_address() {
        for code in [
            "+@app.route('/')",
            "-@items.size",
            "left-pad@1.3.0",
            "logo@2x.png",
            "'https://a.com@b.com/'",
            "ftp://a:b@c.com",
            "@@ -1 +1 @@ def a.bc",
            "x = 1+@count.to_i",
        ] {
            assert_eq!(mask_addresses_in_code(code), code);
        }
        assert_eq!(
            mask_addresses("+by <root@localhost>, 1+bot[bot]@users.example.org"),
            "+by [address], [address]"
        );
    }
}
