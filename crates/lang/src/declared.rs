//! What an op declares about its node that is not stored with a build.

use crate::expr::Usage;
use crate::part::PartKind;
use oraclebuild_core::error::Location;

/// What an op says of itself besides its shape.
#[derive(Default)]
pub struct Declared {
    pub usages: Vec<Usage>,
    /// Each column whose values a revision of the program changed, with that revision.
    pub revised: Vec<(&'static str, u32)>,
    /// A list column that may be cut short, since no node reads it.
    pub abridged: Option<&'static str>,
    /// Names the cause of a changed row for `diff`. Without one, the cause is "settings".
    pub cause_of: Option<CauseOf>,
    /// Whether it takes every column of the nodes that it goes over.
    pub(super) reads_every_column: bool,
    pub(super) models: Vec<ModelUse>,
    /// A template that should read the row, and does not.
    pub(super) constant_template: Option<Location>,
}

/// A model that a node asks.
pub struct ModelUse {
    pub name: String,
    /// Its place among the entries under `models:`.
    pub entry: Option<usize>,
    /// Whether a param chooses it, so that other entries may be for other runs.
    pub is_chosen: bool,
}

/// Names the cause that `diff` shows for one changed part of a key, given all that changed.
/// It gets `None` when rows changed although no part did.
pub type CauseOf = fn(Option<&PartKind>, &[&PartKind]) -> &'static str;
