//! What a [`Lifecycle`](super::Lifecycle) and its driver say to each other.

use crate::engine::Time;
use crate::model::{Exit, Moment, Outcome, Signal};

/// A stage's place in [`RunPlan::stages`].
pub type StageId = usize;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ServiceId {
    pub stage: StageId,
    /// Its place among the stage's services.
    pub index: usize,
}

#[derive(Clone, Debug)]
pub struct RunPlan {
    pub stages: Vec<StagePlan>,
    /// It spans the waits of all stages, and nothing after them.
    pub timeout: Option<Time>,
}

/// Checks that must pass together, and what is started before them.
#[derive(Clone, Debug, Default)]
pub struct StagePlan {
    /// Their names, as messages show them.
    pub services: Vec<String>,
    pub teardowns: usize,
    /// `--reuse`
    pub may_reuse: bool,
}

impl RunPlan {
    pub(super) fn has_services(&self) -> bool {
        self.stages.iter().any(|stage| !stage.services.is_empty())
    }

    pub(super) fn name(&self, service: ServiceId) -> &str {
        &self.stages[service.stage].services[service.index]
    }
}

/// Something that takes time, and that the driver does for the lifecycle.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    /// Tell the stage's checks of this moment.
    Prepare(StageId, Moment),
    /// Try the servers of the stage's services once, before those are started.
    Guard(StageId),
    Start(StageId),
    /// Drive an engine over the stage's checks.
    Wait(StageId),
    /// After this stage's checks have passed: hear all that any service has done and written so far.
    CatchUp(StageId),
    RunCommand,
    /// `status` is for `SMARTDELAY_STATUS`.
    TearDown {
        stage: StageId,
        index: usize,
        status: u8,
    },
    /// Stop the stage's services, and see them gone.
    Stop(StageId),
    /// Pass on the last of the services' output.
    Drain,
}

#[derive(Clone, Debug)]
pub enum StepResult {
    Done,
    /// Of a guard: the name of the first server that answers, and whether those that do are all.
    ServersAnswer {
        first: String,
        are_all: bool,
    },
    /// Of COMMAND.
    Exited(u8),
    Failed(Outcome),
}

#[derive(Clone, Debug)]
pub enum News {
    StepEnded(StepResult),
    /// It may be told again and again.
    Interrupted(Signal),
    /// Its script has ended by itself.
    ServiceExited(ServiceId, Exit),
    /// A line of its output has matched `--stop-match`.
    FatalLine(ServiceId, String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Instruction {
    Begin(Step),
    /// The wait is going to end with this outcome, so the step that is under way is of no more use.
    Cancel(Outcome),
    Tell(Notice),
    /// The last instruction. No step is under way, and no service is left.
    Finish,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Notice {
    Reused {
        server: String,
    },
    /// The waits of all stages are over, one way or the other.
    WaitEnded,
    Warning(String),
}
