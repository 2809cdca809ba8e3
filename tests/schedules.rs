//! Properties that every schedule has, whatever its settings and feedback.

use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use smartdelay::schedule::{
    AdaptiveSpec, Bounds, Curve, Feedback, FibonacciStart, Readiness, Schedule, ScheduleSpec,
    Style, WorkTarget,
};

/// From a millisecond to a year, with every order of magnitude as likely.
fn duration() -> impl Strategy<Value = Duration> {
    (0.0..10.49).prop_map(|power: f64| Duration::from_millis(10f64.powf(power) as u64))
}

fn curve() -> impl Strategy<Value = Curve> {
    let style = prop::sample::select(&[Style::Binary, Style::Step, Style::Hybrid][..]);
    let target = prop::option::of((0..5u64, 0..5u64).prop_map(|(low, more)| WorkTarget {
        low,
        high: low + more,
    }));
    prop_oneof![
        any::<u32>().prop_map(|shift| Curve::Fibonacci(FibonacciStart::At(shift))),
        Just(Curve::Fibonacci(FibonacciStart::Random)),
        (style, duration(), target).prop_map(|(style, step, target)| Curve::Adaptive(
            AdaptiveSpec {
                style,
                step,
                target
            }
        )),
        (1.0..1e300).prop_map(|factor| Curve::Exponential { factor }),
        Just(Curve::Rate),
        Just(Curve::Linear),
        Just(Curve::Fixed),
        prop::collection::vec((0..100_000u64).prop_map(Duration::from_millis), 1..5)
            .prop_map(|delays| Curve::List(delays.leak())),
    ]
}

prop_compose! {
    fn spec()(
        curve in curve(), mut three in [duration(), duration(), duration()],
        jitter in 0.0..=1.0, seed: u64, is_worker: bool,
    ) -> ScheduleSpec {
        three.sort();
        let [min, delay, max] = three;
        ScheduleSpec { curve, delay, bounds: Bounds { min, max }, learned_max: max, jitter, seed, is_worker, backpressure_limit: None }
    }
}

fn past() -> impl Strategy<Value = Vec<Readiness>> {
    let time = || prop_oneof![Just(Duration::ZERO), duration()];
    let run = (time(), time()).prop_map(|(failed, passed)| Readiness { failed, passed });
    prop_oneof![3 => Just(Vec::new()), 1 => prop::collection::vec(run, 1..8)]
}

fn drawn(spec: ScheduleSpec, past: &[Readiness], work: &[u64]) -> Vec<Duration> {
    let (mut schedule, mut elapsed) = (Schedule::new(spec, past), Duration::ZERO);
    let next = |&work: &u64| {
        let delay = schedule
            .next(Feedback {
                work,
                error: work == 9,
                elapsed,
                ..Feedback::default()
            })
            .drawn;
        elapsed += delay;
        delay
    };
    work.iter().map(next).collect()
}

fn plain(curve: Curve, jitter: f64) -> ScheduleSpec {
    let ms = Duration::from_millis;
    let bounds = Bounds {
        min: ms(10),
        max: ms(5000),
    };
    ScheduleSpec {
        curve,
        delay: ms(100),
        bounds,
        learned_max: bounds.max,
        jitter,
        seed: 7,
        is_worker: false,
        backpressure_limit: None,
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn delays_stay_within_the_bounds(spec in spec(), past in past(), work in prop::collection::vec(0..10u64, 200)) {
        for delay in drawn(spec, &past, &work) {
            prop_assert!((spec.bounds.min..=spec.bounds.max).contains(&delay), "{delay:?}");
        }
    }

    #[test]
    fn a_seed_repeats_a_run(spec in spec(), past in past(), work in prop::collection::vec(0..10u64, 50)) {
        prop_assert_eq!(drawn(spec, &past, &work), drawn(spec, &past, &work));
    }

    #[test]
    fn jitter_never_feeds_back(spec in spec(), work in prop::collection::vec(0..10u64, 50)) {
        let (mut with, mut without) = (Schedule::new(spec, &[]), Schedule::new(ScheduleSpec { jitter: 0.0, ..spec }, &[]));
        for work in work {
            let round = Feedback { work, ..Feedback::default() };
            prop_assert_eq!(with.next(round).planned, without.next(round).drawn);
        }
    }

    #[test]
    fn backpressure_only_lengthens_a_delay_and_not_beyond_its_limit(
        spec in spec(), past in past(), limit in duration(), attempts in prop::collection::vec(duration(), 50),
    ) {
        let mut with = Schedule::new(ScheduleSpec { backpressure_limit: Some(limit), ..spec }, &past);
        let mut without = Schedule::new(spec, &past);
        for took in attempts {
            let round = Feedback { took, ..Feedback::default() };
            let (planned, usual) = (with.next(round).planned, without.next(round).planned);
            let least = usual.max(limit.min(6 * took));
            prop_assert!((least..=usual.max(limit)).contains(&planned), "{planned:?}");
        }
    }

    #[test]
    fn backpressure_changes_nothing_while_answers_are_quick(spec in spec(), work in prop::collection::vec(0..10u64, 50)) {
        let mut with = Schedule::new(ScheduleSpec { backpressure_limit: Some(Duration::MAX), ..spec }, &[]);
        let mut without = Schedule::new(spec, &[]);
        for work in work {
            let round = Feedback { work, took: spec.bounds.min / 6, ..Feedback::default() };
            prop_assert_eq!(with.next(round), without.next(round));
        }
    }
}

#[test]
fn attempt_100_000_is_at_the_cap_and_still_varies() {
    let adaptive = |style| {
        Curve::Adaptive(AdaptiveSpec {
            style,
            step: Duration::from_millis(100),
            target: None,
        })
    };
    let rising = [
        Curve::Fibonacci(FibonacciStart::Random),
        Curve::Exponential { factor: 2.0 },
        Curve::Linear,
    ];
    for curve in rising
        .into_iter()
        .chain([Style::Binary, Style::Step, Style::Hybrid].map(adaptive))
    {
        let cap = Duration::from_secs(5);
        assert_eq!(
            drawn(plain(curve, 0.0), &[], &vec![0; 100_000]).last(),
            Some(&cap),
            "{curve:?}"
        );
        let jittered = drawn(plain(curve, 0.2), &[], &vec![0; 100_000]).split_off(99_990);
        assert!(
            jittered
                .iter()
                .all(|delay| (cap.mul_f64(0.8)..=cap).contains(delay)),
            "{curve:?}"
        );
        assert!(
            jittered.windows(2).all(|pair| pair[0] != pair[1]),
            "{curve:?}"
        );
    }
}

#[test]
fn a_random_start_takes_every_shift_from_0_to_9() {
    let first = |seed| {
        drawn(
            ScheduleSpec {
                seed,
                ..plain(Curve::Fibonacci(FibonacciStart::Random), 0.0)
            },
            &[],
            &[0],
        )[0]
    };
    let firsts: std::collections::BTreeSet<_> =
        (0..200).map(|seed| first(seed).as_millis()).collect();
    assert_eq!(
        Vec::from_iter(firsts),
        [100, 200, 300, 400, 500, 600, 700, 800, 900, 1000]
    );
}

/// Scripts keep their seeds, so an upgrade of rand must not change what a seed draws.
#[test]
fn the_stream_of_a_seed_is_pinned() {
    let micros: Vec<_> = drawn(plain(Curve::Fixed, 0.5), &[], &[0; 3])
        .iter()
        .map(Duration::as_micros)
        .collect();
    assert_eq!(micros, [52768, 58605, 85878]);
}
