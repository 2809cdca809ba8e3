//! The one loop. It gathers news, advances the [`Lifecycle`], carries out its instructions, and
//! sleeps. During a wait it advances that stage's engine too. `steps.rs` does each step.

use std::time::{Duration, Instant, SystemTime};

use super::context::RunContext;
use super::history::History;
use super::services::Services;
use super::stage::StageChecks;
use super::steps::Activity;
use crate::cli;
use crate::config::Stage;
use crate::engine::lifecycle::{Instruction, Lifecycle, News, Notice, RunPlan};
use crate::model::{CheckStatus, CommandRecord, Outcome, Record, Variables};
use crate::report::{self, ServicesSummary, Summary};
use crate::schedule::Readiness;
use crate::sys::{Events, earliest, interrupt};

pub(super) struct Driver<'a> {
    pub context: RunContext<'a>,
    pub stages: Vec<StageChecks>,
    pub services: Services,
    pub history: Option<History>,
    pub results: Results,
    lifecycle: Lifecycle,
    /// The step that is under way.
    activity: Option<Activity>,
}

/// What the steps have come to so far.
#[derive(Default)]
pub(super) struct Results {
    pub record: Record,
    /// A command could not be started.
    pub never_started: bool,
    /// Of the last stage that was waited for.
    pub readiness: Option<Readiness>,
    pub hints: Vec<String>,
    /// Until the wait ended.
    pub elapsed: Duration,
    pub command: Option<CommandRecord>,
    pub stop_began: Option<Instant>,
    pub stop_took: Option<Duration>,
}

impl<'a> Driver<'a> {
    pub(super) fn new(
        context: RunContext<'a>,
        stages: Vec<Stage>,
        history: Option<History>,
    ) -> Self {
        let services = Services::new(&stages);
        let checks = |stage| StageChecks::new(stage, context.config.deadline());
        Self {
            stages: stages.into_iter().map(checks).collect(),
            lifecycle: Lifecycle::new(RunPlan {
                stages: services.plans(),
                timeout: context.config.policy.limits.timeout,
            }),
            services,
            context,
            history,
            results: Results::default(),
            activity: None,
        }
    }

    /// Gives the summary of the run, and the variables for a command that takes our place.
    pub(super) fn drive(mut self, events: &mut Events) -> (Summary, Variables) {
        loop {
            for news in self.gather_news() {
                self.lifecycle.handle(news);
            }
            let instructions = self
                .lifecycle
                .advance(self.context.config.started.elapsed());
            if instructions.is_empty() {
                events.wait(self.next_timeout());
            }
            for instruction in instructions {
                match instruction {
                    Instruction::Begin(step) => self.activity = Some(self.begin(step)),
                    Instruction::Cancel(outcome) => Activity::cancel(&mut self.activity, outcome),
                    Instruction::Tell(notice) => self.tell(notice),
                    Instruction::Finish => return self.finish(),
                }
            }
        }
    }

    fn gather_news(&mut self) -> Vec<News> {
        let mut news = Vec::new();
        self.context.tend();
        self.services.tend(&mut self.context, &mut news);
        if let Some(mut activity) = self.activity.take() {
            match self.tend(&mut activity) {
                None => self.activity = Some(activity),
                Some(result) => {
                    // A thread may have found a fatal line just before it let the step end.
                    self.services.tend(&mut self.context, &mut news);
                    news.push(News::StepEnded(result));
                }
            }
        }
        // After the step, so that a result that a signal caused never comes without that signal.
        news.extend(interrupt().map(News::Interrupted));
        news
    }

    fn next_timeout(&self) -> Option<Instant> {
        let started = self.context.config.started;
        earliest([
            self.lifecycle.next_timeout().map(|time| started + time),
            self.activity
                .as_ref()
                .and_then(|step| self.timeout_of(step)),
            self.services.next_timeout(),
            self.context.tree.next_timeout(),
            self.context.console.next_timeout(),
        ])
    }

    fn tell(&mut self, notice: Notice) {
        match notice {
            Notice::Reused { server } => {
                let text = format!("{server} answers already, and is reused");
                self.context.console.log(&text);
            }
            Notice::WaitEnded => self.end_wait(),
            Notice::Warning(text) => self.context.console.warn(&text),
        }
    }

    fn end_wait(&mut self) {
        self.results.elapsed = self.context.config.started.elapsed();
        self.services
            .all()
            .for_each(|service| service.stop_searching());
        if *self.lifecycle.outcome() != Outcome::Success {
            return self.gather_hints();
        }
        if let (Some(history), Some(readiness)) = (&mut self.history, self.results.readiness) {
            history.begin_adding(readiness);
        }
    }

    fn gather_hints(&mut self) {
        let config = self.context.config;
        let checks = self.statuses();
        let hints = &mut self.results.hints;
        let wake_on = config.wake_on.iter();
        hints.extend(wake_on.filter_map(|path| report::hints::about_wake_on(path)));
        hints.extend(self.services.stop_match_hint());
        if !matches!(self.lifecycle.outcome(), Outcome::ServiceFailed(_)) {
            hints.extend(self.services.silence_hint(&checks));
        }
        hints.extend(cli::misplaced_options(&config.unseparated));
    }

    /// Those of every stage, be it reached or not.
    fn statuses(&self) -> Vec<CheckStatus> {
        let stages = self.stages.iter();
        stages.flat_map(|stage| stage.statuses.clone()).collect()
    }

    /// The number for `SMARTDELAY_ATTEMPT` in what follows the wait.
    pub(super) fn last_attempt(&self) -> u64 {
        self.results.record.attempts.max(1)
    }

    fn finish(mut self) -> (Summary, Variables) {
        let config = self.context.config;
        if let Some(history) = self.history.take() {
            history.finish_adding(self.context.console);
        }
        let variables = self.context.variables_of(self.last_attempt());
        let services = config.starts_services.then(|| ServicesSummary {
            stages: self.stages.len(),
            command: self.results.command.take(),
            records: self.services.records(),
            stopping: self.results.stop_took,
            signal: self.lifecycle.signal(),
        });
        let summary = Summary {
            outcome: self.lifecycle.outcome().clone(),
            name: config.name.clone(),
            mode: config.policy.mode,
            schedule: config.schedule,
            started_at: SystemTime::now() - config.started.elapsed(),
            checks: self.statuses(),
            record: self.results.record,
            elapsed: self.results.elapsed,
            never_started: self.results.never_started,
            services,
            hints: self.results.hints,
        };
        (summary, variables)
    }
}
