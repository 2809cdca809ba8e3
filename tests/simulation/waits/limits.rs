//! What ends a wait in time: the deadline, `-n`, a signal, and the end of a `--while-pid` process.

use std::time::Duration;

use smartdelay::engine::Task;
use smartdelay::model::{Outcome, Source};

use crate::PropertyResult;
use crate::driver::{TERM, Trace, Try, simulate};
use crate::world::{self, Check, State, World, ms};

/// What files may take beyond the deadline: a try that begins then, and one that it brings about.
const FILE_OVERRUN: Duration = ms(500);

pub fn nothing_outlasts_the_deadline(world: &World, trace: &Trace) -> PropertyResult {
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

pub fn a_timeout_is_never_early(world: &World, trace: &Trace) -> PropertyResult {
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

pub fn never_more_attempts_than_n(world: &World, trace: &Trace) -> PropertyResult {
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

pub fn giving_up_takes_all_n_attempts(world: &World, trace: &Trace) -> PropertyResult {
    let gave_up = matches!(trace.outcome, Some(Outcome::MaxAttempts(_)));
    require!(
        !gave_up || world.policy.limits.attempts == Some(trace.attempts),
        "it gave up early"
    );
    Ok(())
}

pub fn a_signal_ends_the_run_and_nothing_starts_after_it(
    world: &World,
    trace: &Trace,
) -> PropertyResult {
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

pub fn a_death_ends_the_run_after_a_last_look(world: &World, trace: &Trace) -> PropertyResult {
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
