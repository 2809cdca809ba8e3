//! Where each run's output goes: `--output live`, `clean` or `last`.

use std::fs::File;
use std::time::Instant;

use anyhow::{Context, Result};

use self::OutputMode::{Clean, Last, Live};
use super::matcher::{Matcher, Seen};
use super::outbox::{Loss, Outbox};
use super::scanner::Scanner;
use super::spool::Spool;
use super::stream::{Route, Stream};
use crate::sys::channel::{Channel, Kind, STDERR, STDOUT};
use crate::sys::{Interest, Poller};

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum OutputMode {
    Live,
    Clean,
    Last,
}

pub struct Output {
    mode: OutputMode,
    /// Stdout is kept for a later command, so this one's goes to stderr.
    stdout_is_reserved: bool,
    /// Until when output may wait for its reader.
    pub(super) deadline: Option<Instant>,
    /// The matcher moves into the scanner at the first run.
    matcher: Option<Matcher>,
    scanner: Option<Scanner>,
    /// The running command's stdout and stderr, where they pass through us.
    streams: [Option<Stream>; 2],
    /// Those of the last run, until it is known where they belong.
    held: [Option<Spool>; 2],
    pub(super) outbox: Outbox,
    /// With `--stall`: when the command last wrote, or was last kept from writing by its reader.
    pub(super) last_active: Option<Instant>,
    /// What stdout was before the last run, for as long as a warning about it may still be given.
    stdout_before: Option<Kind>,
}

impl Output {
    pub(super) fn new(
        mode: OutputMode,
        stdout_is_reserved: bool,
        matcher: Option<Matcher>,
        deadline: Option<Instant>,
    ) -> Self {
        Self {
            mode,
            stdout_is_reserved,
            deadline,
            matcher,
            scanner: None,
            streams: [None, None],
            held: [None, None],
            outbox: Outbox::default(),
            last_active: None,
            stdout_before: (mode == Live && !stdout_is_reserved).then_some(Kind::Other),
        }
    }

    /// Where the command's stdout and stderr belong.
    fn targets(&self) -> [Channel<'static>; 2] {
        let stdout = if self.stdout_is_reserved {
            STDERR
        } else {
            STDOUT
        };
        [stdout, STDERR]
    }

    /// The next run's stdout and stderr. `None` is ours, so that by default nothing is copied.
    pub(super) fn begin(&mut self) -> Result<[Option<File>; 2]> {
        self.reject();
        self.discard();
        if let Some(matcher) = self.matcher.take() {
            self.scanner = Some(Scanner::start(matcher).context("cannot start a thread")?);
        }
        if self.stdout_before.is_some() {
            self.stdout_before = Some(STDOUT.kind());
        }
        let mut ends = [None, None];
        if self.stdout_is_reserved {
            ends[0] = Some(STDERR.duplicate()?);
        }
        let holds_stdout = self.mode != Live;
        let holds_stderr = self.mode == Last;
        for (index, is_held) in [holds_stdout, holds_stderr].into_iter().enumerate() {
            let route = match (is_held, &self.scanner) {
                (true, _) => Route::Held(Spool::default()),
                (false, Some(_)) => Route::Live(Vec::new()),
                (false, None) if self.last_active.is_some() => Route::Live(Vec::new()),
                (false, None) => continue,
            };
            let (stream, end) = Stream::new(index, self.targets()[index], route)?;
            self.streams[index] = Some(stream);
            ends[index] = Some(end);
        }
        Ok(ends)
    }

    pub(super) fn interests(&self) -> impl Iterator<Item = Interest> {
        let streams = self.streams.iter().flatten();
        streams
            .flat_map(|stream| stream.interests(self.scanner.as_ref()))
            .chain(self.outbox.interest())
    }

    /// Moves a little. An error means that the command has to be stopped.
    pub(super) fn pump(&mut self) -> Result<()> {
        self.outbox.pump();
        let mut result = Ok(());
        for stream in self.streams.iter_mut().flatten() {
            // A scanner that makes room wakes us, and the time until then was not the command's.
            let was_blocked = std::mem::take(&mut stream.is_blocked);
            match stream.pump(self.scanner.as_ref(), &mut self.outbox) {
                Ok(is_active) if is_active || was_blocked => {
                    self.last_active = self.last_active.map(|_| Instant::now())
                }
                pumped => result = result.and(pumped.map(drop)),
            }
            stream.is_blocked = !stream.has_room(self.scanner.as_ref());
        }
        if self.streams.iter().any(Option::is_some) && self.outbox.has_error() {
            self.outbox.take_loss()?;
        }
        result
    }

    pub(super) fn read_ahead(&mut self) {
        self.streams
            .iter_mut()
            .flatten()
            .for_each(Stream::read_ahead);
    }

    pub(super) fn has_writers(&self) -> bool {
        self.streams.iter().flatten().any(Stream::has_writers)
    }

    /// The command is gone, having `finished` by itself or not. What it left in its pipes is then
    /// on its way to the scanner, and to the reader until `until`.
    pub(super) fn end(&mut self, finished: bool, until: Option<Instant>) -> Result<()> {
        let streams = std::mem::take(&mut self.streams);
        let ended = streams
            .into_iter()
            .enumerate()
            .try_for_each(|(index, stream)| {
                stream.map_or(Ok(()), |stream| self.end_stream(index, stream, until))
            });
        if let Some(scanner) = &mut self.scanner {
            scanner.end_run(finished);
        }
        ended
    }

    fn end_stream(&mut self, index: usize, stream: Stream, until: Option<Instant>) -> Result<()> {
        let target = self.targets()[index];
        let for_daemons = match self.mode {
            Live => Some(target),
            Clean => Some(STDERR),
            Last => None,
        };
        match stream.end(for_daemons, self.scanner.as_ref())? {
            Route::Live(unwritten) => self.outbox.push(unwritten.into(), target, until),
            Route::Held(spool) => self.held[index] = Some(spool),
            Route::Dropped => {}
        }
        Ok(())
    }

    /// What the run's output held, once all of it has been searched.
    pub(super) fn take_seen(&mut self) -> Option<Seen> {
        match &mut self.scanner {
            Some(scanner) => scanner.take_result(),
            None => Some(Seen::default()),
        }
    }

    pub(super) fn discard(&mut self) {
        self.held = [None, None];
    }

    /// The last run failed, or another is taking its place.
    pub fn reject(&mut self) {
        if self.mode == Clean {
            self.send_held([STDERR, STDERR]);
        }
    }

    /// The last run is one of a worker's that did its work.
    pub fn accept(&mut self) {
        if self.mode == Clean {
            self.send_held(self.targets());
        }
    }

    /// What has kept output from its reader since the last call. `None` while some is on its way.
    pub fn take_delivery(&mut self) -> Option<Result<Option<Loss>>> {
        self.outbox.is_empty().then(|| self.outbox.take_loss())
    }

    /// There will be no other run, so what is held goes out. This waits for the reader.
    pub fn release(&mut self, succeeded: bool, poller: &mut Poller) -> Result<Option<Loss>> {
        if !succeeded {
            self.reject();
        }
        self.send_held(self.targets());
        while let Some(interest) = self.outbox.interest() {
            poller.wait(vec![interest], self.outbox.next_timeout());
            self.outbox.pump();
        }
        self.outbox.take_loss()
    }

    fn send_held(&mut self, targets: [Channel<'static>; 2]) {
        for (held, to) in std::mem::take(&mut self.held).into_iter().zip(targets) {
            self.outbox
                .push(held.unwrap_or_default(), to, self.deadline);
        }
    }

    pub fn reader_is_gone(&self) -> bool {
        !self.stdout_is_reserved && STDOUT.writable().is_deserted()
    }

    /// Whether the last run added to a file that is stdout alone, and so presumably data. True
    /// once at most.
    pub fn has_written_to_data_file(&mut self) -> bool {
        let has_written = match (self.stdout_before, STDOUT.kind(), STDERR.kind()) {
            (_, Kind::File { id, .. }, Kind::File { id: other, .. }) if id == other => false,
            (Some(Kind::File { size: before, .. }), Kind::File { size, .. }, _) => size > before,
            _ => false,
        };
        if has_written {
            self.stdout_before = None;
        }
        has_written
    }
}
