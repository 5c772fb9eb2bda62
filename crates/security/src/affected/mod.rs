//! Finds the releases that a flaw affects. docs/how-to/affected.md describes the method.

pub mod ops;
mod ranges;
mod states;
