//! `--fail-if` is never missed, and never fires falsely.

use std::time::Duration;

use smartdelay::engine::{Task, Time};
use smartdelay::model::{Outcome, Source};

use crate::PropertyResult;
use crate::driver::{Trace, Try, simulate};
use crate::noticing::{longest_round, no_timeout_when_it_held_a_delay_before_the_deadline};
use crate::waits::{
    a_signal_ends_the_run_and_nothing_starts_after_it, a_timeout_is_never_early, has_passed,
    never_more_attempts_than_n, no_server_is_asked_sooner_than_its_retry_after,
    running_and_waiting_add_up_to_the_whole_time, the_engine_keeps_its_contract_with_the_driver,
};
use crate::world::{self, Check, State, World, ms};

test_each!(
    world::wait_with_fail_if,
    it_fires_only_if_the_checks_of_a_group_passed_together,
    no_success_once_a_group_holds,
    a_reply_that_is_a_bad_end_is_never_overruled,
    a_group_that_holds_from_the_start_ends_the_wait,
    a_file_is_acted_on_at_once_whatever_hangs,
    groups_that_do_not_pass_prevent_no_success,
    what_holds_of_every_wait_still_does,
);

/// The IDs of the checks of each group.
fn groups(world: &World) -> Vec<Vec<usize>> {
    let members = |group| {
        (0..world.checks.len())
            .filter(|&id| world.checks[id].fail_if == Some(group))
            .collect::<Vec<_>>()
    };
    (0..2).map(members).filter(|ids| !ids.is_empty()).collect()
}

fn checks<'a>(ids: &[usize], world: &'a World) -> Vec<&'a Check> {
    ids.iter().map(|&id| &world.checks[id]).collect()
}

/// From when all of a group pass for good, if they do and each of their tries is answered.
fn holds_from(ids: &[usize], world: &World) -> Option<Time> {
    let group = checks(ids, world);
    longest_round(&group, world)?;
    let settled: Option<Vec<Time>> = group.iter().map(|check| check.settles_at()).collect();
    settled?.into_iter().max()
}

fn has_fired(trace: &Trace) -> bool {
    matches!(trace.outcome, Some(Outcome::FailIf { .. }))
}

fn is_interrupted(trace: &Trace) -> bool {
    matches!(trace.outcome, Some(Outcome::Interrupted(_)))
}

fn has_answered_fatal(id: usize, trace: &Trace) -> bool {
    trace
        .tries_of(id)
        .any(|one| one.is_answered && one.state == Some(State::Fatal))
}

fn has_bad_reply(world: &World, trace: &Trace) -> bool {
    (0..world.checks.len())
        .any(|id| world.checks[id].source == Source::Server && has_answered_fatal(id, trace))
}

/// The first and the last moment of each unbroken series of tries that passed.
fn passing_spans(id: usize, world: &World, trace: &Trace) -> Vec<(Time, Time)> {
    // A try that the engine itself has cut says nothing.
    let says_something = |one: &&Try| one.cancelled.is_none() || one.state.is_some();
    let tries: Vec<&Try> = trace.tries_of(id).filter(says_something).collect();
    let series = tries.split(|one| !has_passed(&world.checks[id], one));
    series
        .filter_map(|tries| Some((tries.first()?.began, tries.last()?.ends?)))
        .collect()
}

fn it_fires_only_if_the_checks_of_a_group_passed_together(
    world: &World,
    trace: &Trace,
) -> PropertyResult {
    let passed_together = |ids: &Vec<usize>| {
        let spans: Vec<_> = ids
            .iter()
            .map(|&id| passing_spans(id, world, trace))
            .collect();
        let covers = |own: &Vec<(Time, Time)>, moment| {
            own.iter().any(|&(from, to)| from <= moment && moment <= to)
        };
        spans
            .iter()
            .flatten()
            .any(|&(from, _)| spans.iter().all(|own| covers(own, from)))
    };
    let groups = groups(world);
    let is_broken = groups
        .iter()
        .flatten()
        .any(|&id| has_answered_fatal(id, trace));
    let has_cause = groups.iter().any(passed_together) || is_broken || has_bad_reply(world, trace);
    require!(has_cause || !has_fired(trace), "it fired falsely");
    Ok(())
}

/// The deadline and a death may leave no time to ask.
fn no_success_once_a_group_holds(world: &World, trace: &Trace) -> PropertyResult {
    let limits = [world.policy.limits.timeout, world.death];
    let is_rushed = limits
        .into_iter()
        .flatten()
        .any(|limit| limit <= trace.ended);
    if trace.outcome != Some(Outcome::Success) || is_rushed {
        return Ok(());
    }
    let is_awaited =
        |one: &&Try| matches!(one.task, Task::Check(id) if world.checks[id].fail_if.is_none());
    let answers = trace
        .tries
        .iter()
        .filter(is_awaited)
        .filter(|one| one.cancelled.is_none());
    let passed = answers.filter_map(|one| one.ends).max();
    for ids in groups(world) {
        let from = holds_from(&ids, world);
        require!(
            from.is_none() || from > passed,
            "{ids:?} held from {from:?}"
        );
    }
    Ok(())
}

fn a_reply_that_is_a_bad_end_is_never_overruled(world: &World, trace: &Trace) -> PropertyResult {
    require!(
        !has_bad_reply(world, trace) || has_fired(trace) || is_interrupted(trace),
        "it was missed"
    );
    Ok(())
}

fn a_group_that_holds_from_the_start_ends_the_wait(world: &World, trace: &Trace) -> PropertyResult {
    let all: Vec<usize> = groups(world).concat();
    let Some(round) = longest_round(&checks(&all, world), world) else {
        return Ok(());
    };
    let seen_by = 3 * round + world.stopping;
    let has_time = world.death.is_none()
        && world
            .policy
            .limits
            .timeout
            .is_none_or(|deadline| seen_by < deadline);
    let is_cut_short = is_interrupted(trace) || matches!(trace.outcome, Some(Outcome::Stopped(_)));
    for ids in groups(world).iter().filter(|_| has_time && !is_cut_short) {
        if holds_from(ids, world) == Some(Time::ZERO) {
            require!(has_fired(trace), "{ids:?} was missed");
            require!(
                world.policy.hook || trace.ended <= seen_by,
                "{ids:?} was seen late"
            );
        }
    }
    Ok(())
}

/// Once the wait is about to end anyway, a last look at another group may take its time.
fn a_file_is_acted_on_at_once_whatever_hangs(world: &World, trace: &Trace) -> PropertyResult {
    let is_watched =
        world.policy.watch && world.has_events && !world.policy.hook && world.death.is_none();
    if let [ids] = &groups(world)[..]
        && let [file] = checks(ids, world)[..]
        && let Some(from) = holds_from(ids, world)
        && file.source == Source::Files
        && is_watched
    {
        let by = from + 3 * file.takes + world.stopping;
        let is_in_time = world
            .policy
            .limits
            .timeout
            .is_none_or(|deadline| by < deadline);
        require!(!is_in_time || trace.ended <= by, "it held from {from:?}");
    }
    Ok(())
}

fn groups_that_do_not_pass_prevent_no_success(world: &World, trace: &Trace) -> PropertyResult {
    let all = groups(world).concat();
    let are_quick = longest_round(&checks(&all, world), world).is_some_and(|round| round <= ms(2));
    if !are_quick || world.policy.limits.retry_for.is_some() || has_fired(trace) {
        return Ok(());
    }
    let mut without = world.clone();
    without.checks.retain(|check| check.fail_if.is_none());
    no_timeout_when_it_held_a_delay_before_the_deadline(&without, trace)
}

fn what_holds_of_every_wait_still_does(world: &World, trace: &Trace) -> PropertyResult {
    // Beyond the usual overrun, a slow file may get its last look.
    let overrun = world.stopping + ms(750);
    let deadline = world.policy.limits.timeout.unwrap_or(Duration::MAX);
    require!(
        trace.ended.saturating_sub(overrun) <= deadline,
        "it ended late"
    );
    [
        the_engine_keeps_its_contract_with_the_driver,
        a_timeout_is_never_early,
        never_more_attempts_than_n,
        no_server_is_asked_sooner_than_its_retry_after,
        a_signal_ends_the_run_and_nothing_starts_after_it,
        running_and_waiting_add_up_to_the_whole_time,
    ]
    .iter()
    .try_for_each(|holds| holds(world, trace))
}

#[test]
fn a_server_is_asked_once_an_attempt_and_once_before_a_success() {
    let check = |source, fail_if, timeline| Check {
        source,
        inverted: false,
        fail_if,
        timeline,
        takes: ms(1),
    };
    let mut world = world::calm(vec![
        check(
            Source::Server,
            None,
            vec![(ms(0), State::Down), (ms(4_500), State::Up)],
        ),
        check(Source::Server, Some(0), vec![(ms(0), State::Down)]),
    ]);
    world.schedule.delay = ms(1_000);
    world.schedule.bounds.min = ms(1_000);
    let trace = simulate(&world);
    assert_eq!(trace.outcome, Some(Outcome::Success));
    assert_eq!(
        (trace.attempts, trace.tries_of(1).count()),
        (6, 7),
        "{trace}"
    );
}

#[test]
fn a_file_that_is_there_already_spares_the_command_its_run() {
    let check = |source, fail_if| Check {
        source,
        inverted: false,
        fail_if,
        timeline: vec![(ms(0), State::Up)],
        takes: ms(10),
    };
    let trace = simulate(&world::calm(vec![
        check(Source::Files, Some(0)),
        check(Source::Command, None),
    ]));
    assert!(
        has_fired(&trace) && trace.tries_of(1).count() == 0,
        "{trace}"
    );
}
