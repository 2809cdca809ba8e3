//! `--stable`: checks that pass must go on doing so, with no change to their files.
//!
//! Only a try that begins after the whole time has gone by proves stability. A failure, a changed
//! file, or an event that shows a path coming or going starts the time again.

use std::time::Duration;

use super::check::{Check, Streak};
use super::{Attempt, Phase, Wait};
use crate::engine::Time;
use crate::engine::run::Run;
use crate::model::{Event, Need, Reason};

#[derive(Clone, Copy)]
pub(super) struct Hold {
    stable: Duration,
    /// When to confirm with another round, unless the time is up sooner.
    confirm_at: Time,
}

/// Whether `check` passes and, under `--stable`, has been seen to for long enough.
pub(super) fn is_proven_alone(check: &Check, run: &Run) -> bool {
    match (check.streak, run.policy.stable) {
        (Some(streak), Some(stable)) => was_tried_from(check, streak.since + stable),
        (streak, _) => streak.is_some(),
    }
}

fn was_tried_from(check: &Check, moment: Time) -> bool {
    check.last.is_some_and(|last| last.began >= moment)
}

impl Wait {
    /// The streak that decides when the time is up. `None` if too few checks pass.
    fn deciding_streak(&self, run: &Run) -> Option<Streak> {
        let streaks = self.checks.iter().filter_map(|check| check.streak);
        match run.policy.need {
            Need::Any => streaks.min_by_key(|streak| streak.since),
            Need::All if self.checks.iter().all(Check::passes) => {
                streaks.max_by_key(|streak| streak.since)
            }
            Need::All => None,
        }
    }

    pub(super) fn is_proven(&self, stable: Duration, run: &Run) -> bool {
        let mut checks = self.checks.iter();
        match (run.policy.need, self.deciding_streak(run)) {
            (_, None) => false,
            (Need::Any, _) => checks.any(|check| is_proven_alone(check, run)),
            (Need::All, Some(streak)) => {
                checks.all(|check| was_tried_from(check, streak.since + stable))
            }
        }
    }

    pub(super) fn begin_hold(&self, attempt: Attempt, stable: Duration, run: &mut Run) -> Phase {
        run.tell(Event::Holding { stable });
        let every = run.schedule.spec().delay.max(stable / 10);
        let confirm_at = run.clock.now() + every;
        let held_since = attempt.held_since.or(Some(run.clock.now()));
        Phase::Holding(
            Attempt {
                held_since,
                ..attempt
            },
            Hold { stable, confirm_at },
        )
    }

    /// `None` while the hold goes on.
    pub(super) fn hold(&mut self, attempt: Attempt, hold: Hold, run: &mut Run) -> Option<Phase> {
        if let Some(streak) = self.deciding_streak(run) {
            // A change only starts the time again. But then -n would not bound a wait for a file
            // that never settles, so with -n it fails the attempt.
            let has_restarted = streak.after_change && attempt.held_since < Some(streak.since);
            let change_fails_attempt = has_restarted && run.policy.limits.attempts.is_some();
            // A writer that has died leaves a stable file too, so that proves nothing.
            if !change_fails_attempt && run.ended_process.is_none() {
                let due = self.time_is_up_at(streak, hold, run).min(hold.confirm_at);
                if run.deadline().is_none_or(|deadline| due <= deadline) && run.clock.reached(due) {
                    self.open_round(run.clock.now(), run);
                    return Some(Phase::Trying(attempt));
                }
                if !run.is_past_deadline() {
                    return None;
                }
            }
            self.fail_unproven(run);
        }
        // With too few checks passing, the last round has failed after all. It may still have to
        // wait for a check that is under way, so the others go on meanwhile.
        (0..self.checks.len()).for_each(|id| self.plan_repeat(id, run));
        Some(Phase::Trying(attempt))
    }

    /// When a try would prove stability.
    fn time_is_up_at(&self, streak: Streak, hold: Hold, run: &Run) -> Time {
        if run.policy.need == Need::All {
            return streak.since + hold.stable;
        }
        // A check that is being tried cannot be asked again, and must not make the rounds spin.
        let idle = self.checks.iter().filter(|check| check.activity.is_idle());
        let since = idle.filter_map(|check| Some(check.streak?.since)).min();
        since.map_or(hold.confirm_at, |since| since + hold.stable)
    }

    /// Gives a reason to the checks that pass, but have not proved stable together.
    pub(super) fn fail_unproven(&mut self, run: &Run) {
        let (Some(stable), Some(deciding)) = (run.policy.stable, self.deciding_streak(run)) else {
            return;
        };
        // The streak that decides is always among them, since otherwise the wait had succeeded.
        let is_unproven = |check: &Check| {
            check.streak.is_some_and(|streak| {
                streak == deciding || !was_tried_from(check, streak.since + stable)
            })
        };
        for check in self.checks.iter_mut().filter(|check| is_unproven(check)) {
            check.fail(Reason::NotStable);
        }
    }
}
