//! The machine that retries a command or waits for checks.
//!
//! - A **round** asks every check once, the cheapest first.
//! - An **attempt** is a round, and under `--stable` the rounds that confirm it. Attempts are what
//!   the schedule spaces, and what `-n` counts.
//! - A **look** tries one check outside of any round's order: after an event, as a fast poll, or
//!   while another check keeps a round open. A command is never looked at.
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
//! This file takes the inputs, and `phases.rs` has every change of phase. The others are parts that
//! know nothing of phases. No phase blocks: a check that hangs stays under way while the others
//! are looked at.

mod attempt;
mod check;
mod checks;
mod early;
mod fail_if;
mod fit;
mod looks;
mod phases;
mod rest;
mod round;
mod stable;
mod turns;
mod warm_up;

use self::attempt::{Attempt, AttemptCount};
use self::check::RoundPart;
use self::checks::{CheckIndex, Checks};
use self::early::EarlyAttempts;
use self::fail_if::CommandStart;
use self::looks::During;
use self::rest::{PendingRest, Rest};
use self::round::Round;
use self::stable::Hold;
use self::turns::Turns;
use self::warm_up::WarmUps;
use super::run::Run;
use super::turns::Reply;
use super::{CheckId, Time};
use crate::model::{CheckSpec, CheckStatus, Cost, Event, FAILED, Finding, Need, Outcome};
use crate::schedule::Readiness;

#[derive(Clone)]
enum Phase {
    Starting,
    /// A round is open.
    Trying(Attempt),
    /// The checks pass, but have not yet done so for as long as `--stable` asks.
    Holding(Hold),
    /// The `--on-retry` script runs, if there is one. The delay begins when it has ended.
    Hook(PendingRest),
    Resting(Rest),
    /// The outcome is known, and what is under way has been cancelled. The attempt that was open,
    /// if one was, goes on record when all of that has answered.
    Stopping(Outcome, Option<Attempt>),
    Done,
}

pub(super) struct Wait {
    checks: Checks,
    phase: Phase,
    phase_began: Time,
    /// The round that is open, or else the last one.
    round: Round,
    early: EarlyAttempts,
    count: AttemptCount,
    turns: Turns,
    warm_ups: WarmUps,
    /// Between which two moments the checks began to pass, which `--learn` wants to know.
    readiness: Readiness,
}

impl Wait {
    pub fn new(checks: Vec<CheckSpec>) -> Self {
        Self {
            checks: Checks::new(checks),
            phase: Phase::Starting,
            phase_began: Time::ZERO,
            round: Round::default(),
            early: EarlyAttempts::default(),
            count: AttemptCount::default(),
            turns: Turns::default(),
            warm_ups: WarmUps::default(),
            readiness: Readiness::default(),
        }
    }

    pub fn statuses(&self) -> Vec<&CheckStatus> {
        self.checks.statuses()
    }

    pub fn readiness(&self) -> Readiness {
        let Readiness { failed, passed } = self.readiness;
        Readiness {
            failed: failed.min(passed),
            passed,
        }
    }

    pub fn take_turns(&mut self, run: &mut Run) {
        self.turns = Turns::shared(&self.checks.awaited, run);
        // A Retry-After that another run saw may leave this one no attempt to take a status from.
        run.last_status = FAILED;
    }

    pub fn warm_up(&mut self, servers: impl Iterator<Item = CheckId>, run: &Run) {
        self.warm_ups = WarmUps::new(servers, run);
    }

    pub fn replied(&mut self, reply: Reply, run: &mut Run) {
        self.turns.take_reply(reply, &mut self.checks.awaited, run);
    }

    pub fn called(&mut self) {
        self.turns.call();
    }

    pub fn changed(&mut self, id: CheckId) {
        self.checks.get(id).note_event();
    }

    pub fn disturbed(&mut self, id: CheckId, now: Time) {
        self.checks.get(id).disturb(now);
    }

    pub fn found(&mut self, id: CheckId, finding: Finding, run: &Run) {
        self.warm_ups.note_answer(id, &finding, run.clock.now());
        if let Some(reply) = &finding.fail_if {
            let cause = format!("{}: {reply}", self.checks.get(id).status().spec);
            self.checks.fail_if.trigger(&cause, FAILED);
        }
        let index = match self.checks.index_of(id) {
            CheckIndex::Awaited(index) => index,
            CheckIndex::FailIf(index) => return self.checks.fail_if.answer(index, finding, run),
        };
        let is_needed = run.policy.need == Need::All || self.checks.awaited.len() == 1;
        let check = &mut self.checks.awaited[index];
        let was_look = check.round_part() == RoundPart::Done;
        let news = check.answer(finding, run);
        if news.progress {
            self.count.note_progress();
        }
        let Some(last) = check
            .last()
            .filter(|_| !matches!(self.phase, Phase::Stopping(..)))
        else {
            return;
        };
        if was_look && news.began_to_pass {
            self.readiness.passed = last.began;
        } else if was_look && is_needed && !check.passes() {
            self.readiness.failed = self.readiness.failed.max(last.began);
        }
        let is_late_server =
            check.cost() == Cost::ServerLoad && Some(last.began) <= self.round.closed;
        match self.phase {
            Phase::Trying(_) if was_look && news.began_to_pass => self.round.note_late_pass(id),
            Phase::Trying(_) => check.plan_repeat(run),
            Phase::Hook(_) | Phase::Resting(_) if news.began_to_pass => self.early.note_pass(index),
            Phase::Hook(_) | Phase::Resting(_) if is_late_server => check.plan_repeat(run),
            _ => {}
        }
    }

    pub fn advance(&mut self, run: &mut Run) {
        self.warm_ups.prompt_due_looks(&mut self.checks, run);
        while let Some(next) = self.next_phase(run) {
            let spent = run.clock.now() - self.phase_began;
            match std::mem::replace(&mut self.phase, next) {
                Phase::Resting(_) | Phase::Holding(_) => run.record.waiting += spent,
                Phase::Starting | Phase::Done => {}
                _ => run.record.running += spent,
            }
            self.phase_began = run.clock.now();
        }
        match self.phase {
            Phase::Resting(Rest::GivingUp) => {}
            Phase::Trying(_) => self.checks.start_looks(During::Round, run),
            Phase::Resting(_) if self.turns.is_in_line() => self.checks.start_looks_in_line(run),
            Phase::Holding(_) | Phase::Resting(_) => self.checks.start_looks(During::Rest, run),
            // Nothing is watched beside a hook, but a bad end that the attempt has seen is confirmed.
            Phase::Hook(_) => self.checks.fail_if.ask(CommandStart::Deferred, run),
            _ => {}
        }
        self.checks.cut_overdue(self.round.took, run);
        match self.phase {
            _ if run.is_winding_down() => {}
            Phase::Resting(Rest::UntilTurn { .. }) if !self.turns.is_in_line() => {}
            Phase::Resting(rest) => run.tell(Event::Waiting {
                next_attempt: rest.next_attempt(),
            }),
            _ => {}
        }
    }
}
