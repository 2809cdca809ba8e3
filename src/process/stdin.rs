//! Gives every run of the command the same input, yet takes from a pipe only what some run has read.
//!
//! The command reads from a pipe of ours. We lend it a copy of one page of what waits on stdin, and
//! consume that only once it has been read. This is slow, so after [`READ_AHEAD_FROM`] bytes we take
//! it that the command wants all of its input.

use std::fs::File;
use std::io::{ErrorKind, Seek, SeekFrom, Write};
use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::spool::Spool;
use crate::model::Pid;
use crate::sys::channel::{self, CHUNK, Channel, Kind, STDIN};
use crate::sys::{Interest, StdinGuard};

const READ_AHEAD_FROM: u64 = 64 * 1024;
const PAGE: usize = 4096;
const WIDE_PIPE: usize = 4 * CHUNK;
/// How often to ask whether the command has emptied its pipe, where no event tells: at first soon,
/// and then more rarely, since it may never read at all.
const ASK_EVERY: Range<Duration> = Duration::from_millis(1)..Duration::from_millis(50);

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum StdinMode {
    Auto,
    Replay,
    Inherit,
}

pub(super) enum Input {
    Inherit,
    /// A pipe that we cannot peek into is inherited, and has served so many runs.
    Unrepeatable {
        runs: u64,
    },
    Null,
    /// A file, and where it stood at the start.
    Rewind(File, u64),
    Replay(Replay),
}

impl Input {
    pub(super) fn new(mode: Option<StdinMode>) -> Self {
        match (mode, STDIN.kind()) {
            (None, _) => Self::Null,
            (Some(StdinMode::Inherit), _) => Self::Inherit,
            (_, Kind::File { .. } | Kind::Disk) => Self::rewinding().unwrap_or(Self::Inherit),
            (Some(StdinMode::Replay), _) => Self::Replay(Replay::new(Pace::ReadAhead)),
            (_, Kind::Other) => Self::Inherit,
            _ if STDIN.can_peek() => Self::Replay(Replay::new(Pace::Lend)),
            _ => Self::Unrepeatable { runs: 0 },
        }
    }

    fn rewinding() -> Result<Self> {
        let mut file = STDIN.duplicate()?;
        let start = file.stream_position()?;
        Ok(Self::Rewind(file, start))
    }

    /// The next run's stdin. `None` is ours.
    pub(super) fn begin(&mut self) -> Result<Option<File>> {
        match self {
            Self::Inherit => {}
            Self::Unrepeatable { runs } => *runs += 1,
            Self::Null => {
                return Ok(Some(
                    channel::null().context("cannot open the null device")?,
                ));
            }
            Self::Rewind(file, start) => drop(
                file.seek(SeekFrom::Start(*start))
                    .context("cannot rewind stdin")?,
            ),
            Self::Replay(replay) => {
                return Ok(Some(
                    replay.begin().context("cannot make a pipe for stdin")?,
                ));
            }
        }
        Ok(None)
    }

    /// True once at most: a second run has begun, and lacks what the first one read.
    pub(super) fn take_lost(&mut self) -> bool {
        let is_lost = matches!(self, Self::Unrepeatable { runs: 2.. });
        if is_lost {
            *self = Self::Inherit;
        }
        is_lost
    }

    fn feed(&self) -> Option<&Feed> {
        match self {
            Self::Replay(replay) => replay.feed.as_ref(),
            _ => None,
        }
    }

    /// A child of ours that serves this run, and is no part of the command.
    pub(super) fn helper(&self) -> Option<Pid> {
        Some(self.feed()?.guard.as_ref()?.0)
    }

    pub(super) fn interest(&self) -> Option<Interest> {
        let feed = self.feed()?;
        match feed.awaits {
            Await::Room => Some(Channel::of(&feed.pipe).writable()),
            Await::Producer => Some(STDIN.readable()),
            Await::Emptying { .. } | Await::Nothing => None,
        }
    }

    pub(super) fn next_timeout(&self) -> Option<Instant> {
        let Await::Emptying { since } = self.feed()?.awaits else {
            return None;
        };
        Some(Instant::now() + (since.elapsed() / 8).clamp(ASK_EVERY.start, ASK_EVERY.end))
    }

    pub(super) fn pump(&mut self) -> Result<()> {
        let Self::Replay(replay) = self else {
            return Ok(());
        };
        let Some(mut feed) = replay.feed.take_if(|feed| feed.awaits != Await::Nothing) else {
            return Ok(());
        };
        let next = replay.pump(&mut feed).context("cannot replay stdin");
        feed.awaits = match next {
            // Dropping the feed closes the pipe, which ends the command's input.
            Ok(None) => return Ok(()),
            Ok(Some(awaits)) => awaits,
            // After a failure the pipe stays open, or the command would take a part for the whole.
            Err(_) => Await::Nothing,
        };
        replay.feed = Some(feed);
        next.map(drop)
    }

    pub(super) fn end(&mut self) -> Result<()> {
        if let Self::Replay(replay) = self
            && let Some(mut feed) = replay.feed.take()
        {
            replay.settle(&mut feed).context("cannot replay stdin")?;
        }
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Pace {
    Lend,
    ReadAhead,
}

pub(super) struct Replay {
    /// All that we have taken from stdin.
    taken: Spool,
    has_ended: bool,
    pace: Pace,
    buffer: Vec<u8>,
    feed: Option<Feed>,
}

/// One run's place in the input.
struct Feed {
    pipe: File,
    guard: Option<StdinGuard>,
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
    /// The command's pipe is full.
    Room,
    /// The pipe has room, but the command has not read all that is in it.
    Emptying {
        since: Instant,
    },
    Producer,
    Nothing,
}

impl Replay {
    fn new(pace: Pace) -> Self {
        Self {
            taken: Spool::default(),
            has_ended: false,
            pace,
            buffer: vec![0; CHUNK],
            feed: None,
        }
    }

    fn begin(&mut self) -> Result<File> {
        let (reader, pipe) = channel::pipe()?;
        Channel::of(&pipe).set_nonblocking()?;
        // A pipe of one page becomes writable just when the command has emptied it.
        Channel::of(&pipe).resize(if self.pace == Pace::Lend {
            PAGE
        } else {
            WIDE_PIPE
        });
        self.feed = Some(Feed {
            guard: StdinGuard::of(&pipe),
            pipe,
            offset: 0,
            pending: 0..0,
            lent: 0,
            awaits: Await::Room,
        });
        Ok(reader)
    }

    /// Moves the input on by a step, and says what the next step waits for. `None` closes the pipe.
    fn pump(&mut self, feed: &mut Feed) -> Result<Option<Await>> {
        if self.pace == Pace::Lend {
            if let Some(awaits) = feed.until_emptied()? {
                return Ok(Some(awaits));
            }
            self.settle(feed)?;
            if self.taken.len() >= READ_AHEAD_FROM {
                self.read_ahead(feed);
            }
        }
        if feed.pending.is_empty() {
            let has_had_all = self.has_ended && feed.offset == self.taken.len();
            if has_had_all || Channel::of(&feed.pipe).writable().is_deserted() {
                return Ok(None);
            }
            if !self.fill(feed)? {
                return Ok(Some(Await::Producer));
            }
        }
        match channel::unless_blocked((&feed.pipe).write(&self.buffer[feed.pending.clone()])) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => return Ok(None),
            written => feed.pending.start += written?.unwrap_or(0),
        }
        Ok(Some(Await::Room))
    }

    fn read_ahead(&mut self, feed: &Feed) {
        self.pace = Pace::ReadAhead;
        Channel::of(&feed.pipe).resize(WIDE_PIPE);
    }

    /// Finds the next bytes for the command, or the end of them. False if the producer has nothing yet.
    fn fill(&mut self, feed: &mut Feed) -> Result<bool> {
        let length = if feed.offset < self.taken.len() {
            self.taken.read(feed.offset, &mut self.buffer)?
        } else if self.pace == Pace::Lend {
            return Ok(self.lend(feed));
        } else {
            let Some(length) = STDIN.try_read(&mut self.buffer)? else {
                return Ok(false);
            };
            self.taken.append(&self.buffer[..length])?;
            self.has_ended = length == 0;
            length
        };
        feed.pending = 0..length;
        feed.offset += length as u64;
        Ok(true)
    }

    /// As [`Self::fill`], but leaves the bytes on stdin.
    fn lend(&mut self, feed: &mut Feed) -> bool {
        match STDIN.peek(&feed.pipe, &mut self.buffer[..PAGE]) {
            Ok(None) => return false,
            Ok(Some(lent)) => {
                feed.lent = lent;
                self.has_ended = lent == 0;
            }
            // The command has just closed its end, which the next step will see.
            Err(error) if error.kind() == ErrorKind::BrokenPipe => {}
            // If it is stdin that has failed, and not the peeking, then reading will say so.
            Err(_) => self.read_ahead(feed),
        }
        true
    }

    /// Takes from stdin as much as the command has read of what we lent it.
    fn settle(&mut self, feed: &mut Feed) -> Result<()> {
        if feed.lent == 0 {
            return Ok(());
        }
        let unread = Channel::of(&feed.pipe).unread()?;
        let mut owed = std::mem::take(&mut feed.lent).saturating_sub(unread);
        // If the bytes are gone, another reader of our stdin took them, and we must not wait.
        while owed > 0
            && let Some(length @ 1..) = STDIN.try_read(&mut self.buffer[..owed])?
        {
            self.taken.append(&self.buffer[..length])?;
            owed -= length;
        }
        feed.offset = self.taken.len();
        Ok(())
    }
}

impl Feed {
    /// What to wait for until the command has read all that is in its pipe, or has closed it.
    ///
    /// That the pipe is writable does not tell: the command may have widened it, and some
    /// sandboxes never narrowed it. Lending more then would give the command the same bytes again.
    fn until_emptied(&self) -> Result<Option<Await>> {
        let pipe = Channel::of(&self.pipe);
        Ok(if !pipe.writable().is_ready() {
            Some(Await::Room)
        } else if pipe.unread()? == 0 || pipe.writable().is_deserted() {
            None
        } else if let Await::Emptying { .. } = self.awaits {
            Some(self.awaits)
        } else {
            let since = Instant::now();
            Some(Await::Emptying { since })
        })
    }
}
