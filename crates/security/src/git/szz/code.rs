//! An approximate tokenizer for source code in many languages. It drops white space and comments.

use std::ops::Range;

use crate::git::paths::language_of;

pub type Token<'a> = &'a [u8];

/// Replaces a space inside a string literal, so that the space is kept as a token.
const QUOTED_SPACE: u8 = 1;
const MIN_WORD_BYTES: usize = 3;

/// The file's line comment markers, and its opening and closing block comment markers.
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

/// The words within a name, in lower case. A space before each tells it from a whole name.
pub fn words_in(name: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    let parts = name.split(|it| !it.is_ascii_alphabetic());
    let words = parts
        .flat_map(|it| it.chunk_by(|a, b| !(a.is_ascii_lowercase() && b.is_ascii_uppercase())));
    words
        .filter(|it| it.len() >= MIN_WORD_BYTES)
        .map(|it| [b" ", &*it.to_ascii_lowercase()].concat())
}

/// Replaces comments with spaces. Regexes, URLs and here-documents also contain comment markers,
/// but usually right after other text. Doubtful text is kept as code: a kept comment only adds a
/// stray vote, but dropped code can lose the right answer.
fn blank_comments(text: &mut [u8], path: &str) {
    let (short, mut long) = comment_marks(path);
    let (mut at, mut quote, mut is_first, mut last) = (0, None, true, b':');
    while let Some(&byte) = text.get(at) {
        let rest = &text[at..];
        let until = |end: &str, from: usize| {
            memchr::memmem::find(&rest[from..], end.as_bytes()).map(|it| from + it)
        };
        let before = if is_first { b' ' } else { text[at - 1] };
        let stands_apart =
            before.is_ascii_whitespace() || byte == b'/' && b";,(){}".contains(&before);
        let opens = |mark: &str| rest.starts_with(mark.as_bytes());
        let (mut length, mut is_comment) = (1, false);
        match (byte, quote) {
            (b'\n', _) => quote = None,
            (b'\\', _) => length = 2,
            (b' ', Some(_)) => text[at] = QUOTED_SPACE,
            (_, Some(open)) => quote = Some(open).filter(|it| *it != byte),
            _ if is_word(&byte) || byte == b' ' => {}
            _ => match long.iter().find(|it| opens(it[0]) && (stands_apart || it[0] == it[1])) {
                Some([open, close]) => match until(close, open.len()) {
                    Some(end) => {
                        length = end + close.len();
                        // In Python, a triple-quoted string inside a statement is not a docstring.
                        is_comment = open != close || is_first && !b"(,=[+%\\".contains(&last);
                    }
                    None => long = &[],
                },
                None if stands_apart && short.iter().any(|it| opens(it)) && !opens("#{") => {
                    (length, is_comment) = (until("\n", 0).unwrap_or(rest.len()), true);
                }
                None => quote = Some(byte).filter(|it| b"\"'`".contains(it)),
            },
        }
        if is_comment {
            text[at..at + length].fill(b' ');
        } else if !byte.is_ascii_whitespace() {
            last = byte;
        }
        is_first = byte == b'\n' || is_first && byte.is_ascii_whitespace();
        at += length;
    }
}

#[derive(Default)]
pub struct Code {
    /// The source, with comments replaced by spaces.
    text: Vec<u8>,
    starts: Vec<usize>,
}

impl Code {
    /// Lines longer than `longest` bytes are treated as blank.
    pub fn read(mut text: Vec<u8>, path: &[u8], longest: usize) -> Self {
        let ends = memchr::memchr_iter(b'\n', &text).map(|it| it + 1);
        let mut starts: Vec<usize> = [0].into_iter().chain(ends).chain([text.len()]).collect();
        starts.dedup();
        blank_comments(&mut text, &String::from_utf8_lossy(path));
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

    /// The indentation of the first of these lines that contains code.
    pub fn indent(&self, lines: Range<u32>) -> Option<usize> {
        let line = lines.into_iter().find(|it| !self.line(*it).is_empty())?;
        self.text[self.starts[line as usize]..].iter().position(|it| !it.is_ascii_whitespace())
    }

    /// Splits the lines into words and single punctuation marks. `'` is normalised to `"`.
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

/// A line as a multiset of weighted subwords and punctuation, for fast repeated comparison.
pub struct Parts {
    /// Each part's hash and weight, sorted.
    parts: Vec<(u32, u32)>,
    pub weight: u32,
}

impl Parts {
    pub fn of(tokens: &[Token<'_>]) -> Self {
        let words = tokens
            .iter()
            .filter(|it| it[0] != QUOTED_SPACE)
            .flat_map(|it| it.split(|it| *it == b'_'));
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

    /// The weighted Dice coefficient, from 0 to 1.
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_comments_are_lost() {
        for (path, source, expected) in [
            ("a.c", "a(/* b */c); // d\n/* e\n f */ g(\"//\");", "a(c);g(\"//\");"),
            ("a.rb", "a =~ /\\A#{b}/ # c\n  #{d}", "a=~/\\A#{b}/#{d}"),
            ("a.js", "a(`http://${b}`, /[/*]/);\nc(); /* d */", "a(`http://${b}`,/[/*]/);c();"),
            ("a.go", "//go:embed\na(`static/*`)\nb /* never closed", "a(`static/*`)b/*neverclosed"),
            ("a.sh", "[ $# = 0 ] # a", "[$#=0]"),
            ("a.py", "def a():\n  '''b'''\n  c(\n  '''d''')", "defa():c(\"\"\"d\"\"\")"),
        ] {
            let code = Code::read(source.into(), path.as_bytes(), 100);
            assert_eq!(String::from_utf8_lossy(&code.tokens(0..9).concat()), expected);
        }
    }
}
