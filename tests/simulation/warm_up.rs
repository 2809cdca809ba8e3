//! The quick looks at a service's server whose port has just opened.

use smartdelay::model::{Outcome, Source};

use crate::driver::simulate;
use crate::waits::*;
use crate::world::{self, Check, State, World, ms};

test_each!(
    world::starting,
    the_engine_keeps_its_contract_with_the_driver,
    success_only_when_the_condition_held,
    nothing_outlasts_the_deadline,
    no_server_is_asked_sooner_than_its_retry_after,
);

/// A service's port opens after 100 ms, and its server is then in the state `opened`.
fn opening(opened: State) -> World {
    let mut world = world::calm(vec![Check {
        source: Source::Server,
        inverted: false,
        fail_if: None,
        timeline: vec![(ms(0), State::Refusing), (ms(100), opened)],
        takes: ms(0),
    }]);
    world.has_services = true;
    world.signal = Some(ms(60_000));
    world
}

/// When the server was asked once its port was open, in ms.
fn asked_at(world: &World) -> Vec<u128> {
    let trace = simulate(world);
    let open = trace.tries_of(0).filter(|one| one.began >= ms(100));
    open.map(|one| one.began.as_millis()).collect()
}

#[test]
fn a_server_that_is_ready_soon_after_its_port_opens_waits_for_no_delay() {
    let mut world = opening(State::Down);
    world.checks[0].timeline.push((ms(150), State::Up));
    let trace = simulate(&world);
    assert_eq!(
        (trace.outcome, trace.ended),
        (Some(Outcome::Success), ms(170))
    );
}

#[test]
fn there_are_six_quick_looks_and_each_delay_is_twice_the_last() {
    assert_eq!(
        asked_at(&opening(State::Down)),
        [100, 110, 130, 170, 250, 410, 730]
    );
}

#[test]
fn a_server_that_is_not_ours_gets_none() {
    let mut world = opening(State::Down);
    world.has_services = false;
    assert_eq!(asked_at(&world), [100]);
}

#[test]
fn a_limit_of_attempts_allows_none() {
    let mut world = opening(State::Down);
    world.policy.limits.attempts = Some(5);
    assert_eq!(asked_at(&world), [100]);
}

#[test]
fn a_retry_after_ends_them() {
    assert_eq!(asked_at(&opening(State::Busy(ms(1)))), [100]);
}
