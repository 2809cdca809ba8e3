//! The watcher on Linux.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::fs::File;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::Duration;

use nix::libc;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::inotify::{
    AddWatchFlags as Flags, InitFlags, Inotify, InotifyEvent, WatchDescriptor,
};
use nix::sys::statfs::statfs;

use super::events::{Subscription, wake};
use crate::sys::files::same_file;
use crate::sys::threads::lock;
use crate::sys::watcher::{Change, Changes, EntryRole, Filter, Subject};

const COMES_OR_GOES: Flags = Flags::IN_CREATE
    .union(Flags::IN_DELETE)
    .union(Flags::IN_MOVE);

/// Beyond this many changed paths, an owner is told only that it cannot know them.
const MOST_CHANGED_PATHS: usize = 10_000;
/// The magic numbers of file systems that only this kernel writes to: ext2 to ext4, XFS, Btrfs,
/// F2FS, ZFS, tmpfs and overlayfs. On NFS or FUSE a file can appear without an event.
const LOCAL_FILE_SYSTEMS: [u32; 7] = [
    0xef53,
    0x5846_5342,
    0x9123_683e,
    0xf2f5_2010,
    0x2fc1_2fc1,
    0x0102_1994,
    0x794c_7630,
];

/// Who watches one path.
#[derive(Default)]
struct Owners {
    by_entry: HashMap<OsString, BTreeSet<(usize, EntryRole)>>,
    by_filter: Vec<(usize, Filter)>,
    /// For each owner that wants the paths of changes: its paths to this folder.
    paths: HashMap<usize, Vec<PathBuf>>,
    /// The owner who asked for the watch first.
    maker: usize,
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

    /// What `event` happened to, as `owner` would write it.
    fn paths_of(&self, event: &InotifyEvent, owner: usize) -> impl Iterator<Item = PathBuf> {
        let own = self.paths.get(&owner).into_iter().flatten();
        own.map(|folder| match &event.name {
            Some(name) => folder.join(name),
            None => folder.clone(),
        })
    }

    fn tell(&self, event: &InotifyEvent, mut note: impl FnMut(usize, Change)) {
        let Some(name) = &event.name else {
            return self.all().for_each(|owner| note(owner, Change::Hint));
        };
        let is_folder = event.mask.contains(Flags::IN_ISDIR);
        let change = |role| match role {
            EntryRole::Target if event.mask.intersects(COMES_OR_GOES) => Change::CameOrWent,
            EntryRole::Way if is_folder && event.mask.intersects(Flags::IN_MOVE) => {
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

#[derive(Default)]
struct State {
    watches: HashMap<WatchDescriptor, Owners>,
    /// How many of the watches each owner has made.
    made: HashMap<usize, usize>,
    /// The table of mounts, which a poll finds changed after each new one.
    mounts: Option<File>,
    /// What has been read, and not yet taken.
    changes: Changes,
    /// An owner is here for as long as every change since it last asked is known.
    changed_paths: HashMap<usize, BTreeSet<PathBuf>>,
}

impl State {
    fn note(&mut self, event: &InotifyEvent) {
        let mut note_change = |owner, change: Change| {
            let known = self.changes.entry(owner).or_insert(change);
            *known = change.max(*known);
        };
        if event.mask.contains(Flags::IN_Q_OVERFLOW) {
            // Events were lost, and anything may have happened.
            let everyone = self.watches.values().flat_map(Owners::all);
            everyone.for_each(|owner| note_change(owner, Change::CameOrWent));
            self.changed_paths.clear();
        } else if let Some(owners) = self.watches.get(&event.wd) {
            owners.tell(event, |owner, change| {
                note_change(owner, change);
                if let Some(paths) = self.changed_paths.get_mut(&owner) {
                    paths.extend(owners.paths_of(event, owner));
                }
            });
            self.changed_paths
                .retain(|_, paths| paths.len() <= MOST_CHANGED_PATHS);
        }
        if event.mask.contains(Flags::IN_IGNORED)
            && let Some(gone) = self.watches.remove(&event.wd)
        {
            self.made.entry(gone.maker).and_modify(|count| *count -= 1);
        }
    }

    /// Whether something may have been mounted since the last call. A mount sends no file event.
    fn may_have_new_mounts(&mut self) -> bool {
        let Some(mounts) = &self.mounts else {
            self.mounts = File::open("/proc/self/mountinfo").ok();
            return true;
        };
        let mut entries = [PollFd::new(mounts.as_fd(), PollFlags::POLLPRI)];
        poll(&mut entries, PollTimeout::ZERO) != Ok(0)
    }
}

/// Any thread may add watches, since finding a path can hang.
#[derive(Default)]
pub struct Watcher {
    inotify: OnceLock<Option<(Subscription, Inotify)>>,
    state: Mutex<State>,
}

impl Watcher {
    /// Until this is called, watching does nothing.
    pub fn open(&self) {
        self.inotify.get_or_init(|| {
            let inotify = Inotify::init(InitFlags::IN_CLOEXEC | InitFlags::IN_NONBLOCK).ok()?;
            Some((Subscription::new(&inotify), inotify))
        });
    }

    /// Tells whether the watch is in place.
    pub fn add(&self, owner: usize, path: &Path, subject: Subject) -> bool {
        self.set_watch(owner, path, subject).is_some()
    }

    /// As [`Self::add`], and tells whether [`Self::take_changed_paths`] will name every change to
    /// `subject` from now on.
    pub fn add_with_paths(&self, owner: usize, folder: &Path, subject: Subject) -> bool {
        let Some(watch) = self.set_watch(owner, folder, subject) else {
            return false;
        };
        let known = |owners: &Owners| owners.paths.get(&owner).cloned();
        let mut paths = self
            .state()
            .watches
            .get(&watch)
            .and_then(known)
            .unwrap_or_default();
        if paths.iter().any(|path| path == folder) {
            return true;
        }
        if !is_local(folder) {
            return false;
        }
        // The folder may have been renamed, or may have two names.
        paths.retain(|path| same_file(path, folder));
        paths.push(folder.to_owned());
        let mut state = self.state();
        let owners = state.watches.get_mut(&watch);
        owners
            .map(|owners| owners.paths.insert(owner, paths))
            .is_some()
    }

    fn set_watch(&self, owner: usize, path: &Path, subject: Subject) -> Option<WatchDescriptor> {
        // Another owner may want more of the same path.
        let mut flags =
            Flags::from_bits_retain(libc::IN_MASK_ADD) | COMES_OR_GOES | Flags::IN_ATTRIB;
        if let Subject::Contents(_) = subject {
            flags |= Flags::IN_MODIFY | Flags::IN_CLOSE_WRITE;
        }
        let watch = self.inotify()?.add_watch(path, flags).ok()?;
        let state = &mut *self.state();
        let owners = state.watches.entry(watch).or_insert_with(|| {
            *state.made.entry(owner).or_default() += 1;
            Owners {
                maker: owner,
                ..Owners::default()
            }
        });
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
        Some(watch)
    }

    /// How many watches `owner` was the first to ask for.
    pub fn made_by(&self, owner: usize) -> usize {
        self.state().made.get(&owner).copied().unwrap_or(0)
    }

    /// What the events so far mean to their owners. The next event wakes the main thread.
    pub fn take(&self) -> Changes {
        self.subscription().map(Subscription::take_fired);
        std::mem::take(&mut self.read_events().changes)
    }

    /// Whether there may be something to take.
    pub fn has_changes(&self) -> bool {
        self.subscription().is_some_and(Subscription::has_fired) || !self.state().changes.is_empty()
    }

    /// Where something has happened since `owner` last asked, up to this very moment. `None` if that
    /// is not known, as at the first call.
    pub fn take_changed_paths(&self, owner: usize) -> Option<BTreeSet<PathBuf>> {
        let mut state = self.read_events();
        if !state.changes.is_empty() {
            wake();
        }
        if state.may_have_new_mounts() {
            state.changed_paths.clear();
        }
        state.changed_paths.insert(owner, BTreeSet::new())
    }

    fn read_events(&self) -> MutexGuard<'_, State> {
        let mut state = self.state();
        // Enough for a full queue, yet bounded: a storm may refill it as fast as we read.
        for _ in 0..256 {
            let Some(Ok(events)) = self.inotify().map(Inotify::read_events) else {
                return state;
            };
            events.iter().for_each(|event| state.note(event));
        }
        // What is still unread may be anywhere.
        state.changed_paths.clear();
        state
    }

    /// Call this before exiting. Closing with live watches takes the kernel some milliseconds.
    pub fn remove_all(&self) {
        let watches = std::mem::take(&mut *self.state()).watches;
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
        Some(&self.inotify.get()?.as_ref()?.1)
    }

    fn subscription(&self) -> Option<&Subscription> {
        Some(&self.inotify.get()?.as_ref()?.0)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }
}

/// Whether only this kernel writes to the file system of `path`.
pub(super) fn is_local(path: &Path) -> bool {
    // The type of the number differs between processors and C libraries.
    let magic = statfs(path).map(|system| system.filesystem_type().0 as u32);
    magic.is_ok_and(|magic| LOCAL_FILE_SYSTEMS.contains(&magic))
}
