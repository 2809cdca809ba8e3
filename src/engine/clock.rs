//! The time as the driver last gave it, and the next moment that matters.

use std::cell::Cell;

use super::Time;

/// Asking whether a moment has come also sets the alarm for it. So the engine is woken for
/// exactly the moments that it was waiting for, and no list of timers can fall out of step.
#[derive(Default)]
pub(super) struct Clock {
    now: Time,
    alarm: Cell<Option<Time>>,
}

impl Clock {
    /// Also clears the alarm.
    pub(super) fn set(&mut self, now: Time) {
        self.now = now;
        self.alarm.set(None);
    }

    pub(super) fn now(&self) -> Time {
        self.now
    }

    /// Whether `moment` has come. `None` never does.
    pub(super) fn reached(&self, moment: impl Into<Option<Time>>) -> bool {
        let Some(moment) = moment.into() else {
            return false;
        };
        if moment > self.now {
            self.alarm.set(earliest([self.alarm.get(), Some(moment)]));
        }
        moment <= self.now
    }

    pub(super) fn alarm(&self) -> Option<Time> {
        self.alarm.get()
    }
}

/// The first of some moments, where `None` is never.
pub(super) fn earliest(moments: impl IntoIterator<Item = Option<Time>>) -> Option<Time> {
    moments.into_iter().flatten().min()
}
