//! How large a request and its reply may be, as far as this run has learnt.

use crate::model::pass::Pass;

/// Within what most hosted models allow, and what needs no streaming.
const HIGHEST_LIMIT: usize = 16_000;
const LOWEST_LIMIT: usize = 1000;
/// Room for reasoning, on top of the answers.
const SPARE_TOKENS: f64 = 2000.0;

pub struct Sizes {
    /// The user's `max_output_tokens`, which is sent as it is.
    fixed_limit: Option<usize>,
    highest_limit: usize,
    output_a_row: f64,
    /// The same by the schema alone, whatever the model has been seen to use.
    least_a_row: f64,
    /// Once a reply has been cut off, each request gets the highest limit.
    was_cut_off: bool,
    pub most_rows: usize,
    /// Whole batches in a row that proved too large.
    overflows: usize,
    pub refused_limit_name: Option<&'static str>,
}

impl Sizes {
    pub fn new(pass: &Pass, output_a_row: f64) -> Self {
        Self {
            fixed_limit: pass.model.max_output_tokens,
            highest_limit: HIGHEST_LIMIT,
            output_a_row,
            least_a_row: pass.checker.form.usual_tokens(),
            was_cut_off: false,
            most_rows: pass.batch,
            overflows: 0,
            refused_limit_name: None,
        }
    }

    /// A budget reserves all of it, so it is no higher than it needs to be.
    pub fn output_limit(&self, rows: usize) -> usize {
        let needed = if self.was_cut_off {
            f64::MAX
        } else {
            SPARE_TOKENS + 3.0 * self.output_a_row * rows as f64
        };
        self.fixed_limit.unwrap_or(self.highest_limit.min(needed as usize))
    }

    /// Asks for less room, for a small budget's sake. Tells whether it could.
    pub fn economise(&mut self) -> bool {
        let can = self.output_a_row > self.least_a_row;
        self.output_a_row = self.output_a_row.min(self.least_a_row);
        can
    }

    /// Tells whether the next request has more room than `limit`.
    pub fn cut_off_at(&mut self, limit: usize) -> bool {
        self.was_cut_off = true;
        self.output_limit(1) > limit
    }

    /// The server refused `limit`. Tells whether there is a lower one to try.
    pub fn lower_limit(&mut self, limit: usize) -> bool {
        let can_lower = self.fixed_limit.is_none() && limit > LOWEST_LIMIT;
        if can_lower {
            self.highest_limit = self.highest_limit.min(limit / 2).max(LOWEST_LIMIT);
        }
        can_lower
    }

    /// One batch that is too large may hold one odd row; two in a row mean that all will be.
    pub fn note_batch(&mut self, rows: usize, was_too_large: bool) {
        self.overflows = if was_too_large { self.overflows + 1 } else { 0 };
        if self.overflows >= 2 {
            (self.most_rows, self.overflows) = (self.most_rows.min(rows.div_ceil(2)), 0);
        }
    }
}
