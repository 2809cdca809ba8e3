//! What holds of every worker.

use smartdelay::model::{Event, Outcome, TIMED_OUT};

use crate::PropertyResult;
use crate::driver::{COMMAND_FAILED, TERM, Trace, Try};
use crate::world::{State, World};

test_each!(
    world::worker,
    every_run_ends_and_keeps_the_contract,
    no_job_begins_past_a_limit,
    only_a_signal_cuts_a_job_short,
    work_is_followed_at_once_by_the_next_job,
    a_round_without_work_is_followed_by_its_delay,
    it_succeeds_unless_its_last_job_failed_or_it_was_stopped_from_outside,
);

pub fn every_run_ends_and_keeps_the_contract(_: &World, trace: &Trace) -> PropertyResult {
    require!(trace.outcome.is_some(), "it hangs or spins");
    trace.breach.clone().map_or(Ok(()), Err)
}

pub fn no_job_begins_past_a_limit(world: &World, trace: &Trace) -> PropertyResult {
    let limits = world.policy.limits;
    for (number, job) in (1..).zip(trace.tries_of(0)) {
        require!(job.attempt == number, "{job:?} is misnumbered");
        require!(
            limits.attempts.is_none_or(|limit| number <= limit),
            "{job:?} is past -n"
        );
        require!(
            limits.timeout.is_none_or(|deadline| job.began < deadline),
            "{job:?} is past -t"
        );
    }
    Ok(())
}

fn only_a_signal_cuts_a_job_short(world: &World, trace: &Trace) -> PropertyResult {
    for job in trace.tries_of(0).filter(|job| job.cancelled.is_some()) {
        require!(job.cancelled == world.signal, "{job:?} was cut");
        require!(
            trace.outcome == Some(Outcome::Interrupted(TERM)),
            "the signal was ignored"
        );
    }
    Ok(())
}

fn work_is_followed_at_once_by_the_next_job(_: &World, trace: &Trace) -> PropertyResult {
    let jobs: Vec<&Try> = trace.tries_of(0).collect();
    for pair in jobs
        .windows(2)
        .filter(|pair| pair[0].state == Some(State::Up))
    {
        require!(Some(pair[1].began) == pair[0].ends, "{:?} waited", pair[1]);
    }
    Ok(())
}

fn a_round_without_work_is_followed_by_its_delay(world: &World, trace: &Trace) -> PropertyResult {
    if world.death.is_some() || world.policy.limits.idle.is_some() {
        return Ok(());
    }
    for (at, event) in &trace.events {
        if let Event::RoundEnded {
            number, scheduled, ..
        } = *event
            && let Some(next) = trace.tries_of(0).nth(number as usize)
        {
            let least = if world.wakes.is_empty() {
                scheduled
            } else {
                scheduled.min(world.schedule.delay)
            };
            require!(next.began >= *at + least, "{next:?} came too soon");
        }
    }
    Ok(())
}

fn it_succeeds_unless_its_last_job_failed_or_it_was_stopped_from_outside(
    _: &World,
    trace: &Trace,
) -> PropertyResult {
    let last = trace.tries_of(0).next_back().and_then(|job| job.state);
    let expected = match last {
        Some(State::Up | State::Down) => 0,
        Some(_) => COMMAND_FAILED,
        None => TIMED_OUT,
    };
    match &trace.outcome {
        None | Some(Outcome::Interrupted(_) | Outcome::ProcessEnded(_)) => {}
        Some(outcome) => require!(outcome.status() == expected, "it should exit {expected}"),
    }
    Ok(())
}
