//! What the caller handed us and Rust's runtime would overwrite before `main`: an ignored SIGPIPE, and
//! closed standard descriptors. Commands must get both as they were.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use nix::libc;
use nix::sys::signal::Signal;

static PIPE_IGNORED: AtomicBool = AtomicBool::new(false);

#[used]
#[cfg_attr(target_os = "macos", unsafe(link_section = "__DATA,__mod_init_func"))]
#[cfg_attr(not(target_os = "macos"), unsafe(link_section = ".init_array"))]
static BEFORE_MAIN: extern "C" fn() = record;

extern "C" fn record() {
    PIPE_IGNORED.store(is_ignored(Signal::SIGPIPE), Relaxed);
    // A stand-in keeps our own files off a closed number. Opened the wrong way round it fails as a closed
    // one does, and it closes again on exec.
    for (fd, mode) in [(0, libc::O_WRONLY), (1, libc::O_RDONLY), (2, libc::O_RDONLY)] {
        // SAFETY: neither call touches memory beyond the string. `open` takes the lowest free number.
        unsafe {
            if libc::fcntl(fd, libc::F_GETFD) == -1 {
                libc::open(c"/dev/null".as_ptr(), mode | libc::O_CLOEXEC);
            }
        }
    }
}

pub(super) fn pipe_ignored() -> bool {
    PIPE_IGNORED.load(Relaxed)
}

pub(super) fn is_ignored(signal: Signal) -> bool {
    // SAFETY: all zeroes is a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal as i32, std::ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}
