//! The output folder: writing its files, and knowing which of them are ours.

pub mod directory;
pub mod existing;
pub mod keys;
pub mod ledger;
pub mod placement;
pub mod publish;
pub mod staged;
