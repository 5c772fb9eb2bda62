//! What is known of flaws: advisories, weaknesses and severity. Nothing here reads or writes.

mod cvss;
mod cwe;
mod hosts;
mod links;
mod osv;

pub use cvss::Cvss;
pub use cwe::Catalogue;
pub use hosts::Hosts;
pub use links::CommitLink;
pub use osv::{Advisory, Fix, Flaw, Link};
