//! The shared retry policy for transient failures: exponential backoff with jitter.

use std::time::{Duration, Instant};

use backon::{BackoffBuilder, ExponentialBuilder};

use crate::error::Result;

const FIRST_WAIT: Duration = Duration::from_millis(500);
const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// The backoff state of one call that may be retried.
pub struct Retries {
    waits: backon::ExponentialBackoff,
}

impl Retries {
    /// For a call that is tried at most `tries` times in all.
    pub fn new(tries: usize) -> Self {
        Self::starting_at(FIRST_WAIT, tries)
    }

    /// Like `new`, with a custom first wait. The wait doubles each time, up to 60 times the first.
    pub fn starting_at(first_wait: Duration, tries: usize) -> Self {
        let policy =
            ExponentialBuilder::new().with_min_delay(first_wait).with_max_delay(first_wait * 60);
        Self { waits: policy.with_max_times(tries.saturating_sub(1)).with_jitter().build() }
    }

    /// The wait before the next try, or `None` if no try is left. A delay that the server asked for
    /// replaces the backoff.
    pub fn next_wait(&mut self, asked: Option<Duration>) -> Option<Duration> {
        self.waits.next().map(|backoff| asked.map_or(backoff, with_jitter))
    }

    /// Sleeps until the next try, and returns whether there is one. See `sleep` for `stop`.
    pub fn wait(&mut self, stop: impl Fn() -> Result<()>) -> Result<bool> {
        self.next_wait(None).map_or(Ok(false), |wait| sleep(wait, stop).map(|()| true))
    }
}

/// Jitter is only ever added, so a retry never comes sooner than the server asked.
fn with_jitter(asked: Duration) -> Duration {
    asked.saturating_add((asked.min(LONGEST_WAIT) / 10 + FIRST_WAIT / 10).mul_f64(fastrand::f64()))
}

/// The wait after a failure, for a caller that counts its own tries and does not sleep.
pub fn wait_after(earlier_tries: u32, asked: Option<Duration>) -> Duration {
    let backoff = Retries::new(usize::MAX).waits.nth(earlier_tries.min(16) as usize);
    asked.map(with_jitter).or(backoff).unwrap_or(LONGEST_WAIT)
}

/// An endless sequence of polling intervals that grow from a second to a minute.
pub fn polling_waits() -> impl Iterator<Item = Duration> {
    let policy = ExponentialBuilder::new().with_factor(1.3).with_max_delay(Duration::from_secs(60));
    policy.with_min_delay(Duration::from_secs(1)).without_max_times().build()
}

/// Sleeps in short steps, calling `stop` before each. Returns early if `stop` gives an error.
pub fn sleep(length: Duration, stop: impl Fn() -> Result<()>) -> Result<()> {
    let start = Instant::now();
    while let Some(left) = length.checked_sub(start.elapsed()) {
        stop()?;
        std::thread::sleep(left.min(Duration::from_millis(50)));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::Error;

    #[test]
    fn waits_grow_differ_and_never_undercut_the_server() {
        let waits = Vec::from_iter((0..100).map(|_| wait_after(0, Some(Duration::from_secs(2)))));
        assert!(waits.iter().all(|it| (2.0..2.3).contains(&it.as_secs_f64())));
        assert!(waits.iter().any(|it| *it != waits[0]));
        assert!(wait_after(0, None) < wait_after(2, None));
        assert_eq!(wait_after(0, Some(Duration::MAX)), Duration::MAX);
        assert!((LONGEST_WAIT..=LONGEST_WAIT * 2).contains(&wait_after(99, None)));
    }

    #[test]
    fn three_tries_have_two_waits_and_a_stop_ends_one() {
        let mut retries = Retries::new(3);
        assert_eq!(std::iter::from_fn(|| retries.next_wait(None)).count(), 2);
        assert!(Retries::new(2).wait(|| Err(Error::interrupted())).is_err());
    }
}
