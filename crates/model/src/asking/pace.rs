//! Rate control: how many requests may be in flight, and how long to pause after throttling.

use std::time::{Duration, Instant};

/// The first request is sent alone for this long, so that a bad key or setting costs one request.
const HEAD_START: Duration = Duration::from_secs(1);

pub struct Pace {
    most: usize,
    window: f64,
    head_start_ends: Instant,
    last_cut: Instant,
    paused_until: Instant,
}

impl Pace {
    pub fn new(most: usize, now: Instant) -> Self {
        Self {
            most,
            window: most as f64,
            head_start_ends: now + HEAD_START,
            last_cut: now,
            paused_until: now,
        }
    }

    pub fn window(&self, now: Instant) -> usize {
        match () {
            _ if now < self.paused_until => 0,
            _ if now < self.head_start_ends => 1,
            _ => self.window as usize,
        }
    }

    /// Widens the window by one request for every full window of replies.
    pub fn replied(&mut self, now: Instant) {
        self.head_start_ends = now;
        self.window = (self.window + 1.0 / self.window).min(self.most as f64);
    }

    /// Halves the window, but only once for all the requests sent before the last cut. The server's
    /// `delay` pauses every request, not only the throttled one.
    pub fn throttled(&mut self, sent: Instant, delay: Option<Duration>, now: Instant) {
        if sent >= self.last_cut {
            (self.window, self.last_cut) = ((self.window / 2.0).max(1.0), now);
        }
        self.paused_until = self.paused_until.max(now + delay.unwrap_or_default());
    }

    pub fn pause_left(&self, now: Instant) -> Option<Duration> {
        self.paused_until.checked_duration_since(now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_of_throttling_halves_the_window_once_and_replies_widen_it_again() {
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        let mut pace = Pace::new(16, start);
        assert_eq!((pace.window(start), pace.window(at(1))), (1, 16));
        (0..16).for_each(|_| pace.throttled(at(1), Some(Duration::from_secs(3)), at(2)));
        assert_eq!((pace.window(at(4)), pace.window(at(5))), (0, 8));
        (0..120).for_each(|_| pace.replied(at(6)));
        assert_eq!(pace.window(at(6)), 16);
    }
}
