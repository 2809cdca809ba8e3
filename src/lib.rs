//! The inside of the `smartdelay` binary, shared with its tests. This is no public API: any release may
//! change it. What stays is the command line.

mod check;
pub mod cli;
mod config;
mod driver;
pub mod engine;
pub mod model;
mod net;
mod process;
mod report;

pub mod schedule;
mod sys;
pub mod text;
pub mod values;

use std::ffi::OsString;
use std::io::{self, Write};
use std::time::Instant;

use anyhow::Result;

#[cfg(feature = "protocols")]
pub use check::fuzzing;
use cli::Request;
pub use sys::enter;

/// Parses, runs, and gives the exit status. `argv` begins with our own name.
pub fn main(argv: &[OsString]) -> u8 {
    let complaint = match argv {
        [] | [_] => cli::help::SUMMARY.into(),
        _ => match execute(argv) {
            Ok(status) => return status,
            Err(error) => format!("smartdelay: {}\n", model::words::error(&error)),
        },
    };
    let _ = io::stderr().write_all(complaint.as_bytes());
    model::OWN_ERROR
}

fn execute(argv: &[OsString]) -> Result<u8> {
    let started = Instant::now();
    match cli::parse(argv)? {
        Request::Print(text) => {
            let written = io::stdout()
                .write_all(text.as_bytes())
                .and_then(|()| io::stdout().flush());
            process::Loss::of(written)?;
            Ok(0)
        }
        Request::Run(args, given) => {
            let (config, checks) = config::resolve(*args, &given, started)?;
            driver::run(&config, checks)
        }
    }
}
