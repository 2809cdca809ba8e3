//! From the arguments as typed to settings that are resolved and valid. Each mode's defaults are here.

mod applies;
mod commands;
mod env;
mod groups;
mod limits;
mod schedule;
mod stages;

use std::ffi::OsString;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

pub use self::commands::CommandConfig;
use self::commands::Commands;
use self::limits::unless_zero;
pub use self::stages::{ServiceGroup, Stage};
use crate::check::{self, Probe};
use crate::cli::{Args, Given};
use crate::model::{CheckSpec, Mode, Need, Pid, Policy};
use crate::report::Verbosity;
use crate::schedule::Spec;
use crate::sys::spawn::shell;
use crate::text::Syntax;
use crate::values::{self, PatternReader};

type Argv = Vec<OsString>;

pub struct Config {
    pub started: Instant,
    pub policy: Policy,
    pub schedule: Spec,
    /// Some stage has services.
    pub starts_services: bool,
    /// The command that runs once the checks have passed.
    pub then: Option<Argv>,
    /// COMMAND, unless `--` or `--then` showed where our options end.
    pub unseparated: Argv,
    pub on_retry: Option<Argv>,
    pub kill_after: Duration,
    pub while_pids: Vec<Pid>,
    pub wake_on: Vec<PathBuf>,
    pub learn: Option<PathBuf>,
    /// About a command line that is valid, but unlikely to do what was meant.
    pub warnings: Vec<String>,
    pub verbosity: Verbosity,
    pub name: Option<String>,
    pub report: Option<PathBuf>,
    pub journal: Option<PathBuf>,
    /// With `--plan`: the work of each round, which is empty if none was given.
    pub plan: Option<Vec<u64>>,
}

/// A check other than the command.
pub struct Check {
    pub spec: CheckSpec,
    /// Its group's place on the command line, from 1.
    pub group: usize,
    pub probe: Box<dyn Probe>,
    /// For one try.
    pub timeout: Option<Duration>,
}

impl Config {
    pub fn deadline(&self) -> Option<Instant> {
        Some(self.started + self.policy.limits.timeout?)
    }
}

pub fn resolve(args: &Args, given: &Given, started: Instant) -> Result<(Config, Vec<Stage>)> {
    let has_probes = given
        .matches
        .as_deref()
        .and_then(check::first_flag)
        .is_some();
    let waits = has_probes
        || !args.script.shell.is_empty() && !args.command.is_empty()
        || given.has("then")
        || given.has("stable")
        || given.has("learn");
    let mode = match (args.worker.worker, waits) {
        (true, _) => Mode::Worker,
        (false, true) => Mode::Wait,
        (false, false) => Mode::Retry,
    };
    let policy = Policy {
        mode,
        limits: limits::resolve(args, mode)?,
        need: if args.checks.any {
            Need::Any
        } else {
            Need::All
        },
        stable: unless_zero(args.checks.stable),
        watch: !args.watching.no_watch,
        hook: args.on_retry.is_some(),
    };
    let attempt_timeout = limits::attempt_timeout(args, mode)?;
    let deadline = policy.limits.timeout.map(|timeout| started + timeout);
    groups::verify(given)?;
    let reader = Rc::new(PatternReader::new(if args.checks.literal {
        Syntax::Literal
    } else {
        Syntax::Regex
    }));
    let patterns = commands::patterns(args, &reader)?;
    let (checks, warning) = groups::checks(args, given, &reader, attempt_timeout, deadline)?;
    let commands = Commands::sort(args, given, has_probes)?;
    applies::verify(args, given, &commands)?;
    ensure!(
        !reader.is_literal_in_vain(),
        "-F needs an option that takes a REGEX, such as --log or --expect"
    );
    let mut warnings = given.warnings.clone();
    warnings.extend(reader.warnings());
    warnings.extend(warning);
    let is_separated = given.separated || given.has("then");

    let config = Config {
        started,
        policy,
        schedule: schedule::resolve(args, given, &policy)?,
        starts_services: given.has("start"),
        warnings,
        unseparated: if is_separated {
            Argv::new()
        } else {
            args.command.clone()
        },
        then: commands.then.clone(),
        on_retry: args.on_retry.as_deref().map(shell),
        kill_after: args.limits.kill_after.unwrap_or(limits::KILL_AFTER),
        verbosity: verbosity(args)?,
        while_pids: args.limits.while_pid.clone(),
        wake_on: args.watching.wake_on.clone(),
        learn: args.schedule.learn.clone(),
        name: args.report.name.clone(),
        report: args.report.report.clone(),
        journal: args.report.journal.clone().or_else(|| env::path("JOURNAL")),
        plan: args
            .schedule
            .plan
            .clone()
            .map(|work| work.map(|work| work.0).unwrap_or_default()),
    };
    if let Some(report) = &config.report {
        applies::verify_report(report, &config, &checks)?;
    }
    let commands = commands.configure(args, given, &policy, &patterns, attempt_timeout);
    let stages = stages::resolve(given, patterns.stop, checks, commands)?;
    Ok((config, stages))
}

fn verbosity(args: &Args) -> Result<Verbosity> {
    Ok(if args.report.verbose >= 2 {
        Verbosity::Evidence
    } else if args.report.verbose == 1 {
        Verbosity::Verbose
    } else if args.report.quiet || env::read("QUIET", values::switch)? == Some(true) {
        Verbosity::Quiet
    } else {
        Verbosity::Normal
    })
}
