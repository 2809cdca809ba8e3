//! Our own words on stderr. Saying them never blocks, so a stalled reader cannot hold up a run.

use std::time::{Duration, Instant};

use unicode_width::UnicodeWidthStr;

use super::status::{Status, cut};
use crate::model::{Mode, Policy, words};
use crate::output::{self, Producer};
use crate::sys::streams::{STDERR, Stream};
use crate::sys::{earliest, is_past, terminal, with_min_grace};

/// How often a wait shows that it is alive, where there is no terminal.
const HEARTBEAT: Duration = Duration::from_secs(30);
/// A delay is counted down if it is at least this long.
const LONG_DELAY: Duration = Duration::from_secs(2);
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
    status: Status,
    /// When the long delay that is being counted down ends.
    countdown: Option<Instant>,
    next_tick: Option<Instant>,
}

/// "smartdelay:", or "smartdelay[NAME]:".
pub fn prefix(name: Option<&str>) -> String {
    match name {
        Some(name) => format!("smartdelay[{}]:", words::escape(name)),
        None => "smartdelay:".into(),
    }
}

fn is_screen(stream: Stream) -> bool {
    stream.is_terminal() && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
}

pub fn wants_colour(stream: Stream) -> bool {
    is_screen(stream) && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

impl Console {
    pub fn new(verbosity: Verbosity, name: Option<&str>, started: Instant) -> Self {
        Self {
            verbosity,
            mode: Mode::Wait,
            prefix: prefix(name),
            screen: if is_screen(STDERR) {
                Screen::Terminal {
                    colour: wants_colour(STDERR),
                }
            } else {
                Screen::Log
            },
            started,
            timeout: None,
            status: Status::default(),
            countdown: None,
            next_tick: None,
        }
    }

    pub fn for_run(self, policy: &Policy) -> Self {
        Self {
            mode: policy.mode,
            timeout: policy.limits.timeout,
            ..self
        }
    }

    /// Stderr is no terminal any more.
    pub fn write_plainly(&mut self) {
        self.screen = Screen::Log;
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
        self.write(line.as_bytes());
    }

    pub fn log(&mut self, text: &str) {
        if self.verbosity != Verbosity::Quiet && has_room() {
            self.say(Tone::Plain, text);
        }
    }

    /// Something went wrong that does not end the run.
    pub fn warn(&mut self, text: &str) {
        if has_room() {
            self.say(Tone::Warning, &format!("warning: {text}"));
        }
    }

    /// A warning that `-q` may silence, since nothing has failed.
    pub fn advise(&mut self, text: &str) {
        if self.verbosity != Verbosity::Quiet {
            self.warn(text);
        }
    }

    /// Keeps `status` in view: on a live line at a terminal, and elsewhere in the log when it changes.
    pub(super) fn show_status(&mut self, status: Status) {
        let is_new = status.text != self.status.text;
        self.status = status;
        let is_missing = self.screen != Screen::Log && !output::stderr().has_live_line();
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
            if output::stderr().has_live_line() && before != self.countdown {
                self.refresh();
            }
        }
        self.countdown.is_some() && self.screen != Screen::Log
    }

    /// Call this before a command writes to stderr by itself.
    pub fn make_way(&mut self) {
        self.hide_status();
        output::stderr().settle();
    }

    fn hide_status(&mut self) {
        if self.screen != Screen::Log {
            self.next_tick = None;
            output::stderr().erase_live_line();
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
        let Some(width) = terminal::width().filter(|_| has_room()) else {
            return;
        };
        let columns = width.saturating_sub(SPARE_COLUMNS);
        let line = head.to_owned() + &self.status.fit(columns.saturating_sub(head.width()));
        output::stderr().show_live_line(&cut(&line, columns), width);
    }

    pub fn next_timeout(&self) -> Option<Instant> {
        self.next_tick
    }

    /// Does what has come due. Call it after every sleep.
    pub fn tend(&mut self) {
        if is_past(self.next_tick) {
            self.refresh();
        }
    }

    /// With stderr closed or full there is no one to tell of a failure.
    fn write(&mut self, bytes: &[u8]) {
        self.hide_status();
        output::stderr().send(Producer::Smartdelay, bytes);
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        Some(self.started + self.timeout?)
    }

    /// Writes a table. With `--name` its lines need the prefix too.
    pub(super) fn show_table(&mut self, table: &str) {
        if self.prefix == prefix(None) {
            return self.write(table.as_bytes());
        }
        table.lines().for_each(|line| self.say(Tone::Plain, line));
    }

    /// Call this before we exit. A slow reader has until the `deadline` to take what is left, and
    /// then gets the rest from a process that stays behind.
    pub fn flush(&mut self, deadline: Option<Instant>) {
        self.end_status();
        if !output::stderr().flush(with_min_grace(deadline)) {
            let _ = output::stderr().leave_to_relay();
        }
    }
}

/// While too much lies unread, the log loses lines rather than grow.
fn has_room() -> bool {
    output::stderr().has_room(Producer::Smartdelay)
}
