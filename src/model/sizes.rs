//! How large a request and its reply may be, as far as this run has learnt.

use crate::model::estimate::Rates;
use crate::model::pass::Pass;

/// Within what most hosted models allow, and what needs no streaming.
const HIGHEST_LIMIT: usize = 16_000;
pub const LOWEST_LIMIT: usize = 1000;
/// Room for reasoning, on top of the answers.
const SPARE_TOKENS: f64 = 2000.0;
const GROWTH_AFTER_CUT_OFF: usize = 4;

pub struct Sizes {
    /// The user's `max_output_tokens`, which is sent as it is.
    fixed_limit: Option<usize>,
    highest_limit: usize,
    /// What every request gets once a reply has been cut off.
    raised_limit: usize,
    output_a_row: f64,
    /// The same by the schema alone, whatever the model has been seen to use.
    least_a_row: f64,
    pub most_rows: usize,
    /// Whole batches in a row that proved too large.
    overflows: usize,
    pub refused_limit_name: Option<&'static str>,
}

pub fn highest_limit(pass: &Pass) -> usize {
    pass.model.max_output_tokens.unwrap_or(HIGHEST_LIMIT)
}

impl Sizes {
    pub fn new(pass: &Pass, rates: &Rates) -> Self {
        Self {
            fixed_limit: pass.model.max_output_tokens,
            highest_limit: HIGHEST_LIMIT,
            // Or a small budget could buy the same cut-off reply on every run.
            raised_limit: rates
                .last_cut_off_at
                .unwrap_or_default()
                .saturating_mul(GROWTH_AFTER_CUT_OFF),
            output_a_row: rates.output_a_row,
            least_a_row: pass.checker.form.usual_tokens(),
            most_rows: pass.batch,
            overflows: 0,
            refused_limit_name: None,
        }
    }

    fn needed(&self, rows: usize) -> usize {
        (SPARE_TOKENS + 3.0 * self.output_a_row * rows as f64) as usize
    }

    /// A budget reserves all of it, so it is no higher than it needs to be.
    pub fn output_limit(&self, rows: usize) -> usize {
        self.fixed_limit.unwrap_or(self.needed(rows).max(self.raised_limit).min(self.highest_limit))
    }

    /// Asks for less room, for a small budget's sake. Tells whether it could.
    pub fn economise(&mut self) -> bool {
        let can = self.output_a_row > self.least_a_row;
        self.output_a_row = self.output_a_row.min(self.least_a_row);
        can
    }

    /// Tells whether the next request has more room than `limit`.
    pub fn cut_off_at(&mut self, limit: usize) -> bool {
        self.raised_limit = self.raised_limit.max(limit.saturating_mul(GROWTH_AFTER_CUT_OFF));
        self.output_limit(1) > limit
    }

    /// The model does not allow `limit`. Tells whether there is a lower one to try.
    pub fn lower_limit(&mut self, limit: usize) -> bool {
        let lower = self.limit_below(limit, 1);
        lower.inspect(|it| self.highest_limit = self.highest_limit.min(*it)).is_some()
    }

    /// A lower limit for one request that does not fit the context. Several rows are split first.
    pub fn limit_below(&self, limit: usize, rows: usize) -> Option<usize> {
        let least = if rows > 1 { self.needed(rows) } else { LOWEST_LIMIT };
        (self.fixed_limit.is_none() && limit > least).then_some(least.max(limit / 2))
    }

    /// One batch that is too large may hold one odd row; two in a row mean that all will be.
    pub fn note_batch(&mut self, rows: usize, was_too_large: bool) {
        self.overflows = if was_too_large { self.overflows + 1 } else { 0 };
        if self.overflows >= 2 {
            (self.most_rows, self.overflows) = (self.most_rows.min(rows.div_ceil(2)), 0);
        }
    }
}
