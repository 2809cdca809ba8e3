//! The one loop. It gathers news, advances the [`Lifecycle`], carries out its instructions, and
//! sleeps. During a wait it advances that stage's engine too. `steps.rs` does each step.

use std::time::Instant;

use super::context::RunContext;
use super::learn_file::LearnFile;
use super::results::Results;
use super::role::DetachedRole;
use super::services::Services;
use super::stage::{ServerPoll, StageChecks};
use super::steps::ActiveStep;
use crate::config::Stage;
use crate::detached::{HolderRequest, SupervisorEvent};
use crate::engine::lifecycle::{Instruction, Lifecycle, News, Notice, RunPlan, ServiceId};
use crate::model::{Crash, Cut, Outcome};
use crate::output;
use crate::report::ReportDestination;
use crate::sys::{Events, earliest, interrupt};

pub(super) struct Driver<'a> {
    pub context: RunContext<'a>,
    pub role: DetachedRole,
    pub stages: Vec<StageChecks>,
    pub services: Services,
    pub learn_file: Option<LearnFile>,
    /// Where `--report` goes.
    pub json: Option<ReportDestination>,
    pub results: Results,
    pub lifecycle: Lifecycle,
    /// The step that is under way.
    active: Option<ActiveStep>,
    /// A service that may have crashed, and the try of its servers.
    examination: Option<(ServiceId, ServerPoll)>,
}

impl<'a> Driver<'a> {
    pub(super) fn new(
        mut context: RunContext<'a>,
        mut role: DetachedRole,
        stages: Vec<Stage>,
        learn_file: Option<LearnFile>,
        json: Option<ReportDestination>,
    ) -> Self {
        let config = context.config;
        let writer = role
            .holder()
            .map_or(output::stderr(), |holder| holder.log());
        let services = Services::new(&stages, config, writer.clone());
        let checks = |stage| StageChecks::new(stage, config.deadline());
        let stages: Vec<_> = stages.into_iter().map(checks).collect();
        if let Some(supervisor) = role.supervisor() {
            context.variables = supervisor.variables();
        }
        Self {
            lifecycle: Lifecycle::new(RunPlan {
                kind: role.run_kind(config),
                stages: services.plans(&stages),
                timeout: config.policy.limits.timeout,
                on_crash: config.on_crash,
            }),
            context,
            role,
            stages,
            services,
            learn_file,
            json,
            results: Results::default(),
            active: None,
            examination: None,
        }
    }

    /// Returns when the lifecycle has finished.
    pub(super) fn drive(&mut self, events: &mut Events) {
        loop {
            let news = self.gather_news();
            let now = self.context.config.started.elapsed();
            news.into_iter()
                .for_each(|news| self.lifecycle.handle(now, news));
            let instructions = self.lifecycle.advance(now);
            if instructions.is_empty() {
                events.wait(self.next_timeout());
            }
            for instruction in instructions {
                match instruction {
                    Instruction::Begin(step) => {
                        self.results.last_step = Some(step);
                        self.active = Some(self.begin(step));
                    }
                    Instruction::Cancel(outcome) => {
                        self.active = self.active.take().map(|step| self.cancel(step, outcome));
                    }
                    Instruction::Examine {
                        service,
                        tries_servers,
                    } => self.examine(service, tries_servers),
                    Instruction::Tell(notice) => self.tell(notice),
                    Instruction::Finish => return,
                }
            }
        }
    }

    fn gather_news(&mut self) -> Vec<News> {
        let mut news = Vec::new();
        self.tend_role(&mut news);
        self.context.tend();
        self.services.tend(&mut self.context, &mut news);
        news.extend(self.tend_examination());
        if let Some(mut active) = self.active.take() {
            match self.tend(&mut active) {
                None => self.active = Some(active),
                Some(result) => {
                    // A thread may have found a fatal line just before it let the step end.
                    self.services.tend(&mut self.context, &mut news);
                    news.push(News::StepEnded(result));
                }
            }
        }
        // Ctrl-C reaches a command as well as us, and its end must not be taken for a failure. Reading
        // the signal last catches one that caused any of this news, and the lifecycle hears of it first.
        news.splice(..0, interrupt().map(News::Interrupted));
        news
    }

    fn tend_role(&mut self, news: &mut Vec<News>) {
        match &mut self.role {
            DetachedRole::Holder(holder) => {
                for request in holder.tend(|| self.services.first_process()) {
                    match (request, &self.active) {
                        (HolderRequest::Stop(cause), _) => {
                            news.push(News::StopWanted(Outcome::ServiceFailed(cause.into())));
                        }
                        (HolderRequest::NoteStatus(status), _) => {
                            news.push(News::SupervisorEnded(status));
                        }
                        (
                            HolderRequest::InterruptTeardown,
                            Some(ActiveStep::TearingDown { .. }),
                        ) => {
                            self.context.tree.stop(Cut::Abandoned);
                        }
                        (HolderRequest::InterruptTeardown, _) => {}
                    }
                }
            }
            DetachedRole::Supervisor(supervisor) => {
                for event in supervisor.tend() {
                    match event {
                        SupervisorEvent::Adopted => news.push(News::Adopted),
                        SupervisorEvent::Crashed(crash, on_crash) => {
                            news.push(News::AdoptedCrashed(crash, on_crash));
                        }
                        SupervisorEvent::Warning(text) => self.context.console.warn(&text),
                    }
                }
                self.context.tree.spare(supervisor.holders());
            }
            DetachedRole::Refused(outcome) => news.push(News::StopWanted(outcome.clone())),
            DetachedRole::Joiner(holder) => news.extend(holder.tend().map(News::StopWanted)),
            DetachedRole::None | DetachedRole::Caller { .. } => {}
        }
    }

    fn examine(&mut self, id: ServiceId, tries_servers: bool) {
        self.services.get(id).catch_up();
        let poll = match tries_servers {
            true => self.stages[id.stage].poll_servers(),
            false => ServerPoll::default(),
        };
        self.examination = Some((id, poll));
    }

    fn tend_examination(&mut self) -> Option<News> {
        let (id, poll) = self.examination.as_mut()?;
        let (checks, service) = (&mut self.stages[id.stage], self.services.get(*id));
        if !checks.has_polled(poll) || !service.has_caught_up() {
            return None;
        }
        let news = News::Examined {
            answering: checks.answering(poll),
            last_lines: service.last_lines(),
        };
        self.examination = None;
        Some(news)
    }

    fn next_timeout(&self) -> Option<Instant> {
        let started = self.context.config.started;
        let examined = self
            .examination
            .as_ref()
            .map(|(id, _)| &self.stages[id.stage]);
        earliest([
            self.lifecycle.next_timeout().map(|time| started + time),
            self.active.as_ref().and_then(|step| self.timeout_of(step)),
            examined.and_then(|checks| checks.probes.next_timeout()),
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
            Notice::Crashed { crash, fails_run } => self.crashed(crash, fails_run),
            Notice::Stopping => match &mut self.role {
                DetachedRole::Holder(holder) => holder.begin_stopping(self.lifecycle.signal()),
                DetachedRole::Supervisor(supervisor) => supervisor.stop_adopting(),
                _ => {}
            },
        }
    }

    fn end_wait(&mut self) {
        self.results.elapsed = self.context.config.started.elapsed();
        self.services
            .all()
            .for_each(|service| service.stop_searching());
        self.stages
            .iter_mut()
            .for_each(|checks| checks.probes.lift_deadline());
        if *self.lifecycle.outcome() != Outcome::Success {
            return self.explain_failure();
        }
        if let (Some(learn_file), Some(readiness)) = (&mut self.learn_file, self.results.readiness)
        {
            learn_file.begin_adding(readiness);
        }
    }

    /// A crash that fails the run is reported with the closing line, where later output cannot bury it.
    fn crashed(&mut self, crash: Crash, fails_run: bool) {
        if let Some(holder) = self.role.holder() {
            self.context.console.warn(&crash.to_string());
            return holder.crashed(crash);
        }
        if !fails_run {
            self.context.console.warn(&crash.to_string());
        }
        // The output of our own services has just been seen.
        if fails_run || self.role.supervisor().is_some() {
            let last_lines = (crash.service.clone(), crash.last_lines.clone());
            self.results.last_lines.push(last_lines);
        }
        self.results
            .crashes
            .retain(|earlier| earlier.service != crash.service);
        self.results.crashes.push(crash);
    }
}
