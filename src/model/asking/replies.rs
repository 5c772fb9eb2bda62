//! What becomes of a batch once its request has ended.

use std::time::{Duration, Instant};

use serde_json::Value as Json;

use super::{Asking, Batch, Flight, GRACE, pace};
use crate::engine::{Reservation, dollars};
use crate::error::{Error, Kind, Result, counted};
use crate::model::pass::Question;
use crate::model::price::Tokens;
use crate::model::provider::{self, Fault, Lost, Reply, Response};
use crate::model::record::{self, Exchange, Flaw, FlawKind, Notes, Verdict};
use crate::table::Digest;

/// A model samples, so an invalid answer to one row gets a second try. A refusal does not.
const LONE_TRIES: u32 = 2;
/// Throttling needs more patience than an outage, since limits are set by the minute.
const THROTTLED_EXTRA_TRIES: u32 = 3;
const LONGEST_DELAY: Duration = Duration::from_secs(300);
/// So many rejected rows with no reply between them mean that the rows are not the cause.
const MAX_SUSPECTS: usize = 5;
/// So many failed rows and no sound one mean that the model cannot do the task.
const HOPELESS_FAILURES: usize = 50;

/// How the run has gone so far.
pub struct Health {
    pub replies: usize,
    sound_rows: usize,
    failed_rows: usize,
    tolerates_failure: bool,
    /// By what factor a request has cost more than its worst case; 1 while none has.
    pub overrun: f64,
    has_told_of_retry: bool,
}

impl Health {
    pub fn new(tolerates_failure: bool) -> Self {
        Self {
            replies: 0,
            sound_rows: 0,
            failed_rows: 0,
            tolerates_failure,
            overrun: 1.0,
            has_told_of_retry: false,
        }
    }
}

/// What the records of one reply have in common.
#[derive(Clone)]
struct Carrier {
    exchange: Digest,
    finish: Option<String>,
    served_model: Option<String>,
    share: Tokens,
}

pub struct Failure {
    question: Question,
    flaw: Flaw,
    carrier: Carrier,
}

impl Asking<'_> {
    pub(super) fn take_in(
        &mut self,
        flight: Flight,
        reserved: Reservation,
        result: Result<Response, Lost>,
    ) {
        let mut response = match result {
            Ok(response) => response,
            Err(Lost { cause, was_sent, timed_out }) => {
                self.cx.meter.settle(self.node, reserved, (!was_sent).then_some(0.0));
                return self.try_later(flight.batch, &cause, None, timed_out, 0);
            }
        };
        let holds_answers =
            response.status == 200 && !response.body.trim_start().starts_with("{\"error\"");
        response.body = self.credentials.mask(&response.body, holds_answers);
        match provider::read(&self.pass.model, &response, flight.prompt_bytes) {
            Ok(mut reply) => {
                if let Ok(text) = &mut reply.text
                    && let masked = self.credentials.mask(text, true)
                    && masked != *text
                {
                    // The key lies in pieces, which cannot be masked where they are.
                    (*text, response.body) = (masked, "[withheld: it holds the key]".into());
                }
                self.charge(reserved, reply.tokens);
                self.take_reply(flight, &response, reply);
            }
            Err(fault) => {
                let may_be_billed = matches!(fault, Fault::Passing { may_be_billed: true, .. });
                self.cx.meter.settle(self.node, reserved, (!may_be_billed).then_some(0.0));
                self.take_fault(flight, &response, fault);
            }
        }
    }

    fn charge(&mut self, reserved: Reservation, tokens: Option<Tokens>) {
        let (meter, worst) = (self.cx.meter, reserved.usd());
        let cost = tokens.map(|it| self.pass.model.price.unwrap_or_default().of(it));
        if let Some(cost) = cost
            .filter(|cost| *cost > worst * 1.000_001 && worst > 0.0 && meter.budget_usd.is_some())
        {
            self.health.overrun *= cost / worst;
            let cause = format!(
                "{}: a request cost {}, though its limits allowed {}",
                self.node,
                dollars(cost),
                dollars(worst)
            );
            self.cx.observer.warn(&Error::failed(cause).hint("the server ignores the output limit, so the budget may be passed; later requests reserve more"));
        }
        meter.settle(self.node, reserved, cost);
        meter.note(self.node, |spend| {
            let tokens = tokens.unwrap_or_default();
            spend.input_tokens = spend.input_tokens.saturating_add(tokens.all_input() as u64);
            spend.output_tokens = spend.output_tokens.saturating_add(tokens.output as u64);
        });
    }

    fn keep_exchange(
        &mut self,
        flight: &mut Flight,
        response: &Response,
        reply: Option<&Reply>,
    ) -> Carrier {
        let (rows, tokens) = (flight.batch.questions.len(), reply.and_then(|it| it.tokens));
        let request_id = response.header("x-request-id").or(response.header("request-id"));
        let exchange = Exchange {
            time: format!("{:.3}", jiff::Timestamp::now()),
            url: format!("{}{}", self.url.origin().ascii_serialization(), self.url.path()),
            request_id: request_id.map(|it| self.credentials.mask(it, false)),
            status: response.status,
            is_whole: reply.is_some_and(|it| it.text.is_ok()),
            request: std::mem::take(&mut flight.body),
            reply: response.body.clone(),
            rows,
            tokens,
        };
        Carrier {
            exchange: self.deposit.exchange(self.pass.setup, record::encode(&exchange)),
            finish: reply.map(|it| it.finish.clone()),
            served_model: reply.and_then(|it| it.served_model.clone()),
            share: tokens.unwrap_or_default() * (1.0 / rows as f64),
        }
    }

    fn take_reply(&mut self, mut flight: Flight, response: &Response, reply: Reply) {
        let carrier = self.keep_exchange(&mut flight, response, Some(&reply));
        if let Some(cause) = reply.suspension {
            return self
                .halt(Fault::suspension(&cause).within(self.pass.model.name()), Some(GRACE));
        }
        self.health.replies += 1;
        self.pace.replied(Instant::now());
        std::mem::take(&mut self.suspects).into_iter().for_each(|it| self.fail(it));
        let rows = flight.batch.questions.len();
        let answers = reply
            .text
            .map_or_else(|flaw| vec![Err(flaw); rows], |text| self.pass.answers(&text, rows));
        self.take_answers(flight, answers, &carrier);
    }

    /// Keeps the sound answers, and asks for the rest in smaller batches.
    fn take_answers(
        &mut self,
        flight: Flight,
        answers: Vec<Result<Json, Flaw>>,
        carrier: &Carrier,
    ) {
        let Flight { batch, output_limit, .. } = flight;
        let rows = batch.questions.len();
        let (mut unanswered, mut last_flaw) = (Vec::new(), None);
        for ((question, answer), id) in batch.questions.into_iter().zip(answers).zip(1..) {
            match answer {
                Ok(answer) => {
                    self.health.sound_rows += 1;
                    self.taken.remove(&question.key);
                    self.keep(&question, Ok(answer), id, carrier);
                }
                Err(flaw) => {
                    unanswered.push(question);
                    last_flaw = Some(flaw);
                }
            }
        }
        let kind = last_flaw.as_ref().map(|it| it.kind);
        let has_more_room = kind == Some(FlawKind::CutOff) && self.sizes.cut_off_at(output_limit);
        if !batch.is_split {
            self.sizes.note_batch(
                rows,
                matches!(kind, Some(FlawKind::CutOff | FlawKind::TooLarge)) && !has_more_room,
            );
        }
        let Some(flaw) = last_flaw else { return };
        let lone_tries = batch.lone_tries + 1;
        let again = |questions, lone_tries| Batch {
            questions,
            is_split: true,
            lone_tries,
            ..Batch::default()
        };
        if unanswered.len() * 2 > rows && rows > 1 {
            self.split(unanswered, 0);
        } else if rows > 1 {
            self.ready.push_front(again(unanswered, 0));
        } else if has_more_room || flaw.kind == FlawKind::Invalid && lone_tries < LONE_TRIES {
            self.ready.push_front(again(unanswered, lone_tries));
        } else if let Some(question) = unanswered.pop() {
            let failure = Failure { question, flaw, carrier: carrier.clone() };
            if failure.flaw.kind == FlawKind::Rejected {
                self.suspect(failure)
            } else {
                self.fail(failure)
            }
        }
    }

    fn keep(
        &mut self,
        question: &Question,
        answer: Result<Json, &Flaw>,
        id: usize,
        carrier: &Carrier,
    ) {
        let Carrier { exchange, finish, served_model, share } = carrier.clone();
        let failure = answer.as_ref().err().map(ToString::to_string);
        let verdict = Verdict {
            question: question.key,
            answer: answer.unwrap_or_default(),
            failure,
            finish,
            served_model,
        };
        self.deposit
            .answer(question.key, record::record(&verdict, &Notes { id, tokens: share }, exchange));
        self.cx.meter.note(self.node, |spend| {
            spend.rows_asked += 1;
            spend.answers_usd += self.pass.model.price.unwrap_or_default().of(share);
        });
        self.cx.observer.advance(1);
    }

    fn fail(&mut self, Failure { question, flaw, carrier }: Failure) {
        self.keep(&question, Err(&flaw), 1, &carrier);
        self.health.failed_rows += 1;
        if let Health {
            sound_rows: 0,
            failed_rows: HOPELESS_FAILURES,
            tolerates_failure: false,
            ..
        } = self.health
        {
            let cause = format!(
                "{} gave no usable answer for the first {HOPELESS_FAILURES} rows; the last: {flaw}",
                self.pass.model.name()
            );
            let hint = format!(
                "try the prompt or another model with --limit; `--retry {}` asks for these rows again",
                self.node
            );
            self.halt(Error::failed(cause).hint(hint), None);
        }
    }

    fn suspect(&mut self, failure: Failure) {
        if self.suspects.len() + 1 >= MAX_SUSPECTS {
            self.halt(self.rejection(&failure), Some(GRACE));
        }
        self.suspects.push(failure);
    }

    fn rejection(&self, failure: &Failure) -> Error {
        Fault::bad_request(failure.flaw.to_string().trim_start_matches("rejected: "))
            .within(self.pass.model.name())
    }

    /// At the end, rejected rows fail if the provider has answered any others.
    pub(super) fn settle_suspects(&mut self) -> Result<()> {
        if let (Some(failure), 0) = (self.suspects.first(), self.health.replies) {
            return Err(self.rejection(failure));
        }
        std::mem::take(&mut self.suspects).into_iter().for_each(|it| self.fail(it));
        self.land(Duration::ZERO)
    }

    fn take_fault(&mut self, mut flight: Flight, response: &Response, fault: Fault) {
        let flaw = match fault {
            Fault::Passing { cause, is_throttling, delay, .. } => {
                if is_throttling {
                    self.pace.throttled(
                        flight.sent,
                        delay.map(|it| it.min(LONGEST_DELAY)),
                        Instant::now(),
                    );
                }
                let extra_tries = if response.status == 429 { THROTTLED_EXTRA_TRIES } else { 0 };
                let timed_out = matches!(response.status, 408 | 504 | 524);
                return self.try_later(flight.batch, &cause, delay, timed_out, extra_tries);
            }
            Fault::Rows(flaw) => flaw,
            Fault::Rejected(cause) => Flaw::new(FlawKind::Rejected, cause),
            Fault::LimitTooHigh { .. } if self.sizes.lower_limit(flight.output_limit) => {
                return self.ready.push_front(flight.batch);
            }
            Fault::LimitTooHigh { cause, is_context: true } => Flaw::new(FlawKind::TooLarge, cause),
            Fault::LimitName(name, _) if sends_both_limits(&flight) => {
                self.sizes.refused_limit_name.get_or_insert(name);
                return self.ready.push_front(flight.batch);
            }
            Fault::LimitTooHigh { cause, .. } | Fault::LimitName(_, cause) => {
                return self.give_up(Fault::bad_request(&cause));
            }
            Fault::BadKey(_)
                if !flight.batch.has_renewed_token
                    && self.credentials.renew(flight.key_generation) =>
            {
                return self.ready.push_front(Batch { has_renewed_token: true, ..flight.batch });
            }
            Fault::BadKey(cause) => {
                let hint = format!("check {}", self.credentials.origin);
                return self.give_up(
                    Error::failed(format!("the provider does not accept the key: {cause}"))
                        .hint(hint),
                );
            }
            Fault::Stop(error) => return self.give_up(error),
        };
        let carrier = self.keep_exchange(&mut flight, response, None);
        let answers = vec![Err(flaw); flight.batch.questions.len()];
        self.take_answers(flight, answers, &carrier);
    }

    fn give_up(&mut self, error: Error) {
        self.halt(error.within(self.pass.model.name()), Some(GRACE));
    }

    /// A passing fault is never stored. A batch that keeps meeting one is left for a later run, and
    /// ends this one unless other requests get through.
    fn try_later(
        &mut self,
        mut batch: Batch,
        cause: &str,
        delay: Option<Duration>,
        timed_out: bool,
        extra_tries: u32,
    ) {
        let model = &self.pass.model;
        let stopped = |what: String| {
            Error::new(
                Kind::Stopped,
                format!(
                    "{} at {} {what}: {cause}",
                    model.name(),
                    self.url.origin().ascii_serialization()
                ),
            )
            .hint("every answer so far is kept; run again to resume")
        };
        if let Some(delay) = delay.filter(|it| *it > LONGEST_DELAY) {
            return self.halt(stopped(format!("asks for a wait of {} s", delay.as_secs())), None);
        }
        if batch.tries == 0 {
            batch.replies_before = self.health.replies;
        }
        let others_get_through = self.health.replies > batch.replies_before;
        if batch.tries >= model.retries + extra_tries {
            let error = stopped(format!("failed {}", counted(batch.tries as usize + 1, "time")));
            match (others_get_through, extra_tries) {
                (false, _) => return self.halt(error, None),
                (true, 0) => return self.left = Some(error),
                // Being outrun by other requests is no fault of this one.
                (true, _) => (batch.tries, batch.replies_before) = (0, self.health.replies),
            }
        }
        if !std::mem::replace(&mut self.health.has_told_of_retry, true) {
            self.cx.observer.note(&format!("{}: {cause}; trying again", self.node));
        }
        // A large batch may be what takes too long.
        if timed_out && batch.tries > 0 && batch.questions.len() > 1 {
            self.sizes.note_batch(batch.questions.len(), true);
            return self.split(batch.questions, batch.tries + 1);
        }
        self.waiting.push((
            Instant::now() + pace::wait(batch.tries, delay),
            Batch { tries: batch.tries + 1, ..batch },
        ));
    }
}

fn sends_both_limits(flight: &Flight) -> bool {
    let body: Json = serde_json::from_str(&flight.body).unwrap_or_default();
    body.get("max_tokens").and(body.get("max_completion_tokens")).is_some()
}
