//! Gives every attempt the same input, yet takes from a pipe only what some attempt has read.
//!
//! The command reads from a pipe of ours that holds one page. We lend it a copy of what waits on stdin, and
//! consume that only once the page has been drained. This is slow, so after [`READ_AHEAD_FROM`] bytes we
//! take it that the command wants all of its input.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::ops::Range;
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use nix::unistd::{Whence, lseek};

use super::StdinMode;
use super::spool::Spool;
use crate::sys::PollFd;
use crate::sys::io::{self, CHUNK, Kind, STDIN};

const READ_AHEAD_FROM: u64 = 64 * 1024;
const PAGE: usize = 4096;
const WIDE_PIPE: usize = 4 * CHUNK;
/// How often to ask whether a pipe has been drained, where no event tells.
const ASK_EVERY: Duration = Duration::from_millis(5);

pub(super) enum Input {
    Inherit,
    Null,
    Rewind(nix::libc::off_t),
    Replay(Replay),
}

impl Input {
    pub(super) fn new(mode: Option<StdinMode>) -> Self {
        let replay = |ahead| {
            Self::Replay(Replay {
                ahead,
                buffer: vec![0; CHUNK],
                ..Replay::default()
            })
        };
        match (mode, io::kind(STDIN)) {
            (None, _) => Self::Null,
            (Some(StdinMode::Inherit), _) => Self::Inherit,
            (_, Kind::File { .. } | Kind::Disk) => {
                lseek(STDIN, 0, Whence::SeekCur).map_or(Self::Inherit, Self::Rewind)
            }
            (Some(StdinMode::Replay), _) => replay(true),
            (Some(StdinMode::Auto), Kind::Pipe | Kind::Socket) if io::CAN_PEEK => replay(false),
            (Some(StdinMode::Auto), _) => Self::Inherit,
        }
    }

    /// The next attempt's stdin. `None` is ours.
    pub(super) fn begin(&mut self) -> Result<Option<OwnedFd>> {
        match self {
            Self::Inherit => Ok(None),
            Self::Null => super::null().map(Some),
            Self::Rewind(start) => lseek(STDIN, *start, Whence::SeekSet)
                .map(|_| None)
                .context("cannot rewind stdin"),
            Self::Replay(replay) => replay
                .begin()
                .map(Some)
                .context("cannot make a pipe for stdin"),
        }
    }

    pub(super) fn interest(&self) -> Option<PollFd<'_>> {
        let Self::Replay(Replay {
            feed: Some(feed), ..
        }) = self
        else {
            return None;
        };
        match feed.awaits {
            Await::Command => Some(io::writable(&feed.pipe)),
            Await::Producer => Some(io::readable(&STDIN)),
            Await::Drain | Await::Nothing => None,
        }
    }

    pub(super) fn next_timeout(&self) -> Option<Instant> {
        let Self::Replay(Replay {
            feed: Some(feed), ..
        }) = self
        else {
            return None;
        };
        (feed.awaits == Await::Drain).then(|| Instant::now() + ASK_EVERY)
    }

    pub(super) fn pump(&mut self) -> Result<()> {
        let Self::Replay(replay) = self else {
            return Ok(());
        };
        let Some(mut feed) = replay.feed.take_if(|feed| feed.awaits != Await::Nothing) else {
            return Ok(());
        };
        let next = replay.pump(&mut feed).context("cannot replay stdin");
        if !matches!(next, Ok(None)) {
            // After a failure the pipe stays open, or the command would take what it has for the whole.
            feed.awaits = next
                .as_ref()
                .map_or(Await::Nothing, |next| next.unwrap_or(Await::Nothing));
            replay.feed = Some(feed);
        }
        next.map(drop)
    }

    pub(super) fn end(&mut self) -> Result<()> {
        let Self::Replay(replay) = self else {
            return Ok(());
        };
        replay
            .feed
            .take()
            .map_or(Ok(()), |mut feed| replay.settle(&mut feed))
            .context("cannot replay stdin")
    }
}

#[derive(Default)]
pub(super) struct Replay {
    /// All that we have taken from stdin.
    taken: Spool,
    ended: bool,
    ahead: bool,
    buffer: Vec<u8>,
    feed: Option<Feed>,
}

/// One attempt's place in the input.
struct Feed {
    pipe: File,
    /// How much of `taken` it has had, or has pending.
    offset: u64,
    /// What of the buffer is still to be written.
    pending: Range<usize>,
    /// The bytes in the pipe that are still on stdin too.
    lent: usize,
    awaits: Await,
}

#[derive(Clone, Copy, PartialEq)]
enum Await {
    Command,
    /// The pipe has room, but the command has not read all that is in it.
    Drain,
    Producer,
    Nothing,
}

impl Replay {
    fn begin(&mut self) -> Result<OwnedFd> {
        let (reader, pipe) = io::pipe()?;
        io::set_nonblocking(&pipe)?;
        if self.ahead {
            let _ = io::resize_pipe(&pipe, WIDE_PIPE);
        } else {
            io::resize_pipe(&pipe, PAGE)?;
        }
        self.feed = Some(Feed {
            pipe,
            offset: 0,
            pending: 0..0,
            lent: 0,
            awaits: Await::Command,
        });
        Ok(reader.into())
    }

    /// Moves the input on by a step, and says what the next step waits for. `None` closes the pipe.
    fn pump(&mut self, feed: &mut Feed) -> Result<Option<Await>> {
        if !self.ahead {
            if !io::is_ready(io::writable(&feed.pipe)) {
                return Ok(Some(Await::Command));
            }
            // A pipe of one page is writable only when it is empty, but the command may have widened it.
            if io::unread(&feed.pipe)? > 0 && !io::is_deserted(io::writable(&feed.pipe)) {
                return Ok(Some(Await::Drain));
            }
            self.settle(feed)?;
            if self.taken.len() >= READ_AHEAD_FROM {
                self.ahead = true;
                let _ = io::resize_pipe(&feed.pipe, WIDE_PIPE);
            }
        }
        if feed.pending.is_empty() {
            if io::is_deserted(io::writable(&feed.pipe))
                || self.ended && feed.offset == self.taken.len()
            {
                return Ok(None);
            }
            if !self.fill(feed)? {
                return Ok(Some(Await::Producer));
            }
        }
        match io::unless_blocked((&feed.pipe).write(&self.buffer[feed.pending.clone()])) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => return Ok(None),
            written => feed.pending.start += written?.unwrap_or(0),
        }
        Ok(Some(Await::Command))
    }

    /// Finds the next bytes for the command, or the end of them. False if the producer has nothing yet.
    fn fill(&mut self, feed: &mut Feed) -> Result<bool> {
        let length = if feed.offset < self.taken.len() {
            self.taken.read(feed.offset, &mut self.buffer)?
        } else if self.ahead {
            let Some(length) = io::try_read(STDIN, &mut self.buffer)? else {
                return Ok(false);
            };
            self.taken.append(&self.buffer[..length])?;
            self.ended = length == 0;
            length
        } else {
            match io::peek(STDIN, &feed.pipe, &mut self.buffer[..PAGE]) {
                Ok(None) => return Ok(false),
                // The command has just closed its end, which the next step will see.
                Err(error) if error.kind() == ErrorKind::BrokenPipe => {}
                lent => {
                    feed.lent = lent?.unwrap_or(0);
                    self.ended = feed.lent == 0;
                }
            }
            0
        };
        feed.pending = 0..length;
        feed.offset += length as u64;
        Ok(true)
    }

    /// Takes from stdin as much as the command has read of what we lent it.
    fn settle(&mut self, feed: &mut Feed) -> Result<()> {
        if feed.lent > 0 {
            let mut owed = std::mem::take(&mut feed.lent).saturating_sub(io::unread(&feed.pipe)?);
            // If the bytes are gone, another reader of our stdin took them, and we must not wait.
            while owed > 0
                && let Some(length @ 1..) = io::try_read(STDIN, &mut self.buffer[..owed])?
            {
                self.taken.append(&self.buffer[..length])?;
                owed -= length;
            }
            feed.offset = self.taken.len();
        }
        Ok(())
    }
}
