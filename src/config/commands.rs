//! The commands that are checks, and the one that follows the checks.

use std::ffi::OsString;
use std::time::Duration;

use anyhow::{Result, bail, ensure};

use super::Argv;
use super::limits::unless_zero;
use crate::check::command::Rules;
use crate::cli::{Args, Given};
use crate::model::{CheckSpec, Mode, Policy, Source, words};
use crate::process::{self, OutputMode, Patterns, StdinMode};
use crate::sys::signals;
use crate::sys::spawn::shell;
use crate::text::Pattern;
use crate::values::{Codes, PatternReader};

pub struct CommandConfig {
    pub spec: CheckSpec,
    /// Its group's place on the command line, from 1.
    pub group: usize,
    pub process: process::Spec,
    pub rules: Rules,
    pub idle_on: Option<Codes>,
}

/// The commands as typed.
pub(super) struct Commands {
    /// Each with the number of its group.
    pub checks: Vec<(usize, Argv)>,
    pub then: Option<Argv>,
}

impl Commands {
    /// `has_probes`: there are checks other than commands.
    pub(super) fn sort(args: &Args, given: &Given, has_probes: bool) -> Result<Self> {
        let checks = scripts(given)?;
        let checks_named = has_probes || !checks.is_empty();
        let command = args.command.clone();
        let then = match command.first() {
            None if given.has("start") => {
                bail!("--start needs a COMMAND to run once the checks have passed, after --")
            }
            None if checks_named || given.has("plan") => None,
            None => bail!("nothing to do: give a COMMAND, or a check such as --file PATH (see -h)"),
            Some(program) if program.is_empty() => bail!("COMMAND is empty (is a variable unset?)"),
            Some(_) if given.has("then") || checks_named && given.separated => Some(command),
            Some(_) if !checks_named => {
                let checks = vec![(1, command)];
                return Ok(Self { checks, then: None });
            }
            // The stray word may be the header's token, so it is not shown.
            Some(_) if given.has("http_header") => {
                bail!(
                    "unexpected word: a COMMAND after checks must follow --, and a header needs quotes"
                )
            }
            Some(word) if words::is_address(&word.to_string_lossy()) => bail!(
                "unexpected '{}': each address needs its own --for, and a COMMAND must follow --",
                words::program(word)
            ),
            Some(word) if given.has("log") || given.has("says") || given.has("http_body") => bail!(
                "unexpected '{}': a COMMAND after checks must follow --, and a REGEX with spaces needs quotes",
                words::program(word)
            ),
            Some(program) => bail!(
                "unexpected '{}': a COMMAND after checks must follow --, and a pattern needs quotes and --glob",
                words::program(program)
            ),
        };
        Ok(Self { checks, then })
    }

    pub(super) fn configure(
        &self,
        args: &Args,
        given: &Given,
        policy: &Policy,
        patterns: &Patterns,
        attempt_timeout: Option<Duration>,
    ) -> Vec<CommandConfig> {
        let runs_once = policy.limits.attempts == Some(1) && args.checks.stable.is_none();
        // Stdin and stdout are kept for a command that follows.
        let stdin = if self.then.is_some() {
            None
        } else if runs_once || policy.mode == Mode::Worker {
            Some(StdinMode::Inherit)
        } else {
            Some(args.streams.stdin.unwrap_or(StdinMode::Auto))
        };
        let configure = |(number, argv): &(usize, Argv)| {
            let group = given.groups.get(number - 1);
            CommandConfig {
                group: *number,
                spec: CheckSpec {
                    kind: "command",
                    target: process::program_name(&argv[0]),
                    source: Source::Command,
                    inverted: group.is_some_and(|group| group.args.invert),
                },
                process: process::Spec {
                    argv: argv.clone(),
                    timeout: unless_zero(attempt_timeout),
                    stall: unless_zero(args.limits.stall),
                    stop_signal: group
                        .and_then(|group| group.services.signal)
                        .unwrap_or(signals::TERM),
                    stdin,
                    output: args.streams.output.unwrap_or(OutputMode::Live),
                    stdout_is_reserved: self.then.is_some(),
                    patterns: patterns.clone(),
                },
                rules: args.rules.clone(),
                idle_on: args.worker.idle_on.clone(),
            }
        };
        self.checks.iter().map(configure).collect()
    }
}

/// Each `-c`, with the number of its group.
fn scripts(given: &Given) -> Result<Vec<(usize, Argv)>> {
    let mut scripts = Vec::new();
    for (number, group) in (1..).zip(&given.groups) {
        ensure!(
            group.script.shell.len() <= 1 || !given.has("start"),
            "-c can be given only once in a group; join the scripts with &&"
        );
        scripts.extend(
            group
                .script
                .shell
                .iter()
                .map(|script| (number, shell(script))),
        );
    }
    ensure!(
        scripts.len() <= 1 || given.has("start"),
        "-c can be given only once; join the scripts with &&"
    );
    Ok(scripts)
}

pub(super) fn patterns(args: &Args, reader: &PatternReader) -> Result<Patterns> {
    let read = |flag, text: &Option<OsString>| {
        let text = text.as_deref();
        text.map(|text| reader.read(flag, text)).transpose()
    };
    let read_with_group = |flag, text: &Option<OsString>, what| {
        let text = text.as_deref();
        text.map(|text| reader.read_with_group(flag, text, what))
            .transpose()
    };
    let delay = r"the delay, as in 'retry after (\d+)'";
    let number = r"the number, as in 'sent (\d+)'";
    Ok(Patterns {
        expect: read("--expect", &args.rules.expect)?,
        retry: read("--retry-match", &args.rules.retry_match)?,
        stop: stop_match(args, reader)?,
        retry_after: read_with_group("--retry-after-match", &args.rules.retry_after_match, delay)?,
        progress: read("--progress", &args.schedule.progress)?,
        work: read_with_group("--work-count", &args.worker.work_count, number)?,
    })
}

/// It applies to logs and services too.
pub(super) fn stop_match(args: &Args, reader: &PatternReader) -> Result<Option<Pattern>> {
    let text = args.rules.stop_match.as_deref();
    text.map(|text| reader.read("--stop-match", text))
        .transpose()
}
