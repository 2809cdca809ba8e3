//! A walk that watches the folders on its way, so that the next can leave out those without events.
//!
//! It has to find what a whole walk would. So whatever could change without an event is **loose**,
//! and is walked every time: a match, a link, a path that gave an error, and a folder that could
//! not be watched or that another machine may write to.

use std::ops::ControlFlow;
use std::path::Path;
use std::time::Instant;

use super::scope::Scope;
use super::walk::{End, Step, Visit, walk};
use crate::check::Watch;
use crate::sys::watcher::{Role, Subject};

/// A mount sends no event. To find one, the whole tree is walked again after so many times the
/// length of the last whole walk. A small tree is thus walked whole at nearly every try.
const REST_AFTER_A_WHOLE_WALK: u32 = 100;

pub(super) struct WatchedTree {
    watch: Watch,
    /// Whether a write to a match can change the answer.
    contents: bool,
    /// Where the next walk has to go, whatever events come.
    loose: Scope,
    whole_walk_at: Instant,
}

impl WatchedTree {
    pub(super) fn new(watch: Watch, contents: bool) -> Self {
        Self {
            watch,
            contents,
            loose: Scope::Everywhere,
            whole_walk_at: Instant::now(),
        }
    }

    pub(super) fn walk(
        &mut self,
        steps: &[Step],
        until: Option<Instant>,
        mut visitor: impl FnMut(Visit) -> ControlFlow<()>,
    ) -> End {
        let began = Instant::now();
        let scope = self.scope(began);
        let end = walk(steps, &scope, until, |visit| {
            self.follow(&visit);
            visitor(visit)
        });
        if end != End::Finished {
            self.loose = scope;
        } else if scope == Scope::Everywhere {
            self.whole_walk_at = Instant::now() + REST_AFTER_A_WHOLE_WALK * began.elapsed();
        }
        end
    }

    /// Where a walk that begins `now` has to go. It will find anew what is loose.
    fn scope(&mut self, now: Instant) -> Scope {
        let mut scope = std::mem::replace(&mut self.loose, Scope::NOWHERE);
        match self.watch.take_changed_paths() {
            Some(paths) if now < self.whole_walk_at => {
                paths.iter().for_each(|path| scope.add(path));
                scope
            }
            _ => Scope::Everywhere,
        }
    }

    fn follow(&mut self, visit: &Visit) {
        match *visit {
            Visit::Lookup(folder, name, role) => {
                self.watch_folder(folder, Subject::Entry(name, role))
            }
            Visit::Folder(folder, filter) if self.contents => {
                self.watch_folder(folder, Subject::Contents(filter))
            }
            Visit::Folder(folder, filter) => self.watch_folder(folder, Subject::Entries(filter)),
            Visit::Link(path, role) => {
                self.watch
                    .path_as(role, path, self.contents && role == Role::Target);
                self.loose.add(path);
            }
            Visit::Named(path) if self.contents => self.watch.contents(path),
            Visit::Named(_) => {}
            Visit::Match(path, _) | Visit::Trouble(path, _) => self.loose.add(path),
        }
    }

    fn watch_folder(&mut self, folder: &Path, subject: Subject) {
        if self.watch.is_crowded() {
            self.loose.add(folder);
        } else if self.loose.covers(folder) {
            // Its events are of use only to prompt a try.
            self.watch.add(folder, subject);
        } else if !self.watch.add_with_paths(folder, subject) {
            self.loose.add(folder);
        }
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::collections::BTreeSet;
    use std::fs;
    use std::ops::ControlFlow::Continue;
    use std::os::unix::fs::symlink;
    use std::path::PathBuf;
    use std::sync::Arc;
    use std::time::Duration;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use tempfile::TempDir;

    use super::*;
    use crate::check::glob::walk::parse;
    use crate::sys::watcher::Watcher;

    #[derive(Debug, Default, PartialEq)]
    struct Seen {
        matches: Vec<PathBuf>,
        folders: BTreeSet<PathBuf>,
    }

    impl Seen {
        fn note(&mut self, visit: Visit) -> ControlFlow<()> {
            match visit {
                Visit::Match(path, _) => self.matches.push(path.into()),
                Visit::Folder(path, _) => drop(self.folders.insert(path.into())),
                _ => {}
            }
            self.matches.sort();
            Continue(())
        }
    }

    /// A folder, and a pattern in it whose whole walks never come due.
    struct Tree {
        root: TempDir,
        steps: Vec<Step>,
        watched: WatchedTree,
    }

    impl Tree {
        fn new(pattern: &str) -> Self {
            let root = tempfile::tempdir().unwrap();
            let watcher = Arc::<Watcher>::default();
            watcher.open();
            Self {
                steps: parse(&root.path().join(pattern)).unwrap(),
                watched: WatchedTree::new(Watch::new(watcher, 0), false),
                root,
            }
        }

        fn path(&self, name: &str) -> PathBuf {
            self.root.path().join(name)
        }

        fn walk_by_events(&mut self) -> Seen {
            let mut seen = Seen::default();
            self.watched
                .walk(&self.steps, None, |visit| seen.note(visit));
            self.watched.whole_walk_at += Duration::from_secs(3600);
            seen
        }

        fn walk_whole(&self) -> Seen {
            let mut seen = Seen::default();
            walk(&self.steps, &Scope::Everywhere, None, |visit| {
                seen.note(visit)
            });
            seen
        }
    }

    #[test]
    fn only_a_new_folder_is_listed() {
        let mut tree = Tree::new("**/*.done");
        fs::create_dir_all(tree.path("old/deep")).unwrap();
        tree.walk_by_events();
        fs::write(tree.path("old/deep/other"), "").unwrap();
        fs::create_dir(tree.path("old/new")).unwrap();
        // Events say nothing for sure where the temporary folder is on another machine.
        if tree.watched.loose == Scope::NOWHERE {
            assert_eq!(tree.walk_by_events().folders, [tree.path("old/new")].into());
        }
    }

    #[test]
    fn a_walk_that_was_stopped_leaves_its_changes_for_the_next() {
        let mut tree = Tree::new("**/*.done");
        tree.walk_by_events();
        for name in ["a.done", "b.done"] {
            fs::write(tree.path(name), "").unwrap();
        }
        let stop = |_: Visit| ControlFlow::Break(());
        tree.watched.walk(&tree.steps, None, stop);
        assert_eq!(tree.walk_by_events().matches.len(), 2);
    }

    const PATTERNS: [&str; 8] = [
        "**/x",
        "**/x*",
        "a/**/x",
        "*/*/x",
        "**/b/**/x",
        "a/b/x",
        "**/b/",
        "*/../b/*",
    ];

    fn name() -> impl Strategy<Value = String> {
        let parts = prop::collection::vec(prop::sample::select(&["a", "b", "x"][..]), 1..4);
        parts.prop_map(|parts| parts.join("/"))
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn it_finds_what_a_whole_walk_finds(
            pattern in prop::sample::select(&PATTERNS[..]),
            changes in prop::collection::vec((0..7, name(), name(), any::<bool>()), 40),
        ) {
            let mut tree = Tree::new(pattern);
            for (kind, one, other, is_walked) in changes {
                let (one, other) = (tree.path(&one), tree.path(&other));
                // Many of these fail, which changes nothing.
                let _ = match kind {
                    0 | 1 => fs::create_dir_all(one),
                    2 => fs::write(one, ""),
                    3 => fs::rename(one, other),
                    4 => symlink(one, other),
                    5 => fs::remove_file(one),
                    _ => fs::remove_dir_all(one),
                };
                if is_walked {
                    prop_assert_eq!(tree.walk_by_events().matches, tree.walk_whole().matches);
                }
            }
        }
    }
}
