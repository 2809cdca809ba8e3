//! Waiting for descriptors: on the main thread for all at once, and on other threads for one.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, IntoRawFd, RawFd};
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::SeqCst};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use nix::libc;
use nix::poll::{PollFd, PollFlags, PollTimeout};

use super::streams::{self, Stream};
use crate::sys::streams::Waited;
use crate::sys::threads::lock;

/// The pipe through which signal handlers and threads wake the main thread. It is never closed.
static WAKE: AtomicI32 = AtomicI32::new(-1);
static SUBSCRIPTIONS: Mutex<Vec<Weak<Subscribed>>> = Mutex::new(Vec::new());

/// Where the main thread sleeps.
pub struct Events {
    woken: File,
}

impl Events {
    pub fn new() -> io::Result<Self> {
        let (woken, wake) = streams::pipe()?;
        Stream::of(&woken).set_nonblocking()?;
        Stream::of(&wake).set_nonblocking()?;
        WAKE.store(wake.into_raw_fd(), SeqCst);
        Ok(Self { woken })
    }

    /// Blocks until something has happened, or it is `until`. It may return sooner, so callers loop.
    /// What has ended an earlier wait ends no other, so they look for news first, and sleep after.
    pub fn wait(&mut self, until: Option<Instant>) {
        let mut subscriptions = lock(&SUBSCRIPTIONS);
        subscriptions.retain(|subscription| subscription.strong_count() > 0);
        let live = subscriptions.iter().filter_map(Weak::upgrade);
        let armed: Vec<_> = live.filter(|one| !one.has_fired.load(SeqCst)).collect();
        drop(subscriptions);

        // SAFETY: the number only goes to `poll`, which reports one that has been closed.
        let borrow = |one: &Arc<Subscribed>| unsafe { BorrowedFd::borrow_raw(one.fd) };
        let readable = self.wait_for(armed.iter().map(borrow), until);
        for (subscription, _) in armed.iter().zip(readable).filter(|(_, is)| *is) {
            subscription.has_fired.store(true, SeqCst);
        }
    }

    /// As [`Self::wait`], but for `fds` in place of the subscriptions. Tells which are readable.
    pub(super) fn wait_for<'a>(
        &'a self,
        fds: impl IntoIterator<Item = BorrowedFd<'a>>,
        until: Option<Instant>,
    ) -> Vec<bool> {
        let fds = fds.into_iter().chain([self.woken.as_fd()]);
        let mut entries: Vec<_> = fds.map(|fd| PollFd::new(fd, PollFlags::POLLIN)).collect();
        let left = until.map(|until| until.saturating_duration_since(Instant::now()));
        poll(&mut entries, left.map(stop_short));
        let mut readable: Vec<bool> = entries.iter().map(is_ready).collect();
        if readable.pop() == Some(true) {
            let _ = (&self.woken).read(&mut [0; 4096]);
        }
        readable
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

/// Ends the current or the next [`Events::wait`]. Safe in a signal handler.
pub fn wake() {
    // SAFETY: one byte from a live buffer. If the pipe is full, a wake is pending anyway.
    unsafe { libc::write(WAKE.load(SeqCst), [0u8].as_ptr().cast(), 1) };
}

/// Ends [`Events::wait`] when a descriptor is readable, and then not again until that has been
/// taken. It is kept beside the descriptor, and dropped with it.
pub(super) struct Subscription(Arc<Subscribed>);

struct Subscribed {
    fd: RawFd,
    has_fired: AtomicBool,
}

impl Subscription {
    pub(super) fn new(fd: impl AsFd) -> Self {
        let subscribed = Arc::new(Subscribed {
            fd: fd.as_fd().as_raw_fd(),
            has_fired: AtomicBool::new(false),
        });
        lock(&SUBSCRIPTIONS).push(Arc::downgrade(&subscribed));
        Self(subscribed)
    }

    pub(super) fn has_fired(&self) -> bool {
        self.0.has_fired.load(SeqCst)
    }

    pub(super) fn take_fired(&self) -> bool {
        self.0.has_fired.swap(false, SeqCst)
    }
}

/// Wakes the main thread, once, when an empty pipe has more. It must not outlive the pipe.
pub struct ReadableWatch(Subscription);

impl ReadableWatch {
    pub fn new(pipe: &File) -> Self {
        Self(Subscription::new(pipe))
    }

    pub fn has_fired(&self) -> bool {
        self.0.has_fired()
    }

    /// Blocks another thread until the pipe has more, or it is `until`. It may return sooner.
    pub fn wait(&self, until: Instant) {
        // SAFETY: the pipe outlives `self`.
        wait_readable(unsafe { BorrowedFd::borrow_raw(self.0.0.fd) }, until);
    }
}

/// Ends other threads' waits for a [`Stream`], from the moment that it is cancelled and for good.
#[derive(Clone)]
pub struct Cancellation(Arc<(File, File)>);

impl Cancellation {
    pub fn new() -> io::Result<Self> {
        Ok(Self(Arc::new(streams::pipe()?)))
    }

    pub fn cancel(&self) {
        let _ = (&self.0.1).write(&[0]);
    }

    /// Sleeps for at most `duration`, and tells whether it has been cancelled.
    pub fn sleep(&self, duration: Duration) -> bool {
        wait_readable(self.0.0.as_fd(), Instant::now() + duration)
    }
}

/// Blocks a thread until `fd` is ready for `events`. If it is cancelled too, that counts.
pub(super) fn block(
    fd: BorrowedFd,
    events: PollFlags,
    cancellation: Option<&Cancellation>,
    timeout: Option<Duration>,
) -> Waited {
    let cancelled = cancellation.map(|pipe| PollFd::new(pipe.0.0.as_fd(), PollFlags::POLLIN));
    let mut entries = vec![PollFd::new(fd, events)];
    entries.extend(cancelled);
    loop {
        poll(&mut entries, timeout);
        match entries.iter().rposition(is_ready) {
            Some(0) => return Waited::Ready,
            Some(_) => return Waited::Cancelled,
            None if timeout.is_some() => return Waited::TimedOut,
            None => {}
        }
    }
}

fn wait_readable(fd: BorrowedFd, until: Instant) -> bool {
    let mut entries = [PollFd::new(fd, PollFlags::POLLIN)];
    let left = until.saturating_duration_since(Instant::now());
    poll(&mut entries, Some(left));
    is_ready(&entries[0])
}

pub(super) fn is_readable(fd: BorrowedFd) -> bool {
    !state(fd, PollFlags::POLLIN).is_empty()
}

pub(super) fn state(fd: BorrowedFd, events: PollFlags) -> PollFlags {
    let mut entries = [PollFd::new(fd, events)];
    while nix::poll::poll(&mut entries, PollTimeout::ZERO) == Err(nix::Error::EINTR) {}
    entries[0].revents().unwrap_or(PollFlags::POLLERR)
}

fn is_ready(entry: &PollFd) -> bool {
    entry.any() != Some(false)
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
