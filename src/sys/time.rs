//! Moments that may never come: `None` is never.

use std::time::{Duration, Instant};

/// How long a reader or a disk still gets to take our last words once the run has to end.
pub const LAST_CALL: Duration = Duration::from_millis(300);

pub fn earliest(moments: impl IntoIterator<Item = Option<Instant>>) -> Option<Instant> {
    moments.into_iter().flatten().min()
}

pub fn is_past(moment: Option<Instant>) -> bool {
    moment.is_some_and(|moment| Instant::now() >= moment)
}

/// Brings `until` forward to [`LAST_CALL`] from now.
pub fn at_most_last_call(until: Option<Instant>) -> Option<Instant> {
    earliest([until, Some(Instant::now() + LAST_CALL)])
}

/// Puts `until` off, if need be, to [`LAST_CALL`] from now.
pub fn at_least_last_call(until: Option<Instant>) -> Option<Instant> {
    until.map(|until| until.max(Instant::now() + LAST_CALL))
}
