//! A server often opens its port a moment before it is ready, as PostgreSQL does. The try that finds
//! the port open then fails, and the schedule would sleep for up to a second. A server that we have
//! started ourselves has no crowd of waiters to fear, so it gets a few quick tries first.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::stage::StageChecks;
use crate::engine::{CheckId, Input};
use crate::model::{Again, Finding, Policy, Truth};
use crate::sys::{earliest, is_past};

/// Each delay is twice the last.
const FIRST_DELAY: Duration = Duration::from_millis(10);
const LONGEST_DELAY: Duration = Duration::from_millis(320);

#[derive(Clone, Copy)]
enum State {
    Untried,
    Refusing,
    /// Its port is open, and the next quick try is `due` after this `delay`. `None` once that has been ordered.
    Open {
        delay: Duration,
        due: Option<Instant>,
    },
    LeftToSchedule,
}

/// The quick tries of the servers of one stage's services.
pub(super) struct WarmUps(BTreeMap<CheckId, State>);

impl WarmUps {
    pub(super) fn new(checks: &StageChecks, policy: &Policy) -> Self {
        // With -n, a server is asked no more often than that.
        let are_allowed = policy.watch && policy.limits.attempts.is_none();
        let servers = checks.own_servers().filter(|_| are_allowed);
        Self(servers.map(|id| (id, State::Untried)).collect())
    }

    /// Adds to `news`, which holds the probes' answers already.
    pub(super) fn tend(&mut self, is_idle: impl Fn(CheckId) -> bool, news: &mut Vec<Input>) {
        for input in news.iter() {
            if let Input::Found(id, finding) = input
                && let Some(state) = self.0.get_mut(id)
            {
                *state = state.after(finding);
            }
        }
        for (&id, state) in &mut self.0 {
            // A try that is under way serves as well, and its answer plans the next.
            if let State::Open { due, .. } = state
                && due.take_if(|due| is_past(Some(*due))).is_some()
                && is_idle(id)
            {
                news.push(Input::Changed(id));
            }
        }
    }

    pub(super) fn next_timeout(&self) -> Option<Instant> {
        earliest(self.0.values().map(|state| match state {
            State::Open { due, .. } => *due,
            _ => None,
        }))
    }
}

impl State {
    fn after(self, finding: &Finding) -> Self {
        let try_after = |delay| Self::Open {
            delay,
            due: Some(Instant::now() + delay),
        };
        match (self, finding.again) {
            _ if finding.truth == Truth::Holds => Self::LeftToSchedule,
            (Self::Untried | Self::Refusing, Again::FastPoll) => Self::Refusing,
            (Self::Refusing, Again::OnSchedule) => try_after(FIRST_DELAY),
            (Self::Open { delay, .. }, Again::OnSchedule) if delay < LONGEST_DELAY => {
                try_after(delay * 2)
            }
            _ => Self::LeftToSchedule,
        }
    }
}
