//! Sets the watches that tell when a path may have changed.

use std::fs;
use std::path::{Component, Path, PathBuf};

use crate::sys::{Sight, Watcher};

/// As many as Linux follows.
const MOST_LINKS: usize = 40;

/// The watcher, on behalf of one owner of its events.
pub struct Watch<'a> {
    watcher: &'a mut Watcher,
    owner: usize,
    /// Whether any watch could be set.
    pub works: bool,
}

impl<'a> Watch<'a> {
    pub fn new(watcher: &'a mut Watcher, owner: usize) -> Self {
        Self {
            watcher,
            owner,
            works: false,
        }
    }

    pub(super) fn add(&mut self, path: &Path, sight: Sight) {
        self.works |= self.watcher.add(self.owner, path, sight);
    }

    /// Watches every step on the way to `path`, through links, as far as the way exists. Any of them may
    /// yet be made, removed or swapped.
    pub fn path(&mut self, path: &Path, contents: bool) {
        let (mut here, mut rest, mut links) = (PathBuf::from("."), path.to_owned(), 0);
        loop {
            let mut steps = rest.components();
            let Some(step) = steps.next() else { break };
            if let Component::Normal(name) = step {
                // The watch comes before the look, so that nothing slips in between.
                self.add(&here, Sight::Entry(name));
            }
            let next = here.join(step);
            rest = match fs::read_link(&next) {
                Ok(target) if links < MOST_LINKS => {
                    links += 1;
                    target.join(steps.as_path())
                }
                // That is how an entry that is no link answers.
                Err(error) if error.kind() == std::io::ErrorKind::InvalidInput => {
                    here = next;
                    steps.as_path().to_owned()
                }
                _ => return,
            };
        }
        if contents {
            self.add(&here, Sight::Contents);
        }
    }
}
