//! `--backpressure` in a seeded simulation of the real schedule code, on the herd of docs/benchmarks.md:
//! a server with one thread needs 1 s for a write, and each probe takes 2 ms from that.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Duration;

use smartdelay::schedule::{Bounds, Curve, Feedback, FibonacciStart, Schedule, ScheduleSpec};

const WRITE: Duration = Duration::from_secs(1);
const PROBE: Duration = Duration::from_millis(2);
const TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Debug, PartialEq)]
struct Herd {
    probes: u32,
    last_done: Duration,
}

/// The defaults of a wait.
fn default() -> ScheduleSpec {
    let delay = Duration::from_millis(100);
    let bounds = Bounds {
        min: delay / 8,
        max: delay * 10,
    };
    ScheduleSpec {
        curve: Curve::Fibonacci(FibonacciStart::At(0)),
        delay,
        bounds,
        learned_max: bounds.max,
        jitter: 0.2,
        seed: 0,
        is_worker: false,
        backpressure_limit: None,
    }
}

fn with_backpressure() -> ScheduleSpec {
    ScheduleSpec {
        backpressure_limit: Some(TIMEOUT / 4),
        ..default()
    }
}

fn fixed(delay: Duration) -> ScheduleSpec {
    ScheduleSpec {
        curve: Curve::Fixed,
        delay,
        bounds: Bounds {
            min: delay,
            max: delay,
        },
        jitter: 0.0,
        ..default()
    }
}

/// `None` if a waiter times out.
fn stampede(waiters: u64, spec: ScheduleSpec) -> Option<Herd> {
    let schedule = |seed| Schedule::new(ScheduleSpec { seed, ..spec }, &[]);
    let mut schedules: Vec<Schedule> = (0..waiters).map(schedule).collect();
    let first_probe = |waiter| Reverse((Duration::ZERO, waiter));
    let mut queue: BinaryHeap<_> = (0..schedules.len()).map(first_probe).collect();
    let (mut now, mut written, mut probes) = (Duration::ZERO, Duration::ZERO, 0);
    while let Some(Reverse((sent, waiter))) = queue.pop() {
        // The write gets on only while no probe is waiting.
        written += sent.saturating_sub(now);
        now = now.max(sent) + PROBE;
        probes += 1;
        if now > TIMEOUT {
            return None;
        }
        if written < WRITE {
            let round = Feedback {
                elapsed: now,
                took: now - sent,
                ..Feedback::default()
            };
            queue.push(Reverse((now + schedules[waiter].next(round).drawn, waiter)));
        }
    }
    Some(Herd {
        probes,
        last_done: now,
    })
}

#[test]
fn a_lone_waiter_is_no_different_with_backpressure() {
    let alone = stampede(1, default()).unwrap();
    assert_eq!(stampede(1, with_backpressure()), Some(alone));
}

#[test]
fn two_hundred_waiters_make_far_fewer_probes_and_finish_no_later() {
    let without = stampede(200, default()).unwrap();
    let with = stampede(200, with_backpressure()).unwrap();
    assert!(
        with.probes * 10 <= without.probes * 6,
        "{with:?}, {without:?}"
    );
    assert!(with.last_done <= without.last_done, "{with:?}, {without:?}");
}

#[test]
fn a_thousand_waiters_finish_within_three_times_the_best_fixed_interval() {
    let intervals = (1..=100).map(|tenths| Duration::from_millis(100 * tenths));
    let herds = intervals.filter_map(|delay| stampede(1000, fixed(delay)));
    let best = herds.map(|herd| herd.last_done).min().unwrap();
    let with = stampede(1000, with_backpressure()).unwrap();
    assert!(with.last_done <= 3 * best, "{with:?} against {best:?}");
}

#[test]
fn without_backpressure_a_thousand_waiters_never_let_the_write_finish() {
    assert_eq!(stampede(1000, default()), None);
}
