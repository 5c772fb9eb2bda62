//! Writers for a dataset's files: Parquet, JSON lines, the dictionary, and a release's documents.

mod about;
mod card;
mod config;
mod croissant;
mod datasheet;
mod dictionary;
mod folder;
mod jsonl;
mod markdown;
mod parquet;
mod release;

pub use about::About;
pub use config::{Config, Layout};
pub use dictionary::dictionary;
pub use folder::written_earlier;
pub use jsonl::{json_line, write_jsonl, write_jsonl_gz};
pub use parquet::write_parquet;
pub use release::Release;

use oraclebuild_core::error::{Error, Result};
use oraclebuild_core::table::Value;

/// Batches of rows. Each row has one value per column, already converted to the column's type.
pub trait Batches: Iterator<Item = Result<Vec<Vec<Value>>>> {}

impl<T: Iterator<Item = Result<Vec<Vec<Value>>>>> Batches for T {}

fn unwritable(cause: impl std::fmt::Display) -> Error {
    Error::failed(format!("cannot write the file: {cause}"))
}

/// The Parquet library's name and version. A pin stores it, because another version may write the
/// same rows as different bytes.
pub const WRITERS: &str = ::parquet::file::properties::DEFAULT_CREATED_BY;
