//! One run's stdout and stderr, where they pass through us to be searched, held or timed.

use std::fs::File;
use std::io::ErrorKind;
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use anyhow::{Context, Result};

use super::matcher::{Matcher, Seen};
use super::pump::{LineSender, Pump, Sink};
use super::spool::Spool;
use crate::output::{Sender, Writer};
use crate::sys::streams::{self, CHUNK};
use crate::sys::threads::{Background, lock};
use crate::sys::{Cancellation, relay, wake};
use crate::text::Lines;

/// Once the command has ended, this much is read without waiting for a slow reader. Otherwise a
/// `tee` behind its stdout could not finish, and would be taken for a daemon.
const AFTER_THE_END: usize = 8 * CHUNK;

pub(super) type SharedMatcher = Arc<Mutex<Matcher>>;

/// What becomes of a stream's bytes.
pub(super) enum Route {
    /// They are passed on as they come.
    Live(LineSender),
    Held(Spool),
    /// There was no room to hold them. Reading goes on, so that the command can clean up.
    Dropped,
}

/// How one stream is to be captured.
pub(super) struct StreamPlan {
    pub route: Route,
    /// Takes what a daemon of the command writes once that has ended.
    pub later: Option<&'static Writer>,
}

struct CommandSink {
    route: Route,
    matcher: Option<SharedMatcher>,
    lines: Lines,
    failure: Arc<Mutex<Option<anyhow::Error>>>,
}

impl Sink for CommandSink {
    fn take(&mut self, bytes: &[u8], is_pipe_empty: bool) -> ControlFlow<()> {
        if let Some(matcher) = &self.matcher {
            self.lines.feed(bytes, |block| lock(matcher).scan(block));
        }
        match &mut self.route {
            // The command now gets the SIGPIPE that it would have got without us.
            Route::Live(to) if to.sender.writer.failure_kind() == Some(ErrorKind::BrokenPipe) => {
                return ControlFlow::Break(());
            }
            Route::Live(to) => {
                to.send(bytes);
                // It may be a prompt, or a progress bar.
                if is_pipe_empty {
                    to.send_open_line();
                }
            }
            Route::Held(spool) => {
                if let Err(error) = spool.append(bytes) {
                    *lock(&self.failure) = Some(error.context("cannot hold the command's output"));
                    self.route = Route::Dropped;
                    wake();
                }
            }
            Route::Dropped => {}
        }
        ControlFlow::Continue(())
    }

    fn end(&mut self) {
        if let Route::Live(to) = &mut self.route {
            to.send_open_line();
        }
    }
}

struct CapturedStream {
    /// 0 for stdout, 1 for stderr.
    index: usize,
    pump: Pump<CommandSink>,
    sender: Option<Sender>,
    later: Option<&'static Writer>,
}

/// A pipe that something of the command still holds, after that has ended.
pub(super) struct DaemonPipe {
    pipe: Arc<File>,
    later: Option<&'static Writer>,
}

impl DaemonPipe {
    /// Call this once the command's own output has been delivered, which the daemon's would overtake.
    pub(super) fn leave_to_relay(self) -> Result<()> {
        relay(&[], Some(&self.pipe), self.later.map(Writer::stream))
            .context("cannot leave a reader for the command's daemon")
    }
}

pub(super) struct Capture {
    streams: Vec<CapturedStream>,
    cancellation: Cancellation,
    matcher: Option<SharedMatcher>,
    failure: Arc<Mutex<Option<anyhow::Error>>>,
    /// What was held of stdout and of stderr, once their pumps have ended.
    pub held: [Option<Spool>; 2],
    pub daemon_pipes: Vec<DaemonPipe>,
    /// The search of the last lines, which can begin only when it is known how the command ended.
    last_search: Option<Background<Seen>>,
}

impl Capture {
    pub(super) fn new(matcher: Option<SharedMatcher>) -> Result<Self> {
        Ok(Self {
            streams: Vec::new(),
            cancellation: Cancellation::new().context("cannot make a pipe")?,
            matcher,
            failure: Arc::default(),
            held: [None, None],
            daemon_pipes: Vec::new(),
            last_search: None,
        })
    }

    /// Captures stdout (0) or stderr (1), and gives the command's end of the pipe.
    pub(super) fn add(&mut self, index: usize, plan: StreamPlan) -> Result<File> {
        let (reader, writer) = streams::pipe_from_child().context("cannot make a pipe")?;
        let sender = match &plan.route {
            Route::Live(to) => Some(to.sender.clone()),
            Route::Held(_) | Route::Dropped => None,
        };
        let sink = CommandSink {
            route: plan.route,
            matcher: self.matcher.clone(),
            lines: Lines::default(),
            failure: self.failure.clone(),
        };
        self.streams.push(CapturedStream {
            index,
            pump: Pump::start(reader, sink, &self.cancellation)?,
            sender,
            later: plan.later,
        });
        Ok(writer)
    }

    /// When the command last wrote, or was last kept from writing by a search or by its reader.
    pub(super) fn last_active(&self) -> Option<Instant> {
        let streams = self.streams.iter();
        let active = streams.map(|stream| stream.pump.idle_since().unwrap_or_else(Instant::now));
        active.max()
    }

    /// A failure of ours, for which the command has to be stopped.
    pub(super) fn take_failure(&self) -> Option<anyhow::Error> {
        lock(&self.failure).take()
    }

    pub(super) fn command_has_ended(&self) {
        self.senders()
            .for_each(|sender| sender.let_through(AFTER_THE_END));
    }

    /// Whether nothing holds the pipes any more, and all that was in them has been read.
    pub(super) fn has_ended(&mut self) -> bool {
        let mut streams = self.streams.iter_mut();
        streams.all(|stream| stream.pump.has_ended())
    }

    /// Reads no more than what is in the pipes by now.
    pub(super) fn stop_reading(&self) {
        self.command_has_ended();
        self.cancellation.cancel();
    }

    /// Gives up on what has not been searched by now.
    pub(super) fn abandon(&self) {
        self.senders().for_each(Sender::withdraw);
    }

    fn senders(&self) -> impl Iterator<Item = &Sender> {
        self.streams.iter().flat_map(|stream| &stream.sender)
    }

    /// After [`Self::stop_reading`]: what the output held, once all of it has been searched. If the
    /// command `finished` by itself, its last line is whole even with no line end.
    pub(super) fn take_seen(&mut self, finished: bool) -> Result<Option<Seen>> {
        if let Some(search) = &self.last_search {
            return Ok(search.take());
        }
        if !self.has_ended() {
            return Ok(None);
        }
        let last_lines = self.collect();
        let Some(matcher) = self.matcher.take() else {
            return Ok(Some(Seen::default()));
        };
        self.last_search = Some(Background::start(move || {
            let mut matcher = lock(&matcher);
            for mut lines in last_lines {
                if finished {
                    lines.finish(|block| matcher.scan(block));
                } else {
                    lines.peek(|block| matcher.scan(block));
                }
            }
            matcher.take()
        })?);
        Ok(None)
    }

    /// Takes over what the pumps have left, and gives each stream's last line.
    fn collect(&mut self) -> Vec<Lines> {
        let mut last_lines = Vec::new();
        for stream in self.streams.drain(..) {
            let Some(pumped) = stream.pump.into_result() else {
                continue;
            };
            let later = stream.later;
            let daemon = pumped.open_pipe.map(|pipe| DaemonPipe { pipe, later });
            self.daemon_pipes.extend(daemon);
            if let Route::Held(spool) = pumped.sink.route {
                self.held[stream.index] = Some(spool);
            }
            last_lines.push(pumped.sink.lines);
        }
        last_lines
    }
}
