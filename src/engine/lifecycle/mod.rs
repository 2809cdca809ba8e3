//! The life of a run and its services: guard, start and wait for each stage; run COMMAND, or detach
//! and hold; then tear down and stop. A run without services has just one [`Step::Wait`].
//!
//! It is driven as an [`Engine`](super::Engine) is, and by the same loop. One [`Step`] is under way
//! at a time. Each is answered by exactly one [`News::StepEnded`], which
//! [`Instruction::Cancel`] only makes come soon.
//!
//! This file takes the news. `sequence.rs` says which step follows which.

mod crashes;
mod sequence;
mod vocabulary;

use std::time::Duration;

use self::crashes::Crashes;
pub use self::vocabulary::*;
use super::Time;
use super::clock::Clock;
use crate::model::{Crash, Exit, OnCrash, Outcome, Signal, TIMED_OUT};

/// A step that is normally quick gets this long even at the deadline, since checks may pass then.
const LEAST_TIME: Duration = Duration::from_millis(300);
/// `timeout` signals us, and then our whole group. A teardown waits this long, so that the second
/// signal does not cut it short.
const SIGNAL_ECHO: Duration = Duration::from_millis(50);

/// Decides what the end of one of our services means.
#[derive(Clone, Copy, PartialEq)]
enum Phase {
    /// A service that fails ends the wait.
    Starting,
    /// A service that ends may have crashed.
    Running,
    /// A service may end, since a teardown may well see to that. Teardowns are told this `status`.
    Stopping { status: u32 },
}

enum StepState {
    NotBegun,
    Due { step: Step, at: Time },
    UnderWay { step: Step, began: Time },
    Cancelled(Step),
    Answered(Step, StepResult),
    Finished,
}

/// What has to be stopped at the end.
#[derive(Clone, Copy)]
enum Started {
    Stage(StageId),
    Adopted(AdoptedId),
}

pub struct Lifecycle {
    plan: RunPlan,
    clock: Clock,
    phase: Phase,
    step_state: StepState,
    /// That of the wait, or the crash that has failed the run. It is success until something fails.
    outcome: Outcome,
    /// The first interrupt, which may have come after the wait.
    signal: Option<Signal>,
    is_stop_wanted: bool,
    command_status: Option<u32>,
    supervisor_status: u32,
    /// Oldest first.
    started: Vec<Started>,
    crashes: Crashes,
    instructions: Vec<Instruction>,
}

impl Lifecycle {
    pub fn new(plan: RunPlan) -> Self {
        Self {
            crashes: Crashes::new(&plan),
            plan,
            clock: Clock::default(),
            phase: Phase::Starting,
            step_state: StepState::NotBegun,
            outcome: Outcome::Success,
            signal: None,
            is_stop_wanted: false,
            command_status: None,
            supervisor_status: 0,
            started: Vec::new(),
            instructions: Vec::new(),
        }
    }

    /// Takes note of `news`. What follows from it comes out of the next [`Self::advance`].
    pub fn handle(&mut self, now: Time, news: News) {
        match news {
            News::StepEnded(result) => {
                if let StepState::UnderWay { step, .. } | StepState::Cancelled(step) =
                    self.step_state
                {
                    self.step_state = StepState::Answered(step, result);
                }
            }
            News::Interrupted(signal) => self.interrupted(signal),
            News::StopWanted(outcome) => {
                self.is_stop_wanted = true;
                self.fail_wait(outcome);
            }
            News::SupervisorEnded(status) => self.supervisor_status = status,
            News::ServiceExited(service, exit) => self.service_exited(service, exit),
            News::LastProcessEnded(service) => {
                self.crashes.last_process_ended(service, now, &self.plan);
            }
            News::FatalLine(service, line) => {
                let name = self.plan.name(service);
                self.fail_wait(Outcome::ServiceFailed(format!(
                    "{name}: fatal line: {line}"
                )));
            }
            News::Examined {
                answering,
                last_lines,
            } => {
                let verdict = self.crashes.verdict(answering, last_lines, &self.plan);
                match (verdict, self.phase) {
                    (Some(crash), Phase::Starting) => {
                        self.fail_wait(Outcome::ServiceFailed(crash.to_string()));
                    }
                    (Some(crash), Phase::Running) => self.crashed(crash, self.plan.on_crash),
                    (None, _) | (_, Phase::Stopping { .. }) => {}
                }
            }
            News::Adopted => self.started.push(Started::Adopted(self.started.len())),
            News::AdoptedCrashed(crash, on_crash) => {
                self.crashed(crash, on_crash.unwrap_or(self.plan.on_crash));
            }
        }
    }

    /// Does all that can be done at `now`.
    pub fn advance(&mut self, now: Time) -> Vec<Instruction> {
        self.clock.set(now);
        match std::mem::replace(&mut self.step_state, StepState::Finished) {
            StepState::NotBegun => self.go_to(Self::first_step),
            StepState::Answered(step, result) if self.needs_verdicts_after(step) => {
                self.step_state = StepState::Answered(step, result);
            }
            StepState::Answered(step, result) => self.go_to(|this| this.step_after(step, result)),
            step_state => self.step_state = step_state,
        }
        if self.awaits_verdicts() {
            let examination = self.crashes.next_examination(&self.plan);
            self.instructions.extend(examination);
        }
        if let StepState::Due { step, at } = self.step_state
            && self.clock.reached(at)
        {
            self.instructions.push(Instruction::Begin(step));
            self.step_state = StepState::UnderWay { step, began: now };
        }
        if let StepState::UnderWay { step, began } = self.step_state
            && self.is_pointless(step, began)
        {
            let outcome = self.outcome.clone();
            self.instructions.push(Instruction::Cancel(outcome));
            self.step_state = StepState::Cancelled(step);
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

    pub fn exit_status(&self) -> u32 {
        self.outcome.status_of_run(self.signal, self.command_status)
    }

    /// The first signal has the last word, since smartdelay is going to die of it.
    fn interrupted(&mut self, signal: Signal) {
        let signal = *self.signal.get_or_insert(signal);
        if self.phase == Phase::Starting {
            self.outcome = Outcome::Interrupted(signal);
        }
    }

    fn service_exited(&mut self, service: ServiceId, exit: Exit) {
        self.crashes.script_exited(service, exit);
        if exit.status() != 0 {
            let name = self.plan.name(service);
            self.fail_wait(Outcome::ServiceFailed(format!("{name} failed: {exit}")));
        }
    }

    /// The first failure stands. After the wait, none counts.
    fn fail_wait(&mut self, outcome: Outcome) {
        if self.phase == Phase::Starting && self.outcome == Outcome::Success {
            self.outcome = outcome;
        }
    }

    fn awaits_verdicts(&self) -> bool {
        let do_crashes_count = match self.phase {
            // Status 0 from `--detach` says that all is running, and no closing line follows that.
            Phase::Starting => {
                self.plan.kind == RunKind::Detached && self.outcome == Outcome::Success
            }
            Phase::Running => self.signal.is_none(),
            Phase::Stopping { .. } => false,
        };
        do_crashes_count && !self.crashes.are_settled()
    }

    /// Whether what follows `step` has to wait until every suspect has been examined. A wait has only
    /// until the deadline for that.
    fn needs_verdicts_after(&mut self, step: Step) -> bool {
        // A catch-up may be followed by the detach, whose status cannot be taken back, or by the
        // stopping, after which no server can be asked whether it still answers.
        if !matches!(step, Step::CatchUp(_) | Step::LastCatchUp) {
            return false;
        }
        if self.awaits_verdicts() && self.clock.reached(self.plan.timeout) {
            self.fail_wait(Outcome::Timeout(TIMED_OUT));
        }
        self.awaits_verdicts()
    }

    /// The signal that is ending the run may have reached the services too, so after one none counts.
    fn crashed(&mut self, crash: Crash, on_crash: OnCrash) {
        if self.signal.is_some() {
            return;
        }
        let fails_run = on_crash == OnCrash::Fail || crash.another_program_answers;
        if fails_run && self.outcome == Outcome::Success {
            self.outcome = Outcome::Crashed;
        }
        self.tell(Notice::Crashed { crash, fails_run });
    }

    fn tell(&mut self, notice: Notice) {
        self.instructions.push(Instruction::Tell(notice));
    }

    /// Whether `step` is to be cancelled. One that has reached the deadline also fails the wait.
    /// COMMAND and teardowns have no time limit, and get our signals by themselves.
    fn is_pointless(&mut self, step: Step, began: Time) -> bool {
        let limit = match step {
            Step::Prepare(..) | Step::Start(_) | Step::CatchUp(_) => {
                self.plan.timeout.map(|limit| limit.max(began + LEAST_TIME))
            }
            Step::Guard(_) => self.plan.timeout,
            // An engine keeps to the deadline by itself.
            Step::Wait(_) | Step::RunCommand => None,
            // What has crashed is still held, so that `--stop` can tear it down and tell of it.
            Step::Hold => return self.is_stop_wanted || self.signal.is_some(),
            _ => return false,
        };
        if self.clock.reached(limit) {
            self.fail_wait(Outcome::Timeout(TIMED_OUT));
        }
        self.outcome != Outcome::Success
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
        self.step_state = StepState::Due { step, at };
    }
}
