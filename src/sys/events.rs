//! The one place that waits for events, and the one place that reaps.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::IntoRawFd;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use nix::libc;
use nix::poll::PollFd;
use nix::unistd::Pid;

use super::io::{pipe, readable, set_nonblocking};
use super::signals;

pub struct Events {
    woken: File,
    child: Option<Pid>,
    status: Option<ExitStatus>,
}

impl Events {
    /// Takes over the process's signals.
    pub fn new() -> io::Result<Self> {
        let (woken, wake) = pipe()?;
        set_nonblocking(&woken)?;
        set_nonblocking(&wake)?;
        signals::install(wake.into_raw_fd())?;
        Ok(Self {
            woken,
            child: None,
            status: None,
        })
    }

    /// Blocks until one of `fds` is ready, a signal or a wake comes, or it is `until`. It may return
    /// sooner, so callers loop. Tells whether a child of ours has ended.
    pub fn wait(&mut self, fds: Vec<PollFd>, until: Option<Instant>) -> bool {
        let mut fds = fds;
        fds.push(readable(&self.woken));
        // Linux lets a timeout run over by up to 0.5%. Stopping short of a long one leaves a short, exact one.
        let left = until.map(|until| until.saturating_duration_since(Instant::now()));
        poll(
            &mut fds,
            left.map(|left| {
                if left.as_millis() > 50 {
                    left - left / 128
                } else {
                    left
                }
            }),
        );
        if fds.last().is_some_and(|woken| woken.any() == Some(true)) {
            let _ = (&self.woken).read(&mut [0; 256]);
        }
        let ended = signals::take_child_ended();
        if ended {
            self.reap();
        }
        ended
    }

    /// Keeps the status of `child` when it ends. Any other child is an orphan, or was the caller's.
    pub(super) fn follow(&mut self, child: Pid) {
        (self.child, self.status) = (Some(child), None);
    }

    /// How the child that was last spawned ended, once it has.
    pub fn child_status(&self) -> Option<ExitStatus> {
        self.status
    }

    /// Collects the children that have ended, and tells whether any is left.
    pub fn reap(&mut self) -> bool {
        loop {
            let mut status = 0;
            // SAFETY: `status` is live. (nix's wrapper loses a child that died of a real-time signal.)
            match unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG) } {
                0 => return true,
                ..0 => return false,
                pid if self.child == Some(Pid::from_raw(pid)) => {
                    (self.child, self.status) = (None, Some(ExitStatus::from_raw(status)));
                }
                _ => {}
            }
        }
    }
}

// Neither reports an error: all that can happen is EINTR, and callers look at their state anyway.
#[cfg(target_os = "linux")]
fn poll(fds: &mut [PollFd], timeout: Option<Duration>) {
    let _ = nix::poll::ppoll(fds, timeout.map(Into::into), None);
}

#[cfg(not(target_os = "linux"))]
fn poll(fds: &mut [PollFd], timeout: Option<Duration>) {
    let millis = timeout
        .map(|timeout| u16::try_from(timeout.as_nanos().div_ceil(1_000_000)).unwrap_or(u16::MAX));
    let _ = nix::poll::poll(fds, millis);
}
