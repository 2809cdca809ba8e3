//! What holds of every retry and wait.

mod delays;
mod limits;
mod success;

use smartdelay::engine::Task;
use smartdelay::model::{Outcome, Source};

pub use self::delays::*;
pub use self::limits::*;
pub use self::success::*;
use crate::PropertyResult;
use crate::driver::{Trace, Try};
use crate::world::World;

test_each!(
    world::wait,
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

pub fn the_engine_keeps_its_contract_with_the_driver(_: &World, trace: &Trace) -> PropertyResult {
    trace.breach.clone().map_or(Ok(()), Err)
}

fn each_run_of_the_command_has_a_number_of_its_own_and_a_hook_before_it(
    world: &World,
    trace: &Trace,
) -> PropertyResult {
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

pub fn a_failure_names_a_check_and_never_exits_0(_: &World, trace: &Trace) -> PropertyResult {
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

pub fn running_and_waiting_add_up_to_the_whole_time(_: &World, trace: &Trace) -> PropertyResult {
    require!(
        trace.accounted_for == trace.ended,
        "they add up to {:?}",
        trace.accounted_for
    );
    Ok(())
}
