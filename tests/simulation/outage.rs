//! Under `--triage`, transient failures are limited by time and all others by number.

use smartdelay::model::{Mode, Outcome, Source};

use crate::driver::{Trace, simulate};
use crate::world::{self, Check, State, ms};

/// Retries a command every second. From each second in `timeline` on, it is in that state.
fn retry(timeline: &[(u64, State)], takes_ms: u64) -> Trace {
    let in_seconds = |&(second, state): &(u64, State)| (ms(1_000 * second), state);
    let mut world = world::calm(vec![Check {
        source: Source::Command,
        inverted: false,
        fail_if: None,
        timeline: timeline.iter().map(in_seconds).collect(),
        takes: ms(takes_ms),
    }]);
    world.policy.mode = Mode::Retry;
    world.policy.limits.attempts = Some(10);
    world.policy.limits.outage = Some(ms(120_000));
    world.schedule.delay = ms(1_000);
    world.schedule.bounds.min = ms(1_000);
    simulate(&world)
}

fn gave_up(trace: &Trace) -> bool {
    matches!(trace.outcome, Some(Outcome::MaxAttempts(_)))
}

#[test]
fn an_outage_of_a_minute_is_outlasted() {
    let trace = retry(&[(0, State::Refusing), (60, State::Up)], 0);
    assert_eq!(trace.outcome, Some(Outcome::Success));
    assert_eq!(trace.attempts, 61);
}

#[test]
fn an_endless_outage_is_given_up_after_its_time() {
    let trace = retry(&[(0, State::Refusing)], 0);
    assert!(gave_up(&trace), "{trace}");
    assert!(
        (ms(119_900)..=ms(120_000)).contains(&trace.ended),
        "{trace}"
    );
}

#[test]
fn a_command_that_runs_longer_than_that_is_retried_and_not_stopped() {
    let trace = retry(&[(0, State::Busy(ms(1))), (200, State::Up)], 300_000);
    assert_eq!(trace.outcome, Some(Outcome::Success));
}

#[test]
fn failures_of_another_kind_have_all_their_attempts_after_an_outage() {
    let trace = retry(&[(0, State::Refusing), (115, State::Down)], 0);
    assert!(gave_up(&trace), "{trace}");
    assert_eq!(trace.attempts, 125);
}

#[test]
fn a_second_outage_has_its_own_time() {
    let (down, other) = (State::Refusing, State::Down);
    let trace = retry(&[(0, down), (100, other), (101, down), (200, State::Up)], 0);
    assert_eq!(trace.outcome, Some(Outcome::Success));
}

#[test]
fn a_delay_that_is_asked_for_beyond_its_time_is_not_waited_out() {
    let trace = retry(&[(0, State::Busy(ms(3_600_000)))], 0);
    assert!(gave_up(&trace), "{trace}");
    assert_eq!(trace.ended, ms(0));
}
