//! One stage's checks: before, during and after its wait.

use std::sync::Arc;
use std::time::Instant;

use super::probes::Probes;
use crate::config::{self, CommandConfig};
use crate::engine::lifecycle::StepResult;
use crate::engine::{CheckId, Input};
use crate::model::{CheckSpec, CheckStatus};
use crate::process::Listener;

pub(super) struct StageChecks {
    /// Those of the probes, and then those of the commands.
    pub statuses: Vec<CheckStatus>,
    pub probes: Probes,
    pub commands: Vec<CommandConfig>,
    /// The checks of the group that has the stage's services.
    pub of_services: Vec<CheckId>,
}

/// One try of each server of a stage's services.
pub(super) struct ServerPoll {
    servers: Vec<CheckId>,
    answers: Vec<Input>,
}

impl StageChecks {
    pub(super) fn new(stage: config::Stage, deadline: Option<Instant>) -> Self {
        let group = stage.services.as_ref().map(|group| group.number);
        let is_of_services = |&id: &CheckId| Some(stage.checks[id].group) == group;
        Self {
            statuses: stage.specs().into_iter().map(CheckStatus::new).collect(),
            of_services: (0..stage.checks.len()).filter(is_of_services).collect(),
            probes: Probes::new(stage.checks, deadline),
            commands: stage.commands,
        }
    }

    pub(super) fn specs(&self) -> Vec<CheckSpec> {
        let statuses = self.statuses.iter();
        statuses.map(|status| status.spec.clone()).collect()
    }

    /// What the checks want to hear from the stage's services.
    pub(super) fn listeners(&self) -> Vec<Arc<Listener>> {
        let probes = self
            .of_services
            .iter()
            .filter_map(|&id| self.probes.idle(id));
        probes
            .filter_map(|probe| probe.describe().listener)
            .collect()
    }

    pub(super) fn poll_servers(&mut self) -> ServerPoll {
        let mut servers = self.of_services.clone();
        servers.retain(|&id| self.statuses[id].spec.shows_a_server());
        let mut answers = Vec::new();
        for &id in &servers {
            self.probes.start(id, None, &mut answers);
        }
        ServerPoll { servers, answers }
    }

    /// Gives the result once all servers have been tried.
    pub(super) fn tend_poll(&mut self, poll: &mut ServerPoll) -> Option<StepResult> {
        self.probes.tend(&mut poll.answers);
        if poll.answers.len() < poll.servers.len() {
            return None;
        }
        let passing = poll.answers.iter().filter_map(|answer| match answer {
            Input::Found(id, finding) if finding.truth.passes(false) => Some(*id),
            _ => None,
        });
        Some(match passing.clone().min() {
            None => StepResult::Done,
            Some(first) => StepResult::ServersAnswer {
                first: self.statuses[first].spec.to_string(),
                are_all: passing.count() == poll.servers.len(),
            },
        })
    }
}
