//! Source lines as tokens, without white space or comments. It knows each language only roughly.

use std::ops::Range;

use crate::git::paths::language_of;

pub type Token<'a> = &'a [u8];

/// What starts a comment to the end of the line, and the ends of a longer one.
fn comment_marks(path: &str) -> (&'static [&'static str], &'static [[&'static str; 2]]) {
    const STARRED: &[[&str; 2]] = &[["/*", "*/"]];
    match language_of(path).unwrap_or_default() {
        "Python" => (&["#"], &[["\"\"\"", "\"\"\""], ["'''", "'''"]]),
        "Ruby" => (&["#"], &[["=begin", "\n=end"]]),
        "PHP" => (&["//", "# "], STARRED),
        "Lua" | "SQL" | "Haskell" => (&["--"], STARRED),
        "Erlang" => (&["%"], &[]),
        "Lisp" | "Clojure" => (&[";"], &[]),
        "HTML" => (&[], &[["<!--", "-->"]]),
        "Perl" | "Shell" | "PowerShell" | "R" | "Julia" | "Elixir" | "Tcl" | "" => (&["#"], &[]),
        _ => (&["//"], STARRED),
    }
}

pub fn is_word(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_' || !byte.is_ascii()
}

#[derive(Default)]
pub struct Code {
    /// With spaces in place of comments.
    text: Vec<u8>,
    starts: Vec<usize>,
}

impl Code {
    /// A line longer than `longest` reads as blank.
    pub fn read(mut text: Vec<u8>, path: &[u8], longest: usize) -> Self {
        let ends = memchr::memchr_iter(b'\n', &text).map(|it| it + 1);
        let mut starts: Vec<usize> = [0].into_iter().chain(ends).chain([text.len()]).collect();
        starts.dedup();
        let (short, long) = comment_marks(&String::from_utf8_lossy(path));
        let (mut at, mut quote, mut is_first) = (0, None, true);
        while let Some(&byte) = text.get(at) {
            let rest = &text[at..];
            let until = |end: &str, from: usize| {
                memchr::memmem::find(&rest[from..], end.as_bytes()).map(|it| from + it)
            };
            let mut length = 1;
            match (byte, quote) {
                (b'\n', _) => quote = None,
                (b'\\', _) => length = 2,
                (_, Some(open)) => quote = Some(open).filter(|it| *it != byte),
                _ if is_word(&byte) || byte == b' ' => {}
                _ => {
                    if let Some([open, close]) =
                        long.iter().find(|it| rest.starts_with(it[0].as_bytes()))
                    {
                        length = until(close, open.len()).map_or(rest.len(), |it| it + close.len());
                        // Within a statement, Python's long strings are data.
                        if is_first || open != close {
                            text[at..at + length].fill(b' ');
                        }
                    } else if short.iter().any(|it| rest.starts_with(it.as_bytes())) {
                        length = until("\n", 0).unwrap_or(rest.len());
                        text[at..at + length].fill(b' ');
                    } else if b"\"'".contains(&byte) {
                        quote = Some(byte);
                    }
                }
            }
            is_first = byte == b'\n' || is_first && byte.is_ascii_whitespace();
            at += length;
        }
        for line in starts.windows(2).filter(|it| it[1] - it[0] > longest) {
            text[line[0]..line[1]].fill(b' ');
        }
        Self { text, starts }
    }

    pub fn line_count(&self) -> u32 {
        self.starts.len().saturating_sub(1) as u32
    }

    pub fn line(&self, line: u32) -> Vec<Token<'_>> {
        self.tokens(line..line + 1)
    }

    /// Words, and single marks. Both kinds of quote are one.
    pub fn tokens(&self, lines: Range<u32>) -> Vec<Token<'_>> {
        let [start, end] = [lines.start, lines.end]
            .map(|it| self.starts.get(it as usize).map_or(self.text.len(), |it| *it));
        let tokens = self.text[start..end].chunk_by(|a, b| is_word(a) && is_word(b));
        tokens
            .filter(|it| !it[0].is_ascii_whitespace())
            .map(|it| if it == b"'" { b"\"" } else { it })
            .collect()
    }
}

/// A line as the weighted parts of its words, so that one can be compared with many.
pub struct Parts {
    /// A hash of each, with its weight, sorted.
    parts: Vec<(u32, u32)>,
    pub weight: u32,
}

impl Parts {
    pub fn of(tokens: &[Token<'_>]) -> Self {
        let words = tokens.iter().flat_map(|it| it.split(|it| *it == b'_'));
        let parts = words
            .flat_map(|it| it.chunk_by(|a, b| !(a.is_ascii_lowercase() && b.is_ascii_uppercase())));
        let weighted = |part: &[u8]| {
            let hash = part.iter().fold(0_u32, |hash, it| {
                hash.wrapping_mul(131).wrapping_add(it.to_ascii_lowercase().into())
            });
            (hash, if is_word(&part[0]) { 3 } else { 1 })
        };
        let mut parts: Vec<(u32, u32)> = parts.map(weighted).collect();
        parts.sort_unstable();
        Self { weight: parts.iter().map(|it| it.1).sum(), parts }
    }

    /// From 0 to 1.
    pub fn similarity(&self, other: &Self) -> f64 {
        let (mut others, mut shared) = (other.parts.iter().peekable(), 0);
        for part in &self.parts {
            while others.next_if(|it| *it < part).is_some() {}
            shared += others.next_if_eq(&part).map_or(0, |it| it.1);
        }
        f64::from(2 * shared) / f64::from((self.weight + other.weight).max(1))
    }
}

/// The tokens of `own` that `other` lacks, or has fewer of.
pub fn surplus<'a>(own: &[Token<'a>], other: &[Token<'_>]) -> Vec<Token<'a>> {
    let mut counts = std::collections::HashMap::new();
    other.iter().for_each(|it| *counts.entry(*it).or_insert(0_isize) += 1);
    let is_extra = |it: &Token<'a>| {
        counts.get_mut(*it).is_none_or(|left| std::mem::replace(left, *left - 1) <= 0)
    };
    own.iter().copied().filter(is_extra).collect()
}
