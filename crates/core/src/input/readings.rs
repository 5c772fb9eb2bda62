//! How the columns of delimited files are read, once all the files have been surveyed.

use std::collections::{BTreeMap, BTreeSet};

use super::cells::Reading;
use crate::table::Text;

/// How each column is read.
#[derive(Default)]
pub struct Readings {
    /// A CSV column that is not here is left out.
    pub(super) cells: BTreeMap<Text, Reading>,
    pub(super) as_hex: BTreeSet<String>,
}
