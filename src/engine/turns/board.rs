//! All that the runs share, what a visit does to it, and its form as numbers.

use std::time::Duration;

use super::line::{Line, Waiter};
use super::pace::Pace;
use super::{Ask, Place, Reply, RunId, SharedTime, Tally, Urgency, Visit};

const FORGOTTEN_AFTER: Duration = Duration::from_secs(5 * 60);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Board {
    last_visit: SharedTime,
    pace: Pace,
    line: Line,
}

/// What the driver has to pass on after a visit.
pub struct Visited {
    pub reply: Option<Reply>,
    /// The runs to wake.
    pub called: Vec<RunId>,
}

impl Board {
    pub fn visit(&mut self, now: SharedTime, run: RunId, visit: &Visit) -> Visited {
        // After a clock was set back, all moments on the board would lie in the future.
        if !(self.last_visit..self.last_visit + FORGOTTEN_AFTER).contains(&now) {
            *self = Self::default();
        }
        self.last_visit = now;
        self.line.arrive(now, run);
        let reply = match visit {
            Visit::Ask(ask) => Some(self.ask(now, run, ask)),
            Visit::Report(report) => {
                self.pace.report(now, run, *report);
                None
            }
        };
        let called = if self.pace.is_free(now) {
            self.line.call_all()
        } else {
            self.line.call_front(now, self.pace.opens_at())
        };
        Visited { reply, called }
    }

    fn ask(&mut self, now: SharedTime, run: RunId, ask: &Ask) -> Reply {
        let Self { pace, line, .. } = self;
        pace.heed_schedule(&ask.delays);
        let ticket = line.ticket(ask.ticket);
        let held_for = pace.held_until.saturating_sub(now);
        // It has rested for its own delay, and nothing that others did is in its way.
        let is_alone = pace.last_starter == run && line.waiters.is_empty();
        let is_next = line.ahead_of(run, ticket) == 0 && pace.opens_at() <= now;
        let is_urgent = match ask.urgency {
            Urgency::InTurn => false,
            Urgency::Now => true,
            Urgency::NowIfStill { successes } => successes == pace.tally.successes,
        };
        let may_start = is_next || is_alone || is_urgent || pace.is_free(now);
        let place = if may_start && held_for.is_zero() {
            pace.start(now, run, ask);
            None
        } else {
            Some(Place {
                ticket,
                come_back_in: line.join(now, run, ticket, pace.opens_at()) - now,
                held_for,
            })
        };
        Reply {
            place,
            tally: pace.tally,
        }
    }

    pub fn to_numbers(&self) -> Vec<u64> {
        let Self {
            last_visit,
            pace,
            line,
        } = self;
        let mut numbers = vec![
            nanos(*last_visit),
            pace.tally.successes,
            pace.tally.setbacks,
            pace.tally.setbacks_in_a_row,
            nanos(pace.tally.took),
            nanos(pace.tally.retry_after),
            pace.successes_in_a_row,
            nanos(pace.last_success),
            nanos(pace.success_interval),
            nanos(pace.gap),
            pace.starts,
            nanos(pace.last_start),
            pace.last_starter,
            nanos(pace.awaited_until),
            nanos(pace.last_setback),
            pace.pause.map_or(0, nanos),
            nanos(pace.held_until),
            line.last_ticket,
        ];
        for waiter in &line.waiters {
            numbers.extend([waiter.run, waiter.ticket, nanos(waiter.due)]);
        }
        numbers
    }

    /// `None` if [`Self::to_numbers`] cannot have given this many.
    pub fn from_numbers(numbers: &[u64]) -> Option<Self> {
        let time = Duration::from_nanos;
        let mut numbers = numbers.iter().copied();
        let mut board = Self {
            last_visit: time(numbers.next()?),
            pace: Pace {
                tally: Tally {
                    successes: numbers.next()?,
                    setbacks: numbers.next()?,
                    setbacks_in_a_row: numbers.next()?,
                    took: time(numbers.next()?),
                    retry_after: time(numbers.next()?),
                },
                successes_in_a_row: numbers.next()?,
                last_success: time(numbers.next()?),
                success_interval: time(numbers.next()?),
                gap: time(numbers.next()?),
                starts: numbers.next()?,
                last_start: time(numbers.next()?),
                last_starter: numbers.next()?,
                awaited_until: time(numbers.next()?),
                last_setback: time(numbers.next()?),
                pause: Some(time(numbers.next()?)).filter(|pause| !pause.is_zero()),
                held_until: time(numbers.next()?),
            },
            line: Line {
                last_ticket: numbers.next()?,
                waiters: Vec::with_capacity(numbers.len() / 3 + 1),
            },
        };
        while let Some(run) = numbers.next() {
            board.line.waiters.push(Waiter {
                run,
                ticket: numbers.next()?,
                due: time(numbers.next()?),
            });
        }
        Some(board)
    }
}

fn nanos(time: Duration) -> u64 {
    time.as_nanos().try_into().unwrap_or(u64::MAX)
}
