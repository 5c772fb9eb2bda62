//! Ops whose rows depend on each other.

pub mod aggregate;
pub mod check;
pub mod collect;
pub mod disjoint_sets;
pub mod group;
pub mod links;
pub mod lookup;
pub mod matching;
pub mod nearest;
mod overlap;
pub mod projects;
pub mod sample;
pub mod split;
pub mod union;
