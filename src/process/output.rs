//! Where each run's output goes: `--output live`, `clean` or `last`.

use std::fs::File;
use std::io::ErrorKind;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use anyhow::{Context, Result};

use self::OutputMode::{Clean, Last, Live};
use super::CommandSpec;
use super::capture::{Capture, DaemonPipe, Route, SharedMatcher, StreamPlan};
use super::delivery::{Deliveries, Loss, OutputStream};
use super::matcher::{Matcher, Patterns, Seen};
use super::pump::LineSender;
use super::spool::Spool;
use crate::output::{self, Producer, Sender};
use crate::sys::StdoutWrites;
use crate::sys::streams::{STDERR, STDOUT};

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum OutputMode {
    Live,
    Clean,
    Last,
}

pub struct Output {
    mode: OutputMode,
    /// Where the command's stdout and stderr belong.
    targets: [OutputStream; 2],
    /// `--stall` has to see the output.
    is_timed: bool,
    /// Until when output may wait for its reader.
    pub(super) deadline: Option<Instant>,
    patterns: Patterns,
    matcher: Option<SharedMatcher>,
    pub(super) capture: Option<Capture>,
    /// The last run's stdout and stderr, until it is known where they belong.
    held: [Option<Spool>; 2],
    deliveries: Deliveries,
    daemon_pipes: Vec<DaemonPipe>,
    /// From before the last run. It is kept up until it has once shown that the command wrote.
    stdout_writes: Option<StdoutWrites>,
    watches_stdout: bool,
}

impl Output {
    pub(super) fn new(spec: &CommandSpec, deadline: Option<Instant>) -> Self {
        let stdout = match spec.stdout_is_reserved {
            true => OutputStream::Stderr,
            false => OutputStream::Stdout,
        };
        Self {
            mode: spec.output,
            targets: [stdout, OutputStream::Stderr],
            is_timed: spec.stall.is_some(),
            deadline,
            patterns: spec.patterns.clone(),
            matcher: new_matcher(&spec.patterns),
            capture: None,
            held: [None, None],
            deliveries: Deliveries::default(),
            daemon_pipes: Vec::new(),
            stdout_writes: None,
            watches_stdout: spec.output == Live && stdout == OutputStream::Stdout,
        }
    }

    /// The next run's stdout and stderr. `None` is ours, so that by default nothing is copied.
    pub(super) fn begin(&mut self) -> Result<[Option<File>; 2]> {
        self.reject();
        self.discard();
        self.stdout_writes = self.watches_stdout.then(StdoutWrites::begin).flatten();
        let mut ends = [None, None];
        if self.targets[0] == OutputStream::Stderr {
            ends[0] = Some(STDERR.duplicate()?);
        }
        for index in 0..ends.len() {
            if let (1, Some(stdout)) = (index, &ends[0])
                && self.shares_one_pipe()
            {
                ends[1] = Some(stdout.try_clone().context("cannot make a pipe")?);
                break;
            }
            let Some(plan) = self.plan(index) else {
                continue;
            };
            let capture = match &mut self.capture {
                Some(capture) => capture,
                none => none.insert(Capture::new(self.matcher.clone())?),
            };
            ends[index] = Some(capture.add(index, plan)?);
        }
        Ok(ends)
    }

    /// `--triage` goes by the order of the lines, which two pipes do not keep. One is enough where
    /// both streams end up in the same place, unless `clean` has to tell them apart.
    fn shares_one_pipe(&self) -> bool {
        let [stdout, stderr] = self.targets.map(|target| target.writer().stream());
        self.patterns.keeps_tail && self.mode != Clean && stdout.is_same_as(stderr)
    }

    /// `None` if the stream need not pass through us.
    fn plan(&self, index: usize) -> Option<StreamPlan> {
        let writer = self.targets[index].writer();
        let route = if self.is_held(index) {
            Route::Held(Spool::default())
        } else if self.matcher.is_some() || self.is_timed {
            Route::Live(LineSender::new(Sender::new(writer, Producer::Command)))
        } else {
            return None;
        };
        let later = match self.mode {
            Live => Some(writer),
            Clean => Some(output::stderr()),
            Last => None,
        };
        Some(StreamPlan { route, later })
    }

    fn is_held(&self, index: usize) -> bool {
        self.mode == Last || self.mode == Clean && index == 0
    }

    /// Call this after every sleep while the command runs. An error means that it has to be stopped.
    pub(super) fn tend(&mut self) -> Result<()> {
        self.deliveries.send_some();
        let Some(capture) = &self.capture else {
            return Ok(());
        };
        capture.take_failure().map_or(Ok(()), Err)?;
        match output::stdout().failure_kind() {
            None | Some(ErrorKind::BrokenPipe) => Ok(()),
            Some(_) => Loss::of(output::stdout().take_failure()).map(drop),
        }
    }

    /// Once the capture has stopped reading: what the run's output held, when all of it has been
    /// searched. What was passed on live is then on its way to the reader until `until`.
    pub(super) fn take_seen(
        &mut self,
        finished: bool,
        until: Option<Instant>,
    ) -> Result<Option<Seen>> {
        let Some(capture) = &mut self.capture else {
            return Ok(Some(Seen::default()));
        };
        let Some(seen) = capture.take_seen(finished)? else {
            return Ok(None);
        };
        capture.take_failure().map_or(Ok(()), Err)?;
        self.held = std::mem::take(&mut capture.held);
        self.daemon_pipes.append(&mut capture.daemon_pipes);
        self.capture = None;
        for (index, to) in self.targets.into_iter().enumerate() {
            if !self.is_held(index) {
                self.deliveries.await_queued(to, until);
            }
        }
        Ok(Some(seen))
    }

    /// Gives up on the run's output. A search that is left behind keeps its matcher to itself.
    pub(super) fn abandon(&mut self) {
        if let Some(capture) = self.capture.take() {
            capture.stop_reading();
            capture.abandon();
            self.matcher = new_matcher(&self.patterns);
        }
    }

    pub(super) fn discard(&mut self) {
        self.held = [None, None];
    }

    /// The last run failed, or another is taking its place.
    pub fn reject(&mut self) {
        if self.mode == Clean {
            self.send_held([OutputStream::Stderr; 2]);
        }
    }

    /// The last run is one of a worker's that did its work.
    pub fn accept(&mut self) {
        if self.mode == Clean {
            self.send_held(self.targets);
        }
    }

    /// There will be no other run, so what is held goes out.
    pub fn release(&mut self, succeeded: bool) {
        if !succeeded {
            self.reject();
        }
        self.send_held(self.targets);
    }

    fn send_held(&mut self, targets: [OutputStream; 2]) {
        for (held, to) in std::mem::take(&mut self.held).into_iter().zip(targets) {
            if let Some(held) = held.filter(|held| held.len() > 0) {
                self.deliveries.push(to, held, self.deadline);
            }
        }
    }

    /// What has kept output from its reader since the last call. `None` while some is on its way.
    pub fn take_delivery(&mut self) -> Option<Result<Option<Loss>>> {
        let delivery = self.deliveries.take_result()?;
        let left = self
            .daemon_pipes
            .drain(..)
            .try_for_each(DaemonPipe::leave_to_relay);
        Some(left.and(delivery))
    }

    pub fn next_timeout(&self) -> Option<Instant> {
        self.deliveries.next_timeout()
    }

    pub fn reader_is_gone(&self) -> bool {
        self.targets[0] == OutputStream::Stdout && STDOUT.is_closed_by_peer()
    }

    /// Whether the last run added to a file that is stdout alone, and so presumably data. True
    /// once at most.
    pub fn has_written_to_data_file(&mut self) -> bool {
        let writes = self.stdout_writes.take();
        let has_written = writes.is_some_and(|writes| writes.has_command_written());
        self.watches_stdout &= !has_written;
        has_written
    }
}

fn new_matcher(patterns: &Patterns) -> Option<SharedMatcher> {
    Matcher::new(patterns.clone()).map(|matcher| Arc::new(Mutex::new(matcher)))
}
