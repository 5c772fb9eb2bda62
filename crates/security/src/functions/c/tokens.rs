//! A lexer for C and C++. It drops `#if` branches as needed to keep the brackets consistent.

use std::ops::Range;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Word,
    Quoted,
    /// Punctuation. One byte long, except for `::`, `->` and comparisons such as `>=`.
    Mark,
    Directive,
}

#[derive(Clone)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a [u8],
    pub start: usize,
    /// Whether it follows an empty line, a comment line or a directive that is not a conditional.
    pub is_apart: bool,
    pub starts_line: bool,
}

impl Token<'_> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    /// The words of a directive, starting with its name.
    fn words(&self) -> impl Iterator<Item = &[u8]> {
        self.text.split(|it| !is_word(it)).filter(|it| !it.is_empty())
    }
}

#[derive(Default)]
pub struct Lexed<'a> {
    pub tokens: Vec<Token<'a>>,
    pub comments: Vec<Range<usize>>,
    pub quoted: Vec<Range<usize>>,
    /// Dropped `#if` branches, and `#define`s that contain a `{`. Either may hide a function.
    pub skipped: Vec<Range<usize>>,
}

/// The end of the line, following backslash continuations.
fn line_end(source: &[u8], from: usize) -> usize {
    let is_joined = |at: usize| source[..at].ends_with(b"\\") || source[..at].ends_with(b"\\\r");
    let mut breaks = memchr::memchr_iter(b'\n', &source[from..]).map(|it| from + it);
    breaks.find(|at| !is_joined(*at)).unwrap_or(source.len())
}

fn past(source: &[u8], from: usize, closer: &[u8]) -> usize {
    memchr::memmem::find(&source[from..], closer)
        .map_or(source.len(), |it| from + it + closer.len())
}

/// The end of a quoted literal. An unclosed quote, as in the prose of an `#error`, ends at the end
/// of its line.
fn past_quote(source: &[u8], start: usize) -> usize {
    let mut at = start + 1;
    while let Some(&byte) = source.get(at).filter(|it| **it != b'\n') {
        at += 1;
        match byte {
            b'\\' => at += 1 + usize::from(source[at..].starts_with(b"\r\n")),
            _ if byte == source[start] => break,
            _ => {}
        }
    }
    at.min(source.len())
}

/// The end and kind of the token at `start`. The kind is `None` for a comment.
fn scan(source: &[u8], start: usize) -> (usize, Option<Kind>) {
    match &source[start..] {
        [b'/', b'/', ..] => (line_end(source, start), None),
        [b'/', b'*', ..] => (past(source, start + 2, b"*/"), None),
        [b'"' | b'\'', ..] => (past_quote(source, start), Some(Kind::Quoted)),
        [b':', b':', ..] | [b'-', b'>', ..] | [b'<' | b'>' | b'=' | b'!', b'=', ..] => {
            (start + 2, Some(Kind::Mark))
        }
        rest @ [first, ..] if is_word(first) || *first == b'$' => {
            // A number may group its digits, as in 1'000.
            let is_part =
                |it: &&u8| is_word(it) || **it == b'$' || **it == b'\'' && first.is_ascii_digit();
            let (word, after) = rest.split_at(rest.iter().take_while(is_part).count());
            let is_raw =
                matches!(word, b"R" | b"LR" | b"uR" | b"UR" | b"u8R") && after.starts_with(b"\"");
            match after.iter().take(18).position(|it| *it == b'(').filter(|_| is_raw) {
                Some(open) => {
                    let closer = [b")", &after[1..open], b"\""].concat();
                    (past(source, start + word.len() + open, &closer), Some(Kind::Quoted))
                }
                None => (start + word.len(), Some(Kind::Word)),
            }
        }
        _ => (start + 1, Some(Kind::Mark)),
    }
}

pub fn lex(source: &[u8]) -> Lexed<'_> {
    let (mut lexed, mut all) = (Lexed::default(), Vec::<Token<'_>>::new());
    let mut at = if source.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 };
    // The number of line breaks since the last token, and whether a directive is still being read.
    let (mut breaks, mut is_in_directive) = (1, false);
    while let Some(&byte) = source.get(at) {
        if byte == b'\\'
            && let Some(rest) =
                [&b"\\\n"[..], b"\\\r\n"].iter().find(|it| source[at..].starts_with(it))
        {
            at += rest.len();
            continue;
        }
        if byte.is_ascii_whitespace() || byte == 0x0b {
            breaks += usize::from(byte == b'\n');
            is_in_directive &= byte != b'\n';
            at += 1;
            continue;
        }
        let (end, kind) = scan(source, at);
        let start = std::mem::replace(&mut at, end);
        let Some(kind) = kind else {
            lexed.comments.push(start..end);
            continue;
        };
        lexed.quoted.extend((kind == Kind::Quoted).then_some(start..end));
        match all.last_mut().filter(|_| is_in_directive) {
            Some(directive) => directive.text = &source[directive.start..end],
            None => {
                is_in_directive = byte == b'#' && breaks > 0;
                let kind = if is_in_directive { Kind::Directive } else { kind };
                all.push(Token {
                    kind,
                    text: &source[start..end],
                    start,
                    is_apart: breaks > 1,
                    starts_line: breaks > 0,
                });
            }
        }
        breaks = 0;
    }
    choose_branches(all, &mut lexed);
    lexed
}

/// Running counts of open braces, open parentheses and completed statements.
#[derive(Clone, Copy, Default, PartialEq)]
struct Balance {
    open: [isize; 2],
    statements: usize,
}

struct Conditional {
    /// Where the current branch starts: as an index into the kept tokens, and as a byte offset.
    first_token: usize,
    start: usize,
    before: Balance,
    is_dead: bool,
    /// For the first live branch: whether its brackets balance, and whether it has any statements.
    first: Option<(bool, bool)>,
    first_end: usize,
}

/// Keeps the first live (not `#if 0`) branch of each conditional. A later branch is kept only if
/// both it and the first have balanced brackets. Otherwise the branches are alternative ways to
/// open the same block or to start the same function.
fn choose_branches<'a>(all: Vec<Token<'a>>, lexed: &mut Lexed<'a>) {
    let Lexed { tokens: kept, skipped, .. } = lexed;
    let (mut open, mut balance, mut is_apart) =
        (Vec::<Conditional>::new(), Balance::default(), false);
    for (at, token) in all.iter().enumerate() {
        is_apart |= token.is_apart;
        if token.kind != Kind::Directive {
            match token.text {
                b"{" | b"}" => balance.open[0] += if token.text == b"{" { 1 } else { -1 },
                b"(" | b")" => balance.open[1] += if token.text == b"(" { 1 } else { -1 },
                _ => {}
            }
            balance.statements += usize::from(matches!(token.text, b";" | b"}"));
            kept.push(Token { is_apart: std::mem::take(&mut is_apart), ..token.clone() });
            continue;
        }
        let words: Vec<&[u8]> = token.words().take(3).collect();
        let name = words.first().copied().unwrap_or_default();
        let is_dead = words.get(1..) == Some(&[&b"0"[..]]) && !token.text.contains(&b'!');
        let branch = |first, first_end, before, first_token| Conditional {
            first_token,
            start: token.end(),
            before,
            is_dead,
            first,
            first_end,
        };
        if name.starts_with(b"if") {
            open.push(branch(None, 0, balance, kept.len()));
        } else if (name.starts_with(b"el") || name == b"endif")
            && let Some(mut ended) = open.pop()
        {
            let is_whole = balance.open == ended.before.open;
            let is_dropped = ended.is_dead || ended.first.is_some_and(|it| !it.0 || !is_whole);
            if is_dropped {
                kept.truncate(ended.first_token);
                skipped.push(ended.start..token.start);
                balance = ended.before;
            } else if ended.first.is_none() {
                ended.first = Some((is_whole, balance.statements > ended.before.statements));
                ended.first_end = kept.len();
            }
            if name != b"endif" {
                open.push(branch(ended.first, ended.first_end, balance, kept.len()));
            } else if ended.first == Some((true, false))
                && kept[..ended.first_end].last().is_some_and(|it| it.text == b")")
                && all.get(at + 1).is_some_and(|it| it.text == b"{")
            {
                kept.truncate(ended.first_end);
            }
        } else {
            is_apart = true;
            skipped.extend(
                (name == b"define" && token.text.contains(&b'{'))
                    .then_some(token.start..token.end()),
            );
        }
    }
}

pub fn is_word(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_' || !byte.is_ascii()
}
