//! Cancels what is still under way at the deadline, or after a `--while-pid` process has ended.
//!
//! `-T` is not here. The driver applies it, since only the driver knows when a try really began.

use std::time::Duration;

use super::Wait;
use super::check::Check;
use crate::engine::Time;
use crate::engine::run::Run;
use crate::model::{Cost, Cut};

/// What a try of files gets even if it begins at the deadline itself.
const FILE_GRACE: Duration = Duration::from_millis(250);
/// The least that a try may go on for once a `--while-pid` process has ended.
const PATIENCE: Duration = Duration::from_millis(500);

impl Wait {
    pub(super) fn cut_overdue(&mut self, run: &mut Run) {
        let patience = PATIENCE.max(self.round.took * 2);
        for check in &mut self.checks {
            if let Some(cut) = check
                .activity
                .began()
                .and_then(|began| cut_check(check, began, patience, run))
            {
                check.was_cut_off = true;
                check.cancel(cut, run);
            }
        }
        let Some(began) = run.hook.began() else {
            return;
        };
        if run.is_past_deadline() {
            run.cancel_hook(Cut::TimedOut);
        } else if is_out_of_patience(began, patience, run) {
            run.cancel_hook(Cut::Abandoned);
        }
    }
}

/// Why the try of `check` that `began` then must end now, if it must.
fn cut_check(check: &Check, began: Time, patience: Duration, run: &Run) -> Option<Cut> {
    let is_files = check.cost() == Cost::Free;
    if run.is_past_deadline() && (!is_files || run.clock.reached(began + FILE_GRACE)) {
        return Some(Cut::TimedOut);
    }
    // Nothing tells how long a first try should take, and this one is also the last.
    let is_last_look = run.ended_process.is_some_and(|(_, ended)| began >= ended);
    let may_take_its_time = !is_files && check.last.is_none() && is_last_look;
    (!may_take_its_time && is_out_of_patience(began, patience, run)).then_some(Cut::Abandoned)
}

fn is_out_of_patience(began: Time, patience: Duration, run: &Run) -> bool {
    let cutoff = run
        .ended_process
        .map(|(_, ended)| ended.max(began) + patience);
    run.clock.reached(cutoff)
}
