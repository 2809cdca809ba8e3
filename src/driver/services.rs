//! The services of a run, by stage. The lifecycle decides what is done with them, and when.

use std::time::Instant;

use anyhow::{Context, Result};

use super::context::RunContext;
use super::service_hints::UnreadyService;
use super::stage::StageChecks;
use crate::config::{Config, ServiceGroup, ServiceUse, Stage};
use crate::engine::lifecycle::{News, ServiceId, StageId, StagePlan};
use crate::model::{Outcome, Pid, ServiceRecord};
use crate::output::Writer;
use crate::process::{Service, ServiceSpec, script_name};
use crate::sys::{Cancellation, ServiceEvent, earliest};

const CANNOT_START: &str = "cannot start a service";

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
    /// Takes their output.
    writer: Writer,
    /// For the reading of all their output. It is made when the first is started.
    cancellation: Option<Cancellation>,
}

impl Services {
    pub(super) fn new<'a>(stages: &'a [Stage], config: &Config, writer: Writer) -> Self {
        let groups = stages.iter().map(|stage| stage.services.as_ref());
        let count: usize = groups
            .clone()
            .flatten()
            .map(|group| group.scripts.len())
            .sum();
        let name = |(script, number)| match &config.services {
            ServiceUse::Detached(detach) if count == 1 => detach.name.clone(),
            ServiceUse::Detached(detach) => {
                format!("{} {number} ({})", detach.name, script_name(script))
            }
            _ => format!("service {number} ({})", script_name(script)),
        };
        let mut numbers = 1..;
        let mut declare = |config: &'a ServiceGroup| {
            let scripts = config.scripts.iter().map(AsRef::as_ref);
            StageServices {
                config: config.clone(),
                names: scripts.zip(numbers.by_ref()).map(name).collect(),
                is_reused: false,
                started: Vec::new(),
            }
        };
        Self {
            stages: groups.map(|group| group.map(&mut declare)).collect(),
            writer,
            cancellation: None,
        }
    }

    pub(super) fn plans(&self, checks: &[StageChecks]) -> Vec<StagePlan> {
        let plan = |(stage, checks): (&Option<StageServices>, &StageChecks)| match stage {
            None => StagePlan::default(),
            Some(stage) => StagePlan {
                services: stage.names.clone(),
                teardowns: stage.config.teardowns.len(),
                may_reuse: stage.config.reuse,
                sign_of_life: checks.sign_of_life(),
            },
        };
        self.stages.iter().zip(checks).map(plan).collect()
    }

    pub(super) fn config(&self, stage: StageId) -> Option<&ServiceGroup> {
        Some(&self.stages[stage].as_ref()?.config)
    }

    pub(super) fn mark_reused(&mut self, stage: StageId) {
        if let Some(stage) = &mut self.stages[stage] {
            stage.is_reused = true;
        }
    }

    /// Starts the next of the stage's services, and tells whether that was the last.
    pub(super) fn start_next(
        &mut self,
        stage: StageId,
        checks: &StageChecks,
        context: &RunContext,
    ) -> Result<bool> {
        let Some(stage) = &mut self.stages[stage] else {
            return Ok(true);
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
            writer: &self.writer,
            cancellation,
        };
        let script = &stage.config.scripts[stage.started.len()];
        stage
            .started
            .push(Service::start(script, &spec).context(CANNOT_START)?);
        Ok(stage.started.len() == stage.config.scripts.len())
    }

    pub(super) fn of_stage(&mut self, stage: StageId) -> impl Iterator<Item = &mut Service> {
        let stage = self.stages[stage].iter_mut();
        stage.flat_map(|stage| &mut stage.started)
    }

    pub(super) fn get(&mut self, id: ServiceId) -> &mut Service {
        let service = self.of_stage(id.stage).nth(id.index);
        service.expect("the lifecycle knows only of services that have been started")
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
                        ServiceEvent::CannotStart(cause) => {
                            let outcome = Outcome::Error(format!("{CANNOT_START}: {cause}"));
                            news.push(News::StopWanted(outcome));
                        }
                        ServiceEvent::LastProcessEnded => news.push(News::LastProcessEnded(id)),
                        ServiceEvent::Stopping(event) => context.tell(&event),
                        ServiceEvent::OrphanFailed(_)
                        | ServiceEvent::CaughtUp
                        | ServiceEvent::Gone => {}
                    }
                }
            }
        }
    }

    pub(super) fn first_process(&self) -> Option<Pid> {
        self.named()
            .find_map(|(_, service)| Some(service.processes().first()?.0))
    }

    /// With each service's name.
    pub(super) fn last_lines(&self) -> Vec<(String, Vec<String>)> {
        let named = self.named();
        named
            .map(|(name, service)| (name.clone(), service.last_lines()))
            .collect()
    }

    pub(super) fn unready(&self, stage: StageId) -> Vec<UnreadyService<'_>> {
        let Some(stage) = &self.stages[stage] else {
            return Vec::new();
        };
        let unready_service = |(index, service): (usize, _)| UnreadyService {
            name: &stage.names[index],
            script: &stage.config.scripts[index],
            service,
        };
        stage
            .started
            .iter()
            .enumerate()
            .map(unready_service)
            .collect()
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
