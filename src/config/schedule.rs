//! Which schedule runs, from what delay, and between what bounds.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use anyhow::{Result, bail, ensure};

use super::env;
use crate::cli::{RunArgs, ScheduleArgs, ScheduleName, StyleName};
use crate::model::{Mode, Policy, words};
use crate::schedule::{
    AdaptiveSpec, Bounds, Curve, FibonacciStart, SHORTEST_DELAY, ScheduleSpec, Style,
};
use crate::values;
use crate::values::duration::{self, Delays};

const STEP: Duration = Duration::from_millis(100);
const JITTER: f64 = 0.2;

/// The default delays of a mode.
struct Defaults {
    delay: Duration,
    /// The shortest delay is the first one divided by this.
    min_divisor: u32,
    /// The longest is the first one times this.
    max_factor: u32,
}

impl Defaults {
    fn of(mode: Mode) -> Self {
        let (millis, min_divisor, max_factor) = match mode {
            Mode::Retry => (100, 8, 50),
            Mode::Wait => (100, 8, 10),
            Mode::Worker => (128, 128, 256),
        };
        Self {
            delay: Duration::from_millis(millis),
            min_divisor,
            max_factor,
        }
    }
}

pub(super) fn resolve(run: &RunArgs, policy: &Policy) -> Result<ScheduleSpec> {
    let mode = policy.mode;
    let flags = &run.schedule;
    let selected = selected_by_flags(run, mode)?;
    let (delays, bounds) = delays(flags, selected, mode)?;
    let delay = delays.first().max(SHORTEST_DELAY);
    let curve = match delays {
        Delays::One(_) => named_curve(name(selected, mode)?, run, mode)?,
        Delays::List(list) => {
            ensure!(
                flags.delay.is_some() || env::read("SCHEDULE", ScheduleName::parse)?.is_none(),
                "a list in SMARTDELAY_DELAY is a schedule of its own, and does not go with SMARTDELAY_SCHEDULE"
            );
            // It is needed until we exit, and so a `ScheduleSpec` can stay `Copy`.
            Curve::List(list.leak())
        }
    };
    let default_jitter = match curve {
        Curve::Fixed | Curve::List(_) => 0.0,
        _ => JITTER,
    };
    let jitter = env::or(flags.jitter, "JITTER", values::jitter, mode)?;
    Ok(ScheduleSpec {
        curve,
        delay,
        bounds,
        learned_max: if flags.max_delay.is_some() {
            bounds.max
        } else {
            Duration::MAX
        },
        jitter: jitter.unwrap_or(default_jitter),
        // The standard library keys its hashes from the system, and needs no /dev/urandom to do it.
        seed: flags
            .seed
            .unwrap_or_else(|| RandomState::new().hash_one(()) >> 32),
        is_worker: mode == Mode::Worker,
        backpressure_limit: flags.backpressure.then(|| backpressure_limit(policy)),
    })
}

/// A quarter of `-t` or `--retry-for`, so that several attempts still fit in.
fn backpressure_limit(policy: &Policy) -> Duration {
    let limits = [policy.limits.timeout, policy.limits.retry_for];
    let shortest = limits.into_iter().flatten().min();
    shortest.map_or(Duration::MAX, |limit| limit / 4)
}

/// A schedule, and the flag that has selected it.
type Selected = Option<(&'static str, ScheduleName)>;

/// An option that belongs to one schedule selects it.
fn selected_by_flags(run: &RunArgs, mode: Mode) -> Result<Selected> {
    use ScheduleName::{Adaptive, Exponential, Fibonacci};
    let flags = &run.schedule;
    // Every schedule of a worker follows its work; otherwise only the adaptive one does.
    let plans_work = mode != Mode::Worker && matches!(flags.plan, Some(Some(_)));
    let selectors = [
        (flags.fib_start.is_some(), "--fib-start", Fibonacci),
        (flags.factor.is_some(), "--factor", Exponential),
        (flags.adapt.is_some(), "--adapt", Adaptive),
        (flags.step.is_some(), "--step", Adaptive),
        (flags.progress.is_some(), "--progress", Adaptive),
        (run.worker.target.is_some(), "--target", Adaptive),
        (flags.learn.is_some(), "--learn", Adaptive),
        (plans_work, "--plan=WORK", Adaptive),
    ];
    let mut chosen = flags.schedule.map(|name| ("--schedule", name));
    for (_, flag, name) in selectors.into_iter().filter(|(is_given, ..)| *is_given) {
        let (by, other) = *chosen.get_or_insert((flag, name));
        ensure!(
            other == name,
            "{flag} is for the {name} schedule, but {by} selects {other}"
        );
    }
    Ok(chosen)
}

fn name(selected: Selected, mode: Mode) -> Result<ScheduleName> {
    let default = if mode == Mode::Worker {
        ScheduleName::Adaptive
    } else {
        ScheduleName::Fibonacci
    };
    let chosen = selected.map(|(_, name)| name);
    Ok(env::or(chosen, "SCHEDULE", ScheduleName::parse, mode)?.unwrap_or(default))
}

fn named_curve(name: ScheduleName, run: &RunArgs, mode: Mode) -> Result<Curve> {
    let flags = &run.schedule;
    Ok(match name {
        ScheduleName::Fibonacci => {
            Curve::Fibonacci(flags.fib_start.unwrap_or(FibonacciStart::At(0)))
        }
        ScheduleName::Adaptive => adaptive(run, mode)?,
        ScheduleName::Exponential => Curve::Exponential {
            factor: flags.factor.unwrap_or(2.0),
        },
        ScheduleName::Linear => Curve::Linear,
        ScheduleName::Fixed => Curve::Fixed,
    })
}

fn adaptive(run: &RunArgs, mode: Mode) -> Result<Curve> {
    let style = match (run.schedule.adapt, run.schedule.step) {
        (Some(StyleName::Rate), _) => return rate(run, mode),
        (_, Some(Duration::ZERO)) => {
            bail!("--step 0 would never move the delay; use -s fixed for that")
        }
        (Some(StyleName::Binary), Some(_)) => {
            bail!("--step does not apply to --adapt binary; use step or hybrid")
        }
        (Some(StyleName::Hybrid), _) => Style::Hybrid,
        (Some(StyleName::Step), _) | (None, Some(_)) => Style::Step,
        (Some(StyleName::Binary) | None, None) => Style::Binary,
    };
    Ok(Curve::Adaptive(AdaptiveSpec {
        style,
        step: run.schedule.step.unwrap_or(STEP),
        target: run.worker.target,
    }))
}

fn rate(run: &RunArgs, mode: Mode) -> Result<Curve> {
    ensure!(
        mode == Mode::Worker,
        "--adapt rate needs --worker: a retry or a wait has no stream of work to measure"
    );
    ensure!(
        run.schedule.step.is_none(),
        "--step does not apply to --adapt rate, which calculates the delay; use step or hybrid"
    );
    ensure!(
        run.worker.target.is_none(),
        "--target does not apply to --adapt rate, which calculates the delay; use binary, step or hybrid"
    );
    Ok(Curve::Rate)
}

/// A flag overrides a variable, and either overrides the mode's default. A variable that
/// contradicts a flag is ignored.
fn delays(flags: &ScheduleArgs, selected: Selected, mode: Mode) -> Result<(Delays, Bounds)> {
    if let (Some(Delays::List(_)), Some((flag, name))) = (&flags.delay, selected) {
        bail!("a list for --delay is a schedule of its own, but {flag} selects {name}");
    }
    let min = flags.min_delay;
    let shortest = flags.delay.as_ref().map(Delays::shortest);
    let longest = flags.delay.as_ref().map(Delays::longest);
    in_order(("--min-delay", min), ("--max-delay", flags.max_delay))?;
    in_order(("--min-delay", min), ("--delay", shortest))?;
    in_order(("--delay", longest), ("--max-delay", flags.max_delay))?;

    let max = env::or(flags.max_delay, "MAX_DELAY", duration::parse, mode)?;
    let max = max.filter(|&max| Some(max) >= min.max(longest));
    let fits_the_flags = |delays: &Delays| {
        Some(delays.shortest()) >= min
            && flags.max_delay.is_none_or(|max| delays.longest() <= max)
            && (selected.is_none() || matches!(delays, Delays::One(_)))
    };
    let delays = env::or(flags.delay.clone(), "DELAY", duration::delays, mode)?;
    let delays = delays.filter(fits_the_flags);
    let longest = delays.as_ref().map(Delays::longest);
    in_order(("SMARTDELAY_DELAY", longest), ("SMARTDELAY_MAX_DELAY", max))?;

    let defaults = Defaults::of(mode);
    let default_delay = defaults
        .delay
        .clamp(min.unwrap_or_default(), max.unwrap_or(Duration::MAX));
    let delays = delays.unwrap_or(Delays::One(default_delay));
    let min = min.unwrap_or(delays.shortest() / defaults.min_divisor);
    let max = max.unwrap_or(delays.longest().max(SHORTEST_DELAY) * defaults.max_factor);
    let bounds = Bounds {
        min: min.max(SHORTEST_DELAY),
        max: max.max(SHORTEST_DELAY),
    };
    Ok((delays, bounds))
}

fn in_order(low: (&str, Option<Duration>), high: (&str, Option<Duration>)) -> Result<()> {
    match (low, high) {
        ((low, Some(less)), (high, Some(more))) if less > more => {
            bail!(
                "{low} {} is longer than {high} {}",
                words::duration(less),
                words::duration(more)
            )
        }
        _ => Ok(()),
    }
}
