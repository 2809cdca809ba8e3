//! A service and all that it has started, in a job.

use std::io;
use std::time::Instant;

use windows_sys::Win32::System::Threading::CREATE_NO_WINDOW;

use super::job::{self, ASK_EVERY, Job, KILL_TIMEOUT};
use super::process::Process;
use super::{command, streams};
use crate::model::{Exit, Pid};
use crate::sys::{ServiceEvent, ServiceLaunch, is_past};

enum State {
    /// This is the script.
    Running(Process),
    /// The script has ended by itself, and this is one of the processes that it has left.
    Outlived(Process),
    /// All of it has ended by itself.
    Empty,
    Stopping {
        give_up_at: Instant,
    },
    Gone,
}

/// If this is dropped, or smartdelay dies, the service is killed.
pub struct ServiceTree {
    job: Job,
    state: State,
    events: Vec<ServiceEvent>,
    /// No thread could be had to wait for the process that the state names.
    is_polled: bool,
}

impl ServiceTree {
    pub fn spawn(launch: &ServiceLaunch) -> io::Result<Self> {
        let output = launch.output.1;
        let streams = [streams::null()?, output.try_clone()?, output.try_clone()?];
        let argv = command::shell(launch.script);
        let command = command::prepare(&argv, launch.variables, streams.map(Some))?;
        let job = Job::new(None)?;
        // With a hidden console of its own, neither Ctrl-C nor the closing of our window reaches it.
        let script = job.spawn(command, CREATE_NO_WINDOW)?;
        script.wake_at_end()?;
        Ok(Self {
            job,
            state: State::Running(script),
            events: Vec::new(),
            is_polled: false,
        })
    }

    /// Asks for [`ServiceEvent::CaughtUp`], which comes after the events of all that has happened so far.
    pub fn catch_up(&mut self) {
        if !matches!(self.state, State::Gone) {
            self.look();
            self.events.push(ServiceEvent::CaughtUp);
        }
    }

    /// Ends all of it at once.
    pub fn stop(&mut self) {
        if !matches!(self.state, State::Stopping { .. } | State::Gone) {
            self.look();
            let killing = job::kill_event(&self.job.members());
            self.events.extend(killing.map(ServiceEvent::Stopping));
            self.job.kill();
            let give_up_at = Instant::now() + KILL_TIMEOUT;
            self.state = State::Stopping { give_up_at };
        }
    }

    /// Its processes, each with its program where that can be had.
    pub fn processes(&self) -> Vec<(Pid, Option<String>)> {
        let describe = |process: Process| {
            let program = process.program();
            let name = program.as_deref().and_then(std::path::Path::file_name);
            (process.pid(), name.map(|name| name.display().to_string()))
        };
        self.job.members().into_iter().map(describe).collect()
    }

    pub fn next_timeout(&self) -> Option<Instant> {
        match self.state {
            _ if !self.events.is_empty() => Some(Instant::now()),
            State::Stopping { .. } => Some(Instant::now() + ASK_EVERY),
            State::Outlived(_) if self.is_polled => Some(Instant::now() + ASK_EVERY),
            _ => None,
        }
    }

    /// Tells what has happened. Call it after every sleep.
    pub fn tend(&mut self) -> Vec<ServiceEvent> {
        self.look();
        std::mem::take(&mut self.events)
    }

    fn look(&mut self) {
        match &self.state {
            State::Running(script) => {
                if let Some(status) = script.status() {
                    self.events.push(ServiceEvent::Exited(Exit::Code(status)));
                    self.await_another();
                }
            }
            State::Outlived(process) => {
                if let Some(status) = process.status() {
                    let failure = (status != 0).then_some(Exit::Code(status));
                    self.events.extend(failure.map(ServiceEvent::OrphanFailed));
                    self.await_another();
                }
            }
            &State::Stopping { give_up_at } => {
                let left = self.job.members();
                if left.is_empty() || is_past(Some(give_up_at)) {
                    let survivors = left.iter().map(job::survivor);
                    self.events.extend(survivors.map(ServiceEvent::Stopping));
                    self.events.push(ServiceEvent::Gone);
                    self.state = State::Gone;
                }
            }
            State::Empty | State::Gone => {}
        }
    }

    /// Waiting for one process after another finds the end of the last, with no message that could be lost.
    fn await_another(&mut self) {
        self.state = match self.job.members().pop() {
            Some(process) => {
                self.is_polled = process.wake_at_end().is_err();
                State::Outlived(process)
            }
            None => {
                self.events.push(ServiceEvent::LastProcessEnded);
                State::Empty
            }
        };
    }
}
