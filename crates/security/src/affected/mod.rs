//! Finds the releases that a flaw affects. docs/affected.md describes the method.

pub mod ops;
mod ranges;
mod states;
