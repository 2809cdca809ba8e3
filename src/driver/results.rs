//! What the steps have come to, and how that becomes the run's report.

use std::mem::take;
use std::time::{Duration, Instant, SystemTime};

use super::role::DetachedRole;
use super::run::Driver;
use super::service_hints::{self, UnreadyService};
use crate::cli;
use crate::config::ServiceUse;
use crate::engine::lifecycle::{StageId, Step};
use crate::model::{CommandRecord, Crash, Outcome, Record};
use crate::report::{self, ServicesSummary, Summary};
use crate::schedule::Readiness;

#[derive(Default)]
pub(super) struct Results {
    pub record: Record,
    /// The last that was begun.
    pub last_step: Option<Step>,
    /// The last stage that was waited for, and when its checks began to pass.
    pub last_stage: Option<StageId>,
    pub readiness: Option<Readiness>,
    /// A command could not be started.
    pub never_started: bool,
    pub hints: Vec<String>,
    /// Until the wait ended.
    pub elapsed: Duration,
    /// For a wait that has failed: what had ended of those services whose scripts had not failed.
    pub quiet_ends: Vec<String>,
    pub command: Option<CommandRecord>,
    pub crashes: Vec<Crash>,
    /// To be shown at the end, each with its service's name.
    pub last_lines: Vec<(String, Vec<String>)>,
    pub stop_began: Option<Instant>,
    pub stop_took: Option<Duration>,
    /// The outcome and the exit status, once they have been reported.
    pub reported: Option<(Outcome, u32)>,
}

impl Driver<'_> {
    /// The number for `SMARTDELAY_ATTEMPT` in what follows the wait.
    pub(super) fn last_attempt(&self) -> u64 {
        self.results.record.attempts.max(1)
    }

    /// Call this when the wait has failed, while the services are still there to be looked at.
    pub(super) fn explain_failure(&mut self) {
        let config = self.context.config;
        let wake_on = config.wake_on.iter();
        let hints = &mut self.results.hints;
        hints.extend(wake_on.filter_map(|path| report::hints::about_wake_on(path)));
        hints.extend(self.services.stop_match_hint());
        hints.extend(cli::misplaced_options(&config.unseparated));

        let outcome = self.lifecycle.outcome();
        let has_run_out = matches!(outcome, Outcome::MaxAttempts(_));
        // Any other hint names a likelier cause than the default limit.
        if has_run_out && config.has_default_attempts && hints.is_empty() {
            hints.push(report::hints::ABOUT_DEFAULT_LIMIT.into());
        }
        if has_run_out && matches!(config.services, ServiceUse::ForCommand) {
            let (flag, value) = match config.policy.limits.attempts {
                Some(_) => ("-n", "N"),
                None => ("--retry-for", "DUR"),
            };
            hints.push(format!("{flag} limits the attempts of the wait, and COMMAND runs once; to retry COMMAND, write -- smartdelay {flag} {value} COMMAND"));
        }
        if let (Outcome::Timeout(_), Some(Step::Guard(stage))) = (outcome, self.results.last_step) {
            hints.extend(service_hints::about_slow_guard(&self.stages[stage]));
        }
        if let (DetachedRole::Joiner(_), ServiceUse::Detached(detach)) =
            (&self.role, &config.services)
            && (has_run_out || matches!(outcome, Outcome::Timeout(_)))
        {
            let name = &detach.name;
            hints.push(format!(
                "{name} was not started again; to start it anew, first end it with --stop {name}"
            ));
        }
        let Some(stage) = self.results.last_stage else {
            return;
        };
        hints.extend(service_hints::about_taken_ports(&self.stages[stage]));
        let unready = self.services.unready(stage);
        if unready.is_empty() || matches!(outcome, Outcome::ServiceFailed(_) | Outcome::Error(_)) {
            return;
        }
        for end in unready.iter().filter_map(UnreadyService::quiet_end) {
            self.results.quiet_ends.push(end.what);
            hints.push(end.way_out.into());
        }
        hints.dedup();
        hints.extend(service_hints::about_silence(&unready, &self.stages[stage]));
    }

    /// Writes the closing line, the report and the journal, unless that has been done. Gives the
    /// outcome and the exit status.
    pub(super) fn report(&mut self) -> (Outcome, u32) {
        if let Some(reported) = &self.results.reported {
            return reported.clone();
        }
        if let Some(learn_file) = self.learn_file.take() {
            learn_file.finish_adding(self.context.console);
        }
        let config = self.context.config;
        let summary = Summary {
            outcome: self.lifecycle.outcome().clone(),
            name: config.name.clone(),
            mode: config.policy.mode,
            schedule: config.schedule,
            started_at: SystemTime::now() - config.started.elapsed(),
            checks: self
                .stages
                .iter()
                .flat_map(|stage| stage.statuses.clone())
                .filter(|status| status.is_awaited())
                .collect(),
            services: config.has_services().then(|| self.summarize_services()),
            elapsed: self.results.elapsed,
            never_started: self.results.never_started,
            hints: take(&mut self.results.hints),
            record: &self.results.record,
        };
        let (json, journal) = (self.json.take(), config.journal.as_deref());
        let reported = report::close(summary, json, journal, self.context.console);
        self.results.reported.insert(reported).clone()
    }

    fn summarize_services(&mut self) -> ServicesSummary {
        let outcome = self.lifecycle.outcome();
        let mut summary = ServicesSummary {
            stages: self.stages.len(),
            command: self.results.command.take(),
            records: self.services.records(),
            adopted: None,
            quiet_ends: take(&mut self.results.quiet_ends),
            crashes: take(&mut self.results.crashes),
            last_lines: take(&mut self.results.last_lines),
            stopping: self.results.stop_took,
            signal: self.lifecycle.signal(),
            whereabouts: None,
        };
        match &self.role {
            DetachedRole::Supervisor(supervisor) => {
                summary.adopted = Some(supervisor.records());
                let kept = supervisor.clean_up(self.lifecycle.exit_status() == 0);
                summary.whereabouts = kept.map(|folder| format!("the logs are in {folder}"));
            }
            DetachedRole::Holder(holder) if *outcome == Outcome::Success => {
                summary.whereabouts =
                    Some(format!("detached, with its log in {}", holder.log_path()));
            }
            // The wait has failed. After a signal, the services' last lines would explain nothing.
            DetachedRole::Holder(holder)
                if summary.signal.is_none() && summary.stopping.is_some() =>
            {
                summary.last_lines = self.services.last_lines();
                summary.whereabouts = Some(format!("its log is in {}", holder.log_path()));
            }
            DetachedRole::Joiner(_) => summary.whereabouts = Some("it was running already".into()),
            _ => {}
        }
        summary
    }
}
