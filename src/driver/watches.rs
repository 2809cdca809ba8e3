//! Turns file events into news for the engine, at a pace that keeps a storm of them cheap.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use super::probes::Probes;
use super::throttle::Throttle;
use crate::check::{NextChange, Watch, WatchFor};
use crate::config::Config;
use crate::engine::{CheckId, Input};
use crate::report::Console;
use crate::sys::threads::Background;
use crate::sys::watcher::{Change, Watcher};
use crate::sys::{is_past, with_max_grace, with_min_grace};

/// Owns the events of `--wake-on`. A check's events are owned by its ID.
const WAKE_ON: usize = usize::MAX;

/// The watches of `--wake-on` are being set. An attempt that began now could miss a change.
struct PendingWatches {
    /// Tells whether any could be set.
    thread: Option<Background<bool>>,
    give_up_at: Option<Instant>,
    occasion: Occasion,
}

#[derive(Clone, Copy, PartialEq)]
enum Occasion {
    RunStarts,
    EventCame,
}

pub(super) struct Watches {
    watcher: Arc<Watcher>,
    wake_on: Arc<[PathBuf]>,
    /// Under `--stable` no answer may overtake an event, which could disprove it.
    events_come_first: bool,
    /// The engine has ordered the checks to be watched.
    watching: bool,
    /// The checks whose watches are to be set, or set again, before their next try.
    stale: BTreeSet<CheckId>,
    /// The owners of events that the engine has not heard of.
    unannounced: BTreeSet<usize>,
    disturbed: BTreeSet<CheckId>,
    /// The checks that are being looked at because of an event, and since when.
    looks: HashMap<CheckId, Instant>,
    pending: Option<PendingWatches>,
    throttle: Throttle,
    /// While the throttle holds events back: when they may flow again.
    paused_until: Option<Instant>,
}

impl Watches {
    pub(super) fn new(config: &Config) -> Self {
        let mut watches = Self {
            watcher: Arc::default(),
            wake_on: config.wake_on.clone().into(),
            events_come_first: config.policy.stable.is_some(),
            watching: false,
            stale: BTreeSet::new(),
            unannounced: BTreeSet::new(),
            disturbed: BTreeSet::new(),
            looks: HashMap::new(),
            pending: None,
            throttle: Throttle::default(),
            paused_until: None,
        };
        if !watches.wake_on.is_empty() {
            watches.watch_wake_on(with_min_grace(config.deadline()), Occasion::RunStarts);
        }
        watches
    }

    fn watch_wake_on(&mut self, give_up_at: Option<Instant>, occasion: Occasion) {
        self.watcher.open();
        let (watcher, paths) = (self.watcher.clone(), self.wake_on.clone());
        let set = move || {
            let mut watch = Watch::new(watcher, WAKE_ON);
            paths
                .iter()
                .for_each(|path| watch.path(path, WatchFor::Writes));
            watch.works
        };
        self.pending = Some(PendingWatches {
            thread: Background::start(set).ok(),
            give_up_at,
            occasion,
        });
    }

    pub(super) fn are_being_set(&self) -> bool {
        self.pending.is_some()
    }

    /// Call this after every sleep.
    pub(super) fn finish_setting(&mut self, console: &mut Console) {
        let Some(pending) = &self.pending else {
            return;
        };
        let works = match pending.thread.as_ref().map(Background::take) {
            Some(None) if !is_past(pending.give_up_at) => return,
            result => result.flatten().unwrap_or(false),
        };
        if pending.occasion == Occasion::RunStarts && !works {
            console.warn("no file events are to be had here, so --wake-on has no effect");
        }
        self.pending = None;
    }

    /// The run is ending, so a watch that hangs must not hold it up.
    pub(super) fn stop_waiting(&mut self) {
        self.pending = None;
    }

    pub(super) fn watch_checks(&mut self, count: usize) {
        if count > 0 {
            self.watcher.open();
        }
        self.watching = true;
        self.stale.extend(0..count);
    }

    /// The check is about to be tried. Gives the watcher if its watches have to be set first.
    pub(super) fn before_probe(&mut self, id: CheckId) -> Option<Arc<Watcher>> {
        self.unannounced.remove(&id);
        self.stale.remove(&id).then(|| self.watcher.clone())
    }

    pub(super) fn forget_wakes(&mut self) {
        if !self.wake_on.is_empty() {
            self.read_events();
            self.unannounced.remove(&WAKE_ON);
        }
    }

    pub(super) fn next_timeout(&self) -> Option<Instant> {
        match &self.pending {
            Some(PendingWatches { thread: None, .. }) => Some(Instant::now()),
            Some(pending) => pending.give_up_at,
            None => self.paused_until,
        }
    }

    /// Adds to `news`, which holds the probes' answers already.
    pub(super) fn tend(&mut self, probes: &Probes, news: &mut Vec<Input>) {
        let now = Instant::now();
        let mut has_answers = false;
        for input in news.iter() {
            if let Input::Found(id, _) = input {
                has_answers = true;
                self.looks
                    .remove(id)
                    .inspect(|began| self.throttle.charge_look(now - *began, now));
            }
        }
        let is_open = self.throttle.closed_until(now).is_none();
        if is_open && self.watcher.has_changes() {
            self.read_events();
            self.throttle.charge_events(now);
        } else if has_answers && self.events_come_first {
            self.read_events();
        }
        let next_change = |id: CheckId| probes.idle(id).map(|probe| probe.next_change());
        let is_decided = |id| matches!(next_change(id), Some(NextChange::Never));
        let disturbed = std::mem::take(&mut self.disturbed);
        news.extend(
            disturbed
                .into_iter()
                .filter(|&id| !is_decided(id))
                .map(Input::Disturbed),
        );
        if is_open {
            self.announce(probes, news);
        }
        self.paused_until = self.throttle.closed_until(now);

        // These checks know of their news without a file event, so no storm of events can multiply them.
        let has_news =
            |&id: &CheckId| self.watching && matches!(next_change(id), Some(NextChange::Now));
        news.extend((0..probes.count()).filter(has_news).map(Input::Changed));
    }

    fn read_events(&mut self) {
        for (owner, change) in self.watcher.take() {
            self.unannounced.insert(owner);
            if owner == WAKE_ON {
                // The event may have been a step on the way to a path that was not there before.
                self.watch_wake_on(with_max_grace(None), Occasion::EventCame);
                continue;
            }
            self.stale.insert(owner);
            if change == Change::CameOrWent {
                self.disturbed.insert(owner);
            }
        }
    }

    /// An event for a check that is being tried is kept until that try answers, so that the throttle
    /// has charged for the try before the next begins.
    fn announce(&mut self, probes: &Probes, news: &mut Vec<Input>) {
        self.unannounced.retain(|&owner| {
            if owner == WAKE_ON {
                news.push(Input::Woken);
                return false;
            }
            let Some(probe) = probes.idle(owner) else {
                return true;
            };
            if !matches!(probe.next_change(), NextChange::Never) {
                self.looks.insert(owner, Instant::now());
                news.push(Input::Changed(owner));
            }
            false
        });
    }

    pub(super) fn close(&self) {
        self.watcher.remove_all();
    }
}
