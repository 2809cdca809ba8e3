//! When all checks must pass, a look that finds the last missing one brings an attempt forward.

use std::collections::BTreeSet;

use super::check::TrackedCheck;
use crate::engine::Time;
use crate::engine::run::Run;
use crate::model::{Cost, Need};

#[derive(Default)]
pub(super) struct EarlyAttempts {
    /// The places of the checks that have begun to pass since the last round, and have not been considered yet.
    newly_passing: Vec<usize>,
    /// Each check may bring forward only one attempt that costs something, so that a file that
    /// comes and goes cannot flood the servers or rerun the command.
    spent: BTreeSet<usize>,
}

impl EarlyAttempts {
    pub fn note_pass(&mut self, index: usize) {
        self.newly_passing.push(index);
    }

    pub fn forget_passes(&mut self) {
        self.newly_passing.clear();
    }

    /// If an attempt is to begin now: when the look that calls for it began.
    pub fn take_due(&mut self, checks: &mut [TrackedCheck], run: &Run) -> Option<Time> {
        let newly_passing = std::mem::take(&mut self.newly_passing);
        let began = checks[*newly_passing.last()?].last()?.began;
        let fails = |check| is_known_to_fail(check, began, run.clock.now());
        if run.policy.need == Need::Any || checks.iter().any(fails) {
            return None;
        }
        let costs_nothing = |check: &TrackedCheck| check.is_free() || has_just_passed(check, began);
        if checks.iter().all(costs_nothing)
            || newly_passing
                .into_iter()
                .any(|index| self.spent.insert(index))
        {
            return Some(began);
        }
        // The wait goes on only because some passes are too old, so the status has to name those.
        if checks.iter().all(TrackedCheck::passes) {
            let too_old = checks.iter_mut().filter(|check| !costs_nothing(check));
            too_old.for_each(TrackedCheck::skip);
        }
        None
    }
}

/// Spares the checks that passed in the look that `began` then a second try in the new round.
pub(super) fn keep_recent_passes(checks: &mut [TrackedCheck], began: Time, now: Time) {
    for check in checks {
        // Of a check that is free to ask, only the very latest answer will do.
        if has_just_passed(check, if check.is_free() { now } else { began }) {
            check.end_part();
        }
    }
}

fn has_just_passed(check: &TrackedCheck, since: Time) -> bool {
    let is_current = check.activity().is_idle() && check.has_answered_since(since);
    check.passes() && is_current && !check.is_command()
}

/// Whether `check` fails, and either has only just said so or would tell us if that changed.
fn is_known_to_fail(check: &TrackedCheck, look_began: Time, now: Time) -> bool {
    let is_current = check.cost() == Cost::ServerLoad && check.has_answered_since(look_began);
    let would_tell = check.is_free() || check.refused_at().is_some();
    !check.passes() && (is_current || would_tell || !check.retry_after(now).is_zero())
}
