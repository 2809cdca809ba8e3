//! From the arguments as typed to settings that are resolved and valid. The defaults of each mode are here.

mod applies;
mod env;
mod limits;
mod schedule;

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};

pub use limits::Limits;

use crate::check::{self, Probe};
use crate::cli::values::{self, Codes};
use crate::cli::{Args, Given, OutputMode, RuleArgs, StdinMode};
use crate::process::{self, Patterns};
use crate::report::{Verbosity, words};
use crate::schedule::Spec;
use crate::sys::spawn::SHELL;

#[derive(Clone, Copy, PartialEq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    Retry,
    Wait,
    Worker,
}

pub struct Config {
    pub mode: Mode,
    pub limits: Limits,
    pub schedule: Spec,
    /// The command that is a check.
    pub command: Option<process::Spec>,
    /// The command that runs once the checks have passed.
    pub then: Option<Vec<OsString>>,
    pub rules: RuleArgs,
    pub on_retry: Option<Vec<OsString>>,
    pub any: bool,
    pub invert: bool,
    pub stable: Option<Duration>,
    pub watch: bool,
    pub wake_on: Vec<PathBuf>,
    pub idle_on: Option<Codes>,
    pub idle_exit: Option<Duration>,
    pub learn: Option<PathBuf>,
    pub verbosity: Verbosity,
    pub report: Option<PathBuf>,
    /// With `--plan`: the work of each round, which is empty if none was given.
    pub plan: Option<Vec<u64>>,
}

/// The settings, and the checks other than the command.
pub fn resolve(args: Args, given: &Given) -> Result<(Config, Vec<Box<dyn Probe>>)> {
    let probes = check::build(&args, given)?;
    let (check, then) = commands(&args, given, !probes.is_empty())?;
    let waits =
        !probes.is_empty() || then.is_some() || given.has("--stable") || given.has("--learn");
    let mode = match (args.worker.worker, waits) {
        (true, _) => Mode::Worker,
        (false, true) => Mode::Wait,
        (false, false) => Mode::Retry,
    };
    applies::verify(&args, given, check.is_some(), then.is_some())?;

    let limits = limits::resolve(&args, mode)?;
    let single_run = limits.attempts == Some(1) && args.checks.stable.is_none();
    let command = check.map(|argv| process::Spec {
        argv,
        stdin: match args.streams.stdin {
            _ if then.is_some() => None,
            _ if mode == Mode::Worker || single_run => Some(StdinMode::Inherit),
            stdin => stdin.or(Some(StdinMode::Auto)),
        },
        output: args.streams.output.unwrap_or(OutputMode::Live),
        stdout_is_reserved: then.is_some(),
        patterns: Patterns {
            expect: args.rules.expect.clone(),
            retry: args.rules.retry_match.clone(),
            stop: args.rules.stop_match.clone(),
            progress: args.schedule.progress.clone(),
            work: args.worker.work_count.clone(),
        },
    });
    let config = Config {
        mode,
        limits,
        schedule: schedule::resolve(&args, given, mode)?,
        command,
        then,
        on_retry: args.rules.on_retry.as_ref().map(shell),
        any: args.checks.any,
        invert: args.checks.invert,
        stable: args.checks.stable.filter(|stable| !stable.is_zero()),
        watch: !args.watching.no_watch,
        verbosity: verbosity(&args)?,
        rules: args.rules,
        wake_on: args.watching.wake_on,
        idle_on: args.worker.idle_on,
        idle_exit: args.worker.idle_exit.filter(|idle| !idle.is_zero()),
        learn: args.schedule.learn,
        report: args.report.report,
        plan: args
            .schedule
            .plan
            .map(|rounds| rounds.map(|rounds| rounds.0).unwrap_or_default()),
    };
    Ok((config, probes))
}

type Argv = Option<Vec<OsString>>;

/// The command that is a check, and the one that follows the checks.
fn commands(args: &Args, given: &Given, other_checks: bool) -> Result<(Argv, Argv)> {
    let script = match &args.checks.shell[..] {
        [] => None,
        [script] => Some(shell(script)),
        _ => bail!("-c can be given only once; join the scripts with &&"),
    };
    let checks_named = script.is_some() || other_checks;
    match args.command.first() {
        None if checks_named || given.has("--plan") => Ok((script, None)),
        None => bail!("nothing to do: give a COMMAND, or a check such as --file PATH (see -h)"),
        Some(program) if program.is_empty() => bail!("COMMAND is empty (is a variable unset?)"),
        Some(_) if !checks_named => Ok((Some(args.command.clone()), None)),
        Some(_) if given.separated => Ok((script, Some(args.command.clone()))),
        // The word may be the token.
        Some(_) if given.has("--http-header") => {
            bail!(
                "unexpected word: a COMMAND after checks must follow --, and a header needs quotes"
            )
        }
        Some(program) => bail!(
            "unexpected '{}': a COMMAND after checks must follow --, and a pattern needs quotes and --glob",
            words::program(program)
        ),
    }
}

fn shell(script: &OsString) -> Vec<OsString> {
    vec![SHELL.into(), "-c".into(), script.clone()]
}

fn verbosity(args: &Args) -> Result<Verbosity> {
    Ok(if args.report.verbose {
        Verbosity::Verbose
    } else if args.report.quiet || env::read("QUIET", values::switch)? == Some(true) {
        Verbosity::Quiet
    } else {
        Verbosity::Normal
    })
}
