//! The inside of the `smartdelay` binary, shared with its tests. This is no public API: any release may
//! change it. What stays is the command line.

// Only a system's own folder in `sys/` may have any.
#![deny(unsafe_code)]

mod action;
mod check;
pub mod cli;
mod config;
mod detached;
mod driver;
pub mod engine;
pub mod model;
mod net;
mod output;
mod process;
mod report;

pub mod schedule;
mod sys;
pub mod text;
mod triage;
pub mod values;

use std::ffi::OsString;
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result};

#[cfg(feature = "protocols")]
pub use check::fuzzing;
use cli::{Request, ServiceCommand};
use report::Console;
pub use sys::{enter, leave};

/// Parses, runs, and gives the exit status. `argv` begins with our own name.
pub fn main(argv: &[OsString]) -> u32 {
    let started = Instant::now();
    if argv.len() < 2 {
        complain(cli::help::SUMMARY);
        return model::OWN_ERROR;
    }
    if let Some(status) = action::run_if_requested(&argv[1]) {
        return status;
    }
    let request = cli::parse(argv);
    let name = match &request {
        Ok(Request::Run(line)) => line.run.report.name.clone(),
        _ => None,
    };
    request
        .and_then(|request| execute(request, argv, started))
        .unwrap_or_else(|error| {
            complain(&format!(
                "{} {}\n",
                report::prefix(name.as_deref()),
                model::words::error(&error)
            ));
            model::OWN_ERROR
        })
}

fn execute(request: Request, argv: &[OsString], started: Instant) -> Result<u32> {
    match request {
        Request::Print(text) => print(&text),
        Request::Summarize(journal) => summarize(&journal),
        Request::Services { command, is_quiet } => {
            let mut console = Console::new(config::verbosity(0, is_quiet)?, None, started);
            let status = manage_services(command, &mut console);
            console.flush(None);
            sys::die_if_interrupted();
            status
        }
        Request::Run(line) => {
            if line.run.services.detach
                && let Some(status) =
                    sys::run_again_as_holder(argv).context(process::CANNOT_START)?
            {
                return Ok(status);
            }
            let (config, stages) = config::resolve(&line, started)?;
            driver::run(&config, stages)
        }
    }
}

fn manage_services(command: ServiceCommand, console: &mut Console) -> Result<u32> {
    match command {
        ServiceCommand::Stop(names) => detached::stop(&names, console),
        ServiceCommand::Status(names) => detached::show_status(&names, console),
        ServiceCommand::Logs(names) => detached::follow_logs(&names, console),
        ServiceCommand::FreePort => print(&format!("{}\n", detached::free_port(console)?)),
    }
}

fn summarize(journal: &Path) -> Result<u32> {
    let summary = report::journal::summarize(journal)?;
    for warning in summary.warnings {
        complain(&format!("{} warning: {warning}\n", report::prefix(None)));
    }
    print(&summary.table)
}

fn print(text: &str) -> Result<u32> {
    process::Loss::of(output::stdout().deliver(text.as_bytes(), None).err())?;
    Ok(0)
}

fn complain(text: &str) {
    let _ = output::stderr().deliver(text.as_bytes(), None);
}
