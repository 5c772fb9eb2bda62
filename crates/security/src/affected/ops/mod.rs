//! The op that finds affected releases.

pub mod git_affected;
