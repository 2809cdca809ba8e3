//! Spreads delays, so that waiters that began together drift apart. It only shortens: the cap holds.

use std::time::Duration;

use rand::Rng;

use super::{Delay, scale};

pub(super) fn draw(planned: Duration, jitter: f64, min: Duration, rng: &mut impl Rng) -> Delay {
    // Narrowing the range, rather than clamping the draw, keeps it even near the lower bound.
    let least = scale(planned, 1.0 - jitter).max(min).min(planned);
    let drawn = (least + scale(planned - least, fraction(rng))).min(planned);
    Delay {
        planned,
        least,
        drawn,
    }
}

/// Even on [0, 1). Made from raw bits, because rand's distributions may change and `--seed` must not.
pub(super) fn fraction(rng: &mut impl Rng) -> f64 {
    (rng.next_u64() >> 11) as f64 / (1u64 << 53) as f64
}
