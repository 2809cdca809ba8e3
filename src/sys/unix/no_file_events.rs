//! The watcher where we have no file events.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::sys::watcher::{Changes, Subject};

#[derive(Default)]
pub struct Watcher {}

impl Watcher {
    pub fn open(&self) {}

    pub fn add(&self, _: usize, _: &Path, _: Subject) -> bool {
        false
    }

    pub fn add_with_paths(&self, _: usize, _: &Path, _: Subject) -> bool {
        false
    }

    pub fn take_changed_paths(&self, _: usize) -> Option<BTreeSet<PathBuf>> {
        None
    }

    pub fn made_by(&self, _: usize) -> usize {
        0
    }

    pub fn has_changes(&self) -> bool {
        false
    }

    pub fn take(&self) -> Changes {
        Changes::new()
    }

    pub fn remove_all(&self) {}
}
