//! A command that is run again and again, with the same input each time.

use std::ffi::{OsStr, OsString};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::matcher::{Patterns, Seen};
use super::output::{Output, OutputMode};
use super::stdin::{Stdin, StdinMode};
use super::{CANNOT_START, attempt_variable};
use crate::model::{Cut, Exit, Signal, Variables};
use crate::sys::{Ending, GraceDeadline, Launch, ProcessTree, earliest, interrupt, is_past};

/// How long what a command has left behind may write as part of it, as in a script with
/// `exec > >(tee log)`. After that it is taken for a daemon.
const LINGER: Duration = Duration::from_millis(250);

#[derive(Clone)]
pub struct CommandSpec {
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
    /// If it exits after we have passed an interrupt on, that counts as an end of its own.
    pub may_finish_after_interrupt: bool,
    pub patterns: Patterns,
}

enum Phase {
    Idle,
    Running,
    /// We have asked for it to be stopped, so its silence no longer matters.
    Stopping,
    /// It has ended by itself, but something still holds its output open.
    Lingering {
        ending: Ending,
        until: Instant,
    },
    /// The last of its output is being searched, and the last of its input accounted for.
    Searching {
        ending: Ending,
        deadline: GraceDeadline,
    },
    /// The last of its output is waiting for the reader.
    Delivering {
        ending: Ending,
        seen: Seen,
    },
}

pub struct Runner {
    spec: CommandSpec,
    stdin: Stdin,
    pub output: Output,
    phase: Phase,
    /// `--stall`, if this run has been stopped for it.
    stalled: Option<Duration>,
    /// The first failure of ours in this run. The command is stopped for it.
    failure: Option<anyhow::Error>,
}

impl Runner {
    /// Output may wait for its reader until `output_deadline`.
    pub fn new(spec: &CommandSpec, output_deadline: Option<Instant>) -> Self {
        Self {
            spec: spec.clone(),
            stdin: Stdin::new(spec.stdin),
            output: Output::new(spec, output_deadline),
            phase: Phase::Idle,
            stalled: None,
            failure: None,
        }
    }

    pub fn program(&self) -> &OsStr {
        &self.spec.argv[0]
    }

    /// True once at most: the run that has just started cannot be given the input of the one before.
    pub fn take_lost_input(&mut self) -> bool {
        self.stdin.take_lost()
    }

    /// The command finds its `attempt` and the `variables` in its environment.
    pub fn start(
        &mut self,
        attempt: u64,
        variables: &Variables,
        tree: &mut ProcessTree,
    ) -> Result<()> {
        let [stdout, stderr] = self.output.begin()?;
        let (stdin, helper) = self.stdin.begin()?;
        let mut variables = variables.clone();
        variables.push(attempt_variable(attempt));
        let launch = Launch {
            streams: [stdin, stdout, stderr],
            limit: self.spec.timeout.map(|timeout| Instant::now() + timeout),
            stop_signal: self.spec.stop_signal,
            helper,
            ..Launch::new(&self.spec.argv, variables)
        };
        tree.spawn(launch).context(CANNOT_START)?;
        self.phase = Phase::Running;
        Ok(())
    }

    /// A command that has ended by itself is past stopping, and its output keeps its time.
    pub fn stop(&mut self, cut: Cut, tree: &mut ProcessTree) {
        if matches!(self.phase, Phase::Running | Phase::Stopping) {
            self.phase = Phase::Stopping;
            tree.stop(cut);
        }
    }

    fn stalls_at(&self) -> Option<Instant> {
        let stall = self
            .spec
            .stall
            .filter(|_| matches!(self.phase, Phase::Running))?;
        Some(self.output.capture.as_ref()?.last_active()? + stall)
    }

    pub fn next_timeout(&self) -> Option<Instant> {
        let phase = match &self.phase {
            Phase::Lingering { until, .. } => Some(*until),
            Phase::Searching { deadline, .. } => deadline.until,
            _ => self.stalls_at(),
        };
        earliest([phase, self.output.next_timeout()])
    }

    /// Gives the result of the run once it is over. Call it after every sleep.
    pub fn tend(&mut self, tree: &mut ProcessTree) -> Option<Result<(Ending, Seen)>> {
        if let Err(error) = self.stdin.tend().and(self.output.tend()) {
            self.failure.get_or_insert(error);
            self.stop(Cut::Abandoned, tree);
        } else if is_past(self.stalls_at()) {
            self.stalled = self.spec.stall;
            self.stop(Cut::TimedOut, tree);
        }
        // Each step that is over hands on to the next at once.
        let mut phase = std::mem::replace(&mut self.phase, Phase::Idle);
        if matches!(phase, Phase::Running | Phase::Stopping)
            && let Some(ending) = tree.take_ending()
        {
            phase = self.after_the_command(ending.context(CANNOT_START));
        }
        if let Phase::Lingering { ending, until } = phase {
            phase = self.linger(ending, until);
        }
        if let Phase::Searching { ending, deadline } = phase {
            phase = self.search(ending, deadline);
        }
        if let Phase::Delivering { ending, seen } = phase {
            return self.deliver(ending, seen);
        }
        self.phase = phase;
        None
    }

    fn after_the_command(&mut self, ending: Result<Ending>) -> Phase {
        // Only now does stdin end. A command that saw it end early would take a part for the whole.
        self.stdin.end();
        let ending = ending.map(|ending| match ending {
            Ending::Stopped {
                cut: Cut::Interrupted,
                stuck: false,
                exit: Some(exit @ Exit::Code(_)),
            } if self.spec.may_finish_after_interrupt => Ending::Exited(exit),
            ending => ending,
        });
        match ending {
            Ok(ending @ Ending::Exited(_)) => {
                let capture = self.output.capture.as_ref();
                capture.inspect(|capture| capture.command_has_ended());
                let until = Instant::now() + LINGER;
                Phase::Lingering { ending, until }
            }
            Ok(ending) => self.stop_reading(ending),
            Err(error) => {
                self.failure.get_or_insert(error);
                self.stop_reading(cut_short(Cut::Abandoned))
            }
        }
    }

    fn linger(&mut self, ending: Ending, until: Instant) -> Phase {
        let is_cut = is_past(Some(until)) || interrupt().is_some() || self.failure.is_some();
        let capture = self.output.capture.as_mut();
        if is_cut || capture.is_none_or(|capture| capture.has_ended()) {
            return self.stop_reading(ending);
        }
        Phase::Lingering { ending, until }
    }

    fn stop_reading(&mut self, ending: Ending) -> Phase {
        let capture = self.output.capture.as_ref();
        capture.inspect(|capture| capture.stop_reading());
        let deadline = GraceDeadline::new(self.output_deadline(&ending));
        Phase::Searching { ending, deadline }
    }

    /// What a command that was stopped has left gets only the grace that follows any deadline.
    fn output_deadline(&self, ending: &Ending) -> Option<Instant> {
        match ending {
            Ending::Exited(_) => self.output.deadline,
            Ending::Stopped { .. } | Ending::NeverStarted(_) => Some(Instant::now()),
        }
    }

    fn search(&mut self, ending: Ending, mut deadline: GraceDeadline) -> Phase {
        let finished = matches!(ending, Ending::Exited(_));
        let searched = match self.stdin.has_ended() {
            true => self
                .output
                .take_seen(finished, self.output_deadline(&ending)),
            false => Ok(None),
        };
        match searched {
            Ok(Some(seen)) => return Phase::Delivering { ending, seen },
            Ok(None) if !deadline.has_passed() => return Phase::Searching { ending, deadline },
            Ok(None) => {}
            Err(error) => drop(self.failure.get_or_insert(error)),
        }
        // Not all of the output was searched, so the run counts as cut, whatever its status.
        self.output.abandon();
        let cut = interrupt().map_or(Cut::TimedOut, |_| Cut::Interrupted);
        Phase::Delivering {
            ending: if finished { cut_short(cut) } else { ending },
            seen: Seen::default(),
        }
    }

    fn deliver(&mut self, ending: Ending, seen: Seen) -> Option<Result<(Ending, Seen)>> {
        let Some(delivery) = self.output.take_delivery() else {
            self.phase = Phase::Delivering { ending, seen };
            return None;
        };
        let was_stopped = matches!(ending, Ending::Stopped { .. });
        let stalled = self.stalled.take().filter(|_| was_stopped);
        Some(match self.failure.take().map_or(delivery, Err) {
            Ok(loss) => Ok((
                ending,
                Seen {
                    loss,
                    stalled,
                    ..seen
                },
            )),
            Err(error) => {
                self.output.discard();
                Err(error)
            }
        })
    }
}

fn cut_short(cut: Cut) -> Ending {
    Ending::Stopped {
        cut,
        stuck: false,
        exit: None,
    }
}
