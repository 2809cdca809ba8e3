//! Runs one command at a time, in a job, and stops all that it started.

use std::ffi::OsString;
use std::io;
use std::time::{Duration, Instant};

use super::inherited::leave;
use super::interrupts::{self, INT, INTERRUPTED_STATUS, KILL, interrupt_count};
use super::job::{self, ASK_EVERY, Job, KILL_TIMEOUT};
use super::process::Process;
use super::{command, holder, terminal};
use crate::model::{Cut, Exit, Pid, Variables};
use crate::sys::{Ending, Launch, TreeEvent, is_past};

/// Ctrl-C reaches one process after another, so it may end the command this long before it reaches us.
const CTRL_C_LAG: Duration = Duration::from_millis(250);

pub struct ProcessTree {
    state: State,
    spared: Vec<Pid>,
    kill_after: Duration,
    /// This many interrupts no longer concern commands.
    forgotten_interrupts: u64,
    events: Vec<TreeEvent>,
}

enum State {
    Idle,
    Busy(Started, Phase),
    Over(Ending),
}

struct Started {
    job: Job,
    process: Process,
}

#[derive(Clone, Copy)]
enum Phase {
    Running {
        limit: Option<Instant>,
    },
    /// It has ended as if by Ctrl-C, which we have not had yet.
    ExpectingInterrupt {
        until: Instant,
    },
    /// It has had Ctrl-C from the console, as we have.
    Interrupted {
        kill_at: Instant,
    },
    Killing {
        cut: Cut,
        give_up_at: Instant,
        /// How its own process had ended by then.
        exit: Option<Exit>,
    },
}

impl ProcessTree {
    /// After Ctrl-C a command has `kill_after` to end.
    pub fn new(kill_after: Duration) -> Self {
        Self {
            state: State::Idle,
            spared: Vec::new(),
            kill_after,
            forgotten_interrupts: 0,
            events: Vec::new(),
        }
    }

    /// Starts a command, once the ending of the last has been taken. One that cannot be run is no
    /// error, but ends as [`Ending::NeverStarted`].
    pub fn spawn(&mut self, launch: Launch) -> io::Result<()> {
        let limit = launch.limit;
        self.state = match Started::new(launch) {
            Ok(started) => {
                started.process.wake_at_end()?;
                // It was not there yet when the console's processes were told.
                let phase = match self.is_interrupted() {
                    true => self.begin_killing(&started, Cut::Interrupted),
                    false => Phase::Running { limit },
                };
                State::Busy(started, phase)
            }
            Err(error) if command::is_out_of_resources(&error) => return Err(error),
            Err(error) => State::Over(Ending::NeverStarted(error)),
        };
        Ok(())
    }

    /// Ends the command at once. An interrupt needs no such call, since it has had that too.
    pub fn stop(&mut self, cut: Cut) {
        self.advance(Some(cut).filter(|&cut| cut != Cut::Interrupted));
    }

    /// These descendants are left out, with their own, when the command is stopped. If we are killed,
    /// the job lasts until they have ended, so that they can still tear their services down.
    pub fn spare(&mut self, holders: Vec<Pid>) {
        if let State::Busy(started, _) = &self.state {
            for &holder in holders.iter().filter(|pid| !self.spared.contains(pid)) {
                // If this fails, it dies with us, and its services with it.
                let _ = started.job.share_with(holder);
            }
        }
        self.spared = holders;
    }

    /// Lets the next command run although an interrupt has come, as one that cleans up must.
    pub fn forget_interrupts(&mut self) {
        self.forgotten_interrupts = interrupt_count();
    }

    /// There are none on this system.
    pub fn dismiss_helpers(&mut self) {}

    /// How the command ended, once it has and, if it was stopped, all that it started is gone.
    pub fn take_ending(&mut self) -> Option<io::Result<Ending>> {
        match std::mem::replace(&mut self.state, State::Idle) {
            State::Over(ending) => return Some(Ok(ending)),
            state => self.state = state,
        }
        None
    }

    pub fn next_timeout(&self) -> Option<Instant> {
        match self.state {
            State::Idle => None,
            State::Busy(_, Phase::Running { limit }) => limit,
            State::Busy(..) => Some(Instant::now() + ASK_EVERY),
            State::Over(_) => Some(Instant::now()),
        }
    }

    /// Does what has come due, and tells what has happened. Call it after every sleep.
    pub fn tend(&mut self) -> Vec<TreeEvent> {
        self.advance(None);
        std::mem::take(&mut self.events)
    }

    fn is_interrupted(&self) -> bool {
        interrupt_count() > self.forgotten_interrupts
    }

    /// `order` is why the command has to be stopped now, if it has.
    fn advance(&mut self, order: Option<Cut>) {
        self.state = match std::mem::replace(&mut self.state, State::Idle) {
            State::Busy(started, phase) => {
                let phase = self.next_phase(&started, phase, order);
                match self.ending(&started, phase) {
                    Some(ending) => started.finish(ending),
                    None => State::Busy(started, phase),
                }
            }
            state => state,
        };
    }

    fn next_phase(&mut self, started: &Started, phase: Phase, order: Option<Cut>) -> Phase {
        let now = Instant::now();
        match (phase, started.process.status()) {
            (Phase::Running { .. } | Phase::ExpectingInterrupt { .. }, _)
                if self.is_interrupted() =>
            {
                let kill_at = now + self.kill_after;
                self.next_phase(started, Phase::Interrupted { kill_at }, order)
            }
            (Phase::Running { .. }, Some(INTERRUPTED_STATUS)) => Phase::ExpectingInterrupt {
                until: now + CTRL_C_LAG,
            },
            (Phase::Running { limit }, None) if order.is_some() || is_past(limit) => {
                self.begin_killing(started, order.unwrap_or(Cut::TimedOut))
            }
            (Phase::Interrupted { kill_at }, _) if order.is_some() || now >= kill_at => {
                self.begin_killing(started, Cut::Interrupted)
            }
            _ => phase,
        }
    }

    fn begin_killing(&mut self, started: &Started, cut: Cut) -> Phase {
        self.events.extend(job::kill_event(&self.to_stop(started)));
        Phase::Killing {
            cut,
            give_up_at: Instant::now() + KILL_TIMEOUT,
            exit: started.exit_after_interrupt(),
        }
    }

    /// `None` while there is more to wait for.
    fn ending(&mut self, started: &Started, phase: Phase) -> Option<Ending> {
        let exited = |status| Ending::Exited(Exit::Code(status));
        match phase {
            Phase::Running { .. } => {
                let status = started.process.status();
                status
                    .filter(|&status| status != INTERRUPTED_STATUS)
                    .map(exited)
            }
            Phase::ExpectingInterrupt { until } => {
                is_past(Some(until)).then(|| exited(INTERRUPTED_STATUS))
            }
            Phase::Interrupted { .. } => {
                self.to_stop(started).is_empty().then(|| Ending::Stopped {
                    cut: Cut::Interrupted,
                    stuck: false,
                    exit: started.exit_after_interrupt(),
                })
            }
            Phase::Killing {
                cut,
                give_up_at,
                exit,
            } => {
                let left = self.kill(started);
                if !left.is_empty() && !is_past(Some(give_up_at)) {
                    return None;
                }
                self.events.extend(left.iter().map(job::survivor));
                Some(Ending::Stopped {
                    cut,
                    stuck: !left.is_empty(),
                    exit: exit.or(Some(Exit::Killed(KILL))),
                })
            }
        }
    }

    /// Gives those that were still there.
    fn kill(&self, started: &Started) -> Vec<Process> {
        let left = self.to_stop(started);
        if self.spared.is_empty() {
            started.job.kill();
        } else {
            left.iter().for_each(Process::kill);
        }
        left
    }

    fn to_stop(&self, started: &Started) -> Vec<Process> {
        let spared = Vec::from_iter(self.spared.iter().copied().flat_map(holder::job_of));
        let mut members = started.job.members();
        members.retain(|process| !spared.iter().any(|job| job.contains(process)));
        members
    }
}

impl Started {
    fn new(launch: Launch) -> io::Result<Self> {
        let command = command::prepare(launch.argv, &launch.variables, launch.streams)?;
        let job = Job::new(None)?;
        let process = job.spawn(command, terminal::console_for_children());
        Ok(Self {
            process: process.map_err(command::explain)?,
            job,
        })
    }

    fn exit_after_interrupt(&self) -> Option<Exit> {
        self.process.status().map(|status| match status {
            INTERRUPTED_STATUS => Exit::Killed(INT),
            status => Exit::Code(status),
        })
    }

    /// What it leaves behind stays: a daemon, or a holder that was spared.
    fn finish(self, ending: Ending) -> State {
        let _ = self.job.release();
        State::Over(ending)
    }
}

/// Runs `argv` as our child, unless an interrupt has come, and exits as that does. Ctrl-C is its own
/// business, and it dies with us. Returns only if it cannot be run.
pub fn exec(argv: &[OsString], variables: &Variables) -> io::Error {
    interrupts::die_if_interrupted();
    match Started::new(Launch::new(argv, variables.clone())) {
        Ok(started) => {
            started.process.wait();
            let _ = started.job.release();
            leave(started.process.status().unwrap_or(KILL.status()))
        }
        Err(error) => error,
    }
}
