//! Starting threads, and how many the system can bear.

use std::io;
use std::thread;

use nix::sys::resource::{Resource, getrlimit};
use nix::sys::signal::{SigSet, SigmaskHow};

const STACK: usize = 1024 * 1024;
/// More probes than this are never under way at once.
const MOST_PROBES: u64 = 1024;

/// Runs `work` on a thread that takes no signals.
pub fn start_thread(work: impl FnOnce() + Send + 'static) -> io::Result<()> {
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
