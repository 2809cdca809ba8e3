//! One of a command's output streams on its way through us, to the caller or into a spool.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::time::Instant;

use anyhow::{Context as _, Result};

use super::matcher::Matcher;
use super::spool::Spool;
use crate::context::{Context, Delivery};
use crate::sys::io::{self, CHUNK, STDERR};
use crate::sys::{PollFd, relay};
use crate::text::Lines;

/// Why some of a command's output did not reach the caller.
#[derive(Clone, Copy, PartialEq)]
pub enum Loss {
    ReaderGone,
    /// The run had to end before the reader had taken it all.
    Cut,
}

/// Sorts the result of a write to the caller's `to`.
pub fn loss(written: std::io::Result<()>, to: BorrowedFd) -> Result<Option<Loss>> {
    match written {
        Ok(()) => Ok(None),
        // Diagnostics that cannot be shown do not change the outcome.
        Err(_) if to.as_raw_fd() == STDERR.as_raw_fd() => Ok(None),
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(Some(Loss::ReaderGone)),
        Err(error) if error.kind() == ErrorKind::TimedOut => Ok(Some(Loss::Cut)),
        Err(error) => Err(error).context("cannot write to stdout"),
    }
}

pub(super) struct Stream {
    /// `None` once it has ended.
    pipe: Option<File>,
    lines: Lines,
    buffer: Vec<u8>,
    to: BorrowedFd<'static>,
    /// Read but not yet written. We read no more until it is, so a slow reader slows the command.
    pending: Vec<u8>,
    /// How much may be pending for all that.
    slack: usize,
    /// `None` passes the output on as it comes.
    pub(super) held: Option<Spool>,
    loss: Option<Loss>,
    failed: bool,
}

impl Stream {
    /// The stream, and the command's end of it.
    pub(super) fn new(to: BorrowedFd<'static>, hold: bool) -> Result<(Self, OwnedFd)> {
        let (reader, writer) = io::pipe().context("cannot make a pipe")?;
        io::set_nonblocking(&reader)?;
        let stream = Self {
            pipe: Some(reader),
            lines: Lines::default(),
            buffer: vec![0; CHUNK],
            to,
            pending: Vec::new(),
            slack: 0,
            held: hold.then(Spool::default),
            loss: None,
            failed: false,
        };
        Ok((stream, writer.into()))
    }

    pub(super) fn interest(&self) -> Option<PollFd<'_>> {
        if self.has_room() {
            self.pipe.as_ref().map(io::readable)
        } else {
            Some(io::writable(&self.to))
        }
    }

    fn has_room(&self) -> bool {
        self.pending.len() <= self.slack
    }

    /// The command has ended. What its filters still hold must not wait for a slow reader.
    pub(super) fn read_ahead(&mut self) {
        self.slack = 8 * CHUNK;
    }

    pub(super) fn has_writers(&self) -> bool {
        self.pipe
            .as_ref()
            .is_some_and(|pipe| !io::is_deserted(io::readable(pipe)))
    }

    /// After a failure it goes on reading, so that the command can clean up, but keeps nothing.
    pub(super) fn pump(&mut self, matcher: &mut Option<Matcher>) -> Result<()> {
        let read = if self.has_room() {
            self.read(matcher).map(drop)
        } else {
            Ok(())
        };
        let result = read.and_then(|()| self.write());
        self.failed |= result.is_err();
        result
    }

    fn read(&mut self, matcher: &mut Option<Matcher>) -> Result<usize> {
        let Some(pipe) = &mut self.pipe else {
            return Ok(0);
        };
        let Some(length) = io::unless_blocked(pipe.read(&mut self.buffer))? else {
            return Ok(0);
        };
        let bytes = &self.buffer[..length];
        if let Some(matcher) = matcher {
            self.lines.feed(bytes, |block| matcher.scan(block));
        }
        match &mut self.held {
            _ if length == 0 => self.pipe = None,
            _ if self.failed => {}
            Some(held) => held
                .append(bytes)
                .context("cannot hold the command's output")?,
            None => self.pending.extend_from_slice(bytes),
        }
        Ok(length)
    }

    fn write(&mut self) -> Result<()> {
        if !self.pending.is_empty() {
            match io::try_write(self.to, &self.pending) {
                Ok(written) => drop(self.pending.drain(..written)),
                Err(error) => {
                    self.pending.clear();
                    if error.kind() == ErrorKind::BrokenPipe {
                        // The command now gets the SIGPIPE that it would have got without us.
                        self.pipe = None;
                    }
                    self.loss = loss(Err(error), self.to)?;
                }
            }
        }
        Ok(())
    }

    /// Takes in the rest once the command is gone. What a daemon of its writes from then on goes to `later`.
    pub(super) fn end(
        &mut self,
        finished: bool,
        later: Option<BorrowedFd>,
        matcher: &mut Option<Matcher>,
        context: &mut Context,
    ) -> Result<Option<Loss>> {
        // Only what is there now: a daemon may go on writing for good.
        let mut left = self.pipe.as_ref().map_or(Ok(0), io::unread)?;
        while left > 0
            && let length @ 1.. = self.read(matcher)?
        {
            left = left.saturating_sub(length);
        }
        match matcher {
            Some(matcher) if finished => self.lines.finish(|block| matcher.scan(block)),
            Some(matcher) => self.lines.peek(|block| matcher.scan(block)),
            None => {}
        }
        let until = if finished {
            context.output_deadline()
        } else {
            Some(Instant::now())
        };
        let sent = Delivery::new(self.to, until).send(&self.pending, context);
        let has_writers = self.has_writers();
        if let Some(pipe) = self.pipe.take()
            && (has_writers || io::unread(&pipe)? > 0)
        {
            relay(pipe, later).context("cannot leave a reader for the command's daemon")?;
        }
        Ok(self.loss.or(loss(sent, self.to)?))
    }
}
