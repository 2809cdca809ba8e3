//! All the checks of a wait, and what is done to them alike in any phase.

use std::time::Duration;

use super::check::TrackedCheck;
use super::fail_if::{CommandStart, FailIf};
use super::looks::{During, start_due_looks};
use super::round::has_head_start;
use crate::engine::CheckId;
use crate::engine::run::Run;
use crate::model::{self, CheckSpec, CheckStatus, Cost, Cut};

/// The least that a task may go on for once a `--while-pid` process has ended.
const LEAST_GRACE: Duration = Duration::from_millis(500);

pub(super) struct Checks {
    /// In the order of their IDs.
    pub awaited: Vec<TrackedCheck>,
    pub fail_if: FailIf,
}

/// Which of the two lists a check is in, and where.
pub(super) enum CheckIndex {
    Awaited(usize),
    FailIf(usize),
}

impl Checks {
    pub fn new(specs: Vec<CheckSpec>) -> Self {
        let (awaited, fail_if) = (0..)
            .zip(specs)
            .map(|(id, spec)| TrackedCheck::new(id, spec))
            .partition(|check| check.status().spec.fail_if.is_none());
        Self {
            awaited,
            fail_if: FailIf::new(fail_if),
        }
    }

    /// In the order of their IDs.
    pub fn statuses(&self) -> Vec<&CheckStatus> {
        let mut all: Vec<_> = self.awaited.iter().chain(&self.fail_if.checks).collect();
        all.sort_by_key(|check| check.id);
        all.into_iter().map(TrackedCheck::status).collect()
    }

    pub fn all(&mut self) -> impl Iterator<Item = &mut TrackedCheck> {
        self.awaited.iter_mut().chain(&mut self.fail_if.checks)
    }

    pub fn index_of(&self, id: CheckId) -> CheckIndex {
        match self.awaited.binary_search_by_key(&id, |check| check.id) {
            Ok(index) => CheckIndex::Awaited(index),
            Err(awaited_before) => CheckIndex::FailIf(id - awaited_before),
        }
    }

    pub fn get(&mut self, id: CheckId) -> &mut TrackedCheck {
        match self.index_of(id) {
            CheckIndex::Awaited(index) => &mut self.awaited[index],
            CheckIndex::FailIf(index) => &mut self.fail_if.checks[index],
        }
    }

    /// Whether no awaited check is being tried.
    pub fn is_idle(&self) -> bool {
        self.awaited.iter().all(|check| check.activity().is_idle())
    }

    /// Why the attempt failed. A lone check needs no name.
    pub fn failure(&self) -> String {
        match (&self.awaited[0].status().failure, self.awaited.len()) {
            (Some(reason), 1) => reason.to_string(),
            _ => model::describe_pending(
                self.awaited.iter().map(TrackedCheck::status),
                model::MOST_CHECKS_NAMED,
            ),
        }
    }

    pub fn start_looks(&mut self, during: During, run: &mut Run) {
        // A run that passes at once never needs its watches, so they are set only now.
        let has_failed = |check: &TrackedCheck| check.last().is_some() && !check.passes();
        if self.all().any(|check| has_failed(check)) {
            self.watch(run);
        }
        // A command may be writing the very file that is awaited, so a quick one gets to finish.
        let is_head_start = during == During::Round
            && has_head_start(Cost::SideEffects, &self.awaited, run)
            && !run.is_winding_down();
        let for_awaited = if is_head_start {
            During::HeadStart
        } else {
            during
        };
        start_due_looks(&mut self.awaited, for_awaited, run);
        self.look_for_failures(during, run);
    }

    /// While the run waits for a turn, the servers that it shares are left alone.
    pub fn start_looks_in_line(&mut self, run: &mut Run) {
        self.watch(run);
        // Even under --no-watch, since the first look finds what --fresh compares with.
        let is_untried =
            |check: &TrackedCheck| check.last().is_none() && check.activity().is_idle();
        let untried = self
            .all()
            .filter(|check| check.is_free() && is_untried(check));
        untried.for_each(TrackedCheck::note_event);
        for check in self.awaited.iter_mut().filter(|check| check.is_free()) {
            start_due_looks(std::slice::from_mut(check), During::Rest, run);
        }
        self.look_for_failures(During::Rest, run);
    }

    fn look_for_failures(&mut self, during: During, run: &mut Run) {
        self.fail_if.ask(CommandStart::Deferred, run);
        start_due_looks(&mut self.fail_if.checks, during, run);
    }

    /// Each free check is looked at once more, since it may have changed before its watch was set.
    pub fn watch(&mut self, run: &mut Run) {
        if run.start_watching() {
            let free = self.all().filter(|check| check.is_free());
            free.for_each(TrackedCheck::note_event);
        }
    }

    /// Cancels the tries and the hook that the deadline, or the end of a process, leaves no time for.
    pub fn cut_overdue(&mut self, last_round_took: Duration, run: &mut Run) {
        let grace = LEAST_GRACE.max(last_round_took * 2);
        for check in self.all() {
            check.cut_if_overdue(grace, run);
        }
        match run.hook.began() {
            Some(_) if run.is_past_deadline() => run.cancel_hook(Cut::TimedOut),
            Some(began) if run.has_outlived_process(began, grace) => {
                run.cancel_hook(Cut::Abandoned)
            }
            _ => {}
        }
    }
}
