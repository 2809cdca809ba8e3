//! `--backpressure`: a slow answer is the sign of a crowd, and asks for a long delay.
//!
//! An answer takes about as long as the server needs for all the probes that are queued before it.
//! If each waiter rests several times that long, probes take a small share of the server's time,
//! however many waiters there are.

use std::time::Duration;

const DELAY_PER_ANSWER_TIME: u32 = 6;
/// One quick answer may be luck with the queue, so a slow one is heeded for this many delays.
const ATTEMPTS_REMEMBERED: usize = 3;

#[derive(Clone)]
pub(super) struct Backpressure {
    limit: Duration,
    /// How long the latest attempts took, newest first.
    recent: [Duration; ATTEMPTS_REMEMBERED],
}

impl Backpressure {
    /// It never asks for more than `limit`.
    pub(super) fn new(limit: Duration) -> Self {
        Self {
            limit,
            recent: Default::default(),
        }
    }

    /// The least delay after an attempt that `took` this long.
    pub(super) fn least_delay(&mut self, took: Duration) -> Duration {
        self.recent.rotate_right(1);
        self.recent[0] = took;
        let slowest = self.recent.into_iter().fold(took, Duration::max);
        slowest
            .saturating_mul(DELAY_PER_ANSWER_TIME)
            .min(self.limit)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn least_delays<const N: usize>(limit: u64, attempts: [u64; N]) -> [u64; N] {
        let mut pressure = Backpressure::new(Duration::from_secs(limit));
        attempts.map(|took| pressure.least_delay(Duration::from_secs(took)).as_secs())
    }

    #[test]
    fn a_slow_answer_is_heeded_for_three_delays() {
        assert_eq!(
            least_delays(100, [1, 5, 2, 0, 0, 0]),
            [6, 30, 30, 30, 12, 0]
        );
    }

    #[test]
    fn it_asks_for_no_more_than_its_limit() {
        assert_eq!(least_delays(15, [2, 3, u64::MAX]), [12, 15, 15]);
    }
}
