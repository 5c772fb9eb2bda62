//! Ops whose rows depend on each other, such as `group`.
//!
//! Such an op either makes rows with new keys, through `Output::row`, or gives each input row an
//! outcome. The second kind works in three steps, so that a small change costs little:
//! 1. It reads its rows' `Summaries`, which are computed only for changed shards.
//! 2. It adds to `Dependencies` what each row takes from other rows.
//! 3. It calls `Output::answer`, which rebuilds only the shards whose rows or dependencies changed.

use super::context::Cx;
use super::directory::DirectoryWriter;
use super::input::Input;
use super::row::Capture;
use super::source::Cutter;
use super::stale_shards::StaleShards;
use super::summaries::Summary;
use crate::table::outcome::Outcome;
use crate::table::reader::Table;
use crate::table::shard::Shard;
use oraclebuild_core::error::{Error, Result};
use oraclebuild_core::table::Text;
use oraclebuild_lang::Part;

pub trait TableOp: Send + Sync {
    fn run(&self, input: &Input<'_>, out: &mut Output<'_>) -> Result<()>;

    /// Key parts that are known only at run time, such as the digest of a program.
    fn parts(&self, _cx: &Cx) -> Result<Vec<Part>> {
        Ok(Vec::new())
    }

    fn directory_writer(&self) -> Option<&dyn DirectoryWriter> {
        None
    }

    /// Whether the op exists to stop a run. The scheduler reaches such a node as cheaply as it can.
    fn is_check(&self) -> bool {
        false
    }

    /// A doubt about the node's table, which every run repeats, even if the op did not run.
    fn warning(&self, _table: Table<'_>) -> Result<Option<Error>> {
        Ok(None)
    }

    fn capture(&self) -> Capture {
        Capture::Derived
    }
}

pub struct Output<'a> {
    cutter: Cutter<'a>,
    labelled: Option<Vec<Shard>>,
}

impl<'a> Output<'a> {
    pub(crate) fn new(cutter: Cutter<'a>) -> Self {
        Self { cutter, labelled: None }
    }

    /// Adds a row with a new key. The op must add its rows in a fixed order.
    pub fn row(&mut self, key: Text, outcome: Outcome) -> Result<()> {
        self.cutter.push(key, outcome)
    }

    /// Calls `answer` for each summarised row of the stale shards, in order, with the row's number.
    pub fn answer(
        &mut self,
        stale: StaleShards<'_>,
        answer: impl FnMut(usize, Summary<'_>) -> Result<Outcome>,
    ) -> Result<()> {
        stale.build(answer).map(|shards| self.labelled = Some(shards))
    }

    pub(crate) fn finish(self) -> Result<Vec<Shard>> {
        self.labelled.map_or_else(|| self.cutter.finish(), Ok)
    }
}
