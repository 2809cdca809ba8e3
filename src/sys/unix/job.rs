//! One command that has been started, on its way to its end.

use std::time::{Duration, Instant};

use super::children::Orphans;
use super::members::Members;
use super::sentinel::ToPassOn;
use super::signals::{self, KILL, TERM};
use super::spawn::Child;
use super::terminal;
use crate::model::{Cut, Exit, Pid, Signal};
use crate::sys::{Ending, TreeEvent, earliest, is_past};

/// How long to go on killing. Only a process that is stuck in the kernel lasts that long.
const KILL_TIMEOUT: Duration = Duration::from_secs(2);
/// How often to walk the tree when its end may bring no SIGCHLD.
const WALK_EVERY: Duration = Duration::from_millis(20);

#[derive(Clone, Copy)]
enum State {
    Running,
    /// We have had a signal, and the sentinel has yet to say whether the command has too.
    Interrupted,
    /// It has had INT or QUIT, and may take its time: it may be asking the user something.
    Asked(Signal),
    Terminating {
        signal: Signal,
        kill_at: Instant,
    },
    Killing {
        give_up_at: Instant,
    },
    /// It ended by itself. What it leaves behind stays.
    Exited(Exit),
    /// It was stopped, and all of it that we can reach is gone.
    Stopped,
}

pub(super) struct Job {
    child: Child,
    pub members: Members,
    state: State,
    /// How the child itself ended, once it has.
    exit: Option<Exit>,
    /// `-T`
    pub limit: Option<Instant>,
    /// What it is stopped with, and how long it then has until KILL.
    stop_signal: Signal,
    kill_after: Duration,
    /// Why it has to end.
    cut: Option<Cut>,
    /// A limit or the run's end wants it stopped, whatever signals have been passed on.
    must_terminate: bool,
    /// Signals of ours that it has yet to be given.
    to_pass_on: Vec<ToPassOn>,
    /// The terminal's, from before it started.
    pub modes: Option<terminal::Modes>,
}

impl Job {
    pub(super) fn new(
        child: Child,
        members: Members,
        stop_signal: Signal,
        kill_after: Duration,
    ) -> Self {
        Self {
            child,
            members,
            state: State::Running,
            exit: None,
            limit: None,
            stop_signal,
            kill_after,
            cut: None,
            must_terminate: false,
            to_pass_on: Vec::new(),
            modes: None,
        }
    }

    pub(super) fn note_end(&mut self, pid: Pid, exit: Exit) {
        if pid == self.child.pid && self.exit.is_none() {
            self.exit = Some(exit);
            self.members.forget_child();
        }
    }

    pub(super) fn ask_to_stop(&mut self, cut: Cut) {
        self.cut.get_or_insert(cut);
        self.must_terminate |= cut != Cut::Interrupted;
    }

    pub(super) fn pass_on(&mut self, ours: ToPassOn) {
        self.cut.get_or_insert(Cut::Interrupted);
        self.to_pass_on.push(ours);
    }

    /// Begins to stop all of its tree, whether or not its own process has ended.
    pub(super) fn terminate(&mut self) {
        if !self.kill_after.is_zero() {
            self.members.signal_when_quiet(self.stop_signal, |_| true);
        }
        self.state = self.terminating(self.stop_signal);
    }

    pub(super) fn take_ending(&mut self) -> Option<Ending> {
        match self.state {
            State::Exited(exit) => Some(match self.child.start_failure() {
                Some(error) => Ending::NeverStarted(error),
                None => Ending::Exited(exit),
            }),
            State::Stopped => Some(Ending::Stopped {
                cut: self.cut.unwrap_or(Cut::TimedOut),
                stuck: self.members.survivors().next().is_some(),
                exit: self.exit,
            }),
            _ => None,
        }
    }

    pub(super) fn next_timeout(&self) -> Option<Instant> {
        let next_walk = Some(Instant::now() + WALK_EVERY);
        let unless_adopting = next_walk.filter(|_| self.members.orphans != Orphans::Adopted);
        match self.state {
            State::Running | State::Interrupted | State::Asked(_) => self.limit,
            State::Terminating { kill_at, .. } => earliest([Some(kill_at), unless_adopting]),
            State::Killing { .. } => next_walk,
            State::Exited(_) | State::Stopped => Some(Instant::now()),
        }
    }

    /// `child_ended`: some child of ours has, so the tree may have shrunk. `interrupted`: we have
    /// had a signal that concerns it.
    pub(super) fn tend(&mut self, child_ended: bool, interrupted: bool) {
        if is_past(self.limit) {
            self.ask_to_stop(Cut::TimedOut);
        }
        while let Some(next) = self.next_state(child_ended, interrupted) {
            self.state = next;
            if let State::Stopped = next {
                let mut warnings: Vec<_> = self.members.survivors().collect();
                warnings.extend(warning_about(self.members.orphans));
                let warnings = warnings.into_iter().map(TreeEvent::Warning);
                self.members.events.extend(warnings);
                // A command that is killed at a password prompt cannot put the modes back itself.
                self.modes
                    .take()
                    .into_iter()
                    .for_each(terminal::Modes::restore);
            }
        }
    }

    /// `None` if the job has to wait.
    fn next_state(&mut self, child_ended: bool, interrupted: bool) -> Option<State> {
        match self.state {
            // This comes first: Ctrl-C may have ended the child already, but not all of its tree.
            State::Running if interrupted => {
                self.cut = Some(Cut::Interrupted);
                self.members.walk();
                Some(State::Interrupted)
            }
            State::Running if self.exit.is_some() => self.exit.map(State::Exited),
            State::Running | State::Interrupted | State::Asked(_)
                if !self.to_pass_on.is_empty() =>
            {
                let ours = self.to_pass_on.remove(0);
                self.members.pass_on(ours);
                Some(match signals::is_from_keyboard(ours.signal) {
                    true => State::Asked(ours.signal),
                    false => self.terminating(ours.signal),
                })
            }
            State::Running | State::Interrupted | State::Asked(_) if self.must_terminate => {
                self.terminate();
                Some(self.state)
            }
            State::Asked(signal) if self.exit.is_some() => {
                // A shell starts its `&` jobs with INT ignored. The others may be cleaning up.
                self.members.walk();
                self.members.signal(TERM, |process| process.ignores(signal));
                Some(self.terminating(TERM))
            }
            State::Asked(_) if !self.members.is_within_reach() => Some(State::Stopped),
            State::Terminating { signal, kill_at } => self.await_end(signal, kill_at, child_ended),
            State::Killing { give_up_at } => {
                self.members.walk();
                if !self.members.is_within_reach() || is_past(Some(give_up_at)) {
                    return Some(State::Stopped);
                }
                // Again each time, since a process may have forked between the walk and the signal.
                self.members.signal(KILL, |_| true);
                None
            }
            _ => None,
        }
    }

    fn terminating(&self, signal: Signal) -> State {
        State::Terminating {
            signal,
            kill_at: Instant::now() + self.kill_after,
        }
    }

    fn await_end(&mut self, signal: Signal, kill_at: Instant, child_ended: bool) -> Option<State> {
        if is_past(Some(kill_at)) {
            let give_up_at = Instant::now() + KILL_TIMEOUT;
            return Some(State::Killing { give_up_at });
        }
        // TERM and its like are given only once, since a second would cut the clean-up short.
        for ours in std::mem::take(&mut self.to_pass_on) {
            if signals::is_from_keyboard(ours.signal) {
                self.members.pass_on(ours);
            }
        }
        if child_ended || self.members.orphans != Orphans::Adopted {
            self.members.signal_new_orphans(signal);
        }
        (!self.members.is_within_reach()).then_some(State::Stopped)
    }
}

/// What to warn of when a job has had to be stopped.
fn warning_about(orphans: Orphans) -> Option<String> {
    let text = "this system refuses to hand us the command's orphans, so any that it left are still running";
    (orphans == Orphans::Refused).then(|| text.into())
}
