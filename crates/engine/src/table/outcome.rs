//! What an op gives for one row.

use oraclebuild_core::table::{Text, Value};

/// What became of one row.
#[derive(Clone)]
pub enum Outcome {
    /// A value for each declared column, in order.
    Row(Vec<Value>),
    /// Values by column name, for an op whose columns depend on its data.
    Named(Vec<(Text, Value)>),
    /// Child rows. A child's key is this row's key, a slash and the given name.
    Children(Vec<(Text, Outcome)>),
    Filtered(Text),
    /// Like `Filtered`, with a detail about this row. Reports count rows by the first text alone.
    Dropped(Text, String),
    /// A failure that trying again would not change. It is stored like any other result.
    Failed(String),
    /// There is no answer yet, for this reason. The shard is not stored, and the run stops so that
    /// it can be resumed.
    Later(String),
}

impl From<Result<Vec<Value>, String>> for Outcome {
    fn from(result: Result<Vec<Value>, String>) -> Self {
        result.map_or_else(Self::Failed, Self::Row)
    }
}
