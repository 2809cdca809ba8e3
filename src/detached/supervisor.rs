//! `--supervise`: adopts all that is detached below it.
//!
//! Each holder connects before it starts anything, and stops its services when that connection
//! ends. So they are stopped even if we are killed.

use std::fs;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result};

use super::folder::Folder;
use super::protocol;
use super::remote::{ANSWER_TIMEOUT, Remote, SILENT, receive_status};
use super::{FOLDER_VARIABLE, SUPERVISOR_VARIABLE};
use crate::model::{AdoptedRecord, Crash, OnCrash, Pid, Variables, words};
use crate::sys::{LocalConnection, LocalListener, files, interrupt_count, is_past};

/// No service can have this name.
const SOCKET_NAME: &str = ".supervisor";

pub enum SupervisorEvent {
    /// It has the next index.
    Adopted,
    /// With the `--on-crash` that it was detached with.
    Crashed(Crash, Option<OnCrash>),
    Warning(String),
}

struct Adopted {
    remote: Remote,
    crash: Option<Crash>,
    warnings: Vec<String>,
}

/// The stop of an adopted service.
pub struct AdoptedStop {
    index: usize,
    /// Until it has answered.
    pub answer_by: Option<Instant>,
    interrupts_so_far: u64,
}

pub struct Supervisor {
    /// As messages show it.
    folder: PathBuf,
    /// COMMAND may change its current folder.
    absolute_folder: PathBuf,
    /// Until the stopping begins.
    listener: Option<LocalListener>,
    /// They have yet to introduce themselves.
    newcomers: Vec<LocalConnection>,
    /// Oldest first.
    adopted: Vec<Adopted>,
}

impl Supervisor {
    pub fn new() -> Result<Self> {
        let parent = Folder::create()?;
        let create = || {
            let made = tempfile::Builder::new()
                .prefix("run-")
                .tempdir_in(&parent.path)?;
            files::make_private(made.path())?;
            let listener = LocalListener::bind(&made.path().join(SOCKET_NAME))?;
            let absolute_folder = made.keep();
            std::io::Result::Ok(Self {
                folder: parent
                    .path
                    .join(absolute_folder.file_name().unwrap_or_default()),
                absolute_folder,
                listener: Some(listener),
                newcomers: Vec::new(),
                adopted: Vec::new(),
            })
        };
        create().with_context(|| parent.cannot_use())
    }

    /// For COMMAND.
    pub fn variables(&self) -> Variables {
        let socket = self.absolute_folder.join(SOCKET_NAME);
        let variables = [
            (FOLDER_VARIABLE, &self.absolute_folder),
            (SUPERVISOR_VARIABLE, &socket),
        ];
        let bytes = |path: &PathBuf| path.as_os_str().as_encoded_bytes().into();
        variables
            .map(|(name, path)| (name.into(), bytes(path)))
            .into()
    }

    /// They are stopped in their turn, and not with COMMAND, from which they descend.
    pub fn holders(&self) -> Vec<Pid> {
        let remotes = self.adopted.iter().map(|adopted| &adopted.remote);
        let live = remotes.filter(|remote| !remote.is_gone());
        live.map(|remote| Pid(remote.status.holder_pid)).collect()
    }

    /// Call this after every sleep.
    pub fn tend(&mut self) -> Vec<SupervisorEvent> {
        let mut events = Vec::new();
        self.newcomers
            .extend(self.listener.iter().flat_map(LocalListener::accept));
        for mut connection in std::mem::take(&mut self.newcomers) {
            match receive_status(&mut connection) {
                Some(status) => {
                    connection.send(protocol::GO);
                    self.adopted.push(Adopted {
                        remote: Remote { connection, status },
                        crash: None,
                        warnings: Vec::new(),
                    });
                    events.push(SupervisorEvent::Adopted);
                }
                None if connection.is_closed() => {}
                None => self.newcomers.push(connection),
            }
        }
        self.adopted
            .iter_mut()
            .for_each(|adopted| adopted.tend(&mut events));
        events
    }

    /// Whoever comes from now on is refused, and starts nothing.
    pub fn stop_adopting(&mut self) {
        self.listener = None;
        self.newcomers.clear();
        let _ = fs::remove_file(self.absolute_folder.join(SOCKET_NAME));
    }

    /// `status` is that of our run, for the service's teardowns.
    pub fn begin_stop(&self, index: usize, status: u32) -> AdoptedStop {
        // Counted first, since the teardown may be running before our request has returned.
        let interrupts_so_far = interrupt_count();
        let remote = &self.adopted[index].remote;
        remote
            .connection
            .send(&format!("{}{status}", protocol::STATUS));
        remote.ask_to_stop();
        AdoptedStop {
            index,
            answer_by: Some(Instant::now() + ANSWER_TIMEOUT),
            interrupts_so_far,
        }
    }

    /// `None` while it goes on. The error says why the service may still be running.
    pub fn tend_stop(&self, stop: &mut AdoptedStop) -> Option<Result<(), String>> {
        let remote = &self.adopted[stop.index].remote;
        if remote.status.is_ending() {
            stop.answer_by = None;
        }
        // A signal cuts a teardown short, as it would one of our own.
        if std::mem::replace(&mut stop.interrupts_so_far, interrupt_count())
            < stop.interrupts_so_far
        {
            remote.connection.send(protocol::INTERRUPT);
        }
        match remote.is_gone() {
            true => Some(Ok(())),
            false => {
                is_past(stop.answer_by).then(|| Err(format!("{} {SILENT}", remote.status.name)))
            }
        }
    }

    pub fn records(&self) -> Vec<AdoptedRecord> {
        let record = |adopted: &Adopted| AdoptedRecord {
            name: adopted.remote.status.name.clone(),
            ready_after: adopted.remote.status.ready_after(),
        };
        self.adopted.iter().map(record).collect()
    }

    /// Removes the folder, unless it holds the logs of a failed run. Then gives its name.
    pub fn clean_up(&self, has_succeeded: bool) -> Option<String> {
        if has_succeeded {
            let _ = fs::remove_dir_all(&self.absolute_folder);
            return None;
        }
        let was_empty = fs::remove_dir(&self.absolute_folder).is_ok();
        (!was_empty).then(|| words::path(&self.folder))
    }
}

impl Adopted {
    fn tend(&mut self, events: &mut Vec<SupervisorEvent>) {
        self.remote.tend();
        let status = &self.remote.status;
        if let Some(crash) = self
            .remote
            .crash()
            .filter(|crash| self.crash.as_ref() != Some(crash))
        {
            self.crash = Some(crash.clone());
            events.push(SupervisorEvent::Crashed(crash, status.on_crash));
        }
        // A holder adds warnings until it exits, so they are passed on once, after that.
        if self.remote.is_gone() && self.warnings != status.warnings {
            self.warnings = status.warnings.clone();
            let named = |warning| SupervisorEvent::Warning(format!("{}: {warning}", status.name));
            events.extend(status.warnings.iter().map(named));
        }
    }
}
