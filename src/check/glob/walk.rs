//! Finds the paths that a pattern matches.
//!
//! The glob crate matches the names. The walk is ours, since it has to stop at a time limit, stay
//! out of link loops, and tell the watcher which folders it went through.

use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::io;
use std::ops::ControlFlow::{self, Break, Continue};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, anyhow, ensure};
use glob::{MatchOptions, Pattern};

use crate::sys::files::is_absent;
use crate::sys::is_past;
use crate::sys::watcher::{Filter, Role};

/// One component of a pattern. A filter accepts the entries of a folder that the walk goes on to.
pub(super) enum Step {
    Name(PathBuf),
    Matching(Filter),
    /// `**`
    Folders(Filter),
}

pub(super) enum Visit<'a> {
    /// A path that is about to be looked up.
    Way(&'a Path, Role),
    /// A folder that is about to be listed, and which of its entries matter.
    Folder(&'a Path, &'a Filter),
    Match(&'a Path, &'a Metadata),
    Trouble(io::Error),
}

/// How a walk came to an end.
#[derive(PartialEq)]
pub(super) enum End {
    Finished,
    /// The visitor had seen enough.
    Stopped,
    TimedOut,
}

pub(super) fn parse(pattern: &Path) -> Result<Vec<Step>> {
    let mut parts: Vec<&OsStr> = pattern.iter().collect();
    if pattern.as_os_str().as_encoded_bytes().ends_with(b"/") {
        parts.push("".as_ref());
    } else if parts.last().is_some_and(|&last| last == "**") {
        parts.push("*".as_ref());
    }
    let last = parts.len().saturating_sub(1);
    let role = |index| {
        if index == last {
            Role::Target
        } else {
            Role::Way
        }
    };
    parts
        .into_iter()
        .enumerate()
        .map(|(index, part)| step(part, role(index)))
        .collect()
}

fn step(part: &OsStr, role: Role) -> Result<Step> {
    let text = part.to_string_lossy();
    if text == "**" {
        return Ok(Step::Folders(Arc::new(|name, is_folder| {
            let is_hidden = name.as_encoded_bytes().starts_with(b".");
            (is_folder && !is_hidden).then_some(Role::Way)
        })));
    }
    if !text.contains(['*', '?', '[', '\\']) {
        return Ok(Step::Name(part.into()));
    }
    let pattern = Pattern::new(&respell(&text)?).map_err(|error| anyhow!(error.msg))?;
    let options = MatchOptions {
        require_literal_leading_dot: true,
        ..MatchOptions::new()
    };
    Ok(Step::Matching(Arc::new(move |name, _| {
        let matches = pattern.matches_with(&name.to_string_lossy(), options);
        matches.then_some(role)
    })))
}

/// Puts the shell's `\*`, `[^a]` and `[[:digit:]]` in the spelling that the crate knows.
fn respell(text: &str) -> Result<String> {
    let mut plain = String::new();
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        match c {
            '\\' => plain += &Pattern::escape(&chars.next().unwrap_or(c).to_string()),
            c => plain.push(c),
        }
    }
    for (name, range) in [
        ("digit", "0-9"),
        ("lower", "a-z"),
        ("upper", "A-Z"),
        ("alpha", "a-zA-Z"),
        ("alnum", "a-zA-Z0-9"),
    ] {
        plain = plain.replace(&format!("[:{name}:]"), range);
    }
    ensure!(
        !plain.contains("[[:"),
        "the named classes are digit, lower, upper, alpha and alnum"
    );
    Ok(plain.replace("[^", "[!"))
}

pub(super) fn walk(
    steps: &[Step],
    until: Option<Instant>,
    mut visitor: impl FnMut(Visit) -> ControlFlow<()>,
) -> End {
    let mut walk = Walk {
        until,
        visitor: &mut visitor,
    };
    walk.go(Path::new("."), steps)
        .break_value()
        .unwrap_or(End::Finished)
}

struct Walk<'a> {
    until: Option<Instant>,
    visitor: &'a mut dyn FnMut(Visit) -> ControlFlow<()>,
}

impl Walk<'_> {
    fn go(&mut self, here: &Path, steps: &[Step]) -> ControlFlow<End> {
        match steps {
            [] => match fs::metadata(here) {
                Ok(file) => self.visit(Visit::Match(here, &file)),
                Err(error) => self.trouble(error),
            },
            [Step::Name(name), rest @ ..] => {
                let next = here.join(name);
                let role = if rest.is_empty() {
                    Role::Target
                } else {
                    Role::Way
                };
                self.visit(Visit::Way(&next, role))?;
                match fs::symlink_metadata(&next) {
                    Ok(_) => self.go(&next, rest),
                    Err(error) => self.trouble(error),
                }
            }
            [Step::Matching(filter), rest @ ..] => {
                self.visit(Visit::Folder(here, filter))?;
                self.go_into_entries(here, filter, rest)
            }
            [Step::Folders(filter), rest @ ..] => {
                self.visit(Visit::Folder(here, filter))?;
                self.go(here, rest)?;
                self.go_into_entries(here, filter, steps)
            }
        }
    }

    fn go_into_entries(
        &mut self,
        here: &Path,
        filter: &Filter,
        steps: &[Step],
    ) -> ControlFlow<End> {
        let entries = match fs::read_dir(here) {
            Ok(entries) => entries,
            Err(error) => return self.trouble(error),
        };
        for entry in entries.flatten() {
            if is_past(self.until) {
                return Break(End::TimedOut);
            }
            // A link to a folder does not count as one, which keeps `**` out of loops.
            let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
            if filter(&entry.file_name(), is_folder).is_some() {
                self.go(&entry.path(), steps)?;
            }
        }
        Continue(())
    }

    fn trouble(&mut self, error: io::Error) -> ControlFlow<End> {
        if is_absent(&error) {
            return Continue(());
        }
        self.visit(Visit::Trouble(error))
    }

    fn visit(&mut self, visit: Visit) -> ControlFlow<End> {
        (self.visitor)(visit).map_break(|()| End::Stopped)
    }
}
