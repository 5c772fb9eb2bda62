//! How large a request and its reply may be, as far as this run has learnt.

use serde::{Deserialize, Serialize};

use crate::estimate::Rates;
use crate::pass::Pass;
use crate::provider::Quirks;

/// The limit for a model that reasons, or may. OpenAI advises at least 25,000.
const ROOM_TO_THINK: usize = 32_000;
/// How far the limit grows for a model that reasons. For any other, a long reply is a runaway.
pub const HIGHEST_LIMIT: usize = 128_000;
pub const LOWEST_LIMIT: usize = 1000;
/// The least room on top of the answers.
const SPARE_TOKENS: usize = 2000;
const GROWTH_AFTER_CUT_OFF: usize = 4;

/// What a server has been seen to take.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Accepted {
    pub highest_limit: usize,
    /// Whether a request may have room to think before a reply shows that it needs it.
    pub takes_room: bool,
    pub most_rows: usize,
    pub quirks: Quirks,
}

pub struct Sizes {
    /// The user's `max_output_tokens`, which is sent as it is.
    fixed_limit: Option<usize>,
    pub accepted: Accepted,
    /// The limit while the model may reason. A small budget lowers it.
    room: usize,
    /// `None` until a reply has shown whether the model reasons.
    reasons: Option<bool>,
    /// What every request gets once a reply has been cut off.
    raised_limit: usize,
    output_a_row: f64,
    /// The same by the schema alone, whatever the model has been seen to use.
    least_a_row: f64,
    /// Whole batches in a row that proved too large.
    overflows: usize,
}

impl Sizes {
    pub fn new(pass: &Pass, rates: &Rates) -> Self {
        Self {
            fixed_limit: pass.model.max_output_tokens,
            accepted: Accepted {
                highest_limit: HIGHEST_LIMIT,
                takes_room: true,
                most_rows: pass.batch,
                quirks: Quirks::default(),
            },
            room: ROOM_TO_THINK,
            reasons: (rates.has_reasoned || rates.has_had_reply).then_some(rates.has_reasoned),
            // Or a small budget could buy the same cut-off reply on every run.
            raised_limit: rates
                .last_cut_off_at
                .unwrap_or_default()
                .saturating_mul(GROWTH_AFTER_CUT_OFF),
            output_a_row: rates.output_a_row,
            least_a_row: pass.checker.form.usual_tokens(),
            overflows: 0,
        }
    }

    pub fn highest_limit(&self) -> usize {
        let highest = if self.has_reasoned() { HIGHEST_LIMIT } else { ROOM_TO_THINK };
        self.fixed_limit.unwrap_or(highest.min(self.accepted.highest_limit))
    }

    /// The limit that the answers need, with no more than the least room to think.
    pub fn modest_limit(&self, rows: usize) -> usize {
        let needed = SPARE_TOKENS.saturating_add((3.0 * self.output_a_row * rows as f64) as usize);
        self.fixed_limit.unwrap_or(needed.max(self.raised_limit).min(self.highest_limit()))
    }

    /// A budget reserves all of it, so a model that does not reason gets no room for that.
    pub fn output_limit(&self, rows: usize) -> usize {
        match self.reasons {
            Some(false) => self.modest_limit(rows),
            _ => self.ample_limit(rows),
        }
    }

    /// The limit with room to think, whether or not the model has been seen to.
    pub fn ample_limit(&self, rows: usize) -> usize {
        let room = if self.accepted.takes_room { self.room } else { 0 };
        self.modest_limit(rows).max(room.min(self.highest_limit()))
    }

    pub fn note_reasoning(&mut self, has_reasoning: bool) {
        self.reasons = self.reasons.max(Some(has_reasoning));
    }

    pub fn has_reasoned(&self) -> bool {
        self.reasons == Some(true)
    }

    /// Makes the next request show whether the server takes the ample limit.
    pub fn forget_that_reasoning_is_absent(&mut self) {
        self.reasons.take_if(|it| !*it);
    }

    /// Halves the room to think. Tells whether that lowers the limit for so many rows.
    pub fn halve_room(&mut self, rows: usize) -> bool {
        let limit = self.output_limit(rows);
        let can = limit > self.modest_limit(rows);
        self.room = if can { limit / 2 } else { self.room };
        can
    }

    /// Lowers the room to think until the limit for so many rows `is_affordable`, or has none left.
    pub fn fit_room(&mut self, rows: usize, is_affordable: impl Fn(usize) -> bool) {
        while !is_affordable(self.output_limit(rows)) && self.halve_room(rows) {}
    }

    /// For a server that may have rejected the ample limit without saying so.
    pub fn forgo_room(&mut self) {
        self.accepted.takes_room = false;
    }

    /// Expects only what the schema suggests, for a small budget's sake. Tells whether that is less.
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

    /// The model does not allow `limit`, and the `message` may name its highest. Tells whether
    /// there is a lower one to try.
    pub fn lower_limit(&mut self, limit: usize, message: &str) -> bool {
        let numbers = message
            .split(|it: char| !it.is_ascii_alphanumeric() && it != '-')
            .filter_map(|it| it.parse().ok());
        let named = numbers.filter(|it| (LOWEST_LIMIT..limit).contains(it)).max();
        // A range may exclude its end, so a number that is barely lower is not followed.
        let lower =
            named.filter(|it| *it < limit - limit / 16).unwrap_or(LOWEST_LIMIT.max(limit / 2));
        let can = self.fixed_limit.is_none() && lower < limit;
        if can {
            self.accepted.highest_limit = self.accepted.highest_limit.min(lower);
        }
        can
    }

    /// A lower limit for one request that does not fit the context. Several rows are split first.
    pub fn limit_below(&self, limit: usize, rows: usize) -> Option<usize> {
        let one_answer = (3.0 * self.least_a_row) as usize + 100;
        let least = if rows > 1 { self.modest_limit(rows) } else { one_answer.min(LOWEST_LIMIT) };
        (self.fixed_limit.is_none() && limit > least).then_some(least.max(limit / 2))
    }

    /// One batch that is too large may hold one odd row; two in a row mean that all will be.
    pub fn note_batch(&mut self, rows: usize, was_too_large: bool) {
        self.overflows = if was_too_large { self.overflows + 1 } else { 0 };
        if self.overflows >= 2 {
            self.accepted.most_rows = self.accepted.most_rows.min(rows.div_ceil(2));
            self.overflows = 0;
        }
    }
}
