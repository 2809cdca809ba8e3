//! Passes a command's output to the caller without blocking, for as long as the deadline and signals allow.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::time::Instant;

use anyhow::{Context, Result};

use super::spool::Spool;
use crate::model::TIMED_OUT;
use crate::sys::channel::{CHUNK, Channel};
use crate::sys::{Interest, at_least_last_call, at_most_last_call, is_past, signals};

/// Why some of a command's output did not reach the caller. The command has then not succeeded,
/// whatever its status.
#[derive(Clone, Copy, PartialEq)]
pub enum Loss {
    ReaderGone,
    /// The run had to end before the reader had taken it all.
    Cut,
}

impl Loss {
    /// Sorts the result of a write to stdout.
    pub fn of(written: io::Result<()>) -> Result<Option<Self>> {
        match written {
            Ok(()) => Ok(None),
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(Some(Self::ReaderGone)),
            Err(error) if error.kind() == ErrorKind::TimedOut => Ok(Some(Self::Cut)),
            Err(error) => Err(error).context("cannot write to stdout"),
        }
    }

    pub fn status(self) -> u8 {
        match self {
            Self::ReaderGone => signals::PIPE.status(),
            Self::Cut => TIMED_OUT,
        }
    }

    pub fn reason(self) -> &'static str {
        match self {
            Self::ReaderGone => "the reader of stdout has gone",
            Self::Cut => "the reader of stdout did not take all of the output in time",
        }
    }
}

/// How long to wait for someone slow. They get a last call even after the deadline or a signal.
#[derive(Clone, Copy)]
pub(super) struct Patience {
    pub until: Option<Instant>,
}

impl Patience {
    pub(super) fn new(until: Option<Instant>) -> Self {
        Self {
            until: at_least_last_call(until),
        }
    }

    pub(super) fn has_run_out(&mut self) -> bool {
        if signals::interrupt().is_some() {
            self.until = at_most_last_call(self.until);
        }
        is_past(self.until)
    }
}

/// Output that is waiting for its reader, while the driver's loop goes on.
#[derive(Default)]
pub(super) struct Outbox {
    parcels: VecDeque<Parcel>,
    /// The first failure to write to stdout. One on stderr does not change the outcome.
    failure: Option<Result<Loss>>,
}

struct Parcel {
    bytes: Spool,
    sent: u64,
    to: Channel<'static>,
    until: Option<Instant>,
    /// Begins when it is this parcel's turn.
    patience: Option<Patience>,
}

impl Outbox {
    pub(super) fn push(&mut self, bytes: Spool, to: Channel<'static>, until: Option<Instant>) {
        if bytes.len() > 0 {
            self.parcels.push_back(Parcel {
                bytes,
                sent: 0,
                to,
                until,
                patience: None,
            });
        }
        self.pump();
    }

    pub(super) fn is_empty(&self) -> bool {
        self.parcels.is_empty()
    }

    pub(super) fn interest(&self) -> Option<Interest> {
        Some(self.parcels.front()?.to.writable())
    }

    pub(super) fn next_timeout(&self) -> Option<Instant> {
        self.parcels.front()?.patience?.until
    }

    /// Writes a little.
    pub(super) fn pump(&mut self) {
        while let Some(parcel) = self.parcels.front_mut() {
            let to = parcel.to;
            match parcel.send_some() {
                Ok(Some(written)) => self.note(to, written),
                Ok(None) => return,
                Err(error) => drop(self.failure.get_or_insert(Err(error))),
            }
            self.parcels.pop_front();
        }
    }

    /// Takes note of how a write to `to` went.
    pub(super) fn note(&mut self, to: Channel, written: io::Result<()>) {
        if self.failure.is_none() && !to.is_stderr() {
            self.failure = Loss::of(written).transpose();
        }
    }

    pub(super) fn has_error(&self) -> bool {
        matches!(self.failure, Some(Err(_)))
    }

    /// What has been lost since the last call.
    pub(super) fn take_loss(&mut self) -> Result<Option<Loss>> {
        self.failure.take().transpose()
    }
}

impl Parcel {
    /// Once it is over, gives how the writing went. The outer error is in reading what was held.
    fn send_some(&mut self) -> Result<Option<io::Result<()>>> {
        let patience = self
            .patience
            .get_or_insert_with(|| Patience::new(self.until));
        let mut buffer = vec![0; CHUNK];
        let length = self.bytes.read(self.sent, &mut buffer)?;
        match self.to.try_write(&buffer[..length]) {
            Ok(written) => self.sent += written as u64,
            Err(error) => return Ok(Some(Err(error))),
        }
        Ok(if self.sent == self.bytes.len() {
            Some(Ok(()))
        } else if patience.has_run_out() {
            Some(Err(ErrorKind::TimedOut.into()))
        } else {
            None
        })
    }
}
