//! Keys, shards, scheduling and lineage. It knows nothing of git, models or CVEs.

mod build;
mod lineage;
mod op;
mod output;
mod pin;
pub mod store;
mod table;
mod workers;

pub use build::accounts::former_names;
pub use build::dry_run::Guess;
pub use build::report::{NodeReport, Report, Tally};
pub use build::run::{Job, plan, run, wait_for_lock};
pub use build::source::{Cutter, Pieces, Snapshot, Source, ends_shard};
pub use build::summaries::{Fingerprint, Note, Notes, fingerprint, row_number};
pub use build::tablewise::{Input, Output, TableOp};
pub use lineage::manifest::{Effort, LastBuild};
pub use lineage::row::{Step, Story};
pub use op::context::{Cx, Observer, Options, interrupt, stop_if_interrupted};
pub use op::directory::{Bundler, Material, RecipeFile, Warn};
pub use op::extension::{Extension, Requirement};
pub use op::row::*;
pub use op::spend::{Meter, Reservation, Spend, dollars};
pub use output::existing::kept_settings;
pub use output::ledger::{Ledger, Origin};
pub use output::placement::set_aside;
pub use output::publish::PRIVATE_FOLDER;
pub use pin::{
    Checks, Dropping, Moved, Opened, Pin, Sharing, Side, TableDiff, Verification, diff, diff_files,
    fsck, gc, is_name, keep_earlier, pull, push,
};
pub use table::reader::Table;
pub use table::shard::{Shard, Status};
pub use workers::dispatcher::Executor;
pub use workers::worker::work;
