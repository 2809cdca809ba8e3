//! Our own words on stderr. Saying them never blocks, so a stalled reader cannot hold up a run.

use std::time::{Duration, Instant};

use unicode_width::UnicodeWidthStr;

use super::status::{Status, cut};
use crate::model::{Mode, Policy, words};
use crate::process::{deliver, deliver_or_leave};
use crate::sys::channel::STDERR;
use crate::sys::{Interest, Poller, earliest, is_past, terminal};

/// How often a wait shows that it is alive, where there is no terminal.
const HEARTBEAT: Duration = Duration::from_secs(30);
/// A delay is counted down if it is at least this long.
const LONG_DELAY: Duration = Duration::from_secs(2);
/// While this much lies unread, the log loses lines rather than grow.
const BACKLOG: usize = 64 * 1024;
const CLEAR_LINE: &str = "\r\x1b[K";
/// A live line that wrapped could not be cleared, so it leaves room for an echoed ^C.
const SPARE_COLUMNS: usize = 3;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Verbosity {
    Quiet,
    Normal,
    Verbose,
    /// `-vv`
    Evidence,
}

/// The number is the terminal's code for the colour.
#[derive(Clone, Copy)]
pub enum Tone {
    Good = 32,
    Bad = 31,
    Warning = 33,
    Plain = 2,
}

/// What stderr is.
#[derive(Clone, Copy, PartialEq)]
enum Screen {
    Log,
    Terminal { colour: bool },
}

pub struct Console {
    pub verbosity: Verbosity,
    pub(super) mode: Mode,
    /// What each line begins with.
    prefix: String,
    screen: Screen,
    started: Instant,
    timeout: Option<Duration>,
    backlog: Vec<u8>,
    status: Status,
    /// When the long delay that is being counted down ends.
    countdown: Option<Instant>,
    /// The live line is on the terminal.
    is_drawn: bool,
    next_tick: Option<Instant>,
}

/// "smartdelay:", or "smartdelay[NAME]:".
pub fn prefix(name: Option<&str>) -> String {
    match name {
        Some(name) => format!("smartdelay[{}]:", words::escape(name)),
        None => "smartdelay:".into(),
    }
}

impl Console {
    pub fn new(
        verbosity: Verbosity,
        name: Option<&str>,
        started: Instant,
        policy: &Policy,
    ) -> Self {
        let is_terminal =
            STDERR.is_terminal() && std::env::var_os("TERM").is_none_or(|name| name != "dumb");
        let colour = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        Self {
            verbosity,
            mode: policy.mode,
            prefix: prefix(name),
            screen: if is_terminal {
                Screen::Terminal { colour }
            } else {
                Screen::Log
            },
            started,
            timeout: policy.limits.timeout,
            backlog: Vec::new(),
            status: Status::default(),
            countdown: None,
            is_drawn: false,
            next_tick: None,
        }
    }

    /// Says this whatever the verbosity.
    pub fn say(&mut self, tone: Tone, text: &str) {
        let prefix = &self.prefix;
        let line = match self.screen {
            Screen::Terminal { colour: true } => {
                format!("\x1b[{}m{prefix}\x1b[0m {text}\n", tone as u8)
            }
            _ => format!("{prefix} {text}\n"),
        };
        self.pass_on(line.as_bytes());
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

    /// Writes `bytes` as they are, in place of the live line.
    pub fn pass_on(&mut self, bytes: &[u8]) {
        self.hide_status();
        self.write(bytes);
    }

    pub fn has_backlog(&self) -> bool {
        !self.backlog.is_empty()
    }

    /// Keeps `status` in view: on a live line at a terminal, and elsewhere in the log when it changes.
    pub(super) fn show_status(&mut self, status: Status) {
        let is_new = status.text != self.status.text;
        self.status = status;
        let is_missing = self.screen != Screen::Log && !self.is_drawn;
        if self.verbosity != Verbosity::Quiet && (is_new || is_missing) {
            self.refresh();
        }
    }

    /// Takes note of when the next attempt is due, counted from the start of the run. Tells whether
    /// the live line counts down to it.
    pub(super) fn count_down_to(&mut self, next_attempt: Option<Duration>) -> bool {
        let due = next_attempt.map(|time| self.started + time);
        if due != self.countdown {
            let is_long =
                |due: &Instant| due.saturating_duration_since(Instant::now()) >= LONG_DELAY;
            let before = std::mem::replace(&mut self.countdown, due.filter(is_long));
            if self.is_drawn && before != self.countdown {
                self.refresh();
            }
        }
        self.countdown.is_some() && self.screen != Screen::Log
    }

    /// Clears the live line, before others write to the terminal.
    pub fn hide_status(&mut self) {
        if self.screen != Screen::Log {
            self.next_tick = None;
        }
        if std::mem::take(&mut self.is_drawn) {
            self.write(CLEAR_LINE.as_bytes());
        }
    }

    /// The wait is over.
    pub fn end_status(&mut self) {
        self.hide_status();
        self.next_tick = None;
    }

    fn refresh(&mut self) {
        let now = Instant::now();
        let seconds = Duration::from_secs((now - self.started).as_secs());
        let mut clocks = words::clock(seconds);
        if let Some(timeout) = self.timeout {
            clocks += &format!(" of {}", words::clock(timeout));
        }
        if self.screen == Screen::Log {
            self.next_tick = Some(now + HEARTBEAT);
            return self.log(&format!("waiting ({clocks}): {}", self.status.text));
        }
        let due = self.countdown.filter(|&due| due > now);
        if let Some(due) = due {
            let left = Duration::from_secs_f64((due - now).as_secs_f64().ceil());
            clocks += &format!(", next in {}", words::clock(left));
        }
        self.next_tick = earliest([Some(self.started + seconds + Duration::from_secs(1)), due]);
        self.draw(&format!("{} waiting ({clocks}): ", self.prefix));
    }

    fn draw(&mut self, head: &str) {
        let Some(width) = terminal::width().filter(|_| self.backlog.is_empty()) else {
            return;
        };
        let columns = width.saturating_sub(SPARE_COLUMNS);
        let line = head.to_owned() + &self.status.fit(columns.saturating_sub(head.width()));
        // Someone's output may have left the cursor in mid-line. Only then does a line's worth of
        // spaces wrap, and so keep the live line from erasing it.
        let spaces = if self.is_drawn { 0 } else { width };
        self.is_drawn = true;
        self.write(format!("{:spaces$}{CLEAR_LINE}{}", "", cut(&line, columns)).as_bytes());
    }

    pub fn next_timeout(&self) -> Option<Instant> {
        self.next_tick
    }

    pub fn interest(&self) -> Option<Interest> {
        self.has_backlog().then(|| STDERR.writable())
    }

    /// Does what has come due. Call it after every wait.
    pub fn tend(&mut self) {
        if is_past(self.next_tick) {
            self.refresh();
        }
        self.write(&[]);
    }

    fn write(&mut self, bytes: &[u8]) {
        self.backlog.extend_from_slice(bytes);
        if self.has_backlog() {
            // With stderr closed or full there is no one to tell.
            let written = STDERR
                .try_write(&self.backlog)
                .unwrap_or(self.backlog.len());
            self.backlog.drain(..written);
        }
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        Some(self.started + self.timeout?)
    }

    /// Writes a table. With `--name` its lines need the prefix too.
    pub(super) fn show_table(&mut self, table: &str) {
        if self.prefix == prefix(None) {
            return self.pass_on(table.as_bytes());
        }
        table.lines().for_each(|line| self.say(Tone::Plain, line));
    }

    /// As [`Self::flush`], but a reader that has paused neither keeps us nor loses anything.
    pub(super) fn flush_without_waiting(&mut self, poller: &mut Poller) {
        self.end_status();
        let _ = deliver_or_leave(STDERR, &std::mem::take(&mut self.backlog), poller);
    }

    /// Writes what is left over, before we exit. A slow reader has until the deadline.
    pub fn flush(&mut self, poller: &mut Poller) {
        self.flush_by(self.deadline(), poller);
    }

    /// As [`Self::flush`], but a slow reader gets only a last call.
    pub fn flush_in_a_hurry(&mut self, poller: &mut Poller) {
        self.flush_by(Some(Instant::now()), poller);
    }

    fn flush_by(&mut self, until: Option<Instant>, poller: &mut Poller) {
        self.end_status();
        let _ = deliver(STDERR, &std::mem::take(&mut self.backlog), until, poller);
    }
}
