//! Keys, shards, scheduling and lineage. It knows nothing of git, models or CVEs.

mod accounts;
mod build;
mod bundle;
mod context;
mod data_checks;
mod farm;
mod gate;
mod key_index;
mod keys;
mod ledger;
mod manifest;
mod memo;
mod notes;
mod op;
mod order;
mod outputs;
mod parcels;
mod pin;
mod placement;
mod publish;
mod recipe;
mod rehearsal;
mod report;
mod rowwise;
mod shard;
mod source;
mod spend;
mod story;
mod table;
mod tables;
mod tablewise;
mod task;
mod trial;
mod waiting;
mod worker;
mod writer;

pub use accounts::former_names;
pub use build::{Job, plan, run, wait_for_lock};
pub use bundle::{Bundler, Material, RecipeFile, Warn};
pub use context::{Cx, Observer, Options, interrupt, stop_if_interrupted};
pub use farm::Executor;
pub use ledger::{Ledger, Origin};
pub use manifest::{Effort, LastBuild};
pub use notes::{Fingerprint, Note, Notes, fingerprint, row_number};
pub use op::*;
pub use outputs::kept_settings;
pub use pin::{
    Checks, Dropping, Moved, Opened, Pin, Sharing, Side, TableDiff, Verification, diff, diff_files,
    fsck, gc, is_name, keep_earlier, pull, push,
};
pub use placement::set_aside;
pub use publish::PRIVATE_FOLDER;
pub use rehearsal::Guess;
pub use report::{NodeReport, Report, Tally};
pub use shard::{Shard, Status};
pub use source::{Cutter, Pieces, Snapshot, Source, ends_shard};
pub use spend::{Meter, Reservation, Spend, dollars};
pub use story::{Step, Story};
pub use table::Table;
pub use tablewise::{Input, Output, TableOp};
pub use worker::work;

/// Tells this program from one that was built from other source.
pub const BUILD: &str = concat!(env!("CARGO_PKG_VERSION"), "+", env!("SOURCE_HASH"));

pub type Pipeline = crate::pipeline::Pipeline<Op>;
pub type Node = crate::pipeline::Node<Op>;
