//! Running shards on other machines.

pub mod dispatcher;
pub mod mailbox;
pub mod task;
pub mod worker;
