//! The traits that an op implements, and what the engine hands to it. `kind.rs` is the place to
//! start.

pub mod answers;
pub mod context;
pub mod directory;
pub mod extension;
pub mod input;
pub mod kind;
pub mod node_cache;
pub mod paid;
pub mod report;
pub mod row;
pub mod source;
pub mod spend;
pub mod stale_shards;
pub mod summaries;
pub mod table_op;
