//! Learns when a process that is not our child has ended. A zombie counts as ended.

use std::os::fd::{AsFd, OwnedFd};
use std::time::{Duration, Instant};

use nix::errno::Errno;

use super::events::{self, Subscription};
use super::processes;
use crate::model::Pid;

/// How often to ask where the system cannot tell us.
const ASK_EVERY: Duration = Duration::from_millis(200);

/// The end wakes the main thread, or else is found at [`Self::next_timeout`].
pub struct ProcessWatch {
    pub pid: Pid,
    /// Becomes readable when the process ends.
    handle: Option<(Subscription, OwnedFd)>,
    ask_at: Instant,
}

impl ProcessWatch {
    pub fn new(pid: Pid) -> Self {
        Self {
            pid,
            handle: open(pid).map(|handle| (Subscription::new(&handle), handle)),
            ask_at: Instant::now(),
        }
    }

    /// As [`Self::is_gone`], but cheap enough to be called after every sleep.
    pub fn has_ended(&mut self) -> bool {
        if self.handle.is_none() && Instant::now() < self.ask_at {
            return false;
        }
        self.ask_at = Instant::now() + ASK_EVERY;
        self.is_gone()
    }

    /// Whether the end has woken the main thread. Not every system tells of it.
    pub fn has_announced_end(&self) -> bool {
        self.handle
            .as_ref()
            .is_some_and(|(subscription, _)| subscription.has_fired())
    }

    pub fn is_gone(&self) -> bool {
        if let Some((_, handle)) = &self.handle {
            return events::is_readable(handle.as_fd());
        }
        let is_zombie = |process: &processes::Process| process.pid == self.pid && process.zombie;
        nix::sys::signal::kill(nix::unistd::Pid::from_raw(self.pid.0), None) == Err(Errno::ESRCH)
            || processes::all().iter().any(is_zombie)
    }

    pub fn next_timeout(&self) -> Option<Instant> {
        self.handle.is_none().then_some(self.ask_at)
    }
}

#[cfg(target_os = "linux")]
fn open(pid: Pid) -> Option<OwnedFd> {
    use std::os::fd::FromRawFd;
    // SAFETY: the call takes two integers, and a result that is not negative is a new descriptor.
    unsafe {
        let fd = nix::libc::syscall(nix::libc::SYS_pidfd_open, pid.0, 0);
        (fd >= 0).then(|| OwnedFd::from_raw_fd(fd as i32))
    }
}

#[cfg(not(target_os = "linux"))]
fn open(_: Pid) -> Option<OwnedFd> {
    None
}
