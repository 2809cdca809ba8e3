//! Feedback in, delay out. Nothing here reads a clock or does I/O, so a seed repeats a run exactly.

mod adaptive;
mod backpressure;
mod fibonacci;
mod jitter;
mod learned;
mod rate;

use std::time::Duration;

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

use adaptive::Adaptive;
pub use adaptive::{AdaptiveSpec, Style, WorkTarget};
use backpressure::Backpressure;
pub use fibonacci::FibonacciStart;
use learned::Learned;
pub use learned::Readiness;
use rate::Rate;

/// No delay is shorter, so no schedule spins.
pub const SHORTEST_DELAY: Duration = Duration::from_millis(1);
/// Bounds the cost of a preview. With the default cap, every curve is flat long before.
const FARTHEST_PREVIEW: u32 = 64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Curve {
    Fibonacci(FibonacciStart),
    Adaptive(AdaptiveSpec),
    /// `--adapt rate`
    Rate,
    Exponential {
        factor: f64,
    },
    Linear,
    Fixed,
    /// These delays in turn, and then the last one again. There is at least one.
    List(&'static [Duration]),
}

impl Curve {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Fibonacci(_) => "fibonacci",
            Self::Adaptive(_) | Self::Rate => "adaptive",
            Self::Exponential { .. } => "exponential",
            Self::Linear => "linear",
            Self::Fixed => "fixed",
            Self::List(_) => "list",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bounds {
    pub min: Duration,
    pub max: Duration,
}

impl Bounds {
    fn clamp(self, delay: Duration) -> Duration {
        delay.min(self.max).max(self.min)
    }
}

/// All that decides a schedule's delays.
#[derive(Clone, Copy, Debug)]
pub struct ScheduleSpec {
    pub curve: Curve,
    pub delay: Duration,
    pub bounds: Bounds,
    /// Stands in for `bounds.max` once delays are learned: the default cap would forbid the long first one.
    pub learned_max: Duration,
    pub jitter: f64,
    pub seed: u64,
    /// In a worker the first round already moves an adaptive delay, and a round with work restarts
    /// the other curves.
    pub is_worker: bool,
    /// Under `--backpressure`: the longest delay that slow attempts may ask for, whatever `bounds` says.
    pub backpressure_limit: Option<Duration>,
}

/// What the round before a delay came to.
#[derive(Clone, Copy, Debug, Default)]
pub struct Feedback {
    pub work: u64,
    /// A worker's error, which lengthens the delay whatever work went before it.
    pub error: bool,
    /// Since the run began.
    pub elapsed: Duration,
    /// How long its answers took to come.
    pub took: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Delay {
    /// Before jitter, and so the longest that could have been drawn.
    pub planned: Duration,
    /// The shortest that could have been drawn.
    pub least: Duration,
    pub drawn: Duration,
}

#[derive(Clone)]
pub struct Schedule {
    spec: ScheduleSpec,
    rng: Xoshiro256PlusPlus,
    /// Delays given since the curve last started.
    given: u64,
    shift: u32,
    adaptive: Adaptive,
    rate: Rate,
    learned: Option<Learned>,
    backpressure: Option<Backpressure>,
}

impl Schedule {
    /// `past` holds when earlier runs became ready, oldest first. With enough of them, they set the delays.
    pub fn new(spec: ScheduleSpec, past: &[Readiness]) -> Self {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(spec.seed);
        let shift = match spec.curve {
            Curve::Fibonacci(start) => start.shift(&mut rng),
            _ => 0,
        };

        Self {
            spec,
            rng,
            given: 0,
            shift,
            adaptive: Adaptive::new(spec.delay),
            rate: Rate::new(spec.delay),
            learned: Learned::fit(past, spec.delay),
            backpressure: spec.backpressure_limit.map(Backpressure::new),
        }
    }

    pub fn next(&mut self, round: Feedback) -> Delay {
        let planned = match &mut self.learned {
            Some(learned) => learned.next(
                round.elapsed,
                Bounds {
                    max: self.spec.learned_max,
                    ..self.spec.bounds
                },
            ),
            None => self.next_on_curve(round),
        };
        let least = match &mut self.backpressure {
            Some(backpressure) => backpressure.least_delay(round.took),
            None => Duration::ZERO,
        };
        self.draw(planned.max(least))
    }

    /// Applies the jitter to the delay that was `planned`.
    pub fn draw(&mut self, planned: Duration) -> Delay {
        jitter::draw(
            planned,
            self.spec.jitter,
            self.spec.bounds.min,
            &mut self.rng,
        )
    }

    /// The delay that would follow `round`, if `skipped` rounds like it came first. It changes nothing.
    pub fn preview(&self, skipped: u32, round: Feedback) -> Duration {
        let mut copy = self.clone();
        for _ in 0..skipped.min(FARTHEST_PREVIEW) {
            copy.next(round);
        }
        copy.next(round).drawn
    }

    pub fn spec(&self) -> &ScheduleSpec {
        &self.spec
    }

    /// Whether progress in a retry or a wait shortens the delay.
    pub fn heeds_progress(&self) -> bool {
        matches!(self.spec.curve, Curve::Adaptive(_))
    }

    fn next_on_curve(&mut self, round: Feedback) -> Duration {
        let ScheduleSpec {
            curve,
            delay,
            bounds,
            is_worker,
            ..
        } = self.spec;
        if is_worker && round.work > 0 && !round.error {
            self.given = 0;
        }
        let index = self.given;
        self.given += 1;
        bounds.clamp(match curve {
            Curve::Fibonacci(_) => scale(delay, fibonacci::multiple(self.shift, index)),
            Curve::Adaptive(_) if index == 0 && !is_worker => delay,
            Curve::Adaptive(spec) => self.adaptive.next(spec, round, bounds),
            Curve::Rate => self.rate.next(round, bounds),
            Curve::Exponential { factor } => scale(delay, libm::pow(factor, index as f64)),
            Curve::Linear => scale(delay, index as f64 + 1.0),
            Curve::Fixed => delay,
            Curve::List(delays) => delays[index.min(delays.len() as u64 - 1) as usize],
        })
    }
}

/// Multiplies to the nearest nanosecond. The cast saturates, at some 584 years.
fn scale(duration: Duration, by: f64) -> Duration {
    Duration::from_nanos((duration.as_nanos() as f64 * by).round() as u64)
}
