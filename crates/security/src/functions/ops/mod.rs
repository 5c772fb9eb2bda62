//! The ops that extract and compare changed functions.

pub mod function_delta;
pub mod git_functions;
