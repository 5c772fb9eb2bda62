//! Keys, shards, scheduling and lineage. It knows nothing of git, models or CVEs.

mod build;
mod bundle;
mod context;
mod gate;
mod keys;
mod manifest;
mod op;
mod pin;
mod publish;
mod recipe;
mod rehearsal;
mod report;
mod rowwise;
mod shard;
mod source;
mod spend;
mod story;
mod tables;
mod tablewise;
mod trial;
mod waiting;

pub use build::{Job, plan, run, wait_for_lock};
pub use bundle::{Bundler, Material, RecipeFile, Warn};
pub use context::{Cx, Observer, Options, interrupt, stop_if_interrupted};
pub use manifest::{Effort, LastBuild};
pub use op::*;
pub use pin::{
    Checks, Dropping, Moved, Opened, Pin, TableDiff, Verification, diff, fsck, gc, is_name, pull,
    push,
};
pub use publish::PRIVATE_FOLDER;
pub use rehearsal::Guess;
pub use report::{NodeReport, Report, Tally};
pub use shard::{Shard, Status};
pub use source::{Cutter, Pieces, Snapshot, Source, ends_shard};
pub use spend::{Meter, Reservation, Spend, dollars};
pub use story::{Step, Story};
pub use tables::Table;
pub use tablewise::{Input, Output, TableOp};

pub type Pipeline = crate::pipeline::Pipeline<Op>;
pub type Node = crate::pipeline::Node<Op>;
