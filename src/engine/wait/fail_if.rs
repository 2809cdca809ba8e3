//! `--fail-if`: groups of checks that end the wait as a failure once all the checks of one pass.
//!
//! They are asked in every scheduled round, beside the awaited checks, and are looked at as those
//! are. Before the wait succeeds they are asked once more, so that a bad end that came first is
//! never missed.

use super::check::{RoundPart, TrackedCheck};
use crate::engine::run::Run;
use crate::engine::{CheckId, Time};
use crate::model::{Again, FAILED, Finding, Outcome, Reason, Truth};

/// Whether a group's command may start now. It never runs beside another command.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum CommandStart {
    Allowed,
    Deferred,
}

pub(super) struct FailIf {
    /// In the order of their IDs, and so with the commands last.
    pub checks: Vec<TrackedCheck>,
    /// What each of them last found.
    found: Vec<Reason>,
    phase: Phase,
    /// What ends the wait, from the moment that it is known.
    outcome: Option<Outcome>,
}

enum Phase {
    Watching,
    /// The wait is about to end. These checks are to be asked once their current try has answered.
    LastLook(Vec<CheckId>),
}

impl FailIf {
    pub fn new(checks: Vec<TrackedCheck>) -> Self {
        Self {
            found: vec![Reason::NotTried; checks.len()],
            checks,
            phase: Phase::Watching,
            outcome: None,
        }
    }

    pub fn outcome(&self) -> Option<Outcome> {
        self.outcome.clone()
    }

    /// The first cause is the one that is reported.
    pub fn trigger(&mut self, cause: &str, status: u32) {
        let cause = format!("--fail-if {cause}");
        self.outcome
            .get_or_insert(Outcome::FailIf { cause, status });
    }

    /// Takes in the answer of the check at `index`.
    pub fn answer(&mut self, index: usize, finding: Finding, run: &Run) {
        let check = &mut self.checks[index];
        let is_cut = matches!(finding.reason, Reason::Cut(_));
        // A command that cannot be run would otherwise leave the wait unprotected in silence.
        let is_final = finding.truth == Truth::Fatal || finding.again == Again::Never;
        let status = finding.status;
        self.found[index] = finding.reason.clone();
        check.answer(finding, run);
        match &mut self.phase {
            Phase::Watching => check.plan_repeat(run),
            // Another try would only hang again.
            Phase::LastLook(unasked) if is_cut => unasked.retain(|&id| id != check.id),
            Phase::LastLook(_) => {}
        }
        if is_final && !check.passes() {
            return self.trigger(&self.describe(index), status);
        }
        let group = self.group_of(index);
        if self
            .unconfirmed(&group)
            .is_some_and(|stale| stale.is_empty())
        {
            let causes: Vec<String> = group.iter().map(|&index| self.describe(index)).collect();
            self.trigger(&causes.join(", and "), FAILED);
        }
    }

    fn describe(&self, index: usize) -> String {
        format!(
            "{}: {}",
            self.checks[index].status().spec,
            self.found[index]
        )
    }

    /// The places of the checks that share a group with the one at `index`, which is among them.
    fn group_of(&self, index: usize) -> Vec<usize> {
        let group = |index: usize| self.checks[index].status().spec.fail_if;
        (0..self.checks.len())
            .filter(|&other| group(other) == group(index))
            .collect()
    }

    /// If all of `group` show as passing: those that have not been tried since the last of the
    /// others began to pass, and so may never have passed together with it.
    fn unconfirmed(&self, group: &[usize]) -> Option<Vec<usize>> {
        let passing_since = |&index: &usize| Some((self.checks[index].status().ready_at?, index));
        let each: Vec<(Time, usize)> = group.iter().map(passing_since).collect::<Option<_>>()?;
        let (since, latest) = each.into_iter().max()?;
        let is_stale = |&index: &usize| {
            self.checks[index]
                .last()
                .is_some_and(|last| last.began < since)
        };
        Some(
            group
                .iter()
                .copied()
                .filter(|&index| index != latest)
                .filter(is_stale)
                .collect(),
        )
    }

    /// Its commands sit this round out if an `awaited` one is still running from the last.
    pub fn join_round(&mut self, awaited: &[TrackedCheck]) {
        let may_run_command = !runs_a_command(awaited);
        let joining = self
            .checks
            .iter_mut()
            .filter(|check| may_run_command || !check.is_command());
        joining.for_each(TrackedCheck::join_round);
    }

    /// Starts the tries that are wanted. Commands run one at a time, each once the rest of its group
    /// has passed.
    pub fn ask(&mut self, command: CommandStart, run: &mut Run) {
        let mut may_run_command = command == CommandStart::Allowed && !runs_a_command(&self.checks);
        for index in 0..self.checks.len() {
            if self.is_to_be_asked_again(index) {
                self.checks[index].drop_repeat();
                self.checks[index].join_round();
            }
            if !self.checks[index].is_command() {
                self.checks[index].ask(true, run);
                continue;
            }
            let group = self.group_of(index);
            let mut others = group
                .iter()
                .filter(|&&other| other != index)
                .map(|&other| &self.checks[other]);
            let have_answered = others.clone().all(is_settled);
            let is_wanted = others.all(TrackedCheck::passes);
            if may_run_command && have_answered {
                self.checks[index].ask(is_wanted, run);
            }
            may_run_command &= self.checks[index].round_part() == RoundPart::Done;
        }
    }

    fn is_to_be_asked_again(&mut self, index: usize) -> bool {
        let check = &self.checks[index];
        if !check.activity().is_idle() || check.was_cut_off() {
            return false;
        }
        if let Phase::LastLook(unasked) = &mut self.phase
            && let Some(place) = unasked.iter().position(|&id| id == check.id)
        {
            unasked.swap_remove(place);
            return true;
        }
        // A command is confirmed by its next run, since it can run only at certain times.
        check.passes()
            && !check.is_command()
            && self
                .unconfirmed(&self.group_of(index))
                .is_some_and(|stale| stale.contains(&index))
    }

    /// Whether the round has to wait before it runs its own command or closes. Commands cannot run
    /// side by side, and a bad end that is there already should spare the command its side effects.
    pub fn holds_up_round(&self) -> bool {
        let mut quick_or_exclusive = self
            .checks
            .iter()
            .filter(|check| check.is_free() || check.is_command());
        quick_or_exclusive.any(|check| check.round_part() != RoundPart::Done)
    }

    /// Gives the checks a last look before the wait ends with `outcome`, and tells whether that is over.
    pub fn look_last(&mut self, outcome: &Outcome, command: CommandStart, run: &mut Run) -> bool {
        if let Phase::Watching = self.phase {
            // After a failed attempt, a check that costs something has had its try in that attempt.
            let asks_all = matches!(outcome, Outcome::Success | Outcome::ProcessEnded(_));
            let to_ask = self
                .checks
                .iter()
                .filter(|check| asks_all || check.is_free());
            self.phase = Phase::LastLook(to_ask.map(|check| check.id).collect());
        }
        self.ask(command, run);
        self.checks.iter().all(is_settled)
    }
}

fn is_settled(check: &TrackedCheck) -> bool {
    check.round_part() == RoundPart::Done && check.activity().is_idle()
}

fn runs_a_command(checks: &[TrackedCheck]) -> bool {
    checks
        .iter()
        .any(|check| check.is_command() && !check.activity().is_idle())
}
