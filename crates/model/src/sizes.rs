//! Chooses each request's output limit and row count, from what the run has learnt of the model.

use serde::{Deserialize, Serialize};

use crate::estimate::Rates;
use crate::pass::Pass;
use crate::provider::Quirks;

/// The output limit for a model that may reason. OpenAI advises at least 25,000.
const ROOM_TO_THINK: usize = 32_000;
/// The highest output limit for a model that reasons. Other models stay at or below
/// `ROOM_TO_THINK`, since a longer reply from them is runaway output.
pub const HIGHEST_LIMIT: usize = 128_000;
pub const LOWEST_LIMIT: usize = 1000;
/// The minimum headroom beyond the answers' expected tokens.
const SPARE_TOKENS: usize = 2000;
const GROWTH_AFTER_CUT_OFF: usize = 4;

/// The sizes and request options that a server has been seen to accept.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Accepted {
    pub highest_limit: usize,
    /// Whether a request may get room for reasoning before any reply shows that it is needed.
    pub takes_room: bool,
    pub most_rows: usize,
    pub quirks: Quirks,
}

pub struct Sizes {
    /// The user's `max_output_tokens`, which is sent as it is.
    fixed_limit: Option<usize>,
    pub accepted: Accepted,
    /// The output limit while the model may be reasoning. A small budget lowers it.
    room: usize,
    /// `None` until a reply has shown whether the model reasons.
    reasons: Option<bool>,
    /// The minimum output limit of every request after a reply has been cut off.
    raised_limit: usize,
    output_a_row: f64,
    /// Output tokens per row as estimated from the schema alone, ignoring measured usage.
    least_a_row: f64,
    /// How many consecutive unsplit batches were too large.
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
            // Otherwise a run with a small budget could buy the same cut-off reply every time.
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

    /// The output limit that the answers need, with only minimal room for reasoning.
    pub fn modest_limit(&self, rows: usize) -> usize {
        let needed = SPARE_TOKENS.saturating_add((3.0 * self.output_a_row * rows as f64) as usize);
        self.fixed_limit.unwrap_or(needed.max(self.raised_limit).min(self.highest_limit()))
    }

    /// The usual output limit. The budget reserves all of it, so a model that is known not to
    /// reason gets no room for reasoning.
    pub fn output_limit(&self, rows: usize) -> usize {
        match self.reasons {
            Some(false) => self.modest_limit(rows),
            _ => self.ample_limit(rows),
        }
    }

    /// The output limit with room for reasoning, whether or not the model has been seen to reason.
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

    /// Makes the next request use `ample_limit`, to test whether the server accepts it.
    pub fn forget_that_reasoning_is_absent(&mut self) {
        self.reasons.take_if(|it| !*it);
    }

    /// Halves the room for reasoning. Returns whether that lowered the output limit
    /// for `rows` rows.
    pub fn halve_room(&mut self, rows: usize) -> bool {
        let limit = self.output_limit(rows);
        let can = limit > self.modest_limit(rows);
        self.room = if can { limit / 2 } else { self.room };
        can
    }

    /// Halves the room for reasoning until the limit for `rows` rows is affordable or
    /// no room is left.
    pub fn fit_room(&mut self, rows: usize, is_affordable: impl Fn(usize) -> bool) {
        while !is_affordable(self.output_limit(rows)) && self.halve_room(rows) {}
    }

    /// Stops adding room for reasoning, since it may be why the server rejected a request.
    pub fn forgo_room(&mut self) {
        self.accepted.takes_room = false;
    }

    /// Lowers the expected output per row to the schema's estimate, to fit a small budget. Returns
    /// whether that changed it.
    pub fn economise(&mut self) -> bool {
        let can = self.output_a_row > self.least_a_row;
        self.output_a_row = self.output_a_row.min(self.least_a_row);
        can
    }

    /// Raises the output limit after a cut-off at `limit`. Returns whether the new limit is higher.
    pub fn cut_off_at(&mut self, limit: usize) -> bool {
        self.raised_limit = self.raised_limit.max(limit.saturating_mul(GROWTH_AFTER_CUT_OFF));
        self.output_limit(1) > limit
    }

    /// Lowers the highest output limit after the model rejected `limit`. The error `message` may
    /// state the model's maximum. Returns whether there is a lower limit to try.
    pub fn lower_limit(&mut self, limit: usize, message: &str) -> bool {
        let numbers = message
            .split(|it: char| !it.is_ascii_alphanumeric() && it != '-')
            .filter_map(|it| it.parse().ok());
        let named = numbers.filter(|it| (LOWEST_LIMIT..limit).contains(it)).max();
        // Ignore a number just below `limit`, since it may be the excluded end of a range.
        let lower =
            named.filter(|it| *it < limit - limit / 16).unwrap_or(LOWEST_LIMIT.max(limit / 2));
        let can = self.fixed_limit.is_none() && lower < limit;
        if can {
            self.accepted.highest_limit = self.accepted.highest_limit.min(lower);
        }
        can
    }

    /// A lower output limit for a request that overflows the context. With several rows it stops at
    /// `modest_limit`, so that the batch is split before its answers run short of room.
    pub fn limit_below(&self, limit: usize, rows: usize) -> Option<usize> {
        let one_answer = (3.0 * self.least_a_row) as usize + 100;
        let least = if rows > 1 { self.modest_limit(rows) } else { one_answer.min(LOWEST_LIMIT) };
        (self.fixed_limit.is_none() && limit > least).then_some(least.max(limit / 2))
    }

    /// Halves the batch size after two consecutive oversized batches. A single oversized batch may
    /// just contain one unusual row.
    pub fn note_batch(&mut self, rows: usize, was_too_large: bool) {
        self.overflows = if was_too_large { self.overflows + 1 } else { 0 };
        if self.overflows >= 2 {
            self.accepted.most_rows = self.accepted.most_rows.min(rows.div_ceil(2));
            self.overflows = 0;
        }
    }
}
