//! Charges each reply's cost to the budget, and stores the reply as an exchange and records.

use serde_json::Value as Json;

use crate::estimate::Rates;
use crate::pass::{Pass, Wants};
use crate::price::Tokens;
use crate::provider::{self, Credentials, Fault, Reply};
use crate::record::{self, Exchange, Flaw, FlawKind, Metadata, Verdict};
use oraclebuild_core::error::{Error, Kind, Result};
use oraclebuild_core::net::Response;
use oraclebuild_core::table::Digest;
use oraclebuild_engine::store::Deposit;
use oraclebuild_engine::{Cx, Meter, Reservation, dollars};

/// If a server ignores the output limit, reserve this multiple of its largest output so far.
const UNLIMITED_MARGIN: usize = 2;

pub struct Keeper<'a> {
    pub node: &'a str,
    pub pass: &'a Pass,
    pub cx: &'a Cx<'a>,
    pub credentials: Credentials,
    pub deposit: Deposit,
    /// The factor by which requests have exceeded their worst-case cost, or 1 if none has.
    pub overrun: f64,
    /// The most output tokens in one reply, if the output limit does not bound the
    /// server's reasoning.
    pub most_unlimited: usize,
    pub ollama_context: Option<u64>,
}

/// The details of a sent request that its records need.
pub struct Sent {
    pub body: String,
    pub rows: usize,
    pub prompt_letters: usize,
    pub output_limit: usize,
}

/// What the records of one reply have in common.
#[derive(Clone)]
pub struct Carrier {
    exchange: Digest,
    finish: Option<String>,
    served_model: Option<String>,
    share: Tokens,
    output_limit: usize,
}

impl<'a> Keeper<'a> {
    pub fn new(node: &'a str, pass: &'a Pass, cx: &'a Cx<'a>) -> Result<Self> {
        Ok(Self {
            credentials: Credentials::find(&pass.model)?,
            deposit: Deposit::default(),
            overrun: 1.0,
            most_unlimited: Rates::of(pass, cx.store)?.most_unlimited,
            ollama_context: None,
            node,
            pass,
            cx,
        })
    }

    /// The dollars to reserve for a request.
    pub fn worst_usd(&self, body_bytes: usize, output_limit: usize) -> f64 {
        self.pass.worst_usd(body_bytes, output_limit.max(self.unlimited_output())) * self.overrun
    }

    pub fn unlimited_output(&self) -> usize {
        self.most_unlimited.saturating_mul(UNLIMITED_MARGIN)
    }

    /// Masks the API key in a response, and then parses the response.
    pub fn read(&self, response: &mut Response, sent: &Sent) -> Result<Reply, Fault> {
        let holds_answers =
            response.status == 200 && !response.body.trim_start().starts_with("{\"error\"");
        response.body = self.credentials.mask(&response.body, holds_answers);
        if self.pass.wants == Wants::Embedding {
            return provider::embeddings::read(response);
        }
        let mut reply =
            provider::read(&self.pass.model, response, sent.prompt_letters, self.ollama_context)?;
        if let Ok(text) = &mut reply.text
            && let masked = self.credentials.mask(text, true)
            && masked != *text
        {
            // The key is split across the raw body, where it cannot be masked, so drop the body.
            (*text, response.body) = (masked, "[withheld: it holds the key]".into());
        }
        Ok(reply)
    }

    /// Replaces a billed request's reservation with its cost, at `price_share` of the usual prices.
    pub fn charge(&mut self, reserved: Reservation, sent: &Sent, reply: &Reply, price_share: f64) {
        let (meter, worst, tokens) = (self.cx.meter, reserved.usd(), reply.tokens);
        let cost = self.pass.cost_of(tokens) * price_share;
        if reply.is_unlimited(sent.output_limit) {
            self.most_unlimited = self.most_unlimited.max(tokens.output as usize);
        }
        let is_over = cost > worst * 1.000_001;
        if is_over && worst > 0.0 && meter.budget_usd.is_some() {
            let expected = self.worst_usd(sent.body.len(), sent.output_limit) * price_share;
            self.overrun *= (cost / expected).max(1.0);
            let cause = format!(
                "{}: a request cost {}, though its limits allowed {}",
                self.node,
                dollars(cost),
                dollars(worst)
            );
            self.cx.observer.warn(&Error::failed(cause).hint(
                "the server does not keep to the output limit, so later requests reserve more",
            ));
        }
        meter.settle(self.node, reserved, (reply.is_counted || is_over).then_some(cost));
        meter.note(self.node, |spend| {
            spend.input_tokens = spend.input_tokens.saturating_add(tokens.all_input() as u64);
            spend.output_tokens = spend.output_tokens.saturating_add(tokens.output as u64);
        });
    }

    /// Queues the exchange for storage. `url` must have no query, which could contain a secret.
    pub fn exchange(
        &mut self,
        url: &str,
        sent: &Sent,
        response: &Response,
        reply: Option<&Reply>,
    ) -> Carrier {
        let (tokens, flaw) = (
            reply.filter(|it| it.is_counted).map(|it| it.tokens),
            reply.map(|it| it.text.as_ref().err()),
        );
        let request_id = response.header("x-request-id").or(response.header("request-id"));
        let exchange = Exchange {
            time: format!("{:.3}", jiff::Timestamp::now()),
            url: url.into(),
            request_id: request_id.map(|it| self.credentials.mask(it, false)),
            status: response.status,
            rows: sent.rows,
            tokens,
            is_whole: matches!(flaw, Some(None)),
            cut_off_at: flaw
                .flatten()
                .filter(|it| it.kind == FlawKind::CutOff)
                .map(|_| sent.output_limit),
            has_reasoning: reply.is_some_and(|it| it.has_reasoning),
            is_unlimited: reply.is_some_and(|it| it.is_unlimited(sent.output_limit)),
            request: sent.body.clone(),
            reply: response.body.clone(),
        };
        Carrier {
            exchange: self.deposit.exchange(self.pass.setup, record::encode(&exchange)),
            finish: reply.map(|it| it.finish.clone()),
            served_model: reply.and_then(|it| it.served_model.clone()),
            share: tokens.unwrap_or_default() * (1.0 / sent.rows as f64),
            output_limit: sent.output_limit,
        }
    }

    /// Queues the question's record for storage, and counts the row. `id` is the row's id
    /// within its request.
    pub fn keep(
        &mut self,
        question: Digest,
        answer: Result<Json, &Flaw>,
        id: usize,
        carrier: &Carrier,
    ) {
        if answer.is_err() {
            self.cx.meter.note_in_vain(question);
        }
        self.write(question, answer, id, carrier);
        self.cx.meter.note(self.node, |spend| {
            spend.rows_asked += 1;
            spend.answers_usd += self.pass.cost_of(carrier.share);
        });
        self.cx.observer.advance(1);
    }

    /// Like `keep`, but does not count the row.
    pub fn write(
        &mut self,
        question: Digest,
        answer: Result<Json, &Flaw>,
        id: usize,
        carrier: &Carrier,
    ) {
        let Carrier { exchange, finish, served_model, share, output_limit } = carrier.clone();
        let flaw = answer.as_ref().err().copied();
        let cut_off_at = flaw.filter(|it| it.kind == FlawKind::CutOff).map(|_| output_limit);
        let failure = flaw.map(ToString::to_string);
        let verdict =
            Verdict { question, answer: answer.unwrap_or_default(), failure, finish, served_model };
        self.deposit.answer(
            question,
            record::record(
                &verdict,
                &Metadata {
                    id,
                    tokens: share,
                    cut_off_at,
                    may_pass: flaw.is_some_and(|it| it.may_pass),
                },
                exchange,
            ),
        );
    }

    /// Writes the queued exchanges and records, and returns once they are on disk.
    pub fn store(&mut self) -> Result<()> {
        self.cx.deposit(self.node, std::mem::take(&mut self.deposit))
    }
}

pub fn out_of_budget(meter: &Meter, worst: f64) -> Error {
    meter.note_reached();
    let [budget, spent, worst] =
        [meter.budget_usd.unwrap_or_default(), meter.committed_usd(), worst].map(dollars);
    Error::new(Kind::Stopped, format!("the budget of {budget} is reached: {spent} is spent or set aside since the last finished build, and the next request could cost {worst}"))
        .hint("every answer so far is kept; run again with a higher --budget for the rest")
}
