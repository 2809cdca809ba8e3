//! Threads for work that may block for good, as on a hung file system. Nobody ever joins them.

use std::io::{self, Read};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

pub use super::platform::most_probes;
use super::{GraceDeadline, platform, wake};
use crate::model::words;

/// How often a thread that waits for another asks whether an interrupt has come.
pub const INTERRUPT_LAG: Duration = Duration::from_millis(10);

/// The threads of [`within`] that have not returned.
static OUTSTANDING: AtomicUsize = AtomicUsize::new(0);

/// Runs `work` on a new thread.
pub fn start(work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    // The system's own error is "try again", which callers would take for a timeout.
    platform::start_thread(work).map_err(|error| {
        let cause = words::describe(&error);
        io::Error::other(format!("cannot start a thread: {cause}"))
    })
}

/// Locks `mutex`. A panic ends the whole program, so a poisoned one needs no care.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Work on a thread, which wakes the main one when it is done. Dropping this leaves it behind.
pub struct Background<T>(Receiver<T>);

impl<T: Send + 'static> Background<T> {
    pub fn start(work: impl FnOnce() -> T + Send + 'static) -> io::Result<Self> {
        let (sender, result) = mpsc::channel();
        start(move || {
            let _ = sender.send(work());
            wake();
        })?;
        Ok(Self(result))
    }

    /// Gives the result once, when it is there.
    pub fn take(&self) -> Option<T> {
        self.0.try_recv().ok()
    }

    /// Blocks. It fails with `TimedOut` at `until`, or soon after an interrupt.
    pub fn wait(self, until: Option<Instant>) -> io::Result<T> {
        let mut deadline = GraceDeadline { until };
        loop {
            match self.0.recv_timeout(INTERRUPT_LAG) {
                Ok(value) => return Ok(value),
                Err(RecvTimeoutError::Timeout) if !deadline.has_passed() => {}
                Err(_) => return Err(io::ErrorKind::TimedOut.into()),
            }
        }
    }
}

/// Runs `work` on a thread, and [waits](Background::wait) for it.
pub fn within<T: Send + 'static>(
    until: Option<Instant>,
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<T> {
    // Otherwise work that never returns, begun again and again, would use up the machine.
    if OUTSTANDING.load(SeqCst) > 2 * most_probes() {
        return Err(io::ErrorKind::TimedOut.into());
    }
    let counted = move || {
        OUTSTANDING.fetch_add(1, SeqCst);
        let value = work();
        OUTSTANDING.fetch_sub(1, SeqCst);
        value
    };
    Background::start(counted)?.wait(until)
}

/// A whole file, which may be a pipe or may hang. One with more than `limit` bytes is an error.
pub fn read_file(path: &Path, limit: u64, until: Option<Instant>) -> io::Result<Vec<u8>> {
    let path = path.to_owned();
    within(until, move || {
        let mut bytes = Vec::new();
        std::fs::File::open(path)?
            .take(limit + 1)
            .read_to_end(&mut bytes)?;
        if bytes.len() as u64 > limit {
            return Err(io::Error::other(format!("larger than {} MiB", limit >> 20)));
        }
        Ok(bytes)
    })?
}
