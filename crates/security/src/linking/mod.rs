//! Finds the fix for an advisory that links none. docs/how-to/links.md describes the method.
//!
//! `identity` says whose advisory it is, `clues` reads it, `windows` and `pool` gather candidates,
//! and `ranking` weighs their `features`.

mod changelog;
mod clues;
mod content;
mod features;
mod homes;
mod identity;
mod index;
mod mentions;
pub mod ops;
mod pool;
mod project;
mod ranking;
mod terms;
mod windows;

pub use index::Index;
pub use mentions::{Role, mentions};
