//! Finds the paths that a pattern matches.
//!
//! The glob crate matches the names. The walk is ours, since it has to stop at a time limit, stay
//! out of link loops, and tell the watcher which folders it went through.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::fs::{self, FileType};
use std::io;
use std::ops::ControlFlow::{self, Break, Continue};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, anyhow, ensure};
use glob::{MatchOptions, Pattern};

use super::scope::Scope;
use crate::sys::files::{self, Metadata, NAMES_IGNORE_CASE, is_absent};
use crate::sys::is_past;
use crate::sys::watcher::{EntryRole, Filter};

/// One component of a pattern. A filter accepts the entries of a folder that the walk goes on to.
pub(super) enum Segment {
    Name(PathBuf),
    Matching(Filter),
    /// `**`
    Folders(Filter),
}

pub(super) enum Visit<'a> {
    /// A folder, and the name that is about to be looked up in it.
    Lookup(&'a Path, &'a OsStr, EntryRole),
    /// A folder that is about to be listed, and which of its entries matter.
    Folder(&'a Path, &'a Filter),
    /// A link that is about to be followed.
    Link(&'a Path, EntryRole),
    /// The pattern's last name has been found here, and is about to be looked at.
    Named(&'a Path),
    Match(&'a Path, &'a Metadata),
    Trouble(&'a Path, io::Error),
}

/// How a walk came to an end.
#[derive(PartialEq)]
pub(super) enum End {
    Finished,
    /// The visitor had seen enough.
    Stopped,
    TimedOut,
    /// It found no match, but the tree changed faster than it could follow.
    Overtaken,
}

pub(super) fn parse(pattern: &Path) -> Result<Vec<Segment>> {
    // A root or a drive is no pattern, though on Windows it may hold a `\` or a `?`.
    let is_root = |part: &Component| matches!(part, Component::Prefix(_) | Component::RootDir);
    let root: PathBuf = pattern.components().take_while(is_root).collect();
    let below_root = pattern.components().skip_while(is_root);
    let mut parts: Vec<&OsStr> = below_root.map(Component::as_os_str).collect();
    if pattern.to_string_lossy().ends_with(std::path::is_separator) {
        parts.push("".as_ref());
    } else if parts.last().is_some_and(|&last| last == "**") {
        parts.push("*".as_ref());
    }
    let last = parts.len().saturating_sub(1);
    let role = |index| {
        if index == last {
            EntryRole::Target
        } else {
            EntryRole::Way
        }
    };
    let segments = parts.into_iter().enumerate();
    let segments = segments.map(|(index, part)| segment(part, role(index)));
    let to_root = (!root.as_os_str().is_empty()).then_some(Ok(Segment::Name(root)));
    to_root.into_iter().chain(segments).collect()
}

fn segment(part: &OsStr, role: EntryRole) -> Result<Segment> {
    let text = part.to_string_lossy();
    if text == "**" {
        return Ok(Segment::Folders(Arc::new(|name, is_folder| {
            let is_hidden = name.as_encoded_bytes().starts_with(b".");
            (is_folder && !is_hidden).then_some(EntryRole::Way)
        })));
    }
    if !text.contains(['*', '?', '[', '\\']) {
        return Ok(Segment::Name(part.into()));
    }
    let pattern = Pattern::new(&fold_case(&respell(&text)?)).map_err(|error| anyhow!(error.msg))?;
    let options = MatchOptions {
        require_literal_leading_dot: true,
        ..MatchOptions::new()
    };
    Ok(Segment::Matching(Arc::new(move |name, _| {
        let matches = pattern.matches_with(&fold_case(&name.to_string_lossy()), options);
        matches.then_some(role)
    })))
}

/// The crate itself would ignore the case of ASCII only.
fn fold_case(text: &str) -> Cow<'_, str> {
    match NAMES_IGNORE_CASE {
        true => text.chars().flat_map(char::to_lowercase).collect(),
        false => text.into(),
    }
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
    segments: &[Segment],
    scope: &Scope,
    until: Option<Instant>,
    mut visitor: impl FnMut(Visit) -> ControlFlow<()>,
) -> End {
    let mut walk = Walk {
        scope,
        until,
        visitor: &mut visitor,
    };
    walk.go(Path::new("."), segments)
        .break_value()
        .unwrap_or(End::Finished)
}

struct Walk<'a> {
    scope: &'a Scope,
    until: Option<Instant>,
    visitor: &'a mut dyn FnMut(Visit) -> ControlFlow<()>,
}

/// Which entries of a folder the walk goes on to, and with what segments.
type Branch<'a> = (&'a Filter, &'a [Segment]);

impl Walk<'_> {
    fn go(&mut self, here: &Path, segments: &[Segment]) -> ControlFlow<End> {
        match segments {
            // `enter` handles the end of a pattern, so only an empty one comes here.
            [] => Continue(()),
            [Segment::Name(name), remaining @ ..] => self.go_to_name(here, name, remaining),
            [Segment::Matching(filter), remaining @ ..] => {
                self.go_to_entries(here, &[(filter, remaining)])
            }
            // One listing serves both segments.
            [
                Segment::Folders(folders),
                Segment::Matching(filter),
                remaining @ ..,
            ] => self.go_to_entries(here, &[(filter, remaining), (folders, segments)]),
            [Segment::Folders(folders), remaining @ ..] => {
                self.go(here, remaining)?;
                self.go_to_entries(here, &[(folders, segments)])
            }
        }
    }

    fn go_to_name(&mut self, here: &Path, name: &Path, remaining: &[Segment]) -> ControlFlow<End> {
        let next = here.join(name);
        if !self.scope.reaches(&next) {
            return Continue(());
        }
        if let Some(Component::Normal(name)) = name.components().next()
            && self.scope.covers(here)
        {
            self.visit(Visit::Lookup(here, name, role_before(remaining)))?;
        }
        let kind = match fs::symlink_metadata(&next) {
            Ok(file) => file.file_type(),
            Err(error) => return self.trouble(&next, error),
        };
        if remaining.is_empty() {
            self.visit(Visit::Named(&next))?;
        }
        self.enter(&next, kind, remaining)
    }

    /// The first branch is followed to its end before the others, so that a match in this folder
    /// is found before the folders below it are walked.
    fn go_to_entries(&mut self, here: &Path, branches: &[Branch]) -> ControlFlow<End> {
        let mut later = Vec::new();
        for entry in self.entries(here, branches)? {
            if is_past(self.until) {
                return Break(End::TimedOut);
            }
            let (name, kind) = match entry {
                Ok(entry) => entry,
                Err(error) => {
                    self.trouble(here, error)?;
                    continue;
                }
            };
            for (index, &(filter, segments)) in branches.iter().enumerate() {
                // A link to a folder does not count as one, which keeps `**` out of loops.
                match filter(&name, kind.is_dir()) {
                    Some(_) if index == 0 => self.enter(&here.join(&name), kind, segments)?,
                    Some(_) => later.push((here.join(&name), kind, segments)),
                    None => {}
                }
            }
        }
        let mut later = later.into_iter();
        later.try_for_each(|(path, kind, segments)| self.enter(&path, kind, segments))
    }

    /// The entries of the folder `here` that are in the scope, or on the way to it.
    fn entries(&mut self, here: &Path, branches: &[Branch]) -> ControlFlow<End, Entries> {
        if !self.scope.covers(here) {
            // No listing has "..", though a pattern that names it may have led there.
            let names = self
                .scope
                .entries_of(here)
                .into_iter()
                .filter(|&name| name != "..");
            let look = |name: &OsStr| {
                Ok((
                    name.to_owned(),
                    fs::symlink_metadata(here.join(name))?.file_type(),
                ))
            };
            return Continue(Box::new(Vec::from_iter(names.map(look)).into_iter()));
        }
        for (filter, _) in branches {
            self.visit(Visit::Folder(here, filter))?;
        }
        let name_and_kind = |entry: fs::DirEntry| Ok((entry.file_name(), entry.file_type()?));
        Continue(match fs::read_dir(here) {
            Ok(listing) => Box::new(listing.map(move |entry| entry.and_then(name_and_kind))),
            Err(error) => Box::new(std::iter::once(Err(error))),
        })
    }

    fn enter(&mut self, path: &Path, kind: FileType, segments: &[Segment]) -> ControlFlow<End> {
        if kind.is_symlink() {
            self.visit(Visit::Link(path, role_before(segments)))?;
        }
        if segments.is_empty() {
            self.look_at_match(path, kind)
        } else if kind.is_dir() || kind.is_symlink() {
            self.go(path, segments)
        } else {
            // Nothing can be below a file.
            Continue(())
        }
    }

    fn look_at_match(&mut self, path: &Path, kind: FileType) -> ControlFlow<End> {
        match files::metadata(path) {
            Ok(file) => self.visit(Visit::Match(path, &file)),
            Err(error) if is_absent(&error) && !kind.is_symlink() => {
                // It was there a moment ago, and may have been renamed to another match.
                let moved = io::Error::other("a match was moved during the search");
                self.visit(Visit::Trouble(path, moved))
            }
            Err(error) => self.trouble(path, error),
        }
    }

    fn trouble(&mut self, path: &Path, error: io::Error) -> ControlFlow<End> {
        if is_absent(&error) {
            return Continue(());
        }
        self.visit(Visit::Trouble(path, error))
    }

    fn visit(&mut self, visit: Visit) -> ControlFlow<End> {
        (self.visitor)(visit).map_break(|()| End::Stopped)
    }
}

/// Names, each with its kind.
type Entries = Box<dyn Iterator<Item = io::Result<(OsString, FileType)>>>;

/// The role of a path that has these segments still to follow it.
fn role_before(remaining: &[Segment]) -> EntryRole {
    if remaining.is_empty() {
        EntryRole::Target
    } else {
        EntryRole::Way
    }
}
