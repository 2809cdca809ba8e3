//! A worker's schedules in a seeded simulation of the real schedule code.
//!
//! The score is rounds × mean wait for an item. A fixed interval trades the one for the other, so
//! every fixed interval has the same score, which is taken as 1.
//!
//! `cargo test --test loads -- --nocapture` prints the table in docs/benchmarks.md.

use std::time::Duration;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use smartdelay::schedule::{AdaptiveSpec, Bounds, Curve, Feedback, Schedule, ScheduleSpec, Style};

const SEEDS: u64 = 8;
const HOUR: f64 = 3600.0;
const DAY: f64 = 24.0 * HOUR;

/// When items arrive, in seconds.
struct Arrivals {
    rng: Xoshiro256PlusPlus,
    now: f64,
    items: Vec<f64>,
}

impl Arrivals {
    /// An exponentially distributed time.
    fn about(&mut self, mean: f64) -> f64 {
        -mean * (1.0 - self.rng.random::<f64>()).ln()
    }

    /// For `length`, items come at random, `gap` apart on average.
    fn flow(&mut self, length: f64, gap: f64) {
        let mut arrival = self.now + self.about(gap);
        self.now += length;
        while arrival < self.now {
            self.items.push(arrival);
            arrival += self.about(gap);
        }
    }

    fn flow_for_about(&mut self, length: f64, gap: f64) {
        let length = self.about(length);
        self.flow(length, gap);
    }

    fn pause_for_about(&mut self, length: f64) {
        self.now += self.about(length);
    }
}

/// A day of a load that repeats `cycle`.
fn day_of(cycle: fn(&mut Arrivals), seed: u64) -> Arrivals {
    let mut arrivals = Arrivals {
        rng: Xoshiro256PlusPlus::seed_from_u64(seed),
        now: 0.0,
        items: Vec::new(),
    };
    while arrivals.now < DAY {
        cycle(&mut arrivals);
    }
    arrivals
}

/// A worker's defaults.
fn worker(curve: Curve, seed: u64) -> Schedule {
    let delay = Duration::from_millis(128);
    let bounds = Bounds {
        min: delay / 128,
        max: delay * 256,
    };
    let spec = ScheduleSpec {
        curve,
        delay,
        bounds,
        learned_max: bounds.max,
        jitter: if curve == Curve::Fixed { 0.0 } else { 0.2 },
        seed,
        is_worker: true,
        backpressure_limit: None,
    };
    Schedule::new(spec, &[])
}

/// The rounds in a second, and the mean wait. A round takes no time, and does all the work there is.
fn poll(mut schedule: Schedule, arrivals: &Arrivals) -> (f64, f64) {
    let (mut now, mut rounds, mut waited) = (0.0, 0.0, 0.0);
    let mut items = arrivals.items.iter().peekable();
    while now < arrivals.now || items.peek().is_some() {
        let mut round = Feedback {
            elapsed: Duration::from_secs_f64(now),
            ..Feedback::default()
        };
        while let Some(arrival) = items.next_if(|&&arrival| arrival <= now) {
            waited += now - arrival;
            round.work += 1;
        }
        rounds += 1.0;
        now += schedule.next(round).drawn.as_secs_f64();
    }
    (rounds / now, waited / arrivals.items.len() as f64)
}

/// Prints the load's row of the table, and gives the score of `rate`.
fn score_of_rate(name: &str, cycle: fn(&mut Arrivals)) -> f64 {
    let days: Vec<_> = (0..SEEDS).map(|seed| day_of(cycle, seed)).collect();
    let mean_cost = |curve| {
        let costs = (0..)
            .zip(&days)
            .map(|(seed, day)| poll(worker(curve, seed), day));
        let (rounds, wait) = costs.fold((0.0, 0.0), |sum, cost| (sum.0 + cost.0, sum.1 + cost.1));
        (rounds / SEEDS as f64, wait / SEEDS as f64)
    };
    let fixed = mean_cost(Curve::Fixed);
    let score = |(rounds, wait): (f64, f64)| rounds * wait / (fixed.0 * fixed.1);
    let [binary, step, hybrid] = [Style::Binary, Style::Step, Style::Hybrid].map(|style| {
        score(mean_cost(Curve::Adaptive(AdaptiveSpec {
            style,
            step: Duration::from_millis(100),
            target: None,
        })))
    });
    let (rounds, wait) = mean_cost(Curve::Rate);
    let rate = score((rounds, wait));
    println!(
        "| {name} | {binary:.2} | {step:.2} | {hybrid:.2} | {rate:.2} | {:.0} | {wait:.2} s |",
        rounds * 60.0
    );
    rate
}

#[test]
fn rate_costs_a_third_of_a_fixed_interval_on_bursts() {
    let score = score_of_rate("bursts", |load| {
        load.flow_for_about(30.0, 0.1);
        load.pause_for_about(300.0);
    });
    assert!(score <= 0.35, "{score}");
}

#[test]
fn rate_costs_half_over_a_night_and_a_day() {
    let score = score_of_rate("a day", |load| {
        load.flow(16.0 * HOUR, 600.0);
        load.flow(8.0 * HOUR, 1.0);
    });
    assert!(score <= 0.5, "{score}");
}

#[test]
fn rate_costs_three_fifths_on_clusters() {
    let score = score_of_rate("clusters", |load| {
        load.flow_for_about(20.0, 2.0);
        load.pause_for_about(180.0);
    });
    assert!(score <= 0.6, "{score}");
}

#[test]
fn rate_costs_hardly_more_on_a_steady_load_where_a_fixed_interval_is_best() {
    let score = score_of_rate("steady", |load| load.flow(DAY, 5.0));
    assert!(score <= 1.1, "{score}");
}

/// The docs name this as the case in which `rate` loses.
#[test]
fn rate_loses_on_batches_since_it_hurries_when_the_work_is_over() {
    let score = score_of_rate("batches", |load| {
        load.pause_for_about(120.0);
        load.items.extend([load.now; 100]);
    });
    assert!(score > 1.0, "{score}");
}
