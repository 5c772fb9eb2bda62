//! Published vulnerability data: OSV records and their links, CWE and CVSS.

pub mod cvss;
pub mod cwe;
pub mod hosts;
pub mod ids;
pub mod links;
pub mod ops;
pub mod osv;
pub mod viewers;
