//! C as a parser can take it. `#if` may cut a statement in two, or open one block in two ways.

use std::sync::LazyLock;

use regex::bytes::Regex;

/// The text with spaces in place of conditional directives, and of each later branch whose braces
/// do not balance; also of the macro in `class EXPORTED Name`. Every byte keeps its line and its offset.
pub fn flattened(source: &[u8]) -> Vec<u8> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        let directive = r"^[ \t]*#[ \t]*(if|el|endif)(?:/\*.*?\*/|\\\r?\n|[^\n])*";
        let skipped = r#"/\*.*?(?:\*/|\z)|//[^\n]*|"(?:\\.|[^"\\\n])*"?|'\\?[^\n]'"#;
        Regex::new(&format!("(?ms-u){directive}|{skipped}|[{{}}]")).expect("a valid pattern")
    });
    let mut blanks = Vec::new();
    // For each open conditional: where its branch began, the depth there, and whether it is a later one.
    let (mut open, mut depth) = (Vec::<(usize, isize, bool)>::new(), 0);
    for found in TOKEN.captures_iter(source) {
        let token = found.get_match();
        let Some(word) = found.get(1).map(|it| it.as_bytes()) else {
            depth += isize::from(token.as_bytes() == b"{") - isize::from(token.as_bytes() == b"}");
            continue;
        };
        if word != b"if"
            && let Some((start, before, true)) = open.pop()
            && depth != before
        {
            blanks.truncate(blanks.partition_point(|it: &std::ops::Range<usize>| it.start < start));
            blanks.push(start..token.start());
            depth = before;
        }
        blanks.push(token.range());
        open.extend((word != b"endif").then_some((token.end(), depth, word == b"el")));
    }
    static EXPORTED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)\b(?:class|struct)\s+([A-Z][A-Z0-9_]+)\s+\w+\s*(?:final\s*)?[:{]")
            .expect("a valid pattern")
    });
    blanks.extend(
        EXPORTED
            .captures_iter(source)
            .filter(|it| !it[0].ends_with(b"final {"))
            .filter_map(|it| Some(it.get(1)?.range())),
    );
    let mut text = source.to_vec();
    blanks.into_iter().flatten().filter(|at| source[*at] != b'\n').for_each(|at| text[at] = b' ');
    text
}

/// `NAME(arguments)`, if a macro so called is all that heads the block which starts at `block`.
pub fn heading_macro(source: &[u8], block: usize) -> Option<std::ops::Range<usize>> {
    static HEAD: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)(?:\A|\n)[ \t]*(?:static[ \t]+)?([A-Z][A-Z0-9_]+[ \t]*\([^(){};]*\))\s*(?:/\*[^\n]*\*/\s*)?\z").expect("a valid pattern")
    });
    let start = block.saturating_sub(500);
    let found = HEAD.captures(&source[start..block])?.get(1)?;
    Some(start + found.start()..start + found.end())
}
