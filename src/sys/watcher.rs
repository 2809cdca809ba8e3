//! File events, sorted by who asked. Where the system has none to give, or has run out of them,
//! watching does nothing.
#![cfg_attr(not(target_os = "linux"), allow(dead_code))]

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::sync::Arc;

/// What an event means to the one who watches.
#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
pub enum Change {
    /// It may be worth another look.
    Hint,
    /// A path that it cares about has come or gone, whatever a look would find by now.
    CameOrWent,
}

/// The most that has happened to each owner of a watch.
pub type Changes = BTreeMap<usize, Change>;

/// What an entry of a folder is to the one who watches it.
#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
pub enum Role {
    /// Its events are only hints.
    Detail,
    /// A folder on the way. If that is moved, what is in it comes or goes. If it is made or
    /// removed, it is empty.
    Way,
    /// The path that is cared about, or a link on the way.
    Target,
}

/// Given an entry's name and whether it is a folder, gives its role, if it has one.
pub type Filter = Arc<dyn Fn(&OsStr, bool) -> Option<Role> + Send + Sync>;

/// What to watch at a path.
#[derive(Clone, Copy)]
pub enum Subject<'a> {
    /// This entry of a folder comes, goes or changes its attributes.
    Entry(&'a OsStr, Role),
    /// An entry that the filter accepts does.
    Entries(&'a Filter),
    /// That, or such an entry or the path itself is written to.
    Contents(&'a Filter),
}

pub use platform::Watcher;

#[cfg(target_os = "linux")]
mod platform {
    use std::collections::{BTreeSet, HashMap};
    use std::ffi::OsString;
    use std::path::Path;
    use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
    use std::time::Duration;

    use nix::libc;
    use nix::sys::inotify::{
        AddWatchFlags as Flags, InitFlags, Inotify, InotifyEvent, WatchDescriptor,
    };

    use super::{Change, Changes, Filter, Role, Subject};
    use crate::sys::Interest;

    const COMES_OR_GOES: Flags = Flags::IN_CREATE
        .union(Flags::IN_DELETE)
        .union(Flags::IN_MOVE);

    /// Who watches one path.
    #[derive(Default)]
    struct Owners {
        by_entry: HashMap<OsString, BTreeSet<(usize, Role)>>,
        by_filter: Vec<(usize, Filter)>,
    }

    impl Owners {
        fn all(&self) -> impl Iterator<Item = usize> {
            let by_filter = self.by_filter.iter().map(|(owner, _)| *owner);
            self.by_entry
                .values()
                .flatten()
                .map(|(owner, _)| *owner)
                .chain(by_filter)
        }

        fn tell(&self, event: &InotifyEvent, mut note: impl FnMut(usize, Change)) {
            let Some(name) = &event.name else {
                return self.all().for_each(|owner| note(owner, Change::Hint));
            };
            let is_folder = event.mask.contains(Flags::IN_ISDIR);
            let change = |role| match role {
                Role::Target if event.mask.intersects(COMES_OR_GOES) => Change::CameOrWent,
                Role::Way if is_folder && event.mask.intersects(Flags::IN_MOVE) => {
                    Change::CameOrWent
                }
                _ => Change::Hint,
            };
            for &(owner, role) in self.by_entry.get(name).into_iter().flatten() {
                note(owner, change(role));
            }
            for (owner, filter) in &self.by_filter {
                if let Some(role) = filter(name, is_folder) {
                    note(*owner, change(role));
                }
            }
        }
    }

    /// Any thread may add watches, since finding a path can hang.
    #[derive(Default)]
    pub struct Watcher {
        inotify: OnceLock<Option<Inotify>>,
        watches: Mutex<HashMap<WatchDescriptor, Owners>>,
    }

    impl Watcher {
        /// Until this is called, watching does nothing.
        pub fn open(&self) {
            self.inotify
                .get_or_init(|| Inotify::init(InitFlags::IN_CLOEXEC | InitFlags::IN_NONBLOCK).ok());
        }

        /// Tells whether the watch is in place.
        pub fn add(&self, owner: usize, path: &Path, subject: Subject) -> bool {
            // Another owner may want more of the same path.
            let mut flags =
                Flags::from_bits_retain(libc::IN_MASK_ADD) | COMES_OR_GOES | Flags::IN_ATTRIB;
            if let Subject::Contents(_) = subject {
                flags |= Flags::IN_MODIFY | Flags::IN_CLOSE_WRITE;
            }
            let Some(Ok(watch)) = self.inotify().map(|inotify| inotify.add_watch(path, flags))
            else {
                return false;
            };
            let mut watches = self.watches();
            let owners = watches.entry(watch).or_default();
            match subject {
                Subject::Entry(name, role) => {
                    owners
                        .by_entry
                        .entry(name.into())
                        .or_default()
                        .insert((owner, role));
                }
                Subject::Entries(filter) | Subject::Contents(filter) => {
                    let is_same = |(other, known): &(usize, Filter)| {
                        *other == owner && Arc::ptr_eq(known, filter)
                    };
                    if !owners.by_filter.iter().any(is_same) {
                        owners.by_filter.push((owner, filter.clone()));
                    }
                }
            }
            true
        }

        pub fn interest(&self) -> Option<Interest> {
            self.inotify().map(Interest::readable)
        }

        /// What the events so far mean to their owners.
        pub fn take(&self) -> Changes {
            let mut changes = Changes::new();
            let mut note = |owner, change: Change| {
                let known = changes.entry(owner).or_insert(change);
                *known = change.max(*known);
            };
            // Enough for a full queue, yet bounded: a storm may refill it as fast as we read.
            let reads = std::iter::from_fn(|| self.inotify()?.read_events().ok()).take(256);
            for event in reads.flatten() {
                let mut watches = self.watches();
                if event.mask.contains(Flags::IN_Q_OVERFLOW) {
                    // Events were lost, and anything may have happened.
                    let everyone = watches.values().flat_map(Owners::all);
                    everyone.for_each(|owner| note(owner, Change::CameOrWent));
                } else if let Some(owners) = watches.get(&event.wd) {
                    owners.tell(&event, &mut note);
                }
                if event.mask.contains(Flags::IN_IGNORED) {
                    watches.remove(&event.wd);
                }
            }
            changes
        }

        /// Call this before exiting. Closing with live watches takes the kernel some milliseconds.
        pub fn remove_all(&self) {
            let watches = std::mem::take(&mut *self.watches());
            let Some(inotify) = self.inotify().filter(|_| !watches.is_empty()) else {
                return;
            };
            for watch in watches.into_keys() {
                let _ = inotify.rm_watch(watch);
            }
            // The kernel frees them in the background, and a close that overtakes it waits after all.
            std::thread::sleep(Duration::from_micros(100));
        }

        fn inotify(&self) -> Option<&Inotify> {
            self.inotify.get()?.as_ref()
        }

        fn watches(&self) -> MutexGuard<'_, HashMap<WatchDescriptor, Owners>> {
            self.watches.lock().unwrap_or_else(PoisonError::into_inner)
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod platform {
    use std::path::Path;

    use super::{Changes, Subject};
    use crate::sys::Interest;

    #[derive(Default)]
    pub struct Watcher {}

    impl Watcher {
        pub fn open(&self) {}

        pub fn add(&self, _: usize, _: &Path, _: Subject) -> bool {
            false
        }

        pub fn interest(&self) -> Option<Interest> {
            None
        }

        pub fn take(&self) -> Changes {
            Changes::new()
        }

        pub fn remove_all(&self) {}
    }
}
