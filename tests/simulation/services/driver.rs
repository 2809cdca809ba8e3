//! Drives a lifecycle through a world, and keeps a trace. A wait stands for an engine, whose own
//! properties are held elsewhere: it ends by the deadline, and soon after it is cancelled.

use rand::{RngExt, SeedableRng};
use smartdelay::engine::Time;
use smartdelay::engine::lifecycle::{
    Answering, Instruction, Lifecycle, News, Notice, ServiceId, Step, StepResult,
};
use smartdelay::model::{Crash, Exit, Outcome, Signal, TIMED_OUT};

use super::world::{Dice, MishapKind, OldServers, World};
use crate::world::ms;

pub const TERM: Signal = Signal {
    number: 15,
    name: Some("TERM"),
};
const MOST_TURNS: usize = 1_000;

#[derive(Debug, Default)]
pub struct Trace {
    pub steps: Vec<TracedStep>,
    /// What has befallen the services, and when and in which stage, whether or not the lifecycle has heard of it.
    pub mishaps: Vec<(Time, usize, MishapKind)>,
    /// For each service that was adopted: when it crashes.
    pub adopted: Vec<Option<Time>>,
    pub notices: Vec<(Time, Notice)>,
    /// The exit status. `None` if the run hangs or spins.
    pub status: Option<u32>,
}

#[derive(Debug)]
pub struct TracedStep {
    pub step: Step,
    pub began: Time,
    /// `None` for as long as it hangs.
    pub ends: Option<Time>,
    pub result: StepResult,
}

/// News of a mishap that has yet to reach the lifecycle.
struct Untold {
    happens: Time,
    arrives: Time,
    news: News,
}

struct Driver<'a> {
    world: &'a World,
    dice: Dice,
    now: Time,
    trace: Trace,
    is_step_under_way: bool,
    untold: Vec<Untold>,
}

pub fn simulate(world: &World) -> Trace {
    let mut lifecycle = Lifecycle::new(world.plan.clone());
    let mut driver = Driver {
        world,
        dice: Dice::seed_from_u64(!world.seed),
        now: Time::ZERO,
        trace: Trace::default(),
        is_step_under_way: false,
        untold: Vec::new(),
    };
    let stop = News::StopWanted(Outcome::ServiceFailed("it has been asked to stop".into()));
    world
        .stop_wanted
        .into_iter()
        .for_each(|moment| driver.tell_at(moment, stop.clone()));
    for _ in 0..MOST_TURNS {
        driver
            .news()
            .into_iter()
            .for_each(|news| lifecycle.handle(driver.now, news));
        for instruction in lifecycle.advance(driver.now) {
            if instruction == Instruction::Finish {
                assert!(
                    !driver.is_step_under_way,
                    "{world:#?} finished during a step"
                );
                driver.trace.status = Some(lifecycle.exit_status());
                return driver.trace;
            }
            driver.carry_out(instruction);
        }
        let moments = [driver.next_news(), lifecycle.next_timeout()];
        let Some(next) = moments.into_iter().flatten().min() else {
            break;
        };
        driver.now = next;
    }
    driver.trace
}

impl Driver<'_> {
    fn step_under_way(&mut self) -> Option<&mut TracedStep> {
        self.trace
            .steps
            .last_mut()
            .filter(|_| self.is_step_under_way)
    }

    fn next_news(&mut self) -> Option<Time> {
        let step_ends = self.step_under_way().and_then(|step| step.ends);
        let signal = self.world.signal.filter(|&signal| signal > self.now);
        let untold = self.untold.iter().map(|untold| untold.arrives);
        untold.chain(step_ends).chain(signal).min()
    }

    fn news(&mut self) -> Vec<News> {
        let now = self.now;
        let arrived = self.untold.extract_if(.., |untold| untold.arrives <= now);
        let mut news: Vec<_> = arrived.map(|untold| untold.news).collect();
        for _ in news
            .clone()
            .iter()
            .filter(|news| matches!(news, News::Adopted))
        {
            let crashes_after = self.world.detached[self.trace.adopted.len()].crashes_after;
            let crashes_at = crashes_after.map(|after| now + after);
            let crash = News::AdoptedCrashed(Crash::new("detached", "exit 3"), None);
            crashes_at
                .into_iter()
                .for_each(|moment| self.tell_at(moment, crash.clone()));
            self.trace.adopted.push(crashes_at);
        }
        let has_ended = |step: &&mut TracedStep| step.ends.is_some_and(|ends| ends <= now);
        if let Some(step) = self.step_under_way().filter(has_ended) {
            news.push(News::StepEnded(step.result.clone()));
            self.is_step_under_way = false;
        }
        if self.world.signal.is_some_and(|signal| signal <= now) {
            news.insert(0, News::Interrupted(TERM));
        }
        news
    }

    fn carry_out(&mut self, instruction: Instruction) {
        let now = self.now;
        match instruction {
            Instruction::Begin(step) => self.begin(step),
            Instruction::Cancel(_) => {
                let step = self.step_under_way().expect("there is no step to cancel");
                let soon = now + ms(20);
                step.ends = Some(step.ends.map_or(soon, |ends| ends.min(soon)));
            }
            Instruction::Examine {
                service,
                tries_servers,
            } => {
                let does_answer = tries_servers && self.world.stages[service.stage].still_answers;
                let news = News::Examined {
                    answering: does_answer.then(|| answering(true)),
                    last_lines: Vec::new(),
                };
                let takes = ms(self.dice.random_range(0..=30));
                self.tell_at(now + takes, news);
            }
            Instruction::Tell(notice) => {
                if notice == Notice::Stopping {
                    self.untold
                        .retain(|untold| !matches!(untold.news, News::Adopted));
                }
                self.trace.notices.push((now, notice));
            }
            Instruction::Finish => {}
        }
    }

    fn tell_at(&mut self, moment: Time, news: News) {
        self.untold.push(Untold {
            happens: moment,
            arrives: moment,
            news,
        });
    }

    fn begin(&mut self, step: Step) {
        assert!(
            !self.is_step_under_way,
            "{step:?} began during another step"
        );
        self.is_step_under_way = true;
        let mut traced = TracedStep {
            step,
            began: self.now,
            ends: self.draw_end(step),
            result: self.result_of(step),
        };
        match (step, self.world.plan.timeout) {
            (Step::Start(stage), _) => self.start_services(stage),
            (Step::Wait(_), Some(deadline)) if traced.ends.is_none_or(|ends| ends > deadline) => {
                traced.ends = Some(deadline.max(self.now));
                traced.result = StepResult::Failed(Outcome::Timeout(TIMED_OUT));
            }
            (Step::RunCommand, _) => {
                for detached in &self.world.detached {
                    self.tell_at(self.now + detached.after, News::Adopted);
                }
            }
            (Step::CatchUp(_) | Step::LastCatchUp, _) => {
                let so_far = self.untold.iter_mut().filter(|one| one.happens <= self.now);
                so_far.for_each(|one| {
                    one.arrives = one.arrives.min(traced.ends.unwrap_or(Time::MAX))
                });
            }
            _ => {}
        }
        self.trace.steps.push(traced);
    }

    /// A step of the wait may hang, if something is going to end the wait.
    fn draw_end(&mut self, step: Step) -> Option<Time> {
        let is_limited = self.world.plan.timeout.is_some() || self.world.signal.is_some();
        let (longest, may_hang) = match step {
            Step::Hold => return None,
            Step::Start(_) | Step::Detach | Step::LastCatchUp => (10, false),
            Step::Prepare(..) | Step::Guard(_) | Step::CatchUp(_) => (40, is_limited),
            Step::Wait(_) => (1_200, is_limited),
            Step::RunCommand | Step::TearDown { .. } | Step::Stop(_) | Step::StopAdopted(_) => {
                (1_500, false)
            }
            Step::FlushOutput => (10, false),
        };
        let hangs = may_hang && self.dice.random_bool(0.03);
        (!hangs).then(|| self.now + ms(self.dice.random_range(0..=longest)))
    }

    fn result_of(&self, step: Step) -> StepResult {
        let stages = &self.world.stages;
        match step {
            Step::Guard(stage) if stages[stage].old_servers != OldServers::None => {
                StepResult::ServersAnswer(answering(stages[stage].old_servers == OldServers::All))
            }
            Step::Start(stage) if !stages[stage].can_start => {
                StepResult::Failed(Outcome::Error("no process is to be had".into()))
            }
            Step::Wait(stage) if !stages[stage].checks_pass => {
                StepResult::Failed(Outcome::MaxAttempts(1))
            }
            Step::RunCommand => StepResult::Exited(self.world.command_status),
            _ => StepResult::Done,
        }
    }

    fn start_services(&mut self, stage: usize) {
        for (index, mishap) in self.world.stages[stage].mishaps.iter().enumerate() {
            let Some(mishap) = mishap else {
                continue;
            };
            let (service, happens) = (ServiceId { stage, index }, self.now + mishap.after);
            self.trace.mishaps.push((happens, stage, mishap.kind));
            let news = match mishap.kind {
                MishapKind::Exit(code) => vec![
                    News::ServiceExited(service, Exit::Code(code)),
                    News::LastProcessEnded(service),
                ],
                MishapKind::FatalLine => vec![News::FatalLine(service, "FATAL".into())],
            };
            self.untold.extend(news.into_iter().map(|news| Untold {
                happens,
                arrives: happens + mishap.lag,
                news,
            }));
        }
    }
}

fn answering(are_all: bool) -> Answering {
    let first = "server".into();
    Answering { first, are_all }
}
