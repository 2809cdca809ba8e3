//! A delay that moves down when there is work and up when there is none.

use std::time::Duration;

use super::{Bounds, Feedback};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Style {
    Binary,
    Step,
    Hybrid,
}

/// The amount of work a round at which the delay holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WorkTarget {
    pub low: u64,
    pub high: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct AdaptiveSpec {
    pub style: Style,
    pub step: Duration,
    pub target: Option<WorkTarget>,
}

#[derive(Clone, Copy, PartialEq)]
enum Move {
    Up,
    Hold,
    Down,
}

impl Move {
    fn after(round: Feedback, target: Option<WorkTarget>) -> Self {
        match target {
            _ if round.error => Self::Up,
            Some(target) if round.work < target.low => Self::Up,
            Some(target) if round.work <= target.high => Self::Hold,
            None if round.work == 0 => Self::Up,
            _ => Self::Down,
        }
    }
}

#[derive(Clone)]
pub(super) struct Adaptive {
    delay: Duration,
    last: Option<Move>,
}

impl Adaptive {
    pub(super) fn new(delay: Duration) -> Self {
        Self { delay, last: None }
    }

    pub(super) fn next(&mut self, spec: AdaptiveSpec, round: Feedback, bounds: Bounds) -> Duration {
        let direction = Move::after(round, spec.target);
        let by_step = match spec.style {
            Style::Binary => false,
            Style::Step => true,
            Style::Hybrid => self.last.is_some_and(|last| last != direction),
        };
        self.last = Some(direction);
        self.delay = bounds.clamp(match (direction, by_step) {
            (Move::Hold, _) => self.delay,
            (Move::Up, true) => self.delay.saturating_add(spec.step),
            (Move::Up, false) => self.delay.saturating_mul(2),
            (Move::Down, true) => self.delay.saturating_sub(spec.step),
            (Move::Down, false) => self.delay / 2,
        });
        self.delay
    }
}
