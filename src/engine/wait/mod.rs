//! The machine that retries a command or waits for checks.
//!
//! Three words have one meaning each:
//!
//! - A **round** asks every check once: files, then servers, then the command. See [`round`].
//! - An **attempt** is a round, and under `--stable` the rounds that confirm it. See [`stable`].
//!   Attempts are what the schedule spaces, and what `-n` counts.
//! - A **look** tries one check outside of any round's order, because of a file event, because
//!   another check keeps a round open, or as a **knock**: a connect every 20 ms to a local port
//!   that refuses, which loads no one. See [`looks`].
//!
//! ```text
//!                 ┌─ passed, but --stable ─→ Holding ─┐
//! Starting → Trying ←─────────────────────────────────┘ time to confirm, or no longer passing
//!              ↑  └─ failed → Hook → Resting ─┐
//!              └──────────────────────────────┘ the delay is over, or a look brings it forward
//!
//! any phase → Stopping → Done
//! ```
//!
//! No phase blocks. A check that hangs stays under way while the others are looked at, and
//! [`Wait::verdict`] can end the run without it. What is under way is then cancelled.

mod check;
mod cutoff;
mod fit;
mod looks;
mod rest;
mod round;
mod stable;

use std::time::Duration;

use self::check::{Check, Turn};
use self::rest::{Delay, Rest};
use self::round::{Round, RoundResult};
use self::stable::Hold;
use super::run::Run;
use super::{CheckId, Order, Time};
use crate::model::{
    self, Again, CheckSpec, Event, FAILED, Finding, Need, Outcome, Reason, Source, Standing,
    TIMED_OUT,
};
use crate::schedule::Readiness;

#[derive(Clone)]
enum Phase {
    Starting,
    /// A round is open.
    Trying(Attempt),
    /// The checks pass, but have not yet done so for as long as `--stable` asks.
    Holding(Attempt, Hold),
    /// The `--on-retry` script runs, if there is one. The delay begins when it has ended.
    Hook(Delay),
    Resting(Rest),
    /// The outcome is known, and what is under way has been cancelled. The attempt that was open,
    /// if one was, goes on record when all of that has answered.
    Stopping(Outcome, Option<Attempt>),
    Done,
}

#[derive(Clone, Copy)]
struct Attempt {
    began: Time,
    why: Why,
    /// When it first passed, under `--stable`.
    held_since: Option<Time>,
}

impl Attempt {
    fn new(began: Time, why: Why) -> Self {
        Self {
            began,
            why,
            held_since: None,
        }
    }
}

#[derive(Clone, Copy)]
enum Why {
    /// The delay was over. It is `fitted` if it had been shortened so that this attempt would fit
    /// in before the deadline. That is not done to two delays in a row.
    Scheduled { fitted: bool },
    /// A look found the last missing check passing, or a `--while-pid` process ended. Unless this attempt ends the wait or
    /// runs the command, it does not count, and the rest that it interrupted goes on.
    Early(Rest),
}

impl Why {
    /// An early attempt that no other will follow.
    const LAST_LOOK: Self = Self::Early(Rest::UntilDeadline);
}

pub(super) struct Wait {
    checks: Vec<Check>,
    phase: Phase,
    phase_began: Time,
    /// The round that is open, or else the last one.
    round: Round,
    /// The checks that a look has found passing. Between rounds they may bring the next one
    /// forward. Within a round they have to be confirmed at its end.
    newly_passing: Vec<CheckId>,
    /// The attempts that count toward the limit.
    counted: u64,
    /// Something has happened since the last attempt that the run had not seen before.
    progress: bool,
    /// [`Order::Watch`] has been given.
    watching: bool,
    readiness: Readiness,
}

impl Wait {
    pub(super) fn new(checks: Vec<CheckSpec>) -> Self {
        let checks = checks.into_iter().enumerate();
        Self {
            checks: checks.map(|(id, spec)| Check::new(id, spec)).collect(),
            phase: Phase::Starting,
            phase_began: Time::ZERO,
            round: Round::default(),
            newly_passing: Vec::new(),
            counted: 0,
            progress: false,
            watching: false,
            readiness: Readiness {
                failed: Duration::ZERO,
                passed: Duration::ZERO,
            },
        }
    }

    pub(super) fn standings(&self) -> impl Iterator<Item = &Standing> {
        self.checks.iter().map(|check| &check.standing)
    }

    pub(super) fn readiness(&self) -> Readiness {
        let Readiness { failed, passed } = self.readiness;
        Readiness {
            failed: failed.min(passed),
            passed,
        }
    }

    pub(super) fn changed(&mut self, id: CheckId) {
        self.checks[id].has_event = true;
    }

    pub(super) fn disturbed(&mut self, id: CheckId, now: Time) {
        self.checks[id].disturb(now);
    }

    pub(super) fn found(&mut self, id: CheckId, finding: Finding, run: &Run) {
        let was_look = self.checks[id].turn == Turn::Done;
        let news = self.checks[id].answer(finding, run);
        self.progress |= news.progress;
        if was_look {
            self.note_readiness(id, news.began_to_pass, run);
        }
        match self.phase {
            Phase::Trying(_) if was_look && news.began_to_pass => self.newly_passing.push(id),
            Phase::Trying(_) => self.plan_repeat(id, run),
            Phase::Hook(_) | Phase::Resting(_) if news.began_to_pass => self.newly_passing.push(id),
            Phase::Hook(_) | Phase::Resting(_) if self.is_late_server(id) => {
                self.plan_repeat(id, run)
            }
            _ => {}
        }
    }

    pub(super) fn advance(&mut self, run: &mut Run) {
        while let Some(next) = self.next_phase(run) {
            self.enter(next, run);
        }
        self.start_looks(run);
        self.cut_overdue(run);
        if let Phase::Resting(rest) = self.phase
            && !Self::is_winding_down(run)
        {
            let next_attempt = rest.next_attempt();
            run.tell(Event::Waiting { next_attempt });
        }
    }

    /// Does what the phase calls for, and gives the one that follows. `None` if it has to wait.
    fn next_phase(&mut self, run: &mut Run) -> Option<Phase> {
        match self.phase.clone() {
            Phase::Done => None,
            Phase::Stopping(outcome, attempt) => self.finish(outcome, attempt, run),
            _ if run.aborted.is_some() => run.aborted.clone().map(|outcome| self.stop(outcome)),
            Phase::Starting => Some(self.begin_scheduled(false, run)),
            // A script that is cut in the middle may do harm, so not even a verdict ends it.
            Phase::Hook(_) if !run.hook.is_idle() => None,
            Phase::Hook(delay) => Some(Phase::Resting(delay.begin(run))),
            Phase::Trying(attempt) => self.verdict(run).or_else(|| self.try_round(attempt, run)),
            Phase::Holding(attempt, hold) => {
                self.verdict(run).or_else(|| self.hold(attempt, hold, run))
            }
            Phase::Resting(rest) => self.verdict(run).or_else(|| self.rest(rest, run)),
        }
    }

    fn enter(&mut self, phase: Phase, run: &mut Run) {
        let now = run.clock.now();
        let spent = now - self.phase_began;
        match self.phase {
            Phase::Resting(_) | Phase::Holding(..) => run.record.waiting += spent,
            Phase::Starting | Phase::Done => {}
            _ => run.record.running += spent,
        }
        self.phase = phase;
        self.phase_began = now;
    }

    /// Ends the run if one check settles it alone: it passes under `--any`, or has a fatal line.
    /// Whether the others hang plays no part.
    fn verdict(&mut self, run: &Run) -> Option<Phase> {
        let wins =
            |check: &&Check| run.policy.need == Need::Any && stable::is_proven_alone(check, run);
        let winner = self.checks.iter().find(wins);
        let decider = winner.or_else(|| self.checks.iter().find(|check| check.is_fatal()))?;
        // Which of two quick files answers first is chance, and must not change the outcome.
        if self.has_head_start(Source::Files, run) {
            return None;
        }
        let outcome = match winner {
            Some(_) => Outcome::Success,
            None => Outcome::Stopped(FAILED),
        };
        // A look that ends the wait goes on record as an attempt.
        let look = Attempt::new(decider.last?.began, Why::LAST_LOOK);
        Some(Phase::Stopping(outcome, self.open_attempt().or(Some(look))))
    }

    fn try_round(&mut self, attempt: Attempt, run: &mut Run) -> Option<Phase> {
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

    fn begin_scheduled(&mut self, fitted: bool, run: &mut Run) -> Phase {
        run.forget_wakes();
        self.begin_attempt(run.clock.now(), Why::Scheduled { fitted }, run)
    }

    fn begin_attempt(&mut self, began: Time, why: Why, run: &mut Run) -> Phase {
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
            && run.schedule.is_adaptive()
            && run.record.attempts > 1;
        if !(progress && run.policy.limits.progress_is_free) {
            self.counted += 1;
        }
        progress
    }

    fn is_exhausted(&self, run: &Run) -> bool {
        run.policy
            .limits
            .attempts
            .is_some_and(|limit| self.counted >= limit)
    }

    /// Whether the deadline has passed or a `--while-pid` process has ended. Only a last look at
    /// the checks may follow.
    fn is_winding_down(run: &Run) -> bool {
        run.is_past_deadline() || run.ended_process.is_some()
    }

    fn commands(&self) -> impl Iterator<Item = &Check> {
        self.checks
            .iter()
            .filter(|check| check.source() == Source::Command)
    }

    fn open_attempt(&self) -> Option<Attempt> {
        match self.phase {
            Phase::Trying(attempt) | Phase::Holding(attempt, _) => Some(attempt),
            _ => None,
        }
    }

    fn stop(&self, outcome: Outcome) -> Phase {
        Phase::Stopping(outcome, self.open_attempt())
    }

    /// Cancels all that is under way, and ends the run once it has answered.
    fn finish(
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

    fn is_idle(&self) -> bool {
        self.checks.iter().all(|check| check.activity.is_idle())
    }

    /// Why the attempt failed. A lone check needs no name.
    fn failure(&self) -> String {
        match &self.checks[..] {
            [only] => only
                .standing
                .failure
                .as_ref()
                .map(Reason::to_string)
                .unwrap_or_default(),
            _ => model::pending(self.standings(), model::NAMED),
        }
    }

    /// A look narrows down when the checks began to pass, which `--learn` wants to know.
    fn note_readiness(&mut self, id: CheckId, began_to_pass: bool, run: &Run) {
        let check = &self.checks[id];
        let (Some(look), false) = (check.last, matches!(self.phase, Phase::Stopping(..))) else {
            return;
        };
        if began_to_pass {
            self.readiness.passed = look.began;
        } else if !check.passes() && (run.policy.need == Need::All || self.checks.len() == 1) {
            self.readiness.failed = self.readiness.failed.max(look.began);
        }
    }
}
