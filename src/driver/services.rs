//! The services of a run, by stage. The lifecycle decides what is done with them, and when.

use std::time::Instant;

use anyhow::{Context, Result};

use super::context::RunContext;
use super::stage::StageChecks;
use crate::config::{ServiceGroup, Stage};
use crate::engine::lifecycle::{News, ServiceId, StageId, StagePlan};
use crate::model::{CheckStatus, ServiceRecord};
use crate::output;
use crate::process::{Service, ServiceSpec, script_name};
use crate::sys::{Cancellation, ServiceEvent, earliest};

/// One stage's services.
struct StageServices {
    config: ServiceGroup,
    /// As messages show them.
    names: Vec<String>,
    is_reused: bool,
    started: Vec<Service>,
}

pub(super) struct Services {
    stages: Vec<Option<StageServices>>,
    /// For the reading of all their output. It is made when the first is started.
    cancellation: Option<Cancellation>,
}

impl Services {
    pub(super) fn new(stages: &[Stage]) -> Self {
        let mut numbers = 1..;
        let mut declare = |config: &ServiceGroup| {
            let name = |(script, number)| format!("service {number} ({})", script_name(script));
            let scripts = config.scripts.iter().map(AsRef::as_ref);
            StageServices {
                config: config.clone(),
                names: scripts.zip(numbers.by_ref()).map(name).collect(),
                is_reused: false,
                started: Vec::new(),
            }
        };
        let groups = stages.iter().map(|stage| stage.services.as_ref());
        Self {
            stages: groups.map(|group| group.map(&mut declare)).collect(),
            cancellation: None,
        }
    }

    pub(super) fn plans(&self) -> Vec<StagePlan> {
        let plan = |stage: &StageServices| StagePlan {
            services: stage.names.clone(),
            teardowns: stage.config.teardowns.len(),
            may_reuse: stage.config.reuse,
        };
        let stages = self.stages.iter().map(|stage| stage.as_ref().map(plan));
        stages.map(Option::unwrap_or_default).collect()
    }

    pub(super) fn config(&self, stage: StageId) -> Option<&ServiceGroup> {
        Some(&self.stages[stage].as_ref()?.config)
    }

    pub(super) fn mark_reused(&mut self, stage: StageId) {
        if let Some(stage) = &mut self.stages[stage] {
            stage.is_reused = true;
        }
    }

    pub(super) fn start(
        &mut self,
        stage: StageId,
        checks: &StageChecks,
        context: &RunContext,
    ) -> Result<()> {
        let Some(stage) = &mut self.stages[stage] else {
            return Ok(());
        };
        let cancellation = match &mut self.cancellation {
            Some(cancellation) => cancellation,
            none => none.insert(Cancellation::new().context("cannot make a pipe")?),
        };
        let spec = ServiceSpec {
            variables: &context.variables,
            stop_signal: stage.config.signal,
            kill_after: context.config.kill_after,
            listeners: &checks.listeners(),
            stop_match: stage.config.stop_match.as_ref(),
            writer: output::stderr(),
            cancellation,
        };
        for script in &stage.config.scripts {
            let service = Service::start(script, &spec).context("cannot start a service")?;
            stage.started.push(service);
        }
        Ok(())
    }

    pub(super) fn of_stage(&mut self, stage: StageId) -> impl Iterator<Item = &mut Service> {
        let stage = self.stages[stage].iter_mut();
        stage.flat_map(|stage| &mut stage.started)
    }

    pub(super) fn all(&mut self) -> impl Iterator<Item = &mut Service> {
        let stages = self.stages.iter_mut().flatten();
        stages.flat_map(|stage| &mut stage.started)
    }

    fn named(&self) -> impl Iterator<Item = (&String, &Service)> {
        let stages = self.stages.iter().flatten();
        stages.flat_map(|stage| stage.names.iter().zip(&stage.started))
    }

    /// The services are gone, so only what is in their pipes by now is still read.
    pub(super) fn stop_reading(&mut self) {
        self.all().for_each(Service::catch_up);
        self.cancellation.iter().for_each(Cancellation::cancel);
    }

    pub(super) fn next_timeout(&self) -> Option<Instant> {
        earliest(self.named().map(|(_, service)| service.next_timeout()))
    }

    /// Call this after every sleep.
    pub(super) fn tend(&mut self, context: &mut RunContext, news: &mut Vec<News>) {
        for stage in 0..self.stages.len() {
            for (index, service) in self.of_stage(stage).enumerate() {
                let id = ServiceId { stage, index };
                let events = service.tend();
                news.extend(
                    service
                        .take_fatal_line()
                        .map(|line| News::FatalLine(id, line)),
                );
                for event in events {
                    match event {
                        ServiceEvent::Exited(exit) => news.push(News::ServiceExited(id, exit)),
                        ServiceEvent::Stopping(event) => context.tell(&event),
                        ServiceEvent::CaughtUp | ServiceEvent::Gone => {}
                    }
                }
            }
        }
    }

    /// Why a `--says` among `checks` may have waited in vain.
    pub(super) fn silence_hint(&self, checks: &[CheckStatus]) -> Option<String> {
        let awaits_a_line = |check: &CheckStatus| check.spec.kind == "says" && !check.passes();
        let is_silent =
            self.named().count() > 0 && self.named().all(|(_, service)| !service.has_printed());
        let hint = "no service has printed anything: one may be holding its output back (Python needs PYTHONUNBUFFERED=1)";
        (is_silent && checks.iter().any(awaits_a_line)).then(|| hint.into())
    }

    /// Why `--stop-match` may have missed a line of some service's.
    pub(super) fn stop_match_hint(&self) -> Option<String> {
        self.named().find_map(|(name, service)| {
            let clue = service.stop_clue()?;
            Some(format!("{name}: no line matched --stop-match ({clue})"))
        })
    }

    /// Of all services, even those whose turn never came.
    pub(super) fn records(&self) -> Vec<ServiceRecord> {
        let stages = self.stages.iter().flatten();
        let records = stages.flat_map(|stage| {
            (0..stage.names.len()).map(|index| ServiceRecord {
                group: stage.config.number,
                reused: stage.is_reused,
                exit_code: stage
                    .started
                    .get(index)
                    .and_then(|one| Some(one.exit?.status())),
            })
        });
        records.collect()
    }
}
