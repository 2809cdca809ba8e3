//! Random stages, and what becomes of their services and steps.

use std::time::Duration;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use smartdelay::engine::Time;
use smartdelay::engine::lifecycle::{RunKind, RunPlan, SignOfLife, StagePlan};
use smartdelay::model::OnCrash;

use crate::world::ms;

#[derive(Debug)]
pub struct World {
    /// For how long each step takes.
    pub seed: u64,
    pub plan: RunPlan,
    pub stages: Vec<Stage>,
    pub command_status: u32,
    pub signal: Option<Time>,
    /// When a holder is asked to stop.
    pub stop_wanted: Option<Time>,
    /// What COMMAND detaches under `--supervise`, in order.
    pub detached: Vec<Detached>,
}

#[derive(Clone, Copy, Debug)]
pub struct Detached {
    /// From the start of COMMAND.
    pub after: Duration,
    /// From then on.
    pub crashes_after: Option<Duration>,
}

#[derive(Debug)]
pub struct Stage {
    pub old_servers: OldServers,
    pub can_start: bool,
    pub checks_pass: bool,
    /// Whether its servers answer when they are tried after a mishap.
    pub still_answers: bool,
    /// For each service.
    pub mishaps: Vec<Option<Mishap>>,
}

/// Which of a stage's servers answer before its services are started.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OldServers {
    None,
    Some,
    All,
}

#[derive(Clone, Copy, Debug)]
pub struct Mishap {
    pub kind: MishapKind,
    /// From the service's start.
    pub after: Duration,
    /// How long it takes the news to come, unless the driver catches up.
    pub lag: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MishapKind {
    /// All of its processes end.
    Exit(u32),
    FatalLine,
}

pub type Dice = Xoshiro256PlusPlus;

pub fn make(seed: u64) -> World {
    let dice = &mut Dice::seed_from_u64(seed);
    let kind = match dice.random_range(0..8) {
        0 => RunKind::Joined,
        1 | 2 => RunKind::Detached,
        _ => RunKind::WithCommand,
    };
    let is_supervised = kind == RunKind::WithCommand && dice.random_bool(0.3);
    let count = if is_supervised {
        0
    } else {
        dice.random_range(1..=4)
    };
    let plans: Vec<_> = (0..count).map(|_| stage_plan(dice)).collect();
    let has_services = is_supervised || plans.iter().any(|plan| !plan.services.is_empty());
    let kind = if has_services { kind } else { RunKind::Plain };
    let mut detached: Vec<_> = (0..if is_supervised {
        dice.random_range(0..5)
    } else {
        0
    })
        .map(|_| Detached {
            after: ms(dice.random_range(0..1_500)),
            crashes_after: dice
                .random_bool(0.3)
                .then(|| ms(dice.random_range(0..1_500))),
        })
        .collect();
    detached.sort_by_key(|detached| detached.after);
    World {
        seed,
        detached,
        stop_wanted: (kind == RunKind::Detached).then(|| ms(dice.random_range(0..12_000))),
        stages: plans.iter().map(|plan| stage(plan, dice)).collect(),
        plan: RunPlan {
            kind,
            on_crash: [OnCrash::Fail, OnCrash::Warn][dice.random_range(0..2)],
            stages: plans,
            timeout: dice
                .random_bool(0.5)
                .then(|| ms(dice.random_range(0..6_000))),
        },
        command_status: [0, 0, 7][dice.random_range(0..3)],
        signal: dice
            .random_bool(0.3)
            .then(|| ms(dice.random_range(0..6_000))),
    }
}

/// A `--detach` whose services, if anything befalls them, exit 0. That is rare in [`make`].
pub fn detaching_among_exits(seed: u64) -> World {
    let mut world = make(seed);
    let stages = &world.plan.stages;
    if stages.iter().any(|plan| !plan.services.is_empty()) {
        world.plan.kind = RunKind::Detached;
        world.stop_wanted = Some(ms(12_000));
    }
    let mishaps = world.stages.iter_mut().flat_map(|stage| &mut stage.mishaps);
    for mishap in mishaps.flatten() {
        mishap.kind = MishapKind::Exit(0);
    }
    world
}

fn stage_plan(dice: &mut Dice) -> StagePlan {
    if dice.random_bool(0.15) {
        return StagePlan::default();
    }
    StagePlan {
        services: vec!["service".into(); dice.random_range(1..=3)],
        teardowns: dice.random_range(0..=2),
        may_reuse: dice.random_bool(0.4),
        sign_of_life: [SignOfLife::Servers, SignOfLife::OwnOutput, SignOfLife::None]
            [dice.random_range(0..3)],
    }
}

fn stage(plan: &StagePlan, dice: &mut Dice) -> Stage {
    let mishap = |dice: &mut Dice| Mishap {
        kind: match dice.random_range(0..3) {
            0 => MishapKind::Exit(0),
            1 => MishapKind::Exit(3),
            _ => MishapKind::FatalLine,
        },
        after: ms(dice.random_range(0..4_000)),
        lag: ms([0, 1, 2_000][dice.random_range(0..3)]),
    };
    Stage {
        old_servers: match dice.random_range(0..12) {
            0 => OldServers::Some,
            1 => OldServers::All,
            _ => OldServers::None,
        },
        can_start: dice.random_bool(0.97),
        checks_pass: dice.random_bool(0.93),
        still_answers: dice.random_bool(0.4),
        mishaps: (plan.services.iter())
            .map(|_| dice.random_bool(0.25).then(|| mishap(dice)))
            .collect(),
    }
}
