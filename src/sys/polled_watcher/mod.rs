//! The watcher on macOS and Windows: a thread that looks at each watched path every 20 ms.
//!
//! Their file events would not do. A write to a file that is held open may give none until it is
//! flushed or closed, a network drive gives none at all, and on Windows a watched folder keeps those
//! above it from being renamed. A look holds nothing open, and leaves letter case to the file system.
//! The price is that a path which comes and goes between two looks is missed.

mod path_watch;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::{Duration, Instant};

use path_watch::{Interest, InterestId, PathWatch};

use super::threads::{self, lock};
use super::wake;
use super::watcher::{Change, Changes, Subject};

/// The pause between two rounds of looks.
const PACE: Duration = Duration::from_millis(20);
/// An owner's time in a round. So a glob over a wide tree takes many rounds, and delays nobody else.
const TURN: Duration = Duration::from_millis(1);
/// An owner with this few watches, as one path or log needs, has all looked at in every round, however slow a look is.
const FEW_WATCHES: usize = 4;
/// In the long run, looking takes at most one part in this many of the time.
const TIME_PER_WORK: u32 = 10;
/// A round that has hung, or during which we were suspended, was no work to rest from.
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// How much rest may be saved up, so that a few slow rounds do not delay the next.
const MOST_SAVED_REST: Duration = Duration::from_secs(1);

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
            if count > FEW_WATCHES && Instant::now() >= turn_ends {
                break;
            }
        }
    }
}

/// The pause after a round that took `work`. `saved` is the rest that was taken beyond what was owed.
fn pause_after(work: Duration, saved: &mut Duration) -> Duration {
    let owed = (work * (TIME_PER_WORK - 1)).min(LONGEST_PAUSE);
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
        let exists = watch.exists();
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
    use std::fs;

    use tempfile::tempdir;

    use super::*;
    use crate::sys::watcher::{EntryRole, Filter};

    fn all_entries() -> Filter {
        Arc::new(|_, _| Some(EntryRole::Target))
    }

    fn open_watcher() -> Watcher {
        let watcher = Watcher::default();
        watcher.open();
        watcher
    }

    #[test]
    fn a_change_reaches_its_owner_alone() {
        let folder = tempdir().unwrap();
        let watcher = open_watcher();
        for (owner, name) in ["a", "b"].into_iter().enumerate() {
            let subject = Subject::Entry(name.as_ref(), EntryRole::Target);
            assert!(watcher.add(owner, folder.path(), subject));
        }
        fs::write(folder.path().join("b"), "").unwrap();
        let give_up_at = Instant::now() + Duration::from_secs(60);
        while !watcher.has_changes() && Instant::now() < give_up_at {
            std::thread::sleep(PACE);
        }
        assert!(watcher.take() == Changes::from([(1, Change::CameOrWent)]));
    }

    #[test]
    fn a_watch_that_is_added_again_counts_once() {
        let folder = tempdir().unwrap();
        let (watcher, filter) = (open_watcher(), all_entries());
        for _ in 0..2 {
            watcher.add(0, folder.path(), Subject::Entries(&filter));
        }
        assert_eq!(watcher.made_by(0), 1);
    }

    #[test]
    fn a_path_that_is_missing_cannot_be_watched() {
        let folder = tempdir().unwrap();
        let missing = folder.path().join("missing");
        assert!(!open_watcher().add(0, &missing, Subject::Entries(&all_entries())));
    }

    #[test]
    fn a_few_watches_get_their_looks_in_one_round_however_slow_those_are() {
        let slow: Filter = Arc::new(|_, _| {
            std::thread::sleep(2 * TURN);
            Some(EntryRole::Target)
        });
        let (folder, state) = (tempdir().unwrap(), Mutex::<State>::default());
        fs::write(folder.path().join("a"), "").unwrap();
        let (listing, target) = (
            Interest::Entries(slow),
            Interest::Entry("b".into(), EntryRole::Target),
        );
        let watches = [listing, target].map(|interest| PathWatch::new(folder.path(), interest));
        lock(&state).owned(0).queue.extend(watches);
        fs::remove_file(folder.path().join("a")).unwrap();
        fs::write(folder.path().join("b"), "").unwrap();

        look_round(&state);
        let mut queue = std::mem::take(&mut lock(&state).owned(0).queue);
        assert!(queue.iter_mut().all(|watch| watch.look().is_none()));
    }

    #[test]
    fn one_slow_round_does_not_delay_the_next() {
        let mut saved = MOST_SAVED_REST;
        assert_eq!(pause_after(Duration::from_millis(100), &mut saved), PACE);
    }

    #[test]
    fn a_round_that_has_hung_does_not_end_the_watching_for_long() {
        let (hung, mut saved) = (Duration::from_secs(30), Duration::ZERO);
        assert_eq!(pause_after(hung, &mut saved), LONGEST_PAUSE);
    }

    #[test]
    fn slow_rounds_come_to_take_a_tenth_of_the_time() {
        let (work, mut saved) = (Duration::from_millis(100), MOST_SAVED_REST);
        let pauses = [(); 3].map(|()| pause_after(work, &mut saved));
        assert_eq!(pauses[2], 9 * work);
    }
}
