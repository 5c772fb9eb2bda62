//! A syntax tree that limits how many steps a rule may take. A model-written rule may loop or
//! recurse forever, and ast-grep has no limit of its own. Unlike a timeout, a step limit gives the
//! same result on every machine.

use std::borrow::Cow;
use std::cell::Cell;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use ast_grep_core::source::{Edit, SgNode};
use ast_grep_core::{Doc, Position};
use tree_sitter::{Node, Tree};

use super::syntax::Syntax;

const MAX_STACK_BYTES: usize = 1 << 20;
const TEXT_BYTES_PER_STEP: usize = 64;

thread_local! {
    static STEPS_LEFT: Cell<usize> = const { Cell::new(0) };
    static STACK_START: Cell<usize> = const { Cell::new(0) };
}

fn stack_position() -> usize {
    let marker = 0_u8;
    std::ptr::from_ref(std::hint::black_box(&marker)).addr()
}

/// Charges `steps` to the budget, and unwinds to `within` if the budget or the stack limit is
/// exceeded. `resume_unwind` skips the panic hook, so nothing is printed.
fn pay(steps: usize) {
    match STEPS_LEFT.get().checked_sub(steps) {
        Some(left) if STACK_START.get().abs_diff(stack_position()) < MAX_STACK_BYTES => {
            STEPS_LEFT.set(left)
        }
        _ => resume_unwind(Box::new(())),
    }
}

/// Runs `work` with a budget of `steps`. `None` if it exceeds the budget or the stack limit.
pub fn within<T>(steps: usize, work: impl FnOnce() -> T) -> Option<T> {
    STEPS_LEFT.set(steps);
    STACK_START.set(stack_position());
    catch_unwind(AssertUnwindSafe(work)).ok()
}

#[derive(Clone)]
pub struct Document {
    pub text: String,
    pub syntax: Syntax,
    pub tree: Tree,
}

impl Doc for Document {
    type Source = String;
    type Lang = Syntax;
    type Node<'r> = Metered<'r>;

    fn get_lang(&self) -> &Syntax {
        &self.syntax
    }

    fn get_source(&self) -> &String {
        &self.text
    }

    fn do_edit(&mut self, _: &Edit<String>) -> Result<(), String> {
        Err("a predicate edits nothing".into())
    }

    fn root_node(&self) -> Metered<'_> {
        Metered(self.tree.root_node())
    }

    fn get_node_text<'a>(&'a self, node: &Metered<'a>) -> Cow<'a, str> {
        pay(1 + node.range().len() / TEXT_BYTES_PER_STEP);
        self.text.get(node.range()).unwrap_or_default().into()
    }
}

#[derive(Clone)]
pub struct Metered<'r>(Node<'r>);

fn paid(node: Node<'_>) -> Metered<'_> {
    pay(1);
    Metered(node)
}

macro_rules! forward {
    ($($method:ident($($argument:ident: $ty:ty)?) -> $result:ty $(, $adapt:ident)?;)*) => {$(
        fn $method(&self $(, $argument: $ty)?) -> $result {
            pay(1);
            SgNode::$method(&self.0 $(, $argument)?)$(.$adapt(paid))?
        }
    )*};
}

impl<'r> SgNode<'r> for Metered<'r> {
    forward! {
        parent() -> Option<Self>, map;
        children() -> impl ExactSizeIterator<Item = Self>, map;
        dfs() -> impl Iterator<Item = Self>, map;
        child(nth: usize) -> Option<Self>, map;
        next() -> Option<Self>, map;
        prev() -> Option<Self>, map;
        next_all() -> impl Iterator<Item = Self>, map;
        prev_all() -> impl Iterator<Item = Self>, map;
        field(name: &str) -> Option<Self>, map;
        field_children(id: Option<u16>) -> impl Iterator<Item = Self>, map;
        child_by_field_id(id: u16) -> Option<Self>, map;
        kind() -> Cow<'_, str>;
        kind_id() -> u16;
        node_id() -> usize;
        range() -> Range<usize>;
        start_pos() -> Position;
        end_pos() -> Position;
        is_named() -> bool;
        is_named_leaf() -> bool;
        is_leaf() -> bool;
        is_missing() -> bool;
        is_error() -> bool;
        is_extra() -> bool;
    }

    fn ancestors(&self, root: Self) -> impl Iterator<Item = Self> {
        let all: Vec<Self> = SgNode::ancestors(&self.0, root.0).map(paid).collect();
        all.into_iter()
    }
}
