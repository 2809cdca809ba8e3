//! Starting and halting threads, and how many the system can bear.

use std::io;
use std::os::windows::io::{AsHandle, AsRawHandle};
use std::sync::Mutex;
use std::thread::{self, JoinHandle};

use windows_sys::Win32::System::Diagnostics::Debug::{
    CONTEXT, CONTEXT_CONTROL_AMD64, GetThreadContext,
};
use windows_sys::Win32::System::Threading::SuspendThread;

use super::win32::is_signalled;
use crate::sys::threads::lock;

const STACK: usize = 1024 * 1024;

static THREADS: Mutex<Vec<JoinHandle<()>>> = Mutex::new(Vec::new());

pub fn start_thread(work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let mut threads = lock(&THREADS);
    threads.retain(|thread| !(thread.is_finished() && is_signalled(thread.as_handle())));
    threads.push(thread::Builder::new().stack_size(STACK).spawn(work)?);
    Ok(())
}

/// Suspends all that [`start_thread`] has started. They may hold any lock, so only our end can follow.
///
/// Wine would otherwise end a thread that holds a lock of Wine's own, and then wait for that lock for good.
pub(super) fn halt_threads() {
    /// Windows asks for more alignment than the crate gives.
    #[repr(align(16))]
    struct Registers(CONTEXT);

    let mut registers = Registers(CONTEXT {
        ContextFlags: CONTEXT_CONTROL_AMD64,
        ..Default::default()
    });
    let threads = lock(&THREADS);
    for thread in threads.iter().map(AsRawHandle::as_raw_handle) {
        // SAFETY: the handle is open, and the second call writes one `CONTEXT`.
        unsafe {
            if SuspendThread(thread) != u32::MAX {
                // It returns only when the thread has really come to rest.
                GetThreadContext(thread, &mut registers.0);
            }
        }
    }
    std::mem::forget(threads);
}

/// How many probes of servers may be under way at once. Windows has no limit that comes near.
pub fn most_probes() -> usize {
    1024
}
