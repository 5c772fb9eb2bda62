//! The syntax tree of one function, in terms that hold for every language.

use std::collections::HashSet;
use std::ops::{Range, RangeInclusive};

use super::{Source, Syntax};
use crate::functions::{CALLS, listed};

const MAX_FUNCTION_BYTES: usize = 128 << 10;
const MAX_DEPTH: usize = 250;
/// Of a longer expression, only so many tokens are compared.
const MAX_TOKENS: usize = 150;
/// Node kinds that hold statements. A child that the grammar labels, such as the value of a `case`,
/// is not one of them.
const BLOCKS: &str = "compound_statement block statement_block statement_list constructor_body body_statement then \
    else do block_body colon_block switch_block switch_body case_statement expression_switch_statement match_block \
    preproc_if preproc_ifdef preproc_else";
const VARIABLES: &str =
    "identifier variable_name shorthand_property_identifier shorthand_property_identifier_pattern";
const MEMBERS: &str = "field_expression member_expression attribute selector_expression field_access \
    member_access_expression nullsafe_member_access_expression";
const INDEXES: &str = "subscript_expression subscript index_expression slice_expression array_access \
    element_access_expression element_reference";
const KEYWORD_CALLS: &str = "echo_statement print_intrinsic include_expression include_once_expression \
    require_expression require_once_expression";
const ASSIGNMENTS: &str = "assignment assignment_expression assignment_statement short_var_declaration var_spec \
    init_declarator variable_declarator let_declaration let_condition augmented_assignment named_expression";
/// Other node kinds that bind the names in their `BOUND_FIELDS`.
const BINDERS: &str = "declaration for_statement for_in_statement for_in_clause enhanced_for_statement for_expression \
    foreach_statement range_clause for arrow_function as_pattern match_arm catch_clause";
const BOUND_FIELDS: &str = "left name pattern declarator alias parameter";
/// Fields in which an identifier is not a variable.
const NAME_FIELDS: &str = "attribute field property method function type macro constructor";

/// A node's position in the preorder of a `Code`.
pub type At = usize;

pub struct Node<'a> {
    pub kind: &'a str,
    pub field: &'a str,
    pub bytes: Range<usize>,
    pub parent: Option<At>,
    pub is_named: bool,
    /// The position after its last descendant.
    end: At,
}

pub struct Call {
    pub name: At,
    /// The list of arguments. A call in Ruby may have none.
    pub arguments: Option<At>,
}

pub struct Code<'a> {
    pub syntax: Syntax,
    /// The whole file.
    pub file: &'a str,
    /// The function's lines.
    pub span: Range<usize>,
    /// The nodes that overlap `span`, without comments.
    pub nodes: Vec<Node<'a>>,
    pub comments: Vec<Range<usize>>,
    locals: HashSet<&'a str>,
}

impl<'a> Code<'a> {
    /// `None` if the file lacks those lines, or the function is too long or nests too deeply.
    pub fn of(source: &'a Source, lines: RangeInclusive<usize>) -> Option<Self> {
        let document = source.document();
        let file = &*document.text;
        let start_of = |line: usize| match line.checked_sub(2) {
            Some(breaks) => file.match_indices('\n').nth(breaks).map(|it| it.0 + 1),
            None => Some(0),
        };
        let span = start_of(*lines.start())?
            ..start_of(lines.end().saturating_add(1)).unwrap_or(file.len());
        (1..=MAX_FUNCTION_BYTES).contains(&span.len()).then_some(())?;
        let (nodes, comments, locals) = Default::default();
        let mut code = Self { syntax: document.syntax, file, span, nodes, comments, locals };
        code.flatten(&document.tree)?;
        let bound = code.all().filter(|at| code.is_bound(*at));
        code.locals = bound.map(|at| code.text(at)).collect();
        Some(code)
    }

    fn flatten(&mut self, tree: &'a tree_sitter::Tree) -> Option<()> {
        let (mut cursor, mut parent, mut depth) = (tree.walk(), None, 0);
        loop {
            let (node, at) = (cursor.node(), self.nodes.len());
            let (kind, bytes) = (node.kind(), node.byte_range());
            let is_within = bytes.start < self.span.end && bytes.end > self.span.start;
            if is_within && kind.ends_with("comment") {
                self.comments.push(bytes);
            } else if is_within
                && !self.file.get(bytes.clone()).unwrap_or_default().trim().is_empty()
            {
                let field = cursor.field_name().unwrap_or_default();
                self.nodes.push(Node {
                    kind,
                    field,
                    bytes,
                    parent,
                    is_named: node.is_named(),
                    end: at + 1,
                });
                if kind != "variable_name" && cursor.goto_first_child() {
                    (parent, depth) = (Some(at), depth + 1);
                    (depth <= MAX_DEPTH).then_some(())?;
                    continue;
                }
            }
            while !cursor.goto_next_sibling() {
                let Some(done) = parent.filter(|_| cursor.goto_parent()) else { return Some(()) };
                self.nodes[done].end = self.nodes.len();
                (parent, depth) = (self.nodes[done].parent, depth - 1);
            }
        }
    }

    /// The nodes that lie wholly in the function's lines.
    pub fn all(&self) -> impl DoubleEndedIterator<Item = At> {
        (0..self.nodes.len()).filter(|at| self.is_inner(*at))
    }

    pub fn is_inner(&self, at: At) -> bool {
        self.span.start <= self.nodes[at].bytes.start && self.nodes[at].bytes.end <= self.span.end
    }

    pub fn text(&self, at: At) -> &'a str {
        &self.file[self.nodes[at].bytes.clone()]
    }

    /// The line on which the node starts, from 1.
    pub fn line(&self, at: At) -> usize {
        1 + self.file[..self.nodes[at].bytes.start].matches('\n').count()
    }

    pub fn is(&self, at: At, kinds: &str) -> bool {
        self.nodes[at].is_named && listed(kinds, self.nodes[at].kind)
    }

    /// The node and its descendants.
    pub fn within(&self, at: At) -> Range<At> {
        at..self.nodes[at].end
    }

    pub fn is_leaf(&self, at: At) -> bool {
        self.within(at).len() == 1
    }

    pub fn children(&self, at: At) -> impl Iterator<Item = At> {
        let within = move |it: At| Some(it).filter(|it| *it < self.nodes[at].end);
        std::iter::successors(within(at + 1), move |it| within(self.nodes[*it].end))
    }

    pub fn named_children(&self, at: At) -> impl Iterator<Item = At> {
        self.children(at).filter(|it| self.nodes[*it].is_named)
    }

    pub fn ancestors(&self, at: At) -> impl Iterator<Item = At> {
        std::iter::successors(self.nodes[at].parent, |it| self.nodes[*it].parent)
    }

    pub fn has_field(&self, at: At, fields: &str) -> bool {
        !self.nodes[at].field.is_empty() && listed(fields, self.nodes[at].field)
    }

    pub fn child(&self, at: At, fields: &str) -> Option<At> {
        self.children(at).find(|it| self.has_field(*it, fields))
    }

    pub fn has_token(&self, at: At, tokens: &str) -> bool {
        self.children(at).any(|it| !self.nodes[it].is_named && listed(tokens, self.nodes[it].kind))
    }

    /// The innermost node that spans the same text. C#, for one, wraps each argument in an extra node.
    pub fn unwrapped(&self, at: At) -> At {
        self.within(at)
            .take_while(|it| self.nodes[*it].bytes == self.nodes[at].bytes)
            .last()
            .unwrap_or(at)
    }

    pub fn is_block(&self, at: At) -> bool {
        self.is(at, BLOCKS)
    }

    pub fn is_statement(&self, at: At) -> bool {
        let Node { field, parent, is_named, .. } = self.nodes[at];
        is_named && field.is_empty() && parent.is_some_and(|it| self.is_block(it))
    }

    /// The first tokens of an expression, without those of the blocks in it.
    pub fn tokens(&self, at: At) -> Vec<&'a str> {
        let (mut tokens, mut next) = (Vec::new(), at);
        while next < self.nodes[at].end.min(at + 4 * MAX_TOKENS) && tokens.len() < MAX_TOKENS {
            tokens.extend(self.is_leaf(next).then(|| self.text(next)).filter(|it| *it != ","));
            next = if self.is_block(next) { self.nodes[next].end } else { next + 1 };
        }
        tokens
    }

    pub fn call(&self, at: At) -> Option<Call> {
        (self.is(at, CALLS) && !self.is_index(at)).then_some(())?;
        let arguments = self.child(at, "arguments");
        let arguments =
            arguments.or_else(|| self.children(at).find(|it| self.is(*it, "arguments token_tree")));
        let end = arguments.or_else(|| self.child(at, "block")).unwrap_or(self.nodes[at].end);
        let is_generic = |it: At| {
            self.ancestors(it)
                .take_while(|it| *it != at)
                .any(|it| self.nodes[it].kind.contains("argument"))
        };
        let mut leaves = (at..end)
            .rev()
            .take(MAX_TOKENS)
            .filter(|it| self.is_leaf(*it) && self.nodes[*it].is_named);
        let name = leaves.find(|it| !is_generic(*it))?;
        let is_name = self.text(name).starts_with(|it: char| it.is_alphabetic() || it == '_');
        is_name.then_some(Call { name, arguments })
    }

    pub fn callee(&self, at: At) -> Option<&'a str> {
        self.call(at).map(|it| self.text(it.name))
    }

    /// Whether the node indexes an array or allocates one.
    pub fn is_index(&self, at: At) -> bool {
        self.is(at, INDEXES) || self.is_allocation(at)
    }

    pub fn is_allocation(&self, at: At) -> bool {
        self.is(at, "array_creation_expression")
            || self.is(at, "new_expression") && self.child(at, "declarator").is_some()
            || self.is(at, "macro_invocation") && self.text(at).starts_with("vec!")
    }

    /// Whether the node is one of PHP's keywords that act as a call, such as `echo`.
    pub fn is_keyword_call(&self, at: At) -> bool {
        self.is(at, KEYWORD_CALLS)
    }

    /// The label and the value of a keyword argument, or of an entry in a map of options.
    pub fn labelled(&self, at: At) -> Option<[At; 2]> {
        let label =
            self.child(at, "name key").filter(|_| self.is(at, "keyword_argument pair argument"))?;
        Some([label, self.named_children(at).last().filter(|it| *it != label)?])
    }

    pub fn is_member(&self, at: At) -> bool {
        self.is(at, MEMBERS)
    }

    /// The target and the value of an assignment, or of a declaration with a value.
    pub fn assignment(&self, at: At) -> Option<[At; 2]> {
        self.is(at, ASSIGNMENTS).then_some(())?;
        let sides = [self.child(at, BOUND_FIELDS)?, self.named_children(at).last()?];
        (sides[0] != sides[1]).then(|| sides.map(|it| self.unwrapped(it)))
    }

    /// Whether the node is an identifier that stands for a value, and not for a member or a callee.
    pub fn is_variable(&self, at: At) -> bool {
        let is_label = self.nodes[at].field == "name"
            && self.nodes[at].kind == "identifier"
            && self.nodes[at].parent.is_some_and(|it| {
                !(self.is(it, ASSIGNMENTS)
                    || self.is(it, BINDERS)
                    || self.nodes[it].kind.contains("parameter"))
            });
        self.is(at, VARIABLES) && !is_label && !self.has_field(at, NAME_FIELDS)
    }

    pub fn is_local(&self, at: At) -> bool {
        self.is_variable(at) && self.has_local(self.text(at))
    }

    pub fn has_local(&self, name: &str) -> bool {
        self.locals.contains(name)
    }

    /// Whether the node is the name of a parameter or a local variable, where it is introduced.
    fn is_bound(&self, at: At) -> bool {
        if !self.is_variable(at) || listed("self cls this $this _", self.text(at)) {
            return false;
        }
        if self.is(at, "variable_name") {
            return !self.text(at).starts_with("$_") && self.text(at) != "$GLOBALS";
        }
        let mut child = at;
        for parent in self.ancestors(at).take(MAX_TOKENS) {
            let kind = self.nodes[parent].kind;
            let is_target = self.has_field(child, BOUND_FIELDS);
            if kind.contains("parameter") {
                return is_target || self.nodes[child].field.is_empty();
            }
            if self.is(parent, ASSIGNMENTS) || self.is(parent, BINDERS) {
                return is_target;
            }
            let destructures = kind.contains("pattern") || kind.ends_with("declarator");
            if !(destructures || listed("expression_list left_assignment_list", kind))
                || self.has_field(child, "size right")
            {
                return false;
            }
            child = parent;
        }
        false
    }

    /// The function's lines, with these ranges replaced. One that starts inside another is ignored.
    pub fn rewritten(&self, mut edits: Vec<(Range<usize>, String)>) -> String {
        edits.sort_by_key(|it| (it.0.start, !it.0.is_empty(), std::cmp::Reverse(it.0.end)));
        let (mut text, mut passed) = (String::new(), self.span.start);
        for (range, new) in edits {
            if passed <= range.start && range.end <= self.span.end {
                text.extend([&self.file[passed..range.start], &new]);
                passed = range.end;
            }
        }
        text + &self.file[passed..self.span.end]
    }
}
