//! What an op must do. The engine alone filters, remembers and stores.

use std::fs::File;
use std::path::{Path, PathBuf};

use super::context::Cx;
use super::directory::Bundler;
use super::spend::Spend;
use crate::build::source::Source;
use crate::build::tablewise::TableOp;
use crate::table::reader::Table;
use oraclebuild_core::error::Result;
use oraclebuild_core::table::{Digest, Text, Value};
use oraclebuild_lang::{Part, Row};

pub type OpKind = oraclebuild_lang::OpKind<Op>;
pub type Pipeline = oraclebuild_lang::Pipeline<Op>;
pub type Node = oraclebuild_lang::Node<Op>;

pub enum Op {
    Source(Box<dyn Source>),
    Row(Box<dyn RowOp>),
    Gather(Box<dyn GatherOp>),
    Table(Box<dyn TableOp>),
}

impl Op {
    pub fn paid(&self) -> Option<&dyn PaidOp> {
        if let Self::Row(op) = self { op.paid() } else { None }
    }

    pub(crate) fn publisher(&self) -> Option<&dyn Publisher> {
        if let Self::Row(op) = self { op.publisher() } else { None }
    }

    pub(crate) fn bundler(&self) -> Option<&dyn Bundler> {
        if let Self::Table(op) = self { op.bundler() } else { None }
    }

    /// The files, or the folder, that it writes within the output folder.
    pub(crate) fn outputs(&self) -> Vec<PathBuf> {
        let files = self.publisher().into_iter().flat_map(|it| it.files());
        files.chain(self.bundler().map(|it| it.folder().into())).collect()
    }

    pub(crate) fn capture(&self) -> Capture {
        match self {
            Self::Source(op) if op.can_read_again() => Capture::Rereadable,
            Self::Source(_) => Capture::Fixed,
            Self::Row(op) => op.capture(),
            Self::Table(op) => op.capture(),
            Self::Gather(_) => Capture::None,
        }
    }

    pub(crate) fn is_check(&self) -> bool {
        matches!(self, Self::Table(op) if op.is_check())
    }

    /// Whether a plan may run it.
    pub(crate) fn is_harmless(&self) -> bool {
        !matches!(self.capture(), Capture::Program | Capture::Sandboxed)
    }

    pub(crate) fn cause_of(&self, part: &str, changed: &[&str]) -> &'static str {
        if let Self::Row(op) = self { op.cause_of(part, changed) } else { "settings" }
    }
}

/// Whether an op's rows come from outside, and if so how they can be checked.
#[derive(Clone, Copy, PartialEq)]
pub enum Capture {
    /// They follow from its inputs and from records.
    None,
    /// By reading `Options::stand_in_source`.
    Rereadable,
    /// By running a program, which may do anything.
    Program,
    /// By running a program in a sandbox, which `Options::runs_foreign_code` allows.
    Sandboxed,
    Fixed,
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

#[derive(Default)]
pub struct Answers {
    /// One for each question, in order.
    pub outcomes: Vec<Outcome>,
    /// What the answers took for granted that no key covers, or null. See `premise_holds` and `worth`.
    pub premise: Value,
    /// If not empty, the records that led to each outcome, the deciding one last. The shard is stale
    /// once one is superseded.
    pub records: Vec<Vec<Digest>>,
}

impl<T: Into<Outcome>> FromIterator<T> for Answers {
    fn from_iter<I: IntoIterator<Item = T>>(outcomes: I) -> Self {
        Self { outcomes: outcomes.into_iter().map(Into::into).collect(), ..Self::default() }
    }
}

/// Visits every row that is about to be asked.
pub type StaleRows<'a> = &'a dyn Fn(&mut dyn FnMut(&Row) -> Result<()>) -> Result<()>;

/// Visits every row that a run may ask, and tells which of its slots are null only for being unknown.
pub type LikelyRows<'a> = &'a dyn Fn(&mut dyn FnMut(&Row, &[bool]) -> Result<()>) -> Result<()>;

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

    fn paid(&self) -> Option<&dyn PaidOp> {
        None
    }

    fn capture(&self) -> Capture {
        Capture::None
    }

    /// Whether its shards are worth sending to a worker.
    fn is_heavy(&self) -> bool {
        matches!(self.capture(), Capture::Rereadable | Capture::Program | Capture::Sandboxed)
    }

    /// What a worker takes as `Options::stand_in_source`, to answer these rows.
    fn sources(&self, _rows: &[Vec<Value>], _cx: &Cx) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// Whether answers with this premise went without something that another machine may have.
    fn lacked_input(&self, _premise: &Value) -> bool {
        false
    }

    /// Whether a worker may answer though this part of the key is another there.
    fn may_differ_elsewhere(&self, _part: &str) -> bool {
        false
    }

    /// What `diff` calls a change of this part of the key, among all that `changed`.
    fn cause_of(&self, _part: &str, _changed: &[&str]) -> &'static str {
        "settings"
    }
}

/// Some answered rows, and what their answers cost.
#[derive(Default)]
pub struct Worth {
    pub rows: usize,
    pub usd: f64,
}

/// A coarser name under which an earlier release stored an op's answers. Only the first of those
/// that share it in a project may use them.
pub struct FormerName {
    /// What the name stood for, and which of the things that it now covers this one is.
    pub subject: String,
    pub claimant: String,
    /// What the store filed those answers under.
    pub topic: Digest,
    /// What it files them under now.
    pub present_topic: Digest,
    /// The fact with which the pipeline is loaded under that name.
    pub fact: (String, String),
}

/// How one paid service took a test request.
pub struct TryOut {
    pub service: String,
    /// What a user should know of it, if it works.
    pub result: Result<Vec<String>>,
    pub spend: Spend,
}

/// A row op whose answers cost money. It buys them in `prepare`, and books that with the meter.
pub trait PaidOp: Sync {
    /// Fails unless it knows its prices.
    fn check_priced(&self) -> Result<()>;

    /// What the store files its jobs and answers under, with the most that each one's open jobs can cost.
    fn open_jobs_usd(&self, cx: &Cx) -> Result<Vec<(Digest, f64)>>;

    /// Makes the smallest request that shows whether each service that it pays works.
    fn try_out(&self, cx: &Cx) -> Vec<TryOut>;

    fn former_name(&self) -> Option<FormerName>;

    /// Stores the answers of the jobs that have ended, before any shard is judged stale.
    fn collect(&self, cx: &Cx) -> Result<()>;

    fn estimate(&self, rows: LikelyRows<'_>, cx: &Cx) -> Result<Spend>;

    /// The stored answers and a guess for each of the others, or `None` if it cannot guess.
    fn rehearse(&self, rows: &[Vec<Value>], cx: &Cx) -> Result<Option<Answers>>;

    /// Answers from these records alone, whichever are current.
    fn replay(&self, rows: &[Vec<Value>], records: &[Digest], cx: &Cx) -> Result<Answers>;

    /// What the answers in the shards with these premises cost.
    fn worth(&self, premises: &[Value]) -> Worth;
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
