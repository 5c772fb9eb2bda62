//! Tables and their shards: how rows are stored, and read back by column.

pub mod reader;
pub mod shard;
pub mod tables;
pub mod writer;
