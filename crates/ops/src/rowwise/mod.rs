//! Ops whose answer for a row depends on that row alone.

pub mod columns;
pub mod explode;
pub mod select;
