//! A step of the GitHub action. `packaging/action/step.sh` finds or builds the binary, and calls this
//! with each input in a variable. docs/github-action.md describes the inputs and outputs.
//!
//! The work is left to another smartdelay, so that the outputs and the table are written however that ends.

mod command_line;
mod inputs;
mod results;
mod scripts;
mod split;

use std::env;
use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};

use self::inputs::ActionStep;
use self::results::{ActionResult, Journals};
use crate::detached;
use crate::model::words;
use crate::output;
use crate::sys;

/// Raise this with each new input, and with it the number that step.sh asks for. An action may be
/// older than the binary, so an input that is missing must mean what it did before it was added.
const VERSION: u32 = 1;

/// Gives the exit status if `argument` is one of the action's. They are in no help, and no parser
/// knows them. Their dashes keep an older smartdelay from taking them for a command.
pub fn run_if_requested(argument: &OsStr) -> Option<u32> {
    if argument == "--github-action" {
        Some(run_step())
    } else if argument == "--github-action-version" {
        print_line(&VERSION.to_string());
        Some(0)
    } else {
        None
    }
}

fn run_step() -> u32 {
    let result = ActionStep::read().and_then(|step| perform(&step));
    let result = result.unwrap_or_else(|error| {
        annotate_error(&words::error(&error));
        ActionResult::refused()
    });
    result.write_outputs();
    result.status
}

fn perform(step: &ActionStep) -> Result<ActionResult> {
    let mut command = smartdelay()?;
    let work = match step {
        ActionStep::Work(work) => work,
        ActionStep::Stop(names) => {
            command.arg("--stop").args(names);
            command.env(detached::FOLDER_VARIABLE, services_folder()?);
            return Ok(ActionResult::of_stop(run(&mut command)?));
        }
    };
    let folder = tempfile::Builder::new()
        .prefix("smartdelay.")
        .tempdir_in(runner_path("RUNNER_TEMP")?)
        .context("cannot make a folder in RUNNER_TEMP")?;
    let journals = Journals::in_folder(folder.path());
    command_line::fill(&mut command, work, folder.path(), &journals)?;
    let status = run(&mut command)?;
    journals.publish(work.wants_summary);
    Ok(ActionResult::of_work(status, &journals))
}

/// This program, with no input and none of the action's: they may hold passwords, and a script's
/// environment often ends up in a log.
fn smartdelay() -> Result<Command> {
    let mut command = Command::new(env::current_exe().context("cannot find smartdelay itself")?);
    command.stdin(Stdio::null());
    for (name, _) in env::vars_os() {
        if name.to_string_lossy().starts_with(inputs::PREFIX) {
            command.env_remove(name);
        }
    }
    Ok(command)
}

fn run(command: &mut Command) -> Result<u32> {
    sys::delegate(command).context("cannot start smartdelay")
}

/// Where a plain step would keep its services. So every step finds them, whatever its `working-directory`.
fn services_folder() -> Result<PathBuf> {
    detached::folder_for_runs_in(&runner_path("GITHUB_WORKSPACE")?)
}

fn runner_path(variable: &str) -> Result<PathBuf> {
    detached::path_variable(variable).with_context(|| format!("{variable} is not set"))
}

/// The message may quote an input, in which the runner would obey a line such as `::add-mask::`.
fn annotate_error(message: &str) {
    let one_line = message
        .replace('%', "%25")
        .replace('\r', "%0D")
        .replace('\n', "%0A");
    print_line(&format!("::error title=smartdelay::{one_line}"));
}

fn print_line(line: &str) {
    let _ = output::stdout().deliver(format!("{line}\n").as_bytes(), None);
}
