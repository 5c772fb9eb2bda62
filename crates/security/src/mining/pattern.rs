//! Turns an expression into a pattern, in which metavariables stand for the local names.

use std::collections::HashMap;
use std::ops::Range;

use crate::functions::listed;
use crate::rules::{At, Code};

/// The metavariable for the value that a rule is about.
pub const VALUE: &str = "$VALUE";
pub const ANY: &str = "$_";
pub const ANY_ARGUMENTS: &str = "$$$";
const MAX_PATTERN_BYTES: usize = 200;
const MAX_NESTING: usize = 24;
/// A longer string is a message or a query, and a rule that quoted it would find nothing new.
const MAX_STRING_BYTES: usize = 28;
const QUALIFIED_NAMES: &str = "scoped_identifier qualified_identifier qualified_name scope_resolution relative_scope \
    scoped_type_identifier class_constant_access_expression constant";
/// Node kinds that hold the operands of an index or an allocation.
const BRACKETS: &str = "bracketed_argument_list subscript_argument_list dimensions_expr new_declarator array_type \
    array_rank_specifier token_tree";
/// What starts a qualified name that is always in the project.
const OWN_SCOPES: &str = "crate super self Self static parent";
/// Node kinds that may be spelt out. Any other becomes a metavariable.
const OPERATIONS: &str = "binary_expression binary_operator binary comparison_operator unary_expression unary_operator \
    unary not_operator unary_op_expression parenthesized_expression pointer_expression reference_expression \
    cast_expression sizeof_expression instanceof_expression slice range_expression try_expression await_expression \
    await expression_list sequence_expression";
const CONSTANTS: &str = "true false null nil none null_literal boolean boolean_literal undefined";
const GLOBALS: &str = "document window process console location";

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Role {
    /// A function, a type or a constant.
    Declared,
    /// The module or class at the start of a qualified name.
    Qualifier,
    /// A field, a method of `self`, or the text of a string.
    Private,
}

#[derive(Clone, PartialEq, Debug)]
pub struct Pattern {
    /// In ast-grep's syntax, but with PHP's superglobals as they are.
    pub text: String,
    /// The node kind of its root.
    pub kind: String,
    pub names: Vec<(String, Role)>,
}

/// The part of an expression that a pattern must spell out its way to.
#[derive(Clone, Copy, PartialEq)]
pub enum Focus {
    None,
    /// It becomes `$VALUE`.
    Value(At),
    /// It is spelt out too.
    Quoted(At),
    /// The root call's arguments are counted.
    Arity,
}

/// Makes the patterns of one function.
pub struct Patterns<'a> {
    pub code: &'a Code<'a>,
    /// The words of the file's imports, and whether each is in an import of the project's own code.
    imported: HashMap<&'a str, bool>,
}

struct Writer<'a> {
    code: &'a Code<'a>,
    imported: &'a HashMap<&'a str, bool>,
    focus: Focus,
    root: At,
    pattern: Pattern,
    /// The end of the last piece of source that was written.
    passed: Option<usize>,
    nesting: usize,
}

impl<'a> Patterns<'a> {
    pub fn of(code: &'a Code<'a>) -> Self {
        let is_import = |line: &&str| {
            let is_go_import =
                code.syntax.name() == "Go" && line.starts_with('\t') && line.ends_with('"');
            is_go_import
                || line.contains("require(")
                || ["import ", "from "].iter().any(|it| line.trim_start().starts_with(it))
        };
        let lines = code.file[..code.span.end].lines().filter(is_import);
        let words = lines.flat_map(|line| {
            let is_relative = ["'.", "\".", "from ."].iter().any(|it| line.contains(it));
            line.split(|it: char| !it.is_alphanumeric() && it != '_')
                .map(move |it| (it, is_relative))
        });
        Self { code, imported: words.collect() }
    }

    /// `depth` is how many levels of operands are spelt out, besides the way to the focus.
    pub fn at(&self, root: At, focus: Focus, depth: usize) -> Option<Pattern> {
        let Self { code, imported } = self;
        let pattern =
            Pattern { text: String::new(), kind: code.nodes[root].kind.into(), names: Vec::new() };
        let mut writer = Writer { code, imported, focus, root, pattern, passed: None, nesting: 0 };
        writer.is_spellable(root).then_some(())?;
        writer.spell(root, depth)?;
        let pattern = writer.pattern;
        let has_value = !matches!(focus, Focus::Value(_)) || pattern.text.contains(VALUE);
        let has_callee = code.callee(root).is_none_or(|it| pattern.text.contains(it));
        (has_value && has_callee && pattern.text.len() <= MAX_PATTERN_BYTES).then_some(pattern)
    }
}

pub fn superglobals(text: &str) -> impl Iterator<Item = &str> {
    text.split(|it: char| !it.is_alphabetic() && it != '$' && it != '_')
        .filter(|it| is_superglobal(it))
}

fn is_superglobal(text: &str) -> bool {
    listed("$_GET $_POST $_REQUEST $_COOKIE $_SERVER $_FILES", text)
}

fn is_capitals(name: &str) -> bool {
    name.len() > 1 && name.starts_with(char::is_uppercase) && !name.contains(char::is_lowercase)
}

impl Writer<'_> {
    /// Writes `text` in the place of those bytes, after a space if the source had any there.
    fn put(&mut self, bytes: Range<usize>, text: &str) -> Option<()> {
        let written = &mut self.pattern.text;
        let is_spaced = self.passed.is_some_and(|it| it < bytes.start)
            && !written.ends_with(['(', '[', '.'])
            && !text.starts_with([')', '[', ']', '.', ','])
            && text != "->";
        written.extend([if is_spaced { " " } else { "" }, text]);
        self.passed = Some(bytes.end);
        (written.len() <= MAX_PATTERN_BYTES).then_some(())
    }

    fn replace(&mut self, at: At, text: &str) -> Option<()> {
        self.put(self.code.nodes[at].bytes.clone(), text)
    }

    /// Writes a node as it is. `None` if a scanner would read any of it as a metavariable.
    fn copy(&mut self, at: At, role: Option<Role>) -> Option<()> {
        let text = self.code.text(at);
        let is_plain = text.chars().all(|it| matches!(it, ' '..='~') && it != '$')
            && !text.contains("...")
            && !text.contains("=~/");
        (is_plain || is_superglobal(text)).then_some(())?;
        let mut words = text.split(|it: char| !it.is_alphanumeric() && it != '_');
        let name = words.find(|it| it.starts_with(|it: char| !it.is_ascii_digit()));
        let is_own =
            name.is_some_and(|it| listed(OWN_SCOPES, it) || self.imported.get(it) == Some(&true));
        let role = role.map(|it| if is_own { Role::Private } else { it });
        self.pattern.names.extend(name.map(String::from).zip(role));
        self.replace(at, text)
    }

    fn is_on_the_way(&self, at: At) -> bool {
        matches!(self.focus, Focus::Value(it) | Focus::Quoted(it) if self.code.within(at).contains(&it))
    }

    fn is_spellable(&self, at: At) -> bool {
        let code = self.code;
        code.call(at).is_some()
            || code.is_index(at)
            || code.is_member(at)
            || code.is_keyword_call(at)
            || code.is(at, OPERATIONS)
            || at == self.root && code.assignment(at).is_some()
    }

    /// Whether the node names a module or a class, such as `os.path`.
    fn is_static(&self, at: At) -> bool {
        let code = self.code;
        let first = code.within(at).take(MAX_NESTING).find(|it| !code.is_member(*it)).unwrap_or(at);
        let (name, is_path) = (code.text(first), code.is_leaf(at) || code.is_member(at));
        let is_global = name.starts_with(char::is_uppercase) && code.syntax.name() != "C"
            || self.imported.contains_key(name)
            || listed(GLOBALS, name);
        code.is(at, QUALIFIED_NAMES)
            || is_path && code.is(first, "identifier name") && !code.is_local(first) && is_global
    }

    fn operand(&mut self, at: At, depth: usize) -> Option<()> {
        let (code, at) = (self.code, self.code.unwrapped(at));
        let (kind, text) = (code.nodes[at].kind, code.text(at));
        let depth = match self.focus {
            Focus::Value(value) if code.unwrapped(value) == at => return self.replace(at, VALUE),
            Focus::Quoted(quoted) if code.unwrapped(quoted) == at => depth.max(2),
            _ => depth,
        };
        let is_string = code.nodes[at].is_named
            && (kind.contains("string") || kind.contains("char") || kind.ends_with("symbol"));
        let is_constant = code.is(at, CONSTANTS)
            || code.is_leaf(at) && text.starts_with(|it: char| it.is_ascii_digit());
        if !code.nodes[at].is_named || is_superglobal(text) {
            self.copy(at, None)
        } else if code.is(at, "object") && self.is_on_the_way(at) {
            code.children(at)
                .find(|it| self.is_on_the_way(*it))
                .and_then(|it| code.labelled(it))?;
            self.replace(at, "")?;
            self.arguments(at, false, 0)
        } else if code.labelled(at).is_some() {
            let mut parts = code.children(at);
            self.copy(parts.next()?, None)?;
            parts.try_for_each(|it| self.operand(it, depth))
        } else if self.is_spellable(at) && self.is_on_the_way(at) {
            self.spell(at, depth)
        } else if depth == 0 {
            self.replace(at, ANY)
        } else if is_constant {
            self.copy(at, None)
        } else if is_string
            && depth > 1
            && text.len() <= MAX_STRING_BYTES
            && !text.contains(['$', '{', ' '])
        {
            let has_word = text.split(|it: char| !it.is_alphabetic()).any(|it| it.len() > 3);
            self.copy(at, has_word.then_some(Role::Private))
        } else if code.is_leaf(at) && is_capitals(text) && !code.is_local(at) {
            self.copy(at, Some(Role::Declared))
        } else if !code.is_leaf(at) && self.is_static(at) {
            self.copy(at, Some(Role::Qualifier))
        } else if self.is_spellable(at) {
            self.spell(at, depth - 1)
        } else {
            self.replace(at, ANY)
        }
    }

    /// Writes an operation, with its own names and with its operands to that depth.
    fn spell(&mut self, at: At, depth: usize) -> Option<()> {
        let code = self.code;
        self.nesting += 1;
        (self.nesting <= MAX_NESTING).then_some(())?;
        let (call, first) = (code.call(at), code.named_children(at).next());
        let is_access = code.is_member(at) || call.is_some();
        let (mut is_qualified, mut is_of_self) = (false, false);
        for part in code.children(at).filter(|it| {
            !code.has_field(*it, "block") && !code.is(*it, "class_body initializer_expression")
        }) {
            let is_name = code.is_leaf(part)
                && code.nodes[part].is_named
                && call.as_ref().map_or(Some(part) != first, |it| it.name == part);
            if call.as_ref().is_some_and(|it| it.arguments == Some(part)) {
                self.arguments(part, at == self.root && self.focus == Focus::Arity, depth)?;
            } else if code.is(part, BRACKETS) && (code.is_index(at) || code.is(at, BRACKETS)) {
                self.spell(part, depth)?;
            } else if code.has_field(part, "macro") {
                self.copy(part, None)?;
            } else if is_access && is_name {
                let is_called = call.is_some() || code.has_field(at, "function constructor");
                let is_local = code.has_local(code.text(part)) && Some(part) == first;
                let role = if is_called && !is_of_self && !is_local {
                    Role::Declared
                } else {
                    Role::Private
                };
                self.copy(part, (!is_qualified).then_some(role))?;
            } else if code.has_field(part, "type type_arguments")
                || code.is(part, "cast_type generic_name")
            {
                self.copy(part, Some(Role::Declared).filter(|_| call.is_some()))?;
            } else if is_access && self.is_static(part) && !self.is_on_the_way(part) {
                is_qualified = true;
                self.copy(part, Some(Role::Qualifier))?;
            } else if code.has_field(part, "function constructor") {
                (code.is_member(part) || code.is(part, "generic_function")).then_some(())?;
                self.spell(part, depth)?;
            } else if code.assignment(at).is_some_and(|it| it[0] == code.unwrapped(part)) {
                self.spell(code.unwrapped(part), depth)?;
            } else {
                is_of_self |= listed("self this $this", code.text(part));
                self.operand(part, depth)?;
            }
        }
        self.nesting -= 1;
        Some(())
    }

    fn arguments(&mut self, list: At, are_counted: bool, depth: usize) -> Option<()> {
        let code = self.code;
        let all = Vec::from_iter(code.named_children(list));
        let found = all.iter().position(|it| self.is_on_the_way(*it));
        // A label finds its argument wherever that stands.
        let labelled = found.filter(|it| code.labelled(all[*it]).is_some() && depth == 0);
        let spelt = match (labelled, found) {
            (Some(it), _) => it..it + 1,
            _ if code.is(list, "token_tree generator_expression") => 0..0,
            _ if are_counted || depth > 0 => 0..all.len(),
            (_, found) => 0..found.map_or(0, |it| it + 1),
        };
        let mut written = Vec::from_iter(labelled.map(|_| ANY_ARGUMENTS.into()));
        let head = std::mem::take(&mut self.pattern.text);
        for argument in &all[spelt.clone()] {
            self.passed = None;
            self.operand(*argument, depth)?;
            written.push(std::mem::take(&mut self.pattern.text));
        }
        let is_open = labelled.is_some()
            || spelt.end < all.len()
            || all.is_empty() && !are_counted && depth == 0;
        written.extend(is_open.then(|| ANY_ARGUMENTS.into()));
        let [open, close] = if code.is(list, "object") { ['{', '}'] } else { ['(', ')'] };
        self.pattern.text = format!("{head}{open}{}{close}", written.join(", "));
        self.passed = Some(code.nodes[list].bytes.end);
        Some(())
    }
}
