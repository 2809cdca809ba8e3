//! The time between attempts: how long it is, and what ends it.

use std::time::Duration;

use super::check::{Answer, Check, Turn};
use super::fit::Room;
use super::{Attempt, Phase, Wait, Why};
use crate::engine::Time;
use crate::engine::run::{Pause, Run};
use crate::model::{Cost, Event, Need, Outcome, Pid, TIMED_OUT};
use crate::schedule::Feedback;

/// A delay that has been chosen, and that begins when the hook has ended.
#[derive(Clone, Copy)]
pub(super) struct PendingRest {
    length: Duration,
    /// What servers have asked for with `Retry-After`.
    retry_after: Duration,
    /// The next attempt must begin by then, however long the hook takes.
    latest: Option<Time>,
    /// It was shortened for the sake of the deadline.
    fitted: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Rest {
    UntilAttempt {
        pause: Pause,
        fitted: bool,
    },
    /// No other attempt fits. A timeout is never reported early, and a look may yet end the wait.
    UntilDeadline,
}

impl Rest {
    pub(super) fn next_attempt(self) -> Option<Time> {
        match self {
            Self::UntilAttempt { pause, .. } => Some(pause.until),
            Self::UntilDeadline => None,
        }
    }
}

impl PendingRest {
    pub(super) fn begin(self, run: &Run) -> Rest {
        Rest::UntilAttempt {
            pause: run.pause(self.length, self.retry_after, self.latest),
            fitted: self.fitted,
        }
    }
}

impl Wait {
    /// Chooses the delay after the failed `attempt`: the schedule's, lengthened for `Retry-After`
    /// and shortened for the deadline.
    pub(super) fn plan_next(
        &self,
        attempt: Attempt,
        was_fitted: bool,
        progress: bool,
        run: &mut Run,
    ) -> Phase {
        let now = run.clock.now();
        let feedback = Feedback {
            work: progress.into(),
            error: false,
            elapsed: now,
            took: self.slowest_answer(),
        };
        let scheduled = run.schedule.next(feedback).drawn;
        let retry_after = self.decisive_retry_after(attempt, run);
        let delay = match run.deadline() {
            None => Some(PendingRest {
                length: scheduled.max(retry_after),
                retry_after,
                latest: None,
                fitted: false,
            }),
            Some(deadline) => {
                let room = Room {
                    left: deadline - now,
                    took: (!self.asks_only_files()).then_some(self.round.took),
                    retry_after,
                    stable: run.policy.stable,
                    was_fitted,
                };
                room.fit(scheduled).map(|fit| PendingRest {
                    length: fit.after,
                    retry_after,
                    latest: Some(deadline - fit.reserve),
                    fitted: fit.fitted,
                })
            }
        };
        run.tell(Event::AttemptFailed {
            number: run.record.attempts,
            scheduled,
            next: delay.map(|delay| delay.length),
        });
        let Some(delay) = delay else {
            return Phase::Resting(Rest::UntilDeadline);
        };
        run.record.add_delay(delay.length);
        run.start_hook();
        Phase::Hook(delay)
    }

    /// Under `--any` a round may end before a slow server has answered, so its own time counts too.
    fn slowest_answer(&self) -> Duration {
        let answers = self.checks.iter().filter_map(|check| check.last);
        answers
            .map(Answer::took)
            .fold(self.round.took, Duration::max)
    }

    /// How long `Retry-After` keeps another attempt from being of use.
    fn decisive_retry_after(&self, attempt: Attempt, run: &Run) -> Duration {
        let retry_after =
            self.checks
                .iter()
                .map(|check| match check.retry_after(run.clock.now()) {
                    Some((whole, _)) if check.answer_since(attempt.began).is_some() => whole,
                    Some((_, left)) => left,
                    None => Duration::ZERO,
                });
        let decisive = if Self::are_checks_independent(run) {
            retry_after.min()
        } else {
            retry_after.max()
        };
        decisive.unwrap_or_default()
    }

    fn has_cut_off_a_check(&self) -> bool {
        self.checks.iter().any(|check| check.was_cut_off)
    }

    fn asks_only_files(&self) -> bool {
        self.checks.iter().all(|check| check.cost() == Cost::Free)
    }

    /// `None` while the rest goes on.
    pub(super) fn rest(&mut self, rest: Rest, run: &mut Run) -> Option<Phase> {
        let is_late = run.is_past_deadline();
        if let Some((pid, ended)) = run.ended_process.filter(|_| !is_late) {
            return Some(self.after_process_ended(pid, ended, run));
        }
        // Only files can be asked at the deadline itself, and not again once it has cut one of them.
        let may_be_late = self.asks_only_files() && !self.has_cut_off_a_check();
        if let Rest::UntilAttempt { pause, fitted } = rest
            && pause.is_over(run)
            && (!is_late || may_be_late)
        {
            return Some(self.begin_scheduled(fitted && pause.has_run_out(run), run));
        }
        if let Some(trying) = self.begin_early(rest, run) {
            return Some(trying);
        }
        if is_late {
            let is_over = self.is_idle() && !self.awaits_closing_look(run);
            return is_over.then(|| self.give_up(Outcome::Timeout(TIMED_OUT), run));
        }
        // Under --any, a check that a look found passing is here only because of --stable.
        let stable = run.policy.stable.filter(|_| run.policy.need == Need::Any)?;
        let look = self.checks.iter().find(|check| check.passes())?.last?;
        let attempt = Attempt::new(look.began, Why::Early(rest));
        Some(self.begin_hold(attempt, stable, run))
    }

    /// The process may have done its work just before it ended, so the checks get a last round.
    fn after_process_ended(&mut self, pid: Pid, ended: Time, run: &mut Run) -> Phase {
        if self.round.began >= ended {
            return self.give_up(Outcome::ProcessEnded(pid), run);
        }
        // What has just had to be cut would only hang again.
        let only_files = self.is_exhausted(run) || self.has_cut_off_a_check();
        let trying = self.begin_attempt(run.clock.now(), Why::LAST_LOOK, run);
        let is_left_out =
            |check: &&mut Check| check.was_cut_off || only_files && check.cost() != Cost::Free;
        for check in self.checks.iter_mut().filter(is_left_out) {
            if check.turn == Turn::Due && check.passes() {
                check.skip();
            }
            if check.activity.is_idle() {
                check.turn = Turn::Done;
            }
        }
        trying
    }

    fn give_up(&mut self, outcome: Outcome, run: &Run) -> Phase {
        self.fail_unproven(run);
        Phase::Stopping(outcome, None)
    }
}
