//! Runs one command at a time: reaps it, passes our signals on to it, and stops all that it started.

use std::collections::HashSet;
use std::io;
use std::time::{Duration, Instant};

use super::job::Job;
use super::members::{self, Members};
use super::processes::Process;
use super::sentinel::Sentinel;
use super::spawn::{is_out_of_resources, spawn};
use super::{children, signals, terminal};
use crate::model::{Cut, Pid};
use crate::sys::{Ending, Launch, TreeEvent, earliest};

pub struct ProcessTree {
    /// It stays until its ending has been taken.
    job: Option<Job>,
    /// The job's [`Launch::helper`].
    helper: Option<Pid>,
    spared: Vec<Pid>,
    sentinel: Sentinel,
    kill_after: Duration,
    /// The interrupt that is ending the run no longer concerns commands. Only another does.
    has_forgotten_interrupts: bool,
    events: Vec<TreeEvent>,
}

impl ProcessTree {
    /// A command that is being stopped has `kill_after` to end.
    pub fn new(kill_after: Duration) -> Self {
        Self {
            job: None,
            helper: None,
            spared: Vec::new(),
            sentinel: Sentinel::default(),
            kill_after,
            has_forgotten_interrupts: false,
            events: Vec::new(),
        }
    }

    /// Starts a command, once the ending of the last has been taken. One that cannot be run is no
    /// error, but ends as [`Ending::NeverStarted`].
    pub fn spawn(&mut self, launch: Launch) -> io::Result<()> {
        debug_assert!(self.job.is_none());
        let orphans = children::adopt_orphans();
        self.helper = launch.helper;
        // Such as a service, an earlier command's daemon, or the caller's `>(cat)`.
        let mut preexisting = HashSet::new();
        if self.reap() {
            let descendants = members::descendants_of(children::our_pid(), &self.helpers());
            preexisting.extend(descendants.iter().map(Process::id));
        }
        let modes = terminal::Modes::save();
        let child = spawn(launch.argv, &launch.variables, launch.streams)?;
        let members = Members::new(child.pid, preexisting, orphans);
        let mut job = Job::new(child, members, launch.stop_signal, self.kill_after);
        job.limit = launch.limit;
        job.modes = modes;
        self.job = Some(job);
        self.sentinel.expect_signals();
        Ok(())
    }

    /// Makes the command end soon, with KILL if need be. An interrupt needs no such call, since it
    /// is passed on by itself.
    pub fn stop(&mut self, cut: Cut) {
        if let Some(job) = &mut self.job {
            job.ask_to_stop(cut);
        }
        self.tend_job(false);
    }

    /// These descendants are left out, with their own, when the command is stopped.
    pub fn spare(&mut self, holders: Vec<Pid>) {
        self.spared = holders;
    }

    /// Lets the next command run although an interrupt has come, as one that cleans up must.
    pub fn forget_interrupts(&mut self) {
        self.has_forgotten_interrupts = true;
        self.sentinel.forget_signals();
    }

    /// Call this when no further command will be started.
    pub fn dismiss_helpers(&mut self) {
        self.sentinel.dismiss();
    }

    /// How the command ended, once it has and, if it was stopped, all that it started is gone. It
    /// is an error if the system had no room to start it.
    pub fn take_ending(&mut self) -> Option<io::Result<Ending>> {
        let ending = self.job.as_mut()?.take_ending()?;
        self.job = None;
        Some(match ending {
            Ending::NeverStarted(error) if is_out_of_resources(&error) => Err(error),
            ending => Ok(ending),
        })
    }

    pub fn next_timeout(&self) -> Option<Instant> {
        let job = self.job.as_ref()?;
        earliest([job.next_timeout(), self.sentinel.next_timeout()])
    }

    /// Does what has come due, and tells what has happened. Call it after every sleep.
    pub fn tend(&mut self) -> Vec<TreeEvent> {
        let child_ended = signals::take_child_ended();
        if child_ended {
            self.reap();
        }
        if let Some(job) = &mut self.job {
            for signal in self.sentinel.tend() {
                job.pass_on(signal);
            }
        }
        self.tend_job(child_ended);
        std::mem::take(&mut self.events)
    }

    fn tend_job(&mut self, child_ended: bool) {
        let helpers = self.helpers();
        let Some(job) = &mut self.job else {
            return;
        };
        let interrupted = signals::interrupt().is_some() && !self.has_forgotten_interrupts;
        job.members.helpers = helpers;
        job.tend(child_ended, interrupted);
        self.events.append(&mut job.members.events);
    }

    fn helpers(&self) -> Vec<Pid> {
        let ours = self.helper.into_iter().chain(self.sentinel.pid());
        ours.chain(self.spared.iter().copied()).collect()
    }

    /// Tells whether any child is left. Orphans, keepers and relays are reaped and ignored.
    fn reap(&mut self) -> bool {
        children::reap(|pid, exit| {
            self.sentinel.note_end(pid, exit);
            if let Some(job) = &mut self.job {
                job.note_end(pid, exit);
            }
        })
    }
}
