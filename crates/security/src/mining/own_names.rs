//! Tells whether a name in a rule is the project's own. In doubt it is, so that a rule is not
//! offered to other projects by mistake.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::pattern::Role;
use super::vocabulary::{is_well_known, is_well_known_field};
use crate::rules::File;

/// How much of a line is read on each side of a name.
const CONTEXT_BYTES: usize = 200;

/// Whether a line defines a name. The name has been replaced by `@`.
fn is_definition(line: &[u8]) -> bool {
    static DEFINES: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        let definition = r"(?x-u)
            \b(def|fn|func|function|class|struct|enum|trait|module|interface|type|const|static|define|macro_rules!)
                [\s*&]+ (self\.|\([^()]*\)\s*)? @
            | (attr_\w+|alias\w*|define\()\s*.*['\x22:]@
            | ^\s*(\w[\w<>\[\],:?.]*[\s*&]+)+(\w+::)*@\s*[(=;]
            | ^([A-Z_]+\(.*\)[\s*]*)?@\s*\(
            | ^\s*(async\s+)?@\s*\(.*\)\s*(:.*)?\{\s*$
            | ^\s*([\w.]+\.)?@\s*(=[^=]|:\s*(async|function|\()|,\s*(/.*)?$)";
        let other = r"(?-u)^\s*(return|else|new|throw|raise|await|yield|if|unless|echo|print|case|defer|go|not|and|or|assert|with|for|while|import|from)\b|require\(.[^.]";
        [definition, other].map(|it| Regex::new(it).expect("a valid pattern"))
    });
    DEFINES[0].is_match(line) && !DEFINES[1].is_match(line)
}

pub fn defines(text: &[u8], name: &str) -> bool {
    let is_word = |it: &u8| it.is_ascii_alphanumeric() || *it == b'_';
    memchr::memmem::find_iter(text, name).any(|start| {
        let end = start + name.len();
        let before = &text[start.saturating_sub(CONTEXT_BYTES)..start];
        let before = before.rsplit(|it| *it == b'\n').next().unwrap_or_default();
        let after = text[end..text.len().min(end + CONTEXT_BYTES)]
            .split(|it| *it == b'\n')
            .next()
            .unwrap_or_default();
        !before.last().is_some_and(is_word)
            && !after.first().is_some_and(is_word)
            && is_definition(&[before, b"@", after].concat())
    })
}

pub fn is_own(name: &str, role: Role, files: &[File]) -> bool {
    let is_module =
        |file: &File| role == Role::Qualifier && file.path.split(['/', '.']).any(|it| it == name);
    match role {
        Role::Private => !is_well_known_field(name),
        _ => {
            !is_well_known(name)
                && files.iter().any(|it| is_module(it) || defines(&it.text.bytes, name))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::defines;

    #[test]
    fn a_definition_is_told_from_a_use() {
        for line in [
            "    def self.scrub(text)",
            "func (s *Server) scrub(text string) {",
            "static char *scrub(char *text)",
            "scrub(char *text)",
            "#define scrub(x) (x)",
            "DECLARE(char *) scrub (char *text)",
            "  public static List<String> scrub(String text) {",
            "exports.scrub = function (text) {",
            "  async scrub(text) {",
            "const scrub = (text) => text;",
            "    pub fn scrub(text: &str) {",
        ] {
            assert!(defines(format!("x\n{line}\ny").as_bytes(), "scrub"), "{line}");
        }
        for line in [
            "    return scrub(text);",
            "    x = scrub(text)",
            "    scrub(text);",
            "    if (scrub(text)) {",
            "def scrubbed(text):",
            "const scrub = require('scrub');",
            "from tools import scrub",
        ] {
            assert!(!defines(line.as_bytes(), "scrub"), "{line}");
        }
    }
}
