//! Running commands. Nothing here waits: the driver polls what each part is interested in, and then
//! lets it do what it can.
//!
//! The [`Supervisor`] follows any number of jobs, and stops each with all that it started. A
//! [`Runner`] is a command that is run as a job again and again, with its input and output.

mod job;
mod matcher;
mod outbox;
mod output;
mod runner;
mod scanner;
mod spool;
mod stdin;
mod stream;
mod supervisor;
mod tree;
mod witness;

use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::path::Path;

pub use matcher::{Patterns, Seen};
pub use outbox::{Loss, deliver};
pub use output::OutputMode;
pub use runner::{Runner, Spec};
pub use stdin::StdinMode;
pub use supervisor::{JobId, Supervisor};

use crate::model::{CANNOT_RUN, Cut, NOT_FOUND, Reason, TIMED_OUT, words};
use crate::sys::children::Exit;
use crate::sys::spawn::SHELL;

/// How a job ended.
pub enum Ending {
    Exited(Exit),
    /// We stopped it. `stuck` if some of it is still there.
    Stopped {
        cut: Cut,
        stuck: bool,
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
            Self::Exited(Exit::Code(code)) => format!("exit {code}"),
            Self::Exited(Exit::Killed(signal)) => format!("killed by {signal}"),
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
    if name.contains(&b'/') && Path::new(program).exists() {
        "its interpreter is not found (see its #! line, and its line endings)"
    } else if name.contains(&b' ') {
        "not found (to run a line of shell, use -c)"
    } else {
        "not found"
    }
}

/// A command's name as messages show it.
pub fn program_name(program: &OsStr) -> String {
    if program == SHELL {
        "sh".into()
    } else {
        words::program(program)
    }
}
