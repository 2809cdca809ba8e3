//! A copy of ourselves in a session of its own, which neither the terminal nor our own end reaches.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};

use nix::errno::Errno;
use nix::libc;

use super::{inherited, streams};
use crate::model::Pid;

/// Where no list of the open descriptors is to be had, so many are tried.
const MOST_DESCRIPTORS: RawFd = 65_536;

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
        for fd in open_descriptors() {
            // What stays open across an exec is the caller's, and is left for the service.
            let is_ours = libc::fcntl(fd, libc::F_GETFD) == libc::FD_CLOEXEC;
            if is_ours && !keep.iter().any(|file| file.as_raw_fd() == fd) {
                libc::close(fd);
            }
        }
        body();
        libc::_exit(0)
    }
}

pub(super) fn open_descriptors() -> Vec<RawFd> {
    let Ok(entries) = fs::read_dir("/proc/self/fd").or_else(|_| fs::read_dir("/dev/fd")) else {
        return (0..MOST_DESCRIPTORS).collect();
    };
    let number = |entry: fs::DirEntry| entry.file_name().to_str()?.parse().ok();
    entries.flatten().filter_map(number).collect()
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
