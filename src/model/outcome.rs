//! How a run ended, and the exit status that says so.

use super::{Pid, Signal};

pub const FAILED: u32 = 1;
pub const TIMED_OUT: u32 = 124;
pub const OWN_ERROR: u32 = 125;
pub const CANNOT_RUN: u32 = 126;
pub const NOT_FOUND: u32 = 127;

/// A status in here is the last attempt's, and never 0.
#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Success,
    MaxAttempts(u32),
    /// The status is [`TIMED_OUT`], but for a worker whose last run was an error.
    Timeout(u32),
    /// A rule forbids another attempt.
    Stopped(u32),
    /// A `--fail-if` group has passed, or can never be judged, as `cause` says.
    FailIf {
        cause: String,
        status: u32,
    },
    /// A `--while-pid` process is gone.
    ProcessEnded(Pid),
    /// A service has failed or could not be started, as this says. It is not for the JSON.
    ServiceFailed(String),
    /// The wait succeeded, and then a service has crashed in a way that fails the run.
    Crashed,
    Interrupted(Signal),
    /// smartdelay itself failed, for this cause.
    Error(String),
}

impl Outcome {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Success => "success",
            Self::MaxAttempts(_) => "max_attempts",
            Self::Timeout(_) => "timeout",
            Self::Stopped(_)
            | Self::FailIf { .. }
            | Self::ProcessEnded(_)
            | Self::ServiceFailed(_)
            | Self::Crashed => "stopped",
            Self::Interrupted(_) => "interrupted",
            Self::Error(_) => "error",
        }
    }

    /// The exit status of a run with `--start` whose wait ended so. A `signal` may have come later.
    pub fn status_of_run(&self, signal: Option<Signal>, command_status: Option<u32>) -> u32 {
        match (signal, self, command_status) {
            (Some(signal), ..) => signal.status(),
            (None, Self::Success, Some(status)) => status,
            (None, ..) => self.status(),
        }
    }

    /// What the calling shell will see.
    pub fn status(&self) -> u32 {
        match *self {
            Self::Success => 0,
            Self::MaxAttempts(status)
            | Self::Timeout(status)
            | Self::Stopped(status)
            | Self::FailIf { status, .. } => status,
            Self::ProcessEnded(_) | Self::ServiceFailed(_) | Self::Crashed => FAILED,
            Self::Interrupted(signal) => signal.status(),
            Self::Error(_) => OWN_ERROR,
        }
    }
}
