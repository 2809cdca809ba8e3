//! What a run has to do with detached services.

use anyhow::Result;

use crate::config::{Config, ServiceUse};
use crate::detached::{self, Claim, ClaimLimits, Holder, JoinedHolder, Supervisor};
use crate::engine::lifecycle::RunKind;
use crate::model::{Outcome, words};
use crate::report::Console;
use crate::sys::Events;

pub(super) enum DetachedRole {
    None,
    Supervisor(Supervisor),
    Holder(Box<Holder>),
    /// Another run holds the services that this one was to detach.
    Joiner(JoinedHolder),
    /// This run cannot detach or supervise, and its wait has this outcome.
    Refused(Outcome),
    /// The holder has done the run in our place.
    Caller {
        status: u32,
    },
}

impl DetachedRole {
    /// With `--detach` this returns twice: in the holder, and later in the process that the caller started.
    pub(super) fn take(config: &Config, console: &mut Console, events: &mut Events) -> Self {
        // As an outcome, the error reaches the report and the journal too.
        Self::try_to_take(config, console, events)
            .unwrap_or_else(|error| Self::Refused(Outcome::Error(words::error(&error))))
    }

    fn try_to_take(config: &Config, console: &mut Console, events: &mut Events) -> Result<Self> {
        Ok(match &config.services {
            ServiceUse::None | ServiceUse::ForCommand => Self::None,
            ServiceUse::Supervised { .. } => Self::Supervisor(Supervisor::new()?),
            ServiceUse::Detached(detach) => {
                let retry_for = config.policy.limits.retry_for;
                let limits = ClaimLimits {
                    deadline: config.deadline(),
                    retries_end: retry_for.map(|limit| config.started + limit),
                };
                match detached::claim(detach, limits, console, events)? {
                    Claim::Holder(holder) => Self::Holder(holder),
                    Claim::Caller { status } => Self::Caller { status },
                    Claim::Joined(holder) => Self::Joiner(holder),
                    Claim::Refused(outcome) => Self::Refused(outcome),
                }
            }
        })
    }

    pub(super) fn run_kind(&self, config: &Config) -> RunKind {
        match (self, &config.services) {
            (Self::Holder(_), _) => RunKind::Detached,
            (_, ServiceUse::Detached(_)) => RunKind::Joined,
            (_, ServiceUse::ForCommand | ServiceUse::Supervised { .. }) => RunKind::WithCommand,
            (_, ServiceUse::None) => RunKind::Plain,
        }
    }

    pub(super) fn holder(&mut self) -> Option<&mut Holder> {
        match self {
            Self::Holder(holder) => Some(holder),
            _ => None,
        }
    }

    pub(super) fn supervisor(&mut self) -> Option<&mut Supervisor> {
        match self {
            Self::Supervisor(supervisor) => Some(supervisor),
            _ => None,
        }
    }
}
