//! Tells a signal that was sent to us alone from one that the command has had too.
//!
//! `timeout`, a CI runner or an outer smartdelay signals our whole process group or tree. Passing
//! that on would give the command the signal twice, and the second would end its clean-up. The
//! system does not say who else got a signal, so we keep an idle shell in the group, the **sentinel**, and see
//! whether it dies of it. A copy of ourselves would not do, since `killall smartdelay` would hit it.
//!
//! On macOS this is also the only way to know a Ctrl-C.

use std::fs::File;
use std::io;
use std::time::{Duration, Instant};

use super::signals::{self, Received};
use super::{children, spawn, streams};
use crate::model::{Exit, Pid, Signal};
use crate::sys::is_past;

/// A command that ends sooner than this never pays for a sentinel.
const START_AFTER: Duration = Duration::from_millis(10);
/// The longest gap between a sender's signal to us and its signal to the sentinel. `timeout` signals us first.
const SAME_MOMENT: Duration = Duration::from_millis(50);
/// Bash, which is the `sh` of macOS, would outlive a QUIT, so it gives way to `cat`.
const SCRIPT: &str = "ulimit -c 0; [ -n \"$BASH_VERSION\" ] && [ -x /bin/cat ] && exec /bin/cat; \
                      read line # waits for a signal to its process group";

/// A signal of ours that is to be passed on.
#[derive(Clone, Copy)]
pub(super) struct ToPassOn {
    pub signal: Signal,
    /// Our whole process group has had it.
    pub reached_group: bool,
}

#[derive(Default)]
enum State {
    #[default]
    Absent,
    StartsAt(Instant),
    /// It reads from a pipe whose other end is `_input`, so it ends when we do.
    Waiting {
        pid: Pid,
        _input: File,
    },
    Died {
        of: Exit,
        at: Instant,
    },
}

#[derive(Default)]
pub(super) struct Sentinel {
    state: State,
    /// A signal that it is being asked about, and until when.
    question: Option<(Signal, Instant)>,
}

impl Sentinel {
    pub(super) fn pid(&self) -> Option<Pid> {
        match self.state {
            State::Waiting { pid, .. } => Some(pid),
            _ => None,
        }
    }

    /// A job has just started. It has missed any earlier signal, even one to the whole group. So after
    /// such a signal the sentinel is dismissed, and the signal is passed on.
    pub(super) fn expect_signals(&mut self) {
        if signals::interrupt().is_some() {
            self.dismiss();
        }
        if self.pid().is_none() {
            self.state = State::StartsAt(Instant::now() + START_AFTER);
        }
    }

    pub(super) fn dismiss(&mut self) {
        if let Some(pid) = self.pid() {
            children::kill_and_reap(pid);
        }
        self.state = State::Absent;
    }

    /// Drops the signals that have come so far.
    pub(super) fn forget_signals(&mut self) {
        signals::take().for_each(drop);
        self.question = None;
    }

    pub(super) fn note_end(&mut self, pid: Pid, exit: Exit) {
        if self.pid() == Some(pid) {
            self.state = State::Died {
                of: exit,
                at: Instant::now(),
            };
        }
    }

    pub(super) fn next_timeout(&self) -> Option<Instant> {
        match (&self.state, self.question) {
            (_, Some((_, until))) => Some(until),
            (State::StartsAt(moment), _) => Some(*moment),
            _ => None,
        }
    }

    /// The signals of ours that can be passed on by now.
    pub(super) fn tend(&mut self) -> Vec<ToPassOn> {
        let mut due = Vec::new();
        for Received { signal, typed } in signals::take() {
            match self.question {
                // `timeout` sends its signal to us, and then again to the group.
                Some((asked, _)) if asked == signal => {}
                None if !typed => self.question = Some((signal, Instant::now() + SAME_MOMENT)),
                _ => due.push(ToPassOn {
                    signal,
                    reached_group: typed,
                }),
            }
        }
        due.extend(self.answer());
        if matches!(self.state, State::StartsAt(moment) if is_past(Some(moment))) {
            // Without one, every signal is passed on.
            self.state = start().unwrap_or(State::Absent);
        }
        due
    }

    fn answer(&mut self) -> Option<ToPassOn> {
        let (signal, until) = self.question?;
        let death = match self.state {
            State::Waiting { .. } if !is_past(Some(until)) => return None,
            // It may have had the signal, but no turn on a processor yet. Kill it:
            // its status shows whether that signal or our KILL ended it.
            State::Waiting { pid, .. } => children::kill_and_reap(pid),
            State::Died { of, at } if until < at + 2 * SAME_MOMENT => Some(of),
            _ => None,
        };
        // INT and QUIT are passed on each time that they come, so the next needs a sentinel too.
        self.state = if signals::is_from_keyboard(signal) {
            State::StartsAt(Instant::now())
        } else {
            State::Absent
        };
        self.question = None;
        Some(ToPassOn {
            signal,
            reached_group: death == Some(Exit::Killed(signal)),
        })
    }
}

fn start() -> io::Result<State> {
    let (reader, input) = streams::pipe()?;
    let streams = [Some(reader), Some(streams::null()?), Some(streams::null()?)];
    let child = spawn::spawn(&spawn::shell(SCRIPT.as_ref()), &Vec::new(), streams)?;
    Ok(State::Waiting {
        pid: child.pid,
        _input: input,
    })
}
