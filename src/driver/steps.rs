//! Does the steps of the lifecycle. None blocks: each is begun, and then tended until it has a result.

use std::ffi::OsString;
use std::time::Instant;

use anyhow::Result;

use super::learn_file::LearnFile;
use super::run::Driver;
use super::stage::ServerPoll;
use super::wait::StageWait;
use crate::config::ServiceUse;
use crate::detached::AdoptedStop;
use crate::engine::Engine;
use crate::engine::lifecycle::{StageId, Step, StepResult};
use crate::model::{CommandRecord, Cut, Moment, Outcome, words};
use crate::process::{Service, describe_ending, program_name};
use crate::schedule::Schedule;
use crate::sys::{Ending, Launch, interrupt, is_past, with_max_grace};

/// A step that is under way.
pub(super) enum ActiveStep {
    Preparing(StageId),
    Guarding(StageId, ServerPoll),
    /// One service in each turn of the loop, since hundreds take a while.
    Starting(StageId),
    Waiting(StageId, Box<StageWait>),
    CatchingUp,
    RunningCommand {
        program: OsString,
        began: Instant,
    },
    Holding,
    TearingDown {
        program: OsString,
    },
    Stopping(StageId),
    StoppingAdopted(AdoptedStop),
    FlushingOutput {
        until: Option<Instant>,
    },
    /// It took no time, or could not be begun.
    Over(StepResult),
}

impl Driver<'_> {
    pub(super) fn begin(&mut self, step: Step) -> ActiveStep {
        let begun = match step {
            Step::Prepare(stage, moment) => self.prepare(stage, moment),
            Step::Guard(stage) => Ok(ActiveStep::Guarding(
                stage,
                self.stages[stage].poll_servers(),
            )),
            Step::Start(stage) => Ok(ActiveStep::Starting(stage)),
            Step::Wait(stage) => Ok(self.wait(stage)),
            Step::CatchUp(_) | Step::LastCatchUp => {
                self.services.all().for_each(Service::catch_up);
                Ok(ActiveStep::CatchingUp)
            }
            Step::RunCommand => self.run_command(),
            Step::Detach => Ok(ActiveStep::Over(self.detach())),
            Step::Hold => Ok(ActiveStep::Holding),
            Step::TearDown {
                stage,
                index,
                status,
            } => Ok(self.tear_down(stage, index, status)),
            Step::Stop(stage) => {
                self.results.stop_began.get_or_insert_with(Instant::now);
                self.services.of_stage(stage).for_each(Service::stop);
                Ok(ActiveStep::Stopping(stage))
            }
            Step::StopAdopted(index) => {
                self.results.stop_began.get_or_insert_with(Instant::now);
                let status = self.lifecycle.exit_status();
                let stop = self
                    .role
                    .supervisor()
                    .map(|supervisor| supervisor.begin_stop(index, status));
                Ok(stop.map_or(
                    ActiveStep::Over(StepResult::Done),
                    ActiveStep::StoppingAdopted,
                ))
            }
            Step::FlushOutput => {
                self.results.stop_took = self.results.stop_began.map(|began| began.elapsed());
                self.services.stop_reading();
                // The pipes are emptied at once, so only a costly pattern can run into this limit.
                let until = with_max_grace(None);
                Ok(ActiveStep::FlushingOutput { until })
            }
        };
        begun.unwrap_or_else(|error| ActiveStep::Over(failed(&error)))
    }

    /// Makes the step end soon. The threads of a step that runs no command are left behind.
    pub(super) fn cancel(&mut self, mut active: ActiveStep, outcome: Outcome) -> ActiveStep {
        match &mut active {
            ActiveStep::Waiting(_, wait) => wait.abort(outcome),
            ActiveStep::RunningCommand { .. } => self.context.tree.stop(Cut::Abandoned),
            ActiveStep::CatchingUp if matches!(outcome, Outcome::Timeout(_)) => {
                let hint = "the checks passed, but the services' output was still being searched; try a simpler pattern";
                self.results.hints.push(hint.into());
                return ActiveStep::Over(StepResult::Done);
            }
            _ => return ActiveStep::Over(StepResult::Done),
        }
        active
    }

    /// Gives the result once the step is over.
    pub(super) fn tend(&mut self, active: &mut ActiveStep) -> Option<StepResult> {
        let is_done = match active {
            ActiveStep::Preparing(stage) => self.stages[*stage].probes.are_prepared(),
            ActiveStep::Guarding(stage, poll) => {
                let checks = &mut self.stages[*stage];
                checks
                    .has_polled(poll)
                    .then(|| checks.note_earlier_answers(poll))?;
                return Some(
                    checks
                        .answering(poll)
                        .map_or(StepResult::Done, StepResult::ServersAnswer),
                );
            }
            ActiveStep::Starting(stage) => {
                match self
                    .services
                    .start_next(*stage, &self.stages[*stage], &self.context)
                {
                    Ok(is_last) => is_last,
                    Err(error) => return Some(failed(&error)),
                }
            }
            ActiveStep::Waiting(stage, wait) => {
                let checks = &mut self.stages[*stage];
                return Some(
                    match wait.tend(checks, &mut self.context, &mut self.results)? {
                        Outcome::Success => StepResult::Done,
                        outcome => StepResult::Failed(outcome),
                    },
                );
            }
            ActiveStep::CatchingUp => self.services.all().all(Service::has_caught_up),
            ActiveStep::RunningCommand { program, began } => {
                return Some(match self.context.take_ending()? {
                    Ok(ending) => self.command_ended(program, ending, *began),
                    Err(error) => failed(&error),
                });
            }
            ActiveStep::Holding => false,
            ActiveStep::StoppingAdopted(stop) => {
                if let Err(cause) = self.role.supervisor()?.tend_stop(stop)? {
                    // The closing line may have an earlier failure to name.
                    self.context.console.warn(&cause);
                    let left = "a service could not be stopped";
                    return Some(StepResult::Failed(Outcome::Error(left.into())));
                }
                true
            }
            ActiveStep::TearingDown { program } => {
                let ending = self.context.take_ending()?;
                self.teardown_ended(program, ending);
                true
            }
            ActiveStep::Stopping(stage) => self.services.of_stage(*stage).all(|one| one.is_gone()),
            ActiveStep::FlushingOutput { until } if is_past(*until) => {
                self.services
                    .all()
                    .for_each(|service| service.abandon_search());
                true
            }
            ActiveStep::FlushingOutput { .. } => self.services.all().all(Service::output_has_ended),
            ActiveStep::Over(result) => return Some(result.clone()),
        };
        is_done.then_some(StepResult::Done)
    }

    pub(super) fn timeout_of(&self, active: &ActiveStep) -> Option<Instant> {
        match active {
            ActiveStep::Guarding(stage, _) => self.stages[*stage].probes.next_timeout(),
            ActiveStep::Waiting(stage, wait) => {
                wait.next_timeout(&self.stages[*stage], self.context.config)
            }
            ActiveStep::Starting(_) => Some(Instant::now()),
            ActiveStep::StoppingAdopted(stop) => stop.answer_by,
            ActiveStep::FlushingOutput { until } => *until,
            _ => None,
        }
    }

    fn prepare(&mut self, stage: StageId, moment: Moment) -> Result<ActiveStep> {
        if matches!(moment, Moment::GroupIsReused | Moment::StageIsJoined) {
            self.services.mark_reused(stage);
        }
        let checks = &mut self.stages[stage];
        let ids = match moment {
            Moment::RunStarts => (0..checks.probes.count()).collect(),
            Moment::StageIsJoined => {
                let all = 0..checks.probes.count();
                all.filter(|&id| checks.statuses[id].is_awaited()).collect()
            }
            Moment::GroupStarts | Moment::GroupIsReused => checks.of_services.clone(),
        };
        checks.probes.prepare(&ids, moment)?;
        Ok(ActiveStep::Preparing(stage))
    }

    fn wait(&mut self, stage: StageId) -> ActiveStep {
        let config = self.context.config;
        self.results.last_stage = Some(stage);
        // What has been learned is when the last stage ends. It would only make the others late.
        let is_last = stage + 1 == self.stages.len();
        let learn_file = self.learn_file.as_ref().filter(|_| is_last);
        let past = learn_file.map(LearnFile::past).unwrap_or_default();
        let checks = &self.stages[stage];
        let schedule = Schedule::new(config.schedule, &past);
        let engine = Engine::new(config.policy, schedule, checks.specs());
        ActiveStep::Waiting(stage, Box::new(StageWait::new(engine, checks, config)))
    }

    fn run_command(&mut self) -> Result<ActiveStep> {
        let argv = self.context.config.then.as_deref().unwrap_or_default();
        let variables = self.context.variables_of(self.last_attempt());
        let began = Instant::now();
        let mut launch = Launch::new(argv, variables);
        if let ServiceUse::Supervised { limit: Some(limit) } = self.context.config.services {
            launch.limit = Some(began + limit);
        }
        self.context.spawn(launch)?;
        let program = argv[0].clone();
        Ok(ActiveStep::RunningCommand { program, began })
    }

    fn command_ended(&mut self, program: &OsString, ending: Ending, began: Instant) -> StepResult {
        // It was given our signal, and what it made of that is its status.
        let ending = match ending {
            Ending::Stopped {
                cut: Cut::Interrupted,
                exit: Some(exit),
                ..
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

    /// The report is that of the wait. If it cannot be written, the services are not kept.
    fn detach(&mut self) -> StepResult {
        let (outcome, _) = self.report();
        let (Outcome::Success, Some(holder)) = (&outcome, self.role.holder()) else {
            return StepResult::Failed(outcome);
        };
        self.context.tree.dismiss_helpers();
        holder.release_caller(self.results.elapsed);
        self.context.console.write_plainly();
        StepResult::Done
    }

    fn tear_down(&mut self, stage: StageId, index: usize, status: u32) -> ActiveStep {
        self.results.stop_began.get_or_insert_with(Instant::now);
        let Some(group) = self.services.config(stage) else {
            return ActiveStep::Over(StepResult::Done);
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
            Ok(()) => ActiveStep::TearingDown { program },
            Err(error) => {
                self.teardown_ended(&program, Err(error));
                ActiveStep::Over(StepResult::Done)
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
        if let Some(holder) = self.role.holder() {
            holder.warn(warning);
        }
    }
}

fn failed(error: &anyhow::Error) -> StepResult {
    StepResult::Failed(Outcome::Error(words::error(error)))
}
