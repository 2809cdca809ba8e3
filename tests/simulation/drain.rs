//! What holds of a worker with `--drain` that gets TERM.

use smartdelay::engine::Time;
use smartdelay::model::{Outcome, TIMED_OUT};

use crate::PropertyResult;
use crate::driver::{COMMAND_FAILED, TERM, Trace};
use crate::workers::{every_run_ends_and_keeps_the_contract, no_job_begins_past_a_limit};
use crate::world::{State, World};

test_each!(
    world::draining_worker,
    every_run_ends_and_keeps_the_contract,
    no_job_begins_past_a_limit,
    nothing_starts_after_term,
    a_job_is_cut_only_when_its_time_is_up,
    it_ends_as_soon_as_nothing_runs_and_at_last_when_the_time_is_up,
    it_succeeds_if_the_job_finished_and_dies_of_term_if_not,
);

fn term(world: &World) -> Time {
    world.drains[0]
}

fn time_is_up_at(world: &World) -> Time {
    term(world) + world.policy.limits.drain.unwrap()
}

fn nothing_starts_after_term(world: &World, trace: &Trace) -> PropertyResult {
    for one in &trace.tries {
        require!(one.began < term(world), "{one:?} began after it");
    }
    Ok(())
}

fn a_job_is_cut_only_when_its_time_is_up(world: &World, trace: &Trace) -> PropertyResult {
    for job in trace.tries_of(0).filter(|job| job.cancelled.is_some()) {
        require!(
            [world.signal, Some(time_is_up_at(world))].contains(&job.cancelled),
            "{job:?} was cut"
        );
    }
    Ok(())
}

fn it_ends_as_soon_as_nothing_runs_and_at_last_when_the_time_is_up(
    world: &World,
    trace: &Trace,
) -> PropertyResult {
    let last_answer = trace.tries.iter().filter_map(|one| one.ends).max();
    require!(
        Some(trace.ended) <= last_answer.max(Some(term(world))),
        "it rested after TERM"
    );
    require!(
        trace.ended <= time_is_up_at(world) + world.stopping,
        "it ended late"
    );
    Ok(())
}

fn it_succeeds_if_the_job_finished_and_dies_of_term_if_not(
    world: &World,
    trace: &Trace,
) -> PropertyResult {
    let running = trace.tries_of(0).find(|job| job.ends > Some(term(world)));
    let (Some(job), None) = (running, world.signal) else {
        return Ok(());
    };
    let expected = match job.state {
        _ if job.ends > Some(time_is_up_at(world)) || job.cancelled.is_some() => {
            Outcome::Interrupted(TERM)
        }
        None => Outcome::Stopped(TIMED_OUT),
        Some(State::Fatal) => Outcome::Stopped(COMMAND_FAILED),
        Some(_) => Outcome::Success,
    };
    require!(
        trace.outcome == Some(expected.clone()),
        "it should be {expected:?}"
    );
    Ok(())
}
