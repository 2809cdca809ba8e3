//! Finds and signals all that a command has started, and nothing else.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::time::{Duration, Instant};

use super::children::{self, Orphans, our_pid};
use super::processes::{self, Process, ProcessId};
use super::sentinel::ToPassOn;
use super::signals::KILL;
use crate::model::{Pid, Signal};
use crate::sys::TreeEvent;

/// How long a signal may wait for the tree to be quiet, and how often to look.
const QUIET_TIMEOUT: Duration = Duration::from_millis(100);
const QUIET_POLL: Duration = Duration::from_millis(1);

pub(super) struct Members {
    /// `None` once it has been reaped.
    child: Option<Pid>,
    /// What descended from us before the child did, and so is no part of the command.
    preexisting: HashSet<ProcessId>,
    /// Nor are these, or what descends from them.
    pub helpers: Vec<Pid>,
    pub orphans: Orphans,
    /// As of the last walk. Parents come before their children, so that a shell is signalled before
    /// it can see its child die and run its next line.
    members: Vec<Process>,
    /// Those that we may not signal.
    immune: HashSet<Pid>,
    /// What has happened, until it is taken.
    pub events: Vec<TreeEvent>,
    /// KILL is sent again and again, but told of once.
    has_been_killed: bool,
}

/// All that descends from `ancestor`, which is ourselves or a descendant, but for the `helpers`.
pub(super) fn descendants_of(ancestor: Pid, helpers: &[Pid]) -> Vec<Process> {
    let mut table = processes::descendants().unwrap_or_else(processes::all);
    table.sort_by_key(|process| process.id().1);
    family(table, helpers, |process| process.parent == ancestor)
}

/// The roots and their descendants, parents first. The `helpers` are left out with their own.
fn family(
    mut table: Vec<Process>,
    helpers: &[Pid],
    is_root: impl Fn(&Process) -> bool,
) -> Vec<Process> {
    table.retain(|process| !helpers.contains(&process.pid));
    let (mut found, mut rest): (Vec<_>, Vec<_>) = table.into_iter().partition(is_root);
    let mut next = 0;
    while let Some(parent) = found.get(next).map(|process| process.pid) {
        found.extend(rest.extract_if(.., |process| process.parent == parent));
        next += 1;
    }
    found
}

impl Members {
    pub(super) fn new(child: Pid, preexisting: HashSet<ProcessId>, orphans: Orphans) -> Self {
        Self {
            child: Some(child),
            preexisting,
            helpers: Vec::new(),
            orphans,
            members: Vec::new(),
            immune: HashSet::new(),
            events: Vec::new(),
            has_been_killed: false,
        }
    }

    pub(super) fn forget_child(&mut self) {
        self.child = None;
    }

    pub(super) fn walk(&mut self) {
        let us = our_pid();
        let adopts = self.orphans == Orphans::Adopted;
        let table = adopts.then(processes::descendants).flatten();
        // Where orphans are not adopted, only having seen them ties them to us.
        let known = self.ids();
        let is_root = |process: &Process| match process.parent == us {
            true => !self.preexisting.contains(&process.id()),
            false => !adopts && known.contains(&process.id()),
        };
        let mut members = family(table.unwrap_or_else(processes::all), &self.helpers, is_root);
        // Our own zombie stays: its SIGCHLD is on the way, and it must be reaped before the next job.
        members.retain(|process| !process.zombie || process.parent == us);
        if let Some(child) = self
            .child
            .filter(|&child| !members.iter().any(|process| process.pid == child))
        {
            members.insert(0, Process::child(child));
        }
        self.members = members;
    }

    fn ids(&self) -> HashSet<ProcessId> {
        self.members.iter().map(Process::id).collect()
    }

    pub(super) fn is_within_reach(&self) -> bool {
        self.members
            .iter()
            .any(|process| !self.immune.contains(&process.pid))
    }

    /// A warning for each member that is still there.
    pub(super) fn survivors(&self) -> impl Iterator<Item = String> {
        self.members.iter().map(|process| {
            let why = if self.immune.contains(&process.pid) {
                "not permitted"
            } else {
                "it outlasts KILL"
            };
            format!("cannot stop process {}: {why}", process.pid)
        })
    }

    /// Signals the members of the last walk that are `wanted`.
    pub(super) fn signal(&mut self, signal: Signal, wanted: impl Fn(&Process) -> bool) {
        let mut reached = Vec::new();
        for process in self.members.iter().filter(|process| wanted(process)) {
            match children::send(process.pid, signal) {
                Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                    self.immune.insert(process.pid);
                }
                Ok(()) if !process.zombie => reached.push(process.pid),
                _ => {}
            }
        }
        if let Some((first, others)) = reached.split_first().filter(|_| !self.has_been_killed) {
            self.has_been_killed = signal == KILL;
            self.events.push(TreeEvent::SignalSent(match others.len() {
                0 => format!("sent {signal} to process {first}"),
                more => format!("sent {signal} to process {first} and {more} more"),
            }));
        }
    }

    /// Gives a signal of ours to the members that have not had it.
    pub(super) fn pass_on(&mut self, ours: ToPassOn) {
        let has_had_it = |process: &Process| ours.reached_group && process.in_our_group;
        self.signal_when_quiet(ours.signal, |process| !has_had_it(process));
        for process in self.members.iter().filter(|process| has_had_it(process)) {
            children::resume(process.pid);
        }
    }

    /// Walks the tree, and signals the members that are `wanted` at a moment when none is forking.
    ///
    /// A child that is forked just after the walk misses the signal. If its parent is a shell, that
    /// puts its own signal off until the child has ended, which may be never. Signalling newcomers
    /// later is no cure, since they may be the clean-up that the signal began.
    pub(super) fn signal_when_quiet(&mut self, signal: Signal, wanted: impl Fn(&Process) -> bool) {
        let until = Instant::now() + QUIET_TIMEOUT;
        self.walk();
        loop {
            let before = self.members.clone();
            self.walk();
            let may_fork =
                |process: &Process| wanted(process) && process.busy && process.catches(signal);
            let is_quiet = before == self.members && !self.members.iter().any(may_fork);
            if is_quiet || !self.members.iter().any(&wanted) || Instant::now() >= until {
                return self.signal(signal, wanted);
            }
            std::thread::sleep(QUIET_POLL);
        }
    }

    /// Walks the tree. An orphan that is new to us was forked just as its parent got `signal`, so it
    /// gets it now.
    pub(super) fn signal_new_orphans(&mut self, signal: Signal) {
        let known = self.ids();
        self.walk();
        let us = our_pid();
        self.signal(signal, |process| {
            process.parent == us && !known.contains(&process.id())
        });
    }
}
