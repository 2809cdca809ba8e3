//! For `--fresh`: the matches that there were when the run began.

use std::collections::HashMap;
use std::ops::ControlFlow::Continue;
use std::path::{Path, PathBuf};

use super::scope::Scope;
use super::walk::{Segment, Visit, walk};
use crate::sys::files::{Metadata, Stamp};

pub(super) struct OldMatches {
    stamps: HashMap<PathBuf, Stamp>,
    /// Where no walk has succeeded yet, so that more of them may be.
    unread: Scope,
}

impl OldMatches {
    /// Every match counts as new.
    pub(super) fn none() -> Self {
        Self {
            stamps: HashMap::new(),
            unread: Scope::NOWHERE,
        }
    }

    /// They are found by the first [`Self::complete`].
    pub(super) fn unread() -> Self {
        Self {
            unread: Scope::Everywhere,
            ..Self::none()
        }
    }

    /// This has no time limit: a match that it missed would pass as fresh.
    pub(super) fn complete(&mut self, segments: &[Segment]) {
        let scope = std::mem::replace(&mut self.unread, Scope::NOWHERE);
        walk(segments, &scope, None, |visit| {
            match visit {
                Visit::Match(path, file) if scope.covers(path) => {
                    self.stamps
                        .entry(path.to_owned())
                        .or_insert(Stamp::of(file));
                }
                Visit::Trouble(path, _) => self.unread.add(path),
                _ => {}
            }
            Continue(())
        });
    }

    /// What was at `path`, where `file` is now. One that has only just come into view counts as old.
    pub(super) fn stamp(&self, path: &Path, file: &Metadata) -> Option<Stamp> {
        let known = self.stamps.get(path).copied();
        known.or_else(|| self.unread.covers(path).then(|| Stamp::of(file)))
    }
}
