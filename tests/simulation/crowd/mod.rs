//! What holds of a crowd that takes turns, though some of its runs die or hang at any step.

mod driver;
mod figures;
mod server;
pub mod world;

use std::time::Duration;

use smartdelay::engine::Time;
use smartdelay::model::Outcome;

use self::driver::{Trace, Try, simulate};
use self::world::{Fault, Mishap, Run, Server, World};
use crate::world::ms;
use crate::{PropertyResult, Simulated};

test_each!(
    crowd::world::random,
    every_run_has_a_verdict_of_its_own,
    limits_hold,
    a_lone_run_has_the_same_delays,
    nobody_waits_while_all_succeed_or_are_stopped,
    one_run_at_a_time_tries_during_an_outage,
    all_follow_the_first_success_at_once,
    a_retry_after_holds_all,
    none_is_overtaken_twice_by_the_same_run,
    the_dead_hold_up_no_other,
    a_limit_of_attempts_lasts_as_long_as_it_would_alone,
    a_run_tries_before_its_time_is_up,
);

impl Simulated for World {
    type Trace = Trace;
    const RUNS: u64 = 5;

    fn simulate(&self) -> Trace {
        simulate(self)
    }

    fn has_ended(trace: &Trace) -> bool {
        let mut lives = trace.lives.iter();
        lives.all(|life| life.has_died || life.end.is_some())
    }

    fn show(trace: &Trace) -> String {
        let tries = trace.tries.iter().take(300).map(|one| format!("{one:?}\n"));
        let lives = trace.lives.iter().map(|life| format!("{life:?}\n"));
        tries.chain(lives).collect()
    }
}

/// Each run that has ended: its number, its options, its age by then, and its outcome.
fn ends<'a>(
    world: &'a World,
    trace: &'a Trace,
) -> impl Iterator<Item = (usize, &'a Run, Duration, &'a Outcome)> {
    trace.lives.iter().enumerate().filter_map(|(id, life)| {
        let (at, outcome) = life.end.as_ref()?;
        Some((id, &world.runs[id], *at - life.began, outcome))
    })
}

/// When the server comes back, if it is down and sends no `Retry-After`.
fn plain_outage(world: &World) -> Option<Time> {
    match world.server {
        Server::Down {
            until,
            retry_after: None,
        } => Some(until),
        _ => None,
    }
}

/// No run starts out of turn, or fails by itself.
fn are_all_patient(world: &World) -> bool {
    let is_patient = |run: &Run| !run.has_time_limit() && run.policy.limits.attempts.is_none();
    world.runs.iter().all(is_patient)
}

fn every_run_has_a_verdict_of_its_own(world: &World, trace: &Trace) -> PropertyResult {
    for (id, _, _, outcome) in ends(world, trace) {
        let has_passed = trace.tries_of(id).last().is_some_and(|one| one.passes);
        require!(
            outcome.status() != 0 || has_passed,
            "run {id} ended with {outcome:?}"
        );
    }
    Ok(())
}

fn limits_hold(world: &World, trace: &Trace) -> PropertyResult {
    for (id, run, age, _) in ends(world, trace) {
        let limits = run.policy.limits;
        let tries = trace.tries_of(id).count() as u64;
        require!(
            limits.attempts.is_none_or(|most| tries <= most),
            "run {id} made {tries} attempts"
        );
        let is_in_time = |limit| {
            trace
                .tries_of(id)
                .skip(1)
                .all(|one| one.began - trace.lives[id].began <= limit)
        };
        require!(
            limits.retry_for.is_none_or(is_in_time),
            "run {id} began an attempt too late"
        );
        let was_suspended = matches!(run.mishap, Some((_, Mishap::Suspension(_))));
        require!(
            was_suspended || limits.timeout.is_none_or(|limit| age <= limit),
            "run {id} took {age:?}"
        );
    }
    Ok(())
}

fn a_lone_run_has_the_same_delays(world: &World, _: &Trace) -> PropertyResult {
    let starts = |shares| {
        let trace = simulate(&World {
            runs: vec![Run {
                mishap: None,
                ..world.runs[0]
            }],
            shares,
            visit_takes: Duration::ZERO,
            upset: None,
            ..world.clone()
        });
        let starts: Vec<Time> = trace.tries.iter().map(|one| one.began).collect();
        (starts, trace.lives[0].end.clone())
    };
    let (alone, shared) = (starts(false), starts(true));
    require!(alone == shared, "alone {alone:?}, but sharing {shared:?}");
    Ok(())
}

fn nobody_waits_while_all_succeed_or_are_stopped(world: &World, _: &Trace) -> PropertyResult {
    let mut world = World {
        server: Server::Healthy,
        ..world.clone()
    };
    for run in &mut world.runs {
        run.fault = run.fault.and(Some(Fault::StoppedByRule));
        // A try that the deadline cuts has failed.
        run.policy.limits.timeout = None;
    }
    let trace = simulate(&world);
    let waited = trace.tries.iter().find(|one| one.joined_line.is_some());
    require!(waited.is_none(), "with a healthy server: {waited:?}");
    Ok(())
}

fn one_run_at_a_time_tries_during_an_outage(world: &World, trace: &Trace) -> PropertyResult {
    let Some(until) = plain_outage(world).filter(|_| world.is_calm() && are_all_patient(world))
    else {
        return Ok(());
    };
    let known = trace.tries[0].ended + world.visit_takes;
    let tries: Vec<&Try> = trace
        .tries
        .iter()
        .filter(|one| known < one.began && one.began < until)
        .collect();
    let shortest = world
        .runs
        .iter()
        .map(|run| run.schedule.delay / 8)
        .min()
        .unwrap();
    for pair in tries.windows(2) {
        require!(
            pair[1].began >= pair[0].ended + shortest,
            "too close: {pair:?}"
        );
    }
    Ok(())
}

fn all_follow_the_first_success_at_once(world: &World, trace: &Trace) -> PropertyResult {
    let is_plain = plain_outage(world).is_some() && world.is_calm() && are_all_patient(world);
    let Some(first) = trace
        .tries
        .iter()
        .find(|one| one.passes)
        .filter(|_| is_plain)
    else {
        return Ok(());
    };
    let by = first.ended + 3 * world.visit_takes;
    let late = trace
        .tries
        .iter()
        .find(|one| one.joined_line.is_some() && one.began > by);
    require!(late.is_none(), "{late:?} waited beyond {by:?}");
    Ok(())
}

fn a_retry_after_holds_all(world: &World, trace: &Trace) -> PropertyResult {
    let Server::Down {
        retry_after: Some(delay),
        ..
    } = world.server
    else {
        return Ok(());
    };
    let has_seen_it = |one: &&Try| {
        let is_answered = trace.lives[one.run]
            .end
            .as_ref()
            .is_some_and(|(end, _)| one.ended < *end);
        !one.passes && is_answered && world.runs[one.run].fault.is_none() && world.is_calm()
    };
    for refused in trace.tries.iter().filter(has_seen_it) {
        let is_held = |at| refused.ended + world.visit_takes < at && at < refused.ended + delay;
        let early = trace.tries.iter().find(|one| is_held(one.began));
        require!(early.is_none(), "{early:?} came after {refused:?}");
    }
    Ok(())
}

/// So none starves.
fn none_is_overtaken_twice_by_the_same_run(world: &World, trace: &Trace) -> PropertyResult {
    for waiter in trace
        .tries
        .iter()
        .filter(|_| world.is_calm() && are_all_patient(world))
    {
        let Some(joined) = waiter.joined_line else {
            continue;
        };
        for other in 0..world.runs.len() {
            // Runs that are all let go at once start in any order.
            let is_earlier = |began| began + 2 * world.visit_takes < waiter.began;
            let meanwhile = trace
                .tries_of(other)
                .filter(|one| joined < one.began && is_earlier(one.began));
            require!(
                meanwhile.count() < 2,
                "run {other} overtook {waiter:?} twice"
            );
        }
    }
    Ok(())
}

fn the_dead_hold_up_no_other(world: &World, trace: &Trace) -> PropertyResult {
    let Some(until) =
        plain_outage(world).filter(|_| world.runs.iter().all(|run| run.fault.is_none()))
    else {
        return Ok(());
    };
    // Each of the others may take the turn to try for all, and never report.
    let mishaps = world.runs.iter().filter(|run| run.mishap.is_some()).count() as u32;
    for one in trace
        .tries
        .iter()
        .filter(|one| world.runs[one.run].mishap.is_none())
    {
        let turn = world.runs[one.run].schedule.bounds.max + 2 * world.takes + ms(1_000);
        let waited = one
            .joined_line
            .map(|joined| one.began.saturating_sub(joined.max(until)));
        require!(
            waited <= Some(turn * (mishaps + 1)),
            "{one:?} waited {waited:?} for a healthy server"
        );
    }
    Ok(())
}

fn a_limit_of_attempts_lasts_as_long_as_it_would_alone(world: &World, _: &Trace) -> PropertyResult {
    let server = Server::Down {
        until: Time::MAX,
        retry_after: None,
    };
    let attempts_only = |run: &Run| {
        let mut run = Run {
            mishap: None,
            fault: None,
            ..*run
        };
        run.policy.limits = Run::retry(0).policy.limits;
        run.policy.limits.attempts = Some(1 + world.seed % 5);
        run.schedule.backpressure_limit = None;
        run
    };
    let runs = world.runs.iter().map(attempts_only).collect();
    let world = World {
        runs,
        server,
        upset: None,
        ..world.clone()
    };
    let (shared, alone) = (
        simulate(&world),
        simulate(&World {
            shares: false,
            ..world.clone()
        }),
    );
    require!(World::has_ended(&shared), "a run never gave up");
    for ((id, run, age, _), (_, _, age_alone, _)) in ends(&world, &shared).zip(ends(&world, &alone))
    {
        // The time may run out during an attempt, which is followed by its delay and the last one.
        let most = 2 * age_alone + 20 * world.visit_takes;
        require!(
            (age_alone..=most).contains(&age),
            "run {id} gave up after {age:?}, and alone after {age_alone:?}: {run:?}"
        );
    }
    Ok(())
}

fn a_run_tries_before_its_time_is_up(world: &World, trace: &Trace) -> PropertyResult {
    let is_held = matches!(
        world.server,
        Server::Down {
            retry_after: Some(_),
            ..
        }
    );
    for (id, run, age, _) in ends(world, trace).filter(|_| !is_held) {
        let had_no_chance = run.mishap.is_some() || age <= 8 * world.visit_takes;
        require!(
            had_no_chance || trace.tries_of(id).next().is_some(),
            "run {id} made no attempt"
        );
    }
    Ok(())
}
