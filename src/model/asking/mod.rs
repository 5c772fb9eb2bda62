//! Buys answers: fills batches, keeps requests in flight within the budget, and stores each reply
//! before its place is given to another request.

mod pace;
mod replies;
mod sizes;

use std::collections::{HashSet, VecDeque};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use reqwest::Url;
use reqwest::header::HeaderValue;

use super::estimate::Rates;
use super::pass::{Pass, Question};
use super::provider::{self, Client, Credentials, Lost, Response};
use super::record::Answered;
use crate::engine::{Cx, Reservation, dollars, stop_if_interrupted};
use crate::error::{Error, Kind, Result, counted};
use crate::store::Deposit;
use crate::table::Digest;
use pace::Pace;
use replies::{Failure, Health};
use sizes::Sizes;

/// For what a provider adds to a prompt, such as roles and its own words on the schema.
const HIDDEN_INPUT_TOKENS: usize = 500;
const TICK: Duration = Duration::from_millis(50);
/// How long the requests in flight get once the account is at fault.
const GRACE: Duration = Duration::from_secs(5);

#[derive(Default)]
struct Batch {
    questions: Vec<Question>,
    /// Whether it is a part of one that went wrong.
    is_split: bool,
    /// How often its one row has been asked alone, and answered badly.
    lone_tries: u32,
    /// How often it has met a passing fault.
    tries: u32,
    /// How many replies the run had had at its first passing fault.
    replies_before: usize,
    has_renewed_token: bool,
}

struct Flight {
    batch: Batch,
    body: String,
    prompt_bytes: usize,
    output_limit: usize,
    sent: Instant,
    key_generation: usize,
}

type Landing = (Flight, Reservation, Result<Response, Lost>);

pub struct Asking<'a> {
    node: &'a str,
    pass: &'a Pass,
    cx: &'a Cx<'a>,
    client: Client,
    credentials: Credentials,
    url: Url,
    pace: Pace,
    sizes: Sizes,
    health: Health,
    /// The questions that this run has taken up and that have no sound answer.
    taken: HashSet<Digest>,
    filling: Batch,
    filling_bytes: usize,
    ready: VecDeque<Batch>,
    waiting: Vec<(Instant, Batch)>,
    /// What each request in flight has reserved.
    in_flight: Vec<f64>,
    landings: (Sender<Landing>, Receiver<Landing>),
    /// Rows rejected without a cause, which fail only once the provider is seen to take others.
    suspects: Vec<Failure>,
    deposit: Deposit,
    /// Why no more is sent, and when the requests in flight are given up.
    stop: Option<(Error, Option<Instant>)>,
    /// Why some batches were left for a later run.
    left: Option<Error>,
}

impl<'a> Asking<'a> {
    /// `tolerates_failure` keeps it going however many rows fail.
    pub fn new(
        node: &'a str,
        pass: &'a Pass,
        tolerates_failure: bool,
        cx: &'a Cx<'a>,
    ) -> Result<Self> {
        let (model, credentials) = (&pass.model, Credentials::find(&pass.model)?);
        Ok(Self {
            client: Client::new(model.timeout)?,
            url: model.endpoint.url(&model.id, credentials.project.as_deref()),
            pace: Pace::new(model.concurrency, Instant::now()),
            sizes: Sizes::new(pass, Rates::of(pass, cx.store)?.output_a_row),
            health: Health::new(tolerates_failure),
            taken: HashSet::new(),
            filling: Batch::default(),
            filling_bytes: 0,
            ready: VecDeque::new(),
            waiting: Vec::new(),
            in_flight: Vec::new(),
            landings: channel(),
            suspects: Vec::new(),
            deposit: Deposit::default(),
            stop: None,
            left: None,
            credentials,
            node,
            pass,
            cx,
        })
    }

    /// Asks the question unless this run has, or its stored answer is not one to `replace`.
    /// It returns once there is room for more.
    pub fn ask(&mut self, question: Question, replace: impl Fn(&Answered) -> bool) -> Result<()> {
        self.land(Duration::ZERO)?;
        let is_wanted = !self.taken.contains(&question.key)
            && Answered::to(&question.key, self.cx.store)?.is_none_or(|it| replace(&it));
        if is_wanted {
            let (rows, bytes) = (self.filling.questions.len() + 1, question.prompt.len());
            if rows > self.sizes.most_rows || self.pass.overflows(rows, self.filling_bytes + bytes)
            {
                self.close_batch();
            }
            self.taken.insert(question.key);
            self.filling.questions.push(question);
            self.filling_bytes += bytes;
        }
        self.work_while(|it| !it.ready.is_empty())?;
        self.stop.as_ref().map_or(Ok(()), |(error, _)| Err(error.clone()))
    }

    /// Sends the rest and waits for all that was sent, since it is paid for. `so_far` is how the
    /// asking ended.
    pub fn finish(mut self, so_far: Result<()>) -> Result<()> {
        so_far.unwrap_or_else(|error| self.halt(error, None));
        self.close_batch();
        self.work_while(|it| it.ready.len() + it.waiting.len() + it.in_flight.len() > 0)?;
        if let Some((error, deadline)) = self.stop.clone() {
            if !self.in_flight.is_empty() {
                let (requests, more) =
                    (counted(self.in_flight.len(), "request"), "Ctrl-C gives them up");
                self.cx
                    .observer
                    .note(&format!("{error}; waiting for {requests} in flight. {more}"));
            }
            while !self.in_flight.is_empty() && deadline.is_none_or(|it| Instant::now() < it) {
                self.land(TICK)?;
                if error.kind != Kind::Interrupted && stop_if_interrupted().is_err() {
                    break;
                }
            }
            self.cx.meter.note(self.node, |spend| {
                spend.requests += self.in_flight.len();
                spend.unconfirmed_usd += self.in_flight.iter().sum::<f64>();
            });
            return Err(error);
        }
        self.settle_suspects()?;
        self.left.map_or(Ok(()), Err)
    }

    fn close_batch(&mut self) {
        self.filling_bytes = 0;
        self.ready
            .extend(Some(std::mem::take(&mut self.filling)).filter(|it| !it.questions.is_empty()));
    }

    fn halt(&mut self, error: Error, grace: Option<Duration>) {
        self.stop.get_or_insert((error, grace.map(|it| Instant::now() + it)));
    }

    fn work_while(&mut self, has_work: impl Fn(&Self) -> bool) -> Result<()> {
        while self.stop.is_none() && has_work(self) {
            stop_if_interrupted()
                .and_then(|()| self.launch_due())
                .unwrap_or_else(|error| self.halt(error, None));
            if self.stop.is_none() && has_work(self) {
                let now = Instant::now();
                let waits =
                    self.waiting.iter().filter_map(|(due, _)| due.checked_duration_since(now));
                self.land(waits.chain(self.pace.pause_left(now)).fold(TICK, Duration::min))?;
            }
        }
        Ok(())
    }

    /// Takes in every reply that has come, waiting this long for the first, and stores them as one.
    fn land(&mut self, patience: Duration) -> Result<()> {
        let first = self.landings.1.recv_timeout(patience).ok();
        for (flight, reserved, result) in
            first.into_iter().chain(self.landings.1.try_iter()).collect::<Vec<_>>()
        {
            let place = self.in_flight.iter().position(|it| *it == reserved.usd());
            place.map(|at| self.in_flight.swap_remove(at));
            self.take_in(flight, reserved, result);
        }
        self.cx.store.deposit(std::mem::take(&mut self.deposit))
    }

    fn launch_due(&mut self) -> Result<()> {
        let now = Instant::now();
        self.waiting
            .extract_if(.., |(due, _)| *due <= now)
            .for_each(|(_, batch)| self.ready.push_front(batch));
        while self.in_flight.len() < self.pace.window(now) {
            // While requests keep failing, few new ones join them.
            let may_go =
                |it: &mut Batch| it.tries > 0 || self.waiting.len() <= self.pace.window(now);
            let Some(batch) = self.ready.pop_front_if(may_go) else { break };
            if !self.launch(batch)? {
                break;
            }
        }
        Ok(())
    }

    /// Tells whether the budget has room for more.
    fn launch(&mut self, batch: Batch) -> Result<bool> {
        let (model, rows) = (&self.pass.model, batch.questions.len());
        let output_limit = self.sizes.output_limit(rows);
        let (body, prompt_bytes) =
            self.pass.request(&batch.questions, output_limit, self.sizes.refused_limit_name);
        let mut headers = self.credentials.headers(&self.client)?;
        headers.extend(
            provider::headers(model)
                .into_iter()
                .filter_map(|(name, it)| Some((name, HeaderValue::from_str(&it).ok()?))),
        );

        // No token is shorter than a byte.
        let (input, output) =
            (body.len() + HIDDEN_INPUT_TOKENS, provider::billable_output(model, output_limit));
        let worst = model.price.unwrap_or_default().at_worst(input as f64, output as f64)
            * self.health.overrun;
        let Some(reserved) = self.cx.meter.reserve(worst) else {
            if !self.in_flight.is_empty() {
                self.ready.push_front(batch);
                return Ok(false);
            }
            // Any run with room for one row gets further than the last.
            match (self.health.replies, rows) {
                (0, _) if self.sizes.economise() => self.ready.push_front(batch),
                (0, 2..) => self.split(batch.questions, 0),
                _ => return Err(self.out_of_budget(worst)),
            }
            return Ok(true);
        };
        self.in_flight.push(reserved.usd());
        let key_generation = self.credentials.generation();
        let flight = Flight {
            batch,
            body: body.clone(),
            prompt_bytes,
            output_limit,
            sent: Instant::now(),
            key_generation,
        };
        let landings = self.landings.0.clone();
        self.client.start(&self.url, headers, body, move |result| {
            _ = landings.send((flight, reserved, result))
        });
        Ok(true)
    }

    fn out_of_budget(&self, worst: f64) -> Error {
        let meter = self.cx.meter;
        let [budget, spent, worst] =
            [meter.budget_usd.unwrap_or_default(), meter.committed_usd(), worst].map(dollars);
        Error::new(Kind::Stopped, format!("the budget of {budget} is reached: {spent} is spent, and the next request could cost {worst}"))
            .hint("every answer so far is kept; run again with a budget for the rest")
    }

    /// Queues the halves ahead of all else, so that a bad row is found before more is paid for.
    fn split(&mut self, mut questions: Vec<Question>, tries: u32) {
        let second = questions.split_off(questions.len().div_ceil(2));
        for questions in [second, questions].into_iter().filter(|it| !it.is_empty()) {
            let replies_before = self.health.replies;
            self.ready.push_front(Batch {
                questions,
                is_split: true,
                tries,
                replies_before,
                ..Batch::default()
            });
        }
    }
}
