//! Fast polls: frequent connects to a local port that refuses, which load no server.
//!
//! Each costs us a little, so many ports share a fixed number of them. That delays no success when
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

/// When the next fast poll of each check is due, if it gets any.
pub(super) fn next_fast_polls(checks: &[TrackedCheck], run: &Run) -> Vec<Option<Time>> {
    let refused_at = |check: &TrackedCheck| check.refused_at().filter(|_| run.policy.watch);
    let refusing = checks.iter().filter_map(refused_at).count();
    let shared_pace = FULL_PACE * refusing.div_ceil(MOST_AT_FULL_PACE) as u32;
    let mut first_pace = (run.policy.need == Need::All).then_some(FULL_PACE);
    let next = |check| Some(refused_at(check)? + first_pace.take().unwrap_or(shared_pace));
    checks.iter().map(next).collect()
}
