//! Tells a try that was too slow for `-T` from one that the deadline cut.

use std::time::{Duration, Instant};

use super::Probe;
use crate::model::{Cut, Finding, Reason, Source, words};
use crate::sys::is_past;

/// Tries `probe`, which has `timeout` for it unless the `deadline` comes first: `until` is the sooner.
///
/// A healthy server that is slower than the default limit would otherwise look dead, with no
/// hint of what to change.
pub fn try_within(
    probe: &mut dyn Probe,
    until: Option<Instant>,
    timeout: Option<Duration>,
    deadline: Option<Instant>,
) -> Finding {
    let mut finding = probe.probe(until);
    let ran_out = finding.reason == Reason::Cut(Cut::TimedOut) && is_past(until);
    if let Some(timeout) = timeout
        && ran_out
        && until != deadline
        && probe.describe().source == Source::Server
    {
        let limit = words::clock(timeout);
        finding.reason = Reason::Found(format!(
            "timed out after {limit}, the limit of one try (see -T)"
        ));
    }
    finding
}
