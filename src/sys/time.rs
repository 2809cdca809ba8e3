//! Moments that may never come: `None` is never.

use std::time::{Duration, Instant};

use super::{deferred_term, interrupt};

/// How long a slow reader or disk still gets once the run has to end.
const GRACE: Duration = Duration::from_millis(300);

pub fn earliest(moments: impl IntoIterator<Item = Option<Instant>>) -> Option<Instant> {
    moments.into_iter().flatten().min()
}

pub fn is_past(moment: Option<Instant>) -> bool {
    moment.is_some_and(|moment| Instant::now() >= moment)
}

/// Brings `until` forward, if need be, to [`GRACE`] from now.
pub fn with_max_grace(until: Option<Instant>) -> Option<Instant> {
    earliest([until, Some(Instant::now() + GRACE)])
}

/// Puts `until` off, if need be, to [`GRACE`] from now.
pub fn with_min_grace(until: Option<Instant>) -> Option<Instant> {
    until.map(|until| until.max(Instant::now() + GRACE))
}

/// How long to wait for someone slow. They get [`GRACE`] even after the deadline or an interrupt.
#[derive(Clone, Copy)]
pub struct GraceDeadline {
    pub until: Option<Instant>,
}

impl GraceDeadline {
    pub fn new(deadline: Option<Instant>) -> Self {
        Self {
            until: with_min_grace(deadline),
        }
    }

    pub fn has_passed(&mut self) -> bool {
        if interrupt().is_some() || deferred_term::is_obeyed() {
            self.until = with_max_grace(self.until);
        }
        is_past(self.until)
    }
}
