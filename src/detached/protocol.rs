//! What is said over a holder's socket, a line at a time. Fields may be added, but none changed.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use crate::model::{Crash, OnCrash};

pub(super) const VERSION: u32 = 1;

/// To a holder: tear the services down, stop them, and exit.
pub(super) const STOP: &str = "stop";
/// To a holder, before `STOP` and followed by a number: the exit status that teardowns are told.
pub(super) const STATUS: &str = "status ";
/// To a holder: cut short the teardown that is running.
pub(super) const INTERRUPT: &str = "interrupt";
/// From a supervisor, to a holder that has introduced itself: start the services.
pub(super) const GO: &str = "go";

#[derive(Clone, Copy, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum HolderState {
    Starting,
    Running,
    Crashed,
    Stopping,
    /// The holder is about to exit.
    Stopped,
}

/// A holder says this to each who connects, and to all whenever it changes.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub(super) struct HolderStatus {
    pub version: u32,
    pub name: String,
    pub state: HolderState,
    /// Tells the holder's folder from a copy of it whose socket is a hard link.
    pub folder: String,
    /// What it starts and waits for. Two lines with the same `options` ask for the same thing.
    pub options: Vec<String>,
    pub on_crash: Option<OnCrash>,
    pub holder_pid: i32,
    /// The first of the services' processes that is still there.
    pub pid: Option<i32>,
    /// Microseconds since 1970.
    pub started_at_us: u64,
    /// From then until the checks passed.
    pub ready_after_us: Option<u64>,
    pub crash: Option<Crash>,
    pub warnings: Vec<String>,
}

pub(super) fn now_us() -> u64 {
    let since_1970 = SystemTime::now().duration_since(UNIX_EPOCH);
    since_1970.unwrap_or_default().as_micros() as u64
}

impl HolderStatus {
    pub(super) fn ready_after(&self) -> Option<Duration> {
        self.ready_after_us.map(Duration::from_micros)
    }

    /// How long ago it became ready.
    pub(super) fn ready_for(&self) -> Option<Duration> {
        let ready_at = self.started_at_us.saturating_add(self.ready_after_us?);
        Some(Duration::from_micros(now_us().saturating_sub(ready_at)))
    }

    pub(super) fn is_ending(&self) -> bool {
        matches!(self.state, HolderState::Stopping | HolderState::Stopped)
    }
}
