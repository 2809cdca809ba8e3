//! What `--share` gains and loses on the loads of docs/benchmarks.md. `--nocapture` shows the figures.

use std::time::Duration;

use smartdelay::model::Outcome;

use super::driver::{Trace, simulate};
use super::world::{Fault, Run, Server, Upset, World};
use crate::world::ms;

const SEEDS: u64 = 10;
const TEN_A_SECOND: Server = Server::Bucket {
    interval: ms(100),
    size: 10,
};

/// Means over the seeds.
#[derive(Debug, Default)]
struct Figures {
    rejections: f64,
    lost: f64,
    seconds: f64,
}

fn last_end(trace: &Trace) -> Duration {
    let ends = trace.lives.iter().map(|life| life.end.as_ref().unwrap().0);
    ends.max().unwrap()
}

fn measure(make: impl Fn(u64) -> World) -> Figures {
    let mut figures = Figures::default();
    for world in (0..SEEDS).map(make) {
        let trace = simulate(&world);
        let is_sound = |run: usize| world.runs[run].fault.is_none();
        let rejected = trace
            .tries
            .iter()
            .filter(|one| is_sound(one.run) && !one.passes);
        let has_failed =
            |&run: &usize| !matches!(trace.lives[run].end, Some((_, Outcome::Success)));
        let lost = (0..world.runs.len())
            .filter(|&run| is_sound(run))
            .filter(has_failed);
        figures.rejections += rejected.count() as f64 / SEEDS as f64;
        figures.lost += lost.count() as f64 / SEEDS as f64;
        figures.seconds += last_end(&trace).as_secs_f64() / SEEDS as f64;
    }
    figures
}

/// Asserts that sharing loses no item, and keeps to these multiples of the figures without it.
fn compare(make: impl Fn(u64) -> World, rejections: f64, time: f64) {
    let alone = measure(|seed| World {
        shares: false,
        ..make(seed)
    });
    let shared = measure(make);
    let name = std::thread::current().name().unwrap().to_owned();
    println!("{name}\n    alone {alone:.1?}\n    shared {shared:.1?}");
    assert_eq!(shared.lost, 0.0);
    assert!(shared.rejections <= rejections * alone.rejections);
    assert!(shared.seconds <= time * alone.seconds);
}

/// 200 items, 20 at a time.
fn items(server: Server, seed: u64) -> World {
    let runs = (0..200).map(|item| Run::retry(1000 * seed + item));
    World {
        takes: ms(8 + 6 * seed),
        ..World::new(runs.collect(), 20, server, seed)
    }
}

fn herd(server: Server) -> World {
    World {
        starting: Duration::ZERO,
        takes: ms(2),
        ..World::new((0..1000).map(Run::wait).collect(), 1000, server, 0)
    }
}

#[test]
fn a_bucket_of_ten_a_second() {
    compare(|seed| items(TEN_A_SECOND, seed), 0.25, 1.1);
}

#[test]
fn a_bucket_that_allows_no_burst() {
    let server = Server::Bucket {
        interval: ms(100),
        size: 1,
    };
    compare(|seed| items(server, seed), 0.25, 1.1);
}

/// Runs that do not share are done sooner only because they lose half of the items.
#[test]
fn a_bucket_of_one_a_second() {
    let server = Server::Bucket {
        interval: ms(1000),
        size: 3,
    };
    compare(|seed| items(server, seed), 0.25, 2.3);
}

#[test]
fn a_bucket_whose_answers_take_a_second() {
    compare(
        |seed| World {
            takes: ms(1000),
            ..items(TEN_A_SECOND, seed)
        },
        1.1,
        1.1,
    );
}

#[test]
fn ten_in_each_whole_second() {
    compare(|seed| items(Server::Window(10), seed), 0.5, 1.1);
}

#[test]
fn an_outage_of_ten_seconds() {
    let server = Server::Down {
        until: ms(10_000),
        retry_after: None,
    };
    compare(|seed| items(server, seed), 0.3, 1.15);
}

#[test]
fn under_triage_runs_in_line_outlast_an_outage_of_100_seconds() {
    let make = |seed| {
        let server = Server::Down {
            until: ms(100_000),
            retry_after: None,
        };
        let mut world = items(server, seed);
        for run in &mut world.runs {
            run.policy.limits.outage = Some(ms(120_000));
        }
        world
    };
    compare(make, 0.3, 1.15);
}

#[test]
fn under_triage_no_run_waits_out_a_retry_after_of_an_hour() {
    let server = Server::Down {
        until: Duration::MAX,
        retry_after: Some(ms(3_600_000)),
    };
    let mut runs = vec![Run::retry(1), Run::retry(2)];
    for run in &mut runs {
        run.policy.limits.outage = Some(ms(120_000));
    }
    let ended = last_end(&simulate(&World::new(runs, 1, server, 0)));
    assert!(ended < ms(300_000), "{ended:?}");
}

#[test]
fn one_item_in_twenty_always_fails() {
    let make = |seed| {
        let mut world = items(Server::Healthy, seed);
        for run in world.runs.iter_mut().skip(2 * seed as usize).step_by(20) {
            run.fault = Some(Fault::Retried);
        }
        world
    };
    compare(make, 1.0, 2.0);
}

#[test]
fn a_run_that_keeps_failing_while_others_succeed_stops_slowing_them() {
    let mut runs: Vec<Run> = (0..300).map(Run::retry).collect();
    runs[0].fault = Some(Fault::Retried);
    runs[0].policy.limits.attempts = Some(1000);
    runs[0].schedule.bounds.max = ms(100);
    let trace = simulate(&World::new(runs, 2, Server::Healthy, 0));
    let mut later = trace.tries.iter().filter(|one| one.run >= 100);
    assert!(later.all(|one| one.joined_line.is_none()));
}

#[test]
fn a_clock_that_jumps_during_an_outage() {
    let server = Server::Down {
        until: ms(10_000),
        retry_after: None,
    };
    for jump in [Upset::ClockBack, Upset::ClockForward] {
        let upset = Some((ms(500), jump(ms(3_600_000))));
        let make = |seed| {
            let mut world = World {
                upset,
                ..items(server, seed)
            };
            // A limit would end the wait for a turn that never comes.
            for run in &mut world.runs {
                run.policy.limits.attempts = None;
            }
            world
        };
        compare(make, 0.3, 1.15);
    }
}

#[test]
fn one_try_in_ten_fails_at_random() {
    compare(|seed| items(Server::Flaky(0.1), seed), 1.1, 1.5);
}

#[test]
fn three_tries_in_ten_fail_at_random() {
    compare(|seed| items(Server::Flaky(0.3), seed), 1.1, 8.0);
}

#[test]
fn a_thousand_waiters_let_the_write_finish() {
    let trace = simulate(&herd(Server::Writing(ms(1000))));
    assert!(trace.tries.len() <= 1200, "{} probes", trace.tries.len());
    assert!(last_end(&trace) <= ms(4_500), "{:?}", last_end(&trace));
}

#[test]
fn a_thousand_in_line_make_few_visits() {
    let down = Server::Down {
        until: ms(50_000),
        retry_after: None,
    };
    for (server, most_a_second) in [(down, 100), (TEN_A_SECOND, 200)] {
        let trace = simulate(&herd(server));
        let visits = trace
            .visits
            .iter()
            .filter(|at| (ms(5_000)..ms(45_000)).contains(at));
        let each_second = visits.count() / 40;
        assert!(
            each_second <= most_a_second,
            "{each_second} with {server:?}"
        );
    }
}
