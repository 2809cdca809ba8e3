//! Learns when a process that is not our child has ended.

use std::time::{Duration, Instant};

use windows_sys::Win32::Foundation::ERROR_INVALID_PARAMETER;

use super::process::Process;
use super::win32::has_code;
use crate::model::Pid;

/// How often to ask about a process that we may not wait for, such as another user's.
const ASK_EVERY: Duration = Duration::from_millis(200);

/// The end wakes the main thread, or else is found at [`Self::next_timeout`].
pub struct ProcessWatch {
    pub pid: Pid,
    /// `None` if it has to be asked about.
    awaited: Option<Process>,
    ask_at: Instant,
}

impl ProcessWatch {
    pub fn new(pid: Pid) -> Self {
        let process = Process::open(pid, 0).ok();
        Self {
            pid,
            awaited: process.filter(|process| process.wake_at_end().is_ok()),
            ask_at: Instant::now(),
        }
    }

    /// As [`Self::is_gone`]. Call it after every sleep.
    pub fn has_ended(&mut self) -> bool {
        self.ask_at = Instant::now() + ASK_EVERY;
        self.is_gone()
    }

    /// Whether the end has woken the main thread.
    pub fn has_announced_end(&self) -> bool {
        self.awaited.as_ref().is_some_and(Process::has_ended)
    }

    pub fn is_gone(&self) -> bool {
        match self
            .awaited
            .clone()
            .map_or_else(|| Process::open(self.pid, 0), Ok)
        {
            Ok(process) => process.has_ended(),
            Err(error) => has_code(&error, ERROR_INVALID_PARAMETER),
        }
    }

    pub fn next_timeout(&self) -> Option<Instant> {
        self.awaited.is_none().then_some(self.ask_at)
    }
}
