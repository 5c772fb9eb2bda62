//! Keeps the requests in flight to one model within its `concurrency`, across all nodes of a run.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use crate::settings::Model;
use oraclebuild_core::error::Result;
use oraclebuild_engine::Cx;

/// The slots that one node holds. They are released when it is dropped.
pub struct Slots {
    taken_by_all: Arc<AtomicUsize>,
    own: usize,
}

impl Slots {
    pub fn of(model: &Model, cx: &Cx) -> Result<Self> {
        let name = format!("requests to {} at {}", model.name(), model.endpoint.name);
        Ok(Self { taken_by_all: cx.shared(&name, || Ok(AtomicUsize::new(0)))?, own: 0 })
    }

    /// Tries to hold exactly `count` slots, while all nodes together hold at most `limit`.
    pub fn hold(&mut self, count: usize, limit: usize) -> bool {
        let total = |taken: usize| Some(taken - self.own + count).filter(|it| *it <= limit);
        let is_held = self.taken_by_all.fetch_update(SeqCst, SeqCst, total).is_ok();
        if is_held {
            self.own = count;
        }
        is_held
    }

    pub fn release_to(&mut self, count: usize) {
        self.hold(count.min(self.own), usize::MAX);
    }
}

impl Drop for Slots {
    fn drop(&mut self) {
        self.release_to(0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_nodes_share_one_limit() {
        let taken = Arc::new(AtomicUsize::new(0));
        let [mut one, mut other] = [(); 2].map(|()| Slots { taken_by_all: taken.clone(), own: 0 });
        assert!(one.hold(3, 4) && other.hold(1, 4) && !other.hold(2, 4));
        one.release_to(2);
        assert!(other.hold(2, 4) && !other.hold(4, 4));
        drop(one);
        assert!(other.hold(4, 4));
    }
}
