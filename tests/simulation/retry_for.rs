//! What holds of a retry or a wait with `--retry-for`, beside much that holds of any.

use smartdelay::engine::{Task, Time};
use smartdelay::model::{Need, Outcome, Source};

use crate::PropertyResult;
use crate::driver::{Trace, simulate};
use crate::waits::*;
use crate::world::{self, Check, State, World, ms};

test_each!(
    world::retrying_for,
    no_attempt_begins_after_its_time,
    it_stops_no_command_and_no_hook,
    it_gives_up_only_when_its_time_is_all_but_over,
    it_does_not_rest_beyond_its_time,
    the_engine_keeps_its_contract_with_the_driver,
    success_only_when_the_condition_held,
    stable_succeeds_only_when_nothing_changed_for_that_long,
    nothing_outlasts_the_deadline,
    a_timeout_is_never_early,
    never_more_attempts_than_n,
    no_server_is_asked_sooner_than_its_retry_after,
    a_signal_ends_the_run_and_nothing_starts_after_it,
    a_failure_names_a_check_and_never_exits_0,
    running_and_waiting_add_up_to_the_whole_time,
);

fn end(world: &World) -> Time {
    world.policy.limits.retry_for.unwrap()
}

/// Whether it is `--retry-for` that has ended the run.
fn has_run_out(world: &World, trace: &Trace) -> bool {
    matches!(trace.outcome, Some(Outcome::MaxAttempts(_)))
        && world.policy.limits.attempts != Some(trace.attempts)
}

fn no_attempt_begins_after_its_time(world: &World, trace: &Trace) -> PropertyResult {
    // A look that was made during the last attempt may answer after it, and then goes on record itself.
    let is_late_look = world.policy.need == Need::Any && trace.outcome == Some(Outcome::Success);
    // After a death, files get a last look.
    require!(
        trace.last_attempt_began < end(world) || is_late_look || world.death.is_some(),
        "the last began at {:?}",
        trace.last_attempt_began
    );
    Ok(())
}

fn it_stops_no_command_and_no_hook(world: &World, trace: &Trace) -> PropertyResult {
    if !has_run_out(world, trace) || world.death.is_some() {
        return Ok(());
    }
    for one in trace.tries.iter().filter(|one| one.cancelled.is_some()) {
        let is_look =
            matches!(one.task, Task::Check(id) if world.checks[id].source != Source::Command);
        require!(is_look, "{one:?} was stopped");
    }
    Ok(())
}

fn it_gives_up_only_when_its_time_is_all_but_over(world: &World, trace: &Trace) -> PropertyResult {
    let is_busy = |state| matches!(state, State::Busy(_));
    let has_retry_after = world.checks.iter().any(|check| check.is_ever(is_busy));
    require!(
        !has_run_out(world, trace) || has_retry_after || trace.ended + ms(51) >= end(world),
        "it gave up early"
    );
    Ok(())
}

fn it_does_not_rest_beyond_its_time(world: &World, trace: &Trace) -> PropertyResult {
    // An attempt that waits out --stable is not resting.
    if world.policy.stable.is_some() {
        return Ok(());
    }
    let last_answer = trace.tries.iter().filter_map(|one| one.ends).max();
    require!(
        !has_run_out(world, trace) || Some(trace.ended) <= last_answer.max(Some(end(world))),
        "it ended late"
    );
    Ok(())
}

#[test]
fn a_file_that_never_settles_does_not_keep_an_attempt_open() {
    let mut world = world::calm(vec![Check {
        source: Source::Files,
        inverted: false,
        fail_if: None,
        timeline: (0..600).map(|step| (ms(100 * step), State::Up)).collect(),
        takes: ms(0),
    }]);
    world.policy.stable = Some(ms(500));
    world.policy.limits.retry_for = Some(ms(2_000));
    let trace = simulate(&world);
    assert_eq!(trace.outcome, Some(Outcome::MaxAttempts(1)));
    assert!(trace.ended <= ms(2_500), "{trace}");
}

#[test]
fn under_any_a_slow_server_is_heard_out() {
    let check = |source, state, takes| Check {
        source,
        inverted: false,
        fail_if: None,
        timeline: vec![(ms(0), state)],
        takes,
    };
    let mut world = world::calm(vec![
        check(Source::Server, State::Up, ms(3_000)),
        check(Source::Command, State::Down, ms(1)),
    ]);
    world.policy.need = Need::Any;
    world.policy.limits.retry_for = Some(ms(1_000));
    assert_eq!(simulate(&world).outcome, Some(Outcome::Success));
}
