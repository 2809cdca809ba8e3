//! When the next turn opens. Three things may keep it shut:
//!
//! - The **gap** between starts, which seeks the rate that the resource allows.
//! - The **pause** while nothing succeeds. It follows the schedule, and the first success ends it.
//! - A `Retry-After`.

use std::time::Duration;

use super::{Ask, Report, RunId, SharedTime, Tally};

/// A setback sets the gap to this share of the mean time between successes. At a limit, that time is
/// the resource's own pace. The share is below 1, or failures that come by chance would widen it for ever.
const GAP_PER_INTERVAL: f64 = 0.9;
/// The mean is over about this many successes.
const SUCCESSES_IN_MEAN: u64 = 50;
/// The mean also counts times when no run was there. So a setback widens the gap only by this
/// factor, or to [`FIRST_GAP`].
const MOST_WIDENING: u32 = 4;
const FIRST_GAP: Duration = Duration::from_millis(50);
/// The Nth success in a row takes N times this share off the gap. So the gap lingers near the pace
/// that last failed, and yet is gone within 50 successes once there is no limit.
const NARROWING: f64 = 0.005;
const LEAST_GAP: Duration = Duration::from_millis(1);

/// The run that tries for all gets twice the time of the last failure and this much more to answer.
const ANSWER_SLACK: Duration = Duration::from_millis(250);
/// It may be dead or hung, so it never gets longer than this.
const LONGEST_ANSWER: Duration = Duration::from_secs(5);

/// A herd that starts at one instant would all have asked before the first of them could report.
/// So when this many have started and none has reported, the rest wait a little for one that does.
const MOST_BLIND_STARTS: u64 = 100;
const FIRST_ANSWER: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Pace {
    pub tally: Tally,
    pub successes_in_a_row: u64,
    pub last_success: SharedTime,
    /// The mean time between recent successes.
    pub success_interval: Duration,
    pub gap: Duration,
    pub starts: u64,
    pub last_start: SharedTime,
    /// The last run to start, of those whose failure would count.
    pub last_starter: RunId,
    /// Until when others wait for a report.
    pub awaited_until: SharedTime,
    pub last_setback: SharedTime,
    /// The shortest that any run's schedule gives. `None` until one has asked since the setback.
    pub pause: Option<Duration>,
    /// The end of a `Retry-After`.
    pub held_until: SharedTime,
}

impl Pace {
    pub fn opens_at(&self) -> SharedTime {
        let pause_ends = self.pause.map(|pause| self.last_setback + pause);
        (self.last_start + self.gap)
            .max(pause_ends.unwrap_or_default())
            .max(self.awaited_until)
            .max(self.held_until)
    }

    /// Whether any number of runs may start now.
    pub fn is_free(&self, now: SharedTime) -> bool {
        !self.is_failing() && self.gap.is_zero() && self.opens_at() <= now
    }

    fn is_failing(&self) -> bool {
        self.tally.setbacks_in_a_row > 0
    }

    /// Neither the pause, the gap nor the wait for an answer is longer than the schedule of a run that asks would allow. So
    /// one that has an hour between its attempts holds up no quicker one.
    pub fn heed_schedule(&mut self, delays: &[Duration]) {
        let longest = delays.iter().max().copied().unwrap_or_default();
        self.gap = self.gap.min(longest);
        let setbacks = usize::try_from(self.tally.setbacks_in_a_row).unwrap_or(usize::MAX);
        if let Some(&delay) = delays.iter().take(setbacks).next_back() {
            self.pause = Some(self.pause.map_or(delay, |pause| pause.min(delay)));
            self.awaited_until = self.awaited_until.min(self.answer_is_due());
        }
    }

    /// When the run that last started to try for all is taken for dead or hung.
    fn answer_is_due(&self) -> SharedTime {
        let answer = (self.tally.took * 2 + ANSWER_SLACK).min(LONGEST_ANSWER);
        self.last_start + answer.max(self.pause.unwrap_or_default())
    }

    pub fn start(&mut self, now: SharedTime, run: RunId, ask: &Ask) {
        self.last_start = now;
        self.starts += 1;
        if ask.has_own_trouble {
            return;
        }
        self.last_starter = run;
        if self.is_failing() {
            self.awaited_until = self.answer_is_due();
        } else if self.starts == MOST_BLIND_STARTS && self.tally.successes == 0 {
            self.awaited_until = now + FIRST_ANSWER;
        }
    }

    pub fn report(&mut self, now: SharedTime, run: RunId, report: Report) {
        let retry_after = match report {
            Report::Passed => return self.succeed(now),
            Report::Failed {
                setbacks,
                took,
                retry_after,
            } if setbacks == self.tally.setbacks => {
                self.set_back(now, took);
                retry_after
            }
            Report::Failed { retry_after, .. } | Report::Nothing { retry_after } => retry_after,
        };
        if run == self.last_starter {
            self.awaited_until = SharedTime::ZERO;
        }
        if !retry_after.is_zero() {
            self.tally.retry_after = retry_after;
            self.held_until = self.held_until.max(now + retry_after);
        }
    }

    fn succeed(&mut self, now: SharedTime) {
        if let count @ 1.. = self.tally.successes.min(SUCCESSES_IN_MEAN) as u32 {
            let interval = now.saturating_sub(self.last_success);
            self.success_interval = (self.success_interval * (count - 1) + interval) / count;
        }
        self.last_success = now;
        self.tally.successes += 1;
        self.tally.setbacks_in_a_row = 0;
        self.tally.retry_after = Duration::ZERO;
        self.successes_in_a_row += 1;
        self.pause = None;
        self.awaited_until = SharedTime::ZERO;
        let kept = 1.0 - NARROWING * self.successes_in_a_row as f64;
        self.gap = self.gap.mul_f64(kept.max(0.0));
        if self.gap < LEAST_GAP {
            self.gap = Duration::ZERO;
        }
    }

    /// Only the first setback after a success sets the gap. The others tell of an outage and not
    /// of a rate, and once that is over all may follow at once.
    fn set_back(&mut self, now: SharedTime, took: Duration) {
        if std::mem::take(&mut self.successes_in_a_row) > 0 {
            let widest = FIRST_GAP.max(self.gap * MOST_WIDENING);
            self.gap = widest.min(self.success_interval.mul_f64(GAP_PER_INTERVAL));
        }
        self.tally.setbacks += 1;
        self.tally.setbacks_in_a_row += 1;
        self.tally.took = took;
        self.last_setback = now;
        self.pause = None;
        self.awaited_until = SharedTime::ZERO;
    }
}
