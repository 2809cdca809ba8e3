//! The real lifecycle in random worlds: services that crash or print a fatal line, news that comes
//! late, old servers, steps that hang or are slow, and a signal at any moment. Every run must end.

mod crashes;
mod driver;
pub mod world;

use smartdelay::engine::Time;
use smartdelay::engine::lifecycle::{Notice, RunKind, StagePlan, Step, StepResult};

use self::driver::{TERM, Trace, TracedStep};
use self::world::{MishapKind, OldServers, World};
use crate::PropertyResult;
use crate::world::ms;

test_each! {
    services::world::make,
    the_command_runs_only_if_every_stage_passed,
    the_command_runs_only_if_no_service_failed_before_the_checks_passed,
    the_command_runs_if_nothing_went_wrong,
    nothing_is_started_beside_an_old_server_unless_it_may_be_reused,
    nothing_is_started_after_a_signal_or_the_deadline,
    what_was_started_is_torn_down_and_stopped_once_in_reverse_order,
    the_wait_ends_soon_after_a_signal_or_the_deadline,
    a_teardown_is_not_hit_by_the_echo_of_a_signal,
    the_status_is_0_only_if_the_command_gave_that,
    a_holder_stays_until_it_is_told_to_stop,
    a_run_that_joins_another_starts_nothing,
    what_was_adopted_is_stopped_once_and_newest_first,
}

impl crate::Simulated for World {
    type Trace = Trace;

    fn simulate(&self) -> Trace {
        driver::simulate(self)
    }

    fn has_ended(trace: &Trace) -> bool {
        trace.status.is_some()
    }

    fn show(trace: &Trace) -> String {
        format!("{trace:#?}")
    }
}

impl Trace {
    fn find(&self, step: Step) -> Option<&TracedStep> {
        self.steps.iter().find(|traced| traced.step == step)
    }

    /// The step that is the purpose of the wait.
    fn command_or_detach(&self) -> Option<&TracedStep> {
        self.find(Step::RunCommand).or(self.find(Step::Detach))
    }

    fn crashes(&self) -> impl Iterator<Item = (Time, bool)> {
        self.notices
            .iter()
            .filter_map(|(moment, notice)| match notice {
                Notice::Crashed { fails_run, .. } => Some((*moment, *fails_run)),
                _ => None,
            })
    }

    fn started(&self) -> impl DoubleEndedIterator<Item = (usize, Time)> {
        self.steps.iter().filter_map(|traced| match traced.step {
            Step::Start(stage) => Some((stage, traced.began)),
            _ => None,
        })
    }

    fn wait_ended(&self) -> Time {
        let ends = self
            .notices
            .iter()
            .filter(|(_, notice)| *notice == Notice::WaitEnded);
        let [(moment, _)] = ends.collect::<Vec<_>>()[..] else {
            panic!("the wait did not end exactly once: {self:#?}");
        };
        *moment
    }
}

fn the_command_runs_only_if_every_stage_passed(world: &World, trace: &Trace) -> PropertyResult {
    let Some(command) = trace.command_or_detach() else {
        return Ok(());
    };
    for stage in 0..world.stages.len() {
        let has_passed = trace.find(Step::Wait(stage)).is_some_and(|wait| {
            matches!(wait.result, StepResult::Done) && wait.ends <= Some(command.began)
        });
        require!(has_passed, "stage {stage} had not passed");
    }
    require!(
        world.signal.is_none_or(|signal| signal > command.began),
        "a signal had come"
    );
    Ok(())
}

fn the_command_runs_only_if_no_service_failed_before_the_checks_passed(
    world: &World,
    trace: &Trace,
) -> PropertyResult {
    if trace.command_or_detach().is_none() || world.stages.is_empty() {
        return Ok(());
    }
    let last_wait = trace.find(Step::Wait(world.stages.len() - 1));
    let passed = last_wait.and_then(|wait| wait.ends);
    for &(moment, _, kind) in &trace.mishaps {
        require!(
            kind == MishapKind::Exit(0) || Some(moment) > passed,
            "{kind:?} came first, at {moment:?}"
        );
    }
    Ok(())
}

fn the_command_runs_if_nothing_went_wrong(world: &World, trace: &Trace) -> PropertyResult {
    let is_sound = |(stage, plan): (&world::Stage, &StagePlan)| {
        stage.can_start
            && stage.checks_pass
            && (stage.old_servers == OldServers::None || plan.may_reuse)
    };
    let is_harmless = |&(moment, stage, kind): &(Time, usize, MishapKind)| {
        let may_end = world.plan.kind != RunKind::Detached || crashes::is_launcher(world, stage);
        kind == MishapKind::Exit(0) && may_end || moment > trace.wait_ended()
    };
    let went_well = world.stages.iter().zip(&world.plan.stages).all(is_sound)
        && trace.mishaps.iter().all(is_harmless)
        && world.plan.timeout.is_none()
        && world.signal.is_none()
        && world
            .stop_wanted
            .is_none_or(|moment| moment > trace.wait_ended());
    let has_one = matches!(world.plan.kind, RunKind::WithCommand | RunKind::Detached);
    require!(
        !went_well || trace.command_or_detach().is_some() == has_one,
        "it did not run, or ran as a child with no service"
    );
    Ok(())
}

fn nothing_is_started_beside_an_old_server_unless_it_may_be_reused(
    world: &World,
    trace: &Trace,
) -> PropertyResult {
    for (stage, _) in trace.started() {
        let may_start = match world.stages[stage].old_servers {
            OldServers::None => true,
            OldServers::Some => world.plan.stages[stage].may_reuse,
            OldServers::All => false,
        };
        require!(may_start, "stage {stage} was started");
    }
    Ok(())
}

fn nothing_is_started_after_a_signal_or_the_deadline(
    world: &World,
    trace: &Trace,
) -> PropertyResult {
    for (stage, began) in trace.started() {
        let guard_ended = trace.find(Step::Guard(stage)).and_then(|guard| guard.ends);
        require!(
            world.signal.is_none_or(|signal| signal > began)
                && world
                    .plan
                    .timeout
                    .is_none_or(|deadline| Some(deadline) > guard_ended),
            "stage {stage} was started at {began:?}"
        );
    }
    Ok(())
}

fn what_was_started_is_torn_down_and_stopped_once_in_reverse_order(
    world: &World,
    trace: &Trace,
) -> PropertyResult {
    // Each teardown with its index, and then the stop with none.
    let expected = trace.started().rev().flat_map(|(stage, _)| {
        let teardowns = (0..world.plan.stages[stage].teardowns).map(Some);
        teardowns.chain([None]).map(move |index| (stage, index))
    });
    let done = trace.steps.iter().filter_map(|traced| match traced.step {
        Step::TearDown { stage, index, .. } => Some((stage, Some(index))),
        Step::Stop(stage) => Some((stage, None)),
        _ => None,
    });
    let (expected, done): (Vec<_>, Vec<_>) = (expected.collect(), done.collect());
    require!(done == expected, "{done:?} in place of {expected:?}");
    let last = trace.steps.last().map(|traced| traced.step);
    require!(
        done.is_empty() || last == Some(Step::FlushOutput),
        "the last output was not passed on"
    );
    Ok(())
}

fn the_wait_ends_soon_after_a_signal_or_the_deadline(
    world: &World,
    trace: &Trace,
) -> PropertyResult {
    // Each stage's files and output get a moment even at the deadline.
    let grace = ms(320) * (world.stages.len() as u32 + 3);
    let limits = [
        world.signal.map(|signal| signal + ms(20)),
        world.plan.timeout.map(|deadline| deadline + grace),
    ];
    let ended = trace.wait_ended();
    require!(
        limits.into_iter().flatten().all(|limit| ended <= limit),
        "it went on until {ended:?}"
    );
    Ok(())
}

fn a_teardown_is_not_hit_by_the_echo_of_a_signal(world: &World, trace: &Trace) -> PropertyResult {
    for TracedStep { step, began, .. } in &trace.steps {
        let is_too_soon = |signal: Time| (signal..signal + ms(50)).contains(began);
        require!(
            !matches!(step, Step::TearDown { .. }) || !world.signal.is_some_and(is_too_soon),
            "{step:?} began at {began:?}"
        );
    }
    Ok(())
}

fn the_status_is_0_only_if_the_command_gave_that(world: &World, trace: &Trace) -> PropertyResult {
    let last_step = trace.steps.last().and_then(|traced| traced.ends);
    let is_right = match (trace.status, trace.find(Step::RunCommand)) {
        (status, _)
            if world
                .signal
                .is_some_and(|signal| signal <= last_step.unwrap_or_default()) =>
        {
            status == Some(TERM.status())
        }
        (status, _) if trace.crashes().any(|(_, fails_run)| fails_run) => status == Some(1),
        (status, Some(_)) => status == Some(world.command_status),
        (status, None) => status != Some(0) || world.plan.kind != RunKind::WithCommand,
    };
    require!(is_right, "the status is {:?}", trace.status);
    Ok(())
}

fn a_holder_stays_until_it_is_told_to_stop(world: &World, trace: &Trace) -> PropertyResult {
    let Some(hold) = trace.find(Step::Hold) else {
        require!(
            trace.find(Step::Detach).is_none(),
            "it detached, and held nothing"
        );
        return Ok(());
    };
    let told = [world.signal, world.stop_wanted]
        .into_iter()
        .flatten()
        .min();
    let expected = told.map(|told| told.max(hold.began) + ms(20));
    require!(hold.ends == expected, "it held until {:?}", hold.ends);
    Ok(())
}

fn a_run_that_joins_another_starts_nothing(world: &World, trace: &Trace) -> PropertyResult {
    require!(
        world.plan.kind != RunKind::Joined || trace.started().next().is_none(),
        "it did"
    );
    Ok(())
}

fn what_was_adopted_is_stopped_once_and_newest_first(_: &World, trace: &Trace) -> PropertyResult {
    let stopped = trace.steps.iter().filter_map(|traced| match traced.step {
        Step::StopAdopted(service) => Some(service),
        _ => None,
    });
    let stopped: Vec<_> = stopped.collect();
    require!(
        stopped.iter().copied().eq((0..trace.adopted.len()).rev()),
        "it stopped {stopped:?}"
    );
    Ok(())
}
