//! A service: a script that runs in the background until it is stopped, and its output.

use std::ffi::OsStr;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::pump::Pump;
use super::service_output::{Findings, Listener, ServiceSink};
use crate::model::{Exit, Pid, Signal, Variables};
use crate::output::{Producer, Sender, Writer};
use crate::sys::streams::{self, CHUNK};
use crate::sys::threads::lock;
use crate::sys::{Cancellation, ServiceEvent, ServiceLaunch, ServiceTree};
use crate::text::{Clue, Pattern};

/// What the services of one group have in common.
pub struct ServiceSpec<'a> {
    pub variables: &'a Variables,
    pub stop_signal: Signal,
    /// The time from that signal to KILL.
    pub kill_after: Duration,
    pub listeners: &'a [Arc<Listener>],
    pub stop_match: Option<&'a Pattern>,
    pub writer: &'a Writer,
    /// Ends the reading of the output, in case a process that we may not stop holds the pipe.
    pub cancellation: &'a Cancellation,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Running,
    /// The tree has been asked to catch up, and has not answered.
    CatchingUp,
    Gone,
}

pub struct Service {
    tree: ServiceTree,
    state: State,
    /// How the script itself ended, if it did before it was stopped. What it started may live on.
    pub exit: Option<Exit>,
    /// How a process that it left running has failed.
    pub orphan_failure: Option<Exit>,
    /// All of it ended before it was stopped.
    pub has_ended: bool,
    pump: Pump<ServiceSink>,
    sender: Sender,
    findings: Arc<Mutex<Findings>>,
}

impl Service {
    pub fn start(script: &OsStr, spec: &ServiceSpec) -> io::Result<Self> {
        let (reader, writer) = streams::pipe_from_child()?;
        let sender = Sender::new(spec.writer, Producer::Service);
        let findings = Arc::default();
        let sink = ServiceSink::new(spec, sender.clone(), Arc::clone(&findings));
        // First the thread, so that nothing is started whose output no one can read.
        let pump = Pump::start(reader.try_clone()?, sink, spec.cancellation)?;
        let tree = ServiceTree::spawn(&ServiceLaunch {
            script,
            variables: spec.variables,
            output: (&reader, &writer),
            stop_signal: spec.stop_signal,
            kill_after: spec.kill_after,
        })?;
        Ok(Self {
            tree,
            state: State::Running,
            exit: None,
            orphan_failure: None,
            has_ended: false,
            pump,
            sender,
            findings,
        })
    }

    /// Tells what has happened. Call it after every sleep.
    pub fn tend(&mut self) -> Vec<ServiceEvent> {
        let events = self.tree.tend();
        for event in &events {
            match event {
                ServiceEvent::Exited(exit) => self.exit = Some(*exit),
                ServiceEvent::OrphanFailed(exit) => self.orphan_failure = Some(*exit),
                ServiceEvent::LastProcessEnded => self.has_ended = true,
                ServiceEvent::CaughtUp => self.state = State::Running,
                ServiceEvent::Gone => self.state = State::Gone,
                ServiceEvent::CannotStart(_) | ServiceEvent::Stopping(_) => {}
            }
        }
        events
    }

    pub fn next_timeout(&self) -> Option<Instant> {
        self.tree.next_timeout()
    }

    /// Begins to find out all that the service has done and written so far. A slow reader of its
    /// output does not hold that up.
    pub fn catch_up(&mut self) {
        if self.state == State::Running {
            self.state = State::CatchingUp;
            self.tree.catch_up();
        }
        // Beside those, the pump may be holding back the start of a line, which is at most a CHUNK.
        let unsent = self.pump.begin_catching_up() + CHUNK;
        self.sender.let_through(unsent);
    }

    pub fn has_caught_up(&mut self) -> bool {
        self.state != State::CatchingUp && self.pump.has_caught_up()
    }

    pub fn stop(&mut self) {
        self.tree.stop();
    }

    pub fn is_gone(&self) -> bool {
        self.state == State::Gone
    }

    pub fn output_has_ended(&mut self) -> bool {
        self.pump.has_ended()
    }

    /// The run has ended before the search did. The output that was waiting for it is passed on unsearched.
    pub fn abandon_search(&self) {
        let mut output = std::mem::take(&mut lock(&self.findings).being_searched);
        output.extend(self.pump.take_unread());
        self.sender.writer.send(Producer::Service, &output);
    }

    /// The first line of its output that matched `--stop-match`. It is given once.
    pub fn take_fatal_line(&self) -> Option<String> {
        lock(&self.findings).fatal_line.take()
    }

    /// Why `--stop-match` may have missed a line.
    pub fn stop_clue(&self) -> Option<Clue> {
        lock(&self.findings).stop_clue
    }

    pub fn has_printed(&self) -> bool {
        lock(&self.findings).has_printed()
    }

    pub fn last_lines(&self) -> Vec<String> {
        lock(&self.findings).last_lines()
    }

    /// Parents first, each with its command line where that can be had.
    pub fn processes(&self) -> Vec<(Pid, Option<String>)> {
        self.tree.processes()
    }

    pub fn stop_searching(&self) {
        lock(&self.findings).is_wait_over = true;
    }
}
