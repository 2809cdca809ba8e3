//! Waits for one stage after another, and adds up what they came to.

use super::context::RunContext;
use super::probes::Probes;
use super::stage::StageDriver;
use super::start::start_group;
use crate::check::Moment;
use crate::check::command::{Command, Role};
use crate::config;
use crate::engine::Engine;
use crate::model::{CheckSpec, CheckStatus, Outcome, Reason, Record, TIMED_OUT, words};
use crate::process::Loss;
use crate::schedule::{Readiness, Schedule};
use crate::sys::Poller;

/// The whole wait.
pub(super) struct Waited {
    pub outcome: Outcome,
    pub record: Record,
    /// Those of every stage, be it reached or not.
    pub checks: Vec<CheckStatus>,
    /// A command among the checks could not be started.
    pub never_started: bool,
    pub readiness: Option<Readiness>,
    /// About the commands among the checks.
    pub hints: Vec<String>,
}

/// A stage whose turn has not come.
struct Pending {
    specs: Vec<CheckSpec>,
    /// The group of each of its probes.
    groups: Vec<usize>,
    probes: Probes,
    services: Option<config::ServiceGroup>,
    commands: Vec<config::CommandConfig>,
}

/// `past` holds when earlier runs became ready, for `--learn`.
pub(super) fn wait(
    context: &mut RunContext,
    stages: Vec<config::Stage>,
    past: &[Readiness],
) -> Waited {
    let mut stages: Vec<Pending> = stages
        .into_iter()
        .map(|stage| Pending::new(stage, context))
        .collect();
    let specs = stages.iter().flat_map(|stage| &stage.specs);
    let mut waited = Waited {
        outcome: Outcome::Success,
        record: Record::default(),
        checks: specs.cloned().map(CheckStatus::new).collect(),
        never_started: false,
        readiness: None,
        hints: Vec::new(),
    };
    // What --fresh compares with must be known before any service can change it.
    if context.config.starts_services && stages.iter_mut().any(|stage| stage.prepare().is_err()) {
        waited.outcome = context
            .interruption()
            .unwrap_or(Outcome::Timeout(TIMED_OUT));
        return waited;
    }
    let last = stages.len().saturating_sub(1);
    let mut first_check = 0;
    for (index, stage) in stages.into_iter().enumerate() {
        // What has been learned is when the last stage ends. It would only make the others late.
        let past = if index == last { past } else { &[] };
        let count = stage.specs.len();
        waited.outcome = stage.run(context, past, first_check, &mut waited);
        if waited.outcome != Outcome::Success {
            break;
        }
        first_check += count;
    }
    waited
}

impl Pending {
    fn new(stage: config::Stage, context: &mut RunContext) -> Self {
        stage
            .services
            .iter()
            .for_each(|group| context.services.declare(group));
        Self {
            specs: stage.specs(),
            groups: stage.checks.iter().map(|check| check.group).collect(),
            probes: Probes::new(stage.checks, context.config.deadline()),
            services: stage.services,
            commands: stage.commands,
        }
    }

    fn prepare(&mut self) -> std::io::Result<()> {
        let ids: Vec<_> = (0..self.probes.count()).collect();
        self.probes.prepare(&ids, Moment::RunStarts)
    }

    /// Its checks are those of `waited` from `first_check` on.
    fn run(
        mut self,
        context: &mut RunContext,
        past: &[Readiness],
        first_check: usize,
        waited: &mut Waited,
    ) -> Outcome {
        if let Some(group) = &self.services {
            let checks = self.specs.iter().enumerate().zip(&self.groups);
            let own: Vec<_> = checks
                .filter(|&(_, &of)| of == group.number)
                .map(|(check, _)| check)
                .collect();
            if let Err(outcome) = start_group(context, group, &mut self.probes, &own) {
                return outcome;
            }
        }
        let config = context.config;
        let first_command = first_check + self.probes.count();
        let mut engine = Engine::new(
            config.policy,
            Schedule::new(config.schedule, past),
            self.specs,
        );
        let mut stage = StageDriver::new(context, self.probes, &self.commands);
        let mut outcome = stage.drive(&mut engine);
        let commands = stage.commands;

        for (status, now) in waited.checks[first_check..]
            .iter_mut()
            .zip(engine.statuses())
        {
            *status = now.clone();
        }
        for (mut command, status) in commands
            .into_iter()
            .zip(&mut waited.checks[first_command..])
        {
            waited.never_started |= command.never_started;
            waited.hints.extend(command.hint.take());
            outcome = release_output(outcome, &mut command, status, context.poller);
        }
        waited.readiness = engine.readiness();
        waited.record.append(engine.into_record());
        outcome
    }
}

/// Sends the output that was held to the end. A success whose output does not arrive is none.
fn release_output(
    outcome: Outcome,
    command: &mut Command,
    status: &mut CheckStatus,
    poller: &mut Poller,
) -> Outcome {
    let is_check = matches!(command.role, Role::Check { .. });
    let succeeded = outcome == Outcome::Success && is_check && status.passes();
    match command.runner.output.release(succeeded, poller) {
        Err(error) => Outcome::Error(words::error(&error)),
        Ok(Some(loss)) if outcome == Outcome::Success => {
            status.fail(Reason::Found(loss.reason().into()));
            match loss {
                Loss::Cut => Outcome::Timeout(TIMED_OUT),
                Loss::ReaderGone => Outcome::Stopped(loss.status()),
            }
        }
        Ok(_) => outcome,
    }
}
