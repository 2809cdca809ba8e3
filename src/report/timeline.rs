//! The table with which `-v` ends: where in the run each attempt fell.

use std::time::Duration;

use super::record::{Attempt, Record};
use crate::model::words::duration;

const WIDTH: usize = 30;

pub(super) fn render(record: &Record, elapsed: Duration) -> String {
    let column =
        |time: Duration| ((time.div_duration_f64(elapsed) * WIDTH as f64) as usize).min(WIDTH - 1);
    let row = |attempt: &Attempt| {
        let (start, took, delay) = (
            attempt.started_ms.0,
            attempt.duration_ms.0,
            attempt.delay_ms.map(|delay| delay.0),
        );
        let (from, to, next) = (
            column(start),
            column(start + took),
            column(start + took + delay.unwrap_or_default()),
        );
        let bar = " ".repeat(from) + &"#".repeat(to - from + 1) + &".".repeat(next - to);
        format!(
            "{:>8} {:>7} {:>7} {:>7}  |{bar:WIDTH$}|  {}\n",
            attempt.attempt,
            duration(start),
            duration(took),
            delay.map_or("-".into(), duration),
            attempt.reason.as_deref().unwrap_or("passed"),
        )
    };
    let head = " attempt   start     ran   delay   timeline (# ran, . waited)\n";
    record
        .history
        .iter()
        .map(row)
        .fold(head.into(), |table, row| table + &row)
}
