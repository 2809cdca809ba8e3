//! `--glob`.

mod old_matches;
mod scope;
mod walk;
mod watched;

use std::ops::ControlFlow::{Break, Continue};
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result};
use clap::ValueHint;

use self::old_matches::OldMatches;
use self::scope::Scope;
use self::walk::{End, Step, Visit, walk};
use self::watched::{Matches, WatchedTree};
use super::file::Demands;
use super::group::GroupContext;
use super::kind::{ProbeList, each};
use super::{Description, Probe, Watch};
use crate::model::{Cut, Finding, Moment, Source, Truth, words};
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
        each(&self.glob, |pattern| {
            let steps = walk::parse(pattern)
                .with_context(|| format!("invalid --glob: '{}'", words::path(pattern)))?;
            Ok(Glob {
                pattern: pattern.clone(),
                steps,
                demands: Demands::of(group),
                at_start: OldMatches::new(group.options.shared.fresh),
                matches: if group.settings.stable || group.options.shared.invert {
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
    steps: Vec<Step>,
    demands: Demands,
    at_start: OldMatches,
    matches: Matches,
    watched: Option<WatchedTree>,
}

impl Probe for Glob {
    fn describe(&self) -> Description {
        Description::new("glob", words::path(&self.pattern), Source::Files)
    }

    fn prepare(&mut self, _: Moment) {
        self.at_start.complete(&self.steps);
    }

    fn probe(&mut self, until: Option<Instant>) -> Finding {
        self.prepare(Moment::RunStarts);
        let mut best = Finding::new(Truth::Fails, "no match");
        let mut stamp = 0u64;
        let judge = |visit: Visit| {
            let finding = match visit {
                Visit::Match(path, file) => {
                    self.demands
                        .judge(path, file, self.at_start.stamp(path, file))
                }
                Visit::Trouble(_, error) => Finding::unknown(&error),
                _ => return Continue(()),
            };
            stamp = stamp.wrapping_add(finding.stamp);
            if best.truth == Truth::Fails || finding.truth == Truth::Holds {
                best = finding;
            }
            // Only --stable needs to see every match.
            if best.truth == Truth::Holds && !self.demands.stable {
                Break(())
            } else {
                Continue(())
            }
        };
        let end = match &mut self.watched {
            Some(tree) => tree.walk(&self.steps, until, judge),
            None => walk(&self.steps, &Scope::Everywhere, until, judge),
        };
        match end {
            // What it did not reach may match, or may have changed.
            End::TimedOut => Finding::cut(Cut::TimedOut),
            End::Overtaken => Finding::new(Truth::Unknown, "its folders keep changing"),
            End::Finished | End::Stopped => Finding { stamp, ..best },
        }
    }

    /// The watches are set by the walk that follows.
    fn watch(&mut self, watch: &mut Watch) {
        let changes = self.demands.changes();
        self.watched
            .get_or_insert_with(|| WatchedTree::new(watch.clone(), changes, self.matches));
    }
}
