//! The options of the run, grouped by help heading. A field is named as its flag is, and its doc comment
//! is its help. Defaults depend on the mode, so they are `config`'s business. The options of a group are
//! in `group.rs`, and those of each kind of check in `check/`.
//!
//! As with getopt, `-t -5s` and `--expect '--- PASS'` give values. A path or script that looks like a flag
//! is refused, being more likely the gap left by an unset variable.

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgAction, Parser, ValueEnum, ValueHint};

use super::services::ServiceCommandArgs;
use super::{DetachArgs, GroupArgs, help};
use crate::check::command;
use crate::model::Pid;
use crate::process::{OutputMode, StdinMode};
use crate::schedule::{FibonacciStart, WorkTarget};
use crate::values::{self, Attempts, Codes, Rounds, duration};

/// All that the parser knows. [`super::parse`] turns it into a [`super::CommandLine`].
#[derive(Parser)]
#[command(name = "smartdelay", version, about = help::ABOUT, long_about = help::DESCRIPTION)]
#[command(override_usage = help::USAGE, max_term_width = 100)]
#[command(
    args_override_self = true,
    disable_help_flag = true,
    disable_version_flag = true
)]
pub struct Args {
    /// The command to retry or, after checks and --, to run once they pass. No shell is involved
    #[arg(value_name = "COMMAND", trailing_var_arg = true, value_hint = ValueHint::CommandWithArguments)]
    pub(super) command: Vec<OsString>,
    /// In place of --: run COMMAND once, even if no check was named
    #[arg(long, value_name = "COMMAND", num_args = 1.., allow_hyphen_values = true)]
    #[arg(value_hint = ValueHint::CommandName)]
    pub(super) then: Vec<OsString>,
    #[command(flatten)]
    pub(super) group: GroupArgs,
    #[command(flatten)]
    pub(super) run: RunArgs,
    #[command(flatten, next_help_heading = "Services across commands")]
    pub(super) across: ServiceCommandArgs,
    #[command(flatten, next_help_heading = "Help")]
    pub(super) help: HelpArgs,
}

/// The options that apply to the whole run, in whichever group they stand.
#[derive(clap::Args, Debug, Default, PartialEq)]
#[group(skip)]
pub struct RunArgs {
    // The help lists these before the group's options that have the same heading.
    #[command(
        flatten,
        next_help_heading = "When checks pass",
        next_display_order = 0
    )]
    pub passing: PassArgs,
    #[command(flatten, next_help_heading = "Services across commands")]
    pub services: DetachArgs,
    #[command(flatten, next_help_heading = "Watching")]
    pub watching: WatchArgs,
    #[command(flatten, next_help_heading = "Limits")]
    pub limits: LimitArgs,
    #[command(flatten, next_help_heading = "Which command failures are retried")]
    pub rules: command::Rules,
    /// Run SCRIPT between a failed attempt and the next
    #[arg(long, value_name = "SCRIPT", value_parser = values::shell_script())]
    #[arg(help_heading = "Which command failures are retried")]
    pub on_retry: Option<OsString>,
    #[command(flatten, next_help_heading = "Schedules")]
    pub schedule: ScheduleArgs,
    #[command(flatten, next_help_heading = "The worker")]
    pub worker: WorkerArgs,
    #[command(flatten, next_help_heading = "Input and output")]
    pub streams: StreamArgs,
    #[command(flatten, next_help_heading = "The report")]
    pub report: ReportArgs,
}

#[derive(clap::Args, Debug, Default, PartialEq)]
#[group(skip)]
pub struct PassArgs {
    /// One passing check is enough
    #[arg(long)]
    pub any: bool,
    /// The checks must keep passing for DUR, and files keep their size and modification time
    #[arg(long, value_name = "DUR", allow_hyphen_values = true, value_parser = duration::parse)]
    pub stable: Option<Duration>,
    /// Every REGEX is plain text
    #[arg(short = 'F', long, conflicts_with_all = ["work_count", "retry_after_match"])]
    pub literal: bool,
}

#[derive(clap::Args, Debug, Default, PartialEq)]
#[group(skip)]
pub struct WatchArgs {
    /// Look only when the schedule says: no file events, and no fast polling of a local port
    #[arg(long, conflicts_with = "wake_on")]
    pub no_watch: bool,
    /// Cut a delay short, though not below --delay, when PATH or an entry of it changes. Repeatable
    #[arg(long, value_name = "PATH", value_parser = values::path(), value_hint = ValueHint::AnyPath)]
    pub wake_on: Vec<PathBuf>,
}

#[derive(clap::Args, Debug, Default, PartialEq)]
#[group(skip)]
pub struct LimitArgs {
    /// Limit the run, except a COMMAND after the checks, stopping a command if need be. 0 is none [a wait with no -n: 60s]
    #[arg(short, long, value_name = "DUR", allow_hyphen_values = true, value_parser = duration::parse)]
    pub timeout: Option<Duration>,
    /// Limit the attempts, the first included: 1 or more, or unlimited [a retry with no -t: 10]
    #[arg(short = 'n', long, value_name = "N", allow_hyphen_values = true, value_parser = values::attempts)]
    pub max_attempts: Option<Attempts>,
    /// Begin no attempt after DUR, but stop none. Lifts the default limit, as -t does. 0 is none
    #[arg(long, value_name = "DUR", allow_hyphen_values = true, value_parser = duration::parse)]
    pub retry_for: Option<Duration>,
    /// Limit one attempt, which then counts as failed. 0 is none [a network check: 5s]
    #[arg(short = 'T', long, value_name = "DUR", allow_hyphen_values = true, value_parser = duration::parse)]
    pub attempt_timeout: Option<Duration>,
    /// Stop an attempt that has written nothing for DUR, which then counts as timed out. 0 is none
    #[arg(long, value_name = "DUR", allow_hyphen_values = true, value_parser = duration::parse)]
    pub stall: Option<Duration>,
    /// The time from TERM to KILL when a command or service is stopped. 0 kills at once. On Windows it counts only after Ctrl-C [default: 5s]
    #[arg(short, long, value_name = "DUR", allow_hyphen_values = true, value_parser = duration::parse)]
    pub kill_after: Option<Duration>,
    /// Give up, after one last look, when that process has ended. Repeatable
    #[arg(long, value_name = "PID", allow_hyphen_values = true, value_parser = values::pid)]
    pub while_pid: Vec<Pid>,
}

#[derive(clap::Args, Debug, Default, PartialEq)]
#[group(skip)]
pub struct ScheduleArgs {
    /// How the delays go on [default: fibonacci; a worker: adaptive]
    #[arg(short, long, value_name = "NAME")]
    pub schedule: Option<ScheduleName>,
    /// The delay that a schedule starts from [default: 100ms; a worker: 128ms]. A list such as
    /// 1m,5m,30m gives these delays in turn, and then the last one again
    #[arg(short, long, value_name = "DUR", allow_hyphen_values = true, value_parser = duration::delays)]
    pub delay: Option<duration::Delays>,
    /// The shortest delay [default: delay / 8; a worker: delay / 128]
    #[arg(long, value_name = "DUR", allow_hyphen_values = true, value_parser = duration::parse)]
    pub min_delay: Option<Duration>,
    /// The longest delay [a retry: 50 x delay; a wait: 10 x; a worker: 256 x]
    #[arg(long, value_name = "DUR", allow_hyphen_values = true, value_parser = duration::parse)]
    pub max_delay: Option<Duration>,
    /// Shorten each delay at random by up to this share, from 0 to 1 [default: 0.2; fixed or a list: 0]
    #[arg(long, value_name = "J", allow_hyphen_values = true, value_parser = values::jitter)]
    pub jitter: Option<f64>,
    /// Repeat the random draws of a run. The JSON report gives each run's seed
    #[arg(long, value_name = "N", allow_hyphen_values = true, value_parser = values::seed)]
    pub seed: Option<u64>,
    /// Fibonacci: begin with the multiples K+1 and K+2. random draws K from 0 to 9 [default: 0]
    #[arg(long, value_name = "K|random", allow_hyphen_values = true, value_parser = values::fib_start)]
    pub fib_start: Option<FibonacciStart>,
    /// Exponential: multiply by F each time [default: 2]
    #[arg(long, value_name = "F", allow_hyphen_values = true, value_parser = values::factor)]
    pub factor: Option<f64>,
    /// Adaptive: binary halves or doubles the delay; step moves it by --step; hybrid takes a step when
    /// it changes direction; rate, for a worker, calculates it from the rate of work [default: binary;
    /// with --step: step]
    #[arg(long, value_name = "STYLE")]
    pub adapt: Option<StyleName>,
    /// Adaptive: the size of a step [default: 100ms]
    #[arg(long, value_name = "DUR", allow_hyphen_values = true, value_parser = duration::parse)]
    pub step: Option<Duration>,
    /// Adaptive: matching output that this run has not seen before is progress, and shortens the delay
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    pub progress: Option<OsString>,
    /// Adaptive: keep in FILE when runs became ready, and spend the attempts around that time
    #[arg(long, value_name = "FILE", value_parser = values::path(), value_hint = ValueHint::FilePath)]
    #[arg(conflicts_with = "max_attempts")]
    pub learn: Option<PathBuf>,
    /// Rest at least 6 times as long as the slowest recent attempt took, up to a quarter of -t, so
    /// that a crowd of waiters spares a slow server
    #[arg(long, conflicts_with = "worker")]
    pub backpressure: bool,
    /// Take turns with the other runs that name FILE: while their attempts fail, all find one pace
    #[arg(long, value_name = "FILE", value_parser = values::path(), value_hint = ValueHint::FilePath)]
    #[arg(conflicts_with = "worker")]
    pub share: Option<PathBuf>,
    /// Print the delays and run nothing. --plan=0,0,3 gives an adaptive schedule each round's work
    #[arg(long, value_name = "WORK", value_parser = values::rounds, require_equals = true)]
    pub plan: Option<Option<Rounds>>,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum ScheduleName {
    Fibonacci,
    Adaptive,
    Exponential,
    Linear,
    Fixed,
}

impl ScheduleName {
    /// Reads a variable's value, which may be in any case.
    pub fn parse(text: &str) -> Result<Self, String> {
        Self::from_str(text.trim(), true)
            .map_err(|_| "write fibonacci, adaptive, exponential, linear or fixed".into())
    }
}

impl fmt::Display for ScheduleName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.to_possible_value().unwrap_or_default().get_name())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum StyleName {
    Binary,
    Step,
    Hybrid,
    Rate,
}

#[derive(clap::Args, Debug, Default, PartialEq)]
#[group(skip)]
pub struct WorkerArgs {
    /// Run the command again at once while it finds work, and sleep when it finds none
    #[arg(long, conflicts_with_all = ["any", "invert", "stable", "learn", "progress"])]
    pub worker: bool,
    /// These statuses mean that there was nothing to do
    #[arg(long, value_name = "CODES", allow_hyphen_values = true, value_parser = values::exit_codes)]
    pub idle_on: Option<Codes>,
    /// A run's work is the sum of the numbers that the first group captures. 0 or nothing is idle
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    pub work_count: Option<OsString>,
    /// Hold the delay while a round's work is in this range
    #[arg(long, value_name = "LOW-HIGH", allow_hyphen_values = true, value_parser = values::target)]
    pub target: Option<WorkTarget>,
    /// End after DUR with no work
    #[arg(long, value_name = "DUR", allow_hyphen_values = true, value_parser = duration::parse)]
    pub idle_exit: Option<Duration>,
    /// On TERM, start no more jobs, let the running one finish for up to DUR, and exit 0 if it did. Not on Windows
    #[arg(long, value_name = "DUR", allow_hyphen_values = true, value_parser = duration::parse)]
    pub drain: Option<Duration>,
}

#[derive(clap::Args, Debug, Default, PartialEq)]
#[group(skip)]
pub struct StreamArgs {
    /// auto gives every attempt the same input and takes no more than was read; replay may read ahead;
    /// inherit leaves stdin alone [default: auto]
    #[arg(long, value_name = "MODE")]
    pub stdin: Option<StdinMode>,
    /// live shows all output as it comes; clean sends that of failed attempts to stderr; last shows the
    /// final attempt's only [default: live]
    #[arg(long, value_name = "MODE")]
    pub output: Option<OutputMode>,
}

#[derive(clap::Args, Debug, Default, PartialEq)]
#[group(skip)]
pub struct ReportArgs {
    /// Say nothing but smartdelay's own errors and warnings
    #[arg(short, long, overrides_with = "verbose")]
    pub quiet: bool,
    /// Log every attempt, and end with a timeline. Twice: after a failed wait, also show a log's
    /// last lines and the start of a body
    #[arg(short, long, action = ArgAction::Count)]
    pub verbose: u8,
    /// Begin each line with smartdelay[NAME]:, and put NAME in the report and the journal
    #[arg(long, value_name = "NAME", value_parser = values::name)]
    pub name: Option<String>,
    /// Also write the report to FILE as JSON. - is stdout
    #[arg(long, value_name = "FILE", value_parser = values::path(), value_hint = ValueHint::FilePath)]
    pub report: Option<PathBuf>,
    /// Add the report, less its history, to FILE as one line
    #[arg(long, value_name = "FILE", value_parser = values::path(), value_hint = ValueHint::FilePath)]
    pub journal: Option<PathBuf>,
    /// Print where the time went in a journal, as a Markdown table, and run nothing. - is stdin
    #[arg(long, value_name = "JOURNAL", value_parser = values::path(), value_hint = ValueHint::FilePath)]
    #[arg(exclusive = true)]
    pub summarize: Option<PathBuf>,
}

#[derive(clap::Args, Debug, Default, PartialEq)]
#[group(skip)]
pub(super) struct HelpArgs {
    /// Print a summary
    #[arg(short = 'h')]
    pub summary: bool,
    /// Print the whole help. --help TOPIC prints one screen for one job: retry, files, servers, services,
    /// schedules, worker or reports
    // With no `=`, the parser takes TOPIC for COMMAND. So --help can still be put before a whole command.
    #[arg(long, value_name = "TOPIC", require_equals = true)]
    pub help: Option<Option<String>>,
    /// Print the version
    #[arg(short = 'V', long, action = ArgAction::Version)]
    pub version: (),
    /// Print the completion script for a shell
    #[arg(long, value_name = "SHELL")]
    pub completions: Option<Shell>,
    /// Print the man page
    #[arg(long)]
    pub man: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub(super) enum Shell {
    Bash,
    Zsh,
    Fish,
    Powershell,
}
