//! Checks a published dataset against the repositories that it was made from.

mod claim;
mod columns;
mod dataset;
mod finding;
mod sources;

pub use claim::read_claims;
pub use dataset::{Summary, is_from_github, verify};
pub use finding::{Finding, Verdict};
pub use sources::Request;
