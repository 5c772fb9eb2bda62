//! The ops that read a git history.

pub mod backports;
pub mod blame;
pub mod changes;
pub mod churn;
pub mod commits;
pub mod files;
pub mod lines;
pub mod mailmap;

pub mod repo;
pub mod resolve;
pub mod row_commits;
pub mod subject;
pub mod szz;
