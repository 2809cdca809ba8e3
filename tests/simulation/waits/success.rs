//! A wait succeeds only when its checks have held, and under `--stable` for long enough.

use smartdelay::model::{Need, Outcome, Source};

use crate::PropertyResult;
use crate::driver::{Trace, Try, simulate};
use crate::world::{self, Check, State, World, ms};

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

pub fn success_only_when_the_condition_held(world: &World, trace: &Trace) -> PropertyResult {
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

pub fn a_check_that_passes_late_in_a_round_is_confirmed_at_its_end(
    world: &World,
    trace: &Trace,
) -> PropertyResult {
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
) -> PropertyResult {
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

pub fn an_event_disproves_stability_though_no_try_saw_the_change(
    world: &World,
    trace: &Trace,
) -> PropertyResult {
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
