//! Tells whether a service that was ready has crashed.
//!
//! It has if its script fails, or if its last process ends and its servers then no longer answer.
//! So a launcher has not, and a server that exits 0 in the middle of the tests has. A worker has no
//! server to ask: one that passed `--says` in the last stage has crashed when its last process ends.

use std::collections::VecDeque;
use std::time::Duration;

use super::{Answering, Instruction, RunPlan, ServiceId, SignOfLife, StageId};
use crate::engine::Time;
use crate::model::{Crash, Exit};

/// A service that ends this soon after its `--says` has passed is a job that has printed its last line.
const TIME_TO_EXIT: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Default)]
struct Health {
    exit: Option<Exit>,
    /// None of its processes is left.
    has_ended: bool,
    has_crashed: bool,
}

impl Health {
    fn failure(self) -> Option<Exit> {
        self.exit.filter(|exit| exit.status() != 0)
    }
}

struct StageHealth {
    ready_at: Option<Time>,
    services: Vec<Health>,
}

pub(super) struct Crashes {
    stages: Vec<StageHealth>,
    /// The services that may have crashed, and have yet to be examined.
    suspects: VecDeque<ServiceId>,
    examined: Option<ServiceId>,
}

impl Crashes {
    pub(super) fn new(plan: &RunPlan) -> Self {
        let stages = plan.stages.iter().map(|stage| StageHealth {
            ready_at: None,
            services: vec![Health::default(); stage.services.len()],
        });
        Self {
            stages: stages.collect(),
            suspects: VecDeque::new(),
            examined: None,
        }
    }

    pub(super) fn stage_is_ready(&mut self, stage: StageId, now: Time) {
        self.stages[stage].ready_at = Some(now);
    }

    pub(super) fn script_exited(&mut self, service: ServiceId, exit: Exit) {
        self.health(service).exit = Some(exit);
        if exit.status() != 0 {
            self.suspect(service);
        }
    }

    /// A service that ends before its stage is ready is no suspect: it is taken for the launcher of
    /// whatever passes the checks later.
    pub(super) fn last_process_ended(&mut self, service: ServiceId, now: Time, plan: &RunPlan) {
        self.health(service).has_ended = true;
        let Some(ready_at) = self.stages[service.stage].ready_at else {
            return;
        };
        let is_suspect = match plan.stages[service.stage].sign_of_life {
            SignOfLife::Servers => true,
            // A stage before the last may be a one-off job, such as a migration.
            SignOfLife::OwnOutput => {
                service.stage + 1 == plan.stages.len() && now > ready_at + TIME_TO_EXIT
            }
            SignOfLife::None => false,
        };
        if is_suspect {
            self.suspect(service);
        }
    }

    fn suspect(&mut self, service: ServiceId) {
        if !self.suspects.contains(&service) {
            self.suspects.push_back(service);
        }
    }

    /// Whether every suspect has had its verdict.
    pub(super) fn are_settled(&self) -> bool {
        self.examined.is_none() && self.suspects.is_empty()
    }

    pub(super) fn next_examination(&mut self, plan: &RunPlan) -> Option<Instruction> {
        if self.examined.is_some() {
            return None;
        }
        let service = self.suspects.pop_front()?;
        self.examined = Some(service);
        let has_servers = plan.stages[service.stage].sign_of_life == SignOfLife::Servers;
        let has_failed = self.health(service).failure().is_some();
        Some(Instruction::Examine {
            service,
            tries_servers: has_servers && (!has_failed || self.have_all_failed(service.stage)),
        })
    }

    /// Then nothing of the stage's own can be answering, not even something that it has launched.
    fn have_all_failed(&self, stage: StageId) -> bool {
        let mut services = self.stages[stage].services.iter();
        services.all(|health| health.has_ended && health.failure().is_some())
    }

    /// Gives the crash, if the examination shows one that is news.
    pub(super) fn verdict(
        &mut self,
        answering: Option<Answering>,
        last_lines: Vec<String>,
        plan: &RunPlan,
    ) -> Option<Crash> {
        let service = self.examined.take()?;
        let health = *self.health(service);
        let (cause, another_program_answers) = match (health.failure(), answering) {
            (Some(exit), Some(Answering { first, .. })) => (
                format!(
                    "{exit}, yet {first} still answers, so another program has passed its checks"
                ),
                true,
            ),
            _ if health.has_crashed => return None,
            (Some(exit), None) => (exit.to_string(), false),
            (None, Some(Answering { are_all: true, .. })) => return None,
            (None, _) => match plan.stages[service.stage].sign_of_life {
                SignOfLife::Servers => ("exit 0, and its server no longer answers".into(), false),
                SignOfLife::OwnOutput | SignOfLife::None => ("exit 0".into(), false),
            },
        };
        self.health(service).has_crashed = true;
        Some(Crash {
            service: plan.name(service).into(),
            cause,
            another_program_answers,
            last_lines,
        })
    }

    fn health(&mut self, service: ServiceId) -> &mut Health {
        &mut self.stages[service.stage].services[service.index]
    }
}
