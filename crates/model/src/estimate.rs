//! Estimates the tokens and cost of a set of questions.

use crate::brief;
use crate::pass::{Pass, Wants};
use crate::price::Tokens;
use crate::provider::Dialect;
use crate::record::Exchange;
use oraclebuild_core::error::Result;
use oraclebuild_engine::store::Store;
use oraclebuild_engine::{Cx, Spend};

/// The default until the model has been measured. Prose has about 4 bytes a token, and diffs 3.
const BYTES_A_TOKEN: f64 = 3.5;
const LINE_BYTES: usize = r#"{"id":10,"text":""}"#.len();
/// A guess at a free-text answer, until one has been measured.
const USUAL_TEXT_TOKENS: usize = 300;
const MEASURED_EXCHANGES: u16 = 30;

pub struct Estimate<'a> {
    pass: &'a Pass,
    pub rows: usize,
    /// How many of them are expected to get an answer with no details.
    short_rows: usize,
    requests: usize,
    bytes: usize,
    /// The rows and bytes of the last request.
    open: (usize, usize),
}

/// A pass's token usage, measured from its latest exchanges or else estimated by rule of thumb.
pub struct Rates {
    input_a_byte: f64,
    pub output_a_row: f64,
    /// The same for a row whose answer is expected to have no details.
    output_a_short_row: f64,
    pub has_had_reply: bool,
    pub has_reasoned: bool,
    /// The most output tokens in any reply that the output limit did not bound, or 0.
    pub most_unlimited: usize,
    /// The output limit of the latest exchange, if its reply was cut off.
    pub last_cut_off_at: Option<usize>,
}

impl Rates {
    pub fn of(pass: &Pass, store: &Store) -> Result<Self> {
        let (mut tokens, mut bytes, mut rows) = (Tokens::default(), 0, 0);
        let latest = Exchange::latest(&pass.setup, MEASURED_EXCHANGES, store)?;
        for exchange in &latest {
            if let Some(used) = exchange.tokens.filter(|_| exchange.is_whole) {
                (tokens, bytes, rows) =
                    (tokens + used, bytes + exchange.request.len(), rows + exchange.rows);
            }
        }
        let form = &pass.checker.form;
        let least_bytes = brief::least_bytes(form, !Dialect::may_omit_details(&pass.model));
        let (input_a_byte, [output_a_row, output_a_short_row]) = match rows {
            0 if pass.wants == Wants::Embedding => (1.0 / BYTES_A_TOKEN, [0.0; 2]),
            0 if pass.wants == Wants::Text => (
                1.0 / BYTES_A_TOKEN,
                [pass.model
                    .max_output_tokens
                    .map_or(USUAL_TEXT_TOKENS, |it| it.min(USUAL_TEXT_TOKENS))
                    as f64; 2],
            ),
            0 => (
                1.0 / BYTES_A_TOKEN,
                [form.usual_tokens() + 5.0, least_bytes as f64 / BYTES_A_TOKEN],
            ),
            _ => (tokens.all_input() / bytes as f64, [tokens.output / rows as f64; 2]),
        };
        let unlimited = latest.iter().filter(|it| it.is_unlimited).filter_map(|it| it.tokens);
        let has_had_reply = latest.iter().any(|it| it.is_whole);
        Ok(Self {
            input_a_byte,
            output_a_row,
            output_a_short_row,
            has_had_reply,
            has_reasoned: latest.iter().any(|it| it.has_reasoning),
            most_unlimited: unlimited.map(|it| it.output as usize).max().unwrap_or_default(),
            last_cut_off_at: latest.first().and_then(|it| it.cut_off_at),
        })
    }
}

impl<'a> Estimate<'a> {
    pub fn new(pass: &'a Pass) -> Self {
        Self { pass, rows: 0, short_rows: 0, requests: 0, bytes: 0, open: (0, 0) }
    }

    pub fn add(&mut self, prompt: &str, is_short: bool) {
        self.short_rows += usize::from(is_short);
        self.open = (self.open.0 + 1, self.open.1 + prompt.len());
        if self.requests == 0 || self.pass.overflows(self.open.0, self.open.1) {
            self.open = (1, prompt.len());
            self.requests += 1;
        }
        let escapes =
            prompt.bytes().filter(|it| matches!(it, b'\n' | b'\t' | b'"' | b'\\')).count();
        self.bytes += prompt.len()
            + if self.pass.batch > 1 && self.pass.wants != Wants::Embedding {
                LINE_BYTES + 8 + 2 * escapes
            } else {
                escapes
            };
        self.rows += 1;
    }

    pub fn spend(&self, cx: &Cx) -> Result<Spend> {
        let rates = Rates::of(self.pass, cx.store)?;
        let share =
            if self.pass.goes_in_jobs(cx) { self.pass.model.batch_price_share } else { 1.0 };
        let bytes = self.bytes
            + self.requests * self.pass.request(&[], 0, Default::default()).0.to_string().len();
        let input = bytes as f64 * rates.input_a_byte;
        let output = (self.rows - self.short_rows) as f64 * rates.output_a_row
            + self.short_rows as f64 * rates.output_a_short_row;
        let price = self.pass.model.price;
        Ok(Spend {
            requests: self.requests,
            input_tokens: input as u64,
            output_tokens: output as u64,
            cost_usd: share
                * price.unwrap_or_default().of(Tokens { input, output, ..Tokens::default() }),
            unpriced: price.is_none(),
            rows_asked: self.rows,
            ..Spend::default()
        })
    }
}
