//! Shared basics: values and their encoding, errors, retries, and reading files and URLs.

pub mod error;
pub mod input;
pub mod net;
pub mod process;
pub mod retry;
pub mod stamp;
pub mod table;
