//! Parses a source file into functions, and gives its text without comments or white space.

use std::ops::{ControlFlow, Range};
use std::sync::LazyLock;

use regex::bytes::Regex;
use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree};

use super::c::{Outline, outline};
use super::grammar::{Definition, Grammar, listed};
use crate::functions::c::is_word;

pub const ANONYMOUS: &str = "(anonymous)";
/// Functions nested more deeply than this count as part of the enclosing function.
const MAX_NESTING: usize = 8;
/// An anonymous function that is longer than this, or is invoked immediately, is treated as a
/// module wrapper.
const MAX_CALLBACK_LINES: usize = 200;
const MAX_NAME_BYTES: usize = 200;
/// Sets the parser's budget of progress callbacks (rounds). Valid code needs less than one round
/// per ten bytes.
const BYTES_PER_ROUND: usize = 4;
const QUOTED_KINDS: &str =
    "char_literal character_literal rune_literal regex heredoc heredoc_body nowdoc";

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Code,
    Quoted,
    Comment,
    /// The first byte of a Python statement, with its block depth.
    Statement(u8),
}

/// How much of the source `Parsed::text` keeps.
#[derive(Clone, Copy, PartialEq)]
pub enum Reading {
    Exact,
    WithoutSpacing,
    CodeAlone,
    /// Like `CodeAlone`, but also drops spaces in strings and significant indentation.
    Loosest,
}

pub struct Function {
    /// The name, qualified by its classes and enclosing functions.
    pub name: String,
    pub bytes: Range<usize>,
    /// The first and last line, counted from 1.
    pub lines: [usize; 2],
    pub is_test: bool,
    pub has_errors: bool,
    pub(super) name_bytes: Range<usize>,
    pub(super) body_start: usize,
    inner: Vec<Range<usize>>,
}

impl Function {
    /// The function's byte ranges, excluding nested functions.
    pub(super) fn own_bytes(&self) -> impl Iterator<Item = Range<usize>> {
        let starts = [self.bytes.start].into_iter().chain(self.inner.iter().map(|it| it.end));
        starts
            .zip(self.inner.iter().map(|it| it.start).chain([self.bytes.end]))
            .map(|(start, end)| start..end.max(start))
    }
}

pub struct Parsed {
    pub grammar: &'static Grammar,
    pub functions: Vec<Function>,
    pub(super) source: Vec<u8>,
    classes: Vec<Class>,
    /// Byte ranges in which code outside `functions` may be a function that was not recognised.
    pub(super) unparsed: Vec<Range<usize>>,
    has_stray_error: bool,
}

/// The context that a syntax node passes down to its children.
#[derive(Clone, Default)]
struct Within {
    prefix: std::rc::Rc<str>,
    function: Option<usize>,
    nesting: usize,
    blocks: u8,
    /// Whether closures here count as part of the enclosing function.
    owns_closures: bool,
    is_test: bool,
}

/// Parses `source`. `None` if the parser exceeds a budget proportional to the source's size.
pub fn tree(source: &[u8], grammar: &Grammar) -> Option<Tree> {
    let (mut parser, mut rounds) = (Parser::new(), 0);
    parser.set_language(&(grammar.language)()).ok()?;
    let mut count = |_: &ParseState| {
        rounds += 1;
        if rounds > 1000 + source.len() / BYTES_PER_ROUND {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    };
    let options = ParseOptions::new().progress_callback(&mut count);
    parser.parse_with_options(
        &mut |at, _| source.get(at..).unwrap_or_default(),
        None,
        Some(options),
    )
}

fn is_marked_as_test(head: &[u8]) -> bool {
    static MARK: LazyLock<Regex> = LazyLock::new(|| {
        let mark = r"(?-u)#\[(\w+::)*(\w*test|bench)[\](]|#\[cfg\((all\()?test\b|@(\w+\.)*(Parameterized)?Test\b|(\[|\),\s*)(Test|TestCase|TestMethod|Fact|Theory)[\](,]|^TEST(_[FP])?\(";
        Regex::new(mark).expect("a valid pattern")
    });
    MARK.is_match(head)
}

impl Parsed {
    /// `None` if the parser exceeds its budget; see `tree`.
    pub fn read(source: Vec<u8>, grammar: &'static Grammar) -> Option<Self> {
        let mut parsed = Self {
            grammar,
            functions: Vec::new(),
            unparsed: Vec::new(),
            has_stray_error: false,
            classes: vec![Class::Code; source.len()],
            source,
        };
        if matches!(grammar.name, "C" | "C++") {
            parsed.take_outline(outline(&parsed.source, grammar.name == "C++"));
            return Some(parsed);
        }
        let tree = tree(&parsed.source, grammar)?;
        let (mut cursor, mut path) = (tree.walk(), Vec::<(Node<'_>, Within)>::new());
        // The first of the decorators or attributes directly before the current node.
        let mut decorator = None;
        loop {
            let node = cursor.node();
            let within =
                node.is_named().then(|| parsed.visit(node, path.last(), decorator)).flatten();
            let is_decorator = listed("decorator attribute_item", node.kind());
            decorator = if node.is_extra() {
                decorator
            } else {
                decorator.or(Some(node)).filter(|_| is_decorator)
            };
            if let Some(within) =
                within.filter(|_| !is_decorator && !node.is_extra() || node.is_error())
                && cursor.goto_first_child()
            {
                path.push((node, within));
                continue;
            }
            while !cursor.goto_next_sibling() {
                decorator = None;
                if path.pop().is_none() || !cursor.goto_parent() {
                    parsed.doubt_rest(&tree);
                    return Some(parsed);
                }
            }
        }
    }

    /// Marks the whole file as unparsed if there is a syntax error outside all functions, or if its
    /// lines end in a bare CR. A function may then have been missed anywhere.
    fn doubt_rest(&mut self, tree: &Tree) {
        let has_no_lines = self.source.contains(&b'\r') && !self.source.contains(&b'\n');
        self.functions.iter_mut().for_each(|it| it.has_errors |= has_no_lines);
        let is_unexplained =
            tree.root_node().has_error() && !self.functions.iter().any(|it| it.has_errors);
        if self.has_stray_error || is_unexplained || has_no_lines {
            self.has_stray_error = true;
            self.unparsed = std::iter::once(0..self.source.len()).collect();
        }
    }

    fn take_outline(&mut self, Outline { definitions, comments, quoted, unparsed }: Outline) {
        comments.into_iter().for_each(|it| self.classes[it].fill(Class::Comment));
        quoted.into_iter().for_each(|it| self.classes[it].fill(Class::Quoted));
        let breaks: Vec<usize> = memchr::memchr_iter(b'\n', &self.source).collect();
        let line = |at: usize| 1 + breaks.partition_point(|it| *it < at);
        for found in definitions {
            let (bytes, name_bytes) = (found.bytes, found.path.last().cloned().unwrap_or_default());
            let outer = found.outer.map(|at| &mut self.functions[at]);
            let is_in_test = outer.as_ref().is_some_and(|it| it.is_test);
            outer.into_iter().for_each(|it| it.inner.push(bytes.clone()));
            self.functions.push(Function {
                name: found
                    .path
                    .into_iter()
                    .map(|it| self.name_in(it))
                    .collect::<Vec<_>>()
                    .join("."),
                lines: [line(bytes.start), line(bytes.end - 1)],
                is_test: is_in_test || is_marked_as_test(&self.source[name_bytes.clone()]),
                has_errors: found.is_doubtful,
                body_start: found.body_start,
                inner: Vec::new(),
                name_bytes,
                bytes,
            });
        }
        self.unparsed = unparsed;
    }

    /// The number of functions with syntax errors, plus one if there is an error outside them.
    pub(super) fn doubts(&self) -> usize {
        usize::from(self.has_stray_error) + self.functions.iter().filter(|it| it.has_errors).count()
    }

    fn text_of(&self, node: Node<'_>) -> String {
        self.name_in(node.byte_range())
    }

    fn name_in(&self, bytes: Range<usize>) -> String {
        let bytes = &self.source[bytes];
        let words = String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_NAME_BYTES)]);
        words.split_whitespace().collect::<Vec<_>>().join(" ").trim_matches(['"', '\'']).into()
    }

    /// Records the node, and returns the context for its children, or `None` to skip them.
    fn visit(
        &mut self,
        node: Node<'_>,
        above: Option<&(Node<'_>, Within)>,
        decorator: Option<Node<'_>>,
    ) -> Option<Within> {
        let (kind, parent) = (node.kind(), above.map(|it| it.0));
        let (parent_kind, mut within) =
            (parent.map_or("", |it| it.kind()), above.map(|it| it.1.clone()).unwrap_or_default());
        let is_python = self.grammar.name == "Python";
        let is_docstring = || {
            is_python
                && (kind == "string" && parent_kind == "block"
                    || kind == "expression_statement"
                        && node.child_count() == 1
                        && node.child(0).is_some_and(|it| it.kind() == "string"))
        };
        if kind.ends_with("comment") || is_docstring() {
            self.classes[node.byte_range()].fill(Class::Comment);
            return None;
        }
        if within.function.is_none() && self.grammar.hides_code(node, &self.source) {
            self.unparsed.push(node.byte_range());
        }
        if kind.contains("string") && kind != "chained_string" || listed(QUOTED_KINDS, kind) {
            self.classes[node.byte_range()].fill(Class::Quoted);
            return None;
        }
        within.blocks = within.blocks.wrapping_add((kind == "block").into());
        if is_python
            && parent_kind == "block"
            && let Some(first) = self.classes.get_mut(node.start_byte())
        {
            *first = Class::Statement(within.blocks);
        }

        if node.child_count() == 0 {
            return None;
        }
        self.has_stray_error |= node.is_error() && within.function.is_none();
        let first = decorator.unwrap_or(node);
        let body_start =
            || node.child_by_field_name("body").map_or(node.start_byte(), |it| it.start_byte());
        let is_test = |source: &[u8]| is_marked_as_test(&source[first.start_byte()..body_start()]);
        if let Some(scope) =
            self.grammar.scope(node).filter(|_| within.prefix.len() < MAX_NAME_BYTES)
        {
            within.prefix = format!("{}{}.", within.prefix, self.text_of(scope)).into();
            within.is_test |= is_test(&self.source);
        }
        let definition = self
            .grammar
            .definition(node, parent, &self.source)
            .filter(|_| within.nesting < MAX_NESTING);
        // A callback or closure is part of the function that it is written in.
        let is_part = |it: &Definition<'_>| {
            it.is_literal
                && within.owns_closures
                && (it.name.is_none() || !self.grammar.name.ends_with("Script"))
        };
        if let Some(definition) = definition.filter(|it| !is_part(it)) {
            let owner = definition.owner.map_or(String::new(), |it| self.text_of(it) + ".");
            let own_name = definition.name.map_or(ANONYMOUS.into(), |it| self.text_of(it));
            let name = format!("{}{owner}{own_name}", within.prefix);
            if definition.name.is_some() {
                within.prefix = format!("{name}.").into();
            }
            let is_module = listed("parenthesized_expression call_expression", parent_kind)
                || node.end_position().row - node.start_position().row > MAX_CALLBACK_LINES;
            within.owns_closures |= definition.name.is_some() || !is_module;
            let (bytes, end) = (first.start_byte()..node.end_byte(), node.end_position());
            if let Some(outer) = within.function.replace(self.functions.len()) {
                self.functions[outer].inner.push(bytes.clone());
            }
            (within.nesting, within.is_test) =
                (within.nesting + 1, within.is_test || is_test(&self.source));
            self.functions.push(Function {
                name,
                lines: [first.start_position().row + 1, end.row + usize::from(end.column > 0)],
                is_test: within.is_test,
                has_errors: node.has_error(),
                name_bytes: definition.name.map_or(0..0, |it| it.byte_range()),
                body_start: body_start(),
                inner: Vec::new(),
                bytes,
            });
        }
        Some(within)
    }

    pub(super) fn text(
        &self,
        ranges: impl IntoIterator<Item = Range<usize>>,
        reading: Reading,
    ) -> Vec<u8> {
        let (mut text, mut is_apart, mut outermost) = (Vec::new(), false, None);
        for at in ranges.into_iter().flatten() {
            let (byte, class) = (self.source[at], self.classes[at]);
            let joins_lines =
                byte == b'\\' && matches!(self.source.get(at + 1), Some(b'\n' | b'\r'));
            let is_dropped = match (reading, class) {
                (Reading::Exact, _) => false,
                (Reading::CodeAlone | Reading::Loosest, Class::Comment) => true,
                (Reading::WithoutSpacing | Reading::CodeAlone, Class::Quoted) => byte == b'\r',
                // In several languages, a line break after `return` ends the statement.
                (Reading::WithoutSpacing | Reading::CodeAlone, Class::Code)
                    if byte == b'\n' && text.ends_with(b"return") =>
                {
                    false
                }
                _ => byte.is_ascii_whitespace() || joins_lines,
            };
            if is_dropped {
                is_apart = reading != Reading::Loosest && class != Class::Comment;
                continue;
            }
            match (class, reading) {
                (Class::Statement(depth), Reading::WithoutSpacing | Reading::CodeAlone) => {
                    text.extend([0, depth.wrapping_sub(*outermost.get_or_insert(depth))]);
                }
                (Class::Code, _)
                    if is_apart && is_word(&byte) && text.last().is_some_and(is_word) =>
                {
                    text.push(b' ')
                }
                _ => {}
            }
            text.push(byte);
            is_apart = false;
        }
        text
    }

    /// The whole lines that these bytes lie on.
    pub fn lines_around(&self, bytes: &Range<usize>) -> &[u8] {
        let start = memchr::memrchr(b'\n', &self.source[..bytes.start]).map_or(0, |it| it + 1);
        let last = bytes.end.saturating_sub(1).max(start);
        let end = memchr::memchr(b'\n', &self.source[last..])
            .map_or(self.source.len(), |it| last + it + 1);
        &self.source[start..end]
    }
}
