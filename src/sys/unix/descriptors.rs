//! Which descriptors the caller has left us, and closing ours in a copy of ourselves.

use std::fs;
use std::ops::Range;
use std::os::fd::RawFd;

use nix::libc;

/// Where the system can neither list descriptors nor close many at once, this many are tried.
const MOST_TRIED: RawFd = 65_536;

/// Those beyond the standard three that stay open across an exec. None of our own does.
pub(super) fn from_caller() -> Vec<RawFd> {
    let number = |entry: fs::DirEntry| entry.file_name().to_str()?.parse().ok();
    let mut open: Vec<RawFd> = fs::read_dir("/proc/self/fd")
        .or_else(|_| fs::read_dir("/dev/fd"))
        .map(|entries| entries.flatten().filter_map(number).collect())
        .unwrap_or_else(|_| (0..MOST_TRIED).collect());
    // SAFETY: the call takes only integers.
    open.retain(|&fd| fd > libc::STDERR_FILENO && unsafe { libc::fcntl(fd, libc::F_GETFD) } == 0);
    open
}

/// `kept` is in rising order. This allocates nothing.
///
/// # Safety
/// Closes descriptors that others own, so it needs a process to itself.
pub(super) unsafe fn close_all_but(kept: &[RawFd]) {
    let mut first = 0;
    for &end in kept.iter().chain(&[RawFd::MAX]) {
        if first < end {
            // SAFETY: as for this function.
            unsafe { close(first..end) };
        }
        first = end.saturating_add(1);
    }
}

unsafe fn close(range: Range<RawFd>) {
    // SAFETY: these calls take only integers.
    unsafe {
        #[cfg(target_os = "linux")]
        if libc::syscall(libc::SYS_close_range, range.start, range.end - 1, 0) == 0 {
            return;
        }
        for fd in range.start..range.end.min(libc::getdtablesize()).min(MOST_TRIED) {
            libc::close(fd);
        }
    }
}
