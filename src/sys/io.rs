//! Reads and writes that never hold us for long, whatever is at the other end.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::time::Instant;

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::libc;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::stat::{SFlag, fstat};

use super::signals::briefly;

// SAFETY: these three are open from the start (see `inherited`), and nothing closes them.
pub static STDIN: BorrowedFd = unsafe { BorrowedFd::borrow_raw(0) };
pub static STDOUT: BorrowedFd = unsafe { BorrowedFd::borrow_raw(1) };
pub static STDERR: BorrowedFd = unsafe { BorrowedFd::borrow_raw(2) };

/// How much is read or written at a time.
pub const CHUNK: usize = 64 * 1024;

pub fn readable(fd: &impl AsFd) -> PollFd<'_> {
    PollFd::new(fd.as_fd(), PollFlags::POLLIN)
}

pub fn writable(fd: &impl AsFd) -> PollFd<'_> {
    PollFd::new(fd.as_fd(), PollFlags::POLLOUT)
}

fn state(fd: PollFd) -> PollFlags {
    let mut fds = [fd];
    while poll(&mut fds, PollTimeout::ZERO) == Err(nix::Error::EINTR) {}
    fds[0].revents().unwrap_or(PollFlags::POLLERR)
}

/// Whether the read or write would go ahead, or fail, at once.
pub fn is_ready(fd: PollFd) -> bool {
    !state(fd).is_empty()
}

/// Whether everyone at the other end has closed it.
pub fn is_deserted(fd: PollFd) -> bool {
    state(fd).intersects(PollFlags::POLLERR | PollFlags::POLLHUP)
}

/// Turns "not now" into `None`.
pub fn unless_blocked(result: Result<usize, impl Into<io::Error>>) -> io::Result<Option<usize>> {
    match result.map_err(Into::into) {
        Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
            Ok(None)
        }
        result => result.map(Some),
    }
}

/// Reads what is there from a descriptor that we share with the caller.
pub fn try_read(fd: BorrowedFd, buffer: &mut [u8]) -> io::Result<Option<usize>> {
    if !is_ready(readable(&fd)) {
        return Ok(None);
    }
    unless_blocked(briefly(|| nix::unistd::read(fd, buffer)))
}

/// Writes what fits, perhaps nothing, to a descriptor that we share with the caller.
pub fn try_write(fd: BorrowedFd, bytes: &[u8]) -> io::Result<usize> {
    // A descriptor that is only open for reading never becomes writable.
    if !is_ready(writable(&fd)) && fcntl(fd, FcntlArg::F_GETFL)? & libc::O_ACCMODE != libc::O_RDONLY
    {
        return Ok(0);
    }
    Ok(unless_blocked(briefly(|| nix::unistd::write(fd, bytes)))?.unwrap_or(0))
}

/// The reading and the writing end. Both close on exec.
pub fn pipe() -> io::Result<(File, File)> {
    let (reader, writer) = io::pipe()?;
    Ok((OwnedFd::from(reader).into(), OwnedFd::from(writer).into()))
}

pub fn set_nonblocking(fd: &impl AsFd) -> io::Result<()> {
    Ok(fcntl(fd, FcntlArg::F_SETFL(OFlag::O_NONBLOCK)).map(drop)?)
}

/// The bytes that lie in a pipe.
pub fn unread(pipe: &File) -> io::Result<usize> {
    let mut count: libc::c_int = 0;
    // SAFETY: FIONREAD writes one int.
    nix::Error::result(unsafe { libc::ioctl(pipe.as_raw_fd(), libc::FIONREAD, &mut count) })?;
    Ok(count as usize)
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// A regular file: which one, and its size.
    File {
        id: (u64, u64),
        size: u64,
    },
    Disk,
    Pipe,
    Socket,
    Other,
}

#[allow(
    clippy::unnecessary_cast,
    reason = "the types of these fields differ by platform"
)]
pub fn kind(fd: impl AsFd) -> Kind {
    let Ok(stat) = fstat(fd) else {
        return Kind::Other;
    };
    match SFlag::from_bits_truncate(stat.st_mode) & SFlag::S_IFMT {
        SFlag::S_IFREG => Kind::File {
            id: (stat.st_dev as u64, stat.st_ino as u64),
            size: stat.st_size as u64,
        },
        SFlag::S_IFBLK => Kind::Disk,
        SFlag::S_IFIFO => Kind::Pipe,
        SFlag::S_IFSOCK => Kind::Socket,
        _ => Kind::Other,
    }
}

/// Takes the exclusive lock on `file`, unless that lasts beyond `until` or a signal comes.
pub fn lock(file: &File, until: Instant) -> io::Result<()> {
    loop {
        // SAFETY: `flock` touches no memory.
        let locked =
            briefly(|| nix::Error::result(unsafe { libc::flock(file.as_raw_fd(), libc::LOCK_EX) }));
        match locked {
            Err(nix::Error::EINTR)
                if Instant::now() < until && super::signals::interrupt().is_none() => {}
            Err(nix::Error::EINTR) => {
                return Err(io::Error::other("another process keeps it locked"));
            }
            locked => return Ok(locked.map(drop)?),
        }
    }
}

pub use platform::{CAN_PEEK, peek, resize_pipe};

#[cfg(target_os = "linux")]
mod platform {
    use std::io::Write;

    use nix::fcntl::{SpliceFFlags, tee};
    use nix::sys::socket::{MsgFlags, recv};

    use super::*;

    pub const CAN_PEEK: bool = true;

    pub fn resize_pipe(pipe: &File, bytes: usize) -> io::Result<()> {
        Ok(fcntl(pipe, FcntlArg::F_SETPIPE_SZ(bytes as libc::c_int)).map(drop)?)
    }

    /// Copies up to `buffer`'s length from a pipe or socket into the empty pipe `to`, without consuming it.
    pub fn peek(from: BorrowedFd, mut to: &File, buffer: &mut [u8]) -> io::Result<Option<usize>> {
        if kind(from) == Kind::Pipe {
            return unless_blocked(tee(from, to, buffer.len(), SpliceFFlags::SPLICE_F_NONBLOCK));
        }
        match unless_blocked(recv(
            from.as_raw_fd(),
            buffer,
            MsgFlags::MSG_PEEK | MsgFlags::MSG_DONTWAIT,
        ))? {
            Some(length @ 1..) => unless_blocked(to.write(&buffer[..length])),
            nothing => Ok(nothing),
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod platform {
    use super::*;

    pub const CAN_PEEK: bool = false;

    pub fn resize_pipe(_: &File, _: usize) -> io::Result<()> {
        Err(ErrorKind::Unsupported.into())
    }

    pub fn peek(_: BorrowedFd, _: &File, _: &mut [u8]) -> io::Result<Option<usize>> {
        Err(ErrorKind::Unsupported.into())
    }
}
