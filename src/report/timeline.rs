//! The table with which `-v` ends: where in the run each attempt fell.

use std::time::Duration;

use crate::model::words::duration;
use crate::model::{AttemptRecord, Record};

const WIDTH: usize = 30;

pub(super) fn render(record: &Record, elapsed: Duration) -> String {
    let column =
        |time: Duration| ((time.div_duration_f64(elapsed) * WIDTH as f64) as usize).min(WIDTH - 1);
    let row = |attempt: &AttemptRecord| {
        let AttemptRecord {
            began: start,
            took,
            delay,
            ..
        } = *attempt;
        let from = column(start);
        let to = column(start + took);
        let next = column(start + took + delay.unwrap_or_default());
        let bar = " ".repeat(from) + &"#".repeat(to - from + 1) + &".".repeat(next - to);
        format!(
            "{:>8} {:>7} {:>7} {:>7}  |{bar:WIDTH$}|  {}\n",
            attempt.number,
            duration(start),
            duration(took),
            delay.map_or("-".into(), duration),
            attempt.failure.as_deref().unwrap_or("passed"),
        )
    };
    let head = " attempt   start     ran   delay   timeline (# ran, . waited)\n";
    record
        .history
        .iter()
        .map(row)
        .fold(head.into(), |table, row| table + &row)
}
