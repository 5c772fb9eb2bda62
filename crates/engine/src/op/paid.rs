//! Row ops whose answers cost money.

use super::answers::{Answers, StaleRows};
use super::context::Cx;
use super::spend::Spend;
use crate::table::validity::PaidUsage;
use oraclebuild_core::error::Result;
use oraclebuild_core::table::{Digest, Value};
use oraclebuild_lang::Row;

/// A row op that buys its answers. `buy` stores them as records, and `RowOp::answer` then builds
/// shards from the records alone.
pub trait PaidOp: Sync {
    /// Buys the answers that these rows lack, and books the cost with `cx.meter`.
    fn buy(&self, stale: StaleRows<'_>, cx: &Cx) -> Result<()>;

    /// The names under which the store files the op's answers and batch jobs. Nodes that share a
    /// topic can ask the same question.
    fn topics(&self) -> Vec<Digest>;

    /// Fails unless the op knows its prices.
    fn check_priced(&self) -> Result<()>;

    /// For each topic, the most that its open batch jobs can cost.
    fn open_jobs_usd(&self, cx: &Cx) -> Result<Vec<(Digest, f64)>>;

    /// Sends each service the smallest request that shows whether it works.
    fn try_out(&self, cx: &Cx) -> Vec<TryOut>;

    fn former_name(&self) -> Option<FormerName>;

    /// Stores the answers of the batch jobs that have ended. It runs before any shard is judged
    /// stale.
    fn collect(&self, cx: &Cx) -> Result<()>;

    /// What `buy` would spend on these rows.
    fn estimate(&self, rows: LikelyRows<'_>, cx: &Cx) -> Result<Spend>;

    /// For a dry run: the stored answers, with a guess for each missing one. `None` if it cannot
    /// guess.
    fn guess_answers(&self, rows: &[Vec<Value>], cx: &Cx) -> Result<Option<Answers>>;

    /// Answers from exactly these records, even those that have since been replaced.
    fn replay(&self, rows: &[Vec<Value>], records: &[Digest], cx: &Cx) -> Result<Answers>;

    /// What this usage costs at today's prices, in dollars.
    fn price(&self, usage: &[&PaidUsage]) -> f64;
}

/// Calls its argument with every row that a run may ask for, and with a flag for each slot that
/// says whether it is null only because its node has not been built.
pub type LikelyRows<'a> = &'a dyn Fn(&mut dyn FnMut(&Row, &[bool]) -> Result<()>) -> Result<()>;

/// A number of answered rows, and what their answers cost.
#[derive(Default)]
pub struct Worth {
    pub rows: usize,
    pub usd: f64,
}

impl Worth {
    pub(crate) fn of<'a>(op: &dyn PaidOp, usage: impl Iterator<Item = &'a PaidUsage>) -> Self {
        let usage: Vec<_> = usage.collect();
        Self { rows: usage.iter().map(|it| it.rows).sum(), usd: op.price(&usage) }
    }
}

/// A less precise name under which the first release stored an op's answers. Several services may
/// have shared it, so only the first one that claims it in a project uses those answers.
pub struct FormerName {
    /// The former name, and the service that claims it.
    pub subject: String,
    pub claimant: String,
    /// The topic under which those answers were filed.
    pub topic: Digest,
    /// The topic under which new answers are filed.
    pub present_topic: Digest,
    /// The name and value to load the pipeline with, so that the op uses the former name.
    pub fact: (String, String),
}

/// The result of a test request to one paid service.
pub struct TryOut {
    pub service: String,
    /// If the service works, any remarks for the user.
    pub result: Result<Vec<String>>,
    pub spend: Spend,
}
