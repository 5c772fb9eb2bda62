//! Finds C and C++ functions from tokens and braces. A tree-sitter grammar misparses macros that it
//! cannot expand, and then assigns one function the lines of others.

mod brackets;
mod head;
#[cfg(test)]
mod tests;
mod tokens;

use std::ops::Range;

use brackets::Brackets;
use head::{Head, Item, NOT_NAMES, STATEMENTS};
pub use tokens::is_word;
use tokens::{Kind, Token, lex};

const MAX_NESTING: usize = 32;
/// Only this many items at the end of a head are used to classify it.
const MAX_HEAD_ITEMS: usize = 2000;
/// The most parameters that a K&R-style definition may declare.
const MAX_OLD_PARAMETERS: usize = 40;
/// The most items from a local class's keyword to its opening brace.
const MAX_LOCAL_HEAD_ITEMS: usize = 40;
const LABELS: &str = "public private protected slots signals Q_SLOTS Q_SIGNALS";

/// A function definition. All ranges are byte offsets into the source.
pub struct Definition {
    /// The names of the scopes and functions around it, then its own.
    pub path: Vec<Range<usize>>,
    pub bytes: Range<usize>,
    pub body_start: usize,
    /// The index of the enclosing function in `Outline::definitions`.
    pub outer: Option<usize>,
    /// Whether its braces look unbalanced, so that its bounds may be wrong.
    pub is_doubtful: bool,
}

#[derive(Default)]
pub struct Outline {
    pub definitions: Vec<Definition>,
    pub comments: Vec<Range<usize>>,
    pub quoted: Vec<Range<usize>>,
    /// Byte ranges that may hold a function that was not recognised.
    pub unparsed: Vec<Range<usize>>,
}

struct Text<'a> {
    tokens: Vec<Token<'a>>,
    brackets: Brackets,
    is_cpp: bool,
}

/// The context inside a pair of braces.
#[derive(Clone, Default)]
struct Within {
    path: Vec<Range<usize>>,
    function: Option<usize>,
    depth: usize,
}

pub fn outline(source: &[u8], is_cpp: bool) -> Outline {
    let tokens::Lexed { tokens, comments, quoted, skipped } = lex(source);
    let text = Text { brackets: Brackets::of(&tokens, source), tokens, is_cpp };
    let mut outline = Outline { definitions: Vec::new(), comments, quoted, unparsed: skipped };
    text.declarations(0..text.tokens.len(), &Within::default(), source, &mut outline);
    outline
}

impl Text<'_> {
    fn bytes(&self, tokens: &Range<usize>) -> Range<usize> {
        if tokens.is_empty() {
            0..0
        } else {
            self.tokens[tokens.start].start..self.tokens[tokens.end - 1].end()
        }
    }

    /// Marks macro calls outside functions as unparsed, since a macro may expand to a function.
    fn note_macros(&self, items: &[Item], outline: &mut Outline) {
        let has_value = items.iter().any(|it| self.is_among(it.start, "="));
        for (at, pair) in items.windows(2).enumerate().filter(|it| self.is_parenthesised(&it.1[1]))
        {
            let stands_alone = at == 0
                || self.is_parenthesised(&items[at - 1])
                || self.is_among(items[at - 1].start, "static");
            let has_statements =
                self.tokens[pair[1].clone()].iter().any(|it| matches!(it.text, b"{" | b";"));
            let is_call = || {
                self.is_name(&pair[0])
                    && !self.is_among(pair[0].start, NOT_NAMES)
                    && self.parameters(&pair[1]).is_none()
            };
            if stands_alone && self.is_capitals(&pair[0])
                || has_statements
                || !has_value && !self.is_cpp && is_call()
            {
                outline.unparsed.push(self.bytes(&(pair[0].start..pair[1].end)));
            }
        }
    }

    fn declarations(
        &self,
        range: Range<usize>,
        within: &Within,
        source: &[u8],
        outline: &mut Outline,
    ) {
        let class = within.path.last().map_or(&[][..], |it| &source[it.clone()]);
        // The items since the last semicolon, and the statements since the last block.
        let (mut items, mut statements) = (Vec::<Item>::new(), Vec::<Vec<Item>>::new());
        // `gap` is the first token after the last function. `is_gap_stray` is set if the text since
        // then looks like part of a function body.
        let (mut at, mut gap, mut is_gap_stray) = (range.start, range.start, false);
        while at < range.end {
            let (token, mut item) = (&self.tokens[at], self.item_at(at));
            item.end = item.end.min(range.end);
            at = item.end;
            match token.text {
                b";" => {
                    self.note_macros(&items, outline);
                    statements.push(std::mem::take(&mut items));
                }
                b":" if items.last().is_some_and(|it| self.is_among(it.start, LABELS)) => {
                    items.clear()
                }
                b"}" => (items, is_gap_stray) = (Vec::new(), true),
                b"{" => {
                    let old_style = || {
                        statements
                            .iter()
                            .rev()
                            .take(MAX_OLD_PARAMETERS)
                            .find_map(|it| self.old_style_head(it))
                    };
                    let head = match &items[items.len().saturating_sub(MAX_HEAD_ITEMS)..] {
                        _ if within.depth > MAX_NESTING => Head::Unknown,
                        [] => old_style().unwrap_or(Head::Unknown),
                        items => self.head(items, class),
                    };
                    statements.clear();
                    match head {
                        Head::Value if items.len() < MAX_HEAD_ITEMS / 4 => {
                            let has_code =
                                self.tokens[item.clone()].iter().any(|it| it.text == b";");
                            outline.unparsed.extend(has_code.then(|| self.bytes(&item)));
                            // A word after an initialiser's braces starts a new declaration.
                            let is_over =
                                self.tokens.get(at).is_some_and(|it| it.kind == Kind::Word)
                                    && items.iter().any(|it| self.is_among(it.start, "="));
                            if is_over {
                                items.clear()
                            } else {
                                items.push(item)
                            }
                            continue;
                        }
                        // A member with an annotation and a value, as in
                        // `int n GUARDED_BY(lock){0};`.
                        Head::Function { first, name }
                            if name.start > first + 1
                                && self.is_capitals(&name)
                                && self.is_value(&item) => {}
                        Head::Function { first, name } if item.len() > 1 => {
                            items.retain(|it| it.end <= first);
                            outline
                                .unparsed
                                .extend(is_gap_stray.then(|| self.bytes(&(gap..first))));
                            at = self
                                .define(first, &name, item, within, source, outline)
                                .min(range.end);
                            (gap, is_gap_stray) = (at, false);
                        }
                        Head::Scope(name) if item.len() > 1 => {
                            self.enter(&name, &item, within, source, outline)
                        }
                        // A namespace that is never closed still holds its functions.
                        Head::Scope(_) => {}
                        _ => is_gap_stray = true,
                    }
                    self.note_macros(&std::mem::take(&mut items), outline);
                }
                _ => {
                    is_gap_stray |=
                        token.kind == Kind::Word && self.is_among(item.start, STATEMENTS);
                    items.push(item);
                }
            }
        }
        self.note_macros(&items, outline);
        outline.unparsed.extend(is_gap_stray.then(|| self.bytes(&(gap..range.end))));
    }

    /// Whether the braces hold no semicolon and are followed by one, as an initialiser is.
    fn is_value(&self, braces: &Item) -> bool {
        let semicolon = self
            .tokens
            .iter()
            .skip(braces.start)
            .take(braces.len() + 1)
            .position(|it| it.text == b";");
        semicolon == Some(braces.len())
    }

    fn enter(
        &self,
        name: &Range<usize>,
        block: &Item,
        within: &Within,
        source: &[u8],
        outline: &mut Outline,
    ) {
        let mut inner = Within { depth: within.depth + 1, ..within.clone() };
        inner.path.extend((!name.is_empty()).then(|| self.bytes(name)));
        self.declarations(block.start + 1..block.end - 1, &inner, source, outline);
    }

    /// Adds the function to the outline, and returns the index of the token after it.
    fn define(
        &self,
        first: usize,
        name: &Range<usize>,
        body: Item,
        within: &Within,
        source: &[u8],
        outline: &mut Outline,
    ) -> usize {
        let mut end = body.end;
        // Include the `catch` handlers of a function-try-block.
        while self.is_cpp && self.tokens.get(end).is_some_and(|it| it.text == b"catch") {
            end = self.item_at(self.item_at(end + 1).end).end.min(self.tokens.len());
        }
        let (doubted, path) =
            (&self.brackets.doubted, [&within.path[..], &[self.bytes(name)]].concat());

        let inner = Within {
            path: path.clone(),
            function: Some(outline.definitions.len()),
            depth: within.depth + 1,
        };
        outline.definitions.push(Definition {
            bytes: self.bytes(&(first..end)),
            body_start: self.tokens[body.start].start,
            outer: within.function,
            is_doubtful: doubted
                .get(doubted.partition_point(|it| *it < first))
                .is_some_and(|it| *it + 1 < end),
            path,
        });
        let mut at = body.start;
        while self.is_cpp && at < body.end {
            at = self.local_class(at, body.end, &inner, source, outline).unwrap_or(at + 1);
        }
        end
    }

    /// If a class definition begins at `start`, adds its methods and returns the index of the token
    /// after it.
    fn local_class(
        &self,
        start: usize,
        end: usize,
        within: &Within,
        source: &[u8],
        outline: &mut Outline,
    ) -> Option<usize> {
        matches!(self.tokens[start].text, b"class" | b"struct").then_some(())?;
        let all = std::iter::successors(Some(self.item_at(start)), |it| {
            (it.end < end).then(|| self.item_at(it.end))
        });
        let mut items = Vec::new();
        for item in all.take(MAX_LOCAL_HEAD_ITEMS) {
            match self.tokens[item.start].text {
                b";" | b")" | b"=" | b"}" => break,
                b"{" => {
                    let Head::Scope(name) = self.head(&items, b"") else { break };
                    (item.len() > 1).then(|| self.enter(&name, &item, within, source, outline))?;
                    return Some(item.end);
                }
                _ => items.push(item),
            }
        }
        None
    }
}
