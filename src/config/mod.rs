//! From the arguments as typed to settings that are resolved and valid. Each mode's defaults are here.

mod applies;
mod env;
mod groups;
mod limits;
mod schedule;

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};

pub use self::groups::Group;
use self::limits::unless_zero;
use crate::check::{self, Probe, command::Rules};
use crate::cli::{Args, Given};
use crate::model::{CheckSpec, Mode, Need, Pid, Policy, Source, words};
use crate::process::{self, OutputMode, Patterns, StdinMode};
use crate::report::Verbosity;
use crate::schedule::Spec;
use crate::sys::spawn::shell;
use crate::values::{self, Codes};

type Argv = Vec<OsString>;

pub struct Config {
    pub started: Instant,
    pub policy: Policy,
    pub schedule: Spec,
    /// In the order of the command line. There is always one.
    #[expect(dead_code, reason = "no option of a group outlives its checks' making")]
    pub groups: Vec<Group>,
    /// The command that is a check.
    pub command: Option<CommandConfig>,
    /// The command that runs once the checks have passed.
    pub then: Option<Argv>,
    pub on_retry: Option<Argv>,
    pub kill_after: Duration,
    pub while_pids: Vec<Pid>,
    pub wake_on: Vec<PathBuf>,
    pub learn: Option<PathBuf>,
    /// About a command line that is valid, but unlikely to do what was meant.
    pub warnings: Vec<String>,
    pub verbosity: Verbosity,
    pub report: Option<PathBuf>,
    /// With `--plan`: the work of each round, which is empty if none was given.
    pub plan: Option<Vec<u64>>,
}

pub struct CommandConfig {
    pub spec: CheckSpec,
    /// An index into [`Config::groups`].
    #[expect(dead_code, reason = "all groups are waited for at once")]
    pub group: usize,
    pub process: process::Spec,
    pub rules: Rules,
    pub idle_on: Option<Codes>,
}

/// A check other than the command.
pub struct Check {
    pub spec: CheckSpec,
    /// An index into [`Config::groups`].
    #[expect(dead_code, reason = "all groups are waited for at once")]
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

pub fn resolve(args: Args, given: &Given, started: Instant) -> Result<(Config, Vec<Check>)> {
    let has_probes = given.matches.as_ref().and_then(check::first_flag).is_some();
    let waits = has_probes
        || !args.script.shell.is_empty() && !args.command.is_empty()
        || given.has("stable")
        || given.has("learn");
    let mode = match (args.worker.worker, waits) {
        (true, _) => Mode::Worker,
        (false, true) => Mode::Wait,
        (false, false) => Mode::Retry,
    };
    let policy = Policy {
        mode,
        limits: limits::resolve(&args, mode)?,
        need: if args.checks.any {
            Need::Any
        } else {
            Need::All
        },
        stable: unless_zero(args.checks.stable),
        watch: !args.watching.no_watch,
        hook: args.on_retry.is_some(),
    };
    let attempt_timeout = limits::attempt_timeout(&args, mode)?;
    let deadline = policy.limits.timeout.map(|timeout| started + timeout);
    let groups = groups::resolve(given)?;
    let (checks, warning) = groups::checks(&args, given, attempt_timeout, deadline)?;
    let (command, then) = commands(&args, given, has_probes)?;
    applies::verify(&args, given, command.is_some(), then.is_some())?;

    let command = command
        .map(|argv| command_config(argv, &args, given, &policy, then.is_some(), attempt_timeout));
    let config = Config {
        started,
        policy,
        schedule: schedule::resolve(&args, given, mode)?,
        groups,
        warnings: warning.into_iter().collect(),
        command,
        then,
        on_retry: args.on_retry.as_deref().map(shell),
        kill_after: args.limits.kill_after.unwrap_or(limits::KILL_AFTER),
        verbosity: verbosity(&args)?,
        while_pids: args.limits.while_pid,
        wake_on: args.watching.wake_on,
        learn: args.schedule.learn,
        report: args.report.report,
        plan: args
            .schedule
            .plan
            .map(|work| work.map(|work| work.0).unwrap_or_default()),
    };
    if let Some(report) = &config.report {
        applies::verify_report(report, &config, &checks)?;
    }
    Ok((config, checks))
}

/// The command that is a check, and the one that follows the checks.
fn commands(args: &Args, given: &Given, has_probes: bool) -> Result<(Option<Argv>, Option<Argv>)> {
    let script = match &args.script.shell[..] {
        [] => None,
        [script] => Some(shell(script)),
        _ => bail!("-c can be given only once; join the scripts with &&"),
    };
    let checks_named = script.is_some() || has_probes;
    match args.command.first() {
        None if checks_named || given.has("plan") => Ok((script, None)),
        None => bail!("nothing to do: give a COMMAND, or a check such as --file PATH (see -h)"),
        Some(program) if program.is_empty() => bail!("COMMAND is empty (is a variable unset?)"),
        Some(_) if !checks_named => Ok((Some(args.command.clone()), None)),
        Some(_) if given.separated => Ok((script, Some(args.command.clone()))),
        // The stray word may be the header's token, so it is not shown.
        Some(_) if given.has("http_header") => {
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

/// `runs_after`: another command follows the checks, and stdin and stdout are kept for it.
fn command_config(
    argv: Argv,
    args: &Args,
    given: &Given,
    policy: &Policy,
    runs_after: bool,
    attempt_timeout: Option<Duration>,
) -> CommandConfig {
    let runs_once = policy.limits.attempts == Some(1) && args.checks.stable.is_none();
    let stdin = if runs_after {
        None
    } else if runs_once || policy.mode == Mode::Worker {
        Some(StdinMode::Inherit)
    } else {
        Some(args.streams.stdin.unwrap_or(StdinMode::Auto))
    };
    let group = groups::of_the_command(given);
    CommandConfig {
        group,
        spec: CheckSpec {
            kind: "command",
            target: process::program_name(&argv[0]),
            source: Source::Command,
            inverted: given
                .groups
                .get(group)
                .is_some_and(|group| group.args.invert),
        },
        process: process::Spec {
            argv,
            timeout: unless_zero(attempt_timeout),
            stdin,
            output: args.streams.output.unwrap_or(OutputMode::Live),
            stdout_is_reserved: runs_after,
            patterns: Patterns {
                expect: args.rules.expect.clone(),
                retry: args.rules.retry_match.clone(),
                stop: args.rules.stop_match.clone(),
                progress: args.schedule.progress.clone(),
                work: args.worker.work_count.clone(),
            },
        },
        rules: args.rules.clone(),
        idle_on: args.worker.idle_on.clone(),
    }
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
