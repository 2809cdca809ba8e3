//! What lasts through a whole run, and has to be looked after whatever else is being waited for.

use std::ffi::OsString;
use std::time::Instant;

use anyhow::Result;

use super::services::Services;
use crate::config::Config;
use crate::model::{Outcome, Variables};
use crate::process::{Ending, Launch, Supervisor};
use crate::report::{Console, Verbosity};
use crate::sys::channel::{self, STDERR};
use crate::sys::{Interest, Poller, Ready, earliest, signals};

pub(super) struct RunContext<'a> {
    pub config: &'a Config,
    pub console: &'a mut Console,
    pub poller: &'a mut Poller,
    pub supervisor: Supervisor,
    pub services: Services,
}

impl<'a> RunContext<'a> {
    pub(super) fn new(
        config: &'a Config,
        console: &'a mut Console,
        poller: &'a mut Poller,
    ) -> Self {
        Self {
            config,
            console,
            poller,
            supervisor: Supervisor::new(config.kill_after),
            services: Services::default(),
        }
    }

    /// The one place where a run sleeps: until one of `interests` is ready, it is `until`, or
    /// something of the context's own needs tending. It may return sooner, so callers loop.
    pub(super) fn sleep(&mut self, mut interests: Vec<Interest>, until: Option<Instant>) -> Ready {
        interests.extend(self.console.interest());
        interests.extend(self.services.interests());
        let until = earliest([
            until,
            self.supervisor.next_timeout(),
            self.console.next_timeout(),
        ]);
        self.poller.wait(interests, until)
    }

    /// Call this after every sleep.
    pub(super) fn tend(&mut self) {
        self.console.tend();
        self.supervisor.tend();
        for sent in self.supervisor.signals_sent.drain(..) {
            if self.console.verbosity >= Verbosity::Verbose {
                self.console.log(&sent);
            }
        }
        for warning in self.supervisor.take_warnings() {
            self.console.warn(&warning);
        }
        self.services.tend(self.console);
    }

    /// What ends the wait, whatever its checks say.
    pub(super) fn interruption(&self) -> Option<Outcome> {
        let signal = signals::interrupt().map(Outcome::Interrupted);
        signal.or_else(|| self.services.failure().map(Outcome::ServiceFailed))
    }

    /// Runs a job to its end, with no limit.
    pub(super) fn run(&mut self, launch: Launch) -> Result<Ending> {
        self.console.hide_status();
        let job = self.supervisor.start(launch)?;
        loop {
            self.sleep(Vec::new(), None);
            self.tend();
            if let Some(ending) = self.supervisor.take_ending(job) {
                return ending;
            }
        }
    }
}

/// A hook or a teardown: it has no stdin, its stdout goes to stderr, and it is told the last `status`.
pub(super) fn side_script(argv: &[OsString], attempt: u64, status: u8) -> Result<Launch<'_>> {
    let mut variables: Variables = vec![crate::process::attempt_variable(attempt)];
    variables.push(("SMARTDELAY_STATUS".into(), status.to_string().into()));
    Ok(Launch {
        streams: [Some(channel::null()?), STDERR.duplicate().ok(), None],
        ..Launch::new(argv, variables)
    })
}
