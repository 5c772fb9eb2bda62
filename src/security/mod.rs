//! What is known of flaws: advisories, weaknesses, severity, what fixes change and the rules that find it.
//! Nothing here reads or writes.

mod cvss;
mod cwe;
mod delta;
mod functions;
mod hosts;
mod ids;
mod links;
mod osv;
mod predicate;
mod viewers;

pub use cvss::Cvss;
pub use cwe::{Catalogue, cwe_id};
pub use delta::Delta;
pub use functions::{
    Extent, Mentions, Pair, Parsed, changed_functions, changes_unparsed, has_grammar, parse_both,
};
pub use hosts::Hosts;
pub use ids::without_ids;
pub use links::CommitLink;
pub use osv::{Advisory, Fix, Flaw, Link};
pub use predicate::{
    GATES, Gated, MATCHER_KEYS, MAX_SOURCE_MIB, Predicate, Site, Source, Syntax, sarif,
};
