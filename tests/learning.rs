//! `--learn` in a seeded simulation of the real schedule code.
//!
//! `cargo test --release --test learning -- --nocapture` prints the table in docs/benchmarks.md.

use std::time::Duration;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use smartdelay::schedule::{
    AdaptiveSpec, Bounds, Curve, Feedback, FibonacciStart, Readiness, Schedule, ScheduleSpec, Style,
};

const SEEDS: u64 = 20;
const RUNS: usize = 60;
/// When the first look begins.
const START_UP: Duration = Duration::from_millis(1);
/// Each case is judged on these runs, counted from 0. A change comes at run 30.
const SETTLED: std::ops::Range<usize> = 10..RUNS;
const RECOVERED: std::ops::Range<usize> = 40..50;

#[derive(Clone, Copy, PartialEq)]
enum Waiter {
    Learning,
    EverySecond,
    Default,
}

impl Waiter {
    /// The schedules as the command line resolves them for a wait.
    fn spec(self, seed: u64) -> ScheduleSpec {
        let ms = Duration::from_millis;
        let adaptive = Curve::Adaptive(AdaptiveSpec {
            style: Style::Binary,
            step: ms(100),
            target: None,
        });
        let (curve, delay, jitter) = match self {
            Self::Learning => (adaptive, ms(100), 0.2),
            Self::EverySecond => (Curve::Fixed, ms(1000), 0.0),
            Self::Default => (Curve::Fibonacci(FibonacciStart::At(0)), ms(100), 0.2),
        };
        let bounds = Bounds {
            min: delay / 8,
            max: delay * 10,
        };
        ScheduleSpec {
            curve,
            delay,
            bounds,
            learned_max: Duration::MAX,
            jitter,
            seed,
            is_worker: false,
            backpressure_limit: None,
        }
    }
}

/// A service: the median seconds that it takes on each run, and the spread of their logarithm.
#[derive(Clone, Copy)]
struct Service(fn(usize) -> f64, f64);

const STEADY: Service = Service(|_| 8.0, 0.1);
const FASTER: Service = Service(|run| if run < 30 { 8.0 } else { 2.0 }, 0.1);
const SLOWER: Service = Service(|run| if run < 30 { 8.0 } else { 32.0 }, 0.1);
const WARM_COLD: Service = Service(|run| if run >= 30 && run % 2 == 0 { 2.0 } else { 8.0 }, 0.1);
const COLDER: Service = Service(
    |run| if run >= 30 && run % 2 == 0 { 32.0 } else { 8.0 },
    0.1,
);

#[derive(Debug, Default)]
struct Cost {
    attempts: f64,
    lag: f64,
}

fn cost(waiter: Waiter, Service(median, spread): Service, judged: std::ops::Range<usize>) -> Cost {
    let (mut cost, samples) = (Cost::default(), (SEEDS as usize * judged.len()) as f64);
    for seed in 0..SEEDS {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut past = Vec::new();
        for run in 0..judged.end {
            let normal = (0..12).map(|_| rng.random::<f64>()).sum::<f64>() - 6.0;
            let ready = Duration::from_secs_f64(median(run) * (spread * normal).exp());
            let known = if waiter == Waiter::Learning {
                &past[past.len().saturating_sub(50)..]
            } else {
                &[]
            };
            let mut schedule = Schedule::new(waiter.spec(rng.random()), known);
            let (mut failed, mut elapsed, mut attempts) = (Duration::ZERO, START_UP, 1.0);
            while elapsed < ready {
                failed = elapsed;
                elapsed += schedule
                    .next(Feedback {
                        elapsed,
                        ..Feedback::default()
                    })
                    .drawn;
                attempts += 1.0;
            }
            past.push(Readiness {
                failed,
                passed: elapsed,
            });
            if judged.contains(&run) {
                cost.attempts += attempts / samples;
                cost.lag += (elapsed - ready).as_secs_f64() / samples;
            }
        }
    }
    cost
}

/// Prints a row of the table, and returns the costs of learning, a fixed second and the default.
fn compare(name: &str, service: Service, judged: std::ops::Range<usize>) -> [Cost; 3] {
    let costs = [Waiter::Learning, Waiter::EverySecond, Waiter::Default];
    let costs = costs.map(|waiter| cost(waiter, service, judged.clone()));
    let cells = costs
        .each_ref()
        .map(|cost| format!("{:.1} / {:.2} s", cost.attempts, cost.lag));
    println!(
        "| {name} | {}–{} | {} |",
        judged.start + 1,
        judged.end,
        cells.join(" | ")
    );
    costs
}

#[test]
fn beats_a_fixed_second_on_attempts_and_lag_at_once() {
    let [learning, fixed, _] = compare("8 s ± 10%", STEADY, SETTLED);
    assert!(
        learning.attempts <= 0.7 * fixed.attempts,
        "{learning:?} against {fixed:?}"
    );
    assert!(
        learning.lag <= 0.6 * fixed.lag,
        "{learning:?} against {fixed:?}"
    );
}

#[test]
fn recovers_from_a_change_within_ten_runs() {
    for (name, service) in [
        ("then 2 s", FASTER),
        ("then 32 s", SLOWER),
        ("then 2 s and 8 s by turns", WARM_COLD),
        ("then 8 s and 32 s by turns", COLDER),
    ] {
        let [learning, _, default] = compare(name, service, RECOVERED);
        assert!(
            learning.lag <= default.lag,
            "{name}: {learning:?} against {default:?}"
        );
    }
}

/// The docs name these as the cases in which learning loses.
#[test]
fn loses_on_the_first_run_after_a_change_and_on_attempts_without_a_pattern() {
    for (name, service) in [
        ("the first run at 2 s", FASTER),
        ("the first run at 32 s", SLOWER),
    ] {
        let [learning, _, default] = compare(name, service, 30..31);
        assert!(
            learning.lag > default.lag,
            "{name}: {learning:?} against {default:?}"
        );
    }
    for (name, service) in [
        ("8 s, give or take a factor of 2", Service(|_| 8.0, 0.7)),
        ("1 s ± 10%", Service(|_| 1.0, 0.1)),
    ] {
        let [learning, fixed, _] = compare(name, service, SETTLED);
        assert!(
            learning.attempts > fixed.attempts,
            "{name}: {learning:?} against {fixed:?}"
        );
    }
}
