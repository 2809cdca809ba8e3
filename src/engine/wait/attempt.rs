//! An attempt, and the count that `-n` limits.

use super::rest::Rest;
use crate::engine::Time;
use crate::engine::run::Run;

#[derive(Clone, Copy)]
pub(super) struct Attempt {
    pub began: Time,
    pub cause: AttemptCause,
    /// When it first passed, under `--stable`.
    pub held_since: Option<Time>,
}

#[derive(Clone, Copy)]
pub(super) enum AttemptCause {
    /// The delay was over. It is `fitted` if it had been shortened so that this attempt would fit
    /// in before the deadline. That is not done to two delays in a row.
    Scheduled { fitted: bool },
    /// A look found the last missing check passing, or a `--while-pid` process ended. Unless
    /// this attempt ends the wait or runs the command, it does not count, and the rest that it
    /// interrupted goes on.
    Early(Rest),
}

impl AttemptCause {
    /// An early attempt that no other will follow.
    pub const LAST_LOOK: Self = Self::Early(Rest::UntilDeadline);
}

impl Attempt {
    pub fn new(began: Time, cause: AttemptCause) -> Self {
        Self {
            began,
            cause,
            held_since: None,
        }
    }

    pub fn was_fitted(self) -> bool {
        matches!(self.cause, AttemptCause::Scheduled { fitted: true })
    }
}

#[derive(Default)]
pub(super) struct AttemptCount {
    counted: u64,
    /// Something has happened since the last attempt that the run had not seen before.
    progress: bool,
}

impl AttemptCount {
    pub fn note_progress(&mut self) {
        self.progress = true;
    }

    /// Counts a failed attempt, and tells whether it showed an adaptive schedule any progress.
    pub fn add_failure(&mut self, run: &Run) -> bool {
        // To the first attempt everything is new.
        let progress = std::mem::take(&mut self.progress)
            && run.schedule.heeds_progress()
            && run.record.attempts > 1;
        let is_free = progress && run.policy.limits.progress_is_free || run.is_in_outage();
        if !is_free {
            self.counted += 1;
        }
        progress
    }

    pub fn is_exhausted(&self, run: &Run) -> bool {
        let limit = run.policy.limits.attempts;
        limit.is_some_and(|limit| self.counted >= limit)
    }
}
