//! Stops a command with everything that it started, and nothing else.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::sys::signal::kill;

use super::Pipes;
use crate::context::Context;
use crate::sys::processes::{self, Process};
use crate::sys::spawn::ADOPTS_ORPHANS;
use crate::sys::{Events, Pid, Signal, earliest, is_past, signals};

/// How long to go on killing. Only a process stuck in the kernel lasts that long.
const KILLING: Duration = Duration::from_secs(2);
/// How often to walk the tree where no SIGCHLD may come.
const WALK_EVERY: Duration = Duration::from_millis(20);

type Ids = HashSet<(Pid, u64)>;

/// What is ours already, and no part of the next command: an earlier daemon, or the caller's `>(cat)`.
pub(super) fn bystanders(events: &mut Events) -> Ids {
    if !events.reap() {
        return Ids::new();
    }
    family(processes::all(), |process| process.parent == Pid::this())
        .iter()
        .map(Process::id)
        .collect()
}

/// The roots and their descendants. Parents come first, so that a shell is signalled before it can see its
/// child die and run the next line.
fn family(table: Vec<Process>, is_root: impl Fn(&Process) -> bool) -> Vec<Process> {
    let (mut found, mut rest): (Vec<_>, Vec<_>) = table.into_iter().partition(is_root);
    let mut next = 0;
    while let Some(parent) = found.get(next).map(|process| process.pid) {
        found.extend(rest.extract_if(.., |process| process.parent == parent));
        next += 1;
    }
    found
}

pub(super) struct Tree {
    child: Pid,
    bystanders: Ids,
    /// As of the last walk.
    members: Vec<Process>,
    /// Those that we may not signal.
    immune: HashSet<Pid>,
}

impl Tree {
    pub(super) fn new(child: Pid, bystanders: Ids) -> Self {
        Self {
            child,
            bystanders,
            members: Vec::new(),
            immune: HashSet::new(),
        }
    }

    /// Tells whether the whole tree is gone.
    pub(super) fn stop(
        mut self,
        limit: Option<Instant>,
        pipes: &mut Pipes,
        context: &mut Context,
    ) -> bool {
        let grace = context.kill_after;
        self.walk(context);
        if let Some(signal) = self
            .pass_on_signals(limit, pipes, context)
            .filter(|_| !grace.is_zero())
        {
            self.await_end(signal, Instant::now() + grace, pipes, context);
        }
        let until = Some(Instant::now() + KILLING);
        while self.within_reach() && !is_past(until) {
            // Again each time, since a process may have forked between the walk and the signal.
            self.send(Signal::SIGKILL, |_| true);
            pipes.tend(Some(Instant::now() + WALK_EVERY), context);
            self.walk(context);
        }
        for process in &self.members {
            let why = if self.immune.contains(&process.pid) {
                "not permitted"
            } else {
                "it outlasts KILL"
            };
            context
                .console
                .warn(&format!("cannot stop process {}: {why}", process.pid));
        }
        self.members.is_empty()
    }

    /// Asks the tree to end, and returns when its grace period begins, with the signal that began it.
    ///
    /// After INT or QUIT that is not until the command has ended: it may be asking the user something.
    fn pass_on_signals(
        &mut self,
        limit: Option<Instant>,
        pipes: &mut Pipes,
        context: &mut Context,
    ) -> Option<Signal> {
        loop {
            if let Some(signal) = self.forward(context) {
                self.send(signal, |_| true);
                return Some(signal);
            }
            let cutoff = context.cutoff(limit);
            if !self.within_reach() {
                return None;
            } else if pipes.trouble.is_some() || is_past(cutoff) {
                if !context.kill_after.is_zero() {
                    self.send(Signal::SIGTERM, |_| true);
                }
                return Some(Signal::SIGTERM);
            } else if let Some(signal) = context.events.child_status().and(signals::interrupt()) {
                // A shell starts its `&` jobs with INT ignored. The rest have heard, and may be cleaning up.
                self.walk(context);
                self.send(Signal::SIGTERM, |process| process.ignores(signal));
                return Some(Signal::SIGTERM);
            }
            if pipes.tend(cutoff, context) {
                self.walk(context);
            }
        }
    }

    /// Passes on INT and QUIT, and returns a TERM or HUP. Those are sent only once, since `timeout` sends
    /// TERM twice and the second would cut the clean-up short.
    fn forward(&mut self, context: &mut Context) -> Option<Signal> {
        let mut ending = None;
        for received in signals::take() {
            self.walk(context);
            match received.signal {
                Signal::SIGTERM | Signal::SIGHUP => ending = ending.or(Some(received.signal)),
                signal => self.send(signal, |process| !(received.typed && process.in_our_group)),
            }
        }
        ending
    }

    fn await_end(
        &mut self,
        signal: Signal,
        until: Instant,
        pipes: &mut Pipes,
        context: &mut Context,
    ) {
        while self.within_reach() && !is_past(Some(until)) {
            let next_walk = (!ADOPTS_ORPHANS).then(|| Instant::now() + WALK_EVERY);
            let child_ended = pipes.tend(earliest([Some(until), next_walk]), context);
            let known: Ids = self.members.iter().map(Process::id).collect();
            if child_ended || !ADOPTS_ORPHANS {
                self.walk(context);
            }
            // An orphan that is new to us was forked just as its parent got the signal, and missed it.
            self.send(signal, |process| {
                process.parent == Pid::this() && !known.contains(&process.id())
            });
            self.forward(context);
        }
    }

    fn walk(&mut self, context: &mut Context) {
        context.events.reap();
        // Where orphans are not adopted, only having seen them ties them to us.
        let known: Ids = self.members.iter().map(Process::id).collect();
        let is_ours = |process: &Process| {
            process.parent == Pid::this() && !self.bystanders.contains(&process.id())
        };
        let is_root = |process: &Process| {
            is_ours(process) || !ADOPTS_ORPHANS && known.contains(&process.id())
        };
        self.members = family(processes::all(), is_root);
        // Our own zombie stays: it has a SIGCHLD on the way, and must be reaped before the next attempt.
        self.members
            .retain(|process| !process.zombie || process.parent == Pid::this());
        if context.events.child_status().is_none()
            && !self.members.iter().any(|process| process.pid == self.child)
        {
            self.members.insert(0, Process::child(self.child));
        }
    }

    fn within_reach(&self) -> bool {
        self.members
            .iter()
            .any(|process| !self.immune.contains(&process.pid))
    }

    fn send(&mut self, signal: Signal, to: impl Fn(&Process) -> bool) {
        for process in self.members.iter().filter(|process| to(process)) {
            // A stopped process does not act on a signal until it is continued.
            if kill(process.pid, signal).and_then(|()| kill(process.pid, Signal::SIGCONT))
                == Err(Errno::EPERM)
            {
                self.immune.insert(process.pid);
            }
        }
    }
}
