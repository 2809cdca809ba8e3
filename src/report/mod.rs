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
use std::time::{Duration, SystemTime};

pub use console::{Console, Tone, Verbosity, prefix};
pub use destination::Destination;

use self::json::History;
use crate::model::{
    CheckStatus, CommandRecord, Mode, Outcome, Record, ServiceRecord, Signal, TIMED_OUT, words,
};
use crate::schedule::Spec;
use crate::sys::Poller;

/// A run that is over.
pub struct Summary {
    /// That of the wait.
    pub outcome: Outcome,
    pub name: Option<String>,
    pub mode: Mode,
    pub schedule: Spec,
    pub started_at: SystemTime,
    pub record: Record,
    pub checks: Vec<CheckStatus>,
    /// Until the wait ended.
    pub elapsed: Duration,
    /// A command could not be started. It has said nothing itself, so even with `-q` we must.
    pub never_started: bool,
    /// Only with `--start`.
    pub lifecycle: Option<Lifecycle>,
    /// What the user may have meant instead.
    pub hints: Vec<String>,
}

/// What followed the wait in a run with `--start`.
#[derive(Default)]
pub struct Lifecycle {
    pub stages: usize,
    /// `None` if it never ran.
    pub command: Option<CommandRecord>,
    pub services: Vec<ServiceRecord>,
    /// How long the services took to stop. `None` if none was started.
    pub stopping: Option<Duration>,
    /// It may have come after the wait was over.
    pub signal: Option<Signal>,
}

impl Lifecycle {
    /// The run's exit status, given the `outcome` of its wait.
    pub fn status(&self, outcome: &Outcome) -> u8 {
        match (self.signal, outcome, &self.command) {
            (Some(signal), ..) => signal.status(),
            (_, Outcome::Success, Some(command)) => command.status,
            _ => outcome.status(),
        }
    }
}

impl Summary {
    fn status(&self) -> u8 {
        match &self.lifecycle {
            Some(lifecycle) => lifecycle.status(&self.outcome),
            None => self.outcome.status(),
        }
    }
}

/// Reports the run. Returns its outcome and status, which are an error after all if the JSON
/// could not be written.
pub fn close(
    mut summary: Summary,
    json: Option<Destination>,
    journal: Option<&Path>,
    console: &mut Console,
    poller: &mut Poller,
) -> (Outcome, u8) {
    if let Some(to) = json {
        write_report(&mut summary, &to, console, poller);
    }
    if let Some(path) = journal {
        // Under --start the deadline is the wait's alone, and may be long past.
        let deadline = console.deadline().filter(|_| summary.lifecycle.is_none());
        let line = json::render(&summary, History::LeftOut);
        if let Err(error) = line.and_then(|line| journal::append(path, line, deadline)) {
            console.warn(&format!(
                "cannot add to the journal {}: {}",
                words::path(path),
                words::error(&error)
            ));
        }
    }
    if console.verbosity >= Verbosity::Verbose && summary.record.attempts > 0 {
        console.show_table(&timeline::render(&summary.record, summary.elapsed));
    }
    if console.verbosity == Verbosity::Evidence && summary.outcome != Outcome::Success {
        console.show_evidence(&summary.checks);
    }
    for hint in summary.hints.iter().chain(&hints::about_paths(&summary)) {
        console.log(&format!("hint: {hint}"));
    }
    let status = summary.status();
    // Nothing else would tell why a run has ended that its checks did not end.
    let is_unexplained = summary.never_started
        || matches!(
            summary.outcome,
            Outcome::Error(_) | Outcome::ServiceFailed(_)
        );
    if console.verbosity != Verbosity::Quiet || is_unexplained {
        let tone = if status == 0 { Tone::Good } else { Tone::Bad };
        console.say(tone, &messages::closing_line(&summary));
    }
    match summary.lifecycle {
        Some(_) => console.flush_without_waiting(poller),
        None if status == TIMED_OUT => console.flush_in_a_hurry(poller),
        None => console.flush(poller),
    }
    (summary.outcome, status)
}

fn write_report(
    summary: &mut Summary,
    to: &Destination,
    console: &mut Console,
    poller: &mut Poller,
) {
    let Err(error) =
        json::render(summary, History::Included).and_then(|json| to.write(json, poller))
    else {
        return;
    };
    match summary.outcome {
        // With a reader that has stalled, this is the same failure over again.
        Outcome::Error(_) | Outcome::Interrupted(_) | Outcome::Timeout(_) if to.is_stdout() => {
            console.warn(&words::error(&error));
        }
        _ => summary.outcome = Outcome::Error(words::error(&error)),
    }
}
