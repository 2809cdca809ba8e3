//! The Fibonacci multiples 1, 2, 3, 5, 8 …, from a start that can be shifted.

use rand::Rng;

/// Past this index even the shortest delay has outgrown the longest bound.
const LAST_INDEX: u64 = 90;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FibonacciStart {
    At(u32),
    Random,
}

impl FibonacciStart {
    pub(super) fn shift(self, rng: &mut impl Rng) -> u32 {
        match self {
            Self::At(shift) => shift,
            Self::Random => (super::jitter::fraction(rng) * 10.0) as u32,
        }
    }
}

/// The multiple at `index`, in the sequence that begins `shift` + 1, `shift` + 2.
pub(super) fn multiple(shift: u32, index: u64) -> f64 {
    let first = f64::from(shift) + 1.0;
    (0..index.min(LAST_INDEX))
        .fold((first, first + 1.0), |(this, next), _| (next, this + next))
        .0
}
