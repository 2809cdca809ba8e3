//! `--file`, and what `--non-empty`, `--fresh`, `--newer` and `--stable` ask of any file.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::Result;
use clap::ValueHint;

use super::closed::ClosedFilter;
use super::group::GroupContext;
use super::kind::{ProbeList, each};
use super::{Description, Probe, Watch, WatchFor};
use crate::model::{Finding, Moment, Source, Truth, words};
use crate::sys::files::{self, Metadata, Stamp, is_absent};
use crate::sys::watcher::EntryRole;
use crate::values;

#[derive(clap::Args, Debug, Default, PartialEq)]
#[group(skip)]
pub(super) struct Options {
    /// Pass when PATH exists. Its folders need not exist yet
    #[arg(short, long, value_name = "PATH", value_parser = values::path())]
    #[arg(value_hint = ValueHint::AnyPath)]
    pub file: Vec<PathBuf>,
}

impl Options {
    pub(super) fn probes(&self, group: &GroupContext) -> Result<Vec<ProbeList>> {
        each(&self.file, |path| Ok(probe(path.clone(), group)))
    }
}

pub(super) fn probe(path: PathBuf, group: &GroupContext) -> impl Probe + use<> {
    Exists {
        path,
        demands: Demands::of(group),
        at_start: Baseline::Unknown,
        largest: 0,
    }
}

/// What a file must be, beyond being there.
pub(super) struct Demands {
    non_empty: bool,
    pub fresh: bool,
    pub stable: bool,
    pub newer: Vec<PathBuf>,
    pub closed: Option<ClosedFilter>,
}

impl Demands {
    pub(super) fn of(group: &GroupContext) -> Self {
        Self {
            non_empty: group.options.shared.non_empty,
            fresh: group.options.shared.fresh,
            stable: group.settings.stable,
            newer: group.options.shared.newer.clone(),
            closed: group.options.shared.closed.then(ClosedFilter::default),
        }
    }

    /// Those that can change the answer.
    pub(super) fn changes(&self) -> WatchFor {
        if self.non_empty
            || self.fresh
            || self.stable
            || !self.newer.is_empty()
            || self.closed.is_some()
        {
            WatchFor::Writes
        } else {
            WatchFor::Existence
        }
    }

    pub(super) fn watch_newer(&self, watch: &mut Watch) {
        for other in &self.newer {
            watch.path_as(EntryRole::Detail, other, WatchFor::Writes);
        }
    }

    /// Why `file` is not newer than all the files of `--newer`.
    fn fault_in_age(&self, file: &Metadata) -> Option<Finding> {
        self.newer
            .iter()
            .find_map(|other| Self::fault_beside(other, file))
    }

    fn fault_beside(other: &Path, file: &Metadata) -> Option<Finding> {
        let is_newer = || io::Result::Ok(file.modified()? > fs::metadata(other)?.modified()?);
        let name = || words::path(other);
        match is_newer() {
            Ok(true) => None,
            Ok(false) => Some(Finding::new(
                Truth::Fails,
                format!("not newer than {}", name()),
            )),
            Err(error) if is_absent(&error) => None,
            Err(error) => Some(Finding::new(
                Truth::Unknown,
                format!("--newer {}: {}", name(), words::describe(&error)),
            )),
        }
    }

    /// Judges by all but `--closed`, which is costly and so comes last. `at_start` is what was at
    /// `path` when the run began.
    pub(super) fn judge(&self, path: &Path, file: &Metadata, at_start: Option<Stamp>) -> Finding {
        let stamp = Stamp::of(file);
        let finding = if self.fresh && at_start == Some(stamp) {
            Finding::new(Truth::Fails, "unchanged since the start")
        } else if let Some(fault) = self.fault_in_age(file) {
            fault
        } else {
            match self.non_empty.then(|| is_empty(path, file)) {
                Some(Ok(true)) => Finding::new(Truth::Fails, "empty"),
                Some(Err(error)) => Finding::unknown(&error),
                Some(Ok(false)) | None => Finding::new(Truth::Holds, "exists"),
            }
        };
        let mut hasher = DefaultHasher::new();
        stamp.hash(&mut hasher);
        Finding {
            stamp: hasher.finish(),
            ..finding
        }
    }
}

fn is_empty(path: &Path, file: &Metadata) -> io::Result<bool> {
    if file.is_dir() {
        Ok(fs::read_dir(path)?.next().is_none())
    } else {
        Ok(file.len() == 0)
    }
}

/// Why `path` could not be opened or looked at.
pub(super) fn missing(path: &Path, error: &io::Error) -> Finding {
    if !is_absent(error) {
        return Finding::unknown(error);
    }
    let last_there = path
        .ancestors()
        .find_map(|step| Some((step, fs::symlink_metadata(step).ok()?)));
    let link = last_there.filter(|(step, file)| file.is_symlink() && !step.exists());
    let reason = match link {
        None => "not found".into(),
        Some((link, _)) if link == path => "a link to nowhere".into(),
        Some((link, _)) => format!("{} is a link to nowhere", words::path(link)),
    };
    Finding::new(Truth::Fails, reason)
}

/// Keeps the `largest` size so far, and tells whether `size` is a new one, which counts as progress.
pub(super) fn note_growth(largest: &mut u64, size: u64) -> bool {
    let is_record = size > *largest;
    *largest = size.max(*largest);
    is_record
}

/// What was at a path when the run began, for `--fresh`.
#[derive(Clone, Copy)]
pub(super) enum Baseline {
    /// No look has succeeded yet. An old file may be there, so the first one that does counts.
    Unknown,
    Absent,
    Was(Stamp),
}

impl Baseline {
    pub(super) fn of(file: &io::Result<Metadata>) -> Self {
        match file {
            Ok(file) => Self::Was(Stamp::of(file)),
            Err(error) if is_absent(error) => Self::Absent,
            Err(_) => Self::Unknown,
        }
    }

    fn stamp(self) -> Option<Stamp> {
        match self {
            Self::Was(stamp) => Some(stamp),
            Self::Unknown | Self::Absent => None,
        }
    }
}

struct Exists {
    path: PathBuf,
    demands: Demands,
    at_start: Baseline,
    largest: u64,
}

impl Exists {
    fn look(&mut self) -> io::Result<Metadata> {
        let file = files::metadata(&self.path);
        if let Baseline::Unknown = self.at_start {
            self.at_start = Baseline::of(&file);
        }
        file
    }
}

impl Probe for Exists {
    fn describe(&self) -> Description {
        Description {
            file: Some(self.path.clone()),
            ..Description::new("file", words::path(&self.path), Source::Files)
        }
    }

    fn prepare(&mut self, moment: Moment) {
        if moment == Moment::StageIsJoined {
            self.at_start = Baseline::Absent;
        }
        // An error shows again at the first try.
        let _ = self.look();
    }

    fn probe(&mut self, _: Option<Instant>) -> Finding {
        let file = match self.look() {
            Ok(file) => file,
            Err(error) => return missing(&self.path, &error),
        };
        let progress = note_growth(&mut self.largest, file.len());
        let mut finding = self.demands.judge(&self.path, &file, self.at_start.stamp());
        if let (Some(closed), Truth::Holds) = (&mut self.demands.closed, finding.truth)
            && let Some(fault) = closed.apply(&mut vec![(self.path.clone(), file)], 1)
        {
            finding.truth = fault.truth;
            finding.reason = fault.reason;
        }
        Finding {
            progress,
            ..finding
        }
    }

    fn watch(&mut self, watch: &mut Watch) {
        watch.path(&self.path, self.demands.changes());
        self.demands.watch_newer(watch);
    }
}
