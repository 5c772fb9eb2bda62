//! Running shards on other machines.

pub mod dispatcher;
pub mod parcels;
pub mod task;
pub mod worker;
