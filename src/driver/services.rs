//! The services of a run: starting them, watching them, and stopping them, last group first.

use std::ffi::OsString;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::context::{RunContext, side_script};
use crate::config::ServiceGroup;
use crate::model::{CheckStatus, ServiceRecord, words};
use crate::process::service::{Listener, Outflow, Service, ServiceConfig};
use crate::process::{Ending, script_name};
use crate::report::{self, Console, Verbosity};
use crate::sys::channel::STDERR;
use crate::sys::{Interest, is_past, signals};

/// Output goes to the console a page at a time, so that even a slow reader is seen to move.
const PAGE: usize = 4096;
/// So many pages are passed on before the rest of the run gets its turn.
const PAGES_AT_ONCE: usize = 64;
/// How long the services' last output may keep us. Their pipes end just after they do, unless a
/// process that we may not stop holds one.
const LAST_OUTPUT: Duration = Duration::from_millis(500);
/// `timeout` signals us, and then our whole group. The second must not count as a further signal.
const ECHO: Duration = Duration::from_millis(50);

struct Entry {
    /// As messages show it.
    name: String,
    group: usize,
    state: State,
}

enum State {
    NotStarted,
    Reused,
    Started(Service),
}

impl Entry {
    fn service(&self) -> Option<&Service> {
        match &self.state {
            State::Started(service) => Some(service),
            State::NotStarted | State::Reused => None,
        }
    }
}

/// What a service's failure means.
#[derive(Clone, Copy, Default, PartialEq)]
enum Period {
    /// It ends the run.
    #[default]
    Waiting,
    /// It gets a warning.
    Running,
    /// Nothing: a teardown may well end it.
    Stopping,
}

#[derive(Default)]
pub(super) struct Services {
    entries: Vec<Entry>,
    /// The groups that have been started, in that order.
    started: Vec<ServiceGroup>,
    outflow: Option<Arc<Outflow>>,
    period: Period,
}

impl Services {
    /// Lists a group's services, so that the report has them even if their turn never comes.
    pub(super) fn declare(&mut self, group: &ServiceGroup) {
        for script in &group.scripts {
            self.entries.push(Entry {
                name: format!(
                    "service {} ({})",
                    self.entries.len() + 1,
                    script_name(script)
                ),
                group: group.number,
                state: State::NotStarted,
            });
        }
    }

    fn of_group(&mut self, number: usize) -> impl Iterator<Item = &mut Entry> {
        self.entries
            .iter_mut()
            .filter(move |entry| entry.group == number)
    }

    pub(super) fn reuse(&mut self, group: &ServiceGroup) {
        self.of_group(group.number)
            .for_each(|entry| entry.state = State::Reused);
    }

    pub(super) fn interests(&self) -> impl Iterator<Item = Interest> {
        let has_output = self
            .outflow
            .as_ref()
            .is_some_and(|outflow| !outflow.is_empty());
        let news = self
            .entries
            .iter()
            .filter_map(|entry| entry.service()?.interest());
        news.chain(has_output.then(|| STDERR.writable()))
    }

    pub(super) fn tend(&mut self, console: &mut Console) {
        let Some(outflow) = &self.outflow else {
            return;
        };
        for _ in 0..PAGES_AT_ONCE {
            if console.has_backlog() || outflow.is_empty() {
                break;
            }
            console.pass_on(&outflow.take(PAGE));
        }
        for entry in &mut self.entries {
            if let State::Started(service) = &mut entry.state
                && let Some(exit) = service.tend().filter(|exit| exit.status() != 0)
                && self.period == Period::Running
                && signals::interrupt().is_none()
            {
                console.warn(&format!("{} failed: {exit}", entry.name));
            }
        }
    }

    /// Why a service ends the wait, if one does. One that exits 0 has only launched something.
    pub(super) fn failure(&self) -> Option<String> {
        self.entries.iter().find_map(|entry| {
            let service = entry.service()?;
            match (service.fatal_line(), service.exit) {
                (Some(line), _) => Some(format!("{}: fatal line: {line}", entry.name)),
                (_, Some(exit)) if exit.status() != 0 => {
                    Some(format!("{} failed: {exit}", entry.name))
                }
                _ => None,
            }
        })
    }

    /// Why a `--says` among `checks` may have waited in vain.
    pub(super) fn silence_hint(&self, checks: &[CheckStatus]) -> Option<String> {
        let awaits_a_line = |check: &CheckStatus| check.spec.kind == "says" && !check.passes();
        let is_silent = self.outflow.as_ref()?.is_silent() && self.failure().is_none();
        let hint = "no service has printed anything: one may be holding its output back (Python needs PYTHONUNBUFFERED=1)";
        (is_silent && checks.iter().any(awaits_a_line)).then(|| hint.into())
    }

    /// Why `--stop-match` may have missed a line of some service's.
    pub(super) fn stop_match_hint(&self) -> Option<String> {
        self.entries.iter().find_map(|entry| {
            let clue = entry.service()?.stop_clue.get()?;
            Some(format!(
                "{}: no line matched --stop-match ({clue})",
                entry.name
            ))
        })
    }

    pub(super) fn end_wait(&mut self) {
        self.period = Period::Running;
        self.outflow
            .iter()
            .for_each(|outflow| outflow.stop_searching());
    }

    pub(super) fn records(&self) -> Vec<ServiceRecord> {
        let record = |entry: &Entry| ServiceRecord {
            group: entry.group,
            reused: matches!(entry.state, State::Reused),
            exit_code: entry
                .service()
                .and_then(|service| Some(service.exit?.status())),
        };
        self.entries.iter().map(record).collect()
    }
}

impl RunContext<'_> {
    pub(super) fn start_services(
        &mut self,
        group: &ServiceGroup,
        listeners: &[Arc<Listener>],
    ) -> Result<()> {
        let outflow = self
            .services
            .outflow
            .get_or_insert_with(Outflow::new)
            .clone();
        let is_verbose = self.config.verbosity >= Verbosity::Verbose;
        let service_config = ServiceConfig {
            variables: &self.supervisor.variables,
            stop_signal: group.signal,
            grace: self.config.kill_after,
            log_prefix: is_verbose.then(|| report::prefix(self.config.name.as_deref())),
            listeners,
            stop_match: group.stop_match.as_ref(),
            outflow: &outflow,
        };
        self.services.started.push(group.clone());
        for (entry, script) in self.services.of_group(group.number).zip(&group.scripts) {
            let service =
                Service::start(script, &service_config).context("cannot start a service")?;
            entry.state = State::Started(service);
        }
        Ok(())
    }

    /// Returns when they are all gone, with how long that took if any had been started. `status`
    /// is the run's.
    pub(super) fn stop_services(&mut self, attempt: u64, status: u8) -> Option<Duration> {
        let outflow = self.services.outflow.clone()?;
        let began = Instant::now();
        self.services.end_wait();
        self.services.period = Period::Stopping;
        while let Some(group) = self.services.started.pop() {
            for argv in &group.teardowns {
                self.tear_down(argv, attempt, status);
            }
            for entry in self.services.of_group(group.number) {
                if let State::Started(service) = &mut entry.state {
                    service.stop();
                }
            }
            let is_left =
                |entry: &mut Entry| entry.service().is_some_and(|service| !service.is_gone());
            while self.services.of_group(group.number).any(is_left) {
                self.sleep(Vec::new(), None);
                self.tend();
            }
        }
        let took = began.elapsed();
        self.pass_on_last_output(&outflow);
        Some(took)
    }

    fn tear_down(&mut self, argv: &[OsString], attempt: u64, status: u8) {
        if signals::interrupt().is_some() {
            std::thread::sleep(ECHO);
            self.supervisor.forget_signals();
        }
        let failure = match side_script(argv, attempt, status).and_then(|launch| self.run(launch)) {
            Ok(ending @ Ending::Exited(_)) if ending.status() == 0 => return,
            Ok(ending) => ending.reason(&argv[0]).to_string(),
            Err(error) => words::error(&error),
        };
        self.console.warn(&format!("--teardown failed: {failure}"));
    }

    /// Gives the reader a moment. What it has not taken by then goes out with our closing line.
    fn pass_on_last_output(&mut self, outflow: &Outflow) {
        outflow.stop_holding_back();
        let until = Some(Instant::now() + LAST_OUTPUT);
        while !outflow.is_over() && !is_past(until) {
            self.sleep(Vec::new(), until);
            self.tend();
        }
        if let lost @ 1.. = outflow.dropped() {
            self.console.warn(&format!(
                "stderr was not being read, so {lost} bytes of the services' output were dropped"
            ));
        }
        self.console.pass_on(&outflow.take(usize::MAX));
    }
}
