//! The watcher on macOS and Windows: a thread that looks at each watched path every 20 ms.
//!
//! Their file events would not do. A write to a file that is held open may give none until it is
//! flushed or closed, a network drive gives none at all, and on Windows a watched folder keeps those
//! above it from being renamed. A look holds nothing open, and leaves letter case to the file system.
//! The price is that a path which comes and goes between two looks is missed.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::{Duration, Instant};

use super::files::{self, Stamp};
use super::threads::{self, lock};
use super::wake;
use super::watcher::{Change, Changes, EntryRole, Filter, Subject};

/// The pause between two rounds of looks.
const PACE: Duration = Duration::from_millis(20);
/// An owner's time in a round. So a glob over a wide tree takes many rounds, and delays nobody else.
const TURN: Duration = Duration::from_millis(1);
/// In the long run, looking takes at most one part in so many of the time.
const TIME_PER_WORK: u32 = 10;
/// How much rest may be saved up, so that a few slow rounds do not delay the next.
const MOST_SAVED_REST: Duration = Duration::from_secs(1);
/// A file system's clock moves in ticks, and a second change within one leaves a folder's time as it was.
const CLOCK_TICK: Duration = Duration::from_millis(50);

/// What a [`Subject`] asks of a path.
#[derive(Clone)]
enum Interest {
    Entry(OsString, EntryRole),
    Entries(Filter),
    Contents(Filter),
}

/// Tells one [`Interest`] from another. A filter is known by its address.
#[derive(Clone, Eq, Ord, PartialEq, PartialOrd)]
enum InterestId {
    Entry(OsString, EntryRole),
    Entries(usize),
    Contents(usize),
}

impl Interest {
    fn of(subject: Subject) -> Self {
        match subject {
            Subject::Entry(name, role) => Self::Entry(name.into(), role),
            Subject::Entries(filter) => Self::Entries(filter.clone()),
            Subject::Contents(filter) => Self::Contents(filter.clone()),
        }
    }

    fn id(&self) -> InterestId {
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
struct PathWatch {
    path: PathBuf,
    interest: Interest,
    /// The path's own, or `None` when it has gone.
    stamp: Option<Stamp>,
    /// From then on, a listing holds for as long as the stamp does. `None` once that has been made.
    settles_at: Option<Instant>,
    entries: Entries,
}

impl PathWatch {
    fn new(path: &Path, interest: Interest) -> Self {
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

    fn id(&self) -> (PathBuf, InterestId) {
        (self.path.clone(), self.interest.id())
    }

    /// The most that has happened since the last look.
    fn look(&mut self) -> Option<Change> {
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

    /// A path that has gone is watched anew by its owner, from as far as the way then exists. A
    /// folder on the way that exists needs no looks, since its owner watches a path below it.
    fn is_needed(&self) -> bool {
        let awaits_way = matches!(self.interest, Interest::Entry(_, EntryRole::Way));
        let has_folder = self.entries.values().any(|entry| entry.is_folder);
        self.stamp.is_some() && !(awaits_way && has_folder)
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

/// The watches of one owner.
#[derive(Default)]
struct OwnerWatches {
    /// Those in the queue, and the one that is being looked at.
    ids: BTreeSet<(PathBuf, InterestId)>,
    queue: VecDeque<PathWatch>,
}

/// It is never locked during a look, which may hang.
#[derive(Default)]
struct State {
    is_open: bool,
    owners: BTreeMap<usize, OwnerWatches>,
    changes: Changes,
}

impl State {
    fn owned(&mut self, owner: usize) -> &mut OwnerWatches {
        self.owners.entry(owner).or_default()
    }

    fn note_look(&mut self, owner: usize, watch: PathWatch, change: Option<Change>) {
        if watch.is_needed() {
            self.owned(owner).queue.push_back(watch);
        } else {
            self.owned(owner).ids.remove(&watch.id());
        }
        if let Some(change) = change {
            let known = self.changes.entry(owner).or_insert(change);
            *known = change.max(*known);
            wake();
        }
    }
}

/// Gives each owner a turn, in which its watches are looked at from where the last turn ended.
fn look_round(state: &Mutex<State>) {
    let count = |(&owner, owned): (&usize, &OwnerWatches)| (owner, owned.queue.len());
    let counts: Vec<_> = lock(state).owners.iter().map(count).collect();
    for (owner, count) in counts {
        let turn_ends = Instant::now() + TURN;
        for _ in 0..count {
            let Some(mut watch) = lock(state).owned(owner).queue.pop_front() else {
                break;
            };
            let change = watch.look();
            lock(state).note_look(owner, watch, change);
            if Instant::now() >= turn_ends {
                break;
            }
        }
    }
}

/// The pause after a round that took `work`. `saved` is the rest that was taken beyond what was owed.
fn pause_after(work: Duration, saved: &mut Duration) -> Duration {
    let owed = work * (TIME_PER_WORK - 1);
    let pause = owed.saturating_sub(*saved).max(PACE);
    *saved = (*saved + pause - owed).min(MOST_SAVED_REST);
    pause
}

fn poll(state: &Weak<Mutex<State>>) {
    let mut saved_rest = MOST_SAVED_REST;
    while let Some(state) = state.upgrade().filter(|state| lock(state).is_open) {
        let began = Instant::now();
        look_round(&state);
        std::thread::sleep(pause_after(began.elapsed(), &mut saved_rest));
    }
}

/// Any thread may add watches, since finding a path can hang.
#[derive(Default)]
pub struct Watcher {
    state: Arc<Mutex<State>>,
    /// Whether the thread could be started. A run that watches no path has none.
    has_thread: OnceLock<bool>,
}

impl Watcher {
    /// Until this is called, watching does nothing.
    pub fn open(&self) {
        lock(&self.state).is_open = true;
    }

    /// Tells whether the watch is in place.
    pub fn add(&self, owner: usize, path: &Path, subject: Subject) -> bool {
        if !lock(&self.state).is_open || !self.start_thread() {
            return false;
        }
        let interest = Interest::of(subject);
        let id = (path.to_owned(), interest.id());
        if lock(&self.state).owned(owner).ids.contains(&id) {
            return true;
        }
        let watch = PathWatch::new(path, interest);
        let exists = watch.stamp.is_some();
        let mut state = lock(&self.state);
        if watch.is_needed() && state.owned(owner).ids.insert(id) {
            state.owned(owner).queue.push_back(watch);
        }
        exists
    }

    fn start_thread(&self) -> bool {
        *self.has_thread.get_or_init(|| {
            let state = Arc::downgrade(&self.state);
            threads::start(move || poll(&state)).is_ok()
        })
    }

    /// As [`Self::add`], but never true: looks cannot name every change up to the moment.
    pub fn add_with_paths(&self, owner: usize, folder: &Path, subject: Subject) -> bool {
        self.add(owner, folder, subject);
        false
    }

    /// They are never known, so a glob walks its whole tree at each try.
    pub fn take_changed_paths(&self, _owner: usize) -> Option<BTreeSet<PathBuf>> {
        None
    }

    /// How many watches `owner` has.
    pub fn made_by(&self, owner: usize) -> usize {
        lock(&self.state).owned(owner).ids.len()
    }

    /// Whether there is something to take.
    pub fn has_changes(&self) -> bool {
        !lock(&self.state).changes.is_empty()
    }

    /// What the looks so far mean to their owners. The next change wakes the main thread.
    pub fn take(&self) -> Changes {
        std::mem::take(&mut lock(&self.state).changes)
    }

    /// Ends the watching for good.
    pub fn remove_all(&self) {
        *lock(&self.state) = State::default();
    }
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

    fn open_watcher() -> Watcher {
        let watcher = Watcher::default();
        watcher.open();
        watcher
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
            std::thread::sleep(PACE);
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

    #[test]
    fn a_change_reaches_its_owner_alone() {
        let folder = tempdir().unwrap();
        let watcher = open_watcher();
        for (owner, name) in ["a", "b"].into_iter().enumerate() {
            let subject = Subject::Entry(name.as_ref(), EntryRole::Target);
            assert!(watcher.add(owner, folder.path(), subject));
        }
        touch(&folder, "b");
        let give_up_at = Instant::now() + Duration::from_secs(60);
        while !watcher.has_changes() && Instant::now() < give_up_at {
            std::thread::sleep(PACE);
        }
        assert!(watcher.take() == Changes::from([(1, Change::CameOrWent)]));
    }

    #[test]
    fn a_watch_that_is_added_again_counts_once() {
        let folder = tempdir().unwrap();
        let (watcher, filter) = (open_watcher(), logs());
        for _ in 0..2 {
            watcher.add(0, folder.path(), Subject::Entries(&filter));
        }
        assert_eq!(watcher.made_by(0), 1);
    }

    #[test]
    fn a_path_that_is_missing_cannot_be_watched() {
        let folder = tempdir().unwrap();
        let missing = folder.path().join("missing");
        assert!(!open_watcher().add(0, &missing, Subject::Entries(&logs())));
    }

    #[test]
    fn one_slow_round_does_not_delay_the_next() {
        let mut saved = MOST_SAVED_REST;
        assert_eq!(pause_after(Duration::from_millis(100), &mut saved), PACE);
    }

    #[test]
    fn slow_rounds_come_to_take_a_tenth_of_the_time() {
        let (work, mut saved) = (Duration::from_millis(100), MOST_SAVED_REST);
        let pauses = [(); 3].map(|()| pause_after(work, &mut saved));
        assert_eq!(pauses[2], 9 * work);
    }
}
