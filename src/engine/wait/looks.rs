//! Looks: tries of a single check that are no part of a round's order, and do not count toward `-n`.
//!
//! They are made while resting, while holding, and while a round waits for another check. The
//! command is never looked at, since each run of it belongs to an attempt.

use super::check::{Check, Turn};
use super::fast_polls::{FastPolls, last_refusal};
use super::fit::Room;
use super::rest::Rest;
use super::{Phase, Wait, Why};
use crate::engine::run::Run;
use crate::engine::{CheckId, Order, Time};
use crate::model::{Again, Cost, Need};
use crate::schedule::Feedback;

impl Wait {
    pub(super) fn start_looks(&mut self, run: &mut Run) {
        let in_round = match self.phase {
            Phase::Trying(_) => true,
            Phase::Resting(_) | Phase::Holding(..) => false,
            _ => return,
        };
        // A run that passes at once never needs its watches, so they are set only now.
        let has_failed = |check: &Check| check.last.is_some() && !check.passes();
        if !self.watching && self.checks.iter().any(has_failed) {
            self.watch(run);
        }
        // A command may be writing the very file that is awaited, so a quick one gets to finish.
        let files_wait = in_round && self.has_head_start(Cost::SideEffects, run);
        let fast_polls = FastPolls::among(&self.checks, run);
        for check in &mut self.checks {
            let has_to_wait =
                files_wait && check.cost() == Cost::Free && !Self::is_winding_down(run);
            let is_free = check.activity.is_idle() && check.turn == Turn::Done && !has_to_wait;
            // Within a round a pass stands, even if the command goes on to remove the file.
            let may_look = is_free && !(in_round && check.passes());
            if may_look && wants_look(check, fast_polls.next(check, run), in_round, run) {
                check.start(run);
            }
        }
    }

    /// Each file is looked at once more after this, since it may have come before its watch did.
    pub(super) fn watch(&mut self, run: &mut Run) {
        if self.watching || !run.policy.watch {
            return;
        }
        self.watching = true;
        run.order(Order::Watch);
        for check in &mut self.checks {
            check.has_event = check.cost() == Cost::Free;
        }
    }

    /// The check `id` has answered while its round goes on for others, or after it has ended. It is
    /// asked again after the delays that the schedule would have given it on its own.
    pub(super) fn plan_repeat(&mut self, id: CheckId, run: &Run) {
        let now = run.clock.now();
        let check = &mut self.checks[id];
        let may_repeat = match check.cost() {
            Cost::Free => true,
            Cost::ServerLoad if last_refusal(check, run).is_some() => false,
            // With -n, a server is asked no more often than that.
            Cost::ServerLoad => run.policy.limits.attempts.is_none(),
            Cost::SideEffects => false,
        };
        let Some(last) = check.last.filter(|_| may_repeat && !check.passes()) else {
            return;
        };
        let took = last.took();
        let feedback = Feedback {
            elapsed: now,
            took,
            ..Feedback::default()
        };
        let delay = run.schedule.preview(check.repeats, feedback);
        let retry_after = check
            .retry_after(now)
            .map(|(_, left)| left)
            .unwrap_or_default();
        check.repeats += 1;
        let delay = match run.deadline() {
            None => delay.max(retry_after),
            Some(deadline) => {
                let room = Room {
                    left: deadline.saturating_sub(now),
                    took: Some(took),
                    retry_after,
                    stable: run.policy.stable,
                    was_fitted: false,
                };
                room.fit_repeat(delay)
            }
        };
        check.repeat_at = Some(now + delay);
    }

    /// Begins an early attempt if all checks must pass, and the last that we knew to fail has just
    /// begun to. The checks that passed in that same look are not asked again.
    pub(super) fn begin_early(&mut self, rest: Rest, run: &mut Run) -> Option<Phase> {
        let now = run.clock.now();
        let newly_passing = std::mem::take(&mut self.newly_passing);
        let began = self.checks[*newly_passing.last()?].last?.began;
        if run.policy.need == Need::Any
            || self
                .checks
                .iter()
                .any(|check| is_known_to_fail(check, began, now))
        {
            return None;
        }
        let costs_nothing =
            |check: &Check| check.cost() == Cost::Free || has_just_passed(check, began);
        if !self.checks.iter().all(costs_nothing) {
            // Each check may bring an attempt forward only once, so that a file that comes and goes
            // cannot flood the servers or rerun the command.
            let Some(id) = newly_passing
                .into_iter()
                .find(|&id| self.checks[id].may_bring_forward)
            else {
                self.forget_old_passes(began);
                return None;
            };
            self.checks[id].may_bring_forward = false;
        }
        let trying = self.begin_attempt(began, Why::Early(rest), run);
        for check in &mut self.checks {
            // A file costs nothing, so only its very latest answer will do.
            let since = if check.cost() == Cost::Free {
                now
            } else {
                began
            };
            if has_just_passed(check, since) {
                check.turn = Turn::Done;
            }
        }
        Some(trying)
    }

    /// If every check shows as passing, the wait goes on only because some passed before the
    /// look that `began` then. They are marked, so that the status names what is awaited.
    fn forget_old_passes(&mut self, began: Time) {
        if self.checks.iter().all(Check::passes) {
            let is_old =
                |check: &&mut Check| check.cost() != Cost::Free && !has_just_passed(check, began);
            self.checks.iter_mut().filter(is_old).for_each(Check::skip);
        }
    }

    /// Whether a last look at the deadline is still to be made.
    pub(super) fn awaits_closing_look(&self, run: &Run) -> bool {
        self.checks
            .iter()
            .any(|check| wants_closing_look(check, run))
    }
}

fn wants_look(check: &Check, next_poll: Option<Time>, in_round: bool, run: &Run) -> bool {
    if Wait::is_winding_down(run) {
        return wants_closing_look(check, run);
    }
    check.has_event
        || run.clock.reached(next_poll)
        || in_round && run.clock.reached(check.repeat_at)
}

/// Under `--any`, a file that has come by the deadline passes, though no event told of it.
fn wants_closing_look(check: &Check, run: &Run) -> bool {
    let is_older = |deadline| check.last.is_some_and(|last| last.ended < deadline);
    run.policy.need == Need::Any
        && check.cost() == Cost::Free
        && !check.was_cut_off
        && run.is_past_deadline()
        && run.deadline().is_some_and(is_older)
}

/// Whether `check` has answered since the look that `began` then, and passes.
fn has_just_passed(check: &Check, began: Time) -> bool {
    let is_current = check.activity.is_idle() && check.answer_since(began).is_some();
    check.passes() && is_current && check.cost() != Cost::SideEffects
}

/// Whether `check` fails, and either has only just said so or would tell us if that changed.
fn is_known_to_fail(check: &Check, look_began: Time, now: Time) -> bool {
    let is_polled = check.last.is_some_and(|last| last.again == Again::FastPoll);
    let is_current = check.cost() == Cost::ServerLoad && check.answer_since(look_began).is_some();
    !check.passes()
        && (check.cost() == Cost::Free
            || is_polled
            || is_current
            || check.retry_after(now).is_some())
}
