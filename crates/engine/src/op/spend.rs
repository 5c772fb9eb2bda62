//! Tracks what each node spent, and enforces the budget on all spending until a build finishes.

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde::Serialize;

use crate::store::Spent;
use oraclebuild_core::table::Digest;

/// In a plan, these are estimates.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Spend {
    pub requests: usize,
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// What the service reported, at the user's prices.
    pub cost_usd: f64,
    /// The worst-case cost of the requests whose cost was never reported.
    pub unconfirmed_usd: f64,
    /// Whether the node has no price, in which case its dollar amounts are meaningless.
    pub unpriced: bool,
    /// Distinct questions that got an answer.
    pub rows_asked: usize,
    /// Rows that reused a stored answer. `saved_usd` is what they would have cost.
    pub rows_reused: usize,
    pub saved_usd: f64,
    /// The share of `cost_usd` that the answers to `rows_asked` account for.
    #[serde(skip)]
    pub answers_usd: f64,
    /// The worst-case cost of the requests in flight. It is stored as spent, so that it still
    /// counts if the process is killed.
    #[serde(skip)]
    pub in_flight_usd: f64,
}

impl Spend {
    /// The estimate for `factor` times as many rows.
    pub(crate) fn times(self, factor: f64) -> Self {
        let scaled = |count: usize| (count as f64 * factor).round() as usize;
        Self {
            requests: scaled(self.requests),
            input_tokens: scaled(self.input_tokens as usize) as u64,
            output_tokens: scaled(self.output_tokens as usize) as u64,
            cost_usd: self.cost_usd * factor,
            rows_asked: scaled(self.rows_asked),
            rows_reused: scaled(self.rows_reused),
            saved_usd: self.saved_usd * factor,
            ..self
        }
    }
}

impl std::ops::Add for Spend {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            requests: self.requests + other.requests,
            input_tokens: self.input_tokens.saturating_add(other.input_tokens),
            output_tokens: self.output_tokens.saturating_add(other.output_tokens),
            cost_usd: self.cost_usd + other.cost_usd,
            unconfirmed_usd: self.unconfirmed_usd + other.unconfirmed_usd,
            unpriced: self.unpriced || other.unpriced,
            rows_asked: self.rows_asked + other.rows_asked,
            rows_reused: self.rows_reused + other.rows_reused,
            saved_usd: self.saved_usd + other.saved_usd,
            answers_usd: self.answers_usd + other.answers_usd,
            in_flight_usd: self.in_flight_usd + other.in_flight_usd,
        }
    }
}

#[derive(Default)]
struct Books {
    /// What was spent, plus what is reserved for requests in flight.
    committed_usd: f64,
    by_node: HashMap<String, Spend>,
    /// Questions that this run paid for but that failed. A retry does not ask them again.
    in_vain: HashSet<Digest>,
    /// The name under which the store keeps this pipeline's spending.
    account: String,
    /// How much of each node's spending has been saved to the store.
    stored_usd: HashMap<String, f64>,
    /// Whether the budget stopped an earlier run. `is_reached` says the same of this run.
    was_reached: bool,
    is_reached: bool,
}

pub struct Meter {
    pub budget_usd: Option<f64>,
    books: Mutex<Books>,
}

/// Money set aside for one request.
#[must_use]
pub struct Reservation(f64);

impl Reservation {
    /// A reservation for money that is already counted, by `reserve` or `Meter::carry_over`.
    pub fn standing(usd: f64) -> Self {
        Self(usd)
    }

    pub fn usd(&self) -> f64 {
        self.0
    }
}

impl Meter {
    pub fn new(budget_usd: Option<f64>) -> Self {
        Self { budget_usd, books: Mutex::default() }
    }

    fn books(&self) -> MutexGuard<'_, Books> {
        self.books.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Reserves a request's worst-case cost, unless that would exceed the budget.
    pub fn reserve(&self, usd: f64) -> Option<Reservation> {
        let mut books = self.books();
        let fits = usd == 0.0
            || self
                .budget_usd
                .is_none_or(|it| !books.was_reached && books.committed_usd + usd <= it);
        fits.then(|| {
            books.committed_usd += usd;
            Reservation(usd)
        })
    }

    /// Counts what was spent since the last finished build. Once a budget has stopped a run, its
    /// remainder stays unspent, even if a smaller request would fit.
    pub(crate) fn open_account(&self, account: String, earlier: &[Spent]) {
        let mut books = self.books();
        books.committed_usd += earlier.iter().map(|it| it.usd).sum::<f64>();
        books.was_reached = earlier.iter().any(|it| it.cap.is_some() && it.cap >= self.budget_usd);
        books.account = account;
    }

    /// The change in the node's spending since the last call, with the account's name.
    pub(crate) fn take_unstored(&self, node: &str) -> Option<(String, Spent)> {
        let (spend, mut books) = (self.of(node), self.books());
        let total = spend.cost_usd + spend.unconfirmed_usd + spend.in_flight_usd;
        let usd = total - books.stored_usd.insert(node.into(), total).unwrap_or_default();
        (usd != 0.0).then(|| (books.account.clone(), Spent { node: node.into(), usd, cap: None }))
    }

    pub fn note_reached(&self) {
        self.books().is_reached = true;
    }

    /// The budget, if a request was refused for exceeding it.
    pub(crate) fn reached(&self) -> Option<f64> {
        self.budget_usd.filter(|_| self.books().is_reached)
    }

    /// Counts what an earlier run reserved for batch jobs that are still open.
    pub fn carry_over(&self, usd: f64) {
        self.books().committed_usd += usd;
    }

    /// Frees the money of a request that was never made.
    pub fn release(&self, reserved: Reservation) {
        self.books().committed_usd -= reserved.0;
    }

    /// Replaces a reservation with the request's actual cost. If the cost is unknown, the reserved
    /// amount stays counted.
    pub fn settle(&self, node: &str, reserved: Reservation, cost_usd: Option<f64>) {
        self.books().committed_usd += cost_usd.map_or(0.0, |cost| cost - reserved.0);
        self.note(node, |spend| {
            spend.requests += 1;
            match cost_usd {
                Some(cost) => spend.cost_usd += cost,
                None => spend.unconfirmed_usd += reserved.0,
            }
        });
    }

    pub fn note(&self, node: &str, change: impl FnOnce(&mut Spend)) {
        change(self.books().by_node.entry(node.into()).or_default());
    }

    pub fn note_in_vain(&self, question: Digest) {
        self.books().in_vain.insert(question);
    }

    pub fn was_in_vain(&self, question: &Digest) -> bool {
        self.books().in_vain.contains(question)
    }

    pub fn of(&self, node: &str) -> Spend {
        self.books().by_node.get(node).copied().unwrap_or_default()
    }

    pub fn committed_usd(&self) -> f64 {
        self.books().committed_usd.max(0.0)
    }
}

/// Formats dollars with enough digits that a small amount does not show as zero.
pub fn dollars(usd: f64) -> String {
    let digits = if (1e-9..1.0).contains(&usd) { (-usd.log10()).ceil() as usize + 1 } else { 2 };
    format!("${usd:.digits$}")
}
