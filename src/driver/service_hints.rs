//! Why a wait for services may have failed, and the way out.

use std::ffi::OsStr;

use super::service_script::{Redirected, background_jobs, redirected_stream};
use super::stage::StageChecks;
use crate::model::{CheckStatus, Source, words};
use crate::process::Service;

const ABOUT_BACKGROUND_JOBS: &str =
    "a job behind & can fail unseen: give each a --start of its own";

/// A service of the stage whose wait has failed.
pub(super) struct UnreadyService<'a> {
    pub name: &'a str,
    pub script: &'a OsStr,
    pub service: &'a Service,
}

/// What has ended of a service whose script has not failed.
pub(super) struct QuietEnd {
    pub what: String,
    pub way_out: &'static str,
}

impl UnreadyService<'_> {
    pub(super) fn quiet_end(&self) -> Option<QuietEnd> {
        let (name, script) = (self.name, self.script.to_string_lossy());
        if !self.service.has_ended {
            let job = self.missing_job(&script)?;
            return Some(QuietEnd {
                what: format!("{name} seems to have lost its background job {job}"),
                way_out: ABOUT_BACKGROUND_JOBS,
            });
        }
        let way_out = if background_jobs(&script).next().is_some() {
            ABOUT_BACKGROUND_JOBS
        } else if self.service.orphan_failure.is_some() {
            "a launcher hides the status of its server: start the server itself, in the foreground, and its failure ends the wait at once"
        } else if script.replace("||", "").contains('|') {
            "a pipeline has the status of its last command, so an earlier one can fail unseen: leave the pipe out"
        } else {
            "a service has no stdin, and some servers exit at its end: give such a one a stdin that never ends, with 'mkfifo in; SERVER <>in'"
        };
        let what = match self.service.orphan_failure {
            Some(exit) => format!("{name} has ended, and what it left running has failed: {exit}"),
            None => format!("{name} has ended with exit 0"),
        };
        Some(QuietEnd { what, way_out })
    }

    /// A job of the script whose words no process has any more.
    fn missing_job(&self, script: &str) -> Option<String> {
        let mut commands = self.command_lines();
        commands.retain(|command| !command.contains(script));
        let is_running = |job: &&str| {
            let plain = |word: &&str| {
                word.chars()
                    .all(|c| c.is_alphanumeric() || "-_./:".contains(c))
            };
            let mut words = job.split_whitespace().take_while(plain).peekable();
            words.peek().is_none()
                || commands
                    .iter()
                    .any(|line| words.clone().all(|word| line.contains(word)))
        };
        let job = background_jobs(script).find(|job| !is_running(job))?;
        Some(words::program(job.trim().as_ref()))
    }

    fn command_lines(&self) -> Vec<String> {
        let processes = self.service.processes().into_iter();
        processes.filter_map(|(_, command)| command).collect()
    }

    /// Why the line that `--says` wants may not have come through.
    fn silence(&self) -> Option<String> {
        let elsewhere = |stream: &str| {
            format!(
                "{} sends its {stream} elsewhere, where --says cannot hear it: leave that out, or wait with --log FILE REGEX",
                self.name
            )
        };
        match redirected_stream(&self.script.to_string_lossy()) {
            Some(Redirected::Stdout) => Some(elsewhere("output")),
            Some(Redirected::Stderr) => self.buffering().or_else(|| Some(elsewhere("stderr"))),
            None => self.buffering(),
        }
    }

    /// Why the line that `--log` wants may not have reached the file `log`.
    fn silence_in_log(&self, log: &str) -> Option<String> {
        let script = self.script.to_string_lossy();
        // The script may reach the file by another path.
        let name = log.rsplit('/').next().unwrap_or_default();
        let writes_it =
            script.contains(name) && redirected_stream(&script) == Some(Redirected::Stdout);
        writes_it.then(|| self.buffering())?
    }

    fn buffering(&self) -> Option<String> {
        let is_buffering_python = |command: &String| {
            let (program, arguments) = command.split_once(' ').unwrap_or((command, ""));
            let name = program.rsplit('/').next().unwrap_or_default();
            let begins_the_program =
                |word: &str| word.ends_with(".py") || word.contains('/') || word == "-m";
            let mut options = arguments
                .split(' ')
                .take_while(|word| !begins_the_program(word));
            name.starts_with("python") && !options.any(|option| option == "-u")
        };
        let is_unbuffered = self.script.to_string_lossy().contains("PYTHONUNBUFFERED")
            || std::env::var_os("PYTHONUNBUFFERED").is_some();
        (!is_unbuffered && self.command_lines().iter().any(is_buffering_python)).then(|| {
            format!(
                "{} runs Python, which holds its output back from a pipe or a file: set PYTHONUNBUFFERED=1",
                self.name
            )
        })
    }
}

/// Why a `--says` or a `--log` of the stage may have waited in vain.
pub(super) fn about_silence(unready: &[UnreadyService], checks: &StageChecks) -> Option<String> {
    let awaits_a_line =
        |check: &CheckStatus| check.spec.source == Source::ServiceOutput && !check.passes();
    if !checks.statuses.iter().any(awaits_a_line) {
        return about_silent_log(unready, checks);
    }
    let is_silent = |one: &UnreadyService| !one.service.has_printed() && !one.service.has_ended;
    let hint = "no service has printed anything: one may be holding its output back from a pipe";
    let general = || unready.iter().all(is_silent).then(|| hint.into());
    unready
        .iter()
        .find_map(UnreadyService::silence)
        .or_else(general)
}

fn about_silent_log(unready: &[UnreadyService], checks: &StageChecks) -> Option<String> {
    let awaits_a_log =
        |check: &&CheckStatus| check.spec.kind == "log" && check.is_awaited() && !check.passes();
    let mut logs = checks.statuses.iter().filter(awaits_a_log);
    logs.find_map(|log| {
        unready
            .iter()
            .find_map(|one| one.silence_in_log(&log.spec.target))
    })
}

/// The time has run out in the try of the stage's servers that comes before its services are started.
pub(super) fn about_slow_guard(checks: &StageChecks) -> Option<String> {
    let servers = checks
        .own_servers()
        .map(|id| checks.statuses[id].spec.to_string());
    let servers = servers.reduce(|all, one| format!("{all} or {one}"))?;
    Some(format!(
        "the service was never started: the time ran out while making sure that nothing answers yet at {servers}. \
         Another program may have the port, and be silent; -T limits that try"
    ))
}

/// The servers that answered before their services were started, though not as their checks want.
pub(super) fn about_taken_ports(checks: &StageChecks) -> impl Iterator<Item = String> {
    let answers = checks.earlier_answers.iter();
    answers.filter(|(id, _)| !checks.statuses[*id].passes()).map(|(id, answer)| {
        format!(
            "{} answered before the service had started ({answer}), so another program has the port, and the \
             service may have moved to the next: stop that program, or choose another port",
            checks.statuses[*id].spec
        )
    })
}
