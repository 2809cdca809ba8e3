//! How long to rest between attempts.

use std::time::Duration;

use super::attempt::Attempt;
use super::check::TrackedCheck;
use super::fit::Room;
use super::round::Round;
use crate::engine::Time;
use crate::engine::clock::earliest;
use crate::engine::run::{Pause, Run};
use crate::model::{Again, Event};
use crate::schedule::{Feedback, SHORTEST_DELAY};

/// The last attempt is planned this much before `--retry-for` ends, since a real timer fires a little late.
const TIMER_SLACK: Duration = Duration::from_millis(50);

#[derive(Clone, Copy)]
pub(super) enum Rest {
    /// It is `fitted` if it was shortened so that the attempt would fit in before the deadline.
    UntilAttempt {
        pause: Pause,
        latest: Option<Time>,
        fitted: bool,
    },
    /// Under `--share` this follows the delay. At the `latest` the attempt begins out of turn.
    UntilTurn { latest: Option<Time>, fitted: bool },
    /// No other attempt fits. A timeout is never reported early, and a look may yet end the wait.
    UntilDeadline,
    /// `--retry-for` allows no other attempt. No look is made, and the run ends once no answer is missing.
    GivingUp,
}

impl Rest {
    pub fn next_attempt(self) -> Option<Time> {
        match self {
            Self::UntilAttempt { pause, .. } => Some(pause.until),
            Self::UntilTurn { .. } | Self::UntilDeadline | Self::GivingUp => None,
        }
    }
}

/// A delay that has been chosen, and that begins when the hook has ended.
#[derive(Clone, Copy)]
pub(super) struct PendingRest {
    pub length: Duration,
    /// What servers have asked for with `Retry-After`.
    retry_after: Duration,
    /// The next attempt must begin by then, however long the hook takes.
    latest: Option<Time>,
    fitted: bool,
}

/// What follows an attempt that has failed.
pub(super) enum AfterFailure {
    Retry(PendingRest),
    /// No other attempt fits, so no hook runs either.
    LastRest(Rest),
}

impl PendingRest {
    /// Chooses and announces the delay after the failed `attempt`: the schedule's, lengthened for
    /// `Retry-After` and shortened for `--retry-for` and the deadline.
    pub fn after(
        attempt: Attempt,
        progress: bool,
        round: &Round,
        checks: &[TrackedCheck],
        run: &mut Run,
    ) -> AfterFailure {
        let now = run.clock.now();
        // Under --any a round may end before a slow server has answered, so its own time counts too.
        let tries = checks.iter().filter_map(TrackedCheck::last);
        let slowest = tries
            .map(|last| last.ended - last.began)
            .fold(round.took, Duration::max);
        let feedback = Feedback {
            work: progress.into(),
            error: false,
            elapsed: now,
            took: slowest,
        };
        let scheduled = run.schedule.next(feedback).drawn;
        let retry_after = decisive_retry_after(attempt, checks, run);
        let last_start = run.retries_end().map(|end| end - TIMER_SLACK.min(end / 10));
        let longest = last_start.map_or(Duration::MAX, |start| start.saturating_sub(now));
        if longest < retry_after.max(SHORTEST_DELAY) {
            return AfterFailure::LastRest(Rest::GivingUp);
        }
        let wanted = scheduled.min(longest);
        let took = (!checks.iter().all(TrackedCheck::is_free)).then_some(round.took);
        let rest = match Room::before_deadline(took, retry_after, run) {
            None => Some(Self {
                length: wanted.max(retry_after),
                retry_after,
                latest: last_start,
                fitted: false,
            }),
            Some(room) => {
                let was_fitted = attempt.was_fitted();
                Room { was_fitted, ..room }.fit(wanted).map(|fit| Self {
                    length: fit.after,
                    retry_after,
                    latest: earliest([Some(now + room.left - fit.reserve), last_start]),
                    fitted: fit.fitted,
                })
            }
        };
        run.tell(Event::AttemptFailed {
            number: run.record.attempts,
            scheduled,
            next: rest.map(|rest| rest.length),
        });
        rest.map_or(
            AfterFailure::LastRest(Rest::UntilDeadline),
            AfterFailure::Retry,
        )
    }

    pub fn begin(self, run: &Run) -> Rest {
        Rest::UntilAttempt {
            pause: run.pause(self.length, self.retry_after, self.latest),
            latest: self.latest,
            fitted: self.fitted,
        }
    }
}

/// How long `Retry-After` keeps another attempt from being of use. One that came during `attempt`
/// counts in full, so that messages show the server's own figure.
pub(super) fn decisive_retry_after(
    attempt: Attempt,
    checks: &[TrackedCheck],
    run: &Run,
) -> Duration {
    let each = checks.iter().map(|check| {
        let left = check.retry_after(run.clock.now());
        match check.last().map(|last| last.again) {
            Some(Again::After(whole))
                if !left.is_zero() && check.has_answered_since(attempt.began) =>
            {
                whole
            }
            _ => left,
        }
    });
    let decisive = if run.policy.are_checks_independent() {
        each.min()
    } else {
        each.max()
    };
    decisive.unwrap_or_default()
}
