//! Durations in the report, the journal and the `--learn` file: milliseconds, to the microsecond.

use std::time::Duration;

/// Ten years: beyond any run, and safe to compute with.
const LONGEST: f64 = 3.2e11;

pub fn from_duration(time: Duration) -> f64 {
    time.as_micros() as f64 / 1000.0
}

/// `None` for a time that no run can have taken.
pub fn to_duration(millis: f64) -> Option<Duration> {
    let is_possible = (0.0..=LONGEST).contains(&millis);
    is_possible.then(|| Duration::from_secs_f64(millis / 1000.0))
}
