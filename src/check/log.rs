//! `--log`: the first line that is either awaited or fatal decides, for good.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Instant;

use super::files::{Stamp, missing};
use super::tail::Tail;
use super::{Answer, Finding, Probe, Truth, Watch};
use crate::report::words;
use crate::sys::io::CHUNK;
use crate::sys::{is_past, signals};
use crate::text::{Block, Pattern};

pub(super) struct Log {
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
    pub(super) fn new(path: &Path, ready: Pattern, stop: Option<Pattern>, fresh: bool) -> Self {
        Self {
            path: path.into(),
            ready,
            stop,
            fresh,
            old: None,
            tail: None,
            decided: None,
        }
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

    fn begin(&mut self) {
        self.old = self.fresh.then(|| Stamp::at(&self.path)).flatten();
    }

    fn probe(&mut self, until: Option<Instant>) -> Answer {
        let finding = match (self.catch_up(until), &self.decided) {
            (_, Some((truth, reason))) => Finding::new(*truth, reason),
            (Ok(true), None) => Finding::new(Truth::Fails, "no matching line"),
            (Ok(false), None) => Finding::new(Truth::Unknown, "not yet read to its end"),
            (Err(error), None) => missing(&error),
        };
        Answer::Now(Finding {
            size: self.tail.as_ref().map_or(0, |tail| tail.offset),
            ..finding
        })
    }

    fn watch(&self, watch: &mut Watch) {
        if self.decided.is_none() {
            watch.path(&self.path, true);
        }
    }
}
