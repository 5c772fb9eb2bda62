//! The ops that read advisories, and fetch the commits that they link to.

pub mod corrections;
pub mod cvss;
pub mod cwe;
pub mod cwe_catalogue;
pub mod download;
pub mod git_fix;
pub mod git_linked;
pub mod mask;
pub mod osv;
pub mod osv_cited;
pub mod osv_merge;
