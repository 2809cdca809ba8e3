//! One stage's checks: before, during and after its wait.

use std::sync::Arc;
use std::time::Instant;

use super::probes::Probes;
use crate::config::{self, CommandConfig};
use crate::engine::lifecycle::{Answering, SignOfLife};
use crate::engine::{CheckId, Input};
use crate::model::{CheckSpec, CheckStatus, Finding, Reason, Source, Truth};
use crate::process::Listener;

pub(super) struct StageChecks {
    /// Those of the probes, and then those of the commands.
    pub statuses: Vec<CheckStatus>,
    pub probes: Probes,
    pub commands: Vec<CommandConfig>,
    /// The checks of the group that has the stage's services.
    pub of_services: Vec<CheckId>,
    /// What its servers said before the services were started, though their checks did not pass.
    pub earlier_answers: Vec<(CheckId, String)>,
}

/// One try of each server of a stage's services.
#[derive(Default)]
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
            earlier_answers: Vec::new(),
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

    pub(super) fn sign_of_life(&self) -> SignOfLife {
        let specs = || self.of_services.iter().map(|&id| &self.statuses[id].spec);
        if specs().any(CheckSpec::shows_a_server) {
            SignOfLife::Servers
        } else if specs().any(|spec| spec.source == Source::ServiceOutput) {
            SignOfLife::OwnOutput
        } else {
            SignOfLife::None
        }
    }

    /// The checks that ask a server of the stage's services.
    pub(super) fn own_servers(&self) -> impl Iterator<Item = CheckId> {
        let ids = self.of_services.iter().copied();
        ids.filter(|&id| self.statuses[id].spec.shows_a_server())
    }

    pub(super) fn poll_servers(&mut self) -> ServerPoll {
        let servers: Vec<_> = self.own_servers().collect();
        let mut answers = Vec::new();
        for &id in &servers {
            self.probes.start(id, None, &mut answers);
        }
        ServerPoll { servers, answers }
    }

    /// Whether all servers have been tried. Call it after every sleep.
    pub(super) fn has_polled(&mut self, poll: &mut ServerPoll) -> bool {
        self.probes.tend(&mut poll.answers);
        poll.answers.len() >= poll.servers.len()
    }

    pub(super) fn answering(&self, poll: &ServerPoll) -> Option<Answering> {
        let passing = poll
            .findings()
            .filter(|(_, finding)| finding.truth == Truth::Holds);
        let ids: Vec<_> = passing.map(|(id, _)| id).collect();
        Some(Answering {
            first: self.statuses[*ids.iter().min()?].spec.to_string(),
            are_all: ids.len() == poll.servers.len(),
        })
    }

    pub(super) fn note_earlier_answers(&mut self, poll: &ServerPoll) {
        for (id, finding) in poll.findings() {
            if let Reason::Found(answer) = &finding.reason
                && finding.truth != Truth::Holds
                && !finding.is_unreached
            {
                self.earlier_answers.push((id, answer.clone()));
            }
        }
    }
}

impl ServerPoll {
    fn findings(&self) -> impl Iterator<Item = (CheckId, &Finding)> {
        self.answers.iter().filter_map(|answer| match answer {
            Input::Found(id, finding) => Some((*id, finding)),
            _ => None,
        })
    }
}
