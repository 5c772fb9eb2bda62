//! What is known of flaws: advisories, weaknesses, severity and the functions that fixes change. Nothing here reads or writes.

mod cvss;
mod cwe;
mod functions;
mod hosts;
mod links;
mod osv;

pub use cvss::Cvss;
pub use cwe::Catalogue;
pub use functions::{
    Extent, Mentions, Pair, Parsed, changed_functions, changes_unparsed, has_grammar, parse_both,
};
pub use hosts::Hosts;
pub use links::CommitLink;
pub use osv::{Advisory, Fix, Flaw, Link};
