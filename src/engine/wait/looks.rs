//! Starts the looks that are due, and paces the fast polls among them.
//!
//! A fast poll is a frequent connect to a local port that refuses, which loads no server.
//! Each costs us a little, this many ports share a fixed number of them. That delays no success when
//! all checks must pass: the first port that refuses keeps the full pace, since nothing can succeed
//! until it opens, and then the next takes its place.

use std::time::Duration;

use super::check::TrackedCheck;
use crate::engine::Time;
use crate::engine::run::Run;
use crate::model::Need;

const FULL_PACE: Duration = Duration::from_millis(20);
/// Up to this many ports are all polled at the full pace.
const MOST_AT_FULL_PACE: usize = 5;

/// What else the wait is doing.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum During {
    Rest,
    Round,
    /// The start of a round's command, for which the free checks wait.
    HeadStart,
}

pub(super) fn start_due_looks(checks: &mut [TrackedCheck], during: During, run: &mut Run) {
    let in_round = during != During::Rest;
    let fast_polls = next_fast_polls(checks, run);
    for (check, fast_poll) in checks.iter_mut().zip(fast_polls) {
        let has_to_wait = during == During::HeadStart && check.is_free();
        if !has_to_wait && run.clock.reached(check.next_look(fast_poll, in_round, run)) {
            check.start(run);
        }
    }
}

/// When the next fast poll of each check is due, if it gets any.
fn next_fast_polls(checks: &[TrackedCheck], run: &Run) -> Vec<Option<Time>> {
    let refused_at = |check: &TrackedCheck| check.refused_at().filter(|_| run.policy.watch);
    let refusing = checks.iter().filter_map(refused_at).count();
    let shared_pace = FULL_PACE * refusing.div_ceil(MOST_AT_FULL_PACE) as u32;
    let mut first_pace = (run.policy.need == Need::All).then_some(FULL_PACE);
    let next = |check| Some(refused_at(check)? + first_pace.take().unwrap_or(shared_pace));
    checks.iter().map(next).collect()
}
