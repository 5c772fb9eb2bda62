//! The traits that an op implements, and what the engine hands to it.

pub mod context;
pub mod directory;
pub mod extension;
pub mod row;
pub mod spend;
