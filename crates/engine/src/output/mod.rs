//! The output folder: writing its files, and knowing which of them are ours.

pub mod existing;
pub mod ledger;
pub mod placement;
pub mod publish;
