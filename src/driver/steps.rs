//! Does the steps of the lifecycle. None blocks: each is begun, and then tended until it has a result.

use std::ffi::OsString;
use std::time::Instant;

use anyhow::Result;

use super::history::History;
use super::run::Driver;
use super::stage::ServerPoll;
use super::wait::StageWait;
use crate::engine::Engine;
use crate::engine::lifecycle::{StageId, Step, StepResult};
use crate::model::{CommandRecord, Moment, Outcome, words};
use crate::process::{Service, describe_ending, program_name};
use crate::schedule::Schedule;
use crate::sys::{Ending, Launch, interrupt, is_past, with_max_grace};

/// A step that is under way.
pub(super) enum Activity {
    Preparing(StageId),
    Guarding(StageId, ServerPoll),
    Waiting(StageId, Box<StageWait>),
    CatchingUp,
    RunningCommand {
        program: OsString,
        began: Instant,
    },
    TearingDown {
        program: OsString,
    },
    Stopping(StageId),
    Draining {
        until: Option<Instant>,
    },
    /// It took no time, or could not be begun.
    Over(StepResult),
}

impl Activity {
    /// Only a wait has commands to stop. The threads of the other steps are left behind.
    pub(super) fn cancel(activity: &mut Option<Self>, outcome: Outcome) {
        match activity {
            Some(Self::Waiting(_, wait)) => wait.abort(outcome),
            _ => *activity = Some(Self::Over(StepResult::Done)),
        }
    }
}

impl Driver<'_> {
    pub(super) fn begin(&mut self, step: Step) -> Activity {
        let begun = match step {
            Step::Prepare(stage, moment) => self.prepare(stage, moment),
            Step::Guard(stage) => Ok(Activity::Guarding(stage, self.stages[stage].poll_servers())),
            Step::Start(stage) => {
                let started = self
                    .services
                    .start(stage, &self.stages[stage], &self.context);
                started.map(|()| Activity::Over(StepResult::Done))
            }
            Step::Wait(stage) => Ok(self.wait(stage)),
            Step::CatchUp(_) => {
                self.services.all().for_each(Service::catch_up);
                Ok(Activity::CatchingUp)
            }
            Step::RunCommand => self.run_command(),
            Step::TearDown {
                stage,
                index,
                status,
            } => Ok(self.tear_down(stage, index, status)),
            Step::Stop(stage) => {
                self.results.stop_began.get_or_insert_with(Instant::now);
                self.services.of_stage(stage).for_each(Service::stop);
                Ok(Activity::Stopping(stage))
            }
            Step::Drain => {
                self.results.stop_took = self.results.stop_began.map(|began| began.elapsed());
                self.services.stop_reading();
                // Only a costly search can take that long.
                let until = with_max_grace(None);
                Ok(Activity::Draining { until })
            }
        };
        begun.unwrap_or_else(|error| Activity::Over(failed(&error)))
    }

    /// Gives the result once the step is over.
    pub(super) fn tend(&mut self, activity: &mut Activity) -> Option<StepResult> {
        let is_done = match activity {
            Activity::Preparing(stage) => self.stages[*stage].probes.are_prepared(),
            Activity::Guarding(stage, poll) => return self.stages[*stage].tend_poll(poll),
            Activity::Waiting(stage, wait) => {
                let checks = &mut self.stages[*stage];
                return Some(
                    match wait.tend(checks, &mut self.context, &mut self.results)? {
                        Outcome::Success => StepResult::Done,
                        outcome => StepResult::Failed(outcome),
                    },
                );
            }
            Activity::CatchingUp => self.services.all().all(Service::has_caught_up),
            Activity::RunningCommand { program, began } => {
                return Some(match self.context.take_ending()? {
                    Ok(ending) => self.command_ended(program, ending, *began),
                    Err(error) => failed(&error),
                });
            }
            Activity::TearingDown { program } => {
                let ending = self.context.take_ending()?;
                self.teardown_ended(program, ending);
                true
            }
            Activity::Stopping(stage) => self.services.of_stage(*stage).all(|one| one.is_gone()),
            Activity::Draining { until } => {
                self.services.all().all(Service::output_has_ended) || is_past(*until)
            }
            Activity::Over(result) => return Some(result.clone()),
        };
        is_done.then_some(StepResult::Done)
    }

    pub(super) fn timeout_of(&self, activity: &Activity) -> Option<Instant> {
        match activity {
            Activity::Guarding(stage, _) => self.stages[*stage].probes.next_timeout(),
            Activity::Waiting(stage, wait) => {
                wait.next_timeout(&self.stages[*stage], self.context.config)
            }
            Activity::Draining { until } => *until,
            _ => None,
        }
    }

    fn prepare(&mut self, stage: StageId, moment: Moment) -> Result<Activity> {
        if moment == Moment::GroupIsReused {
            self.services.mark_reused(stage);
        }
        let checks = &mut self.stages[stage];
        let ids = match moment {
            Moment::RunStarts => (0..checks.probes.count()).collect(),
            Moment::GroupStarts | Moment::GroupIsReused => checks.of_services.clone(),
        };
        checks.probes.prepare(&ids, moment)?;
        Ok(Activity::Preparing(stage))
    }

    fn wait(&mut self, stage: StageId) -> Activity {
        let config = self.context.config;
        // What has been learned is when the last stage ends. It would only make the others late.
        let is_last = stage + 1 == self.stages.len();
        let history = self.history.as_ref().filter(|_| is_last);
        let past = history.map(History::past).unwrap_or_default();
        let checks = &self.stages[stage];
        let schedule = Schedule::new(config.schedule, &past);
        let engine = Engine::new(config.policy, schedule, checks.specs());
        Activity::Waiting(stage, Box::new(StageWait::new(engine, checks, config)))
    }

    fn run_command(&mut self) -> Result<Activity> {
        let argv = self.context.config.then.as_deref().unwrap_or_default();
        let variables = self.context.variables_of(self.last_attempt());
        let began = Instant::now();
        self.context.spawn(Launch::new(argv, variables))?;
        let program = argv[0].clone();
        Ok(Activity::RunningCommand { program, began })
    }

    fn command_ended(&mut self, program: &OsString, ending: Ending, began: Instant) -> StepResult {
        // It was given our signal, and what it made of that is its status.
        let ending = match ending {
            Ending::Stopped {
                exit: Some(exit), ..
            } => Ending::Exited(exit),
            ending => ending,
        };
        self.results.never_started = matches!(ending, Ending::NeverStarted(_));
        self.results.command = Some(CommandRecord {
            name: program_name(program),
            status: ending.status(),
            reason: describe_ending(&ending, program),
            took: began.elapsed(),
        });
        StepResult::Exited(ending.status())
    }

    fn tear_down(&mut self, stage: StageId, index: usize, status: u8) -> Activity {
        self.results.stop_began.get_or_insert_with(Instant::now);
        let Some(group) = self.services.config(stage) else {
            return Activity::Over(StepResult::Done);
        };
        let argv = group.teardowns[index].clone();
        let program = argv[0].clone();
        if interrupt().is_some() {
            self.context.tree.forget_interrupts();
        }
        match self
            .context
            .spawn_side_script(&argv, self.last_attempt(), status)
        {
            Ok(()) => Activity::TearingDown { program },
            Err(error) => {
                self.teardown_ended(&program, Err(error));
                Activity::Over(StepResult::Done)
            }
        }
    }

    /// Its failure is only a warning.
    fn teardown_ended(&mut self, program: &OsString, ending: Result<Ending>) {
        let failure = match ending {
            Ok(ending) if ending.status() == 0 => return,
            Ok(ending) => describe_ending(&ending, program).to_string(),
            Err(error) => words::error(&error),
        };
        let warning = format!("--teardown failed: {failure}");
        self.context.console.warn(&warning);
    }
}

fn failed(error: &anyhow::Error) -> StepResult {
    StepResult::Failed(Outcome::Error(words::error(error)))
}
