//! A round asks every check once, in three steps: the free checks together, then all servers
//! together, then the commands.
//!
//! When all checks must pass, each step waits for the one before it. That costs nothing, since
//! the wait cannot succeed without the slow check, and it keeps the later answers up to date.
//!
//! Under `--any`, a step waits only for a short head start. So a server is spared if a file is
//! there already, and yet a check that hangs holds up no other.

use std::time::Duration;

use super::check::{RoundPart, TrackedCheck};
use crate::engine::run::Run;
use crate::engine::{CheckId, Time};
use crate::model::{Again, Cost, Need};

#[derive(Default)]
pub(super) struct Round {
    pub began: Time,
    /// `None` while it is open.
    pub closed: Option<Time>,
    /// How long the last round that was closed took.
    pub took: Duration,
    /// The checks that failed when the round asked them, and that a look has since found passing.
    late_passes: Vec<CheckId>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum RoundResult {
    Passed,
    Failed,
}

impl Round {
    pub fn open(&mut self, began: Time, checks: &mut [TrackedCheck]) {
        self.began = began;
        self.closed = None;
        checks.iter_mut().for_each(TrackedCheck::join_round);
    }

    pub fn note_late_pass(&mut self, id: CheckId) {
        self.late_passes.push(id);
    }

    /// Starts the checks whose step has come, and closes the round once it has a result. While
    /// it `is_held_up`, it neither starts a command nor closes.
    pub fn advance(
        &mut self,
        checks: &mut [TrackedCheck],
        is_held_up: bool,
        run: &mut Run,
    ) -> Option<RoundResult> {
        self.confirm_late_passes(checks, run);
        let may_ask_commands = ask_before_commands(checks, run);
        if is_held_up {
            return None;
        }
        if may_ask_commands {
            ask_commands(checks, run);
        }
        let result = result(checks, run)?;
        self.took = *self.closed.get_or_insert(run.clock.now()) - self.began;
        self.late_passes.clear();
        checks.iter_mut().for_each(TrackedCheck::leave_round);
        Some(result)
    }

    /// When all must pass, a check that passed late may have stopped again while a slow server was
    /// awaited. So once all else has answered, it and the free checks are asked once more.
    fn confirm_late_passes(&mut self, checks: &mut [TrackedCheck], run: &Run) {
        let mut before_commands = checks.iter().filter(|check| !check.is_command());
        if run.policy.need == Need::Any
            || self.late_passes.is_empty()
            || !before_commands.all(passes_this_round)
        {
            return;
        }
        let late = std::mem::take(&mut self.late_passes);
        for check in checks {
            let is_current = check.has_answered_since(run.clock.now());
            if !is_current && (check.is_free() || late.contains(&check.id)) {
                check.join_round();
            }
        }
    }
}

/// Tells whether the step of the commands has come.
fn ask_before_commands(checks: &mut [TrackedCheck], run: &mut Run) -> bool {
    for step in [Cost::Free, Cost::ServerLoad] {
        if !has_step_come(step, checks, run) {
            return false;
        }
        for check in checks.iter_mut().filter(|check| check.cost() == step) {
            check.ask(true, run);
        }
    }
    has_step_come(Cost::SideEffects, checks, run)
}

/// Commands run one at a time: only if every earlier check passes or, under `--any`, none does.
fn ask_commands(checks: &mut [TrackedCheck], run: &mut Run) {
    for index in checks.partition_point(|check| !check.is_command())..checks.len() {
        let mut earlier = checks[..index].iter();
        let is_wanted = match run.policy.need {
            Need::All => earlier.all(TrackedCheck::passes),
            Need::Any => !earlier.any(passes_this_round),
        };
        checks[index].ask(is_wanted, run);
        if checks[index].round_part() != RoundPart::Done {
            return;
        }
    }
}

fn has_step_come(step: Cost, checks: &[TrackedCheck], run: &Run) -> bool {
    let mut earlier = checks.iter().filter(|check| check.cost() < step);
    match (run.policy.need, step) {
        (Need::All, _) => earlier.all(|check| check.round_part() == RoundPart::Done),
        // A file that passes may never prove stable, so the servers are needed regardless.
        (Need::Any, Cost::ServerLoad) if run.policy.stable.is_some() => true,
        (Need::Any, _) => !earlier.any(|check| holds_up(step, check, run)),
    }
}

/// Whether the round is waiting for a check of this `step` that has only just been asked.
pub(super) fn has_head_start(step: Cost, checks: &[TrackedCheck], run: &Run) -> bool {
    let has_begun = |check: &TrackedCheck| !check.is_command() || !check.activity().is_idle();
    let mut in_step = checks.iter().filter(|check| check.cost() == step);
    in_step.any(|check| has_begun(check) && holds_up(step, check, run))
}

/// Whether the round still needs `check`, and its try is so young that `step` waits for it. The
/// command waits longest, since running it may have side effects.
fn holds_up(step: Cost, check: &TrackedCheck, run: &Run) -> bool {
    let usual = match step {
        Cost::Free | Cost::ServerLoad => Duration::from_millis(50),
        Cost::SideEffects => Duration::from_millis(500),
    };
    let head_start = run
        .deadline()
        .map_or(usual, |timeout| usual.min(timeout / 4));
    // One that is idle is about to be asked.
    let began = check.activity().began().unwrap_or(run.clock.now());
    check.round_part() != RoundPart::Done
        && !check.is_cooling_down(run)
        && !run.clock.reached(began + head_start)
}

/// `None` while the round has to go on.
fn result(checks: &[TrackedCheck], run: &Run) -> Option<RoundResult> {
    let passed = match run.policy.need {
        Need::All => checks.iter().all(passes_this_round),
        // Without --stable, a check that passes has ended the run, or is just about to.
        Need::Any if run.policy.stable.is_none() && checks.iter().any(TrackedCheck::passes) => {
            return None;
        }
        Need::Any => checks.iter().any(passes_this_round),
    };
    if passed {
        return Some(RoundResult::Passed);
    }
    let have_all_answered = checks
        .iter()
        .all(|check| check.round_part() == RoundPart::Done);
    (have_all_answered || command_ends_round(checks, run)).then_some(RoundResult::Failed)
}

/// Whether the command has failed, and need not wait for a check that hangs before it is run
/// again. Each run of it is an attempt, so that attempt has to end here.
fn command_ends_round(checks: &[TrackedCheck], run: &Run) -> bool {
    let may_run_again = |check: &TrackedCheck| {
        let is_retried = check.last().is_some_and(|last| last.again != Again::Never);
        check.is_command() && check.round_part() == RoundPart::Done && is_retried
    };
    run.policy.are_checks_independent()
        && !run.is_winding_down()
        && checks.iter().any(may_run_again)
}

fn passes_this_round(check: &TrackedCheck) -> bool {
    check.round_part() == RoundPart::Done && check.passes()
}
