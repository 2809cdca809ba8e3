//! A small detached process that goes on copying after we have gone: from a pipe that a daemon still
//! holds, so that SIGPIPE does not kill it later, or to a reader that has paused.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, RawFd};

use nix::errno::Errno;
use nix::libc;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{SigSet, SigmaskHow};

use super::streams::{STDOUT, Stream};
use super::{descriptors, inherited};

/// Writes `bytes` to `to`, or to nowhere, and then all that comes through `pipe`.
pub fn relay(bytes: &[u8], pipe: Option<&File>, to: Option<Stream>) -> io::Result<()> {
    // The relay keeps this mask: it has to last exactly as long as the daemon does.
    let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK)?;
    // SAFETY: the child never returns, and makes only calls that are safe after a fork with threads about.
    let forked = nix::Error::result(unsafe { libc::fork() });
    if forked == Ok(0) {
        inherited::replace_arguments("smartdelay: output");
        // SAFETY: this is the child.
        unsafe {
            copy(
                bytes,
                pipe.map(File::as_raw_fd),
                to.map(|to| to.0.as_raw_fd()),
            )
        }
    }
    mask.thread_set_mask()?;
    Ok(forked.map(drop)?)
}

/// # Safety
/// Closes every descriptor, so it needs a process to itself.
unsafe fn copy(bytes: &[u8], from: Option<RawFd>, to: Option<RawFd>) -> ! {
    let mut buffer = [0u8; 8192];
    // SAFETY: the pointer stays within `buffer`.
    unsafe {
        libc::setsid();
        libc::chdir(c"/".as_ptr());
        for (number, fd) in (0..).zip([from, to]) {
            match fd {
                Some(fd) => libc::dup2(fd, number),
                None => libc::close(number),
            };
        }
        libc::fcntl(0, libc::F_SETFL, 0);
        // Anything else would keep a lock, a jobserver or a pipeline of the caller's alive.
        descriptors::close_all_but(&[0, 1]);
        write_out(bytes);
        while let length @ 1.. = libc::read(0, buffer.as_mut_ptr().cast(), buffer.len()) {
            write_out(&buffer[..length as usize]);
        }
        libc::_exit(0)
    }
}

/// Unlike [`Stream::write_all`], it allocates nothing.
fn write_out(mut bytes: &[u8]) {
    while !bytes.is_empty() {
        match nix::unistd::write(STDOUT.0, bytes) {
            Ok(written) => bytes = &bytes[written..],
            // Another user of the caller's descriptor may have made it non-blocking.
            Err(Errno::EAGAIN) => {
                let output = PollFd::new(STDOUT.0, PollFlags::POLLOUT);
                let _ = poll(&mut [output], PollTimeout::NONE);
            }
            Err(_) => return,
        }
    }
}
