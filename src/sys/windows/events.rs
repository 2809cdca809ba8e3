//! Waiting. Each source of events has a thread, which calls [`wake`].

use std::io;
use std::os::windows::io::{AsHandle, AsRawHandle, BorrowedHandle, OwnedHandle};
use std::ptr::null;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use windows_sys::Win32::System::Threading::{CreateEventW, SetEvent};

use super::win32::{own, wait_for_any};
use crate::sys::streams::Waited;
use crate::sys::threads::lock;

static IS_WOKEN: Mutex<bool> = Mutex::new(false);
static WOKEN: Condvar = Condvar::new();

/// Where the main thread sleeps.
pub struct Events(());

impl Events {
    pub fn new() -> io::Result<Self> {
        Ok(Self(()))
    }

    /// Blocks until something has happened, or it is `until`. It may return sooner, so callers loop.
    pub fn wait(&mut self, until: Option<Instant>) {
        let left = until.map_or(Duration::MAX, |until| {
            until.saturating_duration_since(Instant::now())
        });
        let waited = WOKEN.wait_timeout_while(lock(&IS_WOKEN), left, |is_woken| !*is_woken);
        *waited.unwrap_or_else(PoisonError::into_inner).0 = false;
    }
}

/// Ends the current or the next [`Events::wait`].
pub fn wake() {
    *lock(&IS_WOKEN) = true;
    WOKEN.notify_all();
}

/// An event object, which stays set.
pub(super) struct ManualResetEvent(OwnedHandle);

impl ManualResetEvent {
    pub(super) fn new() -> io::Result<Self> {
        // SAFETY: both pointers may be null.
        unsafe { own(CreateEventW(null(), 1, 0, null())) }.map(Self)
    }

    pub(super) fn set(&self) {
        // SAFETY: the handle is open.
        unsafe { SetEvent(self.0.as_raw_handle()) };
    }

    pub(super) fn handle(&self) -> BorrowedHandle<'_> {
        self.0.as_handle()
    }

    /// Blocks a thread until it is set. If the wait is cancelled too, that counts.
    pub(super) fn wait(
        &self,
        cancellation: Option<&Cancellation>,
        timeout: Option<Duration>,
    ) -> Waited {
        let mut objects = Vec::from_iter(cancellation.map(|one| one.0.handle()));
        objects.push(self.handle());
        match wait_for_any(&objects, timeout) {
            Some(index) if index + 1 == objects.len() => Waited::Ready,
            Some(_) => Waited::Cancelled,
            None => Waited::TimedOut,
        }
    }
}

/// Ends other threads' waits for a stream, from the moment that it is cancelled and for good.
#[derive(Clone)]
pub struct Cancellation(Arc<ManualResetEvent>);

impl Cancellation {
    pub fn new() -> io::Result<Self> {
        Ok(Self(Arc::new(ManualResetEvent::new()?)))
    }

    pub fn cancel(&self) {
        self.0.set();
    }

    /// Sleeps for at most `duration`, and tells whether it has been cancelled.
    pub fn sleep(&self, duration: Duration) -> bool {
        self.0.wait(None, Some(duration)) == Waited::Ready
    }
}
