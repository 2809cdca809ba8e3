//! What a process tree is told, and what it tells, on any system.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};

use super::TERM;
use crate::model::{CANNOT_RUN, Cut, Exit, NOT_FOUND, Pid, Signal, TIMED_OUT, Variables};

/// The command that runs `script` with bash, which stops at the first failure.
pub fn strict_bash(script: &OsStr) -> Vec<OsString> {
    let words = ["bash", "-eo", "pipefail", "-c"].map(OsStr::new);
    words.into_iter().chain([script]).map(Into::into).collect()
}

/// How to start a command.
#[allow(dead_code, reason = "a system without signals kills at once")]
pub struct Launch<'a> {
    /// Not empty.
    pub argv: &'a [OsString],
    pub variables: Variables,
    /// What stands in for stdin, stdout and stderr. `None` inherits ours.
    pub streams: [Option<File>; 3],
    /// When it is stopped.
    pub limit: Option<Instant>,
    pub stop_signal: Signal,
    /// A child of ours that serves the command, and is not to be stopped with it.
    pub helper: Option<Pid>,
}

impl<'a> Launch<'a> {
    /// With our own streams, and no limit.
    pub fn new(argv: &'a [OsString], variables: Variables) -> Self {
        Self {
            argv,
            variables,
            streams: [None, None, None],
            limit: None,
            stop_signal: TERM,
            helper: None,
        }
    }
}

/// How a command ended.
pub enum Ending {
    Exited(Exit),
    /// We stopped it. `stuck` if some of it is still there.
    Stopped {
        cut: Cut,
        stuck: bool,
        /// How its own process then ended.
        exit: Option<Exit>,
    },
    NeverStarted(io::Error),
}

impl Ending {
    /// As a shell would give it.
    pub fn status(&self) -> u32 {
        match self {
            Self::Exited(exit) => exit.status(),
            Self::Stopped { .. } => TIMED_OUT,
            Self::NeverStarted(error) if error.kind() == ErrorKind::NotFound => NOT_FOUND,
            Self::NeverStarted(_) => CANNOT_RUN,
        }
    }
}

/// What happens while a tree is being stopped, in words for the user.
pub enum TreeEvent {
    SignalSent(String),
    Warning(String),
}

/// How to start a service. It has no stdin and no terminal.
#[allow(dead_code, reason = "a system without signals kills at once")]
pub struct ServiceLaunch<'a> {
    pub script: &'a OsStr,
    pub variables: &'a Variables,
    /// The reading and the writing end of the pipe that takes its stdout and stderr.
    pub output: (&'a File, &'a File),
    pub stop_signal: Signal,
    /// The time from that signal to KILL.
    pub kill_after: Duration,
}

pub enum ServiceEvent {
    /// The system has no room for it, for this cause.
    #[allow(dead_code, reason = "some systems know that at the start")]
    CannotStart(String),
    /// The script ended before it was stopped. What it has started may live on.
    Exited(Exit),
    /// A process that had outlived its parent has failed, as the server of a launcher may. Not each
    /// one is told of, and the news may wait until the last process has ended.
    OrphanFailed(Exit),
    /// Before it was stopped. If that was the script, this comes together with its exit.
    LastProcessEnded,
    /// Answers [`ServiceTree::catch_up`](super::ServiceTree::catch_up).
    CaughtUp,
    Stopping(TreeEvent),
    /// Nothing of it is left, and there will be no further event.
    Gone,
}
