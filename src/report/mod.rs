//! What a run tells its user: messages as it goes, and the closing line, timeline and JSON.

mod console;
mod json;
pub mod plan;
mod record;
mod timeline;

use std::time::Duration;

pub use console::{Console, Tone, Verbosity};
pub use json::Destination;
pub use record::{Load, Record};

use crate::check::set::Standing;
use crate::config::Config;
use crate::context::Context;
use crate::model::words;
use crate::model::{Outcome, TIMED_OUT};

/// A run that is over.
pub struct Summary<'a> {
    pub outcome: Outcome,
    pub record: &'a Record,
    pub checks: Vec<&'a Standing>,
    pub elapsed: Duration,
    /// The command could not be started. It has said nothing itself, so even with `-q` we must.
    pub never_started: bool,
}

/// Reports the run, and returns its outcome: an error after all, if the JSON could not be written.
pub fn close(
    mut summary: Summary,
    json: Option<Destination>,
    config: &Config,
    context: &mut Context,
) -> Outcome {
    context.console.hide_status();
    if let Some(to) = json
        && let Err(error) = json::render(&summary, config).and_then(|json| to.write(&json, context))
    {
        match summary.outcome {
            // With a reader that has stalled, this is the same failure over again.
            Outcome::Error(_) | Outcome::Interrupted(_) | Outcome::Timeout(_) if to.is_stdout() => {
                context.console.warn(&words::error(&error));
            }
            _ => summary.outcome = Outcome::Error(words::error(&error)),
        }
    }
    if config.verbosity == Verbosity::Verbose {
        context
            .console
            .write(&timeline::render(summary.record, summary.elapsed));
    }
    if config.verbosity != Verbosity::Quiet
        || summary.never_started
        || matches!(summary.outcome, Outcome::Error(_))
    {
        let tone = if let Outcome::Success = summary.outcome {
            Tone::Good
        } else {
            Tone::Bad
        };
        context.console.say(tone, &line(&summary));
    }
    context.flush(summary.outcome.status() == TIMED_OUT);
    summary.outcome
}

fn line(
    Summary {
        outcome,
        record,
        checks,
        elapsed,
        ..
    }: &Summary,
) -> String {
    let unit = if record.load.is_some() {
        "run"
    } else {
        "attempt"
    };
    let after = format!(
        "after {} in {}",
        words::count(record.attempts, unit),
        words::duration(*elapsed)
    );
    let split = format!(
        "(ran {}, waited {})",
        words::duration(record.running),
        words::duration(record.waiting)
    );
    let pending = crate::check::set::pending(checks.iter().copied(), usize::MAX);
    let (head, mut details) = match outcome {
        Outcome::Success => (format!("succeeded {after} {split}"), vec![]),
        Outcome::MaxAttempts(_) => (format!("gave up {after} {split}"), vec![pending]),
        Outcome::Timeout(_) => (format!("timed out {after}"), vec![pending]),
        Outcome::Stopped(_) => (format!("stopped {after} {split}"), vec![pending]),
        Outcome::ProcessEnded(pid) => (
            format!("stopped {after}"),
            vec![format!("process {pid} has ended"), pending],
        ),
        Outcome::Interrupted(signal) => (format!("interrupted by {} {after}", signal), vec![]),
        Outcome::Error(error) => (format!("failed {after}"), vec![error.clone()]),
    };
    if let Some(Load {
        rounds,
        work,
        errors,
    }) = record.load
    {
        details.push(format!(
            "{work} done in {}, {}",
            words::count(rounds, "round"),
            words::count(errors, "error")
        ));
    }
    details.retain(|detail| !detail.is_empty());
    if details.is_empty() {
        head
    } else {
        format!("{head}: {}", details.join("; "))
    }
}
