//! `--log`: the first line that is either awaited or fatal decides, for good.

mod reader;

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::ValueHint;

use self::reader::LogReader;
use super::file::{Baseline, missing, note_growth};
use super::group::GroupContext;
use super::kind::{ProbeList, each};
use super::{Description, NextChange, Probe, Watch, WatchFor};
use crate::model::{Finding, Moment, Reason, Source, Truth, words};
use crate::sys::files::{self, Stamp, is_absent};
use crate::sys::is_past;
use crate::sys::streams::CHUNK;
use crate::text::{Block, MatchCounter, OpenLine, Search};

const UNFINISHED: &str = "not yet read to its end";
/// How long one try goes on reading a pipe that it has emptied. A fast writer is then read at its
/// own speed, and not a pipeful for each try.
const PIPE_READ_TIME: Duration = Duration::from_millis(10);

#[derive(clap::Args, Debug, Default, PartialEq)]
#[group(skip)]
pub(super) struct Options {
    /// Pass once a line of PATH has matched. Follows truncation and rotation
    #[arg(long, value_names = ["PATH", "REGEX"], num_args = 2, allow_hyphen_values = true)]
    #[arg(value_hint = ValueHint::FilePath, conflicts_with = "invert")]
    log: Vec<OsString>,
}

impl Options {
    pub(super) fn probes(&self, group: &GroupContext) -> Result<Vec<ProbeList>> {
        let new = |pair: &[OsString]| Log::new(&pair[0], &pair[1], group);
        each(self.log.chunks(2), new)
    }
}

/// Where reading begins.
enum ReadFrom {
    Beginning,
    /// `--fresh`: at the end that the file has when the run begins.
    CurrentEnd,
    /// At the end that it has when its group's services start.
    EndAtLaunch,
    /// After what the file held when it was in this state.
    After(Stamp),
    /// It could not be looked at then, and may hold old lines: at the end that it has when it is first opened.
    FirstEnd,
}

enum ReadEnd {
    AtEnd,
    OutOfTime,
    Decided(Finding),
}

struct Log {
    path: PathBuf,
    patterns: LogPatterns,
    start: ReadFrom,
    reader: Option<LogReader>,
    decision: Option<Finding>,
    largest: u64,
}

struct LogPatterns {
    awaited: MatchCounter,
    stop: Option<Search>,
}

impl LogPatterns {
    fn decide(&mut self, block: Block, open_line: &mut OpenLine) -> Option<Finding> {
        let ready = self.awaited.scan(block, open_line);
        let stop = self.stop.as_mut().and_then(|stop| stop.scan(block));
        match stop.filter(|(index, _)| ready.is_none_or(|ready| *index <= ready)) {
            Some((_, line)) => {
                let reason = format!("fatal line: {}", words::excerpt(line));
                Some(Finding {
                    evidence: self.awaited.evidence(),
                    ..Finding::new(Truth::Fatal, reason)
                })
            }
            None => ready.map(|_| self.awaited.finding()),
        }
    }

    /// The finding while no line has decided.
    fn undecided(&self) -> Finding {
        let mut finding = self.awaited.finding();
        if let Some(clue) = self.stop.as_ref().and_then(Search::clue)
            && Some(clue) != self.awaited.clue()
        {
            let reason = format!("{}, nor for --stop-match ({clue})", finding.reason);
            finding.reason = Reason::Found(reason);
        }
        finding
    }
}

impl Log {
    fn new(path: &OsString, regex: &OsString, group: &GroupContext) -> Result<Self> {
        ensure!(
            !path.is_empty(),
            "invalid --log: the path is empty (is a variable unset?)"
        );
        ensure!(
            path != "--" && regex != "--",
            "--log takes a PATH and a REGEX before -- (is a variable unset?)"
        );
        let awaited = group.awaiting(group.settings.patterns.read("--log", regex)?);
        let (start, awaited) = if group.place.has_services {
            (ReadFrom::EndAtLaunch, awaited.of_new_lines())
        } else if group.options.shared.fresh {
            (ReadFrom::CurrentEnd, awaited.of_new_lines())
        } else {
            (ReadFrom::Beginning, awaited)
        };
        Ok(Self {
            path: path.into(),
            patterns: LogPatterns {
                awaited,
                stop: group.settings.stop_match.clone().map(Search::new),
            },
            start,
            reader: None,
            decision: None,
            largest: 0,
        })
    }

    /// Reads on in the file that is open, and then in the one that has replaced it, if one has.
    fn catch_up(&mut self, until: Option<Instant>) -> io::Result<ReadEnd> {
        // The path is looked at before the open file is read. In the other order, lines written
        // just before a rotation could be missed.
        let at_path = files::metadata(&self.path).map(|file| Stamp::of(&file));
        if let Some(reader) = &mut self.reader
            && reader.reopen(&self.path)?
        {
            let progress = read(reader, &mut self.patterns, until)?;
            if !matches!(progress, ReadEnd::AtEnd) || reader.id == at_path?.id {
                return Ok(progress);
            }
        }
        self.open()?;
        match &mut self.reader {
            Some(reader) => read(reader, &mut self.patterns, until),
            None => Ok(ReadEnd::AtEnd),
        }
    }

    fn open(&mut self) -> io::Result<()> {
        let opened = LogReader::open(&self.path);
        if matches!(self.start, ReadFrom::FirstEnd) && opened.as_ref().is_err_and(is_absent) {
            self.start = ReadFrom::Beginning;
        }
        let mut reader = opened?;
        match self.start {
            ReadFrom::After(old) => reader.skip(old)?,
            ReadFrom::FirstEnd => reader.skip(reader.stamp()?)?,
            ReadFrom::Beginning | ReadFrom::CurrentEnd | ReadFrom::EndAtLaunch => {}
        }
        self.start = ReadFrom::Beginning;
        self.reader = Some(reader);
        Ok(())
    }

    /// From now on, only new lines count. The file is opened at once, so that the lines that it has
    /// can be told from those that may soon replace them.
    fn skip_old_lines(&mut self) {
        self.start = match Baseline::of(&files::metadata(&self.path)) {
            Baseline::Was(stamp) => ReadFrom::After(stamp),
            Baseline::Absent => ReadFrom::Beginning,
            Baseline::Unknown => ReadFrom::FirstEnd,
        };
        // If this fails, the next probe tries again and gives the reason.
        let _ = self.open();
        self.close_between_looks();
    }

    fn close_between_looks(&mut self) {
        if let Some(reader) = &mut self.reader {
            reader.close_between_looks();
        }
    }
}

fn read(
    reader: &mut LogReader,
    patterns: &mut LogPatterns,
    until: Option<Instant>,
) -> io::Result<ReadEnd> {
    let stop_reading_at = Instant::now() + PIPE_READ_TIME;
    reader.follow_truncation()?;
    let mut buffer = vec![0; CHUNK];
    loop {
        let length = reader.read(&mut buffer)?;
        let mut decision = None;
        let visit = |block: Block| {
            decision = decision
                .take()
                .or_else(|| patterns.decide(block, &mut reader.open_line))
        };
        match length {
            0 => reader.lines.peek(visit),
            _ => reader.lines.feed(&buffer[..length], visit),
        }
        if let Some(decision) = decision {
            return Ok(ReadEnd::Decided(decision));
        }
        if length == 0 {
            match &reader.empty_pipe {
                Some(pipe) if !is_past(Some(stop_reading_at)) => pipe.wait(stop_reading_at),
                _ => return Ok(ReadEnd::AtEnd),
            }
        } else if is_past(until) {
            return Ok(ReadEnd::OutOfTime);
        }
    }
}

impl Probe for Log {
    fn describe(&self) -> Description {
        Description {
            file: Some(self.path.clone()),
            awaited_lines: Some(self.patterns.awaited.goal()),
            reason_if_cut: Some(UNFINISHED),
            ..Description::new("log", words::path(&self.path), Source::Files)
        }
    }

    fn prepare(&mut self, moment: Moment) {
        match (&self.start, moment) {
            (_, Moment::GroupIsReused | Moment::StageIsJoined) => {
                self.patterns.awaited.mark_complete();
                self.decision = Some(self.patterns.awaited.finding());
            }
            (ReadFrom::CurrentEnd, _) | (ReadFrom::EndAtLaunch, Moment::GroupStarts) => {
                self.skip_old_lines()
            }
            _ => {}
        }
    }

    fn probe_at_once(&mut self) -> Option<Finding> {
        self.decision.clone()
    }

    fn probe(&mut self, until: Option<Instant>) -> Finding {
        if let Some(decision) = self.probe_at_once() {
            return decision;
        }
        self.prepare(Moment::RunStarts);
        let finding = match self.catch_up(until) {
            Ok(ReadEnd::Decided(decision)) => self.decision.insert(decision).clone(),
            Ok(ReadEnd::AtEnd) => self.patterns.undecided(),
            Ok(ReadEnd::OutOfTime) => Finding::new(Truth::Unknown, UNFINISHED),
            Err(error) => missing(&self.path, &error),
        };
        self.close_between_looks();
        let size = self.reader.as_ref().map_or(0, |reader| reader.offset);
        Finding {
            progress: note_growth(&mut self.largest, size),
            ..finding
        }
    }

    fn watch(&mut self, watch: &mut Watch) {
        watch.path(&self.path, WatchFor::Writes);
    }

    fn next_change(&self) -> NextChange {
        if self.decision.is_some() {
            return NextChange::Never;
        }
        match self
            .reader
            .as_ref()
            .and_then(|reader| reader.empty_pipe.as_ref())
        {
            Some(pipe) if pipe.has_fired() => NextChange::Now,
            _ => NextChange::Unknown,
        }
    }
}
