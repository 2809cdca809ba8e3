//! Random stages, and what becomes of their services and steps.

use std::time::Duration;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use smartdelay::engine::Time;
use smartdelay::engine::lifecycle::{RunPlan, StagePlan};

use crate::world::ms;

#[derive(Debug)]
pub struct World {
    /// For how long each step takes.
    pub seed: u64,
    pub plan: RunPlan,
    pub stages: Vec<Stage>,
    pub command_status: u8,
    pub signal: Option<Time>,
}

#[derive(Debug)]
pub struct Stage {
    pub old_servers: OldServers,
    pub can_start: bool,
    pub checks_pass: bool,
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
    Exit(u8),
    FatalLine,
}

pub type Dice = Xoshiro256PlusPlus;

pub fn make(seed: u64) -> World {
    let dice = &mut Dice::seed_from_u64(seed);
    let plans: Vec<_> = (0..dice.random_range(0..=4))
        .map(|_| stage_plan(dice))
        .collect();
    World {
        seed,
        stages: plans.iter().map(|plan| stage(plan, dice)).collect(),
        plan: RunPlan {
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

fn stage_plan(dice: &mut Dice) -> StagePlan {
    if dice.random_bool(0.15) {
        return StagePlan::default();
    }
    StagePlan {
        services: vec!["service".into(); dice.random_range(1..=3)],
        teardowns: dice.random_range(0..=2),
        may_reuse: dice.random_bool(0.4),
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
        mishaps: (plan.services.iter())
            .map(|_| dice.random_bool(0.25).then(|| mishap(dice)))
            .collect(),
    }
}
