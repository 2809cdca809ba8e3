//! Learns when a process that is not our child has ended.

use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::poll::PollFd;
use nix::unistd::Pid;

use super::io::{is_ready, readable};
use super::processes;

/// How often to ask where the system cannot tell us.
const ASK_EVERY: Duration = Duration::from_millis(200);

pub struct Lifeline {
    pub pid: Pid,
    handle: Option<OwnedFd>,
    ask_at: Instant,
}

impl Lifeline {
    pub fn new(pid: Pid) -> Self {
        Self {
            pid,
            handle: open(pid),
            ask_at: Instant::now(),
        }
    }

    /// A zombie has.
    pub fn has_ended(&mut self) -> bool {
        if let Some(handle) = &self.handle {
            return is_ready(readable(handle));
        }
        if Instant::now() < self.ask_at {
            return false;
        }
        self.ask_at = Instant::now() + ASK_EVERY;
        nix::sys::signal::kill(self.pid, None) == Err(Errno::ESRCH)
            || processes::all()
                .iter()
                .any(|process| process.pid == self.pid && process.zombie)
    }

    pub fn interest(&self) -> Option<PollFd<'_>> {
        self.handle.as_ref().map(readable)
    }

    pub fn next_question(&self) -> Option<Instant> {
        self.handle.is_none().then_some(self.ask_at)
    }
}

#[cfg(target_os = "linux")]
fn open(pid: Pid) -> Option<OwnedFd> {
    use std::os::fd::FromRawFd;
    // SAFETY: the call takes two integers, and a result that is not negative is a new descriptor.
    unsafe {
        let fd = nix::libc::syscall(nix::libc::SYS_pidfd_open, pid.as_raw(), 0);
        (fd >= 0).then(|| OwnedFd::from_raw_fd(fd as i32))
    }
}

#[cfg(not(target_os = "linux"))]
fn open(_: Pid) -> Option<OwnedFd> {
    None
}
