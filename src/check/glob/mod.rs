//! `--glob`.

mod old_matches;
mod scope;
mod tally;
mod walk;
mod watched;

use std::ops::ControlFlow::{Break, Continue};
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result};
use clap::ValueHint;

use self::old_matches::OldMatches;
use self::scope::Scope;
use self::tally::MatchTally;
use self::walk::{End, Segment, Visit, walk};
use self::watched::{Matches, WatchedTree};
use super::file::{Demands, note_growth};
use super::group::GroupContext;
use super::kind::{Kind, ProbeList, each};
use super::{Description, Probe, Watch};
use crate::model::{Cut, Export, Finding, Moment, Source, Truth, words};
use crate::values;

#[derive(clap::Args, Debug, Default, PartialEq)]
#[group(skip)]
pub(super) struct Options {
    /// Pass when some path matches. ** spans folders, and * skips dot files
    #[arg(long, value_name = "PATTERN", value_parser = values::path())]
    #[arg(value_hint = ValueHint::AnyPath)]
    glob: Vec<PathBuf>,
}

impl Options {
    pub(super) fn probes(&self, group: &GroupContext) -> Result<Vec<ProbeList>> {
        let (options, shared) = (group.options, &group.options.shared);
        let counts_lines = [Kind::Log, Kind::Says]
            .iter()
            .any(|kind| options.kinds.contains(kind));
        let count = shared.match_count.filter(|_| !counts_lines).unwrap_or(1);
        // In these cases a match can come to pass, or is needed again, with no event of its own.
        let needs_every_match = count > 1 || shared.closed || !shared.newer.is_empty();
        each(self.glob.iter().enumerate(), |(index, pattern)| {
            let segments = walk::parse(pattern)
                .with_context(|| format!("invalid --glob: '{}'", words::path(pattern)))?;
            Ok(Glob {
                pattern: pattern.clone(),
                segments,
                demands: Demands::of(group),
                needed: count.try_into().unwrap_or(usize::MAX),
                most_so_far: 0,
                names_file: group.place.names_file && index == 0,
                at_start: match shared.fresh {
                    true => OldMatches::unread(),
                    false => OldMatches::none(),
                },
                matches: if group.settings.stable || shared.invert || needs_every_match {
                    Matches::AlwaysWalked
                } else {
                    Matches::LeftToEvents
                },
                watched: None,
            })
        })
    }
}

struct Glob {
    pattern: PathBuf,
    segments: Vec<Segment>,
    demands: Demands,
    /// How many matches must pass.
    needed: usize,
    most_so_far: u64,
    /// It sets `SMARTDELAY_FILE`.
    names_file: bool,
    at_start: OldMatches,
    matches: Matches,
    watched: Option<WatchedTree>,
}

impl Glob {
    /// The first match by name that passes. A walk that has stopped early may not have seen it.
    fn first_by_name(
        &self,
        mut tally: MatchTally,
        end: End,
        until: Option<Instant>,
    ) -> Option<PathBuf> {
        if end == End::Stopped {
            walk(&self.segments, &Scope::Everywhere, until, |visit| {
                tally.note(visit, &self.demands, &self.at_start);
                Continue(())
            });
        }
        let first = tally.first()?;
        // The walk begins at ".", which a shell would show only if the pattern does.
        let path = first.strip_prefix(".").unwrap_or(first);
        Some(if self.pattern.starts_with(".") {
            Path::new(".").join(path)
        } else {
            path.into()
        })
    }
}

impl Probe for Glob {
    fn describe(&self) -> Description {
        Description::new("glob", words::path(&self.pattern), Source::Files)
    }

    fn prepare(&mut self, moment: Moment) {
        if moment == Moment::StageIsJoined {
            self.at_start = OldMatches::none();
        }
        self.at_start.complete(&self.segments);
    }

    fn probe(&mut self, until: Option<Instant>) -> Finding {
        self.prepare(Moment::RunStarts);
        let mut tally = MatchTally::new(self.needed);
        // --stable needs the stamp of every match, and --closed may yet rule any of them out.
        let sees_all = self.demands.stable || self.demands.closed.is_some();
        let judge = |visit: Visit| {
            tally.note(visit, &self.demands, &self.at_start);
            if tally.has_enough() && !sees_all {
                Break(())
            } else {
                Continue(())
            }
        };
        let end = match &mut self.watched {
            Some(tree) => tree.walk(&self.segments, until, judge),
            None => walk(&self.segments, &Scope::Everywhere, until, judge),
        };
        let progress = self.needed > 1 && note_growth(&mut self.most_so_far, tally.count() as u64);
        let finding = match end {
            // What it did not reach may match, or may have changed.
            End::TimedOut => Finding::cut(Cut::TimedOut),
            End::Overtaken => Finding::new(Truth::Unknown, "its folders keep changing"),
            End::Finished | End::Stopped => tally.conclude(self.demands.closed.as_mut()),
        };
        let export = if self.names_file {
            let first =
                (finding.truth == Truth::Holds).then(|| self.first_by_name(tally, end, until));
            Export::File(first.flatten().unwrap_or_default().into())
        } else {
            Export::Nothing
        };
        Finding {
            progress,
            export,
            ..finding
        }
    }

    /// The tree's own watches are set by the walk that follows.
    fn watch(&mut self, watch: &mut Watch) {
        self.demands.watch_newer(watch);
        let changes = self.demands.changes();
        self.watched
            .get_or_insert_with(|| WatchedTree::new(watch.clone(), changes, self.matches));
    }
}
