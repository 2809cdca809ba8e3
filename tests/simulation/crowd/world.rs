//! A crowd of runs, the server that they are after, and what goes wrong.

use std::time::Duration;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use smartdelay::engine::Time;
use smartdelay::model::{Limits, Mode, Need, Policy, Source};
use smartdelay::schedule::{Bounds, Curve, FibonacciStart, ScheduleSpec};

use crate::world::{Dice, ms};

#[derive(Clone, Debug)]
pub struct World {
    /// They start in this order.
    pub runs: Vec<Run>,
    /// How many are under way at once, as with `xargs -P`.
    pub lanes: usize,
    /// From one start to the next, at the least.
    pub starting: Duration,
    pub server: Server,
    /// How long an answer takes.
    pub takes: Duration,
    pub shares: bool,
    /// From the order for a visit until it is made.
    pub visit_takes: Duration,
    pub upset: Option<(Time, Upset)>,
    pub seed: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct Run {
    pub policy: Policy,
    pub schedule: ScheduleSpec,
    pub source: Source,
    /// It fails whatever the server's state, in this way.
    pub fault: Option<Fault>,
    /// Strikes when it would take its step of this number.
    pub mishap: Option<(u32, Mishap)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Retried,
    StoppedByRule,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mishap {
    /// It is killed, or hangs for good. To the others that is the same.
    Death,
    Suspension(Duration),
    Signal,
}

/// What befalls the board.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Upset {
    Deleted,
    ClockForward(Duration),
    ClockBack(Duration),
    /// From now on no call arrives.
    Deaf,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Server {
    Healthy,
    Down {
        until: Time,
        retry_after: Option<Duration>,
    },
    /// It gains a token in each `interval`, and holds this many at most.
    Bucket {
        interval: Duration,
        size: u32,
    },
    /// It allows this many in each whole second.
    Window(u32),
    /// It fails this share of all tries, whatever their pace.
    Flaky(f64),
    /// One thread needs this long for a write, and makes no progress while it answers.
    Writing(Duration),
}

impl Run {
    /// With the defaults of a retry.
    pub fn retry(seed: u64) -> Self {
        let delay = ms(100);
        let bounds = Bounds {
            min: delay / 8,
            max: delay * 50,
        };
        Self {
            policy: Policy {
                mode: Mode::Retry,
                limits: Limits {
                    timeout: None,
                    attempts: Some(10),
                    retry_for: None,
                    outage: None,
                    progress_is_free: true,
                    drain: None,
                    idle: None,
                },
                need: Need::All,
                stable: None,
                watch: true,
                hook: false,
            },
            schedule: ScheduleSpec {
                curve: Curve::Fibonacci(FibonacciStart::At(0)),
                delay,
                bounds,
                learned_max: bounds.max,
                jitter: 0.2,
                seed,
                is_worker: false,
                backpressure_limit: None,
            },
            source: Source::Command,
            fault: None,
            mishap: None,
        }
    }

    /// With the defaults of a wait for a server.
    pub fn wait(seed: u64) -> Self {
        let mut run = Self::retry(seed);
        run.policy.mode = Mode::Wait;
        run.policy.limits.attempts = None;
        run.policy.limits.timeout = Some(ms(60_000));
        run.schedule.bounds.max = ms(1_000);
        run.source = Source::Server;
        run
    }

    pub fn has_time_limit(&self) -> bool {
        self.policy.limits.timeout.is_some() || self.policy.limits.retry_for.is_some()
    }
}

impl World {
    pub fn new(runs: Vec<Run>, lanes: usize, server: Server, seed: u64) -> Self {
        Self {
            runs,
            lanes,
            starting: ms(4),
            server,
            takes: ms(15),
            shares: true,
            visit_takes: Duration::from_micros(200),
            upset: None,
            seed,
        }
    }

    /// Nothing befalls the board or any run.
    pub fn is_calm(&self) -> bool {
        self.upset.is_none() && self.runs.iter().all(|run| run.mishap.is_none())
    }
}

pub fn random(seed: u64) -> World {
    let dice = &mut Dice(Xoshiro256PlusPlus::seed_from_u64(seed));
    let down = Server::Down {
        until: dice.up_to(ms(20_000)),
        retry_after: dice.rarely(3, ms(3_000)),
    };
    let bucket = Server::Bucket {
        interval: dice.up_to(ms(1_000)),
        size: dice.pick(&[1, 5]),
    };
    let others = [Server::Healthy, Server::Window(2), Server::Flaky(0.3)];
    let other = dice.pick(&others);
    let (has_mishaps, has_faults, are_alike) = (dice.one_in(2), dice.one_in(3), dice.one_in(2));
    let model = options(dice);
    let one_run = |_| {
        let mut run = if are_alike { model } else { options(dice) };
        run.schedule.seed = dice.0.random();
        let has_limit = run.has_time_limit() || run.policy.limits.attempts.is_some();
        if has_faults && has_limit && run.source == Source::Command && dice.one_in(3) {
            run.fault = Some(dice.pick(&[Fault::Retried, Fault::StoppedByRule]));
        }
        if has_mishaps && dice.one_in(2) {
            let suspension = Mishap::Suspension(dice.up_to(ms(10_000)));
            let mishap = dice.pick(&[Mishap::Death, Mishap::Death, suspension, Mishap::Signal]);
            run.mishap = Some((dice.0.random_range(1..16), mishap));
        }
        run
    };
    let runs: Vec<Run> = (0..1 + seed % 12).map(one_run).collect();
    let jump = dice.pick(&[30, 2_000, 100_000, 3_600_000].map(ms));
    let upsets = [
        Upset::Deleted,
        Upset::ClockForward(jump),
        Upset::ClockBack(jump),
        Upset::Deaf,
    ];
    World {
        lanes: dice.pick(&[3, runs.len(), runs.len()]),
        runs,
        starting: dice.pick(&[0, 10, 300].map(ms)),
        server: dice.pick(&[down, down, bucket, other]),
        takes: dice.pick(&[1, 10, 120, 700].map(ms)),
        shares: true,
        visit_takes: dice.pick(&[0, 0, 1, 5].map(ms)),
        upset: dice.rarely(4, ms(5_000)).map(|at| (at, dice.pick(&upsets))),
        seed,
    }
}

fn options(dice: &mut Dice) -> Run {
    let mut run = dice.pick(&[Run::retry(0), Run::wait(0)]);
    let limits = &mut run.policy.limits;
    limits.attempts = dice.pick(&[None, None, Some(1), Some(3), Some(10)]);
    limits.timeout = dice.rarely(4, ms(20_000));
    limits.retry_for = dice.rarely(5, ms(20_000));
    if dice.one_in(2) {
        run.schedule = dice.schedule(false, None);
    }
    run
}
