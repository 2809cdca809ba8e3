//! The machine that retries a command or waits for checks.
//!
//! Three words have one meaning each:
//!
//! - A **round** asks every check once: files, then servers, then the command. See [`round`].
//! - An **attempt** is a round, and under `--stable` the rounds that confirm it. See [`stable`].
//!   Attempts are what the schedule spaces, and what `-n` counts. See [`attempt`].
//! - A **look** tries one check outside of any round's order, because of a file event, because
//!   another check keeps a round open, or as a **fast poll**: a frequent connect to a local port
//!   that refuses, which loads no one. See [`looks`] and [`fast_polls`].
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

mod attempt;
mod check;
mod cutoff;
mod fast_polls;
mod fit;
mod looks;
mod rest;
mod round;
mod stable;
mod stop;

use std::time::Duration;

use self::attempt::{Attempt, Why};
use self::check::{Check, Turn};
use self::rest::{PendingRest, Rest};
use self::round::Round;
use self::stable::Hold;
use super::run::Run;
use super::{CheckId, Time};
use crate::model::{CheckSpec, CheckStatus, Cost, Event, FAILED, Finding, Need, Outcome};
use crate::schedule::Readiness;

#[derive(Clone)]
enum Phase {
    Starting,
    /// A round is open.
    Trying(Attempt),
    /// The checks pass, but have not yet done so for as long as `--stable` asks.
    Holding(Attempt, Hold),
    /// The `--on-retry` script runs, if there is one. The delay begins when it has ended.
    Hook(PendingRest),
    Resting(Rest),
    /// The outcome is known, and what is under way has been cancelled. The attempt that was open,
    /// if one was, goes on record when all of that has answered.
    Stopping(Outcome, Option<Attempt>),
    Done,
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
    /// The order to watch files has been given.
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

    pub(super) fn statuses(&self) -> impl Iterator<Item = &CheckStatus> {
        self.checks.iter().map(|check| &check.status)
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
        if self.has_head_start(Cost::Free, run) {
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

    /// Whether the deadline has passed or a `--while-pid` process has ended. Only a last look at
    /// the checks may follow.
    fn is_winding_down(run: &Run) -> bool {
        run.is_past_deadline() || run.ended_process.is_some()
    }

    fn commands(&self) -> impl Iterator<Item = &Check> {
        self.checks
            .iter()
            .filter(|check| check.cost() == Cost::SideEffects)
    }

    fn is_idle(&self) -> bool {
        self.checks.iter().all(|check| check.activity.is_idle())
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
