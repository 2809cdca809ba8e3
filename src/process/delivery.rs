//! Sees a command's output through to its reader, for as long as the deadline and signals allow.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::time::Instant;

use anyhow::{Context, Result};

use super::spool::Spool;
use crate::model::TIMED_OUT;
use crate::output::{self, Producer, Writer, whole_lines};
use crate::sys::streams::CHUNK;
use crate::sys::{GraceDeadline, READER_GONE_STATUS, wake};

/// Why some of a command's output did not reach the caller. The command has then not succeeded,
/// whatever its status.
#[derive(Clone, Copy, PartialEq)]
pub enum Loss {
    ReaderGone,
    /// The run had to end before the reader had taken it all.
    Cut,
}

impl Loss {
    /// Sorts a failure to write to stdout, if there was one.
    pub fn of(failure: Option<io::Error>) -> Result<Option<Self>> {
        match failure {
            None => Ok(None),
            Some(error) if error.kind() == ErrorKind::BrokenPipe => Ok(Some(Self::ReaderGone)),
            Some(error) if error.kind() == ErrorKind::TimedOut => Ok(Some(Self::Cut)),
            Some(error) => Err(error).context("cannot write to stdout"),
        }
    }

    pub fn status(self) -> u32 {
        match self {
            Self::ReaderGone => READER_GONE_STATUS,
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

#[derive(Clone, Copy, PartialEq)]
pub(super) enum OutputStream {
    Stdout,
    /// A failure to write there does not change the outcome.
    Stderr,
}

impl OutputStream {
    pub(super) fn writer(self) -> &'static Writer {
        match self {
            Self::Stdout => output::stdout(),
            Self::Stderr => output::stderr(),
        }
    }
}

/// Deliveries are made one after another, so that a run's stdout comes before its stderr.
#[derive(Default)]
pub(super) struct Deliveries {
    pending: VecDeque<Delivery>,
    failure: Option<Result<Loss>>,
}

/// Output that is in its writer's queue already, and then the `held` bytes from `sent` on.
struct Delivery {
    to: OutputStream,
    held: Spool,
    sent: u64,
    until: Option<Instant>,
    /// Is set when it is this delivery's turn.
    deadline: Option<GraceDeadline>,
}

impl Deliveries {
    /// For output that was passed on live, and is in its writer's queue already.
    pub(super) fn await_queued(&mut self, to: OutputStream, until: Option<Instant>) {
        self.push(to, Spool::default(), until);
    }

    pub(super) fn push(&mut self, to: OutputStream, held: Spool, until: Option<Instant>) {
        self.pending.push_back(Delivery {
            to,
            held,
            sent: 0,
            until,
            deadline: None,
        });
    }

    pub(super) fn next_timeout(&self) -> Option<Instant> {
        self.pending.front()?.deadline?.until
    }

    pub(super) fn send_some(&mut self) {
        while let Some(ended) = self.pending.front_mut().and_then(Delivery::advance) {
            self.failure = self.failure.take().or(ended.transpose());
            self.pending.pop_front();
        }
    }

    /// Once all are over, gives what has been lost since that was last given.
    pub(super) fn take_result(&mut self) -> Option<Result<Option<Loss>>> {
        self.send_some();
        let is_over = self.pending.is_empty();
        is_over.then(|| self.failure.take().transpose())
    }
}

impl Delivery {
    /// Sends a little. Once it is over, gives what was lost.
    fn advance(&mut self) -> Option<Result<Option<Loss>>> {
        let writer = self.to.writer();
        if let Err(error) = self.send_some(writer) {
            return Some(Err(error));
        }
        let is_all_sent = self.sent == self.held.len();
        let deadline = self
            .deadline
            .get_or_insert_with(|| GraceDeadline::new(self.until));
        let failure = match writer.take_failure() {
            Some(error) => Some(error),
            // A failure may have come between the two questions.
            None if is_all_sent && writer.has_delivered(Producer::Command) => writer.take_failure(),
            None if deadline.has_passed() => Some(ErrorKind::TimedOut.into()),
            None => return None,
        };
        if failure.is_some() {
            writer.discard(Producer::Command);
        }
        Some(Loss::of(
            failure.filter(|_| self.to == OutputStream::Stdout),
        ))
    }

    fn send_some(&mut self, writer: &Writer) -> Result<()> {
        if self.sent == self.held.len() || !writer.has_room(Producer::Command) {
            return Ok(());
        }
        let mut buffer = vec![0; CHUNK];
        let length = match self.held.read(self.sent, &mut buffer)? {
            CHUNK if self.to == OutputStream::Stderr && buffer.contains(&b'\n') => {
                whole_lines(&buffer)
            }
            length => length,
        };
        writer.send(Producer::Command, &buffer[..length]);
        self.sent += length as u64;
        // The rest of the run gets its turn before the next piece.
        wake();
        Ok(())
    }
}
