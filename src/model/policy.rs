//! What the command line asks of a run, with every default filled in.

use std::fmt;
use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    Retry,
    Wait,
    Worker,
}

/// How many of the checks must pass.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Need {
    All,
    /// `--any`
    Any,
}

/// Where a check gets its answer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    Files,
    /// What the services of its group print.
    ServiceOutput,
    /// The processes of this machine.
    Processes,
    Server,
    /// The user's command.
    Command,
}

impl Source {
    pub fn cost(self) -> Cost {
        match self {
            Self::Files | Self::ServiceOutput | Self::Processes => Cost::Free,
            Self::Server => Cost::ServerLoad,
            Self::Command => Cost::SideEffects,
        }
    }
}

/// What a try costs, which decides how freely one is made. A round asks the cheapest checks first.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Cost {
    /// It may be asked as often as we like, and events tell when its answer may have changed.
    Free,
    /// Every try loads a server, so the schedule spaces them.
    ServerLoad,
    /// It runs a command. Commands run one at a time, and only as part of an attempt.
    SideEffects,
}

#[derive(Clone, Debug)]
pub struct CheckSpec {
    /// Such as "file" or "http".
    pub kind: &'static str,
    /// Safe to show.
    pub target: String,
    pub source: Source,
    /// `--invert`
    pub inverted: bool,
    /// The number of its group, if `--fail-if` began that. Otherwise it is waited for.
    pub fail_if: Option<usize>,
}

impl CheckSpec {
    /// Whether a pass of this check means that a server is running.
    pub fn shows_a_server(&self) -> bool {
        self.source == Source::Server && self.kind != "dns" && !self.inverted
    }
}

impl fmt::Display for CheckSpec {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.source {
            Source::Command => out.write_str(&self.target),
            _ => write!(out, "{} {}", self.kind, self.target),
        }
    }
}

/// What ends a run. `None` is no limit.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub timeout: Option<Duration>,
    pub attempts: Option<u64>,
    /// `--retry-for`: no attempt begins after this, and none is stopped.
    pub retry_for: Option<Duration>,
    /// For how long transient failures in a row are retried, in place of the default `attempts`.
    pub outage: Option<Duration>,
    /// An attempt that made progress does not count toward `attempts`, which are only a default.
    pub progress_is_free: bool,
    /// A worker's `--idle-exit`.
    pub idle: Option<Duration>,
    /// How long a worker's job may go on after TERM, under `--drain`.
    pub drain: Option<Duration>,
}

#[derive(Clone, Copy, Debug)]
pub struct Policy {
    pub mode: Mode,
    pub limits: Limits,
    pub need: Need,
    /// `--stable`
    pub stable: Option<Duration>,
    /// False under `--no-watch`.
    pub watch: bool,
    /// There is an `--on-retry` script.
    pub hook: bool,
}

impl Policy {
    /// Under `--any`, attempts go on without a server that hangs or has sent `Retry-After`. But
    /// `-n` promises each check that many tries, so with it they wait.
    pub fn are_checks_independent(&self) -> bool {
        self.need == Need::Any && self.limits.attempts.is_none()
    }
}

/// What a service's crash does to the command that needs it.
#[derive(Clone, Copy, Debug, PartialEq, serde::Deserialize, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum OnCrash {
    Fail,
    Warn,
}
