//! An attempt from its beginning to its place on the record.

use super::rest::Rest;
use super::round::RoundResult;
use super::{Phase, Wait};
use crate::engine::Time;
use crate::engine::run::Run;
use crate::model::{self, Again, FAILED, Outcome, Reason, TIMED_OUT};

#[derive(Clone, Copy)]
pub(super) struct Attempt {
    pub began: Time,
    pub why: Why,
    /// When it first passed, under `--stable`.
    pub held_since: Option<Time>,
}

impl Attempt {
    pub(super) fn new(began: Time, why: Why) -> Self {
        Self {
            began,
            why,
            held_since: None,
        }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Why {
    /// The delay was over. It is `fitted` if it had been shortened so that this attempt would fit
    /// in before the deadline. That is not done to two delays in a row.
    Scheduled { fitted: bool },
    /// A look found the last missing check passing, or a `--while-pid` process ended. Unless
    /// this attempt ends the wait or runs the command, it does not count, and the rest that it
    /// interrupted goes on.
    Early(Rest),
}

impl Why {
    /// An early attempt that no other will follow.
    pub(super) const LAST_LOOK: Self = Self::Early(Rest::UntilDeadline);
}

impl Wait {
    pub(super) fn try_round(&mut self, attempt: Attempt, run: &mut Run) -> Option<Phase> {
        self.ask_due(run);
        let result = self.result(run)?;
        self.close_round(run);
        Some(match (result, run.policy.stable) {
            (RoundResult::Failed, _) => self.after_failure(attempt, run),
            (RoundResult::Passed, Some(stable)) if !self.is_proven(stable, run) => {
                self.begin_hold(attempt, stable, run)
            }
            (RoundResult::Passed, _) => self.stop(Outcome::Success),
        })
    }

    pub(super) fn begin_scheduled(&mut self, fitted: bool, run: &mut Run) -> Phase {
        run.forget_wakes();
        self.begin_attempt(run.clock.now(), Why::Scheduled { fitted }, run)
    }

    pub(super) fn begin_attempt(&mut self, began: Time, why: Why, run: &mut Run) -> Phase {
        if let Why::Early(_) = why {
            self.checks
                .iter_mut()
                .for_each(|check| check.repeat_at = None);
        }
        self.readiness.passed = began;
        self.open_round(began, run);
        Phase::Trying(Attempt::new(began, why))
    }

    fn after_failure(&mut self, attempt: Attempt, run: &mut Run) -> Phase {
        self.readiness.failed = self.readiness.failed.max(attempt.began);
        let answers = self.commands().filter_map(|command| command.last);
        let this_attempts = answers.filter(|answer| answer.attempt > run.record.attempts);
        let command_answer = this_attempts.max_by_key(|answer| answer.ended);
        let fitted = match attempt.why {
            Why::Early(rest) if command_answer.is_none() => return Phase::Resting(rest),
            Why::Early(_) => false,
            Why::Scheduled { fitted } => fitted,
        };
        run.record
            .add(attempt.began, run.clock.now(), Some(self.failure()));
        let progress = self.count_attempt(run);

        let status = command_answer.map_or(FAILED, |answer| answer.status);
        run.last_status = status;
        let is_final = command_answer.is_some_and(|answer| answer.again == Again::Never);
        if is_final && !(status == TIMED_OUT && run.is_past_deadline()) {
            Phase::Stopping(Outcome::Stopped(status), None)
        } else if Self::is_winding_down(run) {
            Phase::Resting(Rest::UntilDeadline)
        } else if self.is_exhausted(run) {
            Phase::Stopping(Outcome::MaxAttempts(status), None)
        } else {
            self.plan_next(attempt, fitted, progress, run)
        }
    }

    /// Counts a failed attempt, and tells whether it showed an adaptive schedule any progress.
    fn count_attempt(&mut self, run: &Run) -> bool {
        // To the first attempt everything is new.
        let progress = std::mem::take(&mut self.progress)
            && run.schedule.heeds_progress()
            && run.record.attempts > 1;
        if !(progress && run.policy.limits.progress_is_free) {
            self.counted += 1;
        }
        progress
    }

    pub(super) fn is_exhausted(&self, run: &Run) -> bool {
        run.policy
            .limits
            .attempts
            .is_some_and(|limit| self.counted >= limit)
    }

    /// Why the attempt failed. A lone check needs no name.
    pub(super) fn failure(&self) -> String {
        match &self.checks[..] {
            [only] => only
                .status
                .failure
                .as_ref()
                .map(Reason::to_string)
                .unwrap_or_default(),
            _ => model::pending(self.statuses(), model::NAMED),
        }
    }
}
