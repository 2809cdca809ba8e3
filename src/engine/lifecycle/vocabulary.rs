//! What a [`Lifecycle`](super::Lifecycle) and its driver say to each other.

use crate::engine::Time;
use crate::model::{Crash, Exit, Moment, OnCrash, Outcome, Signal};

/// A stage's place in [`RunPlan::stages`].
pub type StageId = usize;

/// Under `--supervise`: a detached service's place among those that have been adopted.
pub type AdoptedId = usize;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ServiceId {
    pub stage: StageId,
    /// Its place among the stage's services.
    pub index: usize,
}

#[derive(Clone, Debug)]
pub struct RunPlan {
    pub kind: RunKind,
    pub stages: Vec<StagePlan>,
    /// It spans the waits of all stages, and nothing after them.
    pub timeout: Option<Time>,
    pub on_crash: OnCrash,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RunKind {
    /// There are no services, and the run ends with its wait.
    Plain,
    /// COMMAND runs beside the services. Under `--supervise` there are no stages, and it detaches its own.
    WithCommand,
    /// The services are held until they are asked to stop.
    Detached,
    /// An earlier run holds the services, so only their checks are waited for.
    Joined,
}

/// Checks that must pass together, and what is started before them.
#[derive(Clone, Debug, Default)]
pub struct StagePlan {
    /// Their names, as messages show them.
    pub services: Vec<String>,
    pub teardowns: usize,
    /// `--reuse`
    pub may_reuse: bool,
    pub sign_of_life: SignOfLife,
}

/// What the checks of a stage's services can say of one whose processes have ended without a failure.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum SignOfLife {
    /// It has crashed, unless they all still answer.
    Servers,
    /// It spoke for itself, with `--says`, and so was no launcher.
    OwnOutput,
    /// It may have launched something that we cannot see.
    #[default]
    None,
}

impl RunPlan {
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
    /// Report the wait, and let the caller go.
    Detach,
    /// Do nothing until cancelled.
    Hold,
    /// As `CatchUp`, after `RunCommand` or `Hold`, so that a crash at the last moment counts too.
    LastCatchUp,
    /// `status` is for `SMARTDELAY_STATUS`.
    TearDown {
        stage: StageId,
        index: usize,
        status: u32,
    },
    /// Stop the stage's services, and see them gone.
    Stop(StageId),
    /// Have a detached service torn down and stopped, and see it gone.
    StopAdopted(AdoptedId),
    /// Pass on the last of the services' output.
    FlushOutput,
}

#[derive(Clone, Debug)]
pub enum StepResult {
    Done,
    /// Of a guard at which some server answers.
    ServersAnswer(Answering),
    /// Of COMMAND.
    Exited(u32),
    Failed(Outcome),
}

/// Those of a stage's servers that pass a try.
#[derive(Clone, Debug)]
pub struct Answering {
    /// As messages show it.
    pub first: String,
    pub are_all: bool,
}

#[derive(Clone, Debug)]
pub enum News {
    StepEnded(StepResult),
    /// It may be told again and again.
    Interrupted(Signal),
    /// Someone wants the services stopped. A wait that is still going on ends with this outcome.
    StopWanted(Outcome),
    /// The `--supervise` above us is ending with this status. It comes before `StopWanted`.
    SupervisorEnded(u32),
    /// Its script has ended by itself.
    ServiceExited(ServiceId, Exit),
    LastProcessEnded(ServiceId),
    /// A line of its output has matched `--stop-match`.
    FatalLine(ServiceId, String),
    /// Answers [`Instruction::Examine`].
    Examined {
        answering: Option<Answering>,
        last_lines: Vec<String>,
    },
    /// COMMAND has detached a service. It has the next [`AdoptedId`].
    Adopted,
    /// With the `--on-crash` that it was detached with.
    AdoptedCrashed(Crash, Option<OnCrash>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Instruction {
    Begin(Step),
    /// The step that is under way is of no more use. A wait is to end with this outcome.
    Cancel(Outcome),
    /// Beside the steps, and one at a time: get the last lines of a service that may have crashed.
    Examine {
        service: ServiceId,
        /// And try the servers of its stage once.
        tries_servers: bool,
    },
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
    Crashed {
        crash: Crash,
        fails_run: bool,
    },
    /// The first teardown or stop is next. Nothing may be adopted any more.
    Stopping,
}
