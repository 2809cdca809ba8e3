//! Decides what to do next. It has no clock and does no I/O, so the same code serves a real run,
//! `--plan` and the simulator.
//!
//! A driver repeats three steps until it is given [`Order::Finish`]:
//!
//! 1. It calls [`Engine::advance`] with the time, and carries out the orders that it gets.
//! 2. It sleeps until something happens, or until [`Engine::next_timeout`].
//! 3. It tells [`Engine::handle`] of each thing that has happened.
//!
//! No order blocks. Every [`Order::Start`] is answered by exactly one input, some time later, and a
//! task is never started again before that. [`Order::Cancel`] only makes the answer come soon.
//!
//! There are two machines: [`wait`] retries a command or waits for checks, and [`worker`] polls for
//! work. Read [`wait`] first.

mod activity;
mod clock;
pub mod lifecycle;
mod run;
pub mod turns;
mod wait;
mod worker;

use std::time::Duration;

use self::run::Run;
use self::turns::{Reply, Visit};
use self::wait::Wait;
use self::worker::Worker;

use crate::model::{
    CheckSpec, CheckStatus, Cut, Event, Finding, Mode, Outcome, Pid, Policy, Reason, Record,
    Signal, WorkResult,
};
use crate::schedule::{Readiness, Schedule};

/// A moment, counted from the start of the run.
pub type Time = Duration;

/// A check's place in the list that the engine was given.
pub type CheckId = usize;

/// Something that takes time, and that the driver does for the engine.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Task {
    /// One try of a check. A worker's only check is its command.
    Check(CheckId),
    /// The `--on-retry` script.
    Hook,
}

#[derive(Debug)]
pub enum Input {
    /// Answers the start of a check.
    Found(CheckId, Finding),
    /// Answers the start of a worker's command, in place of `Found`.
    JobEnded(WorkResult),
    /// Answers the start of the hook.
    HookEnded,
    /// A file event says that the check may have a new answer. It never makes a check pass.
    Changed(CheckId),
    /// One of the check's paths came or went, so the check has not been stable until now.
    Disturbed(CheckId),
    /// A `--wake-on` path has changed.
    Woken,
    /// Answers a visit that asks for a turn.
    Replied(Reply),
    /// Another run has woken this one, which is to ask for its turn again.
    Called,
    /// A `--while-pid` process has ended.
    ProcessEnded(Pid),
    /// A worker's next job would have nowhere to put its output, for this reason and status.
    OutputLost(Reason, u32),
    /// A worker with `--drain` has had this signal, which has not been passed on. If the job does not
    /// finish in time, it is cancelled with [`Cut::Interrupted`].
    Drain(Signal),
    /// A signal, a service's failure or one of our own ends the run with this outcome, whatever the
    /// checks say. Tasks under way are still to be answered.
    Aborted(Outcome),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Order {
    /// `attempt` is the number for `SMARTDELAY_ATTEMPT`.
    Start {
        task: Task,
        attempt: u64,
    },
    /// After [`Cut::Interrupted`] a command may take its time, so another `Cancel` may follow.
    Cancel(Task, Cut),
    /// From now on, watch a check's files before trying it, and report their events.
    Watch,
    /// An attempt begins. It answers for all changes to `--wake-on` paths so far.
    ForgetWakes,
    /// Under `--share`. Visits are made in their order, and the run may finish before a reply comes.
    Visit(Visit),
    Tell(Event),
    /// The last order. No task is under way.
    Finish(Outcome),
}

pub struct Engine {
    run: Run,
    machine: Machine,
}

enum Machine {
    Wait(Wait),
    Worker(Worker),
}

impl Engine {
    /// At least one of the `checks` is waited for. Commands come last, and under `--any` one at most
    /// is waited for. A worker has just its command.
    pub fn new(policy: Policy, schedule: Schedule, mut checks: Vec<CheckSpec>) -> Self {
        let machine = match policy.mode {
            Mode::Retry | Mode::Wait => Machine::Wait(Wait::new(checks)),
            Mode::Worker => Machine::Worker(Worker::new(checks.remove(0))),
        };
        Self {
            run: Run::new(policy, schedule),
            machine,
        }
    }

    /// Makes a retry or a wait take [`turns`] with others. Call it before all else.
    pub fn take_turns(&mut self) {
        if let Machine::Wait(wait) = &mut self.machine {
            wait.take_turns(&mut self.run);
        }
    }

    /// Names the `servers` that the run has started itself, which get a few quick looks once their ports
    /// open. Call it before the first [`Self::advance`].
    pub fn warm_up(&mut self, servers: impl Iterator<Item = CheckId>) {
        if let Machine::Wait(wait) = &mut self.machine {
            wait.warm_up(servers, &self.run);
        }
    }

    /// Takes note of `input`. What follows from it comes out of the next [`Self::advance`].
    pub fn handle(&mut self, now: Time, input: Input) {
        let run = &mut self.run;
        run.clock.set(now);
        match (input, &mut self.machine) {
            (Input::Found(id, finding), Machine::Wait(wait)) => wait.found(id, finding, run),
            (Input::Changed(id), Machine::Wait(wait)) => wait.changed(id),
            (Input::Disturbed(id), Machine::Wait(wait)) => wait.disturbed(id, now),
            (Input::Replied(reply), Machine::Wait(wait)) => wait.replied(reply, run),
            (Input::Called, Machine::Wait(wait)) => wait.called(),
            (Input::JobEnded(job), Machine::Worker(worker)) => worker.job_ended(job, run),
            (Input::OutputLost(reason, status), Machine::Worker(worker)) => {
                worker.output_lost(reason, status);
            }
            (Input::Drain(signal), Machine::Worker(worker)) => worker.begin_drain(signal, run),
            (Input::HookEnded, _) => run.hook_ended(),
            (Input::Woken, _) => run.woken = true,
            (Input::ProcessEnded(pid), _) => run.process_ended(pid),
            (Input::Aborted(outcome), _) => run.abort(outcome),
            // The rest mean nothing to this machine.
            _ => {}
        }
    }

    /// Does all that can be done at `now`.
    pub fn advance(&mut self, now: Time) -> Vec<Order> {
        self.run.clock.set(now);
        match &mut self.machine {
            Machine::Wait(wait) => wait.advance(&mut self.run),
            Machine::Worker(worker) => worker.advance(&mut self.run),
        }
        self.run.take_orders()
    }

    /// When to advance even if nothing has happened. It is later than the last [`Self::advance`].
    pub fn next_timeout(&self) -> Option<Time> {
        self.run.clock.alarm()
    }

    pub fn statuses(&self) -> Vec<&CheckStatus> {
        match &self.machine {
            Machine::Wait(wait) => wait.statuses(),
            Machine::Worker(worker) => vec![&worker.status],
        }
    }

    pub fn record(&self) -> &Record {
        &self.run.record
    }

    /// Once the engine has finished.
    pub fn take_record(&mut self) -> Record {
        std::mem::take(&mut self.run.record)
    }

    /// The exit status of the last attempt that failed.
    pub fn last_status(&self) -> u32 {
        self.run.last_status
    }

    /// After a wait has succeeded: between which two moments its checks began to pass.
    pub fn readiness(&self) -> Option<Readiness> {
        match &self.machine {
            Machine::Wait(wait) => Some(wait.readiness()),
            Machine::Worker(_) => None,
        }
    }
}
