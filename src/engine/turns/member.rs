//! One run's side of taking turns.

use std::sync::Arc;
use std::time::Duration;

use super::{Ask, Place, Reply, Report, Tally, Urgency, Visit};
use crate::engine::clock::earliest;
use crate::engine::run::Run;
use crate::engine::{Order, Time};
use crate::schedule::{Feedback, Schedule};

/// With the default cap, every schedule is flat after this many delays.
const DELAYS_KNOWN: usize = 64;
/// A run has a trouble of its own once others have succeeded between this many of its attempts.
const OVERTAKEN_IN_TROUBLE: u32 = 2;

/// What bounds the wait for a turn.
#[derive(Clone, Copy)]
pub enum Limit {
    /// The attempt has to begin by then.
    Start(Time),
    /// The run has only this limit of attempts. It waits for as long as anything succeeds.
    Attempts {
        count: u64,
        /// How long each of its own has taken, with the hook.
        each: Duration,
    },
    None,
}

#[derive(Clone, Copy, PartialEq)]
enum TurnKind {
    Ordinary,
    /// Others have tried in its stead, and in vain, for as long as its own attempts would have lasted.
    Last,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// The board expects nothing of the run.
    Away,
    Asking(Urgency),
    /// In line, until then or until it is called.
    Sleeping(Time),
    Given(TurnKind),
    /// It has used its turn, and owes a report.
    Trying(TurnKind),
}

pub struct Member {
    state: State,
    delays: Arc<[Duration]>,
    /// From a reply that puts the run in line until one that gives it a turn.
    ticket: Option<u64>,
    /// A call has come since it last asked.
    is_called: bool,
    held_until: Time,
    /// From the last reply.
    tally: Tally,
    /// When the run last learned of a success, or else began.
    last_success: Time,
    /// As it stood at the run's last turn.
    tally_at_turn: Option<Tally>,
    /// How often others have succeeded between two of its turns.
    overtaken: u32,
    /// The most setbacks that the board could show if no other run had failed since this one began:
    /// those of the first reply, and one for each of its own turns.
    setbacks_if_alone: Option<u64>,
}

impl Member {
    pub fn new(schedule: &Schedule) -> Self {
        let mut schedule = schedule.clone();
        let mut feedback = Feedback::default();
        let next_delay = |_| {
            let delay = schedule.next(feedback).drawn;
            feedback.elapsed += delay;
            delay
        };
        Self {
            state: State::Away,
            delays: (0..DELAYS_KNOWN).map(next_delay).collect(),
            ticket: None,
            is_called: false,
            held_until: Time::ZERO,
            tally: Tally::default(),
            last_success: Time::ZERO,
            tally_at_turn: None,
            overtaken: 0,
            setbacks_if_alone: None,
        }
    }

    pub fn is_in_line(&self) -> bool {
        self.ticket.is_some()
    }

    /// Whether another run's `Retry-After` is known to last beyond `now`.
    pub fn is_held(&self, now: Time) -> bool {
        now < self.held_until
    }

    pub fn has_last_turn(&self) -> bool {
        self.state == State::Trying(TurnKind::Last)
    }

    /// Asks whenever that is due. True once the attempt may begin.
    pub fn take_turn(&mut self, limit: Limit, run: &mut Run) -> bool {
        let urgent_at = self.urgent_at(limit).map(|at| at.max(self.held_until));
        match self.state {
            State::Given(turn) => {
                self.state = State::Trying(turn);
                return true;
            }
            State::Asking(_) => return false,
            State::Sleeping(until) => {
                if !self.is_called && !run.clock.reached(earliest([Some(until), urgent_at])) {
                    return false;
                }
            }
            State::Away | State::Trying(_) => {}
        }
        let successes = self.tally.successes;
        let urgency = match limit {
            _ if !run.clock.reached(urgent_at) => Urgency::InTurn,
            Limit::Attempts { .. } => Urgency::NowIfStill { successes },
            Limit::Start(_) | Limit::None => Urgency::Now,
        };
        self.state = State::Asking(urgency);
        self.is_called = false;
        run.order(Order::Visit(Visit::Ask(Ask {
            ticket: self.ticket,
            urgency,
            has_own_trouble: self.has_own_trouble(),
            delays: self.delays.clone(),
        })));
        false
    }

    fn urgent_at(&self, limit: Limit) -> Option<Time> {
        let waits_in_vain = self.is_in_line() && self.tally.setbacks_in_a_row > 0;
        match limit {
            Limit::Start(latest) => Some(latest),
            Limit::Attempts { count, each } if waits_in_vain => {
                self.last_success.checked_add(self.time_for(count, each)?)
            }
            Limit::Attempts { .. } | Limit::None => None,
        }
    }

    /// From the first of this many `attempts` to the last, if they took as long as its `own`
    /// have, or as the crowd's do.
    fn time_for(&self, attempts: u64, own: Duration) -> Option<Duration> {
        let took = own.max(self.tally.took);
        let step = |delay: &Duration| took + self.tally.retry_after.max(*delay);
        let steps = u32::try_from(attempts.saturating_sub(1)).ok()?;
        let known: Duration = self.delays.iter().take(steps as usize).map(step).sum();
        let more = steps.saturating_sub(DELAYS_KNOWN as u32);
        known.checked_add(step(self.delays.last()?).checked_mul(more)?)
    }

    fn has_own_trouble(&self) -> bool {
        self.overtaken >= OVERTAKEN_IN_TROUBLE
    }

    pub fn call(&mut self) {
        self.is_called = true;
    }

    pub fn take_reply(&mut self, reply: Reply, now: Time) {
        let State::Asking(urgency) = self.state else {
            return;
        };
        if reply.tally.successes != self.tally.successes {
            self.last_success = now;
        }
        self.tally = reply.tally;
        let if_alone = *self.setbacks_if_alone.get_or_insert(reply.tally.setbacks);
        self.ticket = reply.place.map(|place| place.ticket);
        if let Some(Place {
            come_back_in,
            held_for,
            ..
        }) = reply.place
        {
            self.held_until = now + held_for;
            self.state = State::Sleeping(now + come_back_in);
            return;
        }
        let before = self.tally_at_turn.replace(reply.tally);
        if before.is_some_and(|before| before.successes < reply.tally.successes) {
            self.overtaken += 1;
        }
        let successes = reply.tally.successes;
        let have_others_tried = reply.tally.setbacks > if_alone;
        let is_last = urgency == Urgency::NowIfStill { successes } && have_others_tried;
        self.setbacks_if_alone = Some(if_alone + 1);
        self.state = State::Given(if is_last {
            TurnKind::Last
        } else {
            TurnKind::Ordinary
        });
    }

    pub fn report_success(&mut self, run: &mut Run) {
        self.report(Report::Passed, run);
    }

    pub fn report_failure(&mut self, took: Duration, retry_after: Duration, run: &mut Run) {
        let report = match self.tally_at_turn.filter(|_| !self.has_own_trouble()) {
            Some(Tally { setbacks, .. }) => Report::Failed {
                setbacks,
                took,
                retry_after,
            },
            None => Report::Nothing { retry_after },
        };
        self.report(report, run);
    }

    /// Gives up its place or its turn, if it has one.
    pub fn report_nothing(&mut self, retry_after: Duration, run: &mut Run) {
        if self.state != State::Away || !retry_after.is_zero() {
            self.report(Report::Nothing { retry_after }, run);
        }
    }

    fn report(&mut self, report: Report, run: &mut Run) {
        self.state = State::Away;
        self.ticket = None;
        run.order(Order::Visit(Visit::Report(report)));
    }
}
