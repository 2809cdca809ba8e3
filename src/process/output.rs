//! Where each attempt's output goes: `--output live`, `clean` or `last`.

use std::os::fd::{BorrowedFd, OwnedFd};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::OutputMode::{self, Clean, Last, Live};
use super::matcher::{Matcher, Seen};
use super::spool::Spool;
use super::stream::{Loss, Stream, loss};
use crate::context::{Context, Delivery};
use crate::sys::io::{self, CHUNK, Kind, STDERR, STDOUT};
use crate::sys::{PollFd, is_past, signals};

/// How long what a command has left behind may write as part of it. After that it is taken for a daemon.
const LINGER: Duration = Duration::from_millis(250);

pub struct Output {
    mode: OutputMode,
    stdout_is_reserved: bool,
    matcher: Option<Matcher>,
    /// The running command's stdout and stderr, where they pass through us.
    streams: [Option<Stream>; 2],
    /// Those of the last run, until it is known where they belong.
    held: [Option<Spool>; 2],
    /// What stdout was before the last run, for as long as a warning about it is still to be given.
    stdout_before: Option<Kind>,
}

impl Output {
    pub(super) fn new(
        mode: OutputMode,
        stdout_is_reserved: bool,
        matcher: Option<Matcher>,
    ) -> Self {
        let stdout_before = (mode == Live && !stdout_is_reserved).then_some(Kind::Other);
        Self {
            mode,
            stdout_is_reserved,
            matcher,
            streams: [None, None],
            held: [None, None],
            stdout_before,
        }
    }

    /// Where the command's stdout and stderr belong.
    fn targets(&self) -> [BorrowedFd<'static>; 2] {
        [
            if self.stdout_is_reserved {
                STDERR
            } else {
                STDOUT
            },
            STDERR,
        ]
    }

    /// The next run's stdout and stderr. `None` is ours, so that by default nothing is copied.
    pub(super) fn begin(&mut self, context: &mut Context) -> Result<[Option<OwnedFd>; 2]> {
        self.reject(context)?;
        self.discard();
        self.stdout_before = self.stdout_before.map(|_| io::kind(STDOUT));
        let mut ends = [
            self.stdout_is_reserved
                .then(|| STDERR.try_clone_to_owned())
                .transpose()?,
            None,
        ];
        for (index, hold) in [self.mode != Live, self.mode == Last]
            .into_iter()
            .enumerate()
        {
            if hold || self.matcher.is_some() {
                let (stream, end) = Stream::new(self.targets()[index], hold)?;
                (self.streams[index], ends[index]) = (Some(stream), Some(end));
            }
        }
        Ok(ends)
    }

    pub(super) fn interests(&self) -> impl Iterator<Item = PollFd<'_>> {
        self.streams.iter().flatten().filter_map(Stream::interest)
    }

    pub(super) fn pump(&mut self) -> Result<()> {
        let [stdout, stderr] = self.streams.each_mut().map(|stream| match stream {
            Some(stream) => stream.pump(&mut self.matcher),
            None => Ok(()),
        });
        stdout.and(stderr)
    }

    /// A script with `exec > >(tee log)` ends before its output has come through.
    fn linger(&mut self, context: &mut Context) -> Result<()> {
        let until = Some(Instant::now() + LINGER);
        self.streams
            .iter_mut()
            .flatten()
            .for_each(Stream::read_ahead);
        while self.streams.iter().flatten().any(Stream::has_writers)
            && !is_past(until)
            && signals::interrupt().is_none()
        {
            context.wait(self.interests().collect(), until);
            self.pump()?;
        }
        Ok(())
    }

    /// `finished` if the command ended by itself.
    pub(super) fn end(&mut self, finished: bool, context: &mut Context) -> Result<Seen> {
        let lingered = if finished {
            self.linger(context)
        } else {
            Ok(())
        };
        let mut lost = None;
        for (index, target) in self.targets().into_iter().enumerate() {
            let Some(mut stream) = self.streams[index].take() else {
                continue;
            };
            let later = match self.mode {
                Live => Some(target),
                Clean => Some(STDERR),
                Last => None,
            };
            lost = lost.or(stream.end(finished, later, &mut self.matcher, context)?);
            self.held[index] = stream.held;
        }
        lingered?;
        Ok(Seen {
            loss: lost,
            ..self.matcher.as_mut().map(Matcher::take).unwrap_or_default()
        })
    }

    pub(super) fn discard(&mut self) {
        self.held = [None, None];
    }

    /// The last run failed, or another is taking its place.
    pub fn reject(&mut self, context: &mut Context) -> Result<()> {
        if self.mode == Clean {
            self.emit([STDERR, STDERR], context)?;
        }
        Ok(())
    }

    /// The last run is one of a worker's that did its work.
    pub fn accept(&mut self, context: &mut Context) -> Result<Option<Loss>> {
        if self.mode == Clean {
            self.emit(self.targets(), context)
        } else {
            Ok(None)
        }
    }

    /// There will be no other run.
    pub fn release(&mut self, succeeded: bool, context: &mut Context) -> Result<Option<Loss>> {
        if !succeeded {
            self.reject(context)?;
        }
        self.emit(self.targets(), context)
    }

    fn emit(
        &mut self,
        targets: [BorrowedFd<'static>; 2],
        context: &mut Context,
    ) -> Result<Option<Loss>> {
        let mut lost = None;
        for (held, to) in std::mem::take(&mut self.held).into_iter().zip(targets) {
            let Some(held) = held.filter(|held| held.len() > 0) else {
                continue;
            };
            context.console.hide_status();
            let (mut delivery, mut buffer) =
                (Delivery::new(to, context.output_deadline()), vec![0; CHUNK]);
            let (mut offset, mut sent) = (0, Ok(()));
            while offset < held.len() && sent.is_ok() {
                let length = held.read(offset, &mut buffer)?;
                sent = delivery.send(&buffer[..length], context);
                offset += length as u64;
            }
            lost = lost.or(loss(sent, to)?);
        }
        Ok(lost)
    }

    pub fn reader_is_gone(&self) -> bool {
        !self.stdout_is_reserved && io::is_deserted(io::writable(&STDOUT))
    }

    /// True once at most: the last run added to a file that is stdout alone, and so presumably data.
    pub fn has_soiled_stdout(&mut self) -> bool {
        let soiled = match (self.stdout_before, io::kind(STDOUT), io::kind(STDERR)) {
            (_, Kind::File { id, .. }, Kind::File { id: other, .. }) if id == other => false,
            (Some(Kind::File { size: before, .. }), Kind::File { size, .. }, _) => size > before,
            _ => false,
        };
        self.stdout_before.take_if(|_| soiled).is_some()
    }
}
