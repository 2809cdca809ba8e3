//! When to poll a local port that refuses.
//!
//! A fast poll loads no server, but it costs us a little, so many ports share a fixed number of fast polls.
//! That delays no success when all checks must pass: the first port that refuses keeps the full
//! pace, since nothing can succeed until it opens, and then the next takes its place.

use std::time::Duration;

use super::check::Check;
use crate::engine::run::Run;
use crate::engine::{CheckId, Time};
use crate::model::{Again, Need};

const FULL_PACE: Duration = Duration::from_millis(20);
/// Up to this many ports are all polled at the full pace.
const MOST_AT_FULL_PACE: usize = 5;

pub(super) struct FastPolls {
    /// The check that keeps the full pace, however many others there are.
    first: Option<CheckId>,
    shared_pace: Duration,
}

impl FastPolls {
    pub(super) fn among(checks: &[Check], run: &Run) -> Self {
        let refuses = |check: &Check| last_refusal(check, run).is_some();
        let refusing = checks.iter().filter(|check| refuses(check)).count();
        Self {
            first: match run.policy.need {
                Need::All => checks.iter().position(refuses),
                Need::Any => None,
            },
            shared_pace: FULL_PACE * refusing.div_ceil(MOST_AT_FULL_PACE) as u32,
        }
    }

    /// `None` if `check` is not polled.
    pub(super) fn next(&self, check: &Check, run: &Run) -> Option<Time> {
        let pace = if self.first == Some(check.id) {
            FULL_PACE
        } else {
            self.shared_pace
        };
        Some(last_refusal(check, run)? + pace)
    }
}

/// When the last try of `check` began, if it was refused and calls for fast polls.
pub(super) fn last_refusal(check: &Check, run: &Run) -> Option<Time> {
    let last = check.last?;
    (run.policy.watch && last.again == Again::FastPoll).then_some(last.began)
}
