//! Shows the delays that a run would have if every attempt failed and took no time.

use std::time::{Duration, Instant};

use anyhow::Result;
use serde::Serialize;

use super::ReportDestination;
use super::json::{Millis, VERSION};
use crate::model::Mode;
use crate::model::words::{count, duration};
use crate::output;
use crate::process::Loss;
use crate::schedule::Delay;

pub const MOST_DELAYS: usize = 10_000;
/// The width of the longest delay's bar.
const BAR: f64 = 30.0;
/// Beyond this many rows, one is shown only if its delay is a quarter longer or shorter than the last shown.
const ROWS_IN_FULL: usize = 30;

pub struct Plan {
    pub delays: Vec<Delay>,
    pub mode: Mode,
    pub schedule: &'static str,
}

#[derive(Serialize)]
struct Json {
    version: u32,
    delays_ms: Vec<Millis>,
    sampled_ms: Vec<Millis>,
}

impl Plan {
    pub fn print(&self, json: Option<ReportDestination>, deadline: Option<Instant>) -> Result<()> {
        let is_stdout_taken = json.as_ref().is_some_and(ReportDestination::is_stdout);
        if let Some(json) = json {
            json.write(self.json()?)?;
        }
        if !is_stdout_taken {
            Loss::of(
                output::stdout()
                    .deliver(self.table().as_bytes(), deadline)
                    .err(),
            )?;
        }
        Ok(())
    }

    fn json(&self) -> Result<String> {
        let list =
            |part: fn(&Delay) -> Duration| self.delays.iter().map(part).map(Millis).collect();
        let json = Json {
            version: VERSION,
            delays_ms: list(|delay| delay.planned),
            sampled_ms: list(|delay| delay.drawn),
        };
        Ok(serde_json::to_string(&json)? + "\n")
    }

    /// Delays that are alike share a row.
    fn table(&self) -> String {
        let unit = if self.mode == Mode::Worker {
            "round"
        } else {
            "attempt"
        };
        let longest = self
            .delays
            .iter()
            .map(|delay| delay.planned)
            .max()
            .unwrap_or_default();
        let mut table = row(&format!("after {unit}"), "delay", "with jitter", "total") + "\n";
        let mut done = 0;
        let mut total = Duration::ZERO;
        let mut last_shown = Duration::ZERO;
        let mut left_out = 0;
        let rows = self
            .delays
            .chunk_by(|one, next| one.planned == next.planned);
        for (index, alike) in rows.enumerate() {
            let Delay { planned, least, .. } = alike[0];
            let (after, repeats) = match alike.len() {
                1 => (format!("{}", done + 1), String::new()),
                many => (format!("{}-{}", done + 1, done + many), format!(" x{many}")),
            };
            let jitter = if least == planned {
                "-".into()
            } else {
                format!("{}-{}", duration(least), duration(planned))
            };
            done += alike.len();
            total += planned * alike.len() as u32;
            let is_new = planned.abs_diff(last_shown) >= last_shown / 4;
            if index >= ROWS_IN_FULL && !is_new && done < self.delays.len() {
                left_out += 1;
                continue;
            }
            last_shown = planned;
            let bar = "#".repeat((planned.div_duration_f64(longest) * BAR).ceil() as usize);
            table += &row(&after, &duration(planned), &jitter, &duration(total));
            table += &format!("  {bar}{repeats}\n");
        }
        if left_out > 0 {
            table += &format!(
                "({} left out: --report - lists every delay)\n",
                count(left_out, "row")
            );
        }
        let attempts = count(self.delays.len() as u64 + 1, unit);
        let more = if self.delays.len() == MOST_DELAYS {
            ", and so on"
        } else {
            ""
        };
        table
            + &format!(
                "{}: {attempts}, with {} of delay{more}\n",
                self.schedule,
                duration(total)
            )
    }
}

fn row(after: &str, delay: &str, jitter: &str, total: &str) -> String {
    format!("{after:>13} {delay:>8}  {jitter:<15} {total:>9}")
}
