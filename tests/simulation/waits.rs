//! What holds of every retry and wait.

use std::time::Duration;

use smartdelay::engine::Task;
use smartdelay::model::{Event, Need, Outcome, Source};
use smartdelay::schedule::{Curve, Feedback, Schedule};

use crate::Verdict;
use crate::driver::{TERM, Trace, Try, simulate};
use crate::world::{self, Check, State, World, ms};

/// What files may take beyond the deadline: a try that begins then, and one that it brings about.
const FILE_OVERRUN: Duration = ms(500);

test_each!(
    world::wait,
    every_run_ends,
    the_engine_keeps_its_contract_with_the_driver,
    success_only_when_the_condition_held,
    a_check_that_passes_late_in_a_round_is_confirmed_at_its_end,
    stable_succeeds_only_when_nothing_changed_for_that_long,
    an_event_disproves_stability_though_no_try_saw_the_change,
    nothing_outlasts_the_deadline,
    a_timeout_is_never_early,
    never_more_attempts_than_n,
    giving_up_takes_all_n_attempts,
    each_run_of_the_command_has_a_number_of_its_own_and_a_hook_before_it,
    no_server_is_asked_sooner_than_its_retry_after,
    no_server_is_asked_sooner_than_the_schedule_allows,
    a_seed_gives_the_schedules_own_delays_whatever_looks_are_made,
    backpressure_rests_six_times_as_long_as_a_lone_check_took,
    a_signal_ends_the_run_and_nothing_starts_after_it,
    a_death_ends_the_run_after_a_last_look,
    a_failure_names_a_check_and_never_exits_0,
    running_and_waiting_add_up_to_the_whole_time,
);

/// What still holds of a run that others keep waiting for its turns.
mod in_line {
    use super::*;

    test_each!(
        world::sharing,
        the_engine_keeps_its_contract_with_the_driver,
        success_only_when_the_condition_held,
        stable_succeeds_only_when_nothing_changed_for_that_long,
        nothing_outlasts_the_deadline,
        never_more_attempts_than_n,
        a_signal_ends_the_run_and_nothing_starts_after_it,
        a_death_ends_the_run_after_a_last_look,
        a_failure_names_a_check_and_never_exits_0,
        running_and_waiting_add_up_to_the_whole_time,
    );
}

pub fn has_passed(check: &Check, one: &Try) -> bool {
    one.is_answered && one.state.is_some_and(|state| check.passes_in(state))
}

/// The tries at the end of the run that passed, with none between them that did not. A try that
/// the engine itself cancelled says nothing.
fn last_passes<'a>(world: &World, trace: &'a Trace, id: usize) -> Vec<&'a Try> {
    let check = &world.checks[id];
    let tries = trace
        .tries_of(id)
        .rev()
        .skip_while(|one| one.cancelled.is_some() && !has_passed(check, one));
    tries.take_while(|one| has_passed(check, one)).collect()
}

fn is_enough(world: &World, is_good: impl Fn(usize) -> bool) -> bool {
    let mut ids = 0..world.checks.len();
    match world.policy.need {
        Need::All => ids.all(is_good),
        Need::Any => ids.any(is_good),
    }
}

fn every_run_ends(_: &World, trace: &Trace) -> Verdict {
    require!(trace.outcome.is_some(), "it hangs or spins");
    Ok(())
}

pub fn the_engine_keeps_its_contract_with_the_driver(_: &World, trace: &Trace) -> Verdict {
    trace.breach.clone().map_or(Ok(()), Err)
}

pub fn success_only_when_the_condition_held(world: &World, trace: &Trace) -> Verdict {
    let held = |id: usize| match world.policy.need {
        // An answer from an earlier attempt does not count.
        Need::All => last_passes(world, trace, id)
            .iter()
            .any(|one| one.ends >= Some(trace.last_attempt_began)),
        Need::Any => trace
            .tries_of(id)
            .any(|one| has_passed(&world.checks[id], one)),
    };
    require!(
        trace.outcome != Some(Outcome::Success) || is_enough(world, held),
        "a false success"
    );
    Ok(())
}

fn a_check_that_passes_late_in_a_round_is_confirmed_at_its_end(
    world: &World,
    trace: &Trace,
) -> Verdict {
    let is_one_round = trace.attempts == 1 && world.policy.stable.is_none();
    if trace.outcome != Some(Outcome::Success) || world.policy.need == Need::Any || !is_one_round {
        return Ok(());
    }
    let ids = (0..world.checks.len()).filter(|&id| world.checks[id].source != Source::Command);
    let slowest = ids
        .clone()
        .filter_map(|id| trace.tries_of(id).next()?.ends)
        .max();
    for id in ids.filter(|&id| {
        trace
            .tries_of(id)
            .any(|one| one.cancelled.is_none() && !has_passed(&world.checks[id], one))
    }) {
        require!(
            last_passes(world, trace, id)[0].ends >= slowest,
            "check {id} passed for a moment only"
        );
    }
    Ok(())
}

pub fn stable_succeeds_only_when_nothing_changed_for_that_long(
    world: &World,
    trace: &Trace,
) -> Verdict {
    let Some(stable) = world
        .policy
        .stable
        .filter(|_| trace.outcome == Some(Outcome::Success))
    else {
        return Ok(());
    };
    let was_stable = |id: usize| {
        let check = &world.checks[id];
        let tries: Vec<&Try> = trace.tries_of(id).collect();
        let streaks = tries.chunk_by(|one, next| {
            let is_unchanged =
                check.source != Source::Files || check.era(one.began) == check.era(next.began);
            has_passed(check, one) && has_passed(check, next) && is_unchanged
        });
        let mut streaks = streaks.filter(|streak| has_passed(check, streak[0]));
        let is_long = |streak: &[&Try]| streak[streak.len() - 1].began >= streak[0].began + stable;
        streaks.next_back().is_some_and(is_long)
    };
    require!(
        is_enough(world, was_stable),
        "it was not stable for {stable:?}"
    );
    Ok(())
}

fn an_event_disproves_stability_though_no_try_saw_the_change(
    world: &World,
    trace: &Trace,
) -> Verdict {
    let is_watched = world.policy.watch && world.has_events && world.policy.need == Need::All;
    let Some(stable) = world
        .policy
        .stable
        .filter(|_| is_watched && trace.outcome == Some(Outcome::Success))
    else {
        return Ok(());
    };
    for check in world
        .checks
        .iter()
        .filter(|check| check.source == Source::Files)
    {
        let changed = check.timeline[check.era(trace.ended)].0;
        require!(
            changed + stable <= trace.ended,
            "a file changed at {changed:?}"
        );
    }
    Ok(())
}

/// Few random worlds have this.
#[test]
fn a_change_during_the_last_confirming_try_starts_the_time_again() {
    let mut world = world::calm(vec![Check {
        source: Source::Files,
        inverted: false,
        fail_if: None,
        timeline: vec![(ms(0), State::Up), (ms(1_200), State::Up)],
        takes: ms(120),
    }]);
    world.policy.stable = Some(ms(1_000));
    let trace = simulate(&world);
    assert_eq!(trace.outcome, Some(Outcome::Success));
    assert!(trace.ended >= ms(2_200), "{trace}");
}

pub fn nothing_outlasts_the_deadline(world: &World, trace: &Trace) -> Verdict {
    let Some(deadline) = world.policy.limits.timeout else {
        return Ok(());
    };
    require!(
        trace.ended <= deadline + world.stopping + FILE_OVERRUN,
        "it ended late"
    );
    for one in &trace.tries {
        let is_file =
            matches!(one.task, Task::Check(id) if world.checks[id].source == Source::Files);
        require!(is_file || one.began < deadline, "{one:?} began late");
    }
    Ok(())
}

#[test]
fn a_slow_file_that_the_deadline_has_cut_gets_no_further_attempt() {
    let file = |timeline, takes| Check {
        source: Source::Files,
        inverted: false,
        fail_if: None,
        timeline,
        takes,
    };
    let late = file(vec![(ms(0), State::Down), (ms(990), State::Up)], ms(0));
    let slow = file(vec![(ms(0), State::Up)], ms(700));
    let mut world = world::calm(vec![late, slow]);
    world.policy.limits.timeout = Some(ms(1_000));
    let trace = simulate(&world);
    assert!(trace.ended <= ms(1_250), "{trace}");
}

pub fn a_timeout_is_never_early(world: &World, trace: &Trace) -> Verdict {
    let is_late = world
        .policy
        .limits
        .timeout
        .is_some_and(|deadline| trace.ended >= deadline);
    require!(
        is_late || !matches!(trace.outcome, Some(Outcome::Timeout(_))),
        "an early timeout"
    );
    Ok(())
}

pub fn never_more_attempts_than_n(world: &World, trace: &Trace) -> Verdict {
    let Some(limit) = world.policy.limits.attempts else {
        return Ok(());
    };
    let is_awaited_command =
        |check: &Check| check.source == Source::Command && check.fail_if.is_none();
    let is_command =
        |one: &&Try| matches!(one.task, Task::Check(id) if is_awaited_command(&world.checks[id]));
    require!(
        trace
            .tries
            .iter()
            .filter(is_command)
            .all(|one| one.attempt <= limit),
        "the command ran too often"
    );
    // A last look at files is recorded if it ends the wait.
    let has_last_look = world.death.is_some()
        || world
            .policy
            .limits
            .timeout
            .is_some_and(|deadline| trace.ended >= deadline);
    require!(
        trace.attempts <= limit + u64::from(has_last_look),
        "too many attempts"
    );
    Ok(())
}

fn giving_up_takes_all_n_attempts(world: &World, trace: &Trace) -> Verdict {
    let gave_up = matches!(trace.outcome, Some(Outcome::MaxAttempts(_)));
    require!(
        !gave_up || world.policy.limits.attempts == Some(trace.attempts),
        "it gave up early"
    );
    Ok(())
}

fn each_run_of_the_command_has_a_number_of_its_own_and_a_hook_before_it(
    world: &World,
    trace: &Trace,
) -> Verdict {
    let command = world.checks.len() - 1;
    // The runs that confirm --stable belong to one attempt.
    if world.checks[command].source != Source::Command || world.policy.stable.is_some() {
        return Ok(());
    }
    let runs: Vec<&Try> = trace.tries_of(command).collect();
    for pair in runs.windows(2) {
        require!(
            pair[0].attempt < pair[1].attempt,
            "two runs are attempt {}",
            pair[0].attempt
        );
        let is_hook = |one: &Try| one.task == Task::Hook && one.attempt == pair[0].attempt;
        // The hook is left out where no further attempt was expected.
        let was_expected = world.death.is_none() && world.policy.limits.timeout.is_none();
        require!(
            !(world.policy.hook && was_expected) || trace.tries.iter().any(is_hook),
            "no hook between two runs"
        );
    }
    Ok(())
}

pub fn no_server_is_asked_sooner_than_its_retry_after(world: &World, trace: &Trace) -> Verdict {
    for (id, check) in world.checks.iter().enumerate() {
        let tries: Vec<&Try> = trace.tries_of(id).collect();
        for pair in tries.windows(2) {
            if let (Some(State::Busy(asked)), Some(answered), false) =
                (pair[0].state, pair[0].ends, check.inverted)
            {
                require!(
                    pair[1].began >= answered + asked,
                    "{:?} came too soon",
                    pair[1]
                );
            }
        }
    }
    Ok(())
}

/// A server that listens may be asked out of turn only so often: once for each check that begins
/// to pass, once after a death, and twice to fit in before the deadline.
fn no_server_is_asked_sooner_than_the_schedule_allows(world: &World, trace: &Trace) -> Verdict {
    if world.policy.stable.is_some() {
        return Ok(());
    }
    let spec = world.schedule;
    let least = if matches!(spec.curve, Curve::Adaptive(_)) {
        spec.bounds.min
    } else {
        spec.delay.mul_f64(1.0 - spec.jitter)
    };
    for id in (0..world.checks.len()).filter(|&id| world.checks[id].source == Source::Server) {
        let tries: Vec<&Try> = trace
            .tries_of(id)
            .filter(|one| one.state != Some(State::Refusing))
            .collect();
        let was_fast_poll = |one: &Try| {
            trace
                .tries_of(id)
                .take_while(|other| other.began < one.began)
                .last()
                .is_some_and(|before| before.state == Some(State::Refusing))
        };
        let is_soon = |pair: &&[&Try]| {
            pair[0]
                .ends
                .is_some_and(|ended| pair[1].began < ended + least)
                && !was_fast_poll(pair[0])
                && !was_fast_poll(pair[1])
        };
        let out_of_turn = tries.windows(2).filter(is_soon).count();
        let allowed = usize::from(world.policy.need == Need::All) * world.checks.len()
            + usize::from(world.death.is_some())
            + 2 * usize::from(world.policy.limits.timeout.is_some());
        require!(
            out_of_turn <= allowed,
            "server {id} was asked out of turn {out_of_turn} times"
        );
    }
    Ok(())
}

fn a_seed_gives_the_schedules_own_delays_whatever_looks_are_made(
    world: &World,
    trace: &Trace,
) -> Verdict {
    let spec = world.schedule;
    if matches!(spec.curve, Curve::Adaptive(_)) || spec.backpressure_limit.is_some() {
        return Ok(());
    }
    let mut schedule = Schedule::new(spec, &[]);
    for (_, event) in &trace.events {
        if let Event::AttemptFailed {
            number, scheduled, ..
        } = event
        {
            require!(
                *scheduled == schedule.next(Feedback::default()).drawn,
                "after attempt {number}"
            );
        }
    }
    Ok(())
}

fn backpressure_rests_six_times_as_long_as_a_lone_check_took(
    world: &World,
    trace: &Trace,
) -> Verdict {
    let (Some(limit), [_]) = (world.schedule.backpressure_limit, &world.checks[..]) else {
        return Ok(());
    };
    for (at, event) in &trace.events {
        // A look may end in the same moment, just before the attempt's own try.
        let ends_it = |one: &&Try| one.ends == Some(*at);
        if let Event::AttemptFailed { scheduled, .. } = event
            && let Some(one) = trace.tries_of(0).rfind(ends_it)
        {
            let least = limit.min(6 * (*at - one.began));
            let least = least.mul_f64(0.999 - world.schedule.jitter);
            require!(*scheduled >= least, "{scheduled:?} after {one:?}");
        }
    }
    Ok(())
}

#[test]
fn backpressure_spares_a_slow_server_though_a_command_ends_each_round_without_it() {
    let failing = |source, takes| Check {
        source,
        inverted: false,
        fail_if: None,
        timeline: vec![(ms(0), State::Down)],
        takes,
    };
    let mut world = world::calm(vec![
        failing(Source::Server, ms(2_000)),
        failing(Source::Command, ms(1)),
    ]);
    world.policy.need = Need::Any;
    world.policy.limits.timeout = Some(ms(600_000));
    world.schedule.delay = ms(100);
    world.schedule.bounds.min = ms(100);
    world.schedule.backpressure_limit = Some(ms(150_000));
    let trace = simulate(&world);
    let asked: Vec<_> = trace.tries_of(0).map(|one| one.began).take(5).collect();
    assert!(
        asked.windows(2).all(|pair| pair[1] - pair[0] >= ms(12_000)),
        "{asked:?}"
    );
}

pub fn a_signal_ends_the_run_and_nothing_starts_after_it(world: &World, trace: &Trace) -> Verdict {
    let Some(signal) = world.signal.filter(|&signal| signal <= trace.ended) else {
        return Ok(());
    };
    // One that comes in the very moment of the end may be just too late.
    require!(
        trace.outcome == Some(Outcome::Interrupted(TERM)) || signal == trace.ended,
        "it was ignored"
    );
    require!(trace.ended <= signal + world.stopping, "it took too long");
    require!(
        trace.tries.iter().all(|one| one.began < signal),
        "a task began after it"
    );
    Ok(())
}

fn a_death_ends_the_run_after_a_last_look(world: &World, trace: &Trace) -> Verdict {
    let Some(death) = world.death else {
        return Ok(());
    };
    // Under --stable nothing can pass in a last look.
    if let (Some(Outcome::ProcessEnded(_)), None) = (&trace.outcome, world.policy.stable) {
        for id in (0..world.checks.len()).filter(|&id| world.checks[id].source == Source::Files) {
            let was_looked_at = trace
                .tries_of(id)
                .any(|one| one.began >= death || one.cancelled.is_some());
            require!(was_looked_at, "file {id} got no last look");
        }
    }
    let late = trace.tries.iter().filter(|one| one.began > death).count();
    require!(
        late <= 3 * world.checks.len(),
        "{late} tries began after it"
    );
    Ok(())
}

pub fn a_failure_names_a_check_and_never_exits_0(_: &World, trace: &Trace) -> Verdict {
    if let Some(outcome) = trace
        .outcome
        .as_ref()
        .filter(|&outcome| !matches!(outcome, Outcome::Success | Outcome::Interrupted(_)))
    {
        require!(outcome.status() != 0, "status 0");
        require!(trace.pending > 0, "every check shows as passed");
    }
    Ok(())
}

pub fn running_and_waiting_add_up_to_the_whole_time(_: &World, trace: &Trace) -> Verdict {
    require!(
        trace.accounted_for == trace.ended,
        "they add up to {:?}",
        trace.accounted_for
    );
    Ok(())
}
