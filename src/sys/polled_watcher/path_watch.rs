//! What has happened to one path between two looks.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::sys::files::{self, Stamp};
use crate::sys::watcher::{Change, EntryRole, Filter, Subject};

/// A file system's clock moves in ticks, and a second change within one leaves a folder's time as it was.
const CLOCK_TICK: Duration = Duration::from_millis(50);

/// What a [`Subject`] asks of a path.
#[derive(Clone)]
pub(super) enum Interest {
    Entry(OsString, EntryRole),
    Entries(Filter),
    Contents(Filter),
}

/// Tells one [`Interest`] from another. A filter is known by its address.
#[derive(Clone, Eq, Ord, PartialEq, PartialOrd)]
pub(super) enum InterestId {
    Entry(OsString, EntryRole),
    Entries(usize),
    Contents(usize),
}

impl Interest {
    pub(super) fn of(subject: Subject) -> Self {
        match subject {
            Subject::Entry(name, role) => Self::Entry(name.into(), role),
            Subject::Entries(filter) => Self::Entries(filter.clone()),
            Subject::Contents(filter) => Self::Contents(filter.clone()),
        }
    }

    pub(super) fn id(&self) -> InterestId {
        let address = |filter: &Filter| Arc::as_ptr(filter).addr();
        match self {
            Self::Entry(name, role) => InterestId::Entry(name.clone(), *role),
            Self::Entries(filter) => InterestId::Entries(address(filter)),
            Self::Contents(filter) => InterestId::Contents(address(filter)),
        }
    }
}

/// What was seen of one entry of a folder.
#[derive(Clone, Copy, PartialEq)]
struct Entry {
    role: EntryRole,
    is_folder: bool,
    /// `None` for a folder, whose own entries are not of interest, and where only names are.
    stamp: Option<Stamp>,
}

impl Entry {
    /// By its path, since on Windows a listing has an old size for a file that is held open.
    fn at(path: &Path, role: EntryRole) -> Option<Self> {
        let file = files::symlink_metadata(path).ok()?;
        Some(Self {
            role,
            is_folder: file.is_dir(),
            stamp: (!file.is_dir()).then(|| Stamp::of(&file)),
        })
    }

    fn change(before: Option<&Self>, after: Option<&Self>) -> Option<Change> {
        let entry = after.or(before).filter(|_| before != after)?;
        let identity = |entry: &Self| (entry.is_folder, entry.stamp.map(|stamp| stamp.id));
        let is_another = before.map(identity) != after.map(identity);
        // What comes or goes with a folder on the way shows in its own watch, which is by path.
        Some(match entry.role {
            EntryRole::Target if is_another => Change::CameOrWent,
            _ => Change::Hint,
        })
    }
}

type Entries = BTreeMap<OsString, Entry>;

/// One interest in one path, and what the last look found.
pub(super) struct PathWatch {
    path: PathBuf,
    interest: Interest,
    /// The path's own, or `None` when it has gone.
    stamp: Option<Stamp>,
    /// From then on, a listing holds for as long as the stamp does. `None` once that has been made.
    settles_at: Option<Instant>,
    entries: Entries,
}

impl PathWatch {
    pub(super) fn new(path: &Path, interest: Interest) -> Self {
        let mut watch = Self {
            path: path.into(),
            interest,
            stamp: None,
            settles_at: None,
            entries: Entries::new(),
        };
        watch.look();
        watch
    }

    pub(super) fn id(&self) -> (PathBuf, InterestId) {
        (self.path.clone(), self.interest.id())
    }

    /// The most that has happened since the last look.
    pub(super) fn look(&mut self) -> Option<Change> {
        let file = files::metadata(&self.path).ok();
        let stamp = file.as_ref().map(Stamp::of);
        let is_folder = file.as_ref().is_some_and(|file| file.is_dir());
        let id = |stamp: Option<Stamp>| stamp.map(|stamp| stamp.id);
        let has_changed = match is_folder {
            true => id(stamp) != id(self.stamp),
            false => stamp != self.stamp,
        };
        if stamp != self.stamp {
            self.stamp = stamp;
            self.settles_at = Some(Instant::now() + CLOCK_TICK);
        }

        let entries = match is_folder {
            true => self.read_entries(),
            false => Entries::new(),
        };
        let before = std::mem::replace(&mut self.entries, entries);
        let names = before.keys().chain(self.entries.keys());
        names
            .filter_map(|name| Entry::change(before.get(name), self.entries.get(name)))
            .chain(has_changed.then_some(Change::Hint))
            .max()
    }

    fn read_entries(&mut self) -> Entries {
        let needs_listing = self.settles_at.is_some();
        self.settles_at.take_if(|at| *at <= Instant::now());
        let names = |filter| match needs_listing {
            true => list(&self.path, filter),
            false => self.entries.clone(),
        };
        let with_stamp = |name: &OsStr, role| {
            let entry = Entry::at(&self.path.join(name), role)?;
            Some((name.to_owned(), entry))
        };
        match &self.interest {
            Interest::Entry(name, role) => with_stamp(name, *role).into_iter().collect(),
            Interest::Entries(filter) => names(filter),
            Interest::Contents(filter) => names(filter)
                .iter()
                .filter_map(|(name, entry)| with_stamp(name, entry.role))
                .collect(),
        }
    }

    pub(super) fn exists(&self) -> bool {
        self.stamp.is_some()
    }

    /// A path that has gone is watched anew by its owner, from as far as the way then exists. A
    /// folder on the way that exists needs no looks, since its owner watches a path below it.
    pub(super) fn is_needed(&self) -> bool {
        let awaits_way = matches!(self.interest, Interest::Entry(_, EntryRole::Way));
        let has_folder = self.entries.values().any(|entry| entry.is_folder);
        self.exists() && !(awaits_way && has_folder)
    }
}

/// The entries that `filter` accepts, as far as they can be read.
fn list(folder: &Path, filter: &Filter) -> Entries {
    let accept = |found: fs::DirEntry| {
        let name = found.file_name();
        let is_folder = found.file_type().ok()?.is_dir();
        let entry = Entry {
            role: filter(&name, is_folder)?,
            is_folder,
            stamp: None,
        };
        Some((name, entry))
    };
    let listing = fs::read_dir(folder).into_iter().flatten();
    listing.map_while(Result::ok).filter_map(accept).collect()
}

#[cfg(test)]
mod tests {
    use std::fs::File;
    use std::io::Write;

    use tempfile::{TempDir, tempdir};

    use super::*;

    fn entry(folder: &TempDir, name: &str, role: EntryRole) -> PathWatch {
        PathWatch::new(folder.path(), Interest::Entry(name.into(), role))
    }

    fn logs() -> Filter {
        Arc::new(|name, _| {
            let is_log = name.to_string_lossy().ends_with(".log");
            is_log.then_some(EntryRole::Target)
        })
    }

    fn touch(folder: &TempDir, name: &str) {
        fs::write(folder.path().join(name), "").unwrap();
    }

    #[test]
    fn a_target_is_told_of_once_when_it_comes_and_once_when_it_goes() {
        let folder = tempdir().unwrap();
        let mut watch = entry(&folder, "ready", EntryRole::Target);
        touch(&folder, "ready");
        assert!([watch.look(), watch.look()] == [Some(Change::CameOrWent), None]);
        fs::remove_file(folder.path().join("ready")).unwrap();
        assert!([watch.look(), watch.look()] == [Some(Change::CameOrWent), None]);
    }

    #[test]
    fn other_entries_are_no_change() {
        let folder = tempdir().unwrap();
        let mut named = entry(&folder, "ready", EntryRole::Target);
        let mut filtered = PathWatch::new(folder.path(), Interest::Contents(logs()));
        touch(&folder, "other");
        assert!([named.look(), filtered.look()] == [None, None]);
    }

    #[test]
    fn a_line_in_a_log_that_is_held_open_is_a_hint() {
        let folder = tempdir().unwrap();
        let path = folder.path().join("a.log");
        let mut log = File::create(&path).unwrap();
        let mut watches = [
            PathWatch::new(&path, Interest::Contents(logs())),
            PathWatch::new(folder.path(), Interest::Contents(logs())),
        ];
        writeln!(log, "ready").unwrap();
        assert!(watches.each_mut().map(PathWatch::look) == [Some(Change::Hint); 2]);
    }

    #[test]
    fn a_match_comes_to_a_folder_that_had_settled() {
        let folder = tempdir().unwrap();
        let mut watch = PathWatch::new(folder.path(), Interest::Entries(logs()));
        while watch.settles_at.is_some() {
            assert!(watch.look().is_none());
            std::thread::sleep(CLOCK_TICK);
        }
        touch(&folder, "a.log");
        assert!(watch.look() == Some(Change::CameOrWent));
    }

    #[test]
    fn a_folder_that_has_settled_is_not_listed() {
        let folder = tempdir().unwrap();
        touch(&folder, "a.log");
        let mut watch = PathWatch::new(folder.path(), Interest::Entries(logs()));
        watch.settles_at = None;
        watch.interest = Interest::Entries(Arc::new(|_, _| panic!("it was listed")));
        assert!(watch.look().is_none());
    }

    #[test]
    fn a_target_goes_with_its_folder_which_can_be_renamed() {
        let root = tempdir().unwrap();
        let folder = root.path().join("above/here");
        fs::create_dir_all(folder.join("lock")).unwrap();
        let mut watch = PathWatch::new(&folder, Interest::Entry("lock".into(), EntryRole::Target));
        fs::rename(root.path().join("above"), root.path().join("moved")).unwrap();
        assert!(watch.look() == Some(Change::CameOrWent));
        assert!(!watch.is_needed());
    }

    #[test]
    fn a_folder_on_the_way_is_watched_until_it_exists() {
        let folder = tempdir().unwrap();
        let mut watch = entry(&folder, "way", EntryRole::Way);
        assert!(watch.is_needed());
        fs::create_dir(folder.path().join("way")).unwrap();
        assert!(watch.look() == Some(Change::Hint));
        assert!(!watch.is_needed());
    }
}
