//! How an expression learns what its names stand for.

use super::usage::Usage;
use crate::shape::Read;
use oraclebuild_core::error::{Location, Result};
use oraclebuild_core::table::Value;

pub enum Binding {
    /// `name.field` is this slot.
    Field(usize),
    /// `name` alone is this slot.
    Whole(usize),
    /// `name.field` is known already.
    Constant(Value),
}

pub trait Scope {
    /// `field` is what follows the name, as in `name.field` or `name['field']`.
    fn bind(&mut self, name: &str, field: Option<&str>, at: &Location) -> Result<Binding>;

    /// Whether the name is that of a node, or `params`.
    fn knows(&self, _name: &str) -> bool {
        false
    }

    /// The column in a slot.
    fn read_in(&self, _slot: usize) -> Option<Read> {
        None
    }

    fn note_usage(&mut self, _usage: Usage) {}

    /// Whether the code comes from a pin, which must open even if it would be refused today.
    fn is_pinned(&self) -> bool {
        false
    }
}
