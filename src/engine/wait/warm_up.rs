//! A server often opens its port a moment before it is ready, as PostgreSQL does. The try that finds
//! the port open then fails, and the schedule would sleep for up to a second. A server that we have
//! started ourselves has no crowd of waiters to fear, so it gets a few quick looks first.

use std::collections::BTreeMap;
use std::time::Duration;

use super::checks::Checks;
use crate::engine::run::Run;
use crate::engine::{CheckId, Time};
use crate::model::{Again, Finding, Truth};

/// Each delay is twice the last.
const FIRST_DELAY: Duration = Duration::from_millis(10);
const LONGEST_DELAY: Duration = Duration::from_millis(320);

#[derive(Clone, Copy)]
enum State {
    Untried,
    Refusing,
    /// Its port is open, and the next quick look follows this `delay`.
    Open {
        delay: Duration,
        /// `None` once that look has been asked for.
        due: Option<Time>,
    },
    LeftToSchedule,
}

/// The default gives no server any quick looks.
#[derive(Default)]
pub(super) struct WarmUps(BTreeMap<CheckId, State>);

impl WarmUps {
    pub fn new(servers: impl Iterator<Item = CheckId>, run: &Run) -> Self {
        // With -n, a server is asked no more often than that.
        let are_allowed = run.policy.watch && run.policy.limits.attempts.is_none();
        let servers = servers.filter(|_| are_allowed);
        Self(servers.map(|id| (id, State::Untried)).collect())
    }

    pub fn note_answer(&mut self, id: CheckId, finding: &Finding, now: Time) {
        if let Some(state) = self.0.get_mut(&id) {
            *state = state.after(finding, now);
        }
    }

    pub fn prompt_due_looks(&mut self, checks: &mut Checks, run: &Run) {
        for (&id, state) in &mut self.0 {
            // A try that is under way serves as well, and its answer plans the next.
            if let State::Open { due, .. } = state
                && due.take_if(|due| run.clock.reached(*due)).is_some()
                && checks.get(id).activity().is_idle()
            {
                checks.get(id).note_event();
            }
        }
    }
}

impl State {
    fn after(self, finding: &Finding, now: Time) -> Self {
        let look_after = |delay| Self::Open {
            delay,
            due: Some(now + delay),
        };
        match (self, finding.again) {
            _ if finding.truth == Truth::Holds => Self::LeftToSchedule,
            (Self::Untried | Self::Refusing, Again::FastPoll) => Self::Refusing,
            (Self::Refusing, Again::OnSchedule) => look_after(FIRST_DELAY),
            (Self::Open { delay, .. }, Again::OnSchedule) if delay < LONGEST_DELAY => {
                look_after(delay * 2)
            }
            _ => Self::LeftToSchedule,
        }
    }
}
