//! Runs a real engine for each run of a crowd, on one virtual clock and with one real board.

use std::collections::BTreeMap;
use std::time::Duration;

use smartdelay::engine::turns::{Board, Visit};
use smartdelay::engine::{Engine, Input, Order, Time};
use smartdelay::model::{Again, CheckSpec, Finding, Outcome, Truth, Verdict};
use smartdelay::schedule::Schedule;

use super::server::ServerState;
use super::world::{Fault, Mishap, Server, Upset, World};
use crate::driver::TERM;

/// Where the shared clock stands at the start, so that it can be set back.
const EPOCH: Duration = Duration::from_secs(1_000_000);
/// A crowd that needs more is taken to spin.
const MOST_STEPS: u32 = 500_000;

#[derive(Debug, Default)]
pub struct Trace {
    pub lives: Vec<Life>,
    /// In the order of their starts.
    pub tries: Vec<Try>,
    pub visits: Vec<Time>,
}

#[derive(Clone, Debug, Default)]
pub struct Life {
    pub began: Time,
    pub end: Option<(Time, Outcome)>,
    pub has_died: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Try {
    pub run: usize,
    /// When the run was first refused this turn, if it was.
    pub joined_line: Option<Time>,
    pub began: Time,
    pub ended: Time,
    pub passes: bool,
}

impl Trace {
    pub fn tries_of(&self, run: usize) -> impl Iterator<Item = &Try> {
        self.tries.iter().filter(move |one| one.run == run)
    }
}

enum Happening {
    Spawn,
    Timer(usize),
    News(usize, Input),
    Visit(usize, Visit),
    Upset(Upset),
}

/// A happening's place in the queue. The number keeps those of one moment in order.
type Slot = (Time, u64);

struct Process {
    engine: Engine,
    steps: u32,
    suspended_until: Time,
    joined_line: Option<Time>,
    timer: Option<Slot>,
    answer: Option<Slot>,
}

struct Simulation<'a> {
    world: &'a World,
    now: Time,
    queue: BTreeMap<Slot, Happening>,
    planned: u64,
    processes: Vec<Process>,
    next_spawn: Time,
    /// The board as a file would hold it.
    stored: Vec<u64>,
    epoch: Duration,
    are_calls_lost: bool,
    server: ServerState,
    trace: Trace,
}

pub fn simulate(world: &World) -> Trace {
    let mut simulation = Simulation {
        world,
        now: Time::ZERO,
        queue: BTreeMap::new(),
        planned: 0,
        processes: Vec::new(),
        next_spawn: Time::ZERO,
        stored: Vec::new(),
        epoch: EPOCH,
        are_calls_lost: false,
        server: ServerState::new(world.seed),
        trace: Trace::default(),
    };
    (0..world.lanes).for_each(|_| simulation.free_lane());
    if let Some((at, upset)) = world.upset {
        simulation.plan(at, Happening::Upset(upset));
    }
    for _ in 0..MOST_STEPS {
        let Some(((now, _), happening)) = simulation.queue.pop_first() else {
            break;
        };
        simulation.now = now;
        simulation.happen(happening);
    }
    simulation.trace
}

impl Simulation<'_> {
    fn plan(&mut self, at: Time, happening: Happening) -> Slot {
        self.planned += 1;
        self.queue.insert((at, self.planned), happening);
        (at, self.planned)
    }

    fn free_lane(&mut self) {
        let at = self.next_spawn.max(self.now);
        self.next_spawn = at + self.world.starting;
        self.plan(at, Happening::Spawn);
    }

    fn happen(&mut self, happening: Happening) {
        match happening {
            Happening::Spawn => self.spawn(),
            Happening::Timer(id) => self.step(id, None),
            Happening::News(id, input) => self.step(id, Some(input)),
            Happening::Visit(id, visit) => self.visit(id, &visit),
            Happening::Upset(Upset::Deleted) => self.stored.clear(),
            Happening::Upset(Upset::ClockForward(by)) => self.epoch += by,
            Happening::Upset(Upset::ClockBack(by)) => self.epoch -= by,
            Happening::Upset(Upset::Deaf) => self.are_calls_lost = true,
        }
    }

    fn spawn(&mut self) {
        let id = self.processes.len();
        let Some(run) = self.world.runs.get(id) else {
            return;
        };
        let check = CheckSpec {
            kind: "simulated",
            target: String::new(),
            source: run.source,
            inverted: false,
            fail_if: None,
        };
        let mut engine = Engine::new(run.policy, Schedule::new(run.schedule, &[]), vec![check]);
        if self.world.shares {
            engine.take_turns();
        }
        self.processes.push(Process {
            engine,
            steps: 0,
            suspended_until: Time::ZERO,
            joined_line: None,
            timer: None,
            answer: None,
        });
        self.trace.lives.push(Life {
            began: self.now,
            ..Life::default()
        });
        self.step(id, None);
    }

    fn step(&mut self, id: usize, input: Option<Input>) {
        let (life, process) = (&mut self.trace.lives[id], &mut self.processes[id]);
        if life.has_died || life.end.is_some() {
            return;
        }
        let (began, age) = (life.began, self.now - life.began);
        process.steps += 1;
        let mishap = self.world.runs[id].mishap;
        match mishap.filter(|&(step, _)| step == process.steps) {
            Some((_, Mishap::Death)) => {
                life.has_died = true;
                return self.free_lane();
            }
            Some((_, Mishap::Suspension(time))) => process.suspended_until = self.now + time,
            Some((_, Mishap::Signal)) => {
                process
                    .engine
                    .handle(age, Input::Aborted(Outcome::Interrupted(TERM)));
            }
            None => {}
        }
        if let until = process.suspended_until
            && until > self.now
        {
            self.plan(
                until,
                input.map_or(Happening::Timer(id), |input| Happening::News(id, input)),
            );
            return;
        }
        if let Some(input) = input {
            process.engine.handle(age, input);
        }
        let orders = process.engine.advance(age);
        if let Some(timer) = process.timer.take() {
            self.queue.remove(&timer);
        }
        if let Some(timeout) = process.engine.next_timeout() {
            self.processes[id].timer = Some(self.plan(began + timeout, Happening::Timer(id)));
        }
        orders.into_iter().for_each(|order| self.obey(id, order));
    }

    fn obey(&mut self, id: usize, order: Order) {
        match order {
            Order::Start { .. } => self.start(id),
            Order::Cancel(_, cut) => {
                let answer = self.processes[id].answer.take();
                if answer.and_then(|slot| self.queue.remove(&slot)).is_some() {
                    self.plan(
                        self.now,
                        Happening::News(id, Input::Found(0, Finding::cut(cut))),
                    );
                }
            }
            Order::Visit(visit) => {
                self.plan(
                    self.now + self.world.visit_takes,
                    Happening::Visit(id, visit),
                );
            }
            Order::Finish(outcome) => {
                self.trace.lives[id].end = Some((self.now, outcome));
                self.free_lane();
            }
            Order::Watch | Order::ForgetWakes | Order::Tell(_) => {}
        }
    }

    fn start(&mut self, id: usize) {
        let (ended, passes) = self.server.answer(self.world, self.now);
        let fault = self.world.runs[id].fault;
        let passes = passes && fault.is_none();
        let again = match (fault, self.world.server) {
            (Some(Fault::StoppedByRule), _) => Again::Never,
            (
                None,
                Server::Down {
                    retry_after: Some(delay),
                    ..
                },
            ) => Again::After(delay),
            _ => Again::OnSchedule,
        };
        let truth = if passes { Truth::Holds } else { Truth::Fails };
        let is_triaged = self.world.runs[id].policy.limits.outage.is_some();
        let finding = Finding {
            triage: (is_triaged && !passes).then_some(Verdict::Transient),
            ..Finding::new(truth, "").again(again)
        };
        let found = Input::Found(0, finding);
        self.processes[id].answer = Some(self.plan(ended, Happening::News(id, found)));
        self.trace.tries.push(Try {
            run: id,
            joined_line: self.processes[id].joined_line.take(),
            began: self.now,
            ended,
            passes,
        });
    }

    fn visit(&mut self, id: usize, visit: &Visit) {
        self.trace.visits.push(self.now);
        let mut board = Board::from_numbers(&self.stored).unwrap_or_default();
        // A new board names run 0 as the last to start.
        let visited = board.visit(self.epoch + self.now, id as u64 + 1, visit);
        self.stored = board.to_numbers();
        if let Some(reply) = visited.reply {
            if reply.place.is_some() {
                self.processes[id].joined_line.get_or_insert(self.now);
            }
            self.plan(self.now, Happening::News(id, Input::Replied(reply)));
        }
        if !self.are_calls_lost {
            for run in visited.called {
                self.plan(self.now, Happening::News(run as usize - 1, Input::Called));
            }
        }
    }
}
