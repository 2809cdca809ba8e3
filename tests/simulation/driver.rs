//! Drives the engine through a world, and notes all that it does.

use std::fmt;
use std::time::Duration;

use smartdelay::engine::turns::{Ask, Place, Reply, Tally, Urgency, Visit};
use smartdelay::engine::{Engine, Input, Order, Task, Time};
use smartdelay::model::{
    Again, Cut, Event, Finding, Mode, Outcome, Pid, Reason, Signal, Source, TIMED_OUT, Truth,
    Verdict, WorkResult,
};
use smartdelay::schedule::Schedule;

use crate::world::{State, World};

/// Far more than any world needs. A run that takes more is spinning.
const MOST_STEPS: usize = 200_000;
pub const TERM: Signal = Signal {
    number: 15,
    name: Some("TERM"),
};
pub const COMMAND_FAILED: u32 = 7;

#[derive(Clone, Debug)]
pub struct Try {
    pub task: Task,
    pub attempt: u64,
    pub began: Time,
    /// `None` while it hangs.
    pub ends: Option<Time>,
    /// What it answers. `None` if it is cut, or is the hook.
    pub state: Option<State>,
    pub cancelled: Option<Time>,
    pub is_answered: bool,
}

#[derive(Default)]
pub struct Trace {
    pub tries: Vec<Try>,
    pub events: Vec<(Time, Event)>,
    /// `None` if the run never ended.
    pub outcome: Option<Outcome>,
    pub ended: Time,
    pub attempts: u64,
    /// When the last attempt on record began.
    pub last_attempt_began: Time,
    /// The checks that do not pass at the end.
    pub pending: usize,
    pub accounted_for: Duration,
    /// How the engine broke its contract with the driver, if it did.
    pub breach: Option<String>,
}

impl Trace {
    pub fn tries_of(&self, id: usize) -> impl DoubleEndedIterator<Item = &Try> {
        self.tries
            .iter()
            .filter(move |one| one.task == Task::Check(id))
    }
}

impl fmt::Display for Trace {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for one in self.tries.iter().rev().take(40).rev() {
            writeln!(out, "{one:?}")?;
        }
        write!(
            out,
            "{:?} at {:?}, after {} attempts",
            self.outcome, self.ended, self.attempts
        )
    }
}

struct Driver<'a> {
    world: &'a World,
    engine: Engine,
    now: Time,
    /// Since when files are watched.
    watching: Option<Time>,
    /// Where the tries that are under way are in the trace.
    under_way: Vec<usize>,
    /// What is still to happen outside, latest first.
    script: Vec<(Time, Input)>,
    trace: Trace,
}

pub fn simulate(world: &World) -> Trace {
    let specs = world.checks.iter().map(|check| check.spec()).collect();
    let mut driver = Driver {
        world,
        engine: Engine::new(world.policy, Schedule::new(world.schedule, &[]), specs),
        now: Time::ZERO,
        watching: None,
        under_way: Vec::new(),
        script: script(world),
        trace: Trace::default(),
    };
    if world.in_line_until.is_some() {
        driver.engine.take_turns();
    }
    if world.has_services {
        let is_server = |&id: &usize| world.checks[id].spec().shows_a_server();
        driver
            .engine
            .warm_up((0..world.checks.len()).filter(is_server));
    }
    for _ in 0..MOST_STEPS {
        if !driver.step() {
            break;
        }
    }
    let record = driver.engine.record();
    Trace {
        ended: driver.now,
        attempts: record.attempts,
        last_attempt_began: record
            .history
            .back()
            .map(|attempt| attempt.began)
            .unwrap_or_default(),
        pending: driver
            .engine
            .statuses()
            .iter()
            .filter(|check| !check.passes())
            .count(),
        accounted_for: record.running + record.waiting,
        ..driver.trace
    }
}

fn script(world: &World) -> Vec<(Time, Input)> {
    let mut script: Vec<_> = world.wakes.iter().map(|&at| (at, Input::Woken)).collect();
    script.extend(world.drains.iter().map(|&at| (at, Input::Drain(TERM))));
    script.extend(world.death.map(|at| (at, Input::ProcessEnded(Pid(1)))));
    script.extend(
        world
            .signal
            .map(|at| (at, Input::Aborted(Outcome::Interrupted(TERM)))),
    );
    for (id, check) in world.checks.iter().enumerate() {
        if world.has_events && check.source == Source::Files {
            for &(at, _) in &check.timeline[1..] {
                script.extend([(at, Input::Changed(id)), (at, Input::Disturbed(id))]);
            }
        }
    }
    script.sort_by_key(|(at, _)| std::cmp::Reverse(*at));
    script
}

impl Driver<'_> {
    /// False once there is nothing more to do.
    fn step(&mut self) -> bool {
        self.deliver();
        for order in self.engine.advance(self.now) {
            self.carry_out(order);
        }
        let timeout = self.engine.next_timeout();
        if timeout.is_some_and(|timeout| timeout <= self.now) {
            self.breach("its next timeout is not in the future");
        }
        let answers = self
            .under_way
            .iter()
            .filter_map(|&index| self.trace.tries[index].ends);
        let next = answers
            .chain(timeout)
            .chain(self.script.last().map(|(at, _)| *at))
            .min();
        match next.filter(|_| self.trace.outcome.is_none()) {
            Some(next) => self.now = next,
            None => return false,
        }
        true
    }

    fn deliver(&mut self) {
        while let Some((_, input)) = self.script.pop_if(|(at, _)| *at <= self.now) {
            let is_file_event = matches!(input, Input::Changed(_) | Input::Disturbed(_));
            if !is_file_event || self.watching.is_some() {
                self.engine.handle(self.now, input);
            }
        }
        let is_due = |index: &mut usize| {
            self.trace.tries[*index]
                .ends
                .is_some_and(|ends| ends <= self.now)
        };
        let due: Vec<usize> = self.under_way.extract_if(.., is_due).collect();
        for index in due {
            self.trace.tries[index].is_answered = true;
            let answer = self.answer(&self.trace.tries[index]);
            self.engine.handle(self.now, answer);
        }
    }

    fn carry_out(&mut self, order: Order) {
        if self.trace.outcome.is_some() {
            self.breach("an order follows Finish");
        }
        match order {
            Order::Start { task, attempt } => self.start(task, attempt),
            Order::Cancel(task, _) => self.cancel(task),
            Order::Watch => self.watching = Some(self.now),
            Order::ForgetWakes => {}
            Order::Visit(Visit::Ask(ask)) => self.reply(&ask),
            Order::Visit(Visit::Report(_)) => {}
            Order::Tell(event) => self.trace.events.push((self.now, event)),
            Order::Finish(outcome) => {
                if !self.under_way.is_empty() {
                    self.breach("it finished with a task under way");
                }
                self.trace.outcome = Some(outcome);
            }
        }
    }

    /// Stands in for a board on which others keep failing.
    fn reply(&mut self, ask: &Ask) {
        let left = self.world.in_line_until.unwrap().saturating_sub(self.now);
        let place = Place {
            ticket: 1,
            come_back_in: left,
            held_for: Duration::ZERO,
        };
        let reply = Reply {
            place: Some(place).filter(|_| !left.is_zero() && ask.urgency == Urgency::InTurn),
            tally: Tally {
                setbacks_in_a_row: 1,
                ..Tally::default()
            },
        };
        self.script.push((self.now, Input::Replied(reply)));
    }

    fn find(&self, task: Task) -> Option<usize> {
        self.under_way
            .iter()
            .copied()
            .find(|&index| self.trace.tries[index].task == task)
    }

    fn is_process(&self, task: Task) -> bool {
        match task {
            Task::Check(id) => self.world.checks[id].source == Source::Command,
            Task::Hook => true,
        }
    }

    /// A try sees the world as it is when the try begins.
    fn start(&mut self, task: Task, attempt: u64) {
        let mut under_way = self
            .under_way
            .iter()
            .map(|&index| self.trace.tries[index].task);
        if under_way.any(|other| other == task || self.is_process(other) && self.is_process(task)) {
            self.breach("a task overlaps itself, or the hook overlaps the command");
        }
        let (takes, state) = match task {
            Task::Hook => (Some(self.world.hook_takes), None),
            Task::Check(id) => {
                let check = &self.world.checks[id];
                let state = check.state(self.now);
                let is_in_time = self
                    .world
                    .attempt_timeout
                    .is_none_or(|limit| check.takes <= limit);
                match state {
                    // Loopback refuses within the call.
                    State::Refusing => (Some(Duration::ZERO), Some(state)),
                    _ if state != State::Hanging && is_in_time => (Some(check.takes), Some(state)),
                    _ => (self.world.attempt_timeout, None),
                }
            }
        };
        self.under_way.push(self.trace.tries.len());
        self.trace.tries.push(Try {
            task,
            attempt,
            began: self.now,
            ends: takes.map(|takes| self.now + takes),
            state,
            cancelled: None,
            is_answered: false,
        });
    }

    fn cancel(&mut self, task: Task) {
        let Some(index) = self.find(task) else {
            return self.breach("it cancelled a task that is not under way");
        };
        let stopping = if self.is_process(task) {
            self.world.stopping
        } else {
            Duration::ZERO
        };
        let one = &mut self.trace.tries[index];
        let stopped = *one.cancelled.get_or_insert(self.now) + stopping;
        // One that ends by itself in the meantime keeps its answer, as a race can have it.
        if one.ends.is_none_or(|ends| ends > stopped) {
            one.ends = Some(stopped);
            one.state = None;
        }
    }

    fn answer(&self, one: &Try) -> Input {
        let Task::Check(id) = one.task else {
            return Input::HookEnded;
        };
        if self.world.policy.mode == Mode::Worker {
            let (reason, status, triage) = (Reason::NotTried, COMMAND_FAILED, None);
            return Input::JobEnded(match one.state {
                Some(State::Up) => WorkResult::Worked(1),
                Some(State::Down) => WorkResult::Idle,
                Some(State::Fatal) => WorkResult::Fatal {
                    reason,
                    status,
                    triage,
                },
                Some(State::Busy(retry_after)) => WorkResult::Failed {
                    reason,
                    status,
                    retry_after,
                    triage,
                },
                _ => WorkResult::Failed {
                    reason,
                    status: one.state.map_or(TIMED_OUT, |_| status),
                    retry_after: Duration::ZERO,
                    triage,
                },
            });
        }
        let Some(state) = one.state else {
            return Input::Found(id, Finding::cut(Cut::TimedOut));
        };
        let check = &self.world.checks[id];
        let truth: Truth = check.truth(state);
        let again = match state {
            State::Refusing => Again::FastPoll,
            State::Busy(delay) => Again::After(delay),
            State::Fatal if check.source == Source::Command => Again::Never,
            _ => Again::OnSchedule,
        };
        let finding = Finding {
            again,
            triage: matches!(state, State::Refusing | State::Busy(_)).then_some(Verdict::Transient),
            fail_if: (state == State::Fatal && check.source == Source::Server)
                .then(|| Box::new(Reason::NotTried)),
            stamp: if check.source == Source::Files {
                check.era(one.began) as u64
            } else {
                0
            },
            status: if check.source == Source::Command {
                COMMAND_FAILED
            } else {
                1
            },
            ..Finding::new(truth, "simulated")
        };
        Input::Found(id, finding)
    }

    fn breach(&mut self, what: &str) {
        self.trace
            .breach
            .get_or_insert(format!("at {:?} {what}", self.now));
    }
}
