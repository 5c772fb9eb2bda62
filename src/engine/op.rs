//! What an op must do. The engine alone filters, remembers and stores.

use std::fs::File;
use std::path::{Path, PathBuf};

use super::{Cx, Source, Table, TableOp};
use crate::error::Result;
use crate::pipeline::{Part, Row};
use crate::table::{Text, Value};

pub enum Op {
    Source(Box<dyn Source>),
    Row(Box<dyn RowOp>),
    Gather(Box<dyn GatherOp>),
    Table(Box<dyn TableOp>),
}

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

pub struct Answers {
    /// One for each question, in order.
    pub outcomes: Vec<Outcome>,
    /// What the answers took for granted that no key covers, or null. See `premise_holds`.
    pub premise: Value,
}

impl<T: Into<Outcome>> FromIterator<T> for Answers {
    fn from_iter<I: IntoIterator<Item = T>>(outcomes: I) -> Self {
        Self { outcomes: outcomes.into_iter().map(Into::into).collect(), premise: Value::Null }
    }
}

/// Visits every row that is about to be asked.
pub type StaleRows<'a> = &'a dyn Fn(&mut dyn FnMut(&Row)) -> Result<()>;

/// An op whose answer for a row depends on that row alone.
pub trait RowOp: Send + Sync {
    /// Key parts that only the machine can give, such as a program's digest.
    fn parts(&self, _cx: &Cx) -> Result<Vec<Part>> {
        Ok(Vec::new())
    }

    /// Sees the rows of all stale shards first, for work that is best done in bulk.
    fn prepare(&self, _stale: StaleRows<'_>, _cx: &Cx) -> Result<()> {
        Ok(())
    }

    /// Answers the live rows of one shard.
    fn answer(&self, rows: &[Vec<Value>], cx: &Cx) -> Result<Answers>;

    /// Whether a stored shard's premise is still true; if not, the shard is stale.
    fn premise_holds(&self, _premise: &Value, _cx: &Cx) -> Result<bool> {
        Ok(true)
    }

    fn publisher(&self) -> Option<&dyn Publisher> {
        None
    }
}

/// An op that turns the descendants of a row into one row with the ancestor's key.
pub trait GatherOp: Send + Sync {
    fn gather(&self, rows: &[Vec<Value>]) -> Outcome;
}

/// Turns a node's table into files in the output folder.
pub trait Publisher: Sync {
    /// Paths within the output folder.
    fn files(&self) -> Vec<PathBuf>;

    fn write(&self, file: &Path, table: Table<'_>, out: &mut File) -> Result<()>;
}
