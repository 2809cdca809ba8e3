//! The figures of a run, gathered as it goes, in bounded memory.

use std::collections::VecDeque;
use std::time::Duration;

use serde::Serialize;

use super::json::Millis;

const HISTORY: usize = 1000;

#[derive(Default)]
pub struct Record {
    pub attempts: u64,
    /// In checks and hooks.
    pub running: Duration,
    pub waiting: Duration,
    pub history: VecDeque<Attempt>,
    pub load: Option<Load>,
}

#[derive(Serialize)]
pub struct Attempt {
    pub attempt: u64,
    pub started_ms: Millis,
    pub duration_ms: Millis,
    pub passed: bool,
    pub reason: Option<String>,
    pub delay_ms: Option<Millis>,
}

/// What a worker got through.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Load {
    pub rounds: u64,
    pub work: u64,
    pub errors: u64,
}

impl Record {
    /// Adds an attempt that began at `started` into the run. With no `reason` it passed.
    pub fn add(&mut self, started: Duration, took: Duration, reason: Option<String>) {
        self.attempts += 1;
        if self.history.len() == HISTORY {
            self.history.pop_front();
        }
        self.history.push_back(Attempt {
            attempt: self.attempts,
            started_ms: Millis(started),
            duration_ms: Millis(took),
            passed: reason.is_none(),
            reason,
            delay_ms: None,
        });
    }

    /// Notes the delay that follows the last attempt.
    pub fn add_delay(&mut self, delay: Duration) {
        if let Some(last) = self.history.back_mut() {
            last.delay_ms = Some(Millis(delay));
        }
    }
}
