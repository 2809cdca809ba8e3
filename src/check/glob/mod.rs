//! `--glob`.

mod walk;

use std::collections::HashMap;
use std::ops::ControlFlow::{Break, Continue};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use clap::ValueHint;

use self::walk::{End, Step, Visit, walk};
use super::file::Demands;
use super::kind::{Kind, Probes, each};
use super::{Moment, Probe, Settings, Watch};
use crate::model::{Cut, Finding, Source, Truth, words};
use crate::sys::files::Stamp;
use crate::sys::watcher::Subject;
use crate::values;

/// How long setting watches may take. The folders that are not reached are left to the schedule.
const WATCHING: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Options {
    /// Pass when some path matches. ** spans folders, and * skips dot files
    #[arg(long, value_name = "PATTERN", value_parser = values::path())]
    #[arg(value_hint = ValueHint::AnyPath)]
    glob: Vec<PathBuf>,
}

impl Kind for Options {
    const OPTION: &str = "glob";
    const MODIFIERS: &[&str] = &["non_empty", "fresh"];

    fn probes(self, settings: &Settings) -> Result<Probes> {
        each(self.glob, |pattern| {
            let steps = walk::parse(&pattern)
                .with_context(|| format!("invalid --glob: '{}'", words::path(&pattern)))?;
            Ok(Glob {
                pattern,
                steps,
                demands: Demands::of(settings),
                at_start: None,
            })
        })
    }
}

struct Glob {
    pattern: PathBuf,
    steps: Vec<Step>,
    demands: Demands,
    /// With `--fresh`, the matches that there were when the run began.
    at_start: Option<HashMap<PathBuf, Stamp>>,
}

/// This has no time limit: a match that it missed would pass as fresh.
fn all_matches(steps: &[Step]) -> HashMap<PathBuf, Stamp> {
    let mut matches = HashMap::new();
    walk(steps, None, |visit| {
        if let Visit::Match(path, file) = visit {
            matches.insert(path.to_owned(), Stamp::of(file));
        }
        Continue(())
    });
    matches
}

impl Probe for Glob {
    fn kind(&self) -> &'static str {
        "glob"
    }

    fn target(&self) -> String {
        words::path(&self.pattern)
    }

    fn source(&self) -> Source {
        Source::Files
    }

    fn prepare(&mut self, _: Moment) {
        if self.demands.fresh && self.at_start.is_none() {
            self.at_start = Some(all_matches(&self.steps));
        }
    }

    fn probe(&mut self, until: Option<Instant>) -> Finding {
        self.prepare(Moment::RunStarts);
        let mut best = Finding::new(Truth::Fails, "no match");
        let mut stamp = 0u64;
        let end = walk(&self.steps, until, |visit| {
            let finding = match visit {
                Visit::Match(path, file) => {
                    let at_start = self.at_start.as_ref().and_then(|matches| matches.get(path));
                    self.demands.judge(path, file, at_start.copied())
                }
                Visit::Trouble(error) => Finding::unknown(&error),
                Visit::Way(..) | Visit::Folder(..) => return Continue(()),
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
        });
        match end {
            // What it did not reach may match, or may have changed.
            End::TimedOut => Finding::cut(Cut::TimedOut),
            End::Finished | End::Stopped => Finding { stamp, ..best },
        }
    }

    fn watch(&self, watch: &mut Watch) {
        let contents = self.demands.concern_contents();
        walk(&self.steps, Some(Instant::now() + WATCHING), |visit| {
            match visit {
                Visit::Way(path, role) => watch.path_as(role, path, contents),
                Visit::Folder(path, filter) if contents => {
                    watch.add(path, Subject::Contents(filter))
                }
                Visit::Folder(path, filter) => watch.add(path, Subject::Entries(filter)),
                Visit::Match(..) | Visit::Trouble(_) => {}
            }
            Continue(())
        });
    }
}
