//! Sets the watches that tell when a path may have changed.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, LazyLock};

use crate::sys::files::link_target;
use crate::sys::watcher::{EntryRole, Filter, Subject, Watcher};

/// As many as Linux follows.
const MOST_LINKS: usize = 40;
/// For one owner. All of a user's programs share one allowance of watches, and the awaited server
/// may need some.
const MOST_WATCHES: usize = 32_768;

pub(super) static ANY_ENTRY: LazyLock<Filter> =
    LazyLock::new(|| Arc::new(|_, _| Some(EntryRole::Detail)));

/// Which changes to a path matter.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WatchFor {
    /// It comes or goes.
    Existence,
    /// That, or it is written to. For a folder, that includes its entries.
    Writes,
}

/// The watcher, on behalf of one owner of its events.
#[derive(Clone)]
pub struct Watch {
    watcher: Arc<Watcher>,
    owner: usize,
    /// Whether any watch could be set.
    pub works: bool,
}

impl Watch {
    pub fn new(watcher: Arc<Watcher>, owner: usize) -> Self {
        Self {
            watcher,
            owner,
            works: false,
        }
    }

    pub(super) fn add(&mut self, path: &Path, subject: Subject) {
        self.works |= self.watcher.add(self.owner, path, subject);
    }

    /// As [`Watcher::add_with_paths`].
    pub(super) fn add_with_paths(&self, folder: &Path, subject: Subject) -> bool {
        self.watcher.add_with_paths(self.owner, folder, subject)
    }

    /// As [`Watcher::take_changed_paths`].
    pub(super) fn take_changed_paths(&self) -> Option<BTreeSet<PathBuf>> {
        self.watcher.take_changed_paths(self.owner)
    }

    /// Whether this owner has so many watches that a walk through a tree should set no more.
    pub(super) fn is_at_limit(&self) -> bool {
        self.watcher.made_by(self.owner) >= MOST_WATCHES
    }

    /// Watches for writes to the file at `path` or, if that is a folder, for changes to its entries.
    pub(super) fn writes_to(&mut self, path: &Path) {
        self.add(path, Subject::Contents(&ANY_ENTRY));
    }

    /// Watches every step on the way to `path`, through links, as far as the way exists. Any of
    /// them may yet be made, removed or swapped.
    pub fn path(&mut self, path: &Path, changes: WatchFor) {
        self.path_as(EntryRole::Target, path, changes);
    }

    /// `role` is that of the last step.
    pub(super) fn path_as(&mut self, role: EntryRole, path: &Path, changes: WatchFor) {
        let mut here = PathBuf::from(".");
        let mut rest = path.to_owned();
        let mut links = 0;
        loop {
            let mut steps = rest.components();
            let Some(step) = steps.next() else { break };
            let mut watch_step = |role| {
                if let Component::Normal(name) = step {
                    self.add(&here, Subject::Entry(name, role));
                }
            };
            // The watch comes before the look, so that nothing slips in between.
            let is_last = steps.clone().next().is_none();
            watch_step(if is_last { role } else { EntryRole::Way });
            let next = here.join(step);
            rest = match link_target(&next) {
                Ok(Some(target)) if links < MOST_LINKS => {
                    watch_step(EntryRole::Target);
                    links += 1;
                    target.join(steps.as_path())
                }
                Ok(None) => {
                    here = next;
                    steps.as_path().to_owned()
                }
                _ => return,
            };
        }
        if changes == WatchFor::Writes {
            self.writes_to(&here);
        }
    }
}
