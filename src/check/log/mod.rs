//! `--log`: the first line that is either awaited or fatal decides, for good.

mod tail;

use std::ffi::OsString;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::ValueHint;

use self::tail::Tail;
use super::file::{is_record, missing};
use super::kind::{Kind, Probes, each};
use super::{Probe, Settings, Watch};
use crate::model::{Finding, Source, Truth, words};
use crate::sys::channel::CHUNK;
use crate::sys::files::Stamp;
use crate::sys::{Interest, is_past};
use crate::text::{Block, Pattern};

const UNFINISHED: &str = "not yet read to its end";
/// How long one try goes on reading a pipe that it has emptied. A fast writer is then read at its
/// own speed, and not a pipeful for each try.
const PIPE_PATIENCE: Duration = Duration::from_millis(10);

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Options {
    /// Pass once a line of PATH has matched. Follows truncation and rotation
    #[arg(long, value_names = ["PATH", "REGEX"], num_args = 2, allow_hyphen_values = true)]
    #[arg(value_hint = ValueHint::FilePath, conflicts_with = "invert")]
    log: Vec<OsString>,
}

impl Kind for Options {
    const OPTION: &str = "log";
    const MODIFIERS: &[&str] = &["fresh"];

    fn probes(self, settings: &Settings) -> Result<Probes> {
        let new = |pair: &[OsString]| Log::new(&pair[0], &pair[1], settings);
        each(self.log.chunks(2), new).context("invalid --log")
    }
}

/// Where reading begins.
enum Start {
    Beginning,
    /// `--fresh`: at whatever end the first probe finds.
    CurrentEnd,
    /// After what the file held when it was in this state.
    After(Stamp),
}

enum Progress {
    AtEnd,
    OutOfTime,
    Decided(Finding),
}

struct Log {
    path: PathBuf,
    patterns: Patterns,
    start: Start,
    tail: Option<Tail>,
    decision: Option<Finding>,
    largest: u64,
}

struct Patterns {
    ready: Pattern,
    stop: Option<Pattern>,
}

impl Patterns {
    fn decide(&self, block: Block) -> Option<Finding> {
        let ready = self.ready.lines(block).next().map(|(index, _)| index);
        let stop = self.stop.iter().flat_map(|stop| stop.lines(block)).next();
        match stop.filter(|(index, _)| ready.is_none_or(|ready| *index <= ready)) {
            Some((_, line)) => {
                let reason = format!("fatal line: {}", words::excerpt(line.bytes()));
                Some(Finding::new(Truth::Fatal, reason))
            }
            None => ready.map(|_| Finding::new(Truth::Holds, "matched")),
        }
    }
}

impl Log {
    fn new(path: &OsString, regex: &OsString, settings: &Settings) -> Result<Self> {
        ensure!(!path.is_empty(), "the path is empty (is a variable unset?)");
        ensure!(regex != "--", "it takes a PATH and a REGEX");
        let regex = regex.to_str().context("the regex is not UTF-8")?;
        Ok(Self {
            path: path.into(),
            patterns: Patterns {
                ready: Pattern::new(regex).map_err(anyhow::Error::msg)?,
                stop: settings.stop_match.clone(),
            },
            start: if settings.fresh {
                Start::CurrentEnd
            } else {
                Start::Beginning
            },
            tail: None,
            decision: None,
            largest: 0,
        })
    }

    /// Reads on in the file that is open, and then in the one that has replaced it, if one has.
    fn catch_up(&mut self, until: Option<Instant>) -> io::Result<Progress> {
        // Asked first, so that all that was written before a rotation is read below.
        let at_path = fs::metadata(&self.path).map(|file| Stamp::of(&file));
        if let Start::CurrentEnd = self.start {
            self.start = at_path
                .as_ref()
                .map_or(Start::Beginning, |stamp| Start::After(*stamp));
        }
        if let Some(tail) = &mut self.tail {
            let progress = read(tail, &self.patterns, until)?;
            if !matches!(progress, Progress::AtEnd) || tail.id == at_path?.id {
                return Ok(progress);
            }
        }
        let mut tail = Tail::open(&self.path)?;
        if let Start::After(old) = std::mem::replace(&mut self.start, Start::Beginning) {
            tail.skip(old)?;
        }
        read(self.tail.insert(tail), &self.patterns, until)
    }
}

fn read(tail: &mut Tail, patterns: &Patterns, until: Option<Instant>) -> io::Result<Progress> {
    let patience = Instant::now() + PIPE_PATIENCE;
    tail.follow_truncation()?;
    let mut buffer = vec![0; CHUNK];
    loop {
        let length = tail.read(&mut buffer)?;
        let mut decision = None;
        let visit = |block: Block| decision = decision.take().or_else(|| patterns.decide(block));
        match length {
            0 => tail.lines.peek(visit),
            _ => tail.lines.feed(&buffer[..length], visit),
        }
        if let Some(decision) = decision {
            return Ok(Progress::Decided(decision));
        }
        if length == 0 {
            match tail.empty_pipe() {
                Some(pipe) if !is_past(Some(patience)) => pipe.wait(patience),
                _ => return Ok(Progress::AtEnd),
            }
        } else if is_past(until) {
            return Ok(Progress::OutOfTime);
        }
    }
}

impl Probe for Log {
    fn kind(&self) -> &'static str {
        "log"
    }

    fn target(&self) -> String {
        words::path(&self.path)
    }

    fn source(&self) -> Source {
        Source::Files
    }

    fn file(&self) -> Option<&Path> {
        Some(&self.path)
    }

    fn probe_at_once(&mut self) -> Option<Finding> {
        self.decision.clone()
    }

    fn probe(&mut self, until: Option<Instant>) -> Finding {
        if let Some(decision) = self.probe_at_once() {
            return decision;
        }
        let finding = match self.catch_up(until) {
            Ok(Progress::Decided(decision)) => self.decision.insert(decision).clone(),
            Ok(Progress::AtEnd) => Finding::new(Truth::Fails, "no matching line"),
            Ok(Progress::OutOfTime) => Finding::new(Truth::Unknown, UNFINISHED),
            Err(error) => missing(&error),
        };
        let size = self.tail.as_ref().map_or(0, |tail| tail.offset);
        Finding {
            progress: is_record(&mut self.largest, size),
            ..finding
        }
    }

    fn watch(&self, watch: &mut Watch) {
        watch.path(&self.path, true);
    }

    fn is_decided(&self) -> bool {
        self.decision.is_some()
    }

    fn pipe(&self) -> Option<Interest> {
        self.tail.as_ref()?.empty_pipe()
    }

    fn unfinished(&self) -> Option<&'static str> {
        Some(UNFINISHED)
    }
}
