//! The commands that are checks, and the one that follows the checks.

use std::ffi::{OsStr, OsString};
use std::time::Duration;

use anyhow::{Result, bail, ensure};

use super::Argv;
use super::limits::unless_zero;
use crate::check::Kind;
use crate::check::command::Rules;
use crate::cli::{self, CommandLine, RunArgs};
use crate::model::{CheckSpec, Mode, Policy, Source, words};
use crate::process::{self, OutputMode, Patterns, StdinMode};
use crate::sys::TERM;
use crate::values::{Codes, PatternReader};

pub struct CommandConfig {
    pub spec: CheckSpec,
    /// Its group's place on the command line, from 1.
    pub group: usize,
    pub process: process::CommandSpec,
    pub rules: Rules,
    pub idle_on: Option<Codes>,
}

impl CommandConfig {
    /// The rules of the run, its stdin and its stdout are meant for the commands that are waited for.
    fn judged_by_status_alone(self) -> Self {
        Self {
            process: process::CommandSpec {
                stall: None,
                stdin: None,
                output: OutputMode::Live,
                stdout_is_reserved: true,
                patterns: Patterns::default(),
                ..self.process
            },
            rules: Rules::default(),
            ..self
        }
    }
}

/// The commands as typed.
pub(super) struct Commands {
    /// Each with the number of its group.
    pub checks: Vec<(usize, Argv)>,
    pub then: Option<Argv>,
}

impl Commands {
    pub(super) fn of(line: &CommandLine) -> Result<Self> {
        let checks = scripts(line)?;
        let checks_named = line.groups.iter().any(|group| !group.checks.is_empty());
        let command = line.command.clone();
        let then = match command.first() {
            None if line.has_services() && !line.run.services.detach => {
                bail!(
                    "--start needs a COMMAND to run once the checks have passed, after --, or else --detach"
                )
            }
            None if checks_named || line.run.schedule.plan.is_some() => None,
            None => bail!("nothing to do: give a COMMAND, or a check such as --file PATH (see -h)"),
            Some(program) if program.is_empty() => bail!("COMMAND is empty (is a variable unset?)"),
            Some(_)
                if line.has_then()
                    || line.run.services.supervise
                    || checks_named && line.separator.is_some() =>
            {
                Some(command)
            }
            Some(_) if !checks_named => {
                let checks = vec![(1, command)];
                return Ok(Self { checks, then: None });
            }
            Some(word) => bail!(stray_word(line, word)),
        };
        Ok(Self { checks, then })
    }

    pub(super) fn configure(
        &self,
        line: &CommandLine,
        policy: &Policy,
        patterns: &Patterns,
        attempt_timeout: Option<Duration>,
        is_triaged: bool,
    ) -> Vec<CommandConfig> {
        let run = &line.run;
        let runs_once = policy.limits.attempts == Some(1) && run.passing.stable.is_none();
        // Stdin and stdout are kept for a command that follows.
        let are_streams_reserved = self.then.is_some() || run.services.detach;
        let stdin = if are_streams_reserved {
            None
        } else if runs_once || policy.mode == Mode::Worker {
            Some(StdinMode::Inherit)
        } else {
            Some(run.streams.stdin.unwrap_or(StdinMode::Auto))
        };
        let configure = |(number, argv): &(usize, Argv)| {
            let group = &line.groups[number - 1];
            let command = CommandConfig {
                group: *number,
                spec: CheckSpec {
                    kind: "command",
                    target: process::program_name(&argv[0]),
                    source: Source::Command,
                    inverted: group.checks.shared.invert,
                    fail_if: group.fail_if.then_some(*number),
                },
                process: process::CommandSpec {
                    argv: argv.clone(),
                    timeout: unless_zero(attempt_timeout),
                    stall: unless_zero(run.limits.stall),
                    stop_signal: group.services.signal.unwrap_or(TERM),
                    stdin,
                    output: run.streams.output.unwrap_or(OutputMode::Live),
                    stdout_is_reserved: are_streams_reserved,
                    may_finish_after_interrupt: policy.mode == Mode::Worker,
                    patterns: patterns.clone(),
                },
                rules: Rules {
                    // The variable may have turned it on.
                    triage: is_triaged,
                    ..run.rules.clone()
                },
                idle_on: run.worker.idle_on.clone(),
            };
            if group.fail_if {
                command.judged_by_status_alone()
            } else {
                command
            }
        };
        self.checks.iter().map(configure).collect()
    }
}

/// What to say of a word that follows checks with no `--` before it.
fn stray_word(line: &CommandLine, word: &OsStr) -> String {
    let mut scripts = line
        .groups
        .iter()
        .flat_map(|group| &group.checks.scripts.shell);
    // In `-ce RECIPE`, the script is "e".
    if scripts.any(|script| cli::are_shell_options(script)) {
        return format!(
            "-c has taken a shell's options as its SCRIPT; {}",
            cli::SHELLFLAGS_ADVICE
        );
    }
    let mut http = line.groups.iter().map(|group| &group.checks.http);
    // The word may be the header's token, so it is not shown.
    if http.clone().any(|http| !http.http_header.is_empty()) {
        return "unexpected word: a COMMAND after checks must follow --, and a header needs quotes"
            .into();
    }
    let has_regex =
        line.has(Kind::Log) || line.has(Kind::Says) || http.any(|http| !http.http_body.is_empty());
    let advice = if words::is_address(&word.to_string_lossy()) {
        "each address needs its own --for, and a COMMAND must follow --"
    } else if has_regex {
        "a COMMAND after checks must follow --, and a REGEX with spaces needs quotes"
    } else {
        "a COMMAND after checks must follow --, and a pattern needs quotes and --glob"
    };
    format!("unexpected '{}': {advice}", words::program(word))
}

/// Each `-c` or `--bash`, with the number of its group.
fn scripts(line: &CommandLine) -> Result<Vec<(usize, Argv)>> {
    let mut scripts = Vec::new();
    for (number, group) in (1..).zip(&line.groups) {
        let commands = group.checks.scripts.commands();
        scripts.extend(commands.map(|argv| (number, argv)));
    }
    let share_a_group = |pair: &[(usize, Argv)]| pair[0].0 == pair[1].0;
    let awaited = scripts
        .iter()
        .filter(|(number, _)| !line.groups[number - 1].fail_if);
    let (has_too_many, scope) = if !line.has_services() && awaited.count() > 1 {
        (true, "")
    } else {
        (scripts.windows(2).any(share_a_group), " in a group")
    };
    let mut groups = line.groups.iter();
    let has_bash = groups.any(|group| !group.checks.scripts.bash.is_empty());
    let flags = if has_bash { "-c or --bash" } else { "-c" };
    ensure!(
        !has_too_many,
        "{flags} can be given only once{scope}; join the scripts with &&"
    );
    Ok(scripts)
}

pub(super) fn patterns(
    run: &RunArgs,
    reader: &PatternReader,
    is_triaged: bool,
) -> Result<Patterns> {
    let read = |flag, text: &Option<OsString>| {
        let text = text.as_deref();
        text.map(|text| reader.read(flag, text)).transpose()
    };
    let read_for_failures = |flag, text: &Option<OsString>| {
        let text = text.as_deref();
        text.map(|text| reader.read_for_failures(flag, text))
            .transpose()
    };
    let read_with_group = |flag, text: &Option<OsString>, what| {
        let text = text.as_deref();
        text.map(|text| reader.read_with_group(flag, text, what))
            .transpose()
    };
    let delay = r"the delay, as in 'retry after (\d+)'";
    let number = r"the number, as in 'sent (\d+)'";
    Ok(Patterns {
        expect: read("--expect", &run.rules.expect)?,
        fail: read_for_failures("--fail-match", &run.rules.fail_match)?,
        retry: read("--retry-match", &run.rules.retry_match)?,
        stop: read_for_failures("--stop-match", &run.rules.stop_match)?,
        retry_after: read_with_group("--retry-after-match", &run.rules.retry_after_match, delay)?,
        progress: read("--progress", &run.schedule.progress)?,
        work: read_with_group("--work-count", &run.worker.work_count, number)?,
        keeps_tail: is_triaged,
    })
}
