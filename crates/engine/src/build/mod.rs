//! A run: which shards are stale, the order of the nodes, and building them.

pub mod accounts;
pub mod data_checks;
pub mod dry_run;
pub mod keys;
pub mod node_context;
pub mod report;
pub mod row_filter;
pub mod rowwise;
pub mod run;
pub mod schedule;
pub mod source;
pub mod summaries;
pub mod tablewise;
pub mod trial;
pub mod waiting;
