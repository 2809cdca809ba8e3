//! The runs that wait for a turn, first come first served.
//!
//! Only the first two keep a close watch: the first for its turn, and the second for a first that
//! does not come. The rest sleep until they are called. Whoever is late is dropped, and gets its
//! place back if it does return.

use std::time::Duration;

use super::{RunId, SharedTime};

/// How late a run may be.
const GRACE: Duration = Duration::from_millis(50);
/// All that could call a run may be dead, so it also looks by itself: after this long for each run
/// in the line, and as long again for each before it. A crowd of any size makes 70 looks a second.
const SLEEP_PER_RUN: Duration = Duration::from_millis(10);
const LEAST_SLEEP: Duration = Duration::from_millis(500);
const LONGEST_SLEEP: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Waiter {
    pub run: RunId,
    pub ticket: u64,
    /// When it is expected back.
    pub due: SharedTime,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Line {
    pub last_ticket: u64,
    /// In the order of their tickets.
    pub waiters: Vec<Waiter>,
}

impl Line {
    /// Takes out the run that has come, and those that should have.
    pub fn arrive(&mut self, now: SharedTime, run: RunId) {
        self.waiters
            .retain(|waiter| waiter.run != run && now < waiter.due + GRACE);
    }

    /// A ticket that a run already `has` stays good, even if it is from a board that is gone.
    pub fn ticket(&mut self, has: Option<u64>) -> u64 {
        let ticket = has.unwrap_or(self.last_ticket + 1);
        self.last_ticket = self.last_ticket.max(ticket);
        ticket
    }

    /// Two runs may have the same ticket, if one is from an earlier board.
    pub fn ahead_of(&self, run: RunId, ticket: u64) -> usize {
        self.waiters
            .partition_point(|waiter| (waiter.ticket, waiter.run) < (ticket, run))
    }

    /// Puts the run in its place, and tells when it is to come back.
    pub fn join(
        &mut self,
        now: SharedTime,
        run: RunId,
        ticket: u64,
        opens_at: SharedTime,
    ) -> SharedTime {
        let ahead = self.ahead_of(run, ticket);
        let sleep = SLEEP_PER_RUN * (self.waiters.len() + ahead) as u32;
        let look = now + sleep.clamp(LEAST_SLEEP, LONGEST_SLEEP);
        // A turn that nobody takes may mean that all before this run are dead.
        let position = if opens_at <= now { 1 } else { ahead };
        let due = watch_at(position, now, opens_at).map_or(look, |watch| watch.min(look));
        self.waiters.insert(ahead, Waiter { run, ticket, due });
        due
    }

    /// Those at the front that would sleep too long.
    pub fn call_front(&mut self, now: SharedTime, opens_at: SharedTime) -> Vec<RunId> {
        let mut called = Vec::new();
        for (position, waiter) in self.waiters.iter_mut().enumerate() {
            let Some(watch) = watch_at(position, now, opens_at) else {
                break;
            };
            if waiter.due > watch {
                waiter.due = now;
                called.push(waiter.run);
            }
        }
        called
    }

    pub fn call_all(&mut self) -> Vec<RunId> {
        self.waiters.drain(..).map(|waiter| waiter.run).collect()
    }
}

/// When the run at this `position` has to be back. `None` if it is not at the front.
fn watch_at(position: usize, now: SharedTime, opens_at: SharedTime) -> Option<SharedTime> {
    match position {
        0 => Some(opens_at.max(now)),
        1 => Some(opens_at.max(now) + GRACE),
        _ => None,
    }
}
