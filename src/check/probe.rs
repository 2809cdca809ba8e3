//! What every check other than the command offers to the driver.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Watch;
use crate::model::{CheckSpec, Finding, Moment, Source};
use crate::process::Listener;

/// One check, ready to be tried again and again. It has one try under way at a time.
///
/// A new kind needs only `describe` and `probe`.
pub trait Probe: Send {
    /// Gives the same description throughout the run.
    fn describe(&self) -> Description;

    /// Tries the check, on a thread, when [`Self::probe_at_once`] had no answer. It should return
    /// by `until`. If it does not, the try counts as timed out and the next waits for it.
    fn probe(&mut self, until: Option<Instant>) -> Finding;

    /// Gives the answer if that takes no waiting, which saves handing the try to a thread. This
    /// runs on the driver's own thread, so it must not block or touch the file system.
    fn probe_at_once(&mut self) -> Option<Finding> {
        None
    }

    /// Notes how things stand at this moment, before the first try. Runs on a thread, and only for
    /// a check that is free to ask.
    fn prepare(&mut self, _: Moment) {}

    /// Watches the paths that could change the answer. Runs on the thread, just before a try.
    fn watch(&mut self, _: &mut Watch) {}

    /// Asked between tries, on the driver's own thread.
    fn next_change(&self) -> NextChange {
        NextChange::Unknown
    }

    /// What the last try has found that the user should know, whatever its answer.
    fn take_warning(&mut self) -> Option<String> {
        None
    }
}

/// What a check is, and what it needs from the rest of the run.
#[derive(Clone)]
pub struct Description {
    /// Such as "file", for messages and the report.
    pub kind: &'static str,
    /// What is checked, safe to show.
    pub target: String,
    pub source: Source,
    /// The one file that it looks at, which `--report` must not overwrite.
    pub file: Option<PathBuf>,
    /// How long a try takes by design, which the default `-T` must leave room for.
    pub least_time: Duration,
    /// What it wants to hear from the services of its group.
    pub listener: Option<Arc<Listener>>,
    /// The lines that it waits for, which a run that joins another has to have in common with it.
    pub awaited_lines: Option<String>,
    /// What to say of a try that had to be cut, in place of why it was.
    pub reason_if_cut: Option<&'static str>,
}

impl Description {
    pub fn new(kind: &'static str, target: String, source: Source) -> Self {
        Self {
            kind,
            target,
            source,
            file: None,
            least_time: Duration::ZERO,
            listener: None,
            awaited_lines: None,
            reason_if_cut: None,
        }
    }

    /// `text` behind the name of the check.
    #[cfg(feature = "http")]
    pub(super) fn label(&self, text: &str) -> String {
        format!("{} {}: {text}", self.kind, self.target)
    }

    /// The part that the engine and the report know.
    pub fn into_spec(self, inverted: bool, fail_if: Option<usize>) -> CheckSpec {
        CheckSpec {
            kind: self.kind,
            target: self.target,
            source: self.source,
            inverted,
            fail_if,
        }
    }
}

/// When a check may next answer differently, as far as it knows without a try.
pub enum NextChange {
    /// Only a file event or another try can tell.
    Unknown,
    /// It has more to look at already. Whatever brought that has woken the main thread.
    Now,
    /// Its answer is final, so no event concerns it any more.
    Never,
}

/// A check warns once at most, however often it is tried.
#[cfg(feature = "http")]
#[derive(Default)]
pub(super) enum Warning {
    #[default]
    NotYet,
    Due(String),
    Given,
}

#[cfg(feature = "http")]
impl Warning {
    pub fn note(&mut self, text: String) {
        if let Self::NotYet = self {
            *self = Self::Due(text);
        }
    }

    /// Gives the text once.
    pub fn take(&mut self) -> Option<String> {
        let Self::Due(text) = self else {
            return None;
        };
        let text = std::mem::take(text);
        *self = Self::Given;
        Some(text)
    }
}
