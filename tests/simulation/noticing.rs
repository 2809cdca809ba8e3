//! A wait notices in time what has come about.

use std::time::Duration;

use smartdelay::engine::Time;
use smartdelay::model::{Need, Outcome, Source};

use crate::PropertyResult;
use crate::driver::{Trace, simulate};
use crate::world::{self, Check, HORIZON, State, World, ms};

test_each!(
    world::wait,
    no_timeout_when_it_held_a_delay_before_the_deadline,
    no_timeout_when_it_held_early_enough_for_a_last_attempt,
    under_any_an_event_or_a_fast_poll_is_acted_on_at_once_whatever_hangs,
    a_fatal_line_ends_the_wait_at_once_whatever_hangs,
);

/// The run has to succeed by `seen_by`, if that is before the deadline.
fn passes_by(seen_by: Time, world: &World, trace: &Trace) -> PropertyResult {
    let timeout = world.policy.limits.timeout;
    let is_due = timeout.is_some_and(|deadline| seen_by < deadline);
    let has_passed =
        trace.outcome == Some(Outcome::Success) && trace.ended <= seen_by + world.stopping;
    require!(
        !is_due || has_passed,
        "it should have passed by {seen_by:?}"
    );
    Ok(())
}

/// The longest that one round can take, or `None` if a check that it needs can hang or rest.
pub fn longest_round(checks: &[&Check], world: &World) -> Option<Duration> {
    let is_unruly = |state| matches!(state, State::Hanging | State::Busy(_) | State::Fatal);
    let is_too_slow = |check: &Check| {
        world
            .attempt_timeout
            .is_some_and(|limit| check.takes > limit)
    };
    let is_reliable = checks
        .iter()
        .all(|check| !check.is_ever(is_unruly) && !is_too_slow(check));
    is_reliable.then(|| checks.iter().map(|check| check.takes).sum())
}

/// How long files may have to wait for a command that has just begun.
fn commands_head_start(world: &World) -> Duration {
    let has_command = world
        .checks
        .iter()
        .any(|check| check.source == Source::Command);
    if has_command { ms(500) } else { Duration::ZERO }
}

/// Whether only the checks and the deadline decide how this world's run ends.
fn is_undisturbed(world: &World) -> bool {
    let is_fatal = |check: &Check| check.is_ever(|state| state == State::Fatal);
    world.signal.is_none()
        && world.death.is_none()
        && !world.policy.hook
        && world.policy.limits.attempts.is_none()
        && !world.checks.iter().any(is_fatal)
}

/// The checks that a success may rest on: all together, or under `--any` each alone.
fn winning_sets(world: &World) -> Vec<Vec<&Check>> {
    match world.policy.need {
        Need::All => vec![world.checks.iter().collect()],
        Need::Any => world.checks.iter().map(|check| vec![check]).collect(),
    }
}

/// The schedule alone must find it, within a delay and a few rounds. Under `--any` that goes for
/// each check whatever the others do, but for the command, which only runs when no other passes.
pub fn no_timeout_when_it_held_a_delay_before_the_deadline(
    world: &World,
    trace: &Trace,
) -> PropertyResult {
    let stable = world.policy.stable.unwrap_or_default();
    for set in winning_sets(world)
        .into_iter()
        .filter(|_| is_undisturbed(world))
    {
        let settled: Option<Vec<Time>> = set.iter().map(|check| check.settles_at()).collect();
        let (Some(settled), Some(round)) = (settled, longest_round(&set, world)) else {
            continue;
        };
        let is_yielding = world.policy.need == Need::Any && set[0].source == Source::Command;
        if is_yielding && !stable.is_zero() && world.checks.len() > 1 {
            continue;
        }
        let head_starts = ms(600);
        let for_backpressure = world.schedule.backpressure_limit.unwrap_or_default();
        let longest_delay = world.schedule.bounds.max.max(for_backpressure.min(HORIZON));
        let delays = 2 * longest_delay + 2 * world.schedule.delay;
        let seen_by =
            settled.into_iter().max().unwrap() + delays + 5 * (round + head_starts) + 2 * stable;
        passes_by(seen_by, world, trace)?;
    }
    Ok(())
}

/// With no events, a file that changes while `--stable` holds it is seen only at the next repeat.
fn longest_unseen_change(world: &World) -> Duration {
    let changes_after_passing = |check: &Check| {
        let earlier = &check.timeline[..check.timeline.len() - 1];
        check.source == Source::Files && earlier.iter().any(|&(_, state)| check.passes_in(state))
    };
    let has_events = world.policy.watch && world.has_events;
    match world.policy.stable {
        Some(stable) if !has_events && world.checks.iter().any(changes_after_passing) => {
            world.schedule.delay.max(stable / 10).min(stable)
        }
        _ => Duration::ZERO,
    }
}

/// However long the delay is, a last attempt is fitted in, with room for `--stable`.
fn no_timeout_when_it_held_early_enough_for_a_last_attempt(
    world: &World,
    trace: &Trace,
) -> PropertyResult {
    let set: Vec<&Check> = world.checks.iter().collect();
    let settled: Option<Vec<Time>> = set.iter().map(|check| check.settles_at()).collect();
    let (Some(settled), Some(round), Some(deadline)) = (
        settled,
        longest_round(&set, world),
        world.policy.limits.timeout,
    ) else {
        return Ok(());
    };
    // The engine can leave room only for what it has seen a round take.
    let seen_by = settled.into_iter().max().unwrap()
        + 8 * round
        + ms(200)
        + longest_unseen_change(world)
        + world.policy.stable.unwrap_or_default();
    if is_undisturbed(world) && round <= ms(12) && seen_by < deadline {
        require!(
            trace.outcome == Some(Outcome::Success),
            "it held from long enough before"
        );
    }
    Ok(())
}

fn under_any_an_event_or_a_fast_poll_is_acted_on_at_once_whatever_hangs(
    world: &World,
    trace: &Trace,
) -> PropertyResult {
    if world.policy.need != Need::Any
        || world.policy.stable.is_some()
        || !world.policy.watch
        || !is_undisturbed(world)
    {
        return Ok(());
    }
    for check in &world.checks {
        let gives_signs = match check.source {
            Source::Files | Source::ServiceOutput | Source::Processes => world.has_events,
            Source::Server => {
                !check.inverted
                    && !check.is_ever(|state| !matches!(state, State::Refusing | State::Up))
            }
            Source::Command => false,
        };
        if let (true, Some(settled), Some(takes)) = (
            gives_signs,
            check.settles_at(),
            longest_round(&[check], world),
        ) {
            let seen_by = settled + 2 * takes + ms(120) + commands_head_start(world);
            passes_by(seen_by, world, trace)?;
        }
    }
    Ok(())
}

fn a_fatal_line_ends_the_wait_at_once_whatever_hangs(
    world: &World,
    trace: &Trace,
) -> PropertyResult {
    let is_watched =
        world.policy.watch && world.has_events && !world.policy.hook && world.death.is_none();
    for check in world
        .checks
        .iter()
        .filter(|check| is_watched && check.source == Source::Files)
    {
        // A log that has passed stays so, and cannot go on to be fatal.
        let is_waiting = !check.is_ever(|state| state == State::Hanging || check.passes_in(state));
        let is_in_time = world
            .attempt_timeout
            .is_none_or(|limit| check.takes <= limit);
        if let Some(&(from, State::Fatal)) =
            check.timeline.last().filter(|_| is_waiting && is_in_time)
        {
            let by = from + 2 * check.takes + ms(100) + world.stopping + commands_head_start(world);
            require!(trace.ended <= by, "the line came at {from:?}");
        }
    }
    Ok(())
}

/// A hundred ports that refuse until `opens`, under a schedule that would never ask again.
fn hundred_ports(need: Need, opens: Time) -> World {
    let port = || Check {
        source: Source::Server,
        inverted: false,
        fail_if: None,
        timeline: vec![(Time::ZERO, State::Refusing), (opens, State::Up)],
        takes: Duration::ZERO,
    };
    let mut world = world::calm((0..100).map(|_| port()).collect());
    world.policy.need = need;
    world
}

#[test]
fn a_hundred_ports_share_three_hundred_fast_polls_a_second() {
    for need in [Need::All, Need::Any] {
        let trace = simulate(&hundred_ports(need, ms(10_000)));
        let polls = trace.tries.iter().filter(|one| one.began > Time::ZERO);
        let refused = polls.filter(|one| one.state == Some(State::Refusing));
        assert!((2_000..=3_000).contains(&refused.count()), "{need:?}");
    }
}

#[test]
fn a_hundred_ports_that_must_all_open_are_noticed_as_soon_as_one_would_be() {
    let trace = simulate(&hundred_ports(Need::All, ms(1_010)));
    assert_eq!(trace.outcome, Some(Outcome::Success));
    assert!(trace.ended <= ms(1_030), "{trace}");
}

#[test]
fn any_of_a_hundred_ports_is_noticed_within_400_ms() {
    let trace = simulate(&hundred_ports(Need::Any, ms(810)));
    assert_eq!(trace.outcome, Some(Outcome::Success));
    assert!(trace.ended <= ms(1_210), "{trace}");
}
