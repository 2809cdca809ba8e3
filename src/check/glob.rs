//! `--glob`.
//!
//! The glob crate matches the names. The walk is ours: it has to stop at the deadline, stay out of link
//! loops, and tell the watcher which folders it went through.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::io;
use std::ops::ControlFlow::{self, Break, Continue};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use clap::ValueHint;
use glob::{MatchOptions, Pattern};

use super::file::Demands;
use super::kind::{Kind, Probes, each};
use super::{Probe, Settings, Watch};
use crate::model::{Finding, Source, Truth, words};
use crate::sys::files::{Stamp, is_absent};
use crate::sys::{Sight, is_past, signals};
use crate::values;

/// Watches are a courtesy. What is not reached in this time is left to the schedule.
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
        let new = |pattern: &PathBuf| Glob::new(pattern, Demands::of(settings));
        each(&self.glob, new).context("invalid --glob")
    }
}

enum Step {
    Name(PathBuf),
    Matching(Pattern),
    /// `**`
    Folders,
}

enum Visit<'a> {
    /// A path that is about to be looked up.
    Way(&'a Path),
    /// A folder that is about to be listed.
    Folder(&'a Path),
    Match(&'a Path, &'a Metadata),
    Trouble(io::Error),
}

struct Glob {
    pattern: PathBuf,
    steps: Vec<Step>,
    demands: Demands,
    before: Option<HashMap<PathBuf, Stamp>>,
}

impl Glob {
    fn new(pattern: &Path, demands: Demands) -> Result<Self> {
        let steps: Result<Vec<_>> = pattern.iter().map(step).collect();
        let mut steps = steps.map_err(|cause| anyhow!("'{}': {cause}", words::path(pattern)))?;
        if pattern.as_os_str().as_encoded_bytes().ends_with(b"/") {
            steps.push(Step::Name("".into()));
        } else if matches!(steps.last(), Some(Step::Folders)) {
            steps.push(step("*".as_ref())?);
        }
        Ok(Self {
            pattern: pattern.into(),
            steps,
            demands,
            before: None,
        })
    }
}

fn step(part: &OsStr) -> Result<Step> {
    match &*part.to_string_lossy() {
        "**" => Ok(Step::Folders),
        text if text.contains(['*', '?', '[', '\\']) => Ok(Step::Matching(
            Pattern::new(&respell(text)?).map_err(|error| anyhow!(error.msg))?,
        )),
        _ => Ok(Step::Name(part.into())),
    }
}

/// Puts the shell's `\*`, `[^a]` and `[[:digit:]]` in the spelling that the crate knows.
fn respell(text: &str) -> Result<String> {
    let (mut plain, mut chars) = (String::new(), text.chars());
    while let Some(c) = chars.next() {
        match c {
            '\\' => plain += &Pattern::escape(&chars.next().unwrap_or(c).to_string()),
            c => plain.push(c),
        }
    }
    let classes = [
        ("digit", "0-9"),
        ("lower", "a-z"),
        ("upper", "A-Z"),
        ("alpha", "a-zA-Z"),
        ("alnum", "a-zA-Z0-9"),
    ];
    for (name, range) in classes {
        plain = plain.replace(&format!("[:{name}:]"), range);
    }
    if plain.contains("[[:") {
        bail!("the named classes are digit, lower, upper, alpha and alnum");
    }
    Ok(plain.replace("[^", "[!"))
}

type Visitor<'a> = dyn FnMut(Visit) -> ControlFlow<()> + 'a;

fn walk(
    here: &Path,
    steps: &[Step],
    until: Option<Instant>,
    visit: &mut Visitor,
) -> ControlFlow<()> {
    let options = MatchOptions {
        require_literal_leading_dot: true,
        ..MatchOptions::new()
    };
    let trouble = |error, visit: &mut Visitor| {
        if is_absent(&error) {
            Continue(())
        } else {
            visit(Visit::Trouble(error))
        }
    };
    let (step, rest) = match steps.split_first() {
        None => {
            return match fs::metadata(here) {
                Ok(file) => visit(Visit::Match(here, &file)),
                Err(error) => trouble(error, visit),
            };
        }
        Some((Step::Name(name), rest)) => {
            visit(Visit::Way(&here.join(name)))?;
            return match fs::symlink_metadata(here.join(name)) {
                Ok(_) => walk(&here.join(name), rest, until, visit),
                Err(error) => trouble(error, visit),
            };
        }
        Some(split) => split,
    };
    visit(Visit::Folder(here))?;
    if let Step::Folders = step {
        walk(here, rest, until, visit)?;
    }
    let entries = match fs::read_dir(here) {
        Ok(entries) => entries,
        Err(error) => return trouble(error, visit),
    };
    for entry in entries.flatten() {
        if is_past(until) || signals::interrupt().is_some() {
            visit(Visit::Trouble(io::ErrorKind::TimedOut.into()))?;
            return Break(());
        }
        let name = entry.file_name();
        match (step, &*name.to_string_lossy()) {
            (Step::Matching(pattern), name) if pattern.matches_with(name, options) => {
                walk(&entry.path(), rest, until, visit)?;
            }
            (Step::Folders, name)
                if !name.starts_with('.') && entry.file_type().is_ok_and(|kind| kind.is_dir()) =>
            {
                walk(&entry.path(), steps, until, visit)?;
            }
            _ => {}
        }
    }
    Continue(())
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

    fn probe(&mut self, until: Option<Instant>) -> Finding {
        let before = self.before.get_or_insert_with(|| {
            let mut before = HashMap::new();
            if self.demands.fresh {
                let _ = walk(Path::new("."), &self.steps, None, &mut |visit| {
                    if let Visit::Match(path, file) = visit {
                        before.insert(path.to_owned(), Stamp::of(file));
                    }
                    Continue(())
                });
            }
            before
        });
        let (mut best, mut stamp) = (Finding::new(Truth::Fails, "no match"), 0u64);
        let _ = walk(Path::new("."), &self.steps, until, &mut |visit| {
            let finding = match visit {
                Visit::Match(path, file) => {
                    self.demands.judge(path, file, before.get(path).copied())
                }
                Visit::Trouble(error) => Finding::unknown(&error),
                Visit::Way(_) | Visit::Folder(_) => return Continue(()),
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
        Finding { stamp, ..best }
    }

    fn watch(&self, watch: &mut Watch) {
        let sight = if self.demands.concern_contents() {
            Sight::Contents
        } else {
            Sight::Entries
        };
        let _ = walk(
            Path::new("."),
            &self.steps,
            Some(Instant::now() + WATCHING),
            &mut |visit| {
                match visit {
                    Visit::Way(path) => watch.path(path, self.demands.concern_contents()),
                    Visit::Folder(path) => watch.add(path, sight),
                    Visit::Match(..) | Visit::Trouble(_) => {}
                }
                Continue(())
            },
        );
    }
}
