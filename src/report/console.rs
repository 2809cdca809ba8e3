//! Our own words on stderr. Saying them never blocks, so a stalled reader cannot hold up a run.

use std::time::{Duration, Instant};

use crate::model::{Mode, Policy, words};
use crate::process::deliver;
use crate::sys::channel::STDERR;
use crate::sys::{Interest, Poller, is_past, terminal};

/// How often a wait shows that it is alive, where there is no terminal.
const HEARTBEAT: Duration = Duration::from_secs(30);
/// While this much lies unread, the log loses lines rather than grow.
const BACKLOG: usize = 64 * 1024;
const CLEAR_LINE: &str = "\r\x1b[K";

#[derive(Clone, Copy, PartialEq)]
pub enum Verbosity {
    Quiet,
    Normal,
    Verbose,
}

#[derive(Clone, Copy)]
pub enum Tone {
    Good = 32,
    Bad = 31,
    Warning = 33,
    Plain = 2,
}

pub struct Console {
    pub verbosity: Verbosity,
    pub(super) mode: Mode,
    terminal: bool,
    colour: bool,
    started: Instant,
    timeout: Option<Duration>,
    backlog: Vec<u8>,
    /// What a wait is waiting for.
    status: String,
    drawn: bool,
    next_tick: Option<Instant>,
}

impl Console {
    pub fn new(verbosity: Verbosity, started: Instant, policy: &Policy) -> Self {
        let terminal =
            STDERR.is_terminal() && std::env::var_os("TERM").is_none_or(|name| name != "dumb");
        let colour = terminal && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());

        Self {
            verbosity,
            terminal,
            colour,
            started,
            timeout: policy.limits.timeout,
            mode: policy.mode,
            backlog: Vec::new(),
            status: String::new(),
            drawn: false,
            next_tick: None,
        }
    }

    /// Says this whatever the verbosity.
    pub fn say(&mut self, tone: Tone, text: &str) {
        self.hide_status();
        let line = match self.colour {
            true => format!("\x1b[{}msmartdelay:\x1b[0m {text}\n", tone as u8),
            false => format!("smartdelay: {text}\n"),
        };
        self.write(&line);
    }

    pub fn log(&mut self, text: &str) {
        if self.verbosity != Verbosity::Quiet && self.backlog.len() < BACKLOG {
            self.say(Tone::Plain, text);
        }
    }

    /// Something went wrong that does not end the run.
    pub fn warn(&mut self, text: &str) {
        if self.backlog.len() < BACKLOG {
            self.say(Tone::Warning, &format!("warning: {text}"));
        }
    }

    /// A warning that `-q` may silence, since nothing has failed.
    pub fn advise(&mut self, text: &str) {
        if self.verbosity != Verbosity::Quiet {
            self.warn(text);
        }
    }

    /// Keeps `pending` in view: on a live line at a terminal, and elsewhere in the log when it changes.
    pub(super) fn show_status(&mut self, pending: String) {
        let changed = pending != self.status;
        self.status = pending;
        if self.verbosity == Verbosity::Quiet {
            return;
        }
        if changed || self.terminal && !self.drawn {
            self.refresh();
        }
    }

    /// Clears the live line, before others write to the terminal.
    pub fn hide_status(&mut self) {
        if self.terminal {
            self.next_tick = None;
        }
        if std::mem::take(&mut self.drawn) {
            self.write(CLEAR_LINE);
        }
    }

    fn refresh(&mut self) {
        let seconds = Duration::from_secs(self.started.elapsed().as_secs());
        let limit = self
            .timeout
            .map(|timeout| format!(" of {}", words::clock(timeout)))
            .unwrap_or_default();
        let text = format!(
            "waiting ({}{limit}): {}",
            words::clock(seconds),
            self.status
        );
        if !self.terminal {
            self.next_tick = Some(Instant::now() + HEARTBEAT);
            return self.log(&text);
        }
        self.next_tick = Some(self.started + seconds + Duration::from_secs(1));
        if let Some(width) = terminal::width().filter(|_| self.backlog.is_empty()) {
            // A line that wrapped could not be cleared, so leave room for an echoed ^C. Outside ASCII a
            // character may take two columns.
            let mut room = width as isize - 2;
            let fits = |c: &char| {
                room -= if c.is_ascii() { 1 } else { 2 };
                room > 0
            };
            let line: String = "smartdelay: "
                .chars()
                .chain(text.chars())
                .take_while(fits)
                .collect();
            // A line's worth of spaces wraps only if someone's output left the cursor in mid-line, and saves that.
            let spaces = if std::mem::replace(&mut self.drawn, true) {
                0
            } else {
                width
            };
            self.write(&format!("{:spaces$}{CLEAR_LINE}{line}", ""));
        }
    }

    pub fn next_timeout(&self) -> Option<Instant> {
        self.next_tick
    }

    pub fn interest(&self) -> Option<Interest> {
        (!self.backlog.is_empty()).then(|| STDERR.writable())
    }

    /// Does what has come due during a wait.
    pub fn tend(&mut self) {
        if is_past(self.next_tick) {
            self.refresh();
        }
        self.write("");
    }

    pub(super) fn write(&mut self, text: &str) {
        self.backlog.extend_from_slice(text.as_bytes());
        if !self.backlog.is_empty() {
            // With stderr closed or full there is no one to tell.
            let written = STDERR
                .try_write(&self.backlog)
                .unwrap_or(self.backlog.len());
            self.backlog.drain(..written);
        }
    }

    /// Writes what is left over, before we exit. In a `hurry` it does not wait for the deadline.
    pub fn flush(&mut self, hurry: bool, poller: &mut Poller) {
        self.hide_status();
        let deadline = self.timeout.map(|timeout| self.started + timeout);
        let until = if hurry {
            Some(Instant::now())
        } else {
            deadline
        };
        let _ = deliver(STDERR, &std::mem::take(&mut self.backlog), until, poller);
    }
}
