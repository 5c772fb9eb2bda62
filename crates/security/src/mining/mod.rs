//! Derives detection rules from a fix itself. docs/reference/rules.md describes the method.
//!
//! `repairs` and `guards` find what the fix did. `candidates` says each repair as rules, from
//! general to specific, and `git_mine` keeps the first that passes the gates.

mod alignment;
mod ast_grep;
mod candidates;
mod fixtures;
pub mod git_mine;
mod guards;
mod own_names;
mod pattern;
mod repairs;
mod semgrep;
mod vocabulary;
mod wording;
