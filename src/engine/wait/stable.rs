//! `--stable`: checks that pass must go on doing so, with no change to their files.
//!
//! Only a try that begins after the whole time has gone by proves stability. A failure, a changed
//! file, or an event that shows a path coming or going starts the time again.

use std::time::Duration;

use super::attempt::Attempt;
use super::check::{Streak, TrackedCheck};
use crate::engine::Time;
use crate::engine::run::Run;
use crate::model::{Event, Need, Reason};

/// The time between a round that has passed and the one that is to confirm it.
#[derive(Clone, Copy)]
pub(super) struct Hold {
    pub attempt: Attempt,
    stable: Duration,
    /// When to confirm, unless the time is up sooner.
    confirm_at: Time,
}

pub(super) enum HoldEnd {
    TimeToConfirm,
    /// Too few checks pass, or they can no longer prove stable within this attempt.
    Failed,
}

impl Hold {
    pub fn begin(mut attempt: Attempt, stable: Duration, run: &mut Run) -> Self {
        run.tell(Event::Holding { stable });
        let now = run.clock.now();
        attempt.held_since.get_or_insert(now);
        let confirm_at = now + run.schedule.spec().delay.max(stable / 10);
        Self {
            attempt,
            stable,
            confirm_at,
        }
    }

    /// `None` while the hold goes on.
    pub fn end(self, checks: &[TrackedCheck], run: &Run) -> Option<HoldEnd> {
        let Some(streak) = deciding_streak(checks, run) else {
            return Some(HoldEnd::Failed);
        };
        // A change only starts the time again. But then -n would not bound a wait for a file
        // that never settles, so with -n it fails the attempt. It does so too after --retry-for.
        let has_restarted = streak.after_change && self.attempt.held_since < Some(streak.since);
        let change_fails_attempt =
            has_restarted && (run.policy.limits.attempts.is_some() || run.have_retries_ended());
        // A writer that has died leaves a stable file too, so that proves nothing.
        if change_fails_attempt || run.ended_process.is_some() {
            return Some(HoldEnd::Failed);
        }
        // A check that is being tried cannot be asked again, and must not make the rounds spin.
        let idle = checks.iter().filter(|check| check.activity().is_idle());
        let since = match run.policy.need {
            Need::All => Some(streak.since),
            Need::Any => idle.filter_map(|check| Some(check.streak()?.since)).min(),
        };
        let due = since.map_or(self.confirm_at, |since| {
            self.confirm_at.min(since + self.stable)
        });
        if run.deadline().is_none_or(|deadline| due <= deadline) && run.clock.reached(due) {
            return Some(HoldEnd::TimeToConfirm);
        }
        run.is_past_deadline().then_some(HoldEnd::Failed)
    }
}

/// Whether `check` passes and, under `--stable`, has been seen to for long enough.
pub(super) fn is_proven_alone(check: &TrackedCheck, run: &Run) -> bool {
    match (check.streak(), run.policy.stable) {
        (Some(streak), Some(stable)) => was_tried_from(check, streak.since + stable),
        (streak, _) => streak.is_some(),
    }
}

pub(super) fn is_proven(checks: &[TrackedCheck], stable: Duration, run: &Run) -> bool {
    deciding_streak(checks, run).is_some_and(|streak| match run.policy.need {
        Need::Any => checks.iter().any(|check| is_proven_alone(check, run)),
        Need::All => checks
            .iter()
            .all(|check| was_tried_from(check, streak.since + stable)),
    })
}

/// Gives a reason to the checks that pass, but have not proved stable together.
pub(super) fn fail_unproven(checks: &mut [TrackedCheck], run: &Run) {
    let Some(deciding) = run.policy.stable.and(deciding_streak(checks, run)) else {
        return;
    };
    // The streak that decides is always among them, since otherwise the wait had succeeded.
    for check in checks.iter_mut().filter(|check| check.passes()) {
        if check.streak() == Some(deciding) || !is_proven_alone(check, run) {
            check.fail(Reason::NotStable);
        }
    }
}

fn was_tried_from(check: &TrackedCheck, moment: Time) -> bool {
    check.last().is_some_and(|last| last.began >= moment)
}

/// The streak that decides when the time is up. `None` if too few checks pass.
fn deciding_streak(checks: &[TrackedCheck], run: &Run) -> Option<Streak> {
    let streaks = checks.iter().filter_map(TrackedCheck::streak);
    match run.policy.need {
        Need::Any => streaks.min_by_key(|streak| streak.since),
        Need::All if checks.iter().all(TrackedCheck::passes) => {
            streaks.max_by_key(|streak| streak.since)
        }
        Need::All => None,
    }
}
