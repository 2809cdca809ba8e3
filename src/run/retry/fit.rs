//! Fits the next attempt in before the deadline.

use std::time::Duration;

use crate::schedule::SHORTEST;

/// The least that a last attempt is given, beyond what the one before it took.
const MARGIN: Duration = Duration::from_millis(50);

/// How things stand after a failed attempt.
pub(super) struct Room {
    /// Until the deadline.
    pub left: Duration,
    /// How long the attempt took. `None` for files, which can be looked at at the deadline itself.
    pub took: Option<Duration>,
    /// A server's `Retry-After`, which nothing shortens.
    pub asked: Duration,
    /// The attempt was itself brought forward, and none other will be straight after it.
    pub was_fitted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Fit {
    pub after: Duration,
    /// How long before the deadline it has to begin, whatever a hook takes.
    pub reserve: Duration,
    /// The delay was shortened.
    pub fitted: bool,
}

impl Room {
    /// `None` if no other attempt fits.
    pub(super) fn fit(&self, delay: Duration) -> Option<Fit> {
        let (delay, least) = (delay.max(self.asked), self.asked.max(SHORTEST));
        let reserve = self
            .took
            .map_or(Duration::ZERO, |took| took + MARGIN.max(took / 4));
        let room = self.left.saturating_sub(reserve);
        if delay < room {
            Some(Fit {
                after: delay,
                reserve,
                fitted: false,
            })
        } else if self.was_fitted {
            None
        } else if room >= least || self.took.is_none() {
            Some(Fit {
                after: room,
                reserve,
                fitted: true,
            })
        } else {
            // One as slow would not fit. But it may have hung, and the next may be answered at once.
            let room = self.left.saturating_sub(MARGIN);
            let after = [delay, least].into_iter().find(|&after| after < room)?;
            Some(Fit {
                after,
                reserve: MARGIN,
                fitted: after < delay,
            })
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_delay_gives_way_to_the_deadline_but_not_to_less_than_was_asked() {
        let ms = Duration::from_millis;
        // Left, took, asked, was fitted and delay; then the delay chosen, and whether it was shortened.
        for (left, took, asked, was_fitted, delay, expected) in [
            (1000, Some(10), 0, false, 100, Some((100, false))),
            (1000, Some(10), 0, false, 5000, Some((940, true))),
            (1000, Some(400), 0, false, 5000, Some((500, true))),
            (1000, None, 0, false, 5000, Some((1000, true))),
            (1000, Some(10), 0, true, 5000, None),
            (1000, Some(10), 0, true, 100, Some((100, false))),
            (3000, Some(5000), 0, false, 100, Some((100, false))),
            (3000, Some(5000), 0, false, 5000, Some((1, true))),
            (3000, Some(5000), 0, true, 100, None),
            (40, Some(10), 0, false, 1, None),
            (1000, Some(10), 500, false, 100, Some((500, false))),
            (1000, Some(10), 500, false, 5000, Some((940, true))),
            (1000, Some(10), 2000, false, 100, None),
        ] {
            let room = Room {
                left: ms(left),
                took: took.map(ms),
                asked: ms(asked),
                was_fitted,
            };
            let chosen = room
                .fit(ms(delay))
                .map(|fit| (fit.after.as_millis(), fit.fitted));
            assert_eq!(
                chosen, expected,
                "{left} {took:?} {asked} {was_fitted} {delay}"
            );
        }
    }
}
