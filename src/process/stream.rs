//! One of a command's output streams on its way through us, to the caller or into a spool.

use std::fs::File;
use std::io::{ErrorKind, Read};

use anyhow::{Context, Result};

use super::outbox::Outbox;
use super::scanner::Scanner;
use super::spool::Spool;
use crate::sys::channel::{self, CHUNK, Channel};
use crate::sys::{Interest, relay};

/// What becomes of the bytes.
pub(super) enum Route {
    /// They are passed on as they come. These have been read, and are not yet written.
    Live(Vec<u8>),
    Held(Spool),
    /// There was no room to hold them. Reading goes on, so that the command can clean up.
    Dropped,
}

pub(super) struct Stream {
    /// 0 for stdout, 1 for stderr.
    index: usize,
    /// `None` once it has ended.
    pipe: Option<File>,
    buffer: Vec<u8>,
    to: Channel<'static>,
    route: Route,
    /// How much may be unwritten before we stop reading, so that a slow reader slows the command.
    slack: usize,
    /// After the last step there was no room to read more.
    pub is_blocked: bool,
}

impl Stream {
    /// The stream, and the command's end of it.
    pub(super) fn new(index: usize, to: Channel<'static>, route: Route) -> Result<(Self, File)> {
        let (reader, writer) = channel::pipe().context("cannot make a pipe")?;
        Channel::of(&reader).set_nonblocking()?;
        let stream = Self {
            index,
            pipe: Some(reader),
            buffer: vec![0; CHUNK],
            to,
            route,
            slack: 0,
            is_blocked: false,
        };
        Ok((stream, writer))
    }

    pub(super) fn interests(&self, scanner: Option<&Scanner>) -> impl Iterator<Item = Interest> {
        let pipe = self.pipe.as_ref().filter(|_| self.has_room(scanner));
        let writing = (self.unwritten() > 0).then(|| self.to.writable());
        pipe.map(|pipe| Channel::of(pipe).readable())
            .into_iter()
            .chain(writing)
    }

    fn unwritten(&self) -> usize {
        match &self.route {
            Route::Live(bytes) => bytes.len(),
            Route::Held(_) | Route::Dropped => 0,
        }
    }

    pub(super) fn has_room(&self, scanner: Option<&Scanner>) -> bool {
        self.unwritten() <= self.slack && scanner.is_none_or(Scanner::has_room)
    }

    /// The command has ended. What its filters still hold must not wait for a slow reader.
    pub(super) fn read_ahead(&mut self) {
        self.slack = 8 * CHUNK;
    }

    pub(super) fn has_writers(&self) -> bool {
        let is_open = |pipe| !Channel::of(pipe).readable().is_deserted();
        self.pipe.as_ref().is_some_and(is_open)
    }

    /// Moves a little, and tells whether the command has written, or is being kept from it. A
    /// failure to write is noted in `outbox`.
    pub(super) fn pump(&mut self, scanner: Option<&Scanner>, outbox: &mut Outbox) -> Result<bool> {
        let is_active = !self.has_room(scanner) || self.read(scanner)? > 0;
        self.write(outbox);
        Ok(is_active)
    }

    fn read(&mut self, scanner: Option<&Scanner>) -> Result<usize> {
        let Some(pipe) = &mut self.pipe else {
            return Ok(0);
        };
        let bytes = match channel::unless_blocked(pipe.read(&mut self.buffer))? {
            None => return Ok(0),
            Some(0) => {
                self.pipe = None;
                return Ok(0);
            }
            Some(length) => &self.buffer[..length],
        };
        if let Some(scanner) = scanner {
            scanner.feed(self.index, bytes);
        }
        match &mut self.route {
            Route::Live(unwritten) => unwritten.extend_from_slice(bytes),
            Route::Held(spool) => {
                if let Err(error) = spool.append(bytes) {
                    self.route = Route::Dropped;
                    return Err(error.context("cannot hold the command's output"));
                }
            }
            Route::Dropped => {}
        }
        Ok(bytes.len())
    }

    fn write(&mut self, outbox: &mut Outbox) {
        let Route::Live(unwritten) = &mut self.route else {
            return;
        };
        if unwritten.is_empty() {
            return;
        }
        match self.to.try_write(unwritten) {
            Ok(written) => drop(unwritten.drain(..written)),
            Err(error) => {
                if error.kind() == ErrorKind::BrokenPipe {
                    // The command now gets the SIGPIPE that it would have got without us.
                    self.pipe = None;
                }
                unwritten.clear();
                outbox.note(self.to, Err(error));
            }
        }
    }

    /// Takes in the rest once the command is gone. What a daemon of its writes from then on goes
    /// to `later`. Returns what has not been passed on.
    pub(super) fn end(
        mut self,
        later: Option<Channel>,
        scanner: Option<&Scanner>,
    ) -> Result<Route> {
        // Only what is there now, since a daemon may go on writing for good.
        let mut left = self
            .pipe
            .as_ref()
            .map_or(Ok(0), |pipe| Channel::of(pipe).unread())?;
        while left > 0
            && let length @ 1.. = self.read(scanner)?
        {
            left = left.saturating_sub(length);
        }
        let has_writers = self.has_writers();
        if let Some(pipe) = self.pipe
            && (has_writers || Channel::of(&pipe).unread()? > 0)
        {
            relay(pipe, later).context("cannot leave a reader for the command's daemon")?;
        }
        Ok(self.route)
    }
}
