//! Threads for work that may block for good, as on a hung file system. Nobody ever joins them.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use nix::sys::resource::{Resource, getrlimit};
use nix::sys::signal::{SigSet, SigmaskHow};

use super::{is_past, signals};

const STACK: usize = 1024 * 1024;
/// More probes than this are never under way at once.
const MOST_PROBES: u64 = 1024;
/// How often [`within`] asks whether a signal has come.
const SIGNAL_LAG: Duration = Duration::from_millis(10);

/// The threads of [`within`] that have not returned.
static OUTSTANDING: AtomicUsize = AtomicUsize::new(0);

/// Runs `work` on a thread that takes no signals.
pub fn start(work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    // glibc would reserve 64 MiB of address space for each thread's heap, which `ulimit -v` counts.
    #[cfg(target_env = "gnu")]
    // SAFETY: the call takes two integers.
    unsafe {
        nix::libc::mallopt(nix::libc::M_ARENA_MAX, 1);
    }
    let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK)?;
    let started = thread::Builder::new().stack_size(STACK).spawn(work);
    mask.thread_set_mask()?;
    started.map(drop)
}

/// Runs `work` on a thread, and waits for it. At `until`, or once a signal has come, it is left
/// behind and this fails with `TimedOut`.
pub fn within<T: Send + 'static>(
    until: Option<Instant>,
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<T> {
    // Otherwise work that never returns, begun again and again, would use up the machine.
    if OUTSTANDING.load(SeqCst) > 2 * most_probes() {
        return Err(io::ErrorKind::TimedOut.into());
    }
    let (sender, result) = mpsc::channel();
    start(move || {
        OUTSTANDING.fetch_add(1, SeqCst);
        let _ = sender.send(work());
        OUTSTANDING.fetch_sub(1, SeqCst);
    })?;
    let mut until = until;
    loop {
        match result.recv_timeout(SIGNAL_LAG) {
            Ok(value) => return Ok(value),
            Err(RecvTimeoutError::Timeout) if !is_past(until) => {}
            Err(_) => return Err(io::ErrorKind::TimedOut.into()),
        }
        if signals::interrupt().is_some() {
            until = super::at_most_last_call(until);
        }
    }
}

/// How many probes of servers may be under way at once, within `ulimit -n` and `ulimit -v`.
pub fn most_probes() -> usize {
    // What the rest of the program keeps for itself, and what a probe and its name lookup may take.
    let room = |resource, kept: u64, each: u64| {
        getrlimit(resource).map_or(MOST_PROBES, |(limit, _)| limit.saturating_sub(kept) / each)
    };
    // A probe has one open at a time. A quarter is left for the checks of files.
    let descriptors = room(Resource::RLIMIT_NOFILE, 32, 4) * 3;
    let address_space = room(Resource::RLIMIT_AS, 32 << 20, 6 << 20);
    let data = room(Resource::RLIMIT_DATA, 8 << 20, 4 << 20);
    descriptors
        .min(address_space)
        .min(data)
        .clamp(2, MOST_PROBES) as usize
}
