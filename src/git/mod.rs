//! History and the patch recipe. The user's git resolves names and talks to servers; gix reads
//! objects, and is imported nowhere else.

mod backports;
mod blame;
mod commit;
mod edited;
mod fetch;
mod files;
mod github;
mod history;
mod hunks;
mod mailmap;
mod message;
mod myers;
mod objects;
mod packs;
mod patch;
mod paths;
mod program;
mod promisor;
mod remote;
mod renames;
mod repositories;
mod repository;
mod revisions;
mod szz;
mod tree_diff;
mod view;

pub use backports::{Cited, originals};
pub use blame::Ancestry;
pub use commit::Commit;
pub use edited::Edited;
pub use fetch::{Absence, Fetcher, Found, Wanted, fetched_objects};
pub use files::Files;
pub use github::{GITHUB_FORMAT, GitHub};
pub use history::{Graph, History, Visited};
pub use mailmap::Mailmap;
pub use message::{Message, mask_addresses};
pub use objects::{Fault, Id, Objects, parse_id};
pub use patch::{BYTES_PER_COMMIT, PATCH_FORMAT, Patch};
pub use paths::{FileKind, language_of};
pub use repositories::{Address, Reader, Repositories, addresses_in};
pub use repository::{Access, Repository};
pub use revisions::Tips;
pub use szz::{Attribution, listed_commits};
pub use tree_diff::Change;
pub use view::{View, added_notes, without_notes};
