//! What each phase of a wait does, and which follows it.

use super::attempt::{Attempt, AttemptCause};
use super::check::TrackedCheck;
use super::fail_if::CommandStart;
use super::rest::{AfterFailure, PendingRest, Rest};
use super::round::{RoundResult, has_head_start};
use super::stable::{self, Hold, HoldEnd};
use super::{Phase, Wait, early, turns};
use crate::engine::run::Run;
use crate::engine::{Order, Time};
use crate::model::{Again, Cost, Event, FAILED, Need, Outcome, Pid, Reason, TIMED_OUT, Truth};

impl Wait {
    /// Does what the phase calls for, and gives the one that follows. `None` if it has to wait.
    pub(super) fn next_phase(&mut self, run: &mut Run) -> Option<Phase> {
        match self.phase.clone() {
            Phase::Done => None,
            Phase::Stopping(outcome, attempt) => self.finish(outcome, attempt, run),
            _ if run.aborted.is_some() => {
                Some(Phase::Stopping(run.aborted.clone()?, self.open_attempt()))
            }
            Phase::Starting if self.turns.are_taken() && !run.is_winding_down() => {
                Some(Phase::Resting(turns::first_rest(&self.checks.awaited, run)))
            }
            Phase::Starting => Some(self.begin_scheduled(false, run)),
            // A script that is cut in the middle may do harm, so not even a known outcome ends it.
            Phase::Hook(_) if !run.hook.is_idle() => None,
            Phase::Hook(rest) => Some(Phase::Resting(rest.begin(run))),
            Phase::Trying(attempt) => self
                .end_without_round(run)
                .or_else(|| self.try_round(attempt, run)),
            Phase::Holding(hold) => self.end_without_round(run).or_else(|| self.hold(hold, run)),
            Phase::Resting(rest) => self.end_without_round(run).or_else(|| self.rest(rest, run)),
        }
    }

    fn open_attempt(&self) -> Option<Attempt> {
        match self.phase {
            Phase::Trying(attempt) | Phase::Holding(Hold { attempt, .. }) => Some(attempt),
            _ => None,
        }
    }

    /// Ends the run if that needs no round: `--fail-if` is met, or a check passes under `--any`, or
    /// has a fatal line. Whether the others hang plays no part.
    fn end_without_round(&self, run: &Run) -> Option<Phase> {
        // A look that ends the wait goes on record as an attempt.
        let stop = |outcome, look_began| {
            let look = Attempt::new(look_began, AttemptCause::LAST_LOOK);
            Phase::Stopping(outcome, self.open_attempt().or(Some(look)))
        };
        if let Some(outcome) = self.checks.fail_if.outcome() {
            return Some(stop(outcome, run.clock.now()));
        }
        let wins = |check: &&TrackedCheck| {
            run.policy.need == Need::Any && stable::is_proven_alone(check, run)
        };
        let mut tries = self.checks.awaited.iter().filter_map(TrackedCheck::last);
        let (outcome, decisive) = match self.checks.awaited.iter().find(wins) {
            Some(winner) => (Outcome::Success, winner.last()?),
            None => (
                Outcome::Stopped(FAILED),
                tries.find(|last| last.truth == Truth::Fatal)?,
            ),
        };
        // Which of two quick files answers first is chance, and must not change the outcome.
        if has_head_start(Cost::Free, &self.checks.awaited, run) {
            return None;
        }
        Some(stop(outcome, decisive.began))
    }

    fn begin_scheduled(&mut self, fitted: bool, run: &mut Run) -> Phase {
        run.forget_wakes();
        self.checks.fail_if.join_round(&self.checks.awaited);
        self.begin_attempt(run.clock.now(), AttemptCause::Scheduled { fitted }, run)
    }

    fn begin_attempt(&mut self, began: Time, cause: AttemptCause, run: &mut Run) -> Phase {
        if let AttemptCause::Early(_) = cause {
            self.checks
                .awaited
                .iter_mut()
                .for_each(TrackedCheck::drop_repeat);
        }
        if run.policy.stable.is_some() {
            // An event during the very first try may already disprove stability.
            self.checks.watch(run);
        }
        self.early.forget_passes();
        self.readiness.passed = began;
        self.round.open(began, &mut self.checks.awaited);
        Phase::Trying(Attempt::new(began, cause))
    }

    fn try_round(&mut self, attempt: Attempt, run: &mut Run) -> Option<Phase> {
        self.checks.fail_if.ask(CommandStart::Allowed, run);
        let is_held_up = self.checks.fail_if.holds_up_round();
        let result = self
            .round
            .advance(&mut self.checks.awaited, is_held_up, run)?;
        self.checks
            .fail_if
            .checks
            .iter_mut()
            .for_each(TrackedCheck::reset_repeats);
        Some(match run.policy.stable {
            _ if result == RoundResult::Failed => self.after_failure(attempt, run),
            Some(stable) if !stable::is_proven(&self.checks.awaited, stable, run) => {
                Phase::Holding(Hold::begin(attempt, stable, run))
            }
            _ => Phase::Stopping(Outcome::Success, Some(attempt)),
        })
    }

    fn after_failure(&mut self, attempt: Attempt, run: &mut Run) -> Phase {
        self.readiness.failed = self.readiness.failed.max(attempt.began);
        let commands = self
            .checks
            .awaited
            .iter()
            .filter(|check| check.is_command());
        let runs = commands.filter_map(TrackedCheck::last);
        let last_run = runs
            .filter(|last| last.attempt > run.record.attempts)
            .max_by_key(|last| last.ended);
        if let (AttemptCause::Early(rest), None) = (attempt.cause, last_run) {
            return Phase::Resting(rest);
        }
        run.record
            .add(attempt.began, run.clock.now(), Some(self.checks.failure()));
        run.note_verdict(last_run.and_then(|last| last.triage));
        let progress = self.count.add_failure(run);
        let was_last_turn = self.turns.is_last(run);
        self.turns.report(attempt, &self.checks.awaited, run);

        let status = last_run.map_or(FAILED, |last| last.exit_status);
        run.last_status = status;
        let is_final = last_run.is_some_and(|last| last.again == Again::Never);
        if is_final && !(status == TIMED_OUT && run.is_past_deadline()) {
            Phase::Stopping(Outcome::Stopped(status), None)
        } else if run.is_winding_down() {
            Phase::Resting(Rest::UntilDeadline)
        } else if self.count.is_exhausted(run) || was_last_turn {
            Phase::Stopping(Outcome::MaxAttempts(status), None)
        } else {
            match PendingRest::after(attempt, progress, &self.round, &self.checks.awaited, run) {
                AfterFailure::Retry(rest) => {
                    run.record.add_delay(rest.length);
                    run.start_hook();
                    Phase::Hook(rest)
                }
                AfterFailure::LastRest(rest) => Phase::Resting(rest),
            }
        }
    }

    fn hold(&mut self, hold: Hold, run: &mut Run) -> Option<Phase> {
        match hold.end(&self.checks.awaited, run)? {
            HoldEnd::TimeToConfirm => {
                self.checks.fail_if.join_round(&self.checks.awaited);
                self.round.open(run.clock.now(), &mut self.checks.awaited);
            }
            // The last round has failed after all. It may still have to wait for a check that is
            // under way, so the others go on meanwhile.
            HoldEnd::Failed => {
                stable::fail_unproven(&mut self.checks.awaited, run);
                self.checks
                    .awaited
                    .iter_mut()
                    .for_each(|check| check.plan_repeat(run));
            }
        }
        Some(Phase::Trying(hold.attempt))
    }

    fn rest(&mut self, rest: Rest, run: &mut Run) -> Option<Phase> {
        let is_late = run.is_past_deadline();
        if let Some((pid, ended)) = run.ended_process.filter(|_| !is_late) {
            return Some(self.after_process_ended(pid, ended, run));
        }
        if let Rest::GivingUp = rest {
            return self.give_up_once_answered(run);
        }
        // However short --retry-for is, a first attempt is made unless other runs hold it up.
        if run.have_retries_ended() && (run.record.attempts > 0 || self.turns.is_in_line()) {
            return Some(Phase::Resting(Rest::GivingUp));
        }
        let may_be_late = |check: &TrackedCheck| check.is_free() && !check.was_cut_off();
        if let Rest::UntilAttempt {
            pause,
            latest,
            fitted,
        } = rest
            && pause.is_over(run)
            && (!is_late || self.checks.awaited.iter().all(may_be_late))
        {
            let fitted = fitted && pause.has_run_out(run);
            return Some(match self.turns.are_taken() {
                true => Phase::Resting(Rest::UntilTurn { latest, fitted }),
                false => self.begin_scheduled(fitted, run),
            });
        }
        if let Rest::UntilTurn { latest, fitted } = rest {
            if !is_late && self.turns.take(latest, run) {
                return Some(self.begin_scheduled(fitted, run));
            }
        } else if let Some(began) = self.early.take_due(&mut self.checks.awaited, run) {
            // A bad end that is there already should spare a command its side effects.
            if self.checks.awaited.iter().any(TrackedCheck::is_command) {
                self.checks.fail_if.join_round(&self.checks.awaited);
            }
            let trying = self.begin_attempt(began, AttemptCause::Early(rest), run);
            early::keep_recent_passes(&mut self.checks.awaited, began, run.clock.now());
            return Some(trying);
        }
        if is_late {
            let is_over = self.checks.is_idle()
                && !self
                    .checks
                    .awaited
                    .iter()
                    .any(|check| check.wants_closing_look(run));
            return is_over.then(|| self.give_up(Outcome::Timeout(TIMED_OUT), run));
        }
        // Under --any, a check that a look found passing is here only because of --stable.
        let stable = run.policy.stable.filter(|_| run.policy.need == Need::Any)?;
        let look = self
            .checks
            .awaited
            .iter()
            .find(|check| check.passes())?
            .last()?;
        let attempt = Attempt::new(look.began, AttemptCause::Early(rest));
        Some(Phase::Holding(Hold::begin(attempt, stable, run)))
    }

    /// The process may have done its work just before it ended, so the checks get a last round.
    fn after_process_ended(&mut self, pid: Pid, ended: Time, run: &mut Run) -> Phase {
        if self.round.began >= ended {
            return self.give_up(Outcome::ProcessEnded(pid), run);
        }
        let is_only_free = self.count.is_exhausted(run)
            || run.have_retries_ended()
            || self.turns.is_held(run)
            || self.checks.awaited.iter().any(TrackedCheck::was_cut_off);
        let trying = self.begin_attempt(run.clock.now(), AttemptCause::LAST_LOOK, run);
        for check in &mut self.checks.awaited {
            if check.was_cut_off() || is_only_free && !check.is_free() {
                check.sit_out();
            }
        }
        trying
    }

    /// Under `--any` an attempt may have ended before a slow server answered, and that answer can
    /// still end the wait well. `None` until it has come.
    fn give_up_once_answered(&mut self, run: &Run) -> Option<Phase> {
        let is_awaited = |check: &TrackedCheck| !check.is_free() && !check.activity().is_idle();
        if run.policy.need == Need::Any && self.checks.awaited.iter().any(is_awaited) {
            return None;
        }
        // A look may have answered while a long hook ran. The closing line must still name a cause.
        if run.policy.stable.is_none() && self.checks.awaited.iter().all(TrackedCheck::passes) {
            let since = |check: &&mut TrackedCheck| check.streak().map(|streak| streak.since);
            if let Some(latest) = self.checks.awaited.iter_mut().max_by_key(since) {
                latest.fail(Reason::Found("passed only after the last attempt".into()));
            }
        }
        let outcome = if run.is_past_deadline() {
            Outcome::Timeout(TIMED_OUT)
        } else {
            Outcome::MaxAttempts(run.last_status)
        };
        Some(self.give_up(outcome, run))
    }

    fn give_up(&mut self, outcome: Outcome, run: &Run) -> Phase {
        stable::fail_unproven(&mut self.checks.awaited, run);
        Phase::Stopping(outcome, None)
    }

    /// Cancels all that is under way, and ends the run once it has answered. Until then `--fail-if`
    /// may still overrule the outcome.
    fn finish(
        &mut self,
        outcome: Outcome,
        attempt: Option<Attempt>,
        run: &mut Run,
    ) -> Option<Phase> {
        self.checks
            .awaited
            .iter_mut()
            .for_each(|check| check.stop(run));
        run.cancel_hook(run.closing_cut());
        let is_idle = self.checks.is_idle() && run.hook.is_idle();
        let outcome = self.checks.fail_if.outcome().unwrap_or(outcome);
        let is_final = run.aborted.is_some()
            || matches!(outcome, Outcome::FailIf { .. } | Outcome::Stopped(_));
        let command = match is_idle {
            true => CommandStart::Allowed,
            false => CommandStart::Deferred,
        };
        if !is_final && !self.checks.fail_if.look_last(&outcome, command, run) {
            return None;
        }
        self.checks
            .fail_if
            .checks
            .iter_mut()
            .for_each(|check| check.stop(run));
        if !is_idle || self.checks.all().any(|check| !check.activity().is_idle()) {
            return None;
        }
        if let Some(attempt) = attempt {
            let failure = match &outcome {
                Outcome::Success => {
                    let number = run.record.attempts + 1;
                    run.tell(Event::AttemptPassed { number });
                    None
                }
                Outcome::Error(cause) | Outcome::FailIf { cause, .. } => Some(cause.clone()),
                _ => {
                    stable::fail_unproven(&mut self.checks.awaited, run);
                    Some(self.checks.failure())
                }
            };
            run.record.add(attempt.began, run.clock.now(), failure);
            if !matches!(outcome, Outcome::FailIf { .. }) {
                self.turns.report(attempt, &self.checks.awaited, run);
            }
        }
        self.turns.leave(run);
        run.order(Order::Finish(run.aborted.clone().unwrap_or(outcome)));
        Some(Phase::Done)
    }
}
