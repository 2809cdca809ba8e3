//! `--adapt rate`: a delay that is calculated from the pace at which work arrives.
//!
//! With items T apart and a delay D, each item costs T / D polls and waits D / 2. Over a load whose
//! pace varies, polls × waiting is least when D goes with the square root of T.

use std::time::Duration;

use super::{Bounds, Feedback, scale};

/// The estimate rests on about this many of the latest items. More would be slow to follow a change.
const ITEMS_REMEMBERED: f64 = 4.0;
/// A time without work of more than this many usual gaps is a pause between bursts, and says little
/// about the pace within the next burst.
const GAPS_THAT_MAKE_A_PAUSE: f64 = 8.0;
/// A pause still counts as this many gaps, so that the estimate follows a load that has slowed for good.
const GAPS_FOR_A_PAUSE: f64 = 2.0;

#[derive(Clone)]
pub(super) struct Rate {
    /// `--delay`: the delay when items are that far apart.
    base: Duration,
    /// This many items have lately arrived in `span`.
    items: f64,
    span: Duration,
    /// When the last round that found work ended.
    last_work: Duration,
    last_round: Duration,
    last_delay: Duration,
}

impl Rate {
    /// Until work shows otherwise, items are taken to be `base` apart.
    pub(super) fn new(base: Duration) -> Self {
        Self {
            base,
            items: 1.0,
            span: base,
            last_work: Duration::ZERO,
            last_round: Duration::ZERO,
            last_delay: base,
        }
    }

    pub(super) fn next(&mut self, round: Feedback, bounds: Bounds) -> Duration {
        if round.work > 0 {
            self.add_work(round);
        }
        self.last_round = round.elapsed;

        // The longer nothing comes, the further apart the items must be.
        let idle = round.elapsed.saturating_sub(self.last_work);
        let gap = self.span.saturating_add(idle).as_secs_f64() / self.items;
        let mut delay = scale(self.base, libm::sqrt(gap / self.base.as_secs_f64()));
        if round.error {
            delay = delay.max(self.last_delay.saturating_mul(2));
        }
        self.last_delay = bounds.clamp(delay);
        self.last_delay
    }

    fn add_work(&mut self, round: Feedback) {
        let usual_gap = scale(self.span, 1.0 / self.items);
        let mut idle = self.last_round.saturating_sub(self.last_work);
        if idle > scale(usual_gap, GAPS_THAT_MAKE_A_PAUSE) {
            idle = scale(usual_gap, GAPS_FOR_A_PAUSE);
        }
        let since_last_round = round.elapsed.saturating_sub(self.last_round);
        self.span = self.span.saturating_add(idle + since_last_round);
        self.items += round.work as f64;
        self.last_work = round.elapsed;

        if self.items > ITEMS_REMEMBERED {
            self.span = scale(self.span, ITEMS_REMEMBERED / self.items);
            self.items = ITEMS_REMEMBERED;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const fn ms(millis: u64) -> Duration {
        Duration::from_millis(millis)
    }

    /// A worker with a `--delay` of 100ms, whose rounds end when the test says.
    struct Worker {
        rate: Rate,
        elapsed: Duration,
    }

    impl Worker {
        fn new() -> Self {
            Self {
                rate: Rate::new(ms(100)),
                elapsed: Duration::ZERO,
            }
        }

        /// The delay in ms after a round that ends `after` the one before.
        fn round(&mut self, after: Duration, work: u64, error: bool) -> f64 {
            self.elapsed += after;
            let round = Feedback {
                work,
                error,
                elapsed: self.elapsed,
                ..Feedback::default()
            };
            let bounds = Bounds {
                min: ms(1),
                max: Duration::from_secs(3600),
            };
            (self.rate.next(round, bounds).as_secs_f64() * 1000.0).round()
        }

        /// The delay after 100 like rounds.
        fn settle(&mut self, after: Duration, work: u64) -> f64 {
            let delays = (0..100).map(|_| self.round(after, work, false));
            delays.fold(0.0, |_, delay| delay)
        }
    }

    #[test]
    fn the_delay_is_the_root_of_the_base_times_the_gap() {
        assert_eq!(Worker::new().settle(ms(10_000), 1), 1000.0);
        assert_eq!(Worker::new().settle(ms(100), 100), 10.0);
    }

    #[test]
    fn time_without_work_lengthens_the_delay() {
        let mut worker = Worker::new();
        worker.settle(ms(100), 1);
        // Four items in 0.4 s and then none for 39.6 s are 10 s apart.
        assert_eq!(worker.round(ms(39_600), 0, false), 1000.0);
    }

    #[test]
    fn the_first_item_after_a_pause_brings_back_the_pace_before_it() {
        let mut worker = Worker::new();
        worker.settle(ms(100), 1);
        worker.round(ms(3_600_000), 0, false);
        assert!(worker.round(ms(100), 1, false) < 125.0);
    }

    #[test]
    fn it_follows_a_load_that_has_slowed_for_good() {
        let mut worker = Worker::new();
        worker.settle(ms(100), 1);
        let slow_items = (0..50).map(|_| {
            worker.round(ms(9_900), 0, false);
            worker.round(ms(100), 1, false)
        });
        assert_eq!(slow_items.fold(0.0, |_, delay| delay), 1000.0);
    }

    #[test]
    fn each_error_at_least_doubles_the_delay_whatever_work_was_done() {
        let mut worker = Worker::new();
        worker.settle(ms(100), 1);
        let delays = [(); 3].map(|()| worker.round(ms(100), 50, true));
        assert_eq!(delays, [200.0, 400.0, 800.0]);
    }
}
