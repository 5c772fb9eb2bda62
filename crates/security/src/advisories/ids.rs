//! Removes the ids of advisories and weaknesses from text. They are removed and not replaced,
//! since a placeholder would give a label away just as well.

use std::sync::LazyLock;

use regex::{Regex, RegexBuilder};

/// Patterns of ids. `~` stands for a separator: a hyphen (also a Unicode one), a space, or an
/// underscore as in `test_cve_2099_0001`.
const IDS: [&str; 9] = [
    r"CVE[-_\u{2010}-\u{2015} :#]{0,3}(?:19|20)[0-9]{2}~?(?:[0-9]{3,}|x{4,})",
    r"GHSA(?:~[0-9a-z]{4}){3}",
    r"(?-u:\b|_)CWE~?[0-9]+",
    r"(?-u:\b|_)(?:CAN|PYSEC|RUSTSEC|HSEC|JLSEC|RSEC|PSF|GO|OSV|GSD|MAL|TALOS|ASA|RHSA|ALSA|RLSA|ELSA|SUSE-SU|JVNDB)[-_](?:19|20)[0-9]{2}[-_:][0-9]+",
    r"(?-u:\b|_)(?:DSA|DLA|USN)-[0-9]{3,4}-[0-9]+",
    r"(?-u:\b|_)(?:OSVDB|ZDI-CAN|ZDI-[0-9]{2}|GLSA-[0-9]{6}|MFSA ?[0-9]{4})[-_: ][0-9]+",
    r"(?-u:\b|_)(?:VU|JVN|JVNVU)#[0-9]{5,}",
    r"(?-u:\b|_)SNYK(?:-[a-z0-9]+){2,}",
    r"(?-u:\b|_)BIT-[a-z-]+-(?:19|20)[0-9]{2}-[0-9]+",
];
/// A URL that matches this points to an advisory or a report, even if it contains no id.
const PLACES: &str = r"/advisor(?:y|ies)|hackerone\.com/|huntr\.(?:dev|com)/|nvd\.nist\.gov|(?:cve|cwe)\.mitre\.org|cve\.org|osv\.dev|snyk\.io|oss-security|fulldisclosure";
/// Marks where an id was removed, until the text around it has been cleaned up.
const GAP: &str = "\u{0}";

struct Patterns {
    ids: Regex,
    places: Regex,
    links: Regex,
    /// Patterns that clean up around a `GAP`, each with its replacement.
    tidying: [(Regex, &'static str); 6],
}

static PATTERNS: LazyLock<Patterns> = LazyLock::new(|| {
    let pattern = |text: &str| {
        RegexBuilder::new(text).case_insensitive(true).build().expect("a valid pattern")
    };
    Patterns {
        ids: pattern(&IDS.join("|").replace('~', r"[-_\u{2010}-\u{2015} ]")),
        places: pattern(PLACES),
        links: pattern(r#"https?://[^\s<>()\[\]"']+"#),
        tidying: [
            (r"\x00(?:(?:[ ,;/&]|and)*\x00)+", GAP),
            (r"(?:\[\x00\]|\(\x00\)|<\x00>|`\x00`)+", GAP),
            // A trailer or list item that contained only an id.
            (r"(?m)^[ \t*]*(?:-[ \t]+)?(?:[\w -]{1,24}:[ \t]*|(?:fix(?:es|ed)?|closes|see|refs?)[ \t]+)?\x00[\x00 \t.:]*(?:\n|\z)", ""),
            (r"(?m)^\x00[\x00 :,-]*", ""),
            (r"[ \t]+\x00", ""),
            (r"\x00", ""),
        ]
        .map(|(text, new)| (pattern(text), new)),
    }
});

/// Removes ids, and links to advisories, from `text`. `more` lists extra ids to remove verbatim.
pub fn without_ids(text: &str, more: &[&str]) -> String {
    let Patterns { ids, places, links, tidying } = &*PATTERNS;
    let named = more
        .iter()
        .filter(|it| !it.is_empty())
        .fold(text.into(), |text: String, id| text.replace(id, GAP));
    let unlinked = links.replace_all(&named, |link: &regex::Captures<'_>| {
        let tells = link[0].contains(GAP) || ids.is_match(&link[0]) || places.is_match(&link[0]);
        if tells { GAP.to_owned() } else { link[0].to_owned() }
    });
    let gapped = ids.replace_all(&unlinked, GAP).into_owned();
    if gapped == text {
        return gapped;
    }
    tidying
        .iter()
        .fold(gapped, |text, (pattern, new)| pattern.replace_all(&text, *new).into_owned())
}

#[cfg(test)]
mod tests {
    use super::without_ids;

    #[test]
    fn ids_go_and_leave_no_mark() {
        for (text, expected) in [
            ("Escape the name (CVE-2099-0001)", "Escape the name"),
            ("[CVE-2099-0001] [GHSA-2222-3333-cfgh] Escape it", "Escape it"),
            ("cve 2099-12345: escape it", "escape it"),
            (
                "Fix CVE‑2099‑0001, CVE-2099-0002 and PYSEC-2099-3 in the parser",
                "Fix in the parser",
            ),
            (
                "Why.\nFixes: CVE-2099-0001\nBug: https://hackerone.com/reports/1\nMore.",
                "Why.\nMore.",
            ),
            ("See [CWE-22](https://cwe.mitre.org/data/definitions/22.html)", ""),
            ("+def test_cve_2099_0001():\n+    # RUSTSEC-2099-0001\n", "+def test_():\n+    #\n"),
            ("-CVE-2099-0001\n+x\n", "-\n+x\n"),
            ("As OWN-7 says, at https://example.org/OWN-7.html", "As says, at"),
        ] {
            assert_eq!(without_ids(text, &["OWN-7"]), expected);
        }
    }

    #[test]
    fn what_only_looks_like_an_id_stays() {
        for text in [
            "go-1.21",
            "Use DSA-2048 keys",
            "we can 2024-01-02",
            "scan-2024-01 ()",
            "https://example.org/a [ ]",
        ] {
            assert_eq!(without_ids(text, &[]), text);
        }
    }
}
