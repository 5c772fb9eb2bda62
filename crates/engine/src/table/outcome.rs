//! What an op gives for one row.

use oraclebuild_core::table::{Text, Value};

/// What became of one row.
#[derive(Clone)]
pub enum Outcome {
    /// A value for each declared column, in order.
    Row(Vec<Value>),
    /// Values for the columns that the data names.
    Named(Vec<(Text, Value)>),
    /// Child rows, each with its name under this row.
    Children(Vec<(Text, Outcome)>),
    Filtered(Text),
    /// Filtered, and counted under the first text. The second says more of this row.
    Dropped(Text, String),
    /// A final failure, which is stored.
    Failed(String),
    /// No answer yet, for this reason. It is never stored, and the run stops as resumable.
    Later(String),
}

impl From<Result<Vec<Value>, String>> for Outcome {
    fn from(result: Result<Vec<Value>, String>) -> Self {
        result.map_or_else(Self::Failed, Self::Row)
    }
}
