//! Replays a pipe to every run, yet takes from it only what some run has read.
//!
//! The command reads from a pipe of ours, which a thread feeds. That copies one page of what waits
//! on stdin, and consumes it only once it has been read. This is slow, so after [`READ_AHEAD_FROM`]
//! bytes we take it that the command wants all of its input.

use std::fs::File;
use std::io::ErrorKind;
use std::ops::ControlFlow::{self, Break, Continue};
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::spool::Spool;
use crate::model::Pid;
use crate::sys::streams::{self, CHUNK, STDIN, Stream, Waited};
use crate::sys::threads::{Background, lock};
use crate::sys::{Cancellation, StdinGuard};

const READ_AHEAD_FROM: u64 = 64 * 1024;
const PAGE: usize = 4096;
const WIDE_PIPE: usize = 4 * CHUNK;
/// How often to ask whether the command has emptied its pipe, where no event tells: at first soon,
/// and then more rarely, since it may never read at all.
const ASK_EVERY: Range<Duration> = Duration::from_millis(1)..Duration::from_millis(50);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Intake {
    Peek,
    ReadAhead,
}

/// All that we have taken from stdin.
struct Recording {
    bytes: Spool,
    has_ended: bool,
    intake: Intake,
}

/// Our end of the command's stdin. Dropping it ends that input.
type WritingEnd = (File, Option<StdinGuard>);

pub(super) struct Replay {
    recording: Arc<Mutex<Recording>>,
    feeding: Option<(Background<Result<(), Failure>>, Cancellation)>,
    /// After a failure the pipe stays open, or the command would take a part for the whole.
    kept_open: Option<WritingEnd>,
}

struct Failure(anyhow::Error, WritingEnd);

impl Replay {
    pub(super) fn new(intake: Intake) -> Self {
        let recording = Recording {
            bytes: Spool::default(),
            has_ended: false,
            intake,
        };
        Self {
            recording: Arc::new(Mutex::new(recording)),
            feeding: None,
            kept_open: None,
        }
    }

    /// The command's end of its stdin, and a child of ours that serves it.
    pub(super) fn begin(&mut self) -> Result<(File, Option<Pid>)> {
        let (reader, pipe) = streams::pipe_to_child()?;
        let guard = StdinGuard::of(&pipe);
        let helper = guard.as_ref().map(|guard| guard.0);
        let cancellation = Cancellation::new()?;
        let (recording, cancelled) = (self.recording.clone(), cancellation.clone());
        let thread = Background::start(move || {
            let mut feeder = Feeder {
                recording: &mut lock(&recording),
                pipe: &pipe,
                cancellation: &cancelled,
                offset: 0,
                buffer: vec![0; CHUNK],
            };
            let fed = feeder.feed();
            fed.map_err(|error| Failure(error, (pipe, guard)))
        })?;
        self.feeding = Some((thread, cancellation));
        Ok((reader, helper))
    }

    pub(super) fn tend(&mut self) -> Result<()> {
        let Some(fed) = self.feeding.as_ref().and_then(|(thread, _)| thread.take()) else {
            return Ok(());
        };
        self.feeding = None;
        fed.map_err(|Failure(error, pipe)| {
            self.kept_open = Some(pipe);
            error
        })
    }

    pub(super) fn end(&mut self) {
        self.kept_open = None;
        if let Some((_, cancellation)) = &self.feeding {
            cancellation.cancel();
        }
    }

    pub(super) fn is_feeding(&self) -> bool {
        self.feeding.is_some()
    }
}

/// Feeds one run. Its steps give `Break` when that wants no more, or there is no more.
struct Feeder<'a> {
    recording: &'a mut Recording,
    pipe: &'a File,
    cancellation: &'a Cancellation,
    /// How much of the recording the run has had.
    offset: u64,
    buffer: Vec<u8>,
}

impl Feeder<'_> {
    fn feed(&mut self) -> Result<()> {
        self.set_intake(self.recording.intake);
        loop {
            let flow = if self.offset < self.recording.bytes.len() {
                self.replay()?
            } else if self.recording.has_ended {
                Break(())
            } else if self.recording.intake == Intake::Peek {
                self.peek()?
            } else if STDIN.wait_readable(self.cancellation, None) == Waited::Ready {
                self.record(CHUNK)?;
                Continue(())
            } else {
                Break(())
            };
            if flow.is_break() {
                return Ok(());
            }
        }
    }

    fn set_intake(&mut self, intake: Intake) {
        self.recording.intake = intake;
        // A pipe of one page becomes writable just when the command has emptied it.
        Stream::of(self.pipe).resize(match intake {
            Intake::Peek => PAGE,
            Intake::ReadAhead => WIDE_PIPE,
        });
    }

    fn replay(&mut self) -> Result<ControlFlow<()>> {
        let length = self.recording.bytes.read(self.offset, &mut self.buffer)?;
        self.offset += length as u64;
        let bytes = &self.buffer[..length];
        match Stream::of(self.pipe).write_all(bytes, Some(self.cancellation)) {
            Ok(Waited::Ready) => Ok(Continue(())),
            Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
            Ok(_) | Err(_) => Ok(Break(())),
        }
    }

    /// Takes up to `most` bytes from stdin, which is readable. Gives how many there were.
    fn record(&mut self, most: usize) -> Result<usize> {
        let length = STDIN.read(&mut self.buffer[..most])?;
        self.recording.has_ended = length == Some(0);
        let length = length.unwrap_or(0);
        self.recording.bytes.append(&self.buffer[..length])?;
        Ok(length)
    }

    /// Shows the command a page of stdin, and then takes as much as it has read of that.
    fn peek(&mut self) -> Result<ControlFlow<()>> {
        if self.await_empty_pipe()?.is_break()
            || STDIN.wait_readable(self.cancellation, None) == Waited::Cancelled
        {
            return Ok(Break(()));
        }
        let shown = match STDIN.peek(self.pipe, &mut self.buffer[..PAGE]) {
            Ok(None) => return Ok(Continue(())),
            Ok(Some(shown)) => shown,
            Err(error) if error.kind() == ErrorKind::BrokenPipe => return Ok(Break(())),
            // If it is stdin that has failed, and not the peeking, then reading will say so.
            Err(_) => {
                self.set_intake(Intake::ReadAhead);
                return Ok(Continue(()));
            }
        };
        self.recording.has_ended = shown == 0;
        let flow = self.await_empty_pipe()?;
        let mut owed = shown.saturating_sub(Stream::of(self.pipe).unread()?);
        // If the bytes are gone, another reader of our stdin took them, and we must not wait.
        while owed > 0
            && STDIN.is_readable()
            && let length @ 1.. = self.record(owed)?
        {
            owed -= length;
        }
        self.offset = self.recording.bytes.len();
        if self.offset >= READ_AHEAD_FROM {
            self.set_intake(Intake::ReadAhead);
        }
        Ok(flow)
    }

    /// Waits until the command has read all that is in its pipe.
    ///
    /// That the pipe is writable does not tell: the command may have widened it, and some
    /// sandboxes never narrowed it. Showing more then would give the command the same bytes again.
    fn await_empty_pipe(&self) -> Result<ControlFlow<()>> {
        let (pipe, since) = (Stream::of(self.pipe), Instant::now());
        while pipe.wait_writable(Some(self.cancellation)) == Waited::Ready
            && !pipe.is_closed_by_peer()
        {
            if pipe.unread()? == 0 {
                return Ok(Continue(()));
            }
            let pause = (since.elapsed() / 8).clamp(ASK_EVERY.start, ASK_EVERY.end);
            self.cancellation.sleep(pause);
        }
        Ok(Break(()))
    }
}
