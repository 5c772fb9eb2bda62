//! What the nodes of a run that ask the same model share: its `concurrency`, and its pace.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use super::pace::Pace;
use crate::settings::Model;
use oraclebuild_core::error::Result;
use oraclebuild_engine::Cx;

/// One node's view. Each request in flight holds a slot, and dropping this frees the node's slots.
pub struct Traffic {
    pace: Arc<Mutex<Pace>>,
    slots_of_all: Arc<AtomicUsize>,
    own_slots: usize,
    /// The replies from the server, for any of its models, since one rate limit may cover several.
    replies: Arc<AtomicUsize>,
}

impl Traffic {
    pub fn of(model: &Model, cx: &Cx) -> Result<Self> {
        let (server, counter) =
            (&model.endpoint.name, |name: String| cx.shared(&name, || Ok(AtomicUsize::new(0))));
        let name = format!("{} at {server}", model.name());
        let pace = || Ok(Mutex::new(Pace::new(model.concurrency, Instant::now())));
        Ok(Self {
            pace: cx.shared(&format!("the pace of {name}"), pace)?,
            slots_of_all: counter(format!("requests to {name}"))?,
            own_slots: 0,
            replies: counter(format!("replies from {server}"))?,
        })
    }

    pub fn pace(&self) -> MutexGuard<'_, Pace> {
        self.pace.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn replied(&self) {
        self.replies.fetch_add(1, SeqCst);
        self.pace().replied(Instant::now());
    }

    pub fn replies(&self) -> usize {
        self.replies.load(SeqCst)
    }

    /// Tries to hold exactly `count` slots, while all nodes together hold at most `limit`.
    pub fn hold(&mut self, count: usize, limit: usize) -> bool {
        let total = |taken: usize| Some(taken - self.own_slots + count).filter(|it| *it <= limit);
        let is_held = self.slots_of_all.fetch_update(SeqCst, SeqCst, total).is_ok();
        if is_held {
            self.own_slots = count;
        }
        is_held
    }

    pub fn release_to(&mut self, count: usize) {
        self.hold(count.min(self.own_slots), usize::MAX);
    }
}

impl Drop for Traffic {
    fn drop(&mut self) {
        self.release_to(0);
    }
}
