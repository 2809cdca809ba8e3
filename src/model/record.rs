//! The figures of a run, gathered as it goes, in bounded memory.

use std::collections::VecDeque;
use std::fmt;
use std::time::Duration;

use super::{Reason, Verdict};

/// This many of the latest attempts are kept.
const HISTORY: usize = 1000;

#[derive(Default)]
pub struct Record {
    pub attempts: u64,
    /// The time spent in attempts and hooks.
    pub running: Duration,
    /// The time spent between them.
    pub waiting: Duration,
    pub history: VecDeque<AttemptRecord>,
    /// Only a worker has one.
    pub work_totals: Option<WorkTotals>,
}

pub struct AttemptRecord {
    pub number: u64,
    /// Since the start of the run.
    pub began: Duration,
    pub took: Duration,
    /// `None` if it passed.
    pub failure: Option<String>,
    pub triage: Option<Verdict>,
    /// The delay that was chosen after it.
    pub delay: Option<Duration>,
}

/// What a worker got through.
#[derive(Clone, Copy, Default, serde::Serialize)]
pub struct WorkTotals {
    pub rounds: u64,
    pub work: u64,
    pub errors: u64,
}

/// The COMMAND of a run with `--start`.
pub struct CommandRecord {
    /// Safe to show.
    pub name: String,
    pub status: u32,
    pub reason: Reason,
    pub took: Duration,
}

#[derive(serde::Serialize)]
pub struct ServiceRecord {
    /// Its group's place on the command line, from 1.
    pub group: usize,
    pub reused: bool,
    /// `None` unless its script ended by itself.
    pub exit_code: Option<u32>,
}

/// The end of a service that had been ready.
#[derive(Clone, Debug, PartialEq, serde::Deserialize, serde::Serialize)]
pub struct Crash {
    /// As messages show it.
    pub service: String,
    pub cause: String,
    /// Then the checks proved nothing, so the run fails whatever `--on-crash` says.
    pub another_program_answers: bool,
    pub last_lines: Vec<String>,
}

impl Crash {
    /// A crash with no last lines to show.
    pub fn new(service: &str, cause: &str) -> Self {
        Self {
            service: service.into(),
            cause: cause.into(),
            another_program_answers: false,
            last_lines: Vec::new(),
        }
    }
}

impl fmt::Display for Crash {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} crashed: {}", self.service, self.cause)
    }
}

/// A service that was detached under `--supervise`.
pub struct AdoptedRecord {
    pub name: String,
    /// `None` if it never was ready.
    pub ready_after: Option<Duration>,
}

impl Record {
    /// Adds the record of a later stage.
    pub fn append(&mut self, later: Self) {
        let renumber = |attempt: AttemptRecord| AttemptRecord {
            number: self.attempts + attempt.number,
            ..attempt
        };
        self.history.extend(later.history.into_iter().map(renumber));
        self.history
            .drain(..self.history.len().saturating_sub(HISTORY));
        self.attempts += later.attempts;
        self.running += later.running;
        self.waiting += later.waiting;
        self.work_totals = later.work_totals;
    }

    pub fn add(&mut self, began: Duration, ended: Duration, failure: Option<String>) {
        self.attempts += 1;
        if self.history.len() == HISTORY {
            self.history.pop_front();
        }
        self.history.push_back(AttemptRecord {
            number: self.attempts,
            began,
            took: ended - began,
            failure,
            triage: None,
            delay: None,
        });
    }

    /// Notes what `--triage` made of the last attempt.
    pub fn add_verdict(&mut self, verdict: Option<Verdict>) {
        if let Some(last) = self.history.back_mut() {
            last.triage = verdict;
        }
    }

    /// Notes the delay that follows the last attempt.
    pub fn add_delay(&mut self, delay: Duration) {
        if let Some(last) = self.history.back_mut() {
            last.delay = Some(delay);
        }
    }
}
