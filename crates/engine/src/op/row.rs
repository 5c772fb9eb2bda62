//! Ops that work shard by shard. An op only computes; the engine filters its rows and stores the
//! results.

use std::fs::File;
use std::path::{Path, PathBuf};

use super::answers::{Answers, StaleRows};
use super::context::Cx;
use super::paid::PaidOp;
use crate::table::outcome::Outcome;
use crate::table::reader::Table;
use crate::table::validity::Validity;
use oraclebuild_core::error::Result;
use oraclebuild_core::table::Value;
use oraclebuild_lang::{Part, PartKind, Row};

/// An op whose answer for a row depends on that row alone. Most ops need only `answer`. An op that
/// implements one of the other traits returns `Some(self)` from the method of that name.
pub trait RowOp: Send + Sync {
    /// Answers the live rows of one shard, in order. A row holds the columns that the op's
    /// expressions name, so pass it to `Expr::eval`.
    fn answer(&self, rows: &[Vec<Value>], cx: &Cx) -> Result<Answers>;

    /// How the op got its answer for a row, for the `why` template. In a map, the field `words` lists
    /// the pieces of the row's text that decided it.
    fn evidence(&self, _row: &Row) -> Value {
        Value::Null
    }

    /// For an op that makes child rows, how many a plan should expect for each row.
    fn likely_children(&self) -> usize {
        1
    }

    fn external(&self) -> Option<&dyn ExternalOp> {
        None
    }

    fn paid(&self) -> Option<&dyn PaidOp> {
        None
    }

    fn remote(&self) -> Option<&dyn RemoteOp> {
        None
    }

    fn publisher(&self) -> Option<&dyn Publisher> {
        None
    }
}

/// A row op that uses something besides its rows, such as a file, a program or a server.
pub trait ExternalOp: Sync {
    fn capture(&self) -> Capture {
        Capture::Derived
    }

    /// Key parts that are known only at run time, such as the digest of a program.
    fn parts(&self, _cx: &Cx) -> Result<Vec<Part>> {
        Ok(Vec::new())
    }

    /// Sees the rows of all stale shards before any is answered, for work that is best done in
    /// bulk.
    fn prepare(&self, _stale: StaleRows<'_>, _cx: &Cx) -> Result<()> {
        Ok(())
    }

    /// Called once the stale shards are answered, or have failed, to let go of what they needed.
    fn finish(&self) {}

    /// Whether the op may start large downloads, which a plan announces and never starts.
    fn may_download(&self) -> bool {
        false
    }

    /// What the op must download to answer these rows, in words that can follow "would".
    fn downloads(&self, _stale: StaleRows<'_>, _cx: &Cx) -> Result<Option<String>> {
        Ok(None)
    }

    /// Whether the fact that the op recorded in `Answers::validity` still holds. If not, that shard
    /// is stale.
    fn is_still_valid(&self, _validity: &Validity, _cx: &Cx) -> Result<bool> {
        Ok(true)
    }
}

/// A row op that is slow enough to be worth sending to workers on other machines.
pub trait RemoteOp: Sync {
    /// Where a worker finds what these rows refer to. It arrives as `Options::stand_in_source`.
    fn sources(&self, _rows: &[Vec<Value>], _cx: &Cx) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// Whether answers with this validity lacked an input that another machine may have.
    fn lacked_input(&self, _validity: &Validity) -> bool {
        false
    }

    /// Whether this part of the key may have another value on a worker.
    fn may_differ(&self, _part: &PartKind) -> bool {
        false
    }
}

/// How an op's rows can be checked later, which depends on where they come from.
#[derive(Clone, Copy, PartialEq)]
pub enum Capture {
    /// The rows follow from the op's inputs and from stored records, so they can be derived again.
    Derived,
    /// The rows come from a source that can be read again, as `Options::stand_in_source`.
    Rereadable,
    /// The rows come from a program, which may do anything.
    Program,
    /// The rows come from a program in a sandbox, which `Options::runs_foreign_code` allows.
    Sandboxed,
    /// The rows cannot be made again, so a pin's copy is taken as it is.
    Fixed,
}

/// An op that turns the descendants of a row into one row with that row's key.
pub trait GatherOp: Send + Sync {
    fn gather(&self, rows: &[Vec<Value>]) -> Outcome;
}

/// Writes a node's table as files in the output folder.
pub trait Publisher: Sync {
    /// The files' paths within the output folder.
    fn files(&self) -> Vec<PathBuf>;

    fn write(&self, file: &Path, table: Table<'_>, out: &mut File) -> Result<()>;
}
