//! What some questions are likely to cost.

use super::pass::Pass;
use super::price::Tokens;
use super::record::Exchange;
use crate::engine::Spend;
use crate::error::Result;
use crate::store::Store;

/// Until the model has been measured. Prose has about 4, and diffs about 3.
const BYTES_A_TOKEN: f64 = 3.5;
const LINE_BYTES: usize = r#"{"id":10,"text":""}"#.len();
const MEASURED_EXCHANGES: u16 = 30;

pub struct Estimate<'a> {
    pass: &'a Pass,
    pub rows: usize,
    requests: usize,
    bytes: usize,
    /// The rows and bytes of the last request.
    open: (usize, usize),
}

/// How many tokens a pass takes, by its latest exchanges or else by rule of thumb.
pub struct Rates {
    input_a_byte: f64,
    pub output_a_row: f64,
}

impl Rates {
    pub fn of(pass: &Pass, store: &Store) -> Result<Self> {
        let (mut tokens, mut bytes, mut rows) = (Tokens::default(), 0, 0);
        for exchange in Exchange::latest(&pass.setup, MEASURED_EXCHANGES, store)? {
            if let Some(used) = exchange.tokens.filter(|_| exchange.is_whole) {
                (tokens, bytes, rows) =
                    (tokens + used, bytes + exchange.request.len(), rows + exchange.rows);
            }
        }
        Ok(match rows {
            0 => Self {
                input_a_byte: 1.0 / BYTES_A_TOKEN,
                output_a_row: pass.checker.form.usual_tokens() + 5.0,
            },
            _ => Self {
                input_a_byte: tokens.all_input() / bytes as f64,
                output_a_row: tokens.output / rows as f64,
            },
        })
    }
}

impl<'a> Estimate<'a> {
    pub fn new(pass: &'a Pass) -> Self {
        Self { pass, rows: 0, requests: 0, bytes: 0, open: (0, 0) }
    }

    pub fn add(&mut self, prompt: &str) {
        self.open = (self.open.0 + 1, self.open.1 + prompt.len());
        if self.requests == 0 || self.pass.overflows(self.open.0, self.open.1) {
            self.open = (1, prompt.len());
            self.requests += 1;
        }
        let escapes =
            prompt.bytes().filter(|it| matches!(it, b'\n' | b'\t' | b'"' | b'\\')).count();
        self.bytes +=
            prompt.len() + if self.pass.batch > 1 { LINE_BYTES + 8 + 2 * escapes } else { escapes };
        self.rows += 1;
    }

    pub fn spend(&self, store: &Store) -> Result<Spend> {
        let rates = Rates::of(self.pass, store)?;
        let bytes = self.bytes + self.requests * self.pass.request(&[], 0, None).0.len();
        let (input, output) =
            (bytes as f64 * rates.input_a_byte, self.rows as f64 * rates.output_a_row);
        let price = self.pass.model.price;
        Ok(Spend {
            requests: self.requests,
            input_tokens: input as u64,
            output_tokens: output as u64,
            cost_usd: price.unwrap_or_default().of(Tokens { input, output, ..Tokens::default() }),
            unpriced: price.is_none(),
            rows_asked: self.rows,
            ..Spend::default()
        })
    }
}
