//! What every wait in a run must keep an eye on besides its own business: the deadline, signals,
//! `--while-pid` and the status line.

use std::io;
use std::os::fd::BorrowedFd;
use std::time::{Duration, Instant};

use crate::config::Config;
use crate::model::Mode;
use crate::report::Console;

use crate::sys::io::{STDERR, try_write, writable};
use crate::sys::{Events, Lifeline, Pid, PollFd, earliest, is_past, signals};

/// How long a reader still gets to take our output once the run has to end.
const LAST_CALL: Duration = Duration::from_millis(300);

pub struct Context {
    pub events: Events,
    pub console: Console,
    pub attempt_timeout: Option<Duration>,
    pub kill_after: Duration,
    pub started: Instant,
    pub deadline: Option<Instant>,
    /// When the current attempt began, and how long it may outlast a `--while-pid` process.
    patience: Option<(Instant, Duration)>,
    /// A worker's job may outlast the deadline.
    deadline_cuts: bool,
    lifelines: Vec<Lifeline>,
    bereft: Option<(Pid, Instant)>,
}

impl Context {
    pub fn new(config: &Config, started: Instant) -> io::Result<Self> {
        Ok(Self {
            events: Events::new()?,
            console: Console::new(config.verbosity, started, config.policy.limits.timeout),
            attempt_timeout: config
                .command
                .as_ref()
                .and_then(|command| command.process.timeout),
            kill_after: config.kill_after,
            started,
            deadline: config
                .policy
                .limits
                .timeout
                .map(|timeout| started + timeout),
            patience: None,
            deadline_cuts: config.policy.mode != Mode::Worker,
            lifelines: config
                .while_pids
                .iter()
                .map(|pid| Lifeline::new(Pid::from_raw(pid.0)))
                .collect(),
            bereft: None,
        })
    }

    /// As [`Events::wait`].
    pub fn wait(&mut self, fds: Vec<PollFd>, until: Option<Instant>) -> bool {
        let mut fds = fds;
        fds.extend(self.lifelines.iter().filter_map(Lifeline::interest));
        fds.extend(self.console.interest());
        let questions = self.lifelines.iter().map(Lifeline::next_question);
        let child_ended = self.events.wait(
            fds,
            earliest(questions.chain([until, self.console.next_tick()])),
        );
        self.console.tick();
        self.bereft();
        child_ended
    }

    /// The `--while-pid` process that has ended, and when we learned of it.
    pub fn bereft(&mut self) -> Option<(Pid, Instant)> {
        if let Some(pid) = self
            .lifelines
            .iter_mut()
            .find_map(|line| line.has_ended().then_some(line.pid))
        {
            self.bereft = Some((pid, Instant::now()));
            self.lifelines.clear();
        }
        self.bereft
    }

    /// Lets what begins now go on for `patience` once a `--while-pid` process has ended. `None` lets it finish.
    pub fn be_patient(&mut self, patience: Option<Duration>) {
        self.patience = patience.map(|patience| (Instant::now(), patience));
    }

    fn patience_ends(&self) -> Option<Instant> {
        self.bereft
            .zip(self.patience)
            .map(|((_, ended), (began, patience))| ended.max(began) + patience)
    }

    /// The reason of a check that we have just not let finish.
    pub fn why_cut(&self) -> &'static str {
        match signals::interrupt() {
            Some(_) => "interrupted",
            None if is_past(self.patience_ends()) => "cut short",
            None => "timed out",
        }
    }

    /// When work that has its `own` limit must stop. Any wait may bring this forward.
    pub fn cutoff(&self, own: Option<Instant>) -> Option<Instant> {
        earliest([
            own,
            self.deadline.filter(|_| self.deadline_cuts),
            self.patience_ends(),
        ])
    }

    /// Until when a command's output may wait for its reader.
    pub fn output_deadline(&self) -> Option<Instant> {
        let beyond = if self.deadline_cuts {
            Duration::ZERO
        } else {
            self.attempt_timeout?
        };
        Some(self.deadline? + beyond)
    }

    /// Writes what our messages have left over, before we exit. In a `hurry` it does not wait for the deadline.
    pub fn flush(&mut self, hurry: bool) {
        let backlog = self.console.take_backlog();
        let until = if hurry {
            Some(Instant::now())
        } else {
            self.deadline
        };
        let _ = Delivery::new(STDERR, until).send(&backlog, self);
    }
}

/// Writing to the caller's stdout or stderr, for as long as the deadline and signals allow.
pub struct Delivery<'a> {
    to: BorrowedFd<'a>,
    until: Option<Instant>,
    /// The first write is tried however late it is.
    begun: bool,
}

impl<'a> Delivery<'a> {
    /// The reader has `until` then, and a last call in any case.
    pub fn new(to: BorrowedFd<'a>, until: Option<Instant>) -> Self {
        Self {
            to,
            until: until.map(|until| until.max(Instant::now() + LAST_CALL)),
            begun: false,
        }
    }

    /// Fails with `TimedOut` if it has to leave some unsent.
    pub fn send(&mut self, mut bytes: &[u8], context: &mut Context) -> io::Result<()> {
        while !bytes.is_empty() {
            if signals::interrupt().is_some() {
                self.until = earliest([self.until, Some(Instant::now() + LAST_CALL)]);
            }
            if std::mem::replace(&mut self.begun, true) && is_past(self.until) {
                return Err(io::ErrorKind::TimedOut.into());
            }
            let written = try_write(self.to, bytes)?;
            if written == 0 {
                context.wait(vec![writable(&self.to)], self.until);
            }
            bytes = &bytes[written..];
        }
        Ok(())
    }
}
