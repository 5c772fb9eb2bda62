//! What is known of flaws and their severity. Nothing here reads or writes.

mod cvss;
mod cwe;

pub use cvss::Cvss;
pub use cwe::Catalogue;
