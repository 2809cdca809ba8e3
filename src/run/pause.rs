//! The time between attempts: sleeps until the next is due, and wakes for any sign that it need not.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use crate::check::{
    Watch,
    set::{Checks, Scope},
};
use crate::config::Config;
use crate::context::Context;
use crate::sys::{Pid, Watcher, earliest, is_past, signals};

const KNOCK_EVERY: Duration = Duration::from_millis(20);
/// Owns the events of `--wake-on`. A check's owner is its index.
const WAKER: usize = usize::MAX;

pub(super) enum Woke {
    Due,
    /// These checks may have a new answer.
    Sign(Scope),
    Interrupted,
    /// As [`Context::bereft`].
    Bereft((Pid, Instant)),
}

/// When a pause ends.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub until: Instant,
    /// From when `--wake-on` may end it.
    pub wake_from: Option<Instant>,
}

pub(super) struct Pause {
    watcher: Watcher,
    watching: bool,
    /// Whether the checks' watches have been set. A run that passes at once never needs them.
    armed: bool,
    wake_on: Vec<PathBuf>,
    woken: bool,
    throttle: Throttle,
    knocked: Instant,
    /// All the time spent in here.
    pub slept: Duration,
}

impl Pause {
    pub(super) fn new(config: &Config, context: &mut Context) -> Self {
        let mut pause = Self {
            watcher: Watcher::default(),
            watching: config.policy.watch,
            armed: false,
            wake_on: config.wake_on.clone(),
            woken: false,
            throttle: Throttle::default(),
            knocked: context.started,
            slept: Duration::ZERO,
        };
        if !pause.wake_on.is_empty() && !pause.watch_wakers() {
            context
                .console
                .warn("no file events are to be had here, so --wake-on has no effect");
        }
        pause
    }

    fn watch_wakers(&mut self) -> bool {
        let mut watch = Watch::new(&mut self.watcher, WAKER);
        self.wake_on.iter().for_each(|path| watch.path(path, true));
        watch.works
    }

    /// An attempt is about to begin, and answers for whatever has happened so far.
    pub(super) fn reset(&mut self, checks: Option<&Checks>) {
        self.take_events(checks);
        (self.woken, self.knocked) = (false, Instant::now());
    }

    pub(super) fn sleep(
        &mut self,
        span: Span,
        checks: Option<&Checks>,
        context: &mut Context,
    ) -> Woke {
        let checks = checks.filter(|_| self.watching);
        if let Some(checks) = checks.filter(|checks| checks.count() > 0 && !self.armed) {
            // Look, watch, and look again: the file may have come in between.
            (0..checks.count()).for_each(|index| checks.watch(index, &mut self.watcher));
            self.armed = true;
            return Woke::Sign(Scope::Files);
        }
        self.throttle.end_look();
        loop {
            let until = earliest([Some(span.until), span.wake_from.filter(|_| self.woken)]);
            let knock_at = checks
                .filter(|checks| checks.wants_knocks())
                .map(|_| self.knocked + KNOCK_EVERY);
            if signals::interrupt().is_some() {
                return Woke::Interrupted;
            } else if let Some(bereft) = context.bereft() {
                return Woke::Bereft(bereft);
            } else if is_past(until) {
                return Woke::Due;
            } else if is_past(knock_at) {
                self.knocked = Instant::now();
                return Woke::Sign(Scope::Knock);
            }
            let (asleep, rest) = (Instant::now(), self.throttle.resting_until());
            let events = self.watcher.interest().filter(|_| rest.is_none());
            context.wait(
                events.into_iter().collect(),
                earliest([until, knock_at, rest]),
            );
            self.slept += asleep.elapsed();
            if rest.is_none()
                && let Some(stirred) = self.take_events(checks)
            {
                self.throttle.begin_look();
                if !stirred.is_empty() {
                    return Woke::Sign(Scope::Stirred(stirred));
                }
                self.throttle.end_look();
            }
        }
    }

    /// The checks that events have stirred, if there were any events. Their watches are brought up to date.
    fn take_events(&mut self, checks: Option<&Checks>) -> Option<BTreeSet<usize>> {
        let mut stirred = self.watcher.take()?;
        if stirred.remove(&WAKER) {
            self.woken = true;
            self.watch_wakers();
        }
        if let Some(checks) = checks {
            stirred
                .iter()
                .for_each(|&index| checks.watch(index, &mut self.watcher));
        }
        Some(stirred)
    }
}

/// Keeps a storm of events from making a storm of looks, yet answers a few in a row at once.
#[derive(Default)]
struct Throttle {
    /// When the looks so far will have been paid for.
    paid_at: Option<Instant>,
    looking_since: Option<Instant>,
}

impl Throttle {
    const CREDIT: Duration = Duration::from_millis(60);
    const LEAST_PRICE: Duration = Duration::from_millis(10);
    const MOST_PRICE: Duration = Duration::from_millis(250);

    fn begin_look(&mut self) {
        self.looking_since = Some(Instant::now());
    }

    fn end_look(&mut self) {
        if let Some(since) = self.looking_since.take() {
            let price = (since.elapsed() * 5).clamp(Self::LEAST_PRICE, Self::MOST_PRICE);
            self.paid_at = self
                .paid_at
                .max(Some(Instant::now()))
                .map(|paid_at| paid_at + price);
        }
    }

    fn resting_until(&self) -> Option<Instant> {
        self.paid_at?
            .checked_sub(Self::CREDIT)
            .filter(|&until| until > Instant::now())
    }
}
