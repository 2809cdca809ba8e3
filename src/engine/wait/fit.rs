//! Shortens a delay so that the next attempt can still succeed before the deadline.

use std::time::Duration;

use crate::engine::run::Run;
use crate::schedule::SHORTEST_DELAY;

/// The least that a last attempt is given, beyond what the one before it took.
const MARGIN: Duration = Duration::from_millis(50);

/// How things stand after a failed attempt.
#[derive(Clone, Copy)]
pub(super) struct Room {
    /// Until the deadline.
    pub left: Duration,
    /// How long a round takes. `None` for free checks, which can be asked at the deadline itself.
    pub took: Option<Duration>,
    /// A server's `Retry-After`, which nothing shortens.
    pub retry_after: Duration,
    pub stable: Option<Duration>,
    /// The attempt was itself brought forward, so the next one is not.
    pub was_fitted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Fit {
    pub after: Duration,
    /// How long before the deadline the attempt has to begin, whatever a hook takes.
    pub reserve: Duration,
    /// The delay was shortened.
    pub fitted: bool,
}

impl Room {
    /// `None` if the run has no deadline.
    pub(super) fn before_deadline(
        took: Option<Duration>,
        retry_after: Duration,
        run: &Run,
    ) -> Option<Self> {
        Some(Self {
            left: run.deadline()?.saturating_sub(run.clock.now()),
            took,
            retry_after,
            stable: run.policy.stable,
            was_fitted: false,
        })
    }

    /// `None` if no other attempt fits.
    pub(super) fn fit(self, delay: Duration) -> Option<Fit> {
        let delay = delay.max(self.retry_after);
        let shortest = self.retry_after.max(SHORTEST_DELAY);
        let within = |reserve: Duration| {
            let room = self.left.saturating_sub(reserve);
            let fitted = delay >= room;
            let fit = Fit {
                after: delay.min(room),
                reserve,
                fitted,
            };
            (!fitted || !self.was_fitted && room >= shortest).then_some(fit)
        };
        if let Some(fit) = self
            .stable_reserve()
            .and_then(within)
            .or_else(|| within(self.reserve()))
        {
            return Some(fit);
        }
        if self.was_fitted {
            return None;
        }
        if self.took.is_none() {
            return Some(Fit {
                after: self.left,
                reserve: Duration::ZERO,
                fitted: true,
            });
        }
        // One as slow as the last would not fit. But that may have hung, and the next be quick.
        let room = self.left.saturating_sub(MARGIN);
        let after = [delay, shortest].into_iter().find(|&after| after < room)?;
        Some(Fit {
            after,
            reserve: MARGIN,
            fitted: after < delay,
        })
    }

    /// As [`Self::fit`], for a check that is repeated on its own. It is brought forward only if
    /// that leaves it some rest, so that a quick check cannot spin in the last moments.
    pub(super) fn fit_repeat(self, delay: Duration) -> Duration {
        let reserves = [self.stable_reserve(), Some(self.reserve())]
            .into_iter()
            .flatten();
        let mut rooms = reserves.map(|reserve| self.left.saturating_sub(reserve));
        let room = rooms.find(|&room| room >= self.retry_after.max(MARGIN));
        room.map_or(delay, |room| delay.min(room))
    }

    /// What one round needs.
    fn reserve(self) -> Duration {
        self.took
            .map_or(Duration::ZERO, |took| took + MARGIN.max(took / 4))
    }

    /// What an attempt needs to prove stable: a first round, the time itself, a round that may be
    /// under way when that is up, and a last one.
    fn stable_reserve(self) -> Option<Duration> {
        let stable = self.stable?;
        Some(stable + 3 * self.reserve().max(MARGIN))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROOM: Room = Room {
        left: ms(1000),
        took: Some(ms(10)),
        retry_after: Duration::ZERO,
        stable: None,
        was_fitted: false,
    };

    const fn ms(millis: u64) -> Duration {
        Duration::from_millis(millis)
    }

    /// The delay chosen, and whether it was shortened.
    fn fit(room: Room, delay: u64) -> Option<(u128, bool)> {
        room.fit(ms(delay))
            .map(|fit| (fit.after.as_millis(), fit.fitted))
    }

    #[test]
    fn a_delay_that_fits_is_kept() {
        assert_eq!(fit(ROOM, 100), Some((100, false)));
        assert_eq!(
            fit(
                Room {
                    was_fitted: true,
                    ..ROOM
                },
                100
            ),
            Some((100, false))
        );
    }

    #[test]
    fn a_long_delay_leaves_room_for_a_round_like_the_last() {
        assert_eq!(fit(ROOM, 5000), Some((940, true)));
        assert_eq!(
            fit(
                Room {
                    took: Some(ms(400)),
                    ..ROOM
                },
                5000
            ),
            Some((500, true))
        );
    }

    #[test]
    fn files_are_asked_at_the_deadline_itself() {
        assert_eq!(fit(Room { took: None, ..ROOM }, 5000), Some((1000, true)));
    }

    #[test]
    fn two_attempts_in_a_row_are_not_brought_forward() {
        assert_eq!(
            fit(
                Room {
                    was_fitted: true,
                    ..ROOM
                },
                5000
            ),
            None
        );
    }

    #[test]
    fn a_round_that_hung_is_followed_by_one_more() {
        let hung = Room {
            left: ms(3000),
            took: Some(ms(5000)),
            ..ROOM
        };
        assert_eq!(fit(hung, 100), Some((100, false)));
        assert_eq!(fit(hung, 5000), Some((1, true)));
        assert_eq!(
            fit(
                Room {
                    was_fitted: true,
                    ..hung
                },
                100
            ),
            None
        );
    }

    #[test]
    fn nothing_fits_within_the_margin() {
        assert_eq!(
            fit(
                Room {
                    left: ms(40),
                    ..ROOM
                },
                1
            ),
            None
        );
    }

    #[test]
    fn retry_after_is_never_shortened() {
        let retry_after = |millis| Room {
            retry_after: ms(millis),
            ..ROOM
        };
        assert_eq!(fit(retry_after(500), 100), Some((500, false)));
        assert_eq!(fit(retry_after(500), 5000), Some((940, true)));
        assert_eq!(fit(retry_after(2000), 100), None);
    }

    #[test]
    fn the_last_attempt_leaves_room_for_stable() {
        assert_eq!(
            fit(
                Room {
                    stable: Some(ms(500)),
                    ..ROOM
                },
                5000
            ),
            Some((320, true))
        );
    }
}
