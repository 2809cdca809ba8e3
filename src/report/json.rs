//! `--report`, and a line of the journal. Scripts read these fields, so they may be added to but never changed.

use std::time::{Duration, UNIX_EPOCH};

use anyhow::Result;
use serde::{Serialize, Serializer};

use super::{ServicesSummary, Summary};
use crate::model::{
    AdoptedRecord, AttemptRecord, CheckStatus, Crash, Mode, Outcome, Reason, ServiceRecord,
    Verdict, WorkTotals, millis,
};

pub(super) const VERSION: u32 = 1;

/// A duration that is written in milliseconds.
#[derive(Clone, Copy)]
pub(super) struct Millis(pub Duration);

impl Serialize for Millis {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64(millis::from_duration(self.0))
    }
}

#[derive(Serialize)]
struct JsonReport<'a> {
    version: u32,
    name: Option<&'a str>,
    started_at: String,
    mode: Mode,
    outcome: &'static str,
    exit_code: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a str>,
    schedule: &'static str,
    seed: u64,
    attempts: u64,
    elapsed_ms: Millis,
    running_ms: Millis,
    waiting_ms: Millis,
    #[serde(flatten)]
    work_totals: Option<WorkTotals>,
    checks: Vec<CheckEntry<'a>>,
    #[serde(flatten)]
    services: Option<ServiceFields<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    history: Option<Vec<AttemptEntry<'a>>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum AttemptList {
    Included,
    LeftOut,
}

#[derive(Serialize)]
struct ServiceFields<'a> {
    stages: usize,
    command: Option<CommandEntry>,
    services: &'a [ServiceRecord],
    stop_ms: Millis,
    crashes: Vec<CrashEntry<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    detached: Option<Vec<DetachedEntry<'a>>>,
}

#[derive(Serialize)]
struct CrashEntry<'a> {
    service: &'a str,
    cause: &'a str,
}

#[derive(Serialize)]
struct DetachedEntry<'a> {
    name: &'a str,
    ready_ms: Option<Millis>,
}

#[derive(Serialize)]
struct CommandEntry {
    exit_code: u32,
    elapsed_ms: Millis,
}

impl<'a> ServiceFields<'a> {
    fn of(services: &'a ServicesSummary) -> Self {
        let crash = |crash: &'a Crash| CrashEntry {
            service: &crash.service,
            cause: &crash.cause,
        };
        let detached = |service: &'a AdoptedRecord| DetachedEntry {
            name: &service.name,
            ready_ms: service.ready_after.map(Millis),
        };
        Self {
            stages: services.stages,
            command: services.command.as_ref().map(|command| CommandEntry {
                exit_code: command.status,
                elapsed_ms: Millis(command.took),
            }),
            services: &services.records,
            stop_ms: Millis(services.stopping.unwrap_or_default()),
            crashes: services.crashes.iter().map(crash).collect(),
            detached: services
                .adopted
                .as_ref()
                .map(|all| all.iter().map(detached).collect()),
        }
    }
}

#[derive(Serialize)]
struct CheckEntry<'a> {
    kind: &'static str,
    target: &'a str,
    passed: bool,
    reason: Option<String>,
    ready_ms: Option<Millis>,
}

impl<'a> CheckEntry<'a> {
    fn of(check: &'a CheckStatus) -> Self {
        Self {
            kind: check.spec.kind,
            target: &check.spec.target,
            passed: check.passes(),
            reason: check.failure.as_ref().map(Reason::to_string),
            ready_ms: check.ready_at.map(Millis),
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
    triage: Option<Verdict>,
    delay_ms: Option<Millis>,
}

impl<'a> AttemptEntry<'a> {
    fn of(attempt: &'a AttemptRecord) -> Self {
        Self {
            attempt: attempt.number,
            started_ms: Millis(attempt.began),
            duration_ms: Millis(attempt.took),
            passed: attempt.failure.is_none(),
            reason: attempt.failure.as_deref(),
            triage: attempt.triage,
            delay_ms: attempt.delay.map(Millis),
        }
    }
}

pub(super) fn render(summary: &Summary, history: AttemptList) -> Result<String> {
    let Summary {
        outcome, record, ..
    } = summary;
    let report = JsonReport {
        version: VERSION,
        name: summary.name.as_deref(),
        started_at: humantime::format_rfc3339_millis(summary.started_at.max(UNIX_EPOCH))
            .to_string(),
        mode: summary.mode,
        outcome: outcome.name(),
        exit_code: summary.status(),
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
        work_totals: record.work_totals,
        checks: summary.checks.iter().map(CheckEntry::of).collect(),
        services: summary.services.as_ref().map(ServiceFields::of),
        history: (history == AttemptList::Included)
            .then(|| record.history.iter().map(AttemptEntry::of).collect()),
    };
    Ok(serde_json::to_string(&report)? + "\n")
}
