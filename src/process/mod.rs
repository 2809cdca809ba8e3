//! One run of a command: start it, tend its pipes, and leave nothing behind if it has to be stopped.

mod matcher;
mod output;
mod spool;
mod stdin;
mod stream;
mod tree;

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::time::Instant;

use anyhow::{Context as _, Result};

use matcher::Matcher;
pub use matcher::{Patterns, Seen};
use output::Output;
use stdin::Input;
pub use stream::{Loss, loss};
use tree::Tree;

use crate::context::Context;
use crate::model::words::{self, describe};
use crate::model::{CANNOT_RUN, NOT_FOUND, TIMED_OUT};
use crate::sys::io::STDERR;
use crate::sys::spawn::{Streams, is_out_of_resources, spawn};
use crate::sys::{PollFd, Signal, earliest, is_past, signals, terminal};

#[derive(Clone)]
pub struct Spec {
    pub argv: Vec<OsString>,
    pub timeout: Option<std::time::Duration>,
    /// `None` is /dev/null.
    pub stdin: Option<StdinMode>,
    pub output: OutputMode,
    /// Stdout is kept for a later command, so this one writes to stderr.
    pub stdout_is_reserved: bool,
    pub patterns: Patterns,
}

pub enum Ending {
    Exited(ExitStatus),
    /// We stopped it, for a limit or a signal. `stuck` if some of it is still there.
    Stopped {
        why: &'static str,
        stuck: bool,
    },
    NeverStarted(io::Error),
}

impl Ending {
    /// As a shell would give it.
    pub fn status(&self) -> u8 {
        match self {
            Self::Exited(exit) => exit
                .code()
                .or(exit.signal().map(|signal| 128 + signal))
                .unwrap_or(1) as u8,
            Self::Stopped { .. } => TIMED_OUT,
            Self::NeverStarted(error) if error.kind() == ErrorKind::NotFound => NOT_FOUND,
            Self::NeverStarted(_) => CANNOT_RUN,
        }
    }

    pub fn reason(&self, program: &OsString) -> String {
        match self {
            Self::Exited(exit) => match exit
                .signal()
                .map(|number| (number, Signal::try_from(number)))
            {
                None => format!("exit {}", self.status()),
                Some((_, Ok(signal))) => format!("killed by {}", signals::name(signal)),
                Some((number, Err(_))) => format!("killed by signal {number}"),
            },
            Self::Stopped { why, .. } => (*why).into(),
            Self::NeverStarted(error) if error.kind() != ErrorKind::NotFound => {
                format!("cannot be run: {}", describe(error))
            }
            Self::NeverStarted(_)
                if program.as_encoded_bytes().contains(&b'/') && Path::new(program).exists() =>
            {
                "its interpreter is not found (see its #! line, and its line endings)".into()
            }
            Self::NeverStarted(_) if program.as_encoded_bytes().contains(&b' ') => {
                "not found (to run a line of shell, use -c)".into()
            }
            Self::NeverStarted(_) => "not found".into(),
        }
    }
}

/// A command that is run again and again.
pub struct Runner {
    argv: Vec<OsString>,
    input: Input,
    pub output: Output,
}

impl Runner {
    pub fn new(spec: &Spec) -> Self {
        let output = Output::new(
            spec.output,
            spec.stdout_is_reserved,
            Matcher::new(spec.patterns.clone()),
        );
        Self {
            argv: spec.argv.clone(),
            input: Input::new(spec.stdin),
            output,
        }
    }

    pub fn program(&self) -> &OsString {
        &self.argv[0]
    }

    pub fn run(&mut self, attempt: u64, context: &mut Context) -> Result<(Ending, Seen)> {
        let [stdout, stderr] = self.output.begin(context)?;
        let streams = [self.input.begin()?, stdout, stderr];
        let limit = context
            .attempt_timeout
            .map(|timeout| Instant::now() + timeout);
        let mut pipes = Pipes {
            ends: Some((&mut self.input, &mut self.output)),
            trouble: None,
        };
        let ending = hold(&self.argv, attempt, streams, limit, &mut pipes, context)?;
        let trouble = pipes.trouble.map_or(Ok(()), Err);
        // Only now does stdin end: a command that saw it end early would take a part for the whole.
        let input = self.input.end();
        let seen = self
            .output
            .end(matches!(ending, Ending::Exited(_)), context);
        if trouble.is_err() || seen.is_err() {
            self.output.discard();
        }
        trouble.and(input).and(seen).map(|seen| (ending, seen))
    }
}

/// Runs an `--on-retry` script. Its failure is only a warning.
pub fn run_hook(argv: &[OsString], attempt: u64, context: &mut Context) -> Result<()> {
    let streams = [Some(null()?), STDERR.try_clone_to_owned().ok(), None];
    let mut pipes = Pipes {
        ends: None,
        trouble: None,
    };
    let ending = hold(
        argv,
        attempt,
        streams,
        context.deadline,
        &mut pipes,
        context,
    )?;
    if ending.status() != 0 && signals::interrupt().is_none() {
        context
            .console
            .warn(&format!("--on-retry failed: {}", ending.reason(&argv[0])));
    }
    Ok(())
}

fn null() -> Result<std::os::fd::OwnedFd> {
    Ok(File::open("/dev/null")
        .context("cannot open /dev/null")?
        .into())
}

/// The pipes to tend while a command runs, and the first failure in doing so.
struct Pipes<'a> {
    ends: Option<(&'a mut Input, &'a mut Output)>,
    trouble: Option<anyhow::Error>,
}

impl Pipes<'_> {
    /// Waits for something to happen, and moves a little data. Tells whether a child has ended.
    fn tend(&mut self, until: Option<Instant>, context: &mut Context) -> bool {
        let fds = self
            .ends
            .iter()
            .flat_map(|(input, output)| input.interest().into_iter().chain(output.interests()));
        let until = earliest([
            until,
            self.ends
                .as_ref()
                .and_then(|(input, _)| input.next_timeout()),
        ]);
        let child_ended = context.wait(fds.collect::<Vec<PollFd>>(), until);
        if let Some((input, output)) = &mut self.ends {
            self.trouble = self
                .trouble
                .take()
                .or(input.pump().and(output.pump()).err());
        }
        child_ended
    }
}

/// Runs a command to its end, or stops it at `limit`, on a signal or on trouble with its pipes.
fn hold(
    argv: &[OsString],
    attempt: u64,
    streams: Streams,
    limit: Option<Instant>,
    pipes: &mut Pipes,
    context: &mut Context,
) -> Result<Ending> {
    if signals::interrupt().is_some() {
        return Ok(Ending::Stopped {
            why: context.why_cut(),
            stuck: false,
        });
    }
    context.console.hide_status();
    let (bystanders, modes) = (
        tree::bystanders(&mut context.events),
        terminal::Modes::save(),
    );
    let child = match spawn(argv, attempt, streams, &mut context.events) {
        Ok(child) => child,
        Err(error) if is_out_of_resources(&error) => {
            return Err(error).context("cannot start a process");
        }
        Err(error) => return Ok(Ending::NeverStarted(error)),
    };
    while signals::interrupt().is_none() && pipes.trouble.is_none() {
        let cutoff = context.cutoff(limit);
        match context.events.child_status() {
            Some(status) => return Ok(Ending::Exited(status)),
            None if is_past(cutoff) => break,
            None => pipes.tend(cutoff, context),
        };
    }
    let why = context.why_cut();
    let stuck = !Tree::new(child, bystanders).stop(limit, pipes, context);
    if let Some(modes) = modes {
        modes.restore();
    }
    Ok(Ending::Stopped { why, stuck })
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum StdinMode {
    Auto,
    Replay,
    Inherit,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum OutputMode {
    Live,
    Clean,
    Last,
}

pub fn program_name(program: &std::ffi::OsStr) -> String {
    if program == crate::sys::spawn::SHELL {
        "sh".into()
    } else {
        words::program(program)
    }
}
