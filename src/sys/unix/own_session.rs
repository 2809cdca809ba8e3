//! A copy of ourselves in a session of its own, which neither the terminal nor our own end reaches.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::sync::LazyLock;

use nix::errno::Errno;
use nix::libc;

use super::{descriptors, inherited, streams};
use crate::model::Pid;

/// Listed once, in the parent. Linux keeps an entry for each descriptor that a process has listed,
/// and clearing those would slow the exit of each keeper.
static FROM_CALLER: LazyLock<Vec<RawFd>> = LazyLock::new(descriptors::from_caller);

/// Runs `body` in a new process, which leads its own process group. That has no stdin, `output` for
/// stdout and stderr, and none of our other files but those that it is told to `keep`.
///
/// Our other threads are not in that process, so `body` must take no lock that one of them may
/// hold. It may allocate, since the C library's allocator is safe across a fork.
pub fn fork(
    title: &str,
    output: &File,
    keep: &[BorrowedFd],
    body: impl FnOnce(),
) -> io::Result<Pid> {
    let null = streams::null()?;
    let mut kept = vec![0, 1, 2];
    kept.extend(keep.iter().map(AsRawFd::as_raw_fd));
    // They are left for the service.
    kept.extend(&*FROM_CALLER);
    kept.sort_unstable();
    // SAFETY: see above. The child never returns, so nothing that it closes is closed again.
    let pid = Errno::result(unsafe { libc::fork() })?;
    if pid != 0 {
        return Ok(Pid(pid));
    }
    inherited::replace_arguments(title);
    // SAFETY: these calls take only integers.
    unsafe {
        libc::setsid();
        for (number, file) in (0..).zip([&null, output, output]) {
            libc::dup2(file.as_raw_fd(), number);
        }
        descriptors::close_all_but(&kept);
        body();
        libc::_exit(0)
    }
}

/// Call this when such a process has closed its files, and so is ending. It reaps it, and
/// kills whatever is left in its process group, as there may be if it was killed itself.
pub fn kill_group_and_reap(leader: Pid) {
    // SAFETY: these calls take only integers and a null.
    unsafe {
        libc::kill(-leader.0, libc::SIGKILL);
        libc::waitpid(leader.0, std::ptr::null_mut(), 0);
    }
}
