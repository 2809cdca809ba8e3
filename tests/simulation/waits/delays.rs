//! No server is asked sooner than the schedule, `Retry-After` and `--backpressure` allow.

use smartdelay::model::{Event, Need, Source};
use smartdelay::schedule::{Curve, Feedback, Schedule};

use crate::PropertyResult;
use crate::driver::{Trace, Try, simulate};
use crate::world::{self, Check, State, World, ms};

pub fn no_server_is_asked_sooner_than_its_retry_after(
    world: &World,
    trace: &Trace,
) -> PropertyResult {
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
pub fn no_server_is_asked_sooner_than_the_schedule_allows(
    world: &World,
    trace: &Trace,
) -> PropertyResult {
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

pub fn a_seed_gives_the_schedules_own_delays_whatever_looks_are_made(
    world: &World,
    trace: &Trace,
) -> PropertyResult {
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

pub fn backpressure_rests_six_times_as_long_as_a_lone_check_took(
    world: &World,
    trace: &Trace,
) -> PropertyResult {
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
