//! A command as a check: did it succeed and, if not, may it be retried?

use std::ffi::OsString;

use anyhow::Result;

use super::set::Standing;
use crate::context::Context;
use crate::model::{CANNOT_RUN, FAILED, NOT_FOUND, TIMED_OUT, Truth};
use crate::process::{Ending, Loss, Runner, Seen, Spec};
use crate::sys::Signal;
use crate::text::Pattern;
use crate::values::{self, Codes};

#[derive(clap::Args, Default)]
#[group(skip)]
pub struct Script {
    /// Pass when /bin/sh -c SCRIPT succeeds. It runs last, once the other checks pass
    #[arg(short = 'c', long, value_name = "SCRIPT", value_parser = values::script())]
    pub shell: Vec<OsString>,
}

#[derive(clap::Args, Clone, Default)]
#[group(skip)]
pub struct Rules {
    /// These statuses succeed, instead of 0
    #[arg(long, value_name = "CODES", allow_hyphen_values = true, value_parser = values::exit_codes)]
    pub success_on: Option<Codes>,
    /// Success also needs a matching line on stdout or stderr
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true, value_parser = Pattern::new)]
    pub expect: Option<Pattern>,
    /// Retry only these statuses, a --retry-match or a timeout
    #[arg(long, value_name = "CODES", allow_hyphen_values = true, value_parser = values::exit_codes)]
    pub retry_on: Option<Codes>,
    /// Retry only a failure with a matching line, a --retry-on status or a timeout
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true, value_parser = Pattern::new)]
    pub retry_match: Option<Pattern>,
    /// Never retry these statuses. A timeout counts as 124
    #[arg(long, value_name = "CODES", allow_hyphen_values = true, value_parser = values::exit_codes)]
    pub stop_on: Option<Codes>,
    /// Never retry a failure with a matching line. Such a line also ends a --log wait
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true, value_parser = Pattern::new)]
    pub stop_match: Option<Pattern>,
}

impl Rules {
    /// The options that are refused without a command among the checks. `--stop-match` also
    /// applies to a log.
    pub const NEED_A_COMMAND: [&str; 5] =
        ["success_on", "expect", "retry_on", "retry_match", "stop_on"];

    pub fn succeeds(&self, status: u8) -> bool {
        self.success_on
            .as_ref()
            .map_or(status == 0, |codes| codes.contains(status))
    }
}

pub struct Judgement {
    pub truth: Truth,
    pub reason: String,
    /// The status with which the command ended by itself.
    pub exit: Option<u8>,
    /// What to exit with if this does not pass and is the last. Never 0.
    pub status: u8,
    pub stop: Option<Stop>,
    pub seen: Seen,
}

impl Judgement {
    /// The reason for a run that does not pass.
    pub fn failure(&self) -> String {
        let why = match self.stop {
            None | Some(Stop::Unrunnable) => return self.reason.clone(),
            Some(Stop::Stuck) => "some of it is still running",
            Some(Stop::Matched) => "its output matched --stop-match",
            Some(Stop::Listed) => "listed in --stop-on",
            Some(Stop::Lost(loss)) => loss.reason(),
            Some(Stop::Unlisted) => "matches neither --retry-on nor --retry-match",
        };
        format!("{} ({why})", self.reason)
    }
}

/// Why a run that does not pass must be the last.
#[derive(Clone, Copy)]
pub enum Stop {
    Stuck,
    Matched,
    Listed,
    Lost(Loss),
    /// Status 126 or 127.
    Unrunnable,
    /// The retry rules leave it out.
    Unlisted,
}

impl Loss {
    /// A command whose output did not arrive has not succeeded, whatever its status.
    pub fn status(self) -> u8 {
        match self {
            Self::ReaderGone => 128 + Signal::SIGPIPE as u8,
            Self::Cut => TIMED_OUT,
        }
    }

    pub fn reason(self) -> &'static str {
        match self {
            Self::ReaderGone => "the reader of stdout has gone",
            Self::Cut => "the reader of stdout did not take all of the output in time",
        }
    }
}

pub struct CommandCheck {
    pub runner: Runner,
    rules: Rules,
    /// Of the last run.
    pub never_started: bool,
}

impl CommandCheck {
    pub fn new(spec: &Spec, rules: &Rules) -> Self {
        Self {
            runner: Runner::new(spec),
            rules: rules.clone(),
            never_started: false,
        }
    }

    /// As it stands before its first run.
    pub fn standing(&self) -> Standing {
        Standing::new(
            "command",
            crate::process::program_name(self.runner.program()),
        )
    }

    pub fn run(&mut self, attempt: u64, context: &mut Context) -> Result<Judgement> {
        let (ending, seen) = self.runner.run(attempt, context)?;
        self.never_started = matches!(ending, Ending::NeverStarted(_));
        let exit = matches!(ending, Ending::Exited(_)).then(|| ending.status());
        let succeeded = exit.is_some_and(|exit| self.rules.succeeds(exit));
        // These say nothing of what the command was meant to find out.
        let is_mishap = |exit| {
            matches!(exit, CANNOT_RUN | NOT_FOUND)
                || exit == Loss::ReaderGone.status() && self.runner.output.reader_is_gone()
        };
        let (mut reason, mut status) = (ending.reason(self.runner.program()), ending.status());
        let truth = match (succeeded, seen.loss) {
            (true, Some(loss)) => {
                status = loss.status();
                Truth::Unknown
            }
            (true, None) if self.rules.expect.is_some() && !seen.expected => {
                reason += ", but no line matched --expect";
                status = FAILED;
                Truth::Fails
            }
            (true, None) => {
                status = FAILED;
                Truth::Holds
            }
            (false, None) if exit.is_some_and(|exit| !is_mishap(exit)) => Truth::Fails,
            (false, _) => Truth::Unknown,
        };
        let stop = self.stop(&ending, &seen);
        Ok(Judgement {
            truth,
            reason,
            exit,
            status: status.max(FAILED),
            stop,
            seen,
        })
    }

    fn stop(&self, ending: &Ending, seen: &Seen) -> Option<Stop> {
        let (rules, status) = (&self.rules, ending.status());
        let lists =
            |codes: &Option<Codes>| codes.as_ref().is_some_and(|codes| codes.contains(status));
        let restricted = rules.retry_on.is_some() || rules.retry_match.is_some();
        match ending {
            Ending::Stopped { stuck: true, .. } => Some(Stop::Stuck),
            _ if seen.stop => Some(Stop::Matched),
            _ if lists(&rules.stop_on) => Some(Stop::Listed),
            _ if seen.loss == Some(Loss::ReaderGone) || self.runner.output.reader_is_gone() => {
                Some(Stop::Lost(Loss::ReaderGone))
            }
            Ending::Stopped { .. } => None,
            _ if seen.loss.is_some() => seen.loss.map(Stop::Lost),
            _ if lists(&rules.retry_on) => None,
            _ if status == CANNOT_RUN || status == NOT_FOUND => Some(Stop::Unrunnable),
            _ => (restricted && !seen.retry).then_some(Stop::Unlisted),
        }
    }

    /// Deals with the output of a run that did not pass.
    pub fn reject(&mut self, context: &mut Context) -> Result<()> {
        if self.runner.output.has_soiled_stdout() {
            context.console.advise(
                "a failed attempt has left output in stdout's file; --output clean keeps it out",
            );
        }
        self.runner.output.reject(context)
    }
}
