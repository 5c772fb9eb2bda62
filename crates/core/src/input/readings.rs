//! How each CSV or Parquet column is read, as decided after surveying all of a table's files.

use std::collections::{BTreeMap, BTreeSet};

use super::cells::Reading;
use crate::table::Text;

/// The decisions for one table, shared by all its files.
#[derive(Default)]
pub struct Readings {
    /// By CSV column name. A column with no entry is dropped from the rows.
    pub(super) cells: BTreeMap<Text, Reading>,
    pub(super) as_hex: BTreeSet<String>,
}
