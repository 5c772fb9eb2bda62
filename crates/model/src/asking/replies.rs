//! Handles the result of a live request: stores its answers, and retries, splits or fails the rest.

use std::time::{Duration, Instant};

use super::failure::{Failure, LONGEST_DELAY};
use super::held::Held;
use super::retries::Setback;
use super::{Asking, Batch, Flight};
use crate::batch::NO_ANSWER;
use crate::keeper::{Carrier, Keeper};
use crate::pass::{Question, Said};
use crate::provider::{Fault, OLLAMA, Reply, ollama_context};
use crate::record::{Flaw, FlawKind};
use crate::text::NOT_JSON;
use oraclebuild_core::error::{Error, Kind, Result, excerpt};
use oraclebuild_core::net::{Call, Lost, Response, shown};
use oraclebuild_engine::Reservation;

/// Throttling gets more retries than an outage, since rate limits are per minute.
const THROTTLED_EXTRA_TRIES: u32 = 3;
/// This many rejected rows with no reply in between mean that the rows are not the cause.
const MAX_SUSPECTS: usize = 5;
/// This many consecutive rows with garbled replies mean that the server is at fault, not the rows.
const MIN_GARBLED_SPELL: usize = 5;
/// How long to wait for the requests in flight after a fatal error in the key or the request.
const GRACE: Duration = Duration::from_secs(5);

const NAME_FALLBACK: &str = "name a model as the node's `fallback`, which in the shipped pipelines is `oraclebuild set fallback_model=MODEL`";

/// How the run has gone so far.
#[derive(Default)]
pub struct Health {
    pub replies: usize,
    pub rows_kept: usize,
    failures_in_a_row: usize,
    /// This many consecutive failures mean that the model cannot do the task.
    pub most_failures_in_a_row: usize,
    /// Whether an earlier run got a complete reply for this pass.
    pub has_worked_before: bool,
    pub has_told_of_retry: bool,
    has_told_of_refusal: bool,
    has_asked_for_context: bool,
    /// Set once the output limit has been lowered to fit the account's credit. The run ends with
    /// this error if a reply is then cut off.
    lack_of_credit: Option<Error>,
    /// The output limit of the latest answered request that had its limit lowered to
    /// fit the context.
    pub fitted_limit: Option<usize>,
    /// Whether a model that refuses every row stops the run. False if a fallback
    /// takes refused rows.
    pub counts_refusals: bool,
    pub last_flaw: Option<Flaw>,
    /// The most rows that one reply answered.
    pub most_rows_answered: usize,
    /// Whether a request of several rows was too large for the context or the limit.
    pub has_overflowed: bool,
    /// When the latest request that got a reply was sent.
    pub last_answered: Option<Instant>,
    /// The rows since the last valid answer whose replies were garbled: not JSON, or missing a
    /// required property.
    garbled: Vec<Failure>,
}

impl Asking<'_> {
    pub(super) fn take_in(
        &mut self,
        flight: Flight,
        reserved: Reservation,
        result: Result<Response, Lost>,
    ) {
        let (meter, node) = (self.keeper.cx.meter, self.keeper.node);
        let mut response = match result {
            Ok(response) => response,
            Err(lost) => {
                meter.settle(node, reserved, (!lost.was_sent).then_some(0.0));
                if let Some(error) = lost.lasting() {
                    return self.give_up(error);
                }
                let Lost { cause, was_sent, timed_out } = lost;
                let response = (was_sent).then(Response::default);
                return self.try_later(
                    flight,
                    Setback { cause, timed_out, response: response.as_ref(), ..Setback::default() },
                );
            }
        };
        self.learn_context(&response);
        match self.keeper.read(&mut response, &flight.sent) {
            Ok(reply) => {
                self.keeper.charge(reserved, &flight.sent, &reply, 1.0);
                self.take_reply(flight, &response, reply);
            }
            Err(fault) => {
                meter.settle(node, reserved, (!fault.may_be_billed()).then_some(0.0));
                self.take_fault(flight, &response, fault);
            }
        }
    }

    /// Asks an Ollama server for its context length, once. The length determines the exact token
    /// count that marks a truncated prompt.
    fn learn_context(&mut self, response: &Response) {
        let model = &self.keeper.pass.model;
        if self.health.has_asked_for_context
            || !model.is_compatible()
            || !response.body.contains(OLLAMA)
        {
            return;
        }
        self.health.has_asked_for_context = true;
        let headers = self.keeper.credentials.headers(model, &self.client).unwrap_or_default();
        let listing =
            self.client.send(Call { headers, ..Call::get(model.endpoint.ollama_models_url()) });
        self.keeper.ollama_context =
            listing.ok().and_then(|it| ollama_context(&it.body, &model.id));
    }

    fn take_reply(&mut self, flight: Flight, response: &Response, reply: Reply) {
        if reply.is_empty() && reply.suspension.is_none() {
            let cause = format!(
                "the reply is empty or broken off, and ends with `{}`",
                excerpt(&reply.finish, 40)
            );
            return self.try_later(
                flight,
                Setback { cause, response: Some(response), ..Setback::default() },
            );
        }
        let carrier = self.keeper.exchange(&shown(&self.url), &flight.sent, response, Some(&reply));
        if let Some(cause) = reply.suspension {
            return self.give_up(Fault::suspension(&cause));
        }
        self.health.replies += 1;
        if reply.text.is_ok() || reply.has_reasoning {
            self.sizes.note_reasoning(reply.has_reasoning);
        }
        self.health.last_answered = self.health.last_answered.max(Some(flight.at));
        self.traffic.replied();
        std::mem::take(&mut self.suspects).into_iter().for_each(|it| self.fail(it));
        let said = self.keeper.pass.said(reply.text, flight.sent.rows, self.keeper.pass.batch > 1);
        self.take_answers(flight, said, &carrier);
    }

    /// Stores the valid answers, and asks for the rest in smaller batches.
    fn take_answers(&mut self, flight: Flight, said: Said, carrier: &Carrier) {
        let Flight { mut batch, sent, .. } = flight;
        let (mut sound, mut unanswered, mut last_flaw) = (Vec::new(), Vec::new(), None);
        for ((question, answer), id) in
            std::mem::take(&mut batch.questions).into_iter().zip(said.answers).zip(1..)
        {
            match answer {
                Ok(answer) => sound.push((question, answer, id)),
                Err(flaw) => {
                    unanswered.push(question);
                    last_flaw = Some(flaw);
                }
            }
        }
        self.health.most_rows_answered = self.health.most_rows_answered.max(sound.len());
        if !sound.is_empty() && batch.output_limit.is_some() {
            self.health.fitted_limit = batch.output_limit;
        }
        let held = Held { answers: sound, carrier: carrier.clone() };
        match unanswered.last().filter(|_| said.stops_short) {
            Some(last) => self.held.entry(last.key).or_default().push(held),
            None => self.keep_all(held),
        }
        let kind = last_flaw.as_ref().map(|it| it.kind);
        let may_grow = kind == Some(FlawKind::CutOff) && !self.is_check;
        let has_more_room =
            may_grow && batch.output_limit.is_none() && self.sizes.cut_off_at(sent.output_limit);
        if may_grow && !has_more_room {
            batch.short_limit = Some(sent.output_limit);
            if let (1, output_limit @ Some(_)) = (sent.rows, batch.limit_between()) {
                return self.ready.push_front(Batch {
                    questions: unanswered,
                    output_limit,
                    ..batch
                });
            }
            if let Some(error) = self.health.lack_of_credit.clone() {
                return self.give_up(error);
            }
        }
        let was_too_large =
            matches!(kind, Some(FlawKind::CutOff | FlawKind::TooLarge)) && !has_more_room;
        self.health.has_overflowed |= was_too_large && sent.rows > 1;
        if !batch.is_split {
            self.sizes.note_batch(sent.rows, was_too_large);
        }
        let Some(flaw) = last_flaw else { return };
        self.health.last_flaw = Some(flaw.clone());
        let lone_tries = batch.lone_tries + u32::from(sent.rows == 1);
        if sent.rows > 1 && unanswered.len() * 2 > sent.rows {
            self.split(Batch { questions: unanswered, ..Batch::default() });
        } else if sent.rows > 1 || has_more_room || flaw.deserves_another_try(lone_tries) {
            self.ready.push_front(Batch {
                questions: unanswered,
                is_split: true,
                lone_tries,
                ..Batch::default()
            });
        } else if let Some(question) = unanswered.pop() {
            let failure = Failure { question, flaw, carrier: carrier.clone() };
            if failure.flaw.kind == FlawKind::Rejected {
                self.suspect(failure)
            } else {
                self.fail(failure)
            }
        }
    }

    fn keep_all(&mut self, Held { answers, carrier }: Held) {
        for (question, answer, id) in answers {
            self.release(&question, |held| !held.have_moved(&answer));
            self.health.rows_kept += 1;
            self.health.failures_in_a_row = 0;
            self.health.garbled.clear();
            self.taken.remove(&question.key);
            self.keeper.keep(question.key, Ok(answer), id, &carrier);
        }
    }

    /// Stores the answers held back for this question if `are_sound`, or else asks for them again.
    fn release(&mut self, question: &Question, are_sound: impl Fn(&Held) -> bool) {
        for held in self.held.remove(&question.key).unwrap_or_default() {
            if are_sound(&held) {
                self.keep_all(held);
            } else {
                let questions = held.answers.into_iter().map(|it| it.0).collect();
                self.split(Batch { questions, ..Batch::default() });
            }
        }
    }

    pub(super) fn fail(&mut self, Failure { question, mut flaw, carrier }: Failure) {
        let is_garbled =
            flaw.detail.starts_with(NOT_JSON) || flaw.detail.ends_with("is a required property");
        flaw.may_pass |= is_garbled && self.health.garbled.len() + 1 >= MIN_GARBLED_SPELL;
        self.keeper.keep(question.key, Err(&flaw), 1, &carrier);
        for earlier in self
            .health
            .garbled
            .iter_mut()
            .filter(|it| is_garbled && flaw.may_pass && !it.flaw.may_pass)
        {
            earlier.flaw.may_pass = true;
            self.keeper.write(earlier.question.key, Err(&earlier.flaw), 1, &earlier.carrier);
        }
        self.health.rows_kept += 1;
        let is_refusal = flaw.kind == FlawKind::Refused;
        let has_answered = self.health.most_rows_answered > 0 || self.health.has_worked_before;
        self.health.failures_in_a_row +=
            usize::from(!is_refusal || self.health.counts_refusals && !has_answered);
        if is_refusal
            && self.health.counts_refusals
            && !std::mem::replace(&mut self.health.has_told_of_refusal, true)
        {
            let Keeper { node, pass, cx, .. } = self.keeper;
            cx.observer.note(&format!(
                "{node}: {} refused a row; for such rows, {NAME_FALLBACK}",
                pass.model.name()
            ));
        }
        // If the model will not answer this row alone, this is the row that it left out earlier.
        self.release(&question, |_| is_refusal || flaw.detail == NO_ANSWER);
        let Health { failures_in_a_row: count, most_failures_in_a_row: most, .. } = self.health;
        if count >= most {
            let cause = format!(
                "{} gave no usable answer for {count} rows in a row; the last: {flaw}",
                self.keeper.pass.model.name()
            );
            let hint = format!(
                "look at the replies with `run --limit 10` and `why KEY --trial --raw`; `--retry {}` asks for these rows again",
                self.keeper.node
            );
            self.halt(Error::failed(cause).hint(hint), None);
        }
        self.health.garbled.extend(is_garbled.then_some(Failure { question, flaw, carrier }));
    }

    fn suspect(&mut self, failure: Failure) {
        if self.suspects.len() + 1 >= MAX_SUSPECTS {
            self.give_up(failure.rejection());
        }
        self.suspects.push(failure);
    }

    /// Called at the end. Fails the rejected rows if the provider has ever answered other rows, and
    /// otherwise stops the run.
    pub(super) fn settle_suspects(&mut self) {
        match self.suspects.first() {
            Some(failure) if self.health.replies == 0 && !self.health.has_worked_before => {
                self.give_up(failure.rejection())
            }
            _ => std::mem::take(&mut self.suspects).into_iter().for_each(|it| self.fail(it)),
        }
    }

    fn take_fault(&mut self, mut flight: Flight, response: &Response, fault: Fault) {
        let (limit, rows) = (flight.sent.output_limit, flight.sent.rows);
        let is_compatible = self.keeper.pass.model.is_compatible();
        let flaw = match fault {
            Fault::Passing { cause, is_throttling, delay, .. } => {
                if is_throttling {
                    self.traffic.pace().throttled(
                        flight.at,
                        delay.map(|it| it.min(LONGEST_DELAY)),
                        Instant::now(),
                    );
                }
                let extra_tries =
                    if matches!(response.status, 402 | 429) { THROTTLED_EXTRA_TRIES } else { 0 };
                let timed_out = matches!(response.status, 408 | 504 | 524);
                // A row that crashes a server behind a gateway gives 502 or 503, with no delay.
                let is_busy = matches!(response.status, 402 | 409 | 429 | 529)
                    || is_throttling && delay.is_some();
                let response = Some(response).filter(|_| !is_busy);
                return self
                    .try_later(flight, Setback { cause, delay, timed_out, extra_tries, response });
            }
            // Some servers count the output limit against the context or the tokens-per-minute
            // quota, and do not say so in the error.
            Fault::Rows(Flaw { kind: FlawKind::TooLarge, .. })
                if limit > self.sizes.modest_limit(rows) && rows == 1 =>
            {
                let output_limit = Some(self.sizes.modest_limit(rows));
                return self.ready.push_front(Batch { output_limit, ..flight.batch });
            }
            Fault::Rows(flaw) => {
                if flaw.kind == FlawKind::CutOff {
                    self.sizes.note_reasoning(true);
                }
                flaw
            }
            Fault::Rejected(cause) => {
                if self.health.replies == 0 {
                    self.sizes.forgo_room();
                }
                Flaw::new(FlawKind::Rejected, cause)
            }
            Fault::LimitTooHigh { cause, is_context: true } => {
                let batch = Batch { refused_limit: Some(limit), ..flight.batch };
                let lower = if batch.short_limit.is_some() {
                    batch.limit_between()
                } else {
                    self.sizes.limit_below(limit, rows)
                };
                if lower.is_some() {
                    return self.ready.push_front(Batch { output_limit: lower, ..batch });
                }
                flight.batch = batch;
                Flaw::new(FlawKind::TooLarge, cause)
            }
            Fault::LimitTooHigh { ref cause, .. } | Fault::Unaffordable(ref cause)
                if self.sizes.lower_limit(limit, cause) =>
            {
                if let Fault::Unaffordable(_) = fault {
                    self.health.lack_of_credit = Some(fault.into_error(&self.keeper.credentials));
                }
                return self.ready.push_front(Batch { output_limit: None, ..flight.batch });
            }
            Fault::LimitName(name, _) if is_compatible && flight.quirks.refused_limit.is_none() => {
                self.sizes.accepted.quirks.refused_limit.get_or_insert(name);
                return self.ready.push_front(flight.batch);
            }
            Fault::NoSchema(_) if is_compatible && !flight.quirks.refuses_schema => {
                self.sizes.accepted.quirks.refuses_schema = true;
                return self.ready.push_front(flight.batch);
            }
            Fault::BadKey(_)
                if !flight.batch.has_renewed_token
                    && self.keeper.credentials.renew(flight.key_generation) =>
            {
                return self.ready.push_front(Batch { has_renewed_token: true, ..flight.batch });
            }
            fault => return self.give_up(fault.into_error(&self.keeper.credentials)),
        };
        let carrier = self.keeper.exchange(&shown(&self.url), &flight.sent, response, None);
        self.take_answers(flight, self.keeper.pass.said(Err(flaw), rows, false), &carrier);
    }

    /// Stops sending. If the error is resumable, waits for all requests in flight, which can still
    /// be answered. Otherwise waits only for `GRACE`.
    fn give_up(&mut self, error: Error) {
        let grace = (error.kind != Kind::Stopped).then_some(GRACE);
        self.halt(error.within(self.keeper.pass.model.name()), grace);
    }
}
