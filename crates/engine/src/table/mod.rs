//! Tables and their shards: how rows are stored, read back by column, filtered and keyed.

pub mod keys;
pub mod outcome;
pub mod reader;
pub mod row_filter;
pub mod shard;
pub mod tables;
pub mod validity;
pub mod writer;
