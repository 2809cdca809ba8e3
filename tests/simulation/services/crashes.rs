//! What counts as a crash, and what follows from one.

use smartdelay::engine::Time;
use smartdelay::engine::lifecycle::{SignOfLife, Step};
use smartdelay::model::OnCrash;

use super::driver::Trace;
use super::world::{MishapKind, World};
use crate::PropertyResult;
use crate::world::ms;

test_each! {
    services::world::make,
    a_crash_while_the_services_are_needed_is_never_missed,
    a_launcher_has_not_crashed,
    a_crash_that_fails_the_run_stops_the_command_at_once,
    under_warn_only_another_programs_answers_fail_the_run,
}

mod while_detaching {
    use super::*;

    test_each! {
        services::world::detaching_among_exits,
        nothing_is_detached_after_a_crash,
    }
}

/// Until when COMMAND ran, or the services were held.
fn needed_until(trace: &Trace) -> Option<Time> {
    trace
        .find(Step::RunCommand)
        .or(trace.find(Step::Hold))?
        .ends
}

/// Whether a service of this stage may exit 0 at any time.
pub(super) fn is_launcher(world: &World, stage: usize) -> bool {
    match world.plan.stages[stage].sign_of_life {
        SignOfLife::Servers => world.stages[stage].still_answers,
        SignOfLife::OwnOutput => stage + 1 < world.stages.len(),
        SignOfLife::None => true,
    }
}

/// Whether a service that ends at `moment` takes with it servers that were ready.
fn loses_servers(world: &World, trace: &Trace, stage: usize, moment: Time) -> bool {
    let ready_at = trace.find(Step::Wait(stage)).and_then(|wait| wait.ends);
    world.plan.stages[stage].sign_of_life == SignOfLife::Servers
        && !world.stages[stage].still_answers
        && Some(moment) > ready_at
}

fn nothing_is_detached_after_a_crash(world: &World, trace: &Trace) -> PropertyResult {
    if trace.find(Step::Detach).is_none() {
        return Ok(());
    }
    let last_wait = trace.find(Step::Wait(world.stages.len() - 1));
    let passed = last_wait.and_then(|wait| wait.ends);
    for &(moment, stage, _) in &trace.mishaps {
        require!(
            Some(moment) > passed || !loses_servers(world, trace, stage, moment),
            "stage {stage} had lost its servers at {moment:?}"
        );
    }
    Ok(())
}

fn a_crash_while_the_services_are_needed_is_never_missed(
    world: &World,
    trace: &Trace,
) -> PropertyResult {
    let (Some(until), None) = (needed_until(trace), world.signal) else {
        return Ok(());
    };
    let is_crash = |&(moment, stage, kind): &(Time, usize, MishapKind)| {
        let has_lost_servers = loses_servers(world, trace, stage, moment);
        moment <= until
            && (kind == MishapKind::Exit(3) || kind == MishapKind::Exit(0) && has_lost_servers)
    };
    let own = trace.mishaps.iter().filter(|mishap| is_crash(mishap));
    let adopted = trace
        .adopted
        .iter()
        .flatten()
        .filter(|&&moment| moment <= until);
    let (happened, told) = (own.count() + adopted.count(), trace.crashes().count());
    require!(told >= happened, "{told} of {happened} were told of");
    require!(
        happened == 0 || world.plan.on_crash == OnCrash::Warn || trace.status == Some(1),
        "the status is {:?}",
        trace.status
    );
    Ok(())
}

fn a_launcher_has_not_crashed(world: &World, trace: &Trace) -> PropertyResult {
    let is_harmless = |&(_, stage, kind): &(Time, usize, MishapKind)| match kind {
        MishapKind::FatalLine => true,
        MishapKind::Exit(0) => is_launcher(world, stage),
        MishapKind::Exit(_) => false,
    };
    let is_all_well =
        trace.mishaps.iter().all(is_harmless) && trace.adopted.iter().all(Option::is_none);
    require!(
        !is_all_well || trace.crashes().count() == 0,
        "a crash was told of"
    );
    Ok(())
}

fn a_crash_that_fails_the_run_stops_the_command_at_once(
    _: &World,
    trace: &Trace,
) -> PropertyResult {
    let ends = trace
        .find(Step::RunCommand)
        .and_then(|command| command.ends);
    for (moment, _) in trace.crashes().filter(|&(_, fails_run)| fails_run) {
        require!(ends <= Some(moment + ms(20)), "it ran on after {moment:?}");
    }
    Ok(())
}

fn under_warn_only_another_programs_answers_fail_the_run(
    world: &World,
    trace: &Trace,
) -> PropertyResult {
    let has_impostor = trace
        .mishaps
        .iter()
        .any(|&(_, stage, kind)| kind == MishapKind::Exit(3) && world.stages[stage].still_answers);
    let has_failed = trace.crashes().any(|(_, fails_run)| fails_run);
    require!(
        world.plan.on_crash == OnCrash::Fail || has_impostor || !has_failed,
        "the run failed"
    );
    Ok(())
}
