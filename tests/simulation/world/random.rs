//! Makes a world from a seed.

use std::time::Duration;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use smartdelay::engine::Time;
use smartdelay::model::{Limits, Mode, Need, Policy, Source};
use smartdelay::schedule::{AdaptiveSpec, Bounds, Curve, FibonacciStart, ScheduleSpec, Style};

use super::{Check, HORIZON, State, World, ms};

pub struct Dice(pub Xoshiro256PlusPlus);

impl Dice {
    pub fn one_in(&mut self, count: u32) -> bool {
        self.0.random_ratio(1, count)
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.0.random_range(0..choices.len())]
    }

    /// In steps of 10 ms, so that things often happen at the very same moment.
    pub fn up_to(&mut self, most: Duration) -> Duration {
        ms(10 * self.0.random_range(1..=most.as_millis() as u64 / 10))
    }

    pub fn rarely(&mut self, one_in: u32, most: Duration) -> Option<Duration> {
        self.one_in(one_in).then(|| self.up_to(most))
    }

    fn moments(&mut self, most: usize) -> Vec<Time> {
        let span = self.pick(&[ms(500), ms(2_000), HORIZON]);
        let count = self.0.random_range(0..=most);
        let mut moments: Vec<Time> = (0..count).map(|_| self.up_to(span)).collect();
        moments.sort();
        moments.dedup();
        moments
    }

    fn check(&mut self, source: Source) -> Check {
        let mut states = vec![State::Up, State::Down, State::Down];
        for (one_in, state) in [(3, State::Hanging), (4, State::Broken), (8, State::Fatal)] {
            if self.one_in(one_in) && (state != State::Fatal || source != Source::Server) {
                states.push(state);
            }
        }
        if source == Source::Server {
            states.extend([State::Refusing, State::Refusing]);
        }
        if source != Source::Files {
            states.extend(self.rarely(3, ms(2_000)).map(State::Busy));
        }
        let moments = [Time::ZERO].into_iter().chain(self.moments(6));
        let mut timeline: Vec<_> = moments.map(|from| (from, self.pick(&states))).collect();
        if source == Source::Files
            && let Some(fatal) = timeline
                .iter()
                .position(|&(_, state)| state == State::Fatal)
        {
            timeline.truncate(fatal + 1);
        } else if self.one_in(2) {
            let last = timeline.len() - 1;
            timeline[last].1 = State::Up;
        }
        Check {
            source,
            inverted: self.one_in(8),
            fail_if: None,
            timeline,
            takes: self.pick(&[0, 0, 1, 1, 10, 30, 120, 700].map(ms)),
        }
    }

    pub fn schedule(&mut self, is_worker: bool, timeout: Option<Duration>) -> ScheduleSpec {
        let adaptive = Curve::Adaptive(AdaptiveSpec {
            style: self.pick(&[Style::Binary, Style::Step, Style::Hybrid]),
            step: ms(100),
            target: None,
        });
        let exponential = Curve::Exponential { factor: 2.0 };
        let fibonacci = Curve::Fibonacci(FibonacciStart::At(0));
        let longest = if timeout.is_some() { 3_600_000 } else { 1_000 };
        let delay = self.pick(&[20, 100, 100, 400, 3_000, longest].map(ms));
        let max = delay * self.pick(&[1, 10, 50]);
        ScheduleSpec {
            curve: self.pick(&[
                if is_worker { Curve::Rate } else { fibonacci },
                fibonacci,
                adaptive,
                exponential,
                Curve::Linear,
                Curve::Fixed,
            ]),
            delay,
            bounds: Bounds {
                min: delay / 8,
                max,
            },
            learned_max: max,
            jitter: self.pick(&[0.0, 0.2]),
            seed: self.0.random(),
            is_worker,
            backpressure_limit: (!is_worker && self.one_in(4))
                .then(|| timeout.map_or(Duration::MAX, |timeout| timeout / 4)),
        }
    }

    fn world(&mut self, mode: Mode, checks: Vec<Check>) -> World {
        let attempts = self.one_in(3).then(|| self.pick(&[1, 2, 3, 10]));
        let has_timeout = attempts.is_none() || self.one_in(2);
        let timeout = has_timeout.then(|| self.up_to(HORIZON * 2));
        // Without a deadline, or in a worker, only -T ends a try that hangs.
        let needs_limit = timeout.is_none() || mode == Mode::Worker;
        let waits = mode != Mode::Worker;
        World {
            policy: Policy {
                mode,
                limits: Limits {
                    timeout,
                    attempts,
                    retry_for: None,
                    outage: None,
                    progress_is_free: false,
                    drain: None,
                    idle: self.rarely(3, ms(3_000)).filter(|_| !waits),
                },
                need: if waits && self.one_in(2) {
                    Need::Any
                } else {
                    Need::All
                },
                stable: self.rarely(3, ms(1_500)).filter(|_| waits),
                watch: !self.one_in(4),
                hook: self.one_in(4),
            },
            schedule: self.schedule(!waits, timeout),
            checks,
            attempt_timeout: (needs_limit || self.one_in(2))
                .then(|| self.pick(&[100, 1_000, 5_000].map(ms))),
            stopping: self.pick(&[0, 10, 1_000].map(ms)),
            hook_takes: self.pick(&[0, 10, 300, 20_000].map(ms)),
            has_events: !self.one_in(4),
            wakes: if self.one_in(4) {
                self.moments(10)
            } else {
                Vec::new()
            },
            death: self.one_in(6).then(|| self.up_to(ms(3_000)) - ms(10)),
            signal: self.rarely(8, ms(3_000)),
            drains: Vec::new(),
            in_line_until: None,
            has_services: false,
        }
    }
}

/// A retry or a wait, with up to five checks.
pub fn wait(seed: u64) -> World {
    let mut dice = Dice(Xoshiro256PlusPlus::seed_from_u64(seed));
    let count = dice.pick(&[0, 1, 1, 2, 2, 3]);
    let mut sources: Vec<_> = (0..count)
        .map(|_| dice.pick(&[Source::Files, Source::Server]))
        .collect();
    if sources.is_empty() || dice.one_in(3) {
        sources.push(Source::Command);
    }
    let checks = sources
        .into_iter()
        .map(|source| dice.check(source))
        .collect();
    let mut world = dice.world(Mode::Wait, checks);
    // With --start, each group may have a command.
    if world.policy.need == Need::All && dice.one_in(8) {
        world.checks.push(dice.check(Source::Command));
    }
    world
}

/// A retry or a wait with `--retry-for`, which is often its only limit.
pub fn retrying_for(seed: u64) -> World {
    let mut world = wait(seed);
    let mut dice = Dice(Xoshiro256PlusPlus::seed_from_u64(!seed));
    let limits = &mut world.policy.limits;
    limits.retry_for = Some(dice.up_to(ms(5_000)));
    if dice.one_in(2) {
        (limits.timeout, limits.attempts) = (None, None);
        world.attempt_timeout.get_or_insert(ms(1_000));
    }
    world
}

/// A wait for the servers of services.
pub fn starting(seed: u64) -> World {
    World {
        has_services: true,
        ..wait(seed)
    }
}

/// A wait with up to two groups of `--fail-if`, and perhaps one that judges a server's replies.
pub fn wait_with_fail_if(seed: u64) -> World {
    let mut world = if seed.is_multiple_of(5) {
        retrying_for(seed)
    } else {
        wait(seed)
    };
    let mut dice = Dice(Xoshiro256PlusPlus::seed_from_u64(!seed));
    for check in world
        .checks
        .iter_mut()
        .filter(|check| check.source == Source::Server)
    {
        let era = dice.0.random_range(0..check.timeline.len());
        if dice.one_in(6) {
            check.timeline[era].1 = State::Fatal;
        }
    }
    for group in 0..dice.pick(&[1, 1, 2]) {
        let mut sources = vec![dice.pick(&[
            Source::Files,
            Source::Files,
            Source::Server,
            Source::Command,
        ])];
        if dice.one_in(3) {
            sources.push(dice.pick(&[Source::Files, Source::Server]));
        }
        for source in sources {
            let check = dice.check(source);
            world.checks.push(Check {
                fail_if: Some(group),
                ..check
            });
        }
    }
    world
        .checks
        .sort_by_key(|check| check.source == Source::Command);
    world
}

/// A worker, whose command finds work while it is [`State::Up`] and is idle while it is down.
pub fn worker(seed: u64) -> World {
    let mut dice = Dice(Xoshiro256PlusPlus::seed_from_u64(seed));
    let mut command = dice.check(Source::Command);
    command.inverted = false;
    // Work that took no time would never let the clock move.
    command.takes = command.takes.max(ms(10));
    dice.world(Mode::Worker, vec![command])
}

/// A worker with `--drain`, which gets TERM once or twice.
pub fn draining_worker(seed: u64) -> World {
    let mut world = worker(seed);
    let mut dice = Dice(Xoshiro256PlusPlus::seed_from_u64(!seed));
    world.policy.limits.drain = Some(dice.pick(&[0, 10, 100, 500, 60_000].map(ms)));
    let first = dice.up_to(ms(2_000)) - ms(10);
    world.drains.push(first);
    world
        .drains
        .extend(dice.rarely(3, ms(500)).map(|later| first + later));
    world
}

/// A retry or a wait under `--share`, with or without `--retry-for`.
pub fn sharing(seed: u64) -> World {
    let mut dice = Dice(Xoshiro256PlusPlus::seed_from_u64(seed.reverse_bits()));
    World {
        in_line_until: Some(dice.up_to(HORIZON) - ms(10)),
        ..dice.pick(&[wait, retrying_for])(seed)
    }
}
