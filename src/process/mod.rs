//! Running commands. The driver polls what each part is interested in, and then lets it do what it
//! can. Only these wait: [`deliver`]; the release of held output at the end of a run; a signal to a
//! shell that is forking, for 100 ms at most; and the look at a command that was not found, for 300 ms.
//!
//! The [`Supervisor`] follows any number of jobs, and stops each with all that it started. A
//! [`Runner`] is a command that is run as a job again and again, with its input and output. A
//! [`service`] runs beside them, under a process of its own.

mod delivery;
mod job;
mod matcher;
mod outbox;
mod output;
mod runner;
mod scanner;
pub mod service;
mod spool;
mod stdin;
mod stream;
mod supervisor;
mod tree;
mod witness;

use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::path::PathBuf;

pub use delivery::{deliver, deliver_or_leave};
pub use matcher::{Patterns, Seen};
pub use outbox::Loss;
pub use output::OutputMode;
pub use runner::{Runner, Spec};
pub use stdin::StdinMode;
pub use supervisor::{JobId, Launch, Supervisor};

use crate::model::{CANNOT_RUN, Cut, NOT_FOUND, Reason, TIMED_OUT, words};
use crate::sys::children::Exit;
use crate::sys::spawn::SHELL;
use crate::sys::{at_most_last_call, threads};

/// How a job ended.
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
    pub fn status(&self) -> u8 {
        match self {
            Self::Exited(exit) => exit.status(),
            Self::Stopped { .. } => TIMED_OUT,
            Self::NeverStarted(error) if error.kind() == ErrorKind::NotFound => NOT_FOUND,
            Self::NeverStarted(_) => CANNOT_RUN,
        }
    }

    pub fn reason(&self, program: &OsStr) -> Reason {
        Reason::Found(match self {
            Self::Exited(exit) => exit.to_string(),
            Self::Stopped { cut, .. } => return Reason::Cut(*cut),
            Self::NeverStarted(error) if error.kind() == ErrorKind::NotFound => {
                why_not_found(program).into()
            }
            Self::NeverStarted(error) => format!("cannot be run: {}", words::describe(error)),
        })
    }
}

fn why_not_found(program: &OsStr) -> &'static str {
    let name = program.as_encoded_bytes();
    if name.contains(&b'/') && exists(program) {
        "its interpreter is not found (see its #! line, and its line endings)"
    } else if name.iter().all(u8::is_ascii_digit) {
        "not found (to wait for a port, put --for before it; for a time limit, -t)"
    } else if words::is_address(&program.to_string_lossy()) {
        "not found (to wait for an address, put --for before it)"
    } else if name.contains(&b' ') {
        "not found (to run a line of shell, use -c)"
    } else {
        "not found"
    }
}

/// False too if the file system is slow to tell, since this is asked on the driver's thread.
fn exists(program: &OsStr) -> bool {
    let path = PathBuf::from(program);
    threads::within(at_most_last_call(None), move || path.exists()).unwrap_or(false)
}

/// A command's name as messages show it.
pub fn program_name(program: &OsStr) -> String {
    if program == SHELL {
        "sh".into()
    } else {
        words::program(program)
    }
}

/// A script's first word, as messages show it. The rest may hold a secret.
pub fn script_name(script: &OsStr) -> String {
    let script = script.to_string_lossy();
    let mut parts = script.split_whitespace();
    let first = words::program(parts.next().unwrap_or_default().as_ref());
    if parts.next().is_some() && !first.ends_with("...") {
        first + " ..."
    } else {
        first
    }
}

pub fn attempt_variable(attempt: u64) -> (String, Vec<u8>) {
    ("SMARTDELAY_ATTEMPT".into(), attempt.to_string().into())
}
