//! The end of a wait: cancelling what is under way, and recording the attempt that was open.

use super::attempt::Attempt;
use super::check::Turn;
use super::{Phase, Wait};
use crate::engine::Order;
use crate::engine::run::Run;
use crate::model::{Event, Outcome};

impl Wait {
    pub(super) fn open_attempt(&self) -> Option<Attempt> {
        match self.phase {
            Phase::Trying(attempt) | Phase::Holding(attempt, _) => Some(attempt),
            _ => None,
        }
    }

    pub(super) fn stop(&self, outcome: Outcome) -> Phase {
        Phase::Stopping(outcome, self.open_attempt())
    }

    /// Cancels all that is under way, and ends the run once it has answered.
    pub(super) fn finish(
        &mut self,
        outcome: Outcome,
        attempt: Option<Attempt>,
        run: &mut Run,
    ) -> Option<Phase> {
        let cut = run.closing_cut();
        for check in &mut self.checks {
            if run.aborted.is_none() {
                // Its reason stays as it was, since being cancelled says nothing about it.
                check.turn = Turn::Done;
            }
            check.cancel(cut, run);
        }
        run.cancel_hook(cut);
        if !self.is_idle() || !run.hook.is_idle() {
            return None;
        }
        if let Some(attempt) = attempt {
            self.record_last(attempt, &outcome, run);
        }
        run.order(Order::Finish(run.aborted.clone().unwrap_or(outcome)));
        Some(Phase::Done)
    }

    fn record_last(&mut self, attempt: Attempt, outcome: &Outcome, run: &mut Run) {
        let failure = match outcome {
            Outcome::Success => None,
            Outcome::Error(cause) => Some(cause.clone()),
            _ => {
                self.fail_unproven(run);
                Some(self.failure())
            }
        };
        if failure.is_none() {
            let number = run.record.attempts + 1;
            run.tell(Event::AttemptPassed { number });
        }
        run.record.add(attempt.began, run.clock.now(), failure);
    }
}
