//! A holder, as another smartdelay sees it.

use std::io::ErrorKind;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::folder::{Folder, SOCKET};
use super::protocol::{self, HolderState, HolderStatus};
use crate::model::{Crash, words};
use crate::sys::{Events, LocalConnection, interrupt, is_past};

/// A holder answers at once, unless it has been suspended.
pub(super) const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);
pub(super) const SILENT: &str =
    "does not answer: its smartdelay may be suspended, or of a later release";

pub(super) struct Remote {
    pub connection: LocalConnection,
    /// The last that it has said.
    pub status: HolderStatus,
}

/// What is behind a name in a folder.
pub(super) enum Found {
    Live(Box<Remote>),
    Nothing,
    /// Something has the socket's name, but no holder of this folder is behind it.
    Stale,
    Silent,
}

/// The last status among the lines that have come.
pub(super) fn receive_status(connection: &mut LocalConnection) -> Option<HolderStatus> {
    let mut lines = connection.receive().into_iter().rev();
    lines.find_map(|line| serde_json::from_str(&line).ok())
}

impl Found {
    /// Blocks until the holder has said how it is.
    pub(super) fn ask(folder: &Folder, name: &str, events: &mut Events) -> Result<Self> {
        let path = folder.file(name, SOCKET);
        let connected = LocalConnection::connect(&path).or_else(|error| {
            // A new socket refuses until it listens, which it does before its maker frees the lock.
            if error.kind() == ErrorKind::ConnectionRefused && folder.lock().is_ok() {
                return LocalConnection::connect(&path);
            }
            Err(error)
        });
        let mut connection = match connected {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Self::Nothing),
            Err(error) if error.kind() == ErrorKind::ConnectionRefused => return Ok(Self::Stale),
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(Self::Silent),
            connected => connected.with_context(|| format!("cannot ask {}", words::path(&path)))?,
        };
        let until = Some(Instant::now() + ANSWER_TIMEOUT);
        while !is_past(until) && interrupt().is_none() {
            events.wait(until);
            match receive_status(&mut connection) {
                // Where the file system ignores letter case, so must we, or the holder would lose its socket.
                Some(status)
                    if status.folder == folder.id() && status.name.eq_ignore_ascii_case(name) =>
                {
                    return Ok(Self::Live(Box::new(Remote { connection, status })));
                }
                Some(_) => return Ok(Self::Stale),
                // It was just exiting.
                None if connection.is_closed() => return Ok(Self::Nothing),
                None => {}
            }
        }
        Ok(Self::Silent)
    }
}

impl Remote {
    /// Call this after every sleep.
    pub(super) fn tend(&mut self) {
        if let Some(status) = receive_status(&mut self.connection) {
            self.status = status;
        }
    }

    /// Its services go before it does.
    pub(super) fn is_gone(&self) -> bool {
        self.connection.is_closed()
    }

    pub(super) fn is_running(&self) -> bool {
        self.status.state == HolderState::Running && !self.is_gone()
    }

    pub(super) fn crash(&self) -> Option<Crash> {
        let was_killed = self.is_gone()
            && self.status.state != HolderState::Stopped
            && self.status.ready_after_us.is_some();
        let name = &self.status.name;
        let killed = || Crash::new(name, "the smartdelay that held it was killed");
        self.status
            .crash
            .clone()
            .or_else(|| was_killed.then(killed))
    }

    /// Blocks until it is gone or `is_enough`. Tells whether that was before `until` and any interrupt.
    pub(super) fn wait(
        &mut self,
        events: &mut Events,
        until: Option<Instant>,
        is_enough: impl Fn(&HolderStatus) -> bool,
    ) -> bool {
        // It may have spoken during a wait for another, and that would wake no one again.
        self.tend();
        while !self.is_gone() && !is_enough(&self.status) {
            if is_past(until) || interrupt().is_some() {
                return false;
            }
            events.wait(until);
            self.tend();
        }
        true
    }

    pub(super) fn ask_to_stop(&self) {
        self.connection.send(protocol::STOP);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::LocalListener;

    /// `--stop` waits for one holder while the others speak, and those wake no later wait.
    #[test]
    fn what_a_holder_has_said_during_another_wait_is_heard_without_sleeping() {
        let mut events = Events::new().unwrap();
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("db.holder");
        let listener = LocalListener::bind(&path).unwrap();
        let sample = include_str!("../../tests/data/holder-v1.jsonl");
        let mut remote = Remote {
            connection: LocalConnection::connect(&path).unwrap(),
            status: serde_json::from_str(sample.lines().next().unwrap()).unwrap(),
        };
        let give_up_at = Some(Instant::now() + Duration::from_secs(60));
        while !remote.wait(&mut events, Some(Instant::now()), HolderStatus::is_ending) {
            assert!(!is_past(give_up_at), "the holder was never heard");
            events.wait(give_up_at);
            for holder in listener.accept() {
                holder.send(sample.lines().last().unwrap());
            }
        }
    }
}
