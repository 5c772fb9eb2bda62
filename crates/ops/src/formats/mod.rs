//! The files of a dataset: Parquet, JSON lines, the data dictionary, and a release's documents.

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

/// Rows in batches, each with one value for each column, already fitted to the column's type.
pub trait Batches: Iterator<Item = Result<Vec<Vec<Value>>>> {}

impl<T: Iterator<Item = Result<Vec<Vec<Value>>>>> Batches for T {}

fn unwritable(cause: impl std::fmt::Display) -> Error {
    Error::failed(format!("cannot write the file: {cause}"))
}

/// A pin notes this, since another version may write the same rows in other bytes.
pub const WRITERS: &str = ::parquet::file::properties::DEFAULT_CREATED_BY;
