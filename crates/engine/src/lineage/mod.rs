//! What a build remembers of itself, so that `why` can explain a row.

pub mod explainer;
pub mod key_index;
pub mod manifest;

pub mod row;
