//! The one place that sleeps until something happens.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, IntoRawFd, RawFd};
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};
use std::time::{Duration, Instant};

use nix::libc;
use nix::poll::{PollFd, PollFlags, PollTimeout};

use super::channel::{self, Channel};
use super::signals;

/// The pipe through which signal handlers and threads wake the [`Poller`]. It is never closed.
static WAKE: AtomicI32 = AtomicI32::new(-1);

/// Something to wait for. It is good only for as long as what it was made from is open.
#[derive(Clone, Copy, PartialEq)]
pub struct Interest {
    fd: RawFd,
    events: PollFlags,
}

impl Interest {
    pub(super) fn readable(fd: impl AsFd) -> Self {
        Self {
            fd: fd.as_fd().as_raw_fd(),
            events: PollFlags::POLLIN,
        }
    }

    pub(super) fn writable(fd: impl AsFd) -> Self {
        Self {
            events: PollFlags::POLLOUT,
            ..Self::readable(fd)
        }
    }

    /// Whether the read or write would go ahead, or fail, at once.
    pub fn is_ready(self) -> bool {
        !self.state().is_empty()
    }

    /// Whether everyone at the other end has closed it.
    pub fn is_deserted(self) -> bool {
        self.state()
            .intersects(PollFlags::POLLERR | PollFlags::POLLHUP)
    }

    /// Blocks a thread until this is ready or it is `until`. It may return sooner.
    pub fn wait(self, until: Instant) {
        let left = until.saturating_duration_since(Instant::now());
        poll(&mut [self.entry()], Some(left));
    }

    fn state(self) -> PollFlags {
        let mut entries = [self.entry()];
        while nix::poll::poll(&mut entries, PollTimeout::ZERO) == Err(nix::Error::EINTR) {}
        entries[0].revents().unwrap_or(PollFlags::POLLERR)
    }

    fn entry(self) -> PollFd<'static> {
        // SAFETY: the number only goes to `poll`, which reports one that has been closed.
        PollFd::new(unsafe { BorrowedFd::borrow_raw(self.fd) }, self.events)
    }
}

/// The interests that a wait found ready.
#[derive(Default)]
pub struct Ready(Vec<Interest>);

impl Ready {
    pub fn has(&self, interest: Option<Interest>) -> bool {
        interest.is_some_and(|interest| self.0.contains(&interest))
    }
}

pub struct Poller {
    woken: File,
}

impl Poller {
    /// Takes over the process's signals.
    pub fn new() -> io::Result<Self> {
        let (woken, wake) = channel::pipe()?;
        Channel::of(&woken).set_nonblocking()?;
        Channel::of(&wake).set_nonblocking()?;
        WAKE.store(wake.into_raw_fd(), SeqCst);
        signals::install()?;
        Ok(Self { woken })
    }

    /// Blocks until one of `interests` is ready, a signal or a [`wake`] comes, or it is `until`. It
    /// may return sooner, so callers loop.
    pub fn wait(&mut self, mut interests: Vec<Interest>, until: Option<Instant>) -> Ready {
        let woken = Interest::readable(&self.woken);
        interests.push(woken);
        let mut entries: Vec<PollFd> = interests.iter().map(|interest| interest.entry()).collect();
        let left = until.map(|until| until.saturating_duration_since(Instant::now()));
        poll(&mut entries, left.map(stop_short));

        let mut entries = entries.iter();
        interests.retain(|_| {
            entries
                .next()
                .is_some_and(|entry| entry.any() != Some(false))
        });
        if interests.contains(&woken) {
            let _ = self.woken.read(&mut [0; 4096]);
        }
        Ready(interests)
    }
}

/// Linux lets a timeout run over by up to 0.5%. Stopping short of a long one leaves a short one
/// for the next wait, and that is exact.
fn stop_short(timeout: Duration) -> Duration {
    if timeout > Duration::from_millis(50) {
        timeout - timeout / 128
    } else {
        timeout
    }
}

/// Ends the current or the next [`Poller::wait`]. Safe in a signal handler.
pub fn wake() {
    // SAFETY: one byte from a live buffer. If the pipe is full, a wake is pending anyway.
    unsafe { libc::write(WAKE.load(SeqCst), [0u8].as_ptr().cast(), 1) };
}

// Neither reports an error: all that can happen is EINTR, and callers look at their state anyway.
#[cfg(target_os = "linux")]
fn poll(entries: &mut [PollFd], timeout: Option<Duration>) {
    let _ = nix::poll::ppoll(entries, timeout.map(Into::into), None);
}

#[cfg(not(target_os = "linux"))]
fn poll(entries: &mut [PollFd], timeout: Option<Duration>) {
    let millis = |timeout: Duration| timeout.as_nanos().div_ceil(1_000_000).min(60_000) as u16;
    let _ = nix::poll::poll(entries, timeout.map(millis));
}
