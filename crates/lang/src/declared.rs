//! The declarations that an op makes about its node and that a build's manifest does not store.

use crate::expr::Usage;
use crate::part::PartKind;
use oraclebuild_core::error::Location;

/// An op's declarations other than those in `Shape`.
#[derive(Default)]
pub struct Declared {
    pub usages: Vec<Usage>,
    /// Each column whose values changed in some revision of the program, with that revision.
    pub revised: Vec<(&'static str, u32)>,
    /// A list column that the op may truncate, because no node reads it.
    pub abridged: Option<&'static str>,
    /// Names the cause of a changed row for `diff`. Without one, the cause is "settings".
    pub cause_of: Option<CauseOf>,
    /// Whether the node reads every column of the nodes that it goes over.
    pub(super) reads_every_column: bool,
    pub(super) models: Vec<ModelUse>,
    /// The location of a per-row template that reads nothing from the row.
    pub(super) constant_template: Option<Location>,
}

/// A model that a node calls.
pub struct ModelUse {
    pub name: String,
    /// The index of the model's entry under `models:`, if it has one.
    pub entry: Option<usize>,
    /// Whether a param selects the model. If so, unused entries may be meant for other runs.
    pub is_chosen: bool,
}

/// Names the cause that `diff` shows for one changed key part. The second argument lists all the
/// changed parts. The first is `None` when rows changed although no key part did.
pub type CauseOf = fn(Option<&PartKind>, &[&PartKind]) -> &'static str;
