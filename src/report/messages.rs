//! The words for what happens in a run, and for how it ended.

use super::status::Status;
use super::{Console, ServicesSummary, Summary, Tone, Verbosity};
use crate::model::words::{self, count, duration};
use crate::model::{
    AdoptedRecord, CheckStatus, Event, MOST_CHECKS_NAMED, Mode, Outcome, WorkTotals,
    describe_pending,
};

impl Console {
    /// A retry logs each failure, a wait keeps a status in view, and a worker logs only errors.
    /// With `-v` all of them log everything.
    pub fn tell(&mut self, event: &Event, checks: &[&CheckStatus]) {
        let is_verbose = self.verbosity >= Verbosity::Verbose;
        let pending = || describe_pending(checks.iter().copied(), MOST_CHECKS_NAMED);
        match *event {
            Event::AttemptPassed { number } if is_verbose => {
                self.log(&format!("attempt {number} passed"))
            }
            Event::AttemptFailed { number, next, .. } if is_verbose || self.mode == Mode::Retry => {
                let then = match next {
                    Some(delay) => format!("next in {}", duration(delay)),
                    None => "no other fits before the deadline".into(),
                };
                self.log(&format!("attempt {number} failed: {}; {then}", pending()));
            }
            Event::Waiting { next_attempt } => {
                // A retry has logged its failure, and needs a live line only to count a delay down.
                let counts_down = self.count_down_to(next_attempt);
                if counts_down || self.mode == Mode::Wait {
                    self.show_status(Status::of(checks));
                }
            }
            Event::JoinedLine { held_for } if is_verbose || self.mode == Mode::Retry => {
                let mut line = String::from("waiting for a turn");
                if !held_for.is_zero() {
                    line += &format!(
                        ": a run was asked to retry in {}; to go sooner, delete the --share file",
                        duration(held_for)
                    );
                }
                self.log(&line);
            }
            Event::Holding { stable } => {
                let text = format!("passing, but not yet stable for {}", words::clock(stable));
                self.count_down_to(None);
                self.show_status(Status::saying(text));
            }
            Event::Draining { limit } => self.log(&format!(
                "draining: the running job has {} to finish",
                words::clock(limit)
            )),
            Event::Worked { number, amount } if is_verbose => {
                self.log(&format!("run {number}: {amount} done"))
            }
            Event::RoundEnded {
                number,
                failed,
                scheduled,
            } if failed || is_verbose => {
                let what = if failed {
                    format!(" failed: {}", pending())
                } else {
                    ": idle".into()
                };
                self.log(&format!(
                    "run {number}{what}; next in {}",
                    duration(scheduled)
                ));
            }
            _ => {}
        }
    }

    /// Even under `-q`, since nothing else tells why the service has failed.
    pub fn show_last_lines(&mut self, service: &str, lines: &[String]) {
        if !lines.is_empty() {
            self.say(Tone::Plain, &format!("the last lines of {service}:"));
        }
        for line in lines {
            self.say(Tone::Plain, &format!("  | {line}"));
        }
    }

    /// What comes before the closing line of a run with services.
    pub(super) fn show_services(&mut self, services: &ServicesSummary) {
        let (mut ready, mut never_ready) = (Vec::new(), Vec::new());
        for AdoptedRecord { name, ready_after } in services.adopted.iter().flatten() {
            match ready_after {
                Some(time) => ready.push(format!("{name} in {}", duration(*time))),
                None => never_ready.push(name.clone()),
            }
        }
        for (label, list) in [("ready", ready), ("never ready", never_ready)] {
            if !list.is_empty() {
                self.log(&format!("{label}: {}", list.join(", ")));
            }
        }
        for (service, lines) in &services.last_lines {
            self.show_last_lines(service, lines);
        }
    }

    /// Shows some of the text that each pending check last looked at.
    pub(super) fn show_evidence(&mut self, checks: &[CheckStatus]) {
        for check in checks
            .iter()
            .filter(|check| !check.passes() && !check.evidence.is_empty())
        {
            self.log(&format!("{} last had:", check.spec));
            check
                .evidence
                .iter()
                .for_each(|line| self.log(&format!("  | {line}")));
        }
    }
}

pub(super) fn closing_line(summary: &Summary) -> String {
    let record = summary.record;
    let unit = if summary.mode == Mode::Worker {
        "run"
    } else {
        "attempt"
    };
    let after = format!(
        "after {} in {}",
        count(record.attempts, unit),
        duration(summary.elapsed)
    );
    let split = format!(
        "(ran {}, waited {})",
        duration(record.running),
        duration(record.waiting)
    );
    let pending = describe_pending(&summary.checks, usize::MAX);
    let services = summary.services.as_ref();
    let is_supervised = services.is_some_and(|services| services.adopted.is_some());
    let (head, mut details) = match &summary.outcome {
        Outcome::Success | Outcome::Crashed if is_supervised => (String::new(), vec![]),
        Outcome::Crashed => (format!("ready {after}"), vec![]),
        Outcome::Success if summary.checks.is_empty() => ("nothing to wait for".into(), vec![]),
        Outcome::Success if summary.services.is_some() => (format!("ready {after}"), vec![]),
        Outcome::Success => (format!("succeeded {after} {split}"), vec![]),
        Outcome::ServiceFailed(cause) if record.attempts == 0 => {
            ("stopped".into(), vec![cause.clone()])
        }
        Outcome::ServiceFailed(cause) => (format!("stopped {after}"), vec![cause.clone(), pending]),
        Outcome::MaxAttempts(_) => (format!("gave up {after} {split}"), vec![pending]),
        Outcome::Timeout(_) => (format!("timed out {after}"), vec![pending]),
        Outcome::Stopped(_) => (format!("stopped {after} {split}"), vec![pending]),
        Outcome::FailIf { cause, .. } => (format!("stopped {after}"), vec![cause.clone()]),
        Outcome::ProcessEnded(pid) => (
            format!("stopped {after}"),
            vec![format!("process {pid} has ended"), pending],
        ),
        Outcome::Interrupted(signal) => (format!("interrupted by {signal} {after}"), vec![]),
        Outcome::Error(cause) if record.attempts == 0 => ("failed".into(), vec![cause.clone()]),
        Outcome::Error(cause) => (format!("failed {after}"), vec![cause.clone()]),
    };
    if let Some(WorkTotals {
        rounds,
        work,
        errors,
    }) = record.work_totals
    {
        details.push(format!(
            "{work} done in {}, {}",
            count(rounds, "round"),
            count(errors, "error")
        ));
    }
    details.retain(|detail| !detail.is_empty());
    let line = if details.is_empty() {
        head
    } else {
        format!("{head}: {}", details.join("; "))
    };
    let rest = services.map(|services| after_the_wait(services, &summary.outcome));
    let mut parts = [vec![line], rest.unwrap_or_default()].concat();
    parts.retain(|part| !part.is_empty());
    parts.join("; ")
}

fn after_the_wait(services: &ServicesSummary, outcome: &Outcome) -> Vec<String> {
    let mut parts = services.quiet_ends.clone();
    parts.extend(services.crashes.iter().map(ToString::to_string));
    if let Some(signal) = services
        .signal
        .filter(|_| !matches!(outcome, Outcome::Interrupted(_)))
    {
        parts.push(format!("interrupted by {signal}"));
    }
    if let Some(command) = &services.command {
        parts.push(format!(
            "{}: {} after {}",
            command.name,
            command.reason,
            duration(command.took)
        ));
    }
    if let Some(took) = services.stopping {
        parts.push(format!("services stopped in {}", duration(took)));
    }
    parts.extend(services.whereabouts.clone());
    parts
}
