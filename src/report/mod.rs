//! What a run tells its user: messages as it goes, and the closing line, timeline and JSON.

mod console;
mod destination;
mod json;
mod messages;
pub mod plan;
mod timeline;

use std::time::Duration;

pub use console::{Console, Tone, Verbosity};
pub use destination::Destination;

use crate::model::{Mode, Outcome, Record, Standing, TIMED_OUT, words};
use crate::schedule::Spec;
use crate::sys::Poller;

/// A run that is over.
pub struct Summary<'a> {
    pub outcome: Outcome,
    pub mode: Mode,
    pub schedule: Spec,
    pub record: &'a Record,
    pub checks: Vec<Standing>,
    pub elapsed: Duration,
    /// The command could not be started. It has said nothing itself, so even with `-q` we must.
    pub never_started: bool,
}

/// Reports the run, and returns its outcome: an error after all, if the JSON could not be written.
pub fn close(
    mut summary: Summary,
    json: Option<Destination>,
    console: &mut Console,
    poller: &mut Poller,
) -> Outcome {
    if let Some(to) = json
        && let Err(error) = json::render(&summary).and_then(|json| to.write(json, poller))
    {
        match summary.outcome {
            // With a reader that has stalled, this is the same failure over again.
            Outcome::Error(_) | Outcome::Interrupted(_) | Outcome::Timeout(_) if to.is_stdout() => {
                console.warn(&words::error(&error));
            }
            _ => summary.outcome = Outcome::Error(words::error(&error)),
        }
    }
    if console.verbosity == Verbosity::Verbose {
        console.write(&timeline::render(summary.record, summary.elapsed));
    }
    let is_our_failure = summary.never_started || matches!(summary.outcome, Outcome::Error(_));
    if console.verbosity != Verbosity::Quiet || is_our_failure {
        let tone = if summary.outcome == Outcome::Success {
            Tone::Good
        } else {
            Tone::Bad
        };
        console.say(tone, &messages::closing_line(&summary));
    }
    console.flush(summary.outcome.status() == TIMED_OUT, poller);
    summary.outcome
}
