//! Ops that write the output files.

pub mod export;
pub mod release;
pub mod typed_rows;
