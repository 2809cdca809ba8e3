//! Starting threads, and how many the system can bear.

use std::io;
use std::thread;

const STACK: usize = 1024 * 1024;

pub fn start_thread(work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    thread::Builder::new()
        .stack_size(STACK)
        .spawn(work)
        .map(drop)
}

/// How many probes of servers may be under way at once. Windows has no limit that comes near.
pub fn most_probes() -> usize {
    1024
}
