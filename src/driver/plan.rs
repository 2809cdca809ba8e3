//! `--plan`: drives the engine on a clock of its own, with tries that fail and take no time.

use std::time::Duration;

use crate::config::Config;
use crate::engine::{Engine, Input, Order, Task, Time};
use crate::model::{CheckSpec, Event, Finding, Mode, Policy, Source, Truth, WorkResult};
use crate::report::plan::{MOST_DELAYS, Plan};
use crate::schedule::{Delay, Readiness, Schedule, ScheduleSpec};

/// One delay for each round of `work` or, with none given, as many as the limits allow.
pub(super) fn make(
    config: &Config,
    mut checks: Vec<CheckSpec>,
    past: &[Readiness],
    work: &[u64],
) -> Plan {
    if checks.is_empty() {
        checks.push(CheckSpec {
            kind: "command",
            target: String::new(),
            source: Source::Command,
            inverted: false,
            fail_if: None,
        });
    }
    // Nothing happens between these attempts, and no hook takes time.
    let policy = Policy {
        watch: false,
        hook: false,
        ..config.policy
    };
    // The engine sleeps the delays as planned. What jitter would make of each is drawn beside it.
    let unjittered = ScheduleSpec {
        jitter: 0.0,
        ..config.schedule
    };
    let mut driver = PlanDriver {
        engine: Engine::new(policy, Schedule::new(unjittered, past), checks),
        jitter: Schedule::new(config.schedule, past),
        mode: policy.mode,
        work,
        now: Time::ZERO,
        rest: None,
        has_worked: false,
        delays: Vec::new(),
    };
    driver.drive();
    Plan {
        delays: driver.delays,
        mode: policy.mode,
        schedule: config.schedule.curve.name(),
    }
}

struct PlanDriver<'a> {
    engine: Engine,
    jitter: Schedule,
    mode: Mode,
    work: &'a [u64],
    now: Time,
    /// When the last attempt ended, and the delay that the schedule gave then.
    rest: Option<(Time, Duration)>,
    /// A worker has done this round's work, so its next run is idle.
    has_worked: bool,
    delays: Vec<Delay>,
}

impl PlanDriver<'_> {
    fn drive(&mut self) {
        let most = match self.work.len() {
            0 => MOST_DELAYS,
            rounds => rounds.min(MOST_DELAYS),
        };
        while self.delays.len() < most {
            let mut answers = Vec::new();
            for order in self.engine.advance(self.now) {
                match order {
                    Order::Start {
                        task: Task::Check(id),
                        ..
                    } => answers.push(self.answer(id)),
                    Order::ForgetWakes => self.end_rest(),
                    Order::Tell(
                        Event::AttemptFailed { scheduled, .. }
                        | Event::RoundEnded { scheduled, .. },
                    ) => {
                        self.rest = Some((self.now, scheduled));
                    }
                    Order::Finish(_) => return,
                    _ => {}
                }
            }
            match self.engine.next_timeout() {
                _ if !answers.is_empty() => answers
                    .into_iter()
                    .for_each(|input| self.engine.handle(self.now, input)),
                Some(timeout) => self.now = timeout,
                None => return,
            }
        }
    }

    /// An attempt begins. The delay before it may have been cut short, as for the deadline.
    fn end_rest(&mut self) {
        if let Some((since, scheduled)) = self.rest.take() {
            let Delay {
                planned,
                least,
                drawn,
            } = self.jitter.draw(scheduled);
            let taken = self.now - since;
            self.delays.push(Delay {
                planned: planned.min(taken),
                least: least.min(taken),
                drawn: drawn.min(taken),
            });
            self.has_worked = false;
        }
    }

    fn answer(&mut self, id: usize) -> Input {
        let work = self.work.get(self.delays.len()).copied().unwrap_or(0);
        if self.mode != Mode::Worker {
            let finding = Finding {
                progress: work > 0,
                ..Finding::new(Truth::Unknown, "")
            };
            return Input::Found(id, finding);
        }
        let is_idle = work == 0 || std::mem::replace(&mut self.has_worked, true);
        Input::JobEnded(if is_idle {
            WorkResult::Idle
        } else {
            WorkResult::Worked(work)
        })
    }
}
