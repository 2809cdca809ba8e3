//! What a run tells its user: messages as it goes, and the closing line, timeline, JSON and journal.

mod console;
mod destination;
pub mod hints;
pub mod journal;
mod json;
mod messages;
pub mod plan;
mod status;
mod timeline;

use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

pub use console::{Console, Tone, Verbosity, prefix, wants_colour};
pub use destination::ReportDestination;

use self::json::AttemptList;
use crate::model::{
    AdoptedRecord, CheckStatus, CommandRecord, Crash, Mode, Outcome, Record, ServiceRecord, Signal,
    TIMED_OUT, words,
};
use crate::output;
use crate::schedule::ScheduleSpec;

/// A run that is over.
pub struct Summary<'a> {
    /// That of the wait.
    pub outcome: Outcome,
    pub name: Option<String>,
    pub mode: Mode,
    pub schedule: ScheduleSpec,
    pub started_at: SystemTime,
    pub record: &'a Record,
    pub checks: Vec<CheckStatus>,
    /// Until the wait ended.
    pub elapsed: Duration,
    /// A command could not be started. It has said nothing itself, so even with `-q` we must.
    pub never_started: bool,
    /// Only with `--start` or `--supervise`.
    pub services: Option<ServicesSummary>,
    /// What the user may have meant instead.
    pub hints: Vec<String>,
}

/// What became of the services, and of the command that needed them.
pub struct ServicesSummary {
    pub stages: usize,
    /// `None` if it never ran.
    pub command: Option<CommandRecord>,
    pub records: Vec<ServiceRecord>,
    /// Only under `--supervise`.
    pub adopted: Option<Vec<AdoptedRecord>>,
    /// What had ended of the services, though without a failure, when the wait failed.
    pub quiet_ends: Vec<String>,
    pub crashes: Vec<Crash>,
    /// Each with its service's name.
    pub last_lines: Vec<(String, Vec<String>)>,
    /// Where detached services or their logs are to be found.
    pub whereabouts: Option<String>,
    /// How long the services took to stop. `None` if none was started.
    pub stopping: Option<Duration>,
    /// It may have come after the wait was over.
    pub signal: Option<Signal>,
}

impl Summary<'_> {
    fn status(&self) -> u32 {
        match &self.services {
            Some(services) => {
                let command_status = services.command.as_ref().map(|command| command.status);
                self.outcome.status_of_run(services.signal, command_status)
            }
            None => self.outcome.status(),
        }
    }
}

/// Reports the run. Returns its outcome and status, which are an error after all if the JSON
/// could not be written.
pub fn close(
    mut summary: Summary,
    json: Option<ReportDestination>,
    journal: Option<&Path>,
    console: &mut Console,
) -> (Outcome, u32) {
    if let Some(to) = json {
        write_report(&mut summary, to, console);
    }
    if let Some(path) = journal {
        // Under --start the deadline is the wait's alone, and may be long past.
        let deadline = console.deadline().filter(|_| summary.services.is_none());
        let line = json::render(&summary, AttemptList::LeftOut);
        if let Err(error) = line.and_then(|line| journal::append(path, line, deadline)) {
            console.warn(&format!(
                "cannot add to the journal {}: {}",
                words::path(path),
                words::error(&error)
            ));
        }
    }
    if let (lost @ 1.., true) = (output::stderr().dropped(), summary.services.is_some()) {
        console.warn(&format!(
            "stderr was not being read, so {lost} bytes of the services' output were dropped"
        ));
    }
    if console.verbosity >= Verbosity::Verbose && summary.record.attempts > 0 {
        console.show_table(&timeline::render(summary.record, summary.elapsed));
    }
    if console.verbosity == Verbosity::Evidence && summary.outcome != Outcome::Success {
        console.show_evidence(&summary.checks);
    }
    if let Some(services) = &summary.services {
        console.show_services(services);
    }
    for hint in summary.hints.iter().chain(&hints::about_paths(&summary)) {
        console.log(&format!("hint: {hint}"));
    }
    let status = summary.status();
    // Nothing else would tell why a run has ended that its checks did not end.
    let is_unexplained = summary.never_started
        || matches!(
            summary.outcome,
            Outcome::Error(_) | Outcome::ServiceFailed(_) | Outcome::Crashed
        );
    if console.verbosity != Verbosity::Quiet || is_unexplained {
        let tone = if status == 0 { Tone::Good } else { Tone::Bad };
        console.say(tone, &messages::closing_line(&summary));
    }
    // A slow reader has until the deadline, which a run with services or a timeout has left behind.
    let is_overdue = summary.services.is_some() || status == TIMED_OUT;
    console.flush(is_overdue.then(Instant::now).or(console.deadline()));
    (summary.outcome, status)
}

fn write_report(summary: &mut Summary, to: ReportDestination, console: &mut Console) {
    let is_stdout = to.is_stdout();
    let Err(error) = json::render(summary, AttemptList::Included).and_then(|json| to.write(json))
    else {
        return;
    };
    match summary.outcome {
        // With a reader that has stalled, this is the same failure over again.
        Outcome::Error(_) | Outcome::Interrupted(_) | Outcome::Timeout(_) if is_stdout => {
            console.warn(&words::error(&error));
        }
        _ => summary.outcome = Outcome::Error(words::error(&error)),
    }
}
