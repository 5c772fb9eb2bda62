//! Money: what each node spent, and the cap on all that is spent until a build finishes.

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
    /// The worst case of the requests whose cost was never reported.
    pub unconfirmed_usd: f64,
    /// Whether the node has no price, so that its sums of money mean nothing.
    pub unpriced: bool,
    /// Distinct questions that got an answer.
    pub rows_asked: usize,
    /// Rows that took an answer which was already there, and what those would have cost.
    pub rows_reused: usize,
    pub saved_usd: f64,
    /// The share of `cost_usd` that the answers to `rows_asked` account for.
    #[serde(skip)]
    pub answers_usd: f64,
    /// The worst case of the requests in flight. The store counts it, so that a kill cannot hide them.
    #[serde(skip)]
    pub in_flight_usd: f64,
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
    /// What was spent, or may yet be by the requests in flight.
    committed_usd: f64,
    by_node: HashMap<String, Spend>,
    /// The questions that this run paid for and got a failure, which a retry does not ask once more.
    in_vain: HashSet<Digest>,
    /// The name under which the store keeps this pipeline's spending.
    account: String,
    /// How much of each node's spending the store has.
    stored_usd: HashMap<String, f64>,
    /// Whether this budget has stopped a run already, or stops this one.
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
    /// One that was made earlier, or that `Meter::carry_over` has counted.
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

    /// Sets a request's worst case aside, unless that would pass the budget.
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

    /// Counts what was spent since the last finished build. What is left of a budget that stopped a
    /// run stays unspent, though a smaller request might fit.
    pub(crate) fn open_account(&self, account: String, earlier: &[Spent]) {
        let mut books = self.books();
        books.committed_usd += earlier.iter().map(|it| it.usd).sum::<f64>();
        books.was_reached = earlier.iter().any(|it| it.cap.is_some() && it.cap >= self.budget_usd);
        books.account = account;
    }

    /// How much the node's spending has changed since this was last asked.
    pub(crate) fn take_unstored(&self, node: &str) -> Option<(String, Spent)> {
        let (spend, mut books) = (self.of(node), self.books());
        let total = spend.cost_usd + spend.unconfirmed_usd + spend.in_flight_usd;
        let usd = total - books.stored_usd.insert(node.into(), total).unwrap_or_default();
        (usd != 0.0).then(|| (books.account.clone(), Spent { node: node.into(), usd, cap: None }))
    }

    pub fn note_reached(&self) {
        self.books().is_reached = true;
    }

    /// The budget, if a request did not fit it.
    pub(crate) fn reached(&self) -> Option<f64> {
        self.budget_usd.filter(|_| self.books().is_reached)
    }

    /// Counts what an earlier run set aside for work that has not ended.
    pub fn carry_over(&self, usd: f64) {
        self.books().committed_usd += usd;
    }

    /// Frees the money of a request that was never made.
    pub fn release(&self, reserved: Reservation) {
        self.books().committed_usd -= reserved.0;
    }

    /// Books a request at its cost. If that is unknown, it keeps its reservation.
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

/// Dollars, with enough digits that a small sum does not read as nothing.
pub fn dollars(usd: f64) -> String {
    let digits = if (1e-9..1.0).contains(&usd) { (-usd.log10()).ceil() as usize + 1 } else { 2 };
    format!("${usd:.digits$}")
}
