//! The interface that resolves the names in an expression to slots or constants.

use super::usage::Usage;
use crate::shape::Read;
use oraclebuild_core::error::{Location, Result};
use oraclebuild_core::table::Value;

pub enum Binding {
    /// `name.field` is this slot.
    Field(usize),
    /// `name` alone is this slot.
    Whole(usize),
    /// `name.field` is a constant, known at load time.
    Constant(Value),
}

pub trait Scope {
    /// `field` is what follows the name, as in `name.field` or `name['field']`.
    fn bind(&mut self, name: &str, field: Option<&str>, at: &Location) -> Result<Binding>;

    /// The source with each definition, argument and pattern written out.
    fn expand(&mut self, source: &str) -> String {
        source.into()
    }

    /// Whether the name is that of a node, or `params`.
    fn knows(&self, _name: &str) -> bool {
        false
    }

    /// The column that a slot holds.
    fn read_in(&self, _slot: usize) -> Option<Read> {
        None
    }

    fn note_usage(&mut self, _usage: Usage) {}

    /// Whether the expression comes from a pin. A pin must load even if it fails checks that were
    /// added after it was made.
    fn is_pinned(&self) -> bool {
        false
    }
}
