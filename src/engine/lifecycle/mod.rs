//! The life of a run and its services: guard, start and wait for each stage, run COMMAND, then tear
//! down and stop. A run without `--start` has just one [`Step::Wait`].
//!
//! It is driven as an [`Engine`](super::Engine) is, and by the same loop. One [`Step`] is under way
//! at a time. Each is answered by exactly one [`News::StepEnded`], which
//! [`Instruction::Cancel`] only makes come soon.

mod vocabulary;

use std::time::Duration;

pub use self::vocabulary::{
    Instruction, News, Notice, RunPlan, ServiceId, StageId, StagePlan, Step, StepResult,
};
use super::Time;
use super::clock::Clock;
use crate::model::{Exit, Moment, Outcome, Signal, TIMED_OUT};

/// The time that files and the services' output get even at the deadline, as checks that pass then need.
const LEAST_TIME: Duration = Duration::from_millis(300);
/// `timeout` signals us, and then our whole group. A teardown waits this long, so that the second
/// signal does not cut it short.
const SIGNAL_ECHO: Duration = Duration::from_millis(50);

/// Decides what a service's failure means.
#[derive(Clone, Copy, PartialEq)]
enum Phase {
    /// It ends the run.
    Starting,
    /// It gets a warning.
    Running,
    /// Nothing, since a teardown may well end it. Teardowns are told this `status`.
    Stopping { status: u8 },
}

enum Progress {
    NotBegun,
    Due { step: Step, at: Time },
    UnderWay { step: Step, began: Time },
    Cancelled(Step),
    Answered(Step, StepResult),
    Finished,
}

pub struct Lifecycle {
    plan: RunPlan,
    clock: Clock,
    phase: Phase,
    progress: Progress,
    /// That of the wait. While it goes on, anything but success is going to end it.
    outcome: Outcome,
    /// The first interrupt, which may have come after the wait.
    signal: Option<Signal>,
    command_status: Option<u8>,
    /// The stages whose services have been started and not yet stopped, in that order.
    started: Vec<StageId>,
    instructions: Vec<Instruction>,
}

impl Lifecycle {
    pub fn new(plan: RunPlan) -> Self {
        Self {
            plan,
            clock: Clock::default(),
            phase: Phase::Starting,
            progress: Progress::NotBegun,
            outcome: Outcome::Success,
            signal: None,
            command_status: None,
            started: Vec::new(),
            instructions: Vec::new(),
        }
    }

    /// Takes note of `news`. What follows from it comes out of the next [`Self::advance`].
    pub fn handle(&mut self, news: News) {
        match news {
            News::StepEnded(result) => {
                if let Progress::UnderWay { step, .. } | Progress::Cancelled(step) = self.progress {
                    self.progress = Progress::Answered(step, result);
                }
            }
            News::Interrupted(signal) => self.interrupted(signal),
            News::ServiceExited(service, exit) => self.service_exited(service, exit),
            News::FatalLine(service, line) => {
                let name = self.plan.name(service);
                self.fail_wait(Outcome::ServiceFailed(format!(
                    "{name}: fatal line: {line}"
                )));
            }
        }
    }

    /// Does all that can be done at `now`.
    pub fn advance(&mut self, now: Time) -> Vec<Instruction> {
        self.clock.set(now);
        match std::mem::replace(&mut self.progress, Progress::Finished) {
            Progress::NotBegun => self.go_to(Self::first_step),
            Progress::Answered(step, result) => self.go_to(|this| this.step_after(step, result)),
            progress => self.progress = progress,
        }
        if let Progress::Due { step, at } = self.progress
            && self.clock.reached(at)
        {
            self.instructions.push(Instruction::Begin(step));
            self.progress = Progress::UnderWay { step, began: now };
        }
        if let Progress::UnderWay { step, began } = self.progress {
            self.cancel_if_pointless(step, began);
        }
        std::mem::take(&mut self.instructions)
    }

    /// When to advance even if nothing has happened.
    pub fn next_timeout(&self) -> Option<Time> {
        self.clock.alarm()
    }

    pub fn outcome(&self) -> &Outcome {
        &self.outcome
    }

    pub fn signal(&self) -> Option<Signal> {
        self.signal
    }

    pub fn exit_status(&self) -> u8 {
        self.outcome.status_of_run(self.signal, self.command_status)
    }

    /// The first signal has the last word, since smartdelay is going to die of it.
    fn interrupted(&mut self, signal: Signal) {
        let signal = *self.signal.get_or_insert(signal);
        if self.phase == Phase::Starting {
            self.outcome = Outcome::Interrupted(signal);
        }
    }

    /// A script that exits 0 has only launched something.
    fn service_exited(&mut self, service: ServiceId, exit: Exit) {
        if exit.status() == 0 {
            return;
        }
        let failure = format!("{} failed: {exit}", self.plan.name(service));
        match self.phase {
            Phase::Starting => self.fail_wait(Outcome::ServiceFailed(failure)),
            Phase::Running if self.signal.is_none() => self.tell(Notice::Warning(failure)),
            Phase::Running | Phase::Stopping { .. } => {}
        }
    }

    /// The first failure stands. After the wait, none counts.
    fn fail_wait(&mut self, outcome: Outcome) {
        if self.phase == Phase::Starting && self.outcome == Outcome::Success {
            self.outcome = outcome;
        }
    }

    fn tell(&mut self, notice: Notice) {
        self.instructions.push(Instruction::Tell(notice));
    }

    /// COMMAND and teardowns are never cancelled: they have no limit, and get our signals by themselves.
    fn cancel_if_pointless(&mut self, step: Step, began: Time) {
        if self.phase != Phase::Starting {
            return;
        }
        let limit = match step {
            // Its engine keeps to the deadline.
            Step::Wait(_) => None,
            Step::Guard(_) => self.plan.timeout,
            _ => self.plan.timeout.map(|limit| limit.max(began + LEAST_TIME)),
        };
        if self.clock.reached(limit) {
            self.fail_wait(Outcome::Timeout(TIMED_OUT));
        }
        if self.outcome != Outcome::Success {
            self.instructions
                .push(Instruction::Cancel(self.outcome.clone()));
            self.progress = Progress::Cancelled(step);
        }
    }

    /// `next` gives `None` when the run is over.
    fn go_to(&mut self, next: impl FnOnce(&mut Self) -> Option<Step>) {
        let Some(step) = next(self) else {
            return self.instructions.push(Instruction::Finish);
        };
        let pause = match (step, self.signal) {
            (Step::TearDown { .. }, Some(_)) => SIGNAL_ECHO,
            _ => Duration::ZERO,
        };
        let at = self.clock.now() + pause;
        self.progress = Progress::Due { step, at };
    }

    /// What `--fresh` compares with must be known in all stages before any service can change it.
    fn first_step(&mut self) -> Option<Step> {
        match self.plan.has_services() {
            true => Some(Step::Prepare(0, Moment::RunStarts)),
            false => self.begin_stage(0),
        }
    }

    fn step_after(&mut self, step: Step, result: StepResult) -> Option<Step> {
        if let StepResult::Failed(outcome) = &result {
            self.fail_wait(outcome.clone());
        }
        if self.phase == Phase::Starting && self.outcome != Outcome::Success {
            return self.end_wait();
        }
        Some(match step {
            Step::Prepare(stage, Moment::RunStarts) if stage + 1 < self.plan.stages.len() => {
                Step::Prepare(stage + 1, Moment::RunStarts)
            }
            Step::Prepare(_, Moment::RunStarts) => return self.begin_stage(0),
            Step::Guard(stage) => return self.after_guard(stage, result),
            Step::Prepare(stage, Moment::GroupStarts) => {
                self.started.push(stage);
                Step::Start(stage)
            }
            Step::Prepare(stage, Moment::GroupIsReused) | Step::Start(stage) => Step::Wait(stage),
            Step::Wait(stage) if self.started.is_empty() => return self.begin_stage(stage + 1),
            Step::Wait(stage) => Step::CatchUp(stage),
            Step::CatchUp(stage) => return self.begin_stage(stage + 1),
            Step::RunCommand => return self.after_command(result),
            Step::TearDown { stage, index, .. } => self.stop_step(stage, index + 1),
            Step::Stop(_) => match self.started.pop() {
                Some(stage) => self.stop_step(stage, 0),
                None => Step::Drain,
            },
            Step::Drain => return None,
        })
    }

    fn begin_stage(&mut self, stage: StageId) -> Option<Step> {
        match self.plan.stages.get(stage) {
            None => self.end_wait(),
            Some(plan) if plan.services.is_empty() => Some(Step::Wait(stage)),
            Some(_) => Some(Step::Guard(stage)),
        }
    }

    /// Tests that pass against an old server prove nothing.
    fn after_guard(&mut self, stage: StageId, result: StepResult) -> Option<Step> {
        if self.clock.reached(self.plan.timeout) {
            self.fail_wait(Outcome::Timeout(TIMED_OUT));
            return self.end_wait();
        }
        let StepResult::ServersAnswer { first, are_all } = result else {
            return Some(Step::Prepare(stage, Moment::GroupStarts));
        };
        if !self.plan.stages[stage].may_reuse {
            self.fail_wait(Outcome::ServiceFailed(format!(
                "{first} passes before its service has started, so an old server may be answering: stop it, or take \
                 it with --reuse; if it is not this service's, put it in a group of its own with --next"
            )));
            return self.end_wait();
        }
        if !are_all {
            return Some(Step::Prepare(stage, Moment::GroupStarts));
        }
        self.tell(Notice::Reused { server: first });
        Some(Step::Prepare(stage, Moment::GroupIsReused))
    }

    /// Without services, COMMAND takes our place once the run is over.
    fn end_wait(&mut self) -> Option<Step> {
        self.tell(Notice::WaitEnded);
        if self.outcome == Outcome::Success && self.plan.has_services() {
            self.phase = Phase::Running;
            return Some(Step::RunCommand);
        }
        self.begin_stopping()
    }

    fn after_command(&mut self, result: StepResult) -> Option<Step> {
        match result {
            StepResult::Exited(status) => self.command_status = Some(status),
            StepResult::Failed(outcome) => self.outcome = outcome,
            StepResult::Done | StepResult::ServersAnswer { .. } => {}
        }
        self.begin_stopping()
    }

    fn begin_stopping(&mut self) -> Option<Step> {
        let status = self.exit_status();
        self.phase = Phase::Stopping { status };
        let stage = self.started.pop()?;
        Some(self.stop_step(stage, 0))
    }

    /// The stage's teardown with this `index`, or after the last of them its stop.
    fn stop_step(&self, stage: StageId, index: usize) -> Step {
        match self.phase {
            Phase::Stopping { status } if index < self.plan.stages[stage].teardowns => {
                Step::TearDown {
                    stage,
                    index,
                    status,
                }
            }
            _ => Step::Stop(stage),
        }
    }
}
