//! History and the patch recipe. The user's git resolves names and talks to servers; gix reads
//! objects, and is imported nowhere else.

mod commit;
mod history;
mod hunks;
mod message;
mod myers;
mod objects;
mod patch;
mod paths;
mod program;
mod promisor;
mod remote;
mod repository;
mod revisions;
mod tree_diff;
mod view;

pub use commit::Commit;
pub use history::{History, Visited};
pub use message::Message;
pub use objects::{Fault, Id, Objects, parse_id};
pub use patch::{PATCH_FORMAT, Patch};
pub use paths::{FileKind, language_of};
pub use repository::{Access, Repository};
pub use tree_diff::Change;
pub use view::{View, added_notes};
