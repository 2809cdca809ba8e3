//! Which step follows which. Each function gives `None` when the run is over.

use super::{Lifecycle, Notice, Phase, RunKind, StageId, Started, Step, StepResult};
use crate::model::{Moment, Outcome, TIMED_OUT};

impl Lifecycle {
    /// What `--fresh` compares with must be known in all stages before any service can change it.
    pub(super) fn first_step(&mut self) -> Option<Step> {
        if self.outcome != Outcome::Success && self.plan.kind != RunKind::Plain {
            return self.end_wait();
        }
        match self.plan.kind {
            RunKind::Plain | RunKind::Joined => self.begin_stage(0),
            RunKind::WithCommand | RunKind::Detached => self.prepare_stage(0),
        }
    }

    pub(super) fn step_after(&mut self, step: Step, result: StepResult) -> Option<Step> {
        match result.clone() {
            StepResult::Failed(outcome) if self.outcome == Outcome::Success => {
                self.outcome = outcome;
            }
            StepResult::Exited(status) => self.command_status = Some(status),
            _ => {}
        }
        if self.phase == Phase::Starting && self.outcome != Outcome::Success {
            return self.end_wait();
        }
        match step {
            Step::Prepare(stage, Moment::RunStarts) => self.prepare_stage(stage + 1),
            Step::Guard(stage) => self.after_guard(stage, result),
            Step::Prepare(stage, Moment::GroupStarts) => {
                self.started.push(Started::Stage(stage));
                Some(Step::Start(stage))
            }
            Step::Prepare(stage, Moment::GroupIsReused | Moment::StageIsJoined)
            | Step::Start(stage) => Some(Step::Wait(stage)),
            Step::Wait(stage) if self.started.is_empty() => self.begin_stage(stage + 1),
            Step::Wait(stage) => {
                self.crashes.stage_is_ready(stage, self.clock.now());
                Some(Step::CatchUp(stage))
            }
            Step::CatchUp(stage) => self.begin_stage(stage + 1),
            Step::Detach if matches!(result, StepResult::Done) => Some(Step::Hold),
            Step::RunCommand | Step::Detach | Step::Hold => Some(Step::LastCatchUp),
            Step::LastCatchUp => self.begin_stopping(),
            Step::TearDown { stage, index, .. } => Some(self.tear_down(stage, index + 1)),
            Step::Stop(_) | Step::StopAdopted(_) => self.stop_newest().or(Some(Step::FlushOutput)),
            Step::FlushOutput => None,
        }
    }

    fn prepare_stage(&mut self, stage: StageId) -> Option<Step> {
        match self.plan.stages.get(stage) {
            Some(_) => Some(Step::Prepare(stage, Moment::RunStarts)),
            None => self.begin_stage(0),
        }
    }

    fn begin_stage(&mut self, stage: StageId) -> Option<Step> {
        match (self.plan.stages.get(stage), self.plan.kind) {
            (None, _) => self.end_wait(),
            (Some(plan), _) if plan.services.is_empty() => Some(Step::Wait(stage)),
            (Some(_), RunKind::Joined) => Some(Step::Prepare(stage, Moment::StageIsJoined)),
            (Some(_), _) => Some(Step::Guard(stage)),
        }
    }

    /// Tests that pass against an old server prove nothing.
    fn after_guard(&mut self, stage: StageId, result: StepResult) -> Option<Step> {
        if self.clock.reached(self.plan.timeout) {
            self.fail_wait(Outcome::Timeout(TIMED_OUT));
            return self.end_wait();
        }
        let StepResult::ServersAnswer(answering) = result else {
            return Some(Step::Prepare(stage, Moment::GroupStarts));
        };
        let server = answering.first;
        if !self.plan.stages[stage].may_reuse {
            self.fail_wait(Outcome::ServiceFailed(format!(
                "{server} passes before its service has started, so an old server may be answering: stop it, or take \
                 it with --reuse; if it is not this service's, put it in a group of its own with --next"
            )));
            return self.end_wait();
        }
        if !answering.are_all {
            return Some(Step::Prepare(stage, Moment::GroupStarts));
        }
        self.tell(Notice::Reused { server });
        Some(Step::Prepare(stage, Moment::GroupIsReused))
    }

    fn end_wait(&mut self) -> Option<Step> {
        self.tell(Notice::WaitEnded);
        let step = match (&self.outcome, self.plan.kind) {
            (Outcome::Success, RunKind::WithCommand) => Step::RunCommand,
            (Outcome::Success, RunKind::Detached) => Step::Detach,
            _ => return self.begin_stopping(),
        };
        self.phase = Phase::Running;
        Some(step)
    }

    fn begin_stopping(&mut self) -> Option<Step> {
        let status = match self.exit_status() {
            0 => self.supervisor_status,
            own => own,
        };
        self.phase = Phase::Stopping { status };
        self.tell(Notice::Stopping);
        self.stop_newest()
    }

    fn stop_newest(&mut self) -> Option<Step> {
        Some(match self.started.pop()? {
            Started::Stage(stage) => self.tear_down(stage, 0),
            Started::Adopted(service) => Step::StopAdopted(service),
        })
    }

    /// The stage's teardown with this `index`, or after the last of them its stop.
    fn tear_down(&self, stage: StageId, index: usize) -> Step {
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
