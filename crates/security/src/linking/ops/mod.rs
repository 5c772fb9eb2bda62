//! The op that links advisories to commits.

pub mod git_links;
mod sites;
