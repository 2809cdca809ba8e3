//! How a run ended, and the exit status that says so.

use crate::sys::{Pid, Signal, signals};

pub const FAILED: u8 = 1;
pub const TIMED_OUT: u8 = 124;
pub const OWN_ERROR: u8 = 125;
pub const CANNOT_RUN: u8 = 126;
pub const NOT_FOUND: u8 = 127;

/// A status in here is the last attempt's, and never 0.
pub enum Outcome {
    Success,
    MaxAttempts(u8),
    /// The status is [`TIMED_OUT`], but for a worker whose last run was an error.
    Timeout(u8),
    Stopped(u8),
    /// A `--while-pid` process is gone.
    Bereft(Pid),
    Interrupted(Signal),
    Error(anyhow::Error),
}

impl Outcome {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Success => "success",
            Self::MaxAttempts(_) => "max_attempts",
            Self::Timeout(_) => "timeout",
            Self::Stopped(_) | Self::Bereft(_) => "stopped",
            Self::Interrupted(_) => "interrupted",
            Self::Error(_) => "error",
        }
    }

    /// What the calling shell will see.
    pub fn status(&self) -> u8 {
        match *self {
            Self::Success => 0,
            Self::MaxAttempts(status) | Self::Timeout(status) | Self::Stopped(status) => status,
            Self::Bereft(_) => FAILED,
            Self::Interrupted(signal) => 128 + signal as u8,
            Self::Error(_) => OWN_ERROR,
        }
    }

    /// Does not return if a signal has come, even during the report.
    pub fn exit(&self) -> u8 {
        signals::interrupt().map_or(self.status(), |signal| signals::die_of(signal))
    }
}
