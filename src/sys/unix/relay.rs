//! A small detached process that goes on copying after we have gone: from a pipe that a daemon still
//! holds, so that SIGPIPE does not kill it later, or to a reader that has paused.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, RawFd};

use nix::errno::Errno;
use nix::libc;
use nix::sys::signal::{SigSet, SigmaskHow};

use super::inherited;
use super::streams::Stream;

/// Copies `pipe` to `to`, or to nowhere, until it ends.
pub fn relay(pipe: &File, to: Option<Stream>) -> io::Result<()> {
    // The relay keeps this mask: it has to last exactly as long as the daemon does.
    let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK)?;
    // SAFETY: the child never returns, and makes only calls that are safe after a fork with threads about.
    let forked = nix::Error::result(unsafe { libc::fork() });
    if forked == Ok(0) {
        inherited::replace_arguments("smartdelay: output");
        // SAFETY: this is the child.
        unsafe { copy(pipe.as_raw_fd(), to.map(|to| to.0.as_raw_fd())) }
    }
    mask.thread_set_mask()?;
    Ok(forked.map(drop)?)
}

/// # Safety
/// Closes every descriptor, so it needs a process to itself.
unsafe fn copy(from: RawFd, to: Option<RawFd>) -> ! {
    let mut buffer = [0u8; 8192];
    // SAFETY: the pointers stay within `buffer`.
    unsafe {
        libc::setsid();
        libc::chdir(c"/".as_ptr());
        libc::dup2(from, 0);
        libc::fcntl(0, libc::F_SETFL, 0);
        match to {
            Some(to) => libc::dup2(to, 1),
            None => libc::close(1),
        };
        // Anything else would keep a lock, a jobserver or a pipeline of the caller's alive.
        close_from(2);
        loop {
            let length = libc::read(0, buffer.as_mut_ptr().cast(), buffer.len());
            if length <= 0 {
                libc::_exit(0);
            }
            let mut rest = &buffer[..length as usize];
            while !rest.is_empty() {
                match libc::write(1, rest.as_ptr().cast(), rest.len()) {
                    written @ 1.. => rest = &rest[written as usize..],
                    // Another user of the caller's descriptor may have made it non-blocking.
                    _ if Errno::last() == Errno::EAGAIN => {
                        let mut output = libc::pollfd {
                            fd: 1,
                            events: libc::POLLOUT,
                            revents: 0,
                        };
                        libc::poll(&mut output, 1, -1);
                    }
                    _ => break,
                }
            }
        }
    }
}

/// # Safety
/// Closes descriptors that others own, so it needs a process to itself.
pub(super) unsafe fn close_from(first: RawFd) {
    // SAFETY: these calls take only integers.
    unsafe {
        #[cfg(target_os = "linux")]
        if libc::syscall(libc::SYS_close_range, first, u32::MAX, 0) == 0 {
            return;
        }
        for fd in first..libc::getdtablesize().min(65_536) {
            libc::close(fd);
        }
    }
}
