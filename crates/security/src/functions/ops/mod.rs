//! The ops that need to know where functions are.

pub mod function_delta;
pub mod git_functions;
pub mod git_patch;
