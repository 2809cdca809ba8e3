//! A command that is run again and again, with the same input each time.

use std::ffi::{OsStr, OsString};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::matcher::{Matcher, Patterns, Seen};
use super::outbox::Patience;
use super::output::{Output, OutputMode};
use super::stdin::{Input, StdinMode};
use super::{Ending, JobId, Launch, Supervisor, attempt_variable};
use crate::model::{Cut, Signal};
use crate::sys::{Interest, earliest, is_past, signals};

/// How long what a command has left behind may write as part of it, as in a script with
/// `exec > >(tee log)`. After that it is taken for a daemon.
const LINGER: Duration = Duration::from_millis(250);

#[derive(Clone)]
pub struct Spec {
    pub argv: Vec<OsString>,
    /// For one run.
    pub timeout: Option<Duration>,
    /// How long a run may go without writing anything.
    pub stall: Option<Duration>,
    pub stop_signal: Signal,
    /// `None` gives it no input.
    pub stdin: Option<StdinMode>,
    pub output: OutputMode,
    /// Stdout is kept for a later command, so this one writes to stderr.
    pub stdout_is_reserved: bool,
    pub patterns: Patterns,
}

enum Stage {
    Idle,
    Running(JobId),
    /// It has ended by itself, but something still holds its output open.
    Lingering {
        ending: Ending,
        until: Instant,
    },
    /// The last of its output is being searched.
    Searching {
        ending: Ending,
        patience: Patience,
    },
    /// The last of its output is waiting for the reader.
    Delivering {
        ending: Ending,
        seen: Seen,
    },
}

pub struct Runner {
    argv: Vec<OsString>,
    timeout: Option<Duration>,
    stall: Option<Duration>,
    /// This run is being stopped because it went silent.
    has_stalled: bool,
    stop_signal: Signal,
    input: Input,
    pub output: Output,
    stage: Stage,
    /// The first failure of ours in this run. The command is stopped for it.
    trouble: Option<anyhow::Error>,
}

impl Runner {
    /// Output may wait for its reader until `output_deadline`.
    pub fn new(spec: &Spec, output_deadline: Option<Instant>) -> Self {
        let matcher = Matcher::new(spec.patterns.clone());
        Self {
            argv: spec.argv.clone(),
            timeout: spec.timeout,
            stall: spec.stall,
            has_stalled: false,
            stop_signal: spec.stop_signal,
            input: Input::new(spec.stdin),
            output: Output::new(
                spec.output,
                spec.stdout_is_reserved,
                matcher,
                output_deadline,
            ),
            stage: Stage::Idle,
            trouble: None,
        }
    }

    pub fn program(&self) -> &OsStr {
        &self.argv[0]
    }

    /// True once at most: the run that has just started cannot be given the input of the one before.
    pub fn take_lost_input(&mut self) -> bool {
        self.input.take_lost()
    }

    pub fn start(&mut self, attempt: u64, supervisor: &mut Supervisor) -> Result<()> {
        self.output.last_active = self.stall.map(|_| Instant::now());
        self.has_stalled = false;
        let [stdout, stderr] = self.output.begin()?;
        let launch = Launch {
            streams: [self.input.begin()?, stdout, stderr],
            limit: self.timeout.map(|timeout| Instant::now() + timeout),
            stop_signal: self.stop_signal,
            helper: self.input.helper(),
            ..Launch::new(&self.argv, vec![attempt_variable(attempt)])
        };
        self.stage = Stage::Running(supervisor.start(launch)?);
        Ok(())
    }

    /// A command that has ended by itself is past stopping, and its output keeps its time.
    pub fn stop(&mut self, cut: Cut, supervisor: &mut Supervisor) {
        if let Stage::Running(job) = self.stage {
            // It is going anyway, so its silence no longer matters.
            self.output.last_active = None;
            supervisor.stop(job, cut);
        }
    }

    fn stalls_at(&self) -> Option<Instant> {
        let is_running = matches!(self.stage, Stage::Running(_));
        Some(self.output.last_active.filter(|_| is_running)? + self.stall?)
    }

    pub fn interests(&self) -> impl Iterator<Item = Interest> {
        self.input
            .interest()
            .into_iter()
            .chain(self.output.interests())
    }

    pub fn next_timeout(&self) -> Option<Instant> {
        let stage = match &self.stage {
            Stage::Lingering { until, .. } => Some(*until),
            Stage::Searching { patience, .. } => patience.until,
            _ => self.stalls_at(),
        };
        earliest([
            stage,
            self.input.next_timeout(),
            self.output.outbox.next_timeout(),
        ])
    }

    /// Moves a little data, and gives the result of the run once it is over. Call it after every wait.
    pub fn tend(&mut self, supervisor: &mut Supervisor) -> Option<Result<(Ending, Seen)>> {
        let pumped = self.input.pump().and(self.output.pump());
        if pumped.is_err() {
            self.note(pumped);
            self.stop(Cut::Abandoned, supervisor);
        } else if is_past(self.stalls_at()) {
            self.has_stalled = true;
            self.stop(Cut::TimedOut, supervisor);
        }
        loop {
            self.stage = match std::mem::replace(&mut self.stage, Stage::Idle) {
                Stage::Running(job) if self.advance_if_ended(job, supervisor) => continue,
                Stage::Lingering { ending, until } if !self.may_linger(until) => {
                    self.end_output(ending)
                }
                Stage::Searching {
                    ending,
                    mut patience,
                } => match self.output.take_seen() {
                    Some(seen) => Stage::Delivering { ending, seen },
                    None if patience.has_run_out() => unsearched(ending),
                    None => {
                        self.stage = Stage::Searching { ending, patience };
                        return None;
                    }
                },
                Stage::Delivering { ending, seen } if self.output.outbox.is_empty() => {
                    return Some(self.result(ending, seen));
                }
                waiting => {
                    self.stage = waiting;
                    return None;
                }
            };
        }
    }

    /// If the job has ended, moves on to the next stage.
    fn advance_if_ended(&mut self, job: JobId, supervisor: &mut Supervisor) -> bool {
        let Some(ending) = supervisor.take_ending(job) else {
            return false;
        };
        // Only now does stdin end. A command that saw it end early would take a part for the whole.
        let input = self.input.end();
        self.note(input);
        self.stage = match ending {
            Ok(ending @ Ending::Exited(_)) => {
                self.output.read_ahead();
                let until = Instant::now() + LINGER;
                Stage::Lingering { ending, until }
            }
            Ok(ending) => self.end_output(ending),
            Err(error) => {
                self.note(Err(error));
                self.end_output(Ending::Stopped {
                    cut: Cut::Abandoned,
                    stuck: false,
                    exit: None,
                })
            }
        };
        true
    }

    fn may_linger(&self, until: Instant) -> bool {
        let is_cut =
            is_past(Some(until)) || signals::interrupt().is_some() || self.trouble.is_some();
        !is_cut && self.output.has_writers()
    }

    fn end_output(&mut self, ending: Ending) -> Stage {
        let finished = matches!(ending, Ending::Exited(_));
        // What a command that was stopped has left gets only a last call.
        let until = if finished {
            self.output.deadline
        } else {
            Some(Instant::now())
        };
        let ended = self.output.end(finished, until);
        self.note(ended);
        let patience = Patience::new(until);
        Stage::Searching { ending, patience }
    }

    fn result(&mut self, ending: Ending, seen: Seen) -> Result<(Ending, Seen)> {
        let loss = self.output.outbox.take_loss();
        let result = self.trouble.take().map_or(loss, Err);
        if result.is_err() {
            self.output.discard();
        }
        let was_stopped = matches!(ending, Ending::Stopped { .. });
        let seen = Seen {
            loss: result?,
            stalled: self.stall.filter(|_| self.has_stalled && was_stopped),
            ..seen
        };
        Ok((ending, seen))
    }

    fn note(&mut self, result: Result<()>) {
        self.trouble = self.trouble.take().or(result.err());
    }
}

/// There was no time to search all of the output, so the run counts as cut, whatever its status.
fn unsearched(ending: Ending) -> Stage {
    let cut = match signals::interrupt() {
        Some(_) => Cut::Interrupted,
        None => Cut::TimedOut,
    };
    let ending = match ending {
        Ending::Exited(_) => Ending::Stopped {
            cut,
            stuck: false,
            exit: None,
        },
        ending => ending,
    };
    let seen = Seen::default();
    Stage::Delivering { ending, seen }
}
