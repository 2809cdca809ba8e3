//! What one try of a check came to.

use std::fmt;
use std::io;
use std::path::Path;
use std::time::Duration;

use super::{FAILED, Variables, Verdict, words};

/// The reason for a port or a socket with no listener.
pub const CONNECTION_REFUSED: &str = "connection refused";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Truth {
    Holds,
    Fails,
    /// The check could not be made, so it does not pass even under `--invert`.
    Unknown,
    /// It never will hold, and the wait must end: a log has a `--stop-match` line.
    Fatal,
}

impl Truth {
    pub fn passes(self, inverted: bool) -> bool {
        self == if inverted { Self::Fails } else { Self::Holds }
    }
}

/// When a check that did not pass may be tried again.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Again {
    OnSchedule,
    /// A port on this machine has no listener yet, so asking often loads no server.
    FastPoll,
    /// Not before this much time has passed: a server's `Retry-After`.
    After(Duration),
    /// The command's failure is of a kind that is not retried.
    Never,
}

/// Why a try was not allowed to finish.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cut {
    /// It reached `-T` or the deadline.
    TimedOut,
    /// A signal has come.
    Interrupted,
    /// The run is ending for another reason.
    Abandoned,
}

/// Why a check does not pass.
#[derive(Clone, Debug, PartialEq)]
pub enum Reason {
    NotTried,
    /// It passed, but not for as long as `--stable` asks.
    NotStable,
    Cut(Cut),
    /// The deadline cut the last try, which says little about the check. This is what the try
    /// before it found.
    TimedOutAfter(String),
    /// In the check's own words.
    Found(String),
}

impl fmt::Display for Reason {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NotTried => out.write_str("not tried"),
            Self::NotStable => out.write_str("not yet stable"),
            Self::Cut(Cut::TimedOut) => out.write_str("timed out"),
            Self::Cut(Cut::Interrupted) => out.write_str("interrupted"),
            Self::Cut(Cut::Abandoned) => out.write_str("cut short"),
            Self::TimedOutAfter(before) => write!(out, "timed out (before: {before})"),
            Self::Found(text) => out.write_str(text),
        }
    }
}

/// What a check makes known to the programs that run after it.
#[derive(Clone, Debug, PartialEq)]
pub enum Export {
    Nothing,
    /// What the pattern's named groups held in the line that passed the check.
    Captures(Variables),
    /// The value of `SMARTDELAY_FILE`, which is empty unless the check holds.
    File(Box<Path>),
}

#[derive(Clone, Debug)]
pub struct Finding {
    pub truth: Truth,
    /// It is given even if the check holds, since under `--invert` that is why it fails.
    pub reason: Reason,
    pub again: Again,
    /// The check's server could not be connected to, so the reason is not its answer.
    pub is_unreached: bool,
    /// `None` unless `--triage` has judged a failure.
    pub triage: Option<Verdict>,
    /// Changes whenever the files that were looked at do.
    pub stamp: u64,
    /// It shows something that the run has not seen before, such as a file larger than ever.
    pub progress: bool,
    /// What to exit with if this does not pass and is the last word. Never 0.
    pub status: u32,
    pub export: Export,
    /// Describes a reply that has met the options of a `--fail-if` with no check of its own.
    pub fail_if: Option<Box<Reason>>,
    /// For `-vv`: some of the text that was looked at.
    pub evidence: Vec<String>,
}

impl Finding {
    pub fn new(truth: Truth, reason: impl Into<String>) -> Self {
        Self::because(truth, Reason::Found(reason.into()))
    }

    pub fn because(truth: Truth, reason: Reason) -> Self {
        Self {
            truth,
            reason,
            again: Again::OnSchedule,
            is_unreached: false,
            triage: None,
            stamp: 0,
            progress: false,
            status: FAILED,
            export: Export::Nothing,
            fail_if: None,
            evidence: Vec::new(),
        }
    }

    pub fn cut(cut: Cut) -> Self {
        Self::because(Truth::Unknown, Reason::Cut(cut))
    }

    /// The system could not answer.
    pub fn unknown(error: &io::Error) -> Self {
        match error.kind() {
            // A socket with a timeout reports it as WouldBlock.
            io::ErrorKind::TimedOut | io::ErrorKind::WouldBlock => Self::cut(Cut::TimedOut),
            _ => Self::new(Truth::Unknown, words::describe(error)),
        }
    }

    pub fn again(self, again: Again) -> Self {
        Self { again, ..self }
    }

    pub fn unreached(self) -> Self {
        Self {
            is_unreached: true,
            ..self
        }
    }
}

/// What one run of a worker's command came to.
#[derive(Clone, Debug)]
pub enum WorkResult {
    Worked(u64),
    Idle,
    /// The worker backs off, for `retry_after` at the least, and goes on.
    Failed {
        reason: Reason,
        status: u32,
        retry_after: Duration,
        triage: Option<Verdict>,
    },
    /// A rule forbids another run.
    Fatal {
        reason: Reason,
        status: u32,
        triage: Option<Verdict>,
    },
}
