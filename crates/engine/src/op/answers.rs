//! What passes between the engine and a row op.

use crate::table::outcome::Outcome;
use crate::table::validity::{PaidUsage, Validity};
use oraclebuild_core::error::Result;
use oraclebuild_core::table::Digest;
use oraclebuild_lang::Row;

/// Calls its argument with every row that the op is about to be asked for.
pub type StaleRows<'a> = &'a dyn Fn(&mut dyn FnMut(&Row) -> Result<()>) -> Result<()>;

/// An op's answers for one shard. Collect it from outcomes, or from `Result<Vec<Value>, String>`.
#[derive(Default)]
pub struct Answers {
    /// One for each live row, in order.
    pub outcomes: Vec<Outcome>,
    pub validity: Validity,
    pub usage: Option<PaidUsage>,
    /// For a paid op, the records behind each outcome, or each child, with the deciding one last.
    /// The shard is stale once any of them is replaced.
    pub records: Vec<Vec<Digest>>,
}

impl<T: Into<Outcome>> FromIterator<T> for Answers {
    fn from_iter<I: IntoIterator<Item = T>>(outcomes: I) -> Self {
        Self { outcomes: outcomes.into_iter().map(Into::into).collect(), ..Self::default() }
    }
}
