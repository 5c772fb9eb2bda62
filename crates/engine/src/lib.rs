//! The build engine: cache keys, scheduling, the store, lineage and pins. It knows nothing of git,
//! models or CVEs.
//!
//! Each module imports only those listed after it: `run`, `pin`, `build`, `output`, `request`,
//! `lineage`, `workers`, `op`, `pipeline_snapshot`, `table`, `store`.

mod build;
mod lineage;
mod op;
mod output;
mod pin;
mod pipeline_snapshot;
mod request;
mod run;
pub mod store;
mod table;
mod workers;

pub use build::given::GivenRows;
pub use lineage::explainer::{Explainer, RowSummary};
pub use lineage::manifest::LastBuild;
pub use lineage::row::{Lineage, Step};
pub use op::answers::{Answers, StaleRows};
pub use op::context::{Cx, Observer, Options, interrupt, stop_if_interrupted};
pub use op::directory::{DirectoryInput, DirectoryWriter, PipelineFile, Warn};
pub use op::extension::{Extension, Requirement};
pub use op::input::{Input, OVER};
pub use op::kind::{Node, Op, OpKind, Pipeline};
pub use op::paid::{FormerName, LikelyRows, PaidOp, TryOut, Worth};
pub use op::report::{Guess, IS_STALE, NodeReport, Report};
pub use op::row::{Capture, ExternalOp, GatherOp, Publisher, RemoteOp, RowOp};
pub use op::source::{Cutter, Pieces, Source, SourceSnapshot, ends_shard};
pub use op::spend::{Meter, Reservation, Spend, dollars};
pub use op::stale_shards::{Dependencies, StaleShards};
pub use op::summaries::{Summaries, Summary, row_number};
pub use op::table_op::{Output, TableOp};
pub use output::existing::kept_settings;
pub use output::ledger::{Ledger, Origin};
pub use output::placement::set_aside;
pub use output::staged::PRIVATE_FOLDER;
pub use pin::{
    Checks, Dropping, Moved, Opened, Pin, Sharing, Side, TableDiff, Verification, diff, diff_files,
    fsck, gc, is_name, keep_earlier, pull, push,
};
pub use request::BuildRequest;
pub use run::accounts::former_names;
pub use run::case::build_case;
pub use run::{plan, run};
pub use table::keys::{Fingerprint, fingerprint};
pub use table::outcome::Outcome;
pub use table::reader::Table;
pub use table::shard::{Shard, Status, Tally};
pub use table::tables::Effort;
pub use table::validity::{PaidUsage, Validity};
pub use workers::dispatcher::Executor;
pub use workers::worker::work;
