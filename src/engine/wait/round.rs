//! A round asks every check once: all files together, then all servers together, then the command.
//!
//! When all checks must pass, each step waits for the one before it. That costs nothing, since
//! the wait cannot succeed without the slow check, and it keeps the later answers up to date.
//!
//! Under `--any`, a step waits only for a short head start. So a server is spared if a file is
//! there already, and yet a check that hangs holds up no other.

use std::time::Duration;

use super::Wait;
use super::check::{Check, Turn};
use crate::engine::run::Run;
use crate::engine::{CheckId, Time};
use crate::model::{Again, Cost, Need};

#[derive(Clone, Copy, Default)]
pub(super) struct Round {
    pub began: Time,
    is_open: bool,
    /// How long the last round that was closed took.
    pub took: Duration,
}

#[derive(Clone, Copy)]
pub(super) enum RoundResult {
    Passed,
    Failed,
}

/// How long a try has to itself before checks of `later` steps stop waiting for it. The command
/// waits longest, since running it may have side effects.
fn head_start(later: Cost, run: &Run) -> Duration {
    let usual = match later {
        Cost::Free | Cost::ServerLoad => Duration::from_millis(50),
        Cost::SideEffects => Duration::from_millis(500),
    };
    run.deadline()
        .map_or(usual, |timeout| usual.min(timeout / 4))
}

/// Whether the round still needs `check`, and it has been under way for less than `time`.
fn is_within_head_start(time: Duration, check: &Check, run: &Run) -> bool {
    // One that is due and idle is about to be asked.
    let began = check.activity.began().unwrap_or(run.clock.now());
    check.turn != Turn::Done && !is_cooling_down(check, run) && !run.clock.reached(began + time)
}

/// Whether `check` is a server that answered too recently to be asked again yet.
fn is_cooling_down(check: &Check, run: &Run) -> bool {
    let is_too_soon = |moment| run.ended_process.is_none() && !run.clock.reached(moment);
    check.cost() == Cost::ServerLoad && check.repeat_at.is_some_and(is_too_soon)
}

impl Wait {
    pub(super) fn open_round(&mut self, began: Time, run: &mut Run) {
        self.round.began = began;
        self.round.is_open = true;
        self.newly_passing.clear();
        if run.policy.stable.is_some() {
            // An event during the very first try may already disprove stability.
            self.watch(run);
        }
        for check in &mut self.checks {
            // A file is asked anew, since its try may have begun before it changed. A server or
            // the command is spared that, and the try that is under way counts for this round.
            let is_under_way = !check.activity.is_idle() && check.cost() != Cost::Free;
            check.turn = if is_under_way { Turn::Asked } else { Turn::Due };
        }
    }

    pub(super) fn close_round(&mut self, run: &Run) {
        if std::mem::take(&mut self.round.is_open) {
            self.round.took = run.clock.now() - self.round.began;
        }
        self.newly_passing.clear();
        for check in &mut self.checks {
            check.repeat_at = None;
            check.repeats = 0;
            match (check.turn, check.cost()) {
                (Turn::Due, Cost::SideEffects) => check.skip(),
                (Turn::Due, _) => check.turn = Turn::Done,
                _ => {}
            }
        }
    }

    /// Whether the check `id` is a server that has only now answered a try from the last round.
    pub(super) fn is_late_server(&self, id: CheckId) -> bool {
        let check = &self.checks[id];
        let closed = self.round.began + self.round.took;
        check.cost() == Cost::ServerLoad && check.last.is_some_and(|last| last.began <= closed)
    }

    /// Starts the checks whose step has come.
    pub(super) fn ask_due(&mut self, run: &mut Run) {
        self.confirm_late_passes(run);
        for cost in [Cost::Free, Cost::ServerLoad] {
            if !self.has_step_come(cost, run) {
                return;
            }
            // Only files can be asked at the deadline itself.
            let is_wanted = cost == Cost::Free || !run.is_past_deadline();
            let checks = self.checks.iter_mut().filter(|check| check.cost() == cost);
            checks.for_each(|check| ask_if_due(check, is_wanted, run));
        }
        if !self.has_step_come(Cost::SideEffects, run) {
            return;
        }
        // Commands run one at a time: only if every earlier check passes or, under --any, none does.
        for id in self.checks.len() - self.commands().count()..self.checks.len() {
            let mut earlier = self.checks[..id].iter();
            let is_needed = match run.policy.need {
                Need::All => earlier.all(Check::passes),
                Need::Any => !earlier.any(passes_this_round),
            };
            let is_wanted = is_needed && !run.is_past_deadline();
            ask_if_due(&mut self.checks[id], is_wanted, run);
            if self.checks[id].turn != Turn::Done {
                return;
            }
        }
    }

    fn has_step_come(&self, cost: Cost, run: &Run) -> bool {
        let mut earlier = self.checks.iter().filter(|check| check.cost() < cost);
        match (run.policy.need, cost) {
            (Need::All, _) => earlier.all(|check| check.turn == Turn::Done),
            // A file that passes may never prove stable, so the servers are needed regardless.
            (Need::Any, Cost::ServerLoad) if run.policy.stable.is_some() => true,
            (Need::Any, _) => {
                !earlier.any(|check| is_within_head_start(head_start(cost, run), check, run))
            }
        }
    }

    /// Whether the round is waiting for a check of `cost` that has only just been asked.
    pub(super) fn has_head_start(&self, cost: Cost, run: &Run) -> bool {
        let mut checks = self.checks.iter().filter(|check| check.cost() == cost);
        let has_begun = |check: &Check| cost != Cost::SideEffects || !check.activity.is_idle();
        checks.any(|check| {
            has_begun(check) && is_within_head_start(head_start(cost, run), check, run)
        })
    }

    /// `None` while the round is open.
    pub(super) fn result(&self, run: &Run) -> Option<RoundResult> {
        let passed = match run.policy.need {
            Need::All => self.checks.iter().all(passes_this_round),
            // Without --stable, a check that passes has ended the run, or is just about to.
            Need::Any if run.policy.stable.is_none() && self.checks.iter().any(Check::passes) => {
                return None;
            }
            Need::Any => self.checks.iter().any(passes_this_round),
        };
        if passed {
            Some(RoundResult::Passed)
        } else if self.checks.iter().all(|check| check.turn == Turn::Done)
            || self.command_ends_round(run)
        {
            Some(RoundResult::Failed)
        } else {
            None
        }
    }

    /// Whether the command has failed, and need not wait for a check that hangs before it is run
    /// again. Each run of it is an attempt, so that attempt has to end here.
    fn command_ends_round(&self, run: &Run) -> bool {
        let may_run_again =
            |command: &Check| command.last.is_some_and(|last| last.again != Again::Never);
        Self::are_checks_independent(run)
            && !Self::is_winding_down(run)
            && self
                .commands()
                .any(|command| command.turn == Turn::Done && may_run_again(command))
    }

    /// Under `--any`, attempts go on without a server that hangs or has sent `Retry-After`. But
    /// `-n` promises each check that many tries, so with it they wait.
    pub(super) fn are_checks_independent(run: &Run) -> bool {
        run.policy.need == Need::Any && run.policy.limits.attempts.is_none()
    }

    /// When all must pass, one that a look found passing earlier in the round may have stopped
    /// again while a slow server was awaited. So once all else has answered, it and the files are
    /// asked once more.
    fn confirm_late_passes(&mut self, run: &Run) {
        let mut others = self
            .checks
            .iter()
            .filter(|check| check.cost() != Cost::SideEffects);
        if run.policy.need == Need::Any
            || self.newly_passing.is_empty()
            || !others.all(passes_this_round)
        {
            return;
        }
        let late = std::mem::take(&mut self.newly_passing);
        for (id, check) in self.checks.iter_mut().enumerate() {
            let is_current = check.answer_since(run.clock.now()).is_some();
            if !is_current && (check.cost() == Cost::Free || late.contains(&id)) {
                check.turn = Turn::Due;
            }
        }
    }
}

fn ask_if_due(check: &mut Check, is_wanted: bool, run: &mut Run) {
    if check.turn != Turn::Due || !check.activity.is_idle() {
        return;
    }
    if !is_wanted || check.retry_after(run.clock.now()).is_some() {
        check.skip();
    } else if !is_cooling_down(check, run) {
        check.turn = Turn::Asked;
        check.start(run);
    }
}

fn passes_this_round(check: &Check) -> bool {
    check.turn == Turn::Done && check.passes()
}
