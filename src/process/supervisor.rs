//! Follows any number of jobs: it reaps them, passes our signals on, and stops them.

use std::collections::HashSet;
use std::ffi::OsString;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::Ending;
use super::job::Job;
use super::tree::{self, OtherOwners, Tree};
use super::witness::Witness;
use crate::model::{Cut, Pid, Signal, Variables};
use crate::sys::children::{self, Exit};
use crate::sys::processes::{self, ProcessId};
use crate::sys::spawn::{Streams, is_out_of_resources, spawn};
use crate::sys::{earliest, signals, terminal};

#[derive(Clone, Copy, PartialEq)]
pub struct JobId(u64);

/// How to start a job.
pub struct Launch<'a> {
    /// Not empty.
    pub argv: &'a [OsString],
    pub variables: Variables,
    pub streams: Streams,
    /// When it is stopped.
    pub limit: Option<Instant>,
    pub stop_signal: Signal,
    /// A child of ours that serves the job, and is not to be stopped with it.
    pub helper: Option<Pid>,
}

impl<'a> Launch<'a> {
    /// With our own streams, and no limit.
    pub fn new(argv: &'a [OsString], variables: Variables) -> Self {
        Self {
            argv,
            variables,
            streams: [None, None, None],
            limit: None,
            stop_signal: signals::TERM,
            helper: None,
        }
    }
}

pub struct Supervisor {
    /// What every job, and every service, finds in its environment from now on.
    pub variables: Variables,
    /// The signal that is ending the run no longer concerns the jobs. Only another does.
    has_forgotten_signals: bool,
    /// Oldest first. A job stays until its ending has been taken.
    jobs: Vec<(JobId, Job)>,
    started: u64,
    witness: Witness,
    /// The time from TERM to KILL.
    grace: Duration,
    warnings: Vec<String>,
    /// Words for the signals that were sent to jobs, until they are taken.
    pub signals_sent: Vec<String>,
}

impl Supervisor {
    pub fn new(grace: Duration) -> Self {
        Self {
            variables: Variables::new(),
            has_forgotten_signals: false,
            jobs: Vec::new(),
            started: 0,
            witness: Witness::default(),
            grace,
            warnings: Vec::new(),
            signals_sent: Vec::new(),
        }
    }

    /// Makes what a pattern's named groups captured known to all that is started from now on.
    pub fn export(&mut self, captures: &Variables) {
        for (group, text) in captures {
            let name = format!("SMARTDELAY_MATCH_{group}");
            self.variables.retain(|(other, _)| *other != name);
            self.variables.push((name, text.clone()));
        }
    }

    /// Lets a job run although a signal has come, as one that cleans up must.
    pub fn forget_signals(&mut self) {
        self.has_forgotten_signals = true;
        self.witness.forget_signals();
    }

    /// A command that cannot be run is no error, but a job that ends as [`Ending::NeverStarted`].
    pub fn start(&mut self, launch: Launch) -> Result<JobId> {
        let orphans = children::adopt_orphans();
        let bystanders = self.bystanders(launch.helper);
        let modes = terminal::Modes::save();
        let variables = [self.variables.clone(), launch.variables].concat();
        let child =
            spawn(launch.argv, &variables, launch.streams).context("cannot start a process")?;
        let mut tree = Tree::new(child.pid, bystanders, orphans);
        tree.helper = launch.helper;
        self.started += 1;
        let id = JobId(self.started);
        let mut job = Job::new(child, tree, launch.stop_signal, self.grace);
        job.limit = launch.limit;
        job.modes = modes;
        self.jobs.push((id, job));
        self.witness.expect_signals();
        Ok(id)
    }

    /// What descends from us already, and so is no part of the next job: another job, an earlier
    /// one's daemon, or the caller's `>(cat)`.
    fn bystanders(&mut self, helper: Option<Pid>) -> HashSet<ProcessId> {
        let has_children = self.reap();
        let is_helper = |pid: &Pid| [helper, self.witness.pid()].contains(&Some(*pid));
        let has_others =
            has_children && processes::our_children().is_none_or(|all| !all.iter().all(is_helper));
        if has_others {
            tree::all_descendants()
        } else {
            HashSet::new()
        }
    }

    /// Makes the job end soon. A signal needs no such call, since it is passed on by itself.
    pub fn stop(&mut self, id: JobId, cut: Cut) {
        if let Some((_, job)) = self.jobs.iter_mut().find(|(other, _)| *other == id) {
            job.ask_to_stop(cut);
        }
        self.tend_jobs(false);
    }

    /// How the job ended, once it has and, if it was stopped, all that it started is gone.
    pub fn take_ending(&mut self, id: JobId) -> Option<Result<Ending>> {
        let index = self.jobs.iter().position(|(other, _)| *other == id)?;
        let ending = self.jobs[index].1.take_ending()?;
        self.jobs.remove(index);
        Some(match ending {
            Ending::NeverStarted(error) if is_out_of_resources(&error) => {
                Err(error).context("cannot start a process")
            }
            ending => Ok(ending),
        })
    }

    pub fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.warnings)
    }

    pub fn next_timeout(&self) -> Option<Instant> {
        let witness = self
            .witness
            .next_timeout()
            .filter(|_| !self.jobs.is_empty());
        earliest(
            self.jobs
                .iter()
                .map(|(_, job)| job.next_timeout())
                .chain([witness]),
        )
    }

    /// Does what has come due. Call it after every wait.
    pub fn tend(&mut self) {
        let child_ended = children::take_news();
        if child_ended {
            self.reap();
        }
        if !self.jobs.is_empty() {
            for signal in self.witness.tend() {
                self.jobs
                    .iter_mut()
                    .for_each(|(_, job)| job.pass_on(signal));
            }
        }
        self.tend_jobs(child_ended);
    }

    fn tend_jobs(&mut self, child_ended: bool) {
        let interrupted = signals::interrupt().is_some() && !self.has_forgotten_signals;
        for index in 0..self.jobs.len() {
            let (older, rest) = self.jobs.split_at_mut(index);
            let Some(((_, job), younger)) = rest.split_first_mut() else {
                break;
            };
            let other_owners = OtherOwners {
                witness: self.witness.pid(),
                older: older.iter().map(|(_, job)| &job.tree).collect(),
                younger: younger.iter().map(|(_, job)| &job.tree).collect(),
            };
            job.tend(child_ended, interrupted, &other_owners, &mut self.warnings);
            self.signals_sent.extend(job.tree.take_sent());
        }
    }

    /// Tells whether any child is left. Orphans, keepers and relays are reaped and ignored.
    fn reap(&mut self) -> bool {
        children::reap(|pid, exit: Exit| {
            self.witness.note_end(pid, exit);
            self.jobs
                .iter_mut()
                .for_each(|(_, job)| job.note_end(pid, exit));
        })
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader};

    use super::*;
    use crate::sys::{Poller, channel, spawn::shell};

    /// Starts `script`, and returns once it has printed a line.
    fn start(supervisor: &mut Supervisor, script: &str) -> (JobId, String) {
        let (reader, writer) = channel::pipe().unwrap();
        let streams = [None, Some(writer), None];
        let argv = shell(script.as_ref());
        let launch = Launch {
            streams,
            ..Launch::new(&argv, Variables::new())
        };
        let job = supervisor.start(launch).unwrap();
        let line = BufReader::new(reader).lines().next().unwrap().unwrap();
        (job, line)
    }

    fn ending(supervisor: &mut Supervisor, poller: &mut Poller, job: JobId) -> Ending {
        loop {
            supervisor.tend();
            if let Some(ending) = supervisor.take_ending(job) {
                return ending.unwrap();
            }
            poller.wait(Vec::new(), supervisor.next_timeout());
        }
    }

    fn is_alive(pid: &str) -> bool {
        processes::all()
            .iter()
            .any(|process| process.pid.to_string() == pid)
    }

    // The only unit test that starts processes: a supervisor reaps every child of the process.
    #[test]
    fn stopping_one_of_several_jobs_takes_its_orphans_and_spares_the_others() {
        let mut poller = Poller::new().unwrap();
        let mut supervisor = Supervisor::new(Duration::from_secs(3600));
        let script = "orphan=$(sleep 1000 >/dev/null & echo $!); echo $orphan; exec sleep 1000";
        let jobs = [(); 3].map(|()| start(&mut supervisor, script));

        for (index, alive) in [
            (1, [true, false, true]),
            (0, [false, false, true]),
            (2, [false; 3]),
        ] {
            supervisor.stop(jobs[index].0, Cut::TimedOut);
            let ending = ending(&mut supervisor, &mut poller, jobs[index].0);
            assert!(matches!(ending, Ending::Stopped { stuck: false, .. }));
            assert_eq!(jobs.each_ref().map(|(_, orphan)| is_alive(orphan)), alive);
        }
    }
}
