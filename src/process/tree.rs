//! Finds and signals all that a command has started, and nothing else.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::time::{Duration, Instant};

use super::witness::Heard;
use crate::model::{Pid, Signal};
use crate::sys::children::{self, Orphans, our_pid};
use crate::sys::processes::{self, Process, ProcessId};
use crate::sys::signals::KILL;

/// How long a signal may wait for the tree to be quiet, and how often to look.
const QUIET_TIMEOUT: Duration = Duration::from_millis(100);
const QUIET_POLL: Duration = Duration::from_millis(1);

pub(super) struct Tree {
    /// `None` once it has been reaped.
    child: Option<Pid>,
    /// What descended from us before the child did.
    bystanders: HashSet<ProcessId>,
    /// A child of ours that serves the job, and is no part of it.
    pub helper: Option<Pid>,
    pub orphans: Orphans,
    /// As of the last walk. Parents come before their children, so that a shell is signalled before
    /// it can see its child die and run its next line.
    members: Vec<Process>,
    /// Those that we may not signal.
    immune: HashSet<Pid>,
    /// A line for each signal that was sent, until it is taken.
    sent: Vec<String>,
    /// KILL is sent again and again, but told of once.
    has_been_killed: bool,
}

/// Who else a child of ours may belong to.
#[derive(Default)]
pub(super) struct OtherOwners<'a> {
    pub witness: Option<Pid>,
    pub older: Vec<&'a Tree>,
    pub younger: Vec<&'a Tree>,
}

impl OtherOwners<'_> {
    /// Whether `process` belongs to the witness or to another job. An orphan's first parent is
    /// unknown, so it counts as part of the last job that started before it did.
    fn cover(&self, process: &Process) -> bool {
        Some(process.pid) == self.witness
            || self
                .older
                .iter()
                .any(|tree| tree.child == Some(process.pid))
            || self
                .younger
                .iter()
                .any(|tree| !tree.bystanders.contains(&process.id()))
    }
}

pub(super) fn all_descendants() -> HashSet<ProcessId> {
    let us = our_pid();
    let (descendants, _) = family(processes::all(), |process| process.parent == us);
    descendants.iter().map(Process::id).collect()
}

/// The roots and their descendants, parents first, and then the rest of the table.
fn family(table: Vec<Process>, is_root: impl Fn(&Process) -> bool) -> (Vec<Process>, Vec<Process>) {
    let (mut found, mut rest): (Vec<_>, Vec<_>) = table.into_iter().partition(is_root);
    let mut next = 0;
    while let Some(parent) = found.get(next).map(|process| process.pid) {
        found.extend(rest.extract_if(.., |process| process.parent == parent));
        next += 1;
    }
    (found, rest)
}

impl Tree {
    pub(super) fn new(child: Pid, bystanders: HashSet<ProcessId>, orphans: Orphans) -> Self {
        Self {
            child: Some(child),
            bystanders,
            helper: None,
            orphans,
            members: Vec::new(),
            immune: HashSet::new(),
            sent: Vec::new(),
            has_been_killed: false,
        }
    }

    pub(super) fn forget_child(&mut self) {
        self.child = None;
    }

    pub(super) fn walk(&mut self, other_owners: &OtherOwners) {
        self.pick_members(processes::all(), other_owners);
    }

    /// Returns the processes that are not members.
    fn pick_members(&mut self, table: Vec<Process>, other_owners: &OtherOwners) -> Vec<Process> {
        let us = our_pid();
        // Where orphans are not adopted, only having seen them ties them to us.
        let known = self.ids();
        let is_root = |process: &Process| match process.parent == us {
            true if Some(process.pid) == self.helper => false,
            true => !self.bystanders.contains(&process.id()) && !other_owners.cover(process),
            false => self.orphans != Orphans::Adopted && known.contains(&process.id()),
        };
        let (mut members, others) = family(table, is_root);
        // Our own zombie stays: its SIGCHLD is on the way, and it must be reaped before the next job.
        members.retain(|process| !process.zombie || process.parent == us);
        if let Some(child) = self
            .child
            .filter(|&child| !members.iter().any(|process| process.pid == child))
        {
            members.insert(0, Process::child(child));
        }
        self.members = members;
        others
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
            self.sent.push(match others.len() {
                0 => format!("sent {signal} to process {first}"),
                more => format!("sent {signal} to process {first} and {more} more"),
            });
        }
    }

    /// Words for the signals that were sent since the last call.
    pub(super) fn take_sent(&mut self) -> Vec<String> {
        std::mem::take(&mut self.sent)
    }

    /// Gives a signal of ours to the members that have not had it.
    pub(super) fn pass_on(&mut self, heard: Heard, other_owners: &OtherOwners) {
        let has_had_it = |process: &Process| heard.by_group && process.in_our_group;
        self.signal_when_quiet(heard.signal, |process| !has_had_it(process), other_owners);
        for process in self.members.iter().filter(|process| has_had_it(process)) {
            children::resume(process.pid);
        }
    }

    /// Walks the tree, and signals the members that are `wanted` at a moment when none is forking.
    ///
    /// A child that is forked just after the walk misses the signal. If its parent is a shell, that
    /// puts its own signal off until the child has ended, which may be never. Signalling newcomers
    /// later is no cure, since they may be the clean-up that the signal began.
    pub(super) fn signal_when_quiet(
        &mut self,
        signal: Signal,
        wanted: impl Fn(&Process) -> bool,
        other_owners: &OtherOwners,
    ) {
        let until = Instant::now() + QUIET_TIMEOUT;
        let others = self.pick_members(processes::all(), other_owners);
        let others: HashSet<Pid> = others.iter().map(|process| process.pid).collect();
        loop {
            let before = self.members.clone();
            self.pick_members(
                processes::all_but(|pid| others.contains(&pid)),
                other_owners,
            );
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
    pub(super) fn signal_new_orphans(&mut self, signal: Signal, other_owners: &OtherOwners) {
        let known = self.ids();
        self.walk(other_owners);
        let us = our_pid();
        self.signal(signal, |process| {
            process.parent == us && !known.contains(&process.id())
        });
    }
}
