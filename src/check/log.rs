//! `--log`: the first line that is either awaited or fatal decides, for good.

use std::ffi::OsString;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::ValueHint;

use super::file::{is_record, missing};
use super::kind::{Kind, Probes, each};
use super::tail::Tail;
use super::{Probe, Settings, Watch};
use crate::model::{Finding, Source, Truth, words};
use crate::sys::files::Stamp;
use crate::sys::io::CHUNK;
use crate::sys::{is_past, signals};
use crate::text::{Block, Pattern};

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

struct Log {
    largest: u64,
    path: PathBuf,
    ready: Pattern,
    stop: Option<Pattern>,
    fresh: bool,
    /// With `--fresh`, the file as it was at the start, until it has been opened.
    old: Option<Stamp>,
    tail: Option<Tail>,
    decided: Option<(Truth, String)>,
}

impl Log {
    fn new(path: &OsString, regex: &OsString, settings: &Settings) -> Result<Self> {
        ensure!(!path.is_empty(), "the path is empty (is a variable unset?)");
        ensure!(regex != "--", "it takes a PATH and a REGEX");
        let regex = regex.to_str().context("the regex is not UTF-8")?;
        Ok(Self {
            path: path.into(),
            ready: Pattern::new(regex).map_err(anyhow::Error::msg)?,
            stop: settings.stop_match.clone(),
            fresh: settings.fresh,
            old: None,
            tail: None,
            decided: None,
            largest: 0,
        })
    }

    /// Reads on, and tells whether it came to the end or to a decision.
    fn catch_up(&mut self, until: Option<Instant>) -> io::Result<bool> {
        // Asked first, so that all that was written before a rotation is read below.
        let at_path = fs::metadata(&self.path).map(|file| Stamp::of(&file).id);
        if !self.read(until)? {
            return Ok(false);
        }
        if self.decided.is_some() || self.tail.as_ref().map(|tail| tail.id) == Some(at_path?) {
            return Ok(true);
        }
        let mut tail = Tail::open(&self.path)?;
        self.old.take().map_or(Ok(()), |old| tail.skip(old))?;
        self.tail = Some(tail);
        self.read(until)
    }

    fn read(&mut self, until: Option<Instant>) -> io::Result<bool> {
        let Some(tail) = self.tail.as_mut().filter(|_| self.decided.is_none()) else {
            return Ok(true);
        };
        let decide = |block: Block| {
            let ready = self.ready.lines(block).next().map(|(index, _)| index);
            let stop = self.stop.iter().flat_map(|stop| stop.lines(block)).next();
            match stop.filter(|(index, _)| ready.is_none_or(|ready| *index <= ready)) {
                Some((_, line)) => Some((
                    Truth::Fatal,
                    format!("fatal line: {}", words::excerpt(line.bytes())),
                )),
                None => ready.map(|_| (Truth::Holds, "matched".into())),
            }
        };
        tail.follow_truncation()?;
        let mut buffer = vec![0; CHUNK];
        loop {
            let length = tail.read(&mut buffer)?;
            let visit = |block: Block| self.decided = self.decided.take().or_else(|| decide(block));
            match length {
                0 => tail.lines.peek(visit),
                _ => tail.lines.feed(&buffer[..length], visit),
            }
            if length == 0 || self.decided.is_some() {
                return Ok(true);
            } else if is_past(until) || signals::interrupt().is_some() {
                return Ok(false);
            }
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

    fn probe(&mut self, until: Option<Instant>) -> Finding {
        if std::mem::take(&mut self.fresh) {
            self.old = Stamp::at(&self.path);
        }
        let finding = match (self.catch_up(until), &self.decided) {
            (_, Some((truth, reason))) => Finding::new(*truth, reason),
            (Ok(true), None) => Finding::new(Truth::Fails, "no matching line"),
            (Ok(false), None) => Finding::new(Truth::Unknown, "not yet read to its end"),
            (Err(error), None) => missing(&error),
        };
        let size = self.tail.as_ref().map_or(0, |tail| tail.offset);
        Finding {
            progress: is_record(&mut self.largest, size),
            ..finding
        }
    }

    fn watch(&self, watch: &mut Watch) {
        if self.decided.is_none() {
            watch.path(&self.path, true);
        }
    }
}
