//! Gives every run of the command the same input.

use std::fs::File;
use std::io::{Seek, SeekFrom};

use anyhow::{Context, Result};

use super::replay::{Intake, Replay};
use crate::model::Pid;
use crate::sys::streams::{self, STDIN, StreamKind};

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum StdinMode {
    Auto,
    Replay,
    Inherit,
}

pub(super) enum Stdin {
    Inherit,
    /// A pipe that we cannot peek into is inherited, and has served this many runs.
    Unrepeatable {
        runs: u64,
    },
    Null,
    /// A file, and where it stood at the start.
    Rewind(File, u64),
    Replay(Replay),
}

impl Stdin {
    pub(super) fn new(mode: Option<StdinMode>) -> Self {
        match (mode, STDIN.kind()) {
            (None, _) => Self::Null,
            (Some(StdinMode::Inherit), _) => Self::Inherit,
            (_, StreamKind::File { .. } | StreamKind::Disk) => {
                Self::rewinding().unwrap_or(Self::Inherit)
            }
            (Some(StdinMode::Replay), _) => Self::Replay(Replay::new(Intake::ReadAhead)),
            (_, StreamKind::Other) => Self::Inherit,
            _ if STDIN.can_peek() => Self::Replay(Replay::new(Intake::Peek)),
            _ => Self::Unrepeatable { runs: 0 },
        }
    }

    fn rewinding() -> Result<Self> {
        let mut file = STDIN.duplicate()?;
        let start = file.stream_position()?;
        Ok(Self::Rewind(file, start))
    }

    /// The next run's stdin, where `None` is ours, and a child of ours that serves it.
    pub(super) fn begin(&mut self) -> Result<(Option<File>, Option<Pid>)> {
        match self {
            Self::Inherit => {}
            Self::Unrepeatable { runs } => *runs += 1,
            Self::Null => {
                let null = streams::null().context("cannot open the null device")?;
                return Ok((Some(null), None));
            }
            Self::Rewind(file, start) => {
                let start = SeekFrom::Start(*start);
                file.seek(start).context("cannot rewind stdin")?;
            }
            Self::Replay(replay) => {
                let (pipe, helper) = replay.begin().context("cannot replay stdin")?;
                return Ok((Some(pipe), helper));
            }
        }
        Ok((None, None))
    }

    /// True once at most: a second run has begun, and lacks what the first one read.
    pub(super) fn take_lost(&mut self) -> bool {
        let is_lost = matches!(self, Self::Unrepeatable { runs: 2.. });
        if is_lost {
            *self = Self::Inherit;
        }
        is_lost
    }

    /// Call this after every sleep. An error means that the command has to be stopped.
    pub(super) fn tend(&mut self) -> Result<()> {
        match self {
            Self::Replay(replay) => replay.tend().context("cannot replay stdin"),
            _ => Ok(()),
        }
    }

    /// The command is gone.
    pub(super) fn end(&mut self) {
        if let Self::Replay(replay) = self {
            replay.end();
        }
    }

    /// Whether all that the command has read is accounted for.
    pub(super) fn has_ended(&self) -> bool {
        !matches!(self, Self::Replay(replay) if replay.is_feeding())
    }
}
