//! A walk that watches the folders on its way, so that the next can leave out those without events.
//!
//! It has to find what a whole walk would. So whatever could change without an event is walked
//! every time: a link, a path that gave an error, and a folder that could not be watched or that
//! another machine may write to. For matches, see [`Matches`].

use std::ops::ControlFlow;
use std::path::Path;
use std::time::{Duration, Instant};

use super::scope::Scope;
use super::walk::{End, Segment, Visit, walk};
use crate::check::watch::ANY_ENTRY;
use crate::check::{Watch, WatchFor};
use crate::sys::files::{Metadata, has_other_names};
use crate::sys::watcher::{EntryRole, Subject};

/// A few changes send no event even on a local file system, such as the rollback of a snapshot. So
/// the whole tree is walked again after this many times the length of the last whole walk.
const WHOLE_WALK_INTERVAL_FACTOR: u32 = 100;
const LONGEST_WHOLE_WALK_INTERVAL: Duration = Duration::from_secs(60);
/// How often one try goes on to what has changed while it was walking.
const MOST_CATCH_UPS: usize = 16;

/// What to do about the matches that a walk has passed over, as too old or as empty. A write through
/// a memory map changes one without an event.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Matches {
    /// For `--stable` and `--invert`, where a missed write would be a false success, and for a check
    /// that needs all the matches at every try.
    AlwaysWalked,
    /// A missed write is found by the next whole walk.
    LeftToEvents,
}

pub(super) struct WatchedTree {
    watch: Watch,
    changes: WatchFor,
    matches: Matches,
    /// Where the next walk has to go, whatever events come.
    always_walked: Scope,
    whole_walk_at: Instant,
}

impl WatchedTree {
    pub(super) fn new(watch: Watch, changes: WatchFor, matches: Matches) -> Self {
        Self {
            watch,
            changes,
            matches,
            always_walked: Scope::Everywhere,
            whole_walk_at: Instant::now(),
        }
    }

    pub(super) fn walk(
        &mut self,
        segments: &[Segment],
        until: Option<Instant>,
        mut visitor: impl FnMut(Visit) -> ControlFlow<()>,
    ) -> End {
        let began = Instant::now();
        // The walk finds anew what always has to be walked.
        let mut scope = std::mem::replace(&mut self.always_walked, Scope::NOWHERE);
        match self.watch.take_changed_paths() {
            Some(paths) if began < self.whole_walk_at => scope.extend(&paths),
            _ => scope = Scope::Everywhere,
        }
        let is_whole = scope == Scope::Everywhere;
        let end = self.walk_and_catch_up(segments, &mut scope, until, &mut visitor);
        if end != End::Finished {
            self.always_walked = scope;
        } else if is_whole {
            let interval = WHOLE_WALK_INTERVAL_FACTOR * began.elapsed();
            self.whole_walk_at = Instant::now() + interval.min(LONGEST_WHOLE_WALK_INTERVAL);
        }
        end
    }

    /// A match that moves during a walk can be missed in both places. So a walk that finds none goes
    /// on to what has changed meanwhile, and adds that to `scope`.
    fn walk_and_catch_up(
        &mut self,
        segments: &[Segment],
        scope: &mut Scope,
        until: Option<Instant>,
        visitor: &mut impl FnMut(Visit) -> ControlFlow<()>,
    ) -> End {
        let mut part = scope.clone();
        for _ in 0..=MOST_CATCH_UPS {
            let (mut has_match, mut has_matching_file) = (false, false);
            let end = walk(segments, &part, until, |visit| {
                self.watch_for(&visit);
                // One match is seen at every try, so that the reason for failing stays the same.
                if let Visit::Match(path, file) = visit
                    && !file.is_dir()
                    && !has_matching_file
                {
                    has_matching_file = true;
                    self.always_walked.add(path);
                }
                has_match |= matches!(visit, Visit::Match(..));
                visitor(visit)
            });
            if end != End::Finished || has_match {
                return end;
            }
            let Some(paths) = self.watch.take_changed_paths() else {
                // With no events to go by, the walk is all that there is to know.
                self.always_walked = Scope::Everywhere;
                return end;
            };
            if paths.is_empty() {
                return end;
            }
            scope.extend(&paths);
            part = Scope::NOWHERE;
            part.extend(&paths);
        }
        End::Overtaken
    }

    fn watch_for(&mut self, visit: &Visit) {
        let heeds_writes = self.changes == WatchFor::Writes;
        match *visit {
            Visit::Lookup(folder, name, role) => {
                self.watch_folder(folder, Subject::Entry(name, role))
            }
            Visit::Folder(folder, filter) if heeds_writes => {
                self.watch_folder(folder, Subject::Contents(filter))
            }
            Visit::Folder(folder, filter) => self.watch_folder(folder, Subject::Entries(filter)),
            Visit::Link(path, role) => {
                let changes = if role == EntryRole::Target {
                    self.changes
                } else {
                    WatchFor::Existence
                };
                self.watch.path_as(role, path, changes);
                self.always_walked.add(path);
            }
            Visit::Named(path) => {
                if heeds_writes {
                    self.watch.writes_to(path);
                }
                self.always_walked.add(path);
            }
            Visit::Match(path, file) => self.watch_match(path, file),
            Visit::Trouble(path, _) => self.always_walked.add(path),
        }
    }

    /// Writes to a file show in the watch of its folder. A folder that matches needs its own.
    fn watch_match(&mut self, path: &Path, file: &Metadata) {
        let has_events = self.matches == Matches::LeftToEvents && self.changes == WatchFor::Writes;
        if !has_events || has_other_names(file) {
            self.always_walked.add(path);
        } else if file.is_dir() {
            self.watch_folder(path, Subject::Contents(&ANY_ENTRY));
        }
    }

    fn watch_folder(&mut self, folder: &Path, subject: Subject) {
        if self.watch.is_at_limit() {
            self.always_walked.add(folder);
        } else if self.always_walked.covers(folder) {
            // Such a folder is walked every time, so its events only prompt a try.
            self.watch.add(folder, subject);
        } else if !self.watch.add_with_paths(folder, subject) {
            self.always_walked.add(folder);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::fs;
    use std::ops::ControlFlow::Continue;
    use std::path::PathBuf;
    use std::sync::Arc;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use tempfile::TempDir;

    use super::*;
    use crate::check::glob::walk::parse;
    use crate::sys::files::make_link;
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

    /// What is expected of the watcher, given that the temporary folder is on this machine.
    fn has_events() -> bool {
        std::env::consts::OS == "linux"
    }

    /// A folder, and a pattern in it whose whole walks never come due.
    struct Tree {
        root: TempDir,
        segments: Vec<Segment>,
        watched: WatchedTree,
    }

    impl Tree {
        fn new(pattern: &str, changes: WatchFor) -> Self {
            let root = tempfile::tempdir().unwrap();
            let watcher = Arc::<Watcher>::default();
            watcher.open();
            Self {
                segments: parse(&root.path().join(pattern)).unwrap(),
                watched: WatchedTree::new(Watch::new(watcher, 0), changes, Matches::AlwaysWalked),
                root,
            }
        }

        fn path(&self, name: &str) -> PathBuf {
            self.root.path().join(name)
        }

        fn walk_by_events(&mut self) -> Seen {
            let mut seen = Seen::default();
            self.watched
                .walk(&self.segments, None, |visit| seen.note(visit));
            self.watched.whole_walk_at += Duration::from_secs(3600);
            seen
        }

        fn walk_whole(&self) -> Seen {
            let mut seen = Seen::default();
            walk(&self.segments, &Scope::Everywhere, None, |visit| {
                seen.note(visit)
            });
            seen
        }
    }

    #[test]
    fn only_a_new_folder_is_listed() {
        let mut tree = Tree::new("**/*.done", WatchFor::Existence);
        fs::create_dir_all(tree.path("old/deep")).unwrap();
        tree.walk_by_events();
        fs::write(tree.path("old/deep/other"), "").unwrap();
        fs::create_dir(tree.path("old/new")).unwrap();
        let folders = tree.walk_by_events().folders;
        assert!(folders.contains(&tree.path("old/new")));
        assert_eq!(folders.len() == 1, has_events(), "{folders:?}");
    }

    #[test]
    fn a_walk_that_was_stopped_leaves_its_changes_for_the_next() {
        let mut tree = Tree::new("**/*.done", WatchFor::Existence);
        tree.walk_by_events();
        for name in ["a.done", "b.done"] {
            fs::write(tree.path(name), "").unwrap();
        }
        let stop = |_: Visit| ControlFlow::Break(());
        tree.watched.walk(&tree.segments, None, stop);
        assert_eq!(tree.walk_by_events().matches.len(), 2);
    }

    #[test]
    fn a_match_that_moves_to_where_the_walk_has_been_is_found() {
        let mut tree = Tree::new("**/*.lock", WatchFor::Existence);
        fs::create_dir(tree.path("sub")).unwrap();
        let (sub, from, to) = (
            tree.path("sub"),
            tree.path("sub/a.lock"),
            tree.path("a.lock"),
        );
        fs::write(&from, "").unwrap();
        let mut seen = Seen::default();
        tree.watched.walk(&tree.segments, None, |visit| {
            if matches!(visit, Visit::Folder(folder, _) if folder == sub) {
                let _ = fs::rename(&from, &to);
            }
            seen.note(visit)
        });
        assert_eq!(seen.matches == [to], has_events(), "{:?}", seen.matches);
    }

    /// A walk has passed over all of them. One has a second name outside the pattern.
    fn tree_with_old_matches() -> Tree {
        let mut tree = Tree::new("in/**", WatchFor::Writes);
        tree.watched.matches = Matches::LeftToEvents;
        for name in ["in/first", "in/sub/a", "in/sub/b", "in/sub/linked"] {
            fs::create_dir_all(tree.path("in/sub")).unwrap();
            fs::write(tree.path(name), "").unwrap();
        }
        fs::hard_link(tree.path("in/sub/linked"), tree.path("other name")).unwrap();
        tree.walk_by_events();
        tree
    }

    #[test]
    fn a_match_that_is_left_to_events_is_seen_again_only_when_it_may_have_changed() {
        let mut tree = tree_with_old_matches();
        fs::write(tree.path("in/sub/a"), "new").unwrap();
        let seen = tree.walk_by_events().matches;
        let is_seen =
            ["a", "linked", "b"].map(|name| seen.contains(&tree.path("in/sub").join(name)));
        assert_eq!(is_seen, [true, true, !has_events()]);
    }

    #[test]
    fn a_folder_that_matches_is_seen_again_when_it_gets_a_hidden_entry() {
        let mut tree = tree_with_old_matches();
        fs::remove_file(tree.path("in/sub/linked")).unwrap();
        tree.walk_by_events();
        fs::write(tree.path("in/sub/.hidden"), "").unwrap();
        assert!(tree.walk_by_events().matches.contains(&tree.path("in/sub")));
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
        // With no events every walk is a whole one, so a few cases do.
        #![proptest_config(ProptestConfig { cases: if has_events() { 200 } else { 5 }, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn it_finds_what_a_whole_walk_finds(
            pattern in prop::sample::select(&PATTERNS[..]),
            heeded in prop::sample::select(&[WatchFor::Existence, WatchFor::Writes][..]),
            changes in prop::collection::vec((0..7, name(), name(), any::<bool>()), 40),
        ) {
            let mut tree = Tree::new(pattern, heeded);
            for (kind, one, other, is_walked) in changes {
                let (one, other) = (tree.path(&one), tree.path(&other));
                // Many of these fail, which changes nothing.
                let _ = match kind {
                    0 | 1 => fs::create_dir_all(one),
                    2 => fs::write(one, ""),
                    3 => fs::rename(one, other),
                    4 => make_link(&one, &other),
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
