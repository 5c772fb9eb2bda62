//! Retries transient faults, and tells an outage from a row that the server cannot handle. A row of
//! that kind is marked as failed so that the build can finish, and each later run retries it once.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::failure::{Failure, LONGEST_DELAY};
use super::{Asking, Batch, Flight};
use crate::pass::Pass;
use crate::record::{Answered, Flaw, FlawKind};
use oraclebuild_core::error::{Error, Kind, Result, counted, excerpt};
use oraclebuild_core::net::{Response, shown};
use oraclebuild_core::retry::wait_after;
use oraclebuild_core::table::{Digest, Encoder};
use oraclebuild_engine::Cx;

/// If no other row shows that the server works, more than this many failing rows mean an outage.
const MAX_DOUBTED: usize = 3;

/// A transient fault.
#[derive(Default)]
pub struct Setback<'a> {
    pub cause: String,
    /// How long the server asks us to wait.
    pub delay: Option<Duration>,
    pub timed_out: bool,
    pub extra_tries: u32,
    /// The response, if one of the rows may have caused the fault.
    pub response: Option<&'a Response>,
}

pub struct Outage {
    /// Cache key of a flag: whether this pass's last run stopped on faults that a row
    /// may have caused.
    key: Digest,
    stopped_last_run: bool,
    stops_this_run: bool,
    /// The questions that failed with a transient fault in an earlier run.
    known: HashSet<Digest>,
    /// Rows that failed alone while no other row was answered, each with the error to report if the
    /// cause is taken to be an outage.
    doubted: Vec<(Failure, Error)>,
}

impl Outage {
    pub fn of(pass: &Pass, cx: &Cx<'_>) -> Result<Self> {
        let key = Encoder::default().bytes("oraclebuild outage 1").digest(&pass.setup).finish();
        let stopped_last_run = cx.store.recall_json(&key)?.unwrap_or(false);
        Ok(Self {
            key,
            stopped_last_run,
            stops_this_run: false,
            known: HashSet::new(),
            doubted: Vec::new(),
        })
    }

    pub fn note_question(&mut self, question: &Digest, cx: &Cx<'_>) -> Result<()> {
        let is_known = Answered::to(question, cx.store)?.is_some_and(|it| it.metadata.may_pass);
        self.known.extend(is_known.then_some(*question));
        Ok(())
    }
}

impl Asking<'_> {
    fn stopped(&self, what: &str, cause: &str) -> Error {
        let (model, origin) =
            (self.keeper.pass.model.name(), self.url.origin().ascii_serialization());
        Error::new(Kind::Stopped, format!("{model} at {origin} {what}: {cause}"))
            .hint("every answer so far is kept; run again to resume")
    }

    pub(super) fn try_later(&mut self, mut flight: Flight, setback: Setback<'_>) {
        let Setback { cause, delay, timed_out, extra_tries, .. } = &setback;
        if self.is_check {
            let hint = "check the address and that the server runs, or try again later";
            return self.halt(self.stopped("did not answer", cause).hint(hint), None);
        }
        if let Some(delay) = delay.filter(|it| *it > LONGEST_DELAY) {
            return self.halt(
                self.stopped(&format!("asks for a wait of {} s", delay.as_secs()), cause),
                None,
            );
        }
        let (batch, replies) = (&mut flight.batch, self.health.replies);
        if batch.tries == 0 {
            (batch.replies_before, batch.first_failed) = (replies, Some(Instant::now()));
            batch.all_replies_before = self.traffic.replies();
        }
        let is_known = batch.questions.iter().all(|it| self.outage.known.contains(&it.key));
        if batch.tries >= self.keeper.pass.model.retries + extra_tries
            || is_known && setback.response.is_some()
        {
            // Start the count again if this request was throttled while others got through.
            if *extra_tries == 0 || self.traffic.replies() == batch.all_replies_before {
                return self.stop_trying(flight, &setback, is_known);
            }
            (batch.tries, batch.replies_before) = (0, replies);
        }
        if !std::mem::replace(&mut self.health.has_told_of_retry, true) {
            self.keeper.cx.observer.note(&format!("{}: {cause}; trying again", self.keeper.node));
        }
        let (rows, wait) = (batch.questions.len(), wait_after(batch.tries, *delay));
        let batch = Batch { tries: flight.batch.tries + 1, ..flight.batch };
        // The batch may be timing out because of its size.
        if *timed_out && batch.tries > 1 && rows > 1 {
            self.sizes.note_batch(rows, !batch.is_split);
            return self.split(batch);
        }
        self.waiting.push((Instant::now() + wait, batch));
    }

    /// Handles a batch that has run out of retries: stops the run, splits the batch
    /// or fails its row.
    fn stop_trying(
        &mut self,
        Flight { mut batch, sent, .. }: Flight,
        setback: &Setback<'_>,
        is_known: bool,
    ) {
        let (rows, first) = (batch.questions.len(), excerpt(&batch.questions[0].row, 80));
        let which = if rows == 1 {
            format!("the row {first}")
        } else {
            format!("{rows} rows from {first} on")
        };
        let times = counted(batch.tries as usize + 1, "time");
        let error = self.stopped(&format!("failed {times} for {which}"), &setback.cause);
        let has_had_replies = self.health.replies > batch.replies_before;
        // Only a reply to a request sent after the first fault proves that the server still works.
        let is_own_fault = is_known || self.health.last_answered > batch.first_failed;
        let may_be_own_fault = setback.response.is_some() && self.outage.stopped_last_run;
        self.outage.stops_this_run |= setback.response.is_some();
        if !(has_had_replies || is_own_fault || may_be_own_fault) {
            return self.halt(error, None);
        }
        if rows > 1 {
            return self.split(Batch { tries: batch.tries.max(1), ..batch });
        }
        let (Some(response), Some(question)) = (setback.response, batch.questions.pop()) else {
            return self.left = Some(error);
        };
        let carrier = self.keeper.exchange(&shown(&self.url), &sent, response, None);

        let detail = format!("{}; the next run asks again", setback.cause);
        let failure = Failure { question, flaw: Flaw::new(FlawKind::ServerError, detail), carrier };
        if is_own_fault {
            return self.fail(failure);
        }
        if self.outage.doubted.len() >= MAX_DOUBTED {
            self.halt(error.clone(), None);
        }
        self.outage.doubted.push((failure, error));
    }

    /// Called at the end. Fails the doubted rows if the last run stopped on such faults too, and
    /// otherwise leaves them for the next run.
    pub(super) fn settle_doubted(&mut self) -> Result<()> {
        let has_worked = self.health.has_worked_before || self.health.replies > 0;
        for (failure, error) in std::mem::take(&mut self.outage.doubted) {
            match self.stop.is_none() && self.outage.stopped_last_run && has_worked {
                true => self.fail(failure),
                false => self.left = Some(error),
            }
        }
        let stops = self.outage.stops_this_run && (self.stop.is_some() || self.left.is_some());
        if stops != self.outage.stopped_last_run && !self.is_check {
            self.keeper.cx.store.remember_json(&self.outage.key, &stops)?;
        }
        self.store()
    }
}
