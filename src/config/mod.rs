//! From the command line to settings that are resolved and valid. Each mode's defaults are here.

mod applies;
mod bashisms;
mod commands;
mod env;
mod groups;
mod limits;
mod schedule;
mod services;
mod stages;
mod triage;

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

pub use self::commands::CommandConfig;
use self::commands::Commands;
use self::limits::unless_zero;
pub use self::services::ServiceUse;
pub use self::stages::{ServiceGroup, Stage};
use crate::check::Probe;
use crate::cli::CommandLine;
use crate::model::{CheckSpec, Mode, Need, OnCrash, Pid, Policy};
use crate::report::Verbosity;
use crate::schedule::ScheduleSpec;
use crate::sys::shell;
use crate::text::Syntax;
use crate::values::{self, PatternReader};

type Argv = Vec<OsString>;

pub struct Config {
    pub started: Instant,
    pub policy: Policy,
    /// The limit of attempts is a retry's default.
    pub has_default_attempts: bool,
    pub schedule: ScheduleSpec,
    pub services: ServiceUse,
    pub on_crash: OnCrash,
    /// The command that runs once the checks have passed.
    pub then: Option<Argv>,
    /// COMMAND, unless `--` or `--then` showed where our options end.
    pub unseparated: Argv,
    pub on_retry: Option<Argv>,
    /// A `--glob` sets `SMARTDELAY_FILE`.
    pub names_file: bool,
    pub kill_after: Duration,
    pub while_pids: Vec<Pid>,
    pub wake_on: Vec<PathBuf>,
    pub learn: Option<PathBuf>,
    pub share: Option<PathBuf>,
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
pub struct ProbeConfig {
    pub spec: CheckSpec,
    /// Its group's place on the command line, from 1.
    pub group: usize,
    pub probe: Box<dyn Probe>,
    /// For one try.
    pub timeout: Option<Duration>,
}

impl Config {
    pub fn has_services(&self) -> bool {
        !matches!(self.services, ServiceUse::None)
    }

    pub fn deadline(&self) -> Option<Instant> {
        Some(self.started + self.policy.limits.timeout?)
    }
}

pub fn resolve(line: &CommandLine, started: Instant) -> Result<(Config, Vec<Stage>)> {
    let run = &line.run;
    let mode = mode(line);
    let is_triaged = triage::resolve(line, mode)?;
    let policy = Policy {
        mode,
        limits: limits::resolve(run, mode, is_triaged)?,
        need: if run.passing.any {
            Need::Any
        } else {
            Need::All
        },
        stable: unless_zero(run.passing.stable),
        watch: !run.watching.no_watch,
        hook: run.on_retry.is_some(),
    };
    let attempt_timeout = limits::attempt_timeout(run, mode)?;
    let deadline = policy.limits.timeout.map(|timeout| started + timeout);
    services::verify(line)?;
    groups::verify(line)?;
    let reader = PatternReader::new(if run.passing.literal {
        Syntax::Literal
    } else {
        Syntax::Regex
    });
    let patterns = commands::patterns(run, &reader, is_triaged)?;
    let settings = groups::settings(line, reader, patterns.stop.clone(), deadline);
    let (checks, warning) = groups::checks(line, &settings, attempt_timeout)?;
    let commands = Commands::of(line)?;
    applies::verify(line, &commands)?;
    ensure!(
        !settings.patterns.is_literal_in_vain(),
        "-F needs an option that takes a REGEX, such as --log or --expect"
    );
    let mut warnings = line.warnings.clone();
    warnings.extend(settings.patterns.warnings());
    warnings.extend(warning);
    warnings.extend(bashisms::warnings(line));

    let mut config = Config {
        started,
        policy,
        has_default_attempts: limits::has_default_attempts(run, &policy.limits)?,
        schedule: schedule::resolve(run, &policy)?,
        services: ServiceUse::None,
        on_crash: services::on_crash(line),
        warnings,
        unseparated: if line.separator.is_some() {
            Argv::new()
        } else {
            line.command.clone()
        },
        then: commands.then.clone(),
        on_retry: run.on_retry.as_deref().map(shell),
        names_file: groups::group_that_names_file(line).is_some(),
        kill_after: run.limits.kill_after.unwrap_or(limits::KILL_AFTER),
        verbosity: verbosity(run.report.verbose, run.report.quiet)?,
        while_pids: run.limits.while_pid.clone(),
        wake_on: run.watching.wake_on.clone(),
        learn: run.schedule.learn.clone(),
        share: run.schedule.share.clone(),
        name: run.report.name.clone(),
        report: run.report.report.clone(),
        journal: run.report.journal.clone().or_else(|| env::path("JOURNAL")),
        plan: run
            .schedule
            .plan
            .clone()
            .map(|work| work.map(|work| work.0).unwrap_or_default()),
    };
    applies::verify_written_files(&config, &checks)?;
    let commands = commands.configure(line, &policy, &patterns, attempt_timeout, is_triaged);
    let stages = stages::resolve(line, patterns.stop, checks, commands)?;
    config.services = services::resolve(line, &stages)?;
    Ok((config, stages))
}

fn mode(line: &CommandLine) -> Mode {
    let has_script = line
        .groups
        .iter()
        .any(|group| !group.checks.scripts.is_empty());
    let waits = line.kinds().next().is_some()
        || has_script && !line.command.is_empty()
        || line.has_then()
        || line.has_services()
        || line.run.services.supervise
        || line.groups.iter().any(|group| group.fail_if)
        || line.run.passing.stable.is_some()
        || line.run.schedule.learn.is_some();
    match (line.run.worker.worker, waits) {
        (true, _) => Mode::Worker,
        (false, true) => Mode::Wait,
        (false, false) => Mode::Retry,
    }
}

/// From how often `-v` was given, and whether `-q` was.
pub fn verbosity(verbose: u8, is_quiet: bool) -> Result<Verbosity> {
    Ok(if verbose >= 2 {
        Verbosity::Evidence
    } else if verbose == 1 {
        Verbosity::Verbose
    } else if is_quiet || env::read("QUIET", values::switch)? == Some(true) {
        Verbosity::Quiet
    } else {
        Verbosity::Normal
    })
}
