//! Commands and services with their input and output, on top of the system's process trees.
//!
//! A [`Runner`] is a command that is run again and again. A [`Service`] runs beside it. Their pipes
//! are read and written on threads, which wake the main one when they have something to tell.

mod capture;
mod delivery;
mod matcher;
mod output;
mod pump;
mod replay;
mod runner;
mod service;
mod service_output;
mod spool;
mod stdin;

use std::ffi::OsStr;
use std::io::ErrorKind;
use std::path::PathBuf;

pub use delivery::Loss;
pub use matcher::{Patterns, Seen};
pub use output::OutputMode;
pub use runner::{CommandSpec, Runner};
pub use service::{Service, ServiceSpec};
pub use service_output::Listener;
pub use stdin::StdinMode;

use crate::model::{Reason, words};
use crate::sys::{Ending, SHELL, SHELL_NAME, threads, with_max_grace};

pub const CANNOT_START: &str = "cannot start a process";

/// How `program` ended, in words.
pub fn describe_ending(ending: &Ending, program: &OsStr) -> Reason {
    Reason::Found(match ending {
        Ending::Exited(exit) => exit.to_string(),
        Ending::Stopped { cut, .. } => return Reason::Cut(*cut),
        Ending::NeverStarted(error) if error.kind() == ErrorKind::NotFound => {
            why_not_found(program).into()
        }
        Ending::NeverStarted(error) => format!("cannot be run: {}", words::describe(error)),
    })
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
    threads::within(with_max_grace(None), move || path.exists()).unwrap_or(false)
}

/// A command's name as messages show it.
pub fn program_name(program: &OsStr) -> String {
    if program == SHELL {
        SHELL_NAME.into()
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
