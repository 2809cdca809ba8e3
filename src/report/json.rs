//! `--report`. Scripts read these fields, so they may be added to but never changed.

use std::time::Duration;

use anyhow::Result;
use serde::{Serialize, Serializer};

use super::Summary;
use crate::model::{Attempt, Load, Mode, Outcome, Reason, Standing};

pub(super) const VERSION: u32 = 1;

/// A duration that is written in milliseconds, to the microsecond.
#[derive(Clone, Copy)]
pub(super) struct Millis(pub Duration);

impl Serialize for Millis {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64(self.0.as_micros() as f64 / 1000.0)
    }
}

#[derive(Serialize)]
struct Report<'a> {
    version: u32,
    mode: Mode,
    outcome: &'static str,
    exit_code: u8,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a str>,
    schedule: &'static str,
    seed: u64,
    attempts: u64,
    elapsed_ms: Millis,
    running_ms: Millis,
    waiting_ms: Millis,
    #[serde(flatten)]
    load: Option<Load>,
    checks: Vec<CheckEntry<'a>>,
    history: Vec<AttemptEntry<'a>>,
}

#[derive(Serialize)]
struct CheckEntry<'a> {
    kind: &'static str,
    target: &'a str,
    passed: bool,
    reason: Option<String>,
}

impl<'a> CheckEntry<'a> {
    fn of(check: &'a Standing) -> Self {
        Self {
            kind: check.spec.kind,
            target: &check.spec.target,
            passed: check.passes(),
            reason: check.failure.as_ref().map(Reason::to_string),
        }
    }
}

#[derive(Serialize)]
struct AttemptEntry<'a> {
    attempt: u64,
    started_ms: Millis,
    duration_ms: Millis,
    passed: bool,
    reason: Option<&'a str>,
    delay_ms: Option<Millis>,
}

impl<'a> AttemptEntry<'a> {
    fn of(attempt: &'a Attempt) -> Self {
        Self {
            attempt: attempt.number,
            started_ms: Millis(attempt.began),
            duration_ms: Millis(attempt.took),
            passed: attempt.failure.is_none(),
            reason: attempt.failure.as_deref(),
            delay_ms: attempt.delay.map(Millis),
        }
    }
}

pub(super) fn render(summary: &Summary) -> Result<String> {
    let Summary {
        outcome, record, ..
    } = summary;
    let report = Report {
        version: VERSION,
        mode: summary.mode,
        outcome: outcome.name(),
        exit_code: outcome.status(),
        error: match outcome {
            Outcome::Error(cause) => Some(cause),
            _ => None,
        },
        schedule: summary.schedule.curve.name(),
        seed: summary.schedule.seed,
        attempts: record.attempts,
        elapsed_ms: Millis(summary.elapsed),
        running_ms: Millis(record.running),
        waiting_ms: Millis(record.waiting),
        load: record.load,
        checks: summary.checks.iter().map(CheckEntry::of).collect(),
        history: record.history.iter().map(AttemptEntry::of).collect(),
    };
    Ok(serde_json::to_string(&report)? + "\n")
}
