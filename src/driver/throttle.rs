//! Keeps a storm of file events from making a storm of looks, yet answers a few in a row at once.
//!
//! Each reading of events, and each look, has a price in time. While more than [`CREDIT`] is owed,
//! events wait.

use std::time::{Duration, Instant};

const CREDIT: Duration = Duration::from_millis(60);
const PRICE_OF_EVENTS: Duration = Duration::from_millis(10);
const MOST_OWED: Duration = Duration::from_millis(310);

#[derive(Default)]
pub(super) struct Throttle {
    paid_at: Option<Instant>,
}

impl Throttle {
    pub(super) fn charge_events(&mut self, now: Instant) {
        self.charge(PRICE_OF_EVENTS, now);
    }

    /// A quick look is covered by the price of its events.
    pub(super) fn charge_look(&mut self, took: Duration, now: Instant) {
        self.charge((took * 5).saturating_sub(PRICE_OF_EVENTS), now);
    }

    fn charge(&mut self, price: Duration, now: Instant) {
        let owed = self.paid_at.unwrap_or(now).saturating_duration_since(now);
        self.paid_at = Some(now + (owed + price).min(MOST_OWED));
    }

    /// `None` if events may flow `now`.
    pub(super) fn closed_until(&self, now: Instant) -> Option<Instant> {
        let until = self.paid_at?.checked_sub(CREDIT)?;
        (until > now).then_some(until)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_few_events_pass_at_once_and_a_storm_at_its_price() {
        let (mut throttle, now) = (Throttle::default(), Instant::now());
        (0..6).for_each(|_| throttle.charge_events(now));
        assert_eq!(throttle.closed_until(now), None);
        throttle.charge_events(now);
        assert_eq!(throttle.closed_until(now), Some(now + PRICE_OF_EVENTS));
    }

    #[test]
    fn no_look_closes_it_for_more_than_a_quarter_of_a_second() {
        let (mut throttle, now) = (Throttle::default(), Instant::now());
        throttle.charge_look(Duration::from_secs(60), now);
        assert_eq!(
            throttle.closed_until(now),
            Some(now + Duration::from_millis(250))
        );
    }
}
