//! What a run with `--detach` has beyond any other: a socket, a log, and a caller to let go of.

use std::fs::File;
use std::io;
use std::time::{Duration, Instant};

use super::claim::{DetachConfig, SUPERVISOR_GONE};
use super::folder::Folder;
use super::protocol::{self, HolderState, HolderStatus, now_us};
use crate::model::{Crash, Pid, Signal};
use crate::output::Writer;
use crate::sys::files::Stamp;
use crate::sys::{
    Events, HolderSide, LocalConnection, LocalListener, interrupt, is_past, our_pid, with_max_grace,
};

/// The status of a supervisor that has gone without asking us to stop: only KILL does that.
const KILLED: u32 = 137;

/// A name in a folder that has been taken, and the files that go with it.
pub(super) struct TakenName {
    folder: Folder,
    socket: Option<Stamp>,
    listener: LocalListener,
    log_file: File,
    log: Writer,
    /// It is set while the folder is locked, so that of two runs the later is always the newer.
    taken_at_us: u64,
}

impl TakenName {
    pub(super) fn new(
        folder: &Folder,
        name: &str,
        listener: LocalListener,
        log_file: File,
    ) -> io::Result<Self> {
        Ok(Self {
            folder: folder.clone(),
            socket: folder.socket_stamp(name),
            listener,
            log: Writer::of_log(log_file.try_clone()?),
            log_file,
            taken_at_us: now_us(),
        })
    }
}

/// What others want of a holder.
pub enum HolderRequest {
    /// With the cause, for a wait that is still going on.
    Stop(&'static str),
    /// The run that needed the services has ended with this status.
    NoteStatus(u32),
    InterruptTeardown,
}

pub struct Holder {
    taken: TakenName,
    status: HolderStatus,
    /// Until it is released.
    caller: Option<HolderSide>,
    supervisor: Option<LocalConnection>,
    clients: Vec<LocalConnection>,
    requests: Vec<HolderRequest>,
}

impl Holder {
    pub(super) fn new(config: &DetachConfig, taken: TakenName, caller: HolderSide) -> Self {
        Self {
            status: HolderStatus {
                version: protocol::VERSION,
                name: config.name.clone(),
                state: HolderState::Starting,
                folder: taken.folder.id(),
                options: config.options.clone(),
                on_crash: config.on_crash,
                holder_pid: our_pid().0,
                pid: None,
                started_at_us: taken.taken_at_us,
                ready_after_us: None,
                crash: None,
                warnings: Vec::new(),
            },
            taken,
            caller: Some(caller),
            supervisor: None,
            clients: Vec::new(),
            requests: Vec::new(),
        }
    }

    /// Nothing may be started before the supervisor knows of us, since it could end without stopping that.
    pub(super) fn await_adoption(
        &mut self,
        mut supervisor: LocalConnection,
        deadline: Option<Instant>,
        events: &mut Events,
    ) {
        supervisor.send(&self.status_line());
        loop {
            let lines = supervisor.receive();
            self.requests
                .extend(lines.iter().filter_map(|line| request_of(line)));
            let is_settled =
                supervisor.is_closed() || lines.iter().any(|line| line == protocol::GO);
            if is_settled || is_past(deadline) || interrupt().is_some() {
                break;
            }
            events.wait(deadline);
        }
        self.supervisor = Some(supervisor);
    }

    /// Takes the services' output.
    pub fn log(&self) -> &Writer {
        &self.taken.log
    }

    /// As messages show it.
    pub fn log_path(&self) -> String {
        self.taken.folder.log_as_shown(&self.status.name)
    }

    /// Call this after every sleep. `first_process` is asked for only when someone wants to know.
    pub fn tend(&mut self, first_process: impl FnOnce() -> Option<Pid>) -> Vec<HolderRequest> {
        let newcomers = self.taken.listener.accept();
        if !newcomers.is_empty() {
            self.status.pid = first_process().map(|pid| pid.0);
            let line = self.status_line();
            newcomers.iter().for_each(|client| client.send(&line));
            self.clients.extend(newcomers);
        }
        for connection in self.clients.iter_mut().chain(&mut self.supervisor) {
            let lines = connection.receive();
            self.requests
                .extend(lines.iter().filter_map(|line| request_of(line)));
        }
        self.clients.retain(|client| !client.is_closed());
        if self.supervisor.take_if(|one| one.is_closed()).is_some() {
            self.requests.push(HolderRequest::NoteStatus(KILLED));
            self.requests.push(HolderRequest::Stop(SUPERVISOR_GONE));
        }
        if self.caller.take_if(HolderSide::has_caller_gone).is_some() {
            self.requests.push(HolderRequest::Stop(
                "the smartdelay that was detaching it has been killed",
            ));
        }
        if self
            .requests
            .iter()
            .any(|request| matches!(request, HolderRequest::Stop(_)))
        {
            self.set_state(HolderState::Stopping);
        }
        std::mem::take(&mut self.requests)
    }

    /// The checks have passed, `after` the start of the run. From now on stderr is the log.
    pub fn release_caller(&mut self, after: Duration) {
        self.status.ready_after_us = Some(after.as_micros() as u64);
        self.set_state(HolderState::Running);
        if let Some(caller) = self.caller.take() {
            caller.release(&self.taken.log_file);
        }
    }

    /// The first crash is the one that is told of, unless a later one shows that another program answers.
    pub fn crashed(&mut self, crash: Crash) {
        if self.status.crash.is_none() || crash.another_program_answers {
            self.status.crash = Some(crash);
            self.set_state(HolderState::Crashed);
        }
    }

    /// To those who need the services, a `signal` that stops them is a crash.
    pub fn begin_stopping(&mut self, signal: Option<Signal>) {
        if let (Some(signal), HolderState::Running) = (signal, self.status.state) {
            let cause = format!("the smartdelay that held it got {signal}");
            self.status.crash = Some(Crash::new(&self.status.name, &cause));
        }
        self.set_state(HolderState::Stopping);
    }

    /// For whoever stops the services, since our own stderr is the log by then.
    pub fn warn(&mut self, warning: String) {
        self.status.warnings.push(warning);
    }

    /// Call this last. The connections stay open until we exit, which is how others know that we have.
    pub fn finish(mut self) {
        // Another holder may have the name by now, if the folder has been emptied.
        let _ = self
            .taken
            .folder
            .clear_socket(&self.status.name, self.taken.socket);
        self.clients.extend(self.taken.listener.accept());
        self.set_state(HolderState::Stopped);
        std::mem::forget(self);
    }

    /// No state leads back to an earlier one. Whoever hears of it finds in the log all that came before.
    fn set_state(&mut self, state: HolderState) {
        self.status.state = self.status.state.max(state);
        self.taken.log.flush(with_max_grace(None));
        let line = self.status_line();
        for connection in self.clients.iter().chain(&self.supervisor) {
            connection.send(&line);
        }
    }

    fn status_line(&self) -> String {
        let mut status = self.status.clone();
        let gap = self.taken.log.gap();
        status
            .warnings
            .extend(gap.map(|gap| format!("its log has a gap: {gap}")));
        serde_json::to_string(&status).unwrap_or_default()
    }
}

/// A line that a later release may send is passed over.
fn request_of(line: &str) -> Option<HolderRequest> {
    match line {
        protocol::STOP => Some(HolderRequest::Stop("it has been asked to stop")),
        protocol::INTERRUPT => Some(HolderRequest::InterruptTeardown),
        _ => {
            let status = line.strip_prefix(protocol::STATUS)?.parse().ok()?;
            Some(HolderRequest::NoteStatus(status))
        }
    }
}
