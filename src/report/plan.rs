//! `--plan`: the delays that a run would have if every attempt failed and took no time.

use std::time::Duration;

use anyhow::Result;
use serde::Serialize;

use super::json::{Destination, Millis, VERSION};
use crate::config::Config;
use crate::context::{Context, Delivery};
use crate::model::Mode;
use crate::model::words::{count, duration};
use crate::schedule::{Delay, Round, Schedule};
use crate::sys::io::STDOUT;

const MOST_DELAYS: usize = 10_000;
const BAR: f64 = 30.0;

#[derive(Serialize)]
struct Plan {
    version: u32,
    delays_ms: Vec<Millis>,
    sampled_ms: Vec<Millis>,
}

pub fn print(
    work: &[u64],
    schedule: Schedule,
    json: Option<Destination>,
    config: &Config,
    context: &mut Context,
) -> Result<()> {
    let delays = delays(work, schedule, config);
    if let Some(json) = &json {
        let list = |part: fn(&Delay) -> Duration| delays.iter().map(part).map(Millis).collect();
        let plan = Plan {
            version: VERSION,
            delays_ms: list(|delay| delay.planned),
            sampled_ms: list(|delay| delay.drawn),
        };
        json.write(&(serde_json::to_string(&plan)? + "\n"), context)?;
    }
    if !json.is_some_and(|json| json.is_stdout()) {
        let sent = Delivery::new(STDOUT, context.deadline)
            .send(table(&delays, config).as_bytes(), context);
        crate::process::loss(sent, STDOUT)?;
    }
    Ok(())
}

/// One for each round of `work` or, with none given, as many as the limits allow.
fn delays(work: &[u64], mut schedule: Schedule, config: &Config) -> Vec<Delay> {
    let limits = &config.policy.limits;
    let (mut delays, mut elapsed, mut counted) = (Vec::new(), Duration::ZERO, 0);
    for index in 0..if work.is_empty() {
        MOST_DELAYS
    } else {
        work.len().min(MOST_DELAYS)
    } {
        let work = work.get(index).copied().unwrap_or(0);
        counted += u64::from(limits.counts(work > 0 && index > 0));
        let left = limits
            .timeout
            .map_or(Duration::MAX, |timeout| timeout - elapsed);
        if left.is_zero() || limits.attempts.is_some_and(|attempts| counted >= attempts) {
            break;
        }
        let Delay {
            planned,
            least,
            drawn,
        } = schedule.next(Round {
            work,
            error: false,
            elapsed,
        });
        delays.push(Delay {
            planned: planned.min(left),
            least: least.min(left),
            drawn: drawn.min(left),
        });
        elapsed += planned.min(left);
    }
    delays
}

fn table(delays: &[Delay], config: &Config) -> String {
    let unit = if config.policy.mode == Mode::Worker {
        "round"
    } else {
        "attempt"
    };
    let longest = delays
        .iter()
        .map(|delay| delay.planned)
        .max()
        .unwrap_or_default();
    let mut table = format!(
        "{:>13} {:>8}  {:<15} {:>9}\n",
        format!("after {unit}"),
        "delay",
        "with jitter",
        "total"
    );
    let (mut done, mut total) = (0, Duration::ZERO);
    for alike in delays.chunk_by(|one, next| one.planned == next.planned) {
        let Delay { planned, least, .. } = alike[0];
        let after = if alike.len() == 1 {
            format!("{}", done + 1)
        } else {
            format!("{}-{}", done + 1, done + alike.len())
        };
        let jitter = if least == planned {
            "-".into()
        } else {
            format!("{}-{}", duration(least), duration(planned))
        };
        (done, total) = (done + alike.len(), total + planned * alike.len() as u32);
        let bar = "#".repeat((planned.div_duration_f64(longest) * BAR).ceil() as usize);
        let repeats = if alike.len() == 1 {
            String::new()
        } else {
            format!(" x{}", alike.len())
        };
        table += &format!(
            "{after:>13} {:>8}  {jitter:<15} {:>9}  {bar}{repeats}\n",
            duration(planned),
            duration(total)
        );
    }
    let (name, attempts) = (
        config.schedule.curve.name(),
        count(delays.len() as u64 + 1, unit),
    );
    let more = if delays.len() == MOST_DELAYS {
        ", and so on"
    } else {
        ""
    };
    table
        + &format!(
            "{name}: {attempts}, with {} of delay{more}\n",
            duration(total)
        )
}
