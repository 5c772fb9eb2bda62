//! Buys answers with live requests: fills batches, keeps requests in flight within the budget, and
//! stores each reply before its slot goes to another request.

mod failure;
mod held;
mod pace;
mod probe;
mod replies;
mod retries;
mod traffic;

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

pub use probe::check;
pub(super) use probe::probe;

use crate::estimate::Rates;
use crate::keeper::{Keeper, Sent, out_of_budget};
use crate::pass::{Pass, Question, Wants};
use crate::provider::Quirks;
use crate::sizes::{HIGHEST_LIMIT, Sizes};
use failure::Failure;
use held::Held;
use oraclebuild_core::error::{Error, Kind, Result, counted};
use oraclebuild_core::net::{Call, Client, Lost, Response, Url};
use oraclebuild_core::table::Digest;
use oraclebuild_engine::{Cx, Reservation, stop_if_interrupted};
use replies::Health;
use retries::Outage;
use traffic::Traffic;

const TICK: Duration = Duration::from_millis(50);
/// The largest share of the budget that one request may reserve for reasoning. It is capped because
/// the reservation stays charged if the reply is lost.
const ROOM_SHARE: f64 = 0.125;

#[derive(Default)]
struct Batch {
    questions: Vec<Question>,
    /// Whether this batch is part of a larger batch that failed.
    is_split: bool,
    /// How many times its single row has been asked alone and got a bad answer.
    lone_tries: u32,
    /// How many transient faults it has had.
    tries: u32,
    /// The run's reply count at this batch's first transient fault.
    replies_before: usize,
    /// The same count for all nodes that ask this server.
    all_replies_before: usize,
    /// The time of this batch's first transient fault.
    first_failed: Option<Instant>,
    /// Overrides the usual output limit when that limit and these rows overflow the context.
    output_limit: Option<usize>,
    /// The lowest output limit that overflowed the context. `short_limit` is the highest one that
    /// then cut the reply off.
    refused_limit: Option<usize>,
    short_limit: Option<usize>,
    has_renewed_token: bool,
}

impl Batch {
    /// The midpoint of `short_limit` and `refused_limit`, or `None` once they are close together.
    fn limit_between(&self) -> Option<usize> {
        let (short, refused) = self.short_limit.zip(self.refused_limit)?;
        (refused > short + short / 4).then_some(short.midpoint(refused))
    }
}

struct Flight {
    batch: Batch,
    sent: Sent,
    at: Instant,
    key_generation: usize,
    quirks: Quirks,
}

type Landing = (Flight, Reservation, Result<Response, Lost>);

pub struct Asking<'a> {
    keeper: Keeper<'a>,
    client: Client,
    url: Url,
    sizes: Sizes,
    health: Health,
    /// Keys of the questions that this run has queued and that have no valid answer yet.
    taken: HashSet<Digest>,
    filling: Batch,
    filling_bytes: usize,
    ready: VecDeque<Batch>,
    waiting: Vec<(Instant, Batch)>,
    /// The dollars reserved by each request in flight.
    in_flight: Vec<f64>,
    traffic: Traffic,
    landings: (Sender<Landing>, Receiver<Landing>),
    /// Held-back answers, keyed by the question whose answer will confirm them.
    held: HashMap<Digest, Vec<Held>>,
    /// Rows that were rejected with no reason given. They are marked as failed only once the
    /// provider has accepted other rows.
    suspects: Vec<Failure>,
    /// The error that stopped sending, and the deadline for the requests still in flight.
    stop: Option<(Error, Option<Instant>)>,
    /// Why some rows were left for a later run.
    left: Option<Error>,
    outage: Outage,
    /// Whether this is `doctor`'s test request, which stores nothing and never repeats
    /// a billed request.
    is_check: bool,
}

impl<'a> Asking<'a> {
    pub fn new(
        node: &'a str,
        pass: &'a Pass,
        most_failures_in_a_row: usize,
        cx: &'a Cx<'a>,
    ) -> Result<Self> {
        let (model, keeper, rates) =
            (&pass.model, Keeper::new(node, pass, cx)?, Rates::of(pass, cx.store)?);
        let mut health = Health::default();
        (health.most_failures_in_a_row, health.has_worked_before) =
            (most_failures_in_a_row, rates.has_had_reply);
        health.counts_refusals = true;
        Ok(Self {
            client: Client::new(model.timeout)?,
            url: match pass.wants {
                Wants::Embedding => model.endpoint.route(&model.id, &["embeddings"]),
                _ => model.endpoint.url(&model.id, keeper.credentials.project.as_deref()),
            },

            sizes: Sizes::new(pass, &rates),
            taken: HashSet::new(),
            filling: Batch::default(),
            filling_bytes: 0,
            ready: VecDeque::new(),
            waiting: Vec::new(),
            in_flight: Vec::new(),
            traffic: Traffic::of(model, cx)?,
            landings: channel(),
            held: HashMap::new(),
            suspects: Vec::new(),
            stop: None,
            left: None,
            outage: Outage::of(pass, cx)?,
            is_check: false,
            health,
            keeper,
        })
    }

    /// Keeps refusals from stopping the run, for a pass whose refused rows go to a fallback.
    pub fn expect_refusals(&mut self) {
        self.health.counts_refusals = false;
    }

    /// Queues the question if `is_wanted` accepts it and this run has not already queued it. Blocks
    /// until there is room for more questions.
    pub fn ask(
        &mut self,
        question: Question,
        is_wanted: impl Fn(&Digest) -> Result<bool>,
    ) -> Result<()> {
        self.land(Duration::ZERO)?;
        if !self.taken.contains(&question.key) && is_wanted(&question.key)? {
            let (rows, bytes) = (self.filling.questions.len() + 1, question.prompt.len());
            if rows > self.sizes.accepted.most_rows
                || self.keeper.pass.overflows(rows, self.filling_bytes + bytes)
            {
                self.close_batch();
            }
            self.taken.insert(question.key);
            self.outage.note_question(&question.key, self.keeper.cx)?;
            self.filling.questions.push(question);
            self.filling_bytes += bytes;
        }
        self.work_while(|it| !it.ready.is_empty())?;
        self.stop.as_ref().map_or(Ok(()), |(error, _)| Err(error.clone()))
    }

    /// Sends the remaining questions and waits for the requests in flight, since they are paid for.
    /// `so_far` is the result of the calls to `ask`.
    pub fn finish(&mut self, so_far: Result<()>) -> Result<()> {
        so_far.unwrap_or_else(|error| self.halt(error, None));
        self.close_batch();
        let has_work = |it: &Self| it.ready.len() + it.waiting.len() + it.in_flight.len() > 0;
        self.work_while(has_work)?;
        while self.stop.is_none() && !self.suspects.is_empty() {
            self.settle_suspects();
            self.store()?;
            self.work_while(has_work)?;
        }
        self.settle_doubted()?;
        let Some((error, deadline)) = self.stop.clone() else {
            return self.left.take().map_or(Ok(()), Err);
        };
        let Keeper { node, cx, .. } = self.keeper;
        // `doctor`'s check stores nothing, so there is no reason to wait for its reply.
        let deadline = if self.is_check { Some(Instant::now()) } else { deadline };
        if !self.in_flight.is_empty() && !self.is_check {
            let requests = counted(self.in_flight.len(), "request");
            cx.observer.note(&format!(
                "{error}; waiting for {requests} in flight, unless you press Ctrl-C"
            ));
        }
        while !self.in_flight.is_empty() && deadline.is_none_or(|it| Instant::now() < it) {
            self.land(TICK)?;
            if error.kind != Kind::Interrupted && stop_if_interrupted().is_err() {
                break;
            }
        }
        cx.meter.note(node, |spend| {
            spend.requests += self.in_flight.len();
            spend.unconfirmed_usd += self.in_flight.iter().sum::<f64>();
        });
        self.in_flight.clear();
        self.store().and(Err(error))
    }

    fn close_batch(&mut self) {
        self.filling_bytes = 0;
        self.ready
            .extend(Some(std::mem::take(&mut self.filling)).filter(|it| !it.questions.is_empty()));
    }

    fn halt(&mut self, error: Error, grace: Option<Duration>) {
        // Otherwise another node using this model would take the freed slot and fail the same way.
        if matches!(error.kind, Kind::Failed | Kind::Usage) {
            self.keeper.cx.cancel_costly_work();
        }

        self.stop.get_or_insert((error, grace.map(|it| Instant::now() + it)));
    }

    fn work_while(&mut self, has_work: impl Fn(&Self) -> bool) -> Result<()> {
        while self.stop.is_none() && has_work(self) {
            self.keeper
                .cx
                .stop_if_cancelled()
                .and_then(|()| self.launch_due())
                .unwrap_or_else(|error| self.halt(error, None));
            if self.stop.is_none() && has_work(self) {
                let now = Instant::now();
                let waits =
                    self.waiting.iter().filter_map(|(due, _)| due.checked_duration_since(now));
                let pause = self.traffic.pace().pause_left(now);
                self.land(waits.chain(pause).fold(TICK, Duration::min))?;
            }
        }
        Ok(())
    }

    /// Handles all replies that have arrived, waiting up to `patience` for the first, and stores
    /// them in one write.
    fn land(&mut self, patience: Duration) -> Result<()> {
        let first = self.landings.1.recv_timeout(patience).ok();
        for (flight, reserved, result) in
            first.into_iter().chain(self.landings.1.try_iter()).collect::<Vec<_>>()
        {
            let place = self.in_flight.iter().position(|it| *it == reserved.usd());
            place.map(|at| self.in_flight.swap_remove(at));
            self.take_in(flight, reserved, result);
        }
        self.store()
    }

    fn store(&mut self) -> Result<()> {
        let Keeper { node, cx, .. } = self.keeper;
        cx.meter.note(node, |spend| spend.in_flight_usd = self.in_flight.iter().sum());
        if self.is_check { Ok(()) } else { self.keeper.store() }
    }

    fn launch_due(&mut self) -> Result<()> {
        let now = Instant::now();
        self.waiting
            .extract_if(.., |(due, _)| *due <= now)
            .for_each(|(_, batch)| self.ready.push_front(batch));
        let window = self.traffic.pace().window(now);
        while !self.must_go_alone() && self.traffic.hold(self.in_flight.len() + 1, window) {
            // Hold back new batches while many failed ones are waiting for a retry.
            let may_go = |it: &mut Batch| it.tries > 0 || self.waiting.len() <= window;
            let Some(batch) = self.ready.pop_front_if(may_go) else { break };
            if !self.launch(batch)? {
                break;
            }
        }
        self.traffic.release_to(self.in_flight.len());
        Ok(())
    }

    /// Whether the next request must wait for those in flight. Reservations assume the output
    /// limit, which some OpenAI-compatible servers ignore. Unless this server is known to respect
    /// it, requests overlap only while the budget could cover a very long reply to each.
    fn must_go_alone(&self) -> bool {
        let Keeper { pass, cx, most_unlimited, .. } = self.keeper;
        let is_unknown = self.health.replies == 0
            && !self.health.has_worked_before
            && pass.model.is_compatible();
        let is_too_much = |budget: f64| {
            let longest = pass.worst_usd(0, HIGHEST_LIMIT) * (self.in_flight.len() + 1) as f64;
            cx.meter.committed_usd() + longest > budget
        };
        (is_unknown || most_unlimited > 0)
            && !self.in_flight.is_empty()
            && cx.meter.budget_usd.is_some_and(is_too_much)
    }

    /// Sends or requeues the batch. Returns false if the budget has no room until a reply arrives.
    fn launch(&mut self, batch: Batch) -> Result<bool> {
        let (Keeper { pass, cx, .. }, rows) = (&self.keeper, batch.questions.len());
        self.sizes.fit_room(rows, |limit| {
            cx.meter.budget_usd.is_none_or(|it| pass.worst_usd(0, limit) <= it * ROOM_SHARE)
        });
        let output_limit = batch.output_limit.unwrap_or(self.sizes.output_limit(rows));
        let quirks = self.sizes.accepted.quirks;
        let (body, prompt_letters) = pass.request(&batch.questions, output_limit, quirks);
        let sent = Sent { body: body.to_string(), rows, prompt_letters, output_limit };
        let (worst, meter, model) =
            (self.keeper.worst_usd(sent.body.len(), output_limit), cx.meter, &pass.model);
        let headers = self.keeper.credentials.headers(model, &self.client)?;
        let Some(reserved) = meter.reserve(worst) else {
            if !self.in_flight.is_empty() {
                self.ready.push_front(batch);
                return Ok(false);
            }
            // Shrink the request, so that any run whose budget covers one row makes progress.
            match (self.health.rows_kept, rows) {
                _ if self.sizes.halve_room(rows) => self.ready.push_front(batch),
                (0, _) if self.sizes.economise() => self.ready.push_front(batch),
                (0, 2..) => self.split(batch),
                _ => return Err(out_of_budget(meter, worst)),
            }
            return Ok(true);
        };
        self.in_flight.push(reserved.usd());
        if let Err(error) = self.store() {
            self.in_flight.pop();
            return Err(error);
        }

        let call = Call { headers, ..Call::json(self.url.clone(), sent.body.clone()) };
        let flight = Flight {
            batch,
            sent,
            at: Instant::now(),
            key_generation: self.keeper.credentials.generation(),
            quirks,
        };
        let landings = self.landings.0.clone();
        self.client.start(call, move |result| _ = landings.send((flight, reserved, result)));
        Ok(true)
    }

    /// Queues the two halves first, so that a bad row is found before more requests are paid for.
    fn split(
        &mut self,
        Batch { mut questions, tries, replies_before, all_replies_before, first_failed, .. }: Batch,
    ) {
        let second = questions.split_off(questions.len().div_ceil(2));
        for questions in [second, questions].into_iter().filter(|it| !it.is_empty()) {
            self.ready.push_front(Batch {
                questions,
                is_split: true,
                tries,
                replies_before,
                all_replies_before,
                first_failed,
                ..Batch::default()
            });
        }
    }
}
