//! Files, pipes, sockets and terminals. Those that we share with the caller cannot be made
//! non-blocking without changing theirs, so whatever may block on one is done on a thread.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::path::Path;
use std::time::Duration;

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::libc;
use nix::poll::PollFlags;
use nix::sys::stat::{SFlag, fstat};

use super::events::{self, Cancellation};
use crate::sys::files::FileId;
use crate::sys::streams::{StreamKind, Waited, unless_blocked};

// SAFETY: these three are open from the start (see `inherited`), and nothing closes them.
pub static STDIN: Stream = Stream(unsafe { BorrowedFd::borrow_raw(0) });
pub static STDOUT: Stream = Stream(unsafe { BorrowedFd::borrow_raw(1) });
pub static STDERR: Stream = Stream(unsafe { BorrowedFd::borrow_raw(2) });

/// An open file, pipe, socket or terminal, which we may share with the caller.
#[derive(Clone, Copy)]
pub struct Stream<'a>(pub(super) BorrowedFd<'a>);

impl<'a> Stream<'a> {
    pub fn of(file: &'a File) -> Self {
        Self(file.as_fd())
    }

    /// Whether a read would go ahead, or fail, at once.
    pub fn is_readable(self) -> bool {
        events::is_readable(self.0)
    }

    /// Whether everyone at the other end has closed it.
    pub fn is_closed_by_peer(self) -> bool {
        events::state(self.0, PollFlags::POLLIN | PollFlags::POLLOUT)
            .intersects(PollFlags::POLLERR | PollFlags::POLLHUP)
    }

    /// Blocks until a read would go ahead or fail.
    pub fn wait_readable(self, cancellation: &Cancellation, timeout: Option<Duration>) -> Waited {
        events::block(self.0, PollFlags::POLLIN, Some(cancellation), timeout)
    }

    /// Blocks until a write would go ahead or fail.
    pub fn wait_writable(self, cancellation: Option<&Cancellation>) -> Waited {
        // One that is open only for reading never becomes writable, so the write has to tell.
        match fcntl(self.0, FcntlArg::F_GETFL) {
            Ok(mode) if mode & libc::O_ACCMODE == libc::O_RDONLY => Waited::Ready,
            _ => events::block(self.0, PollFlags::POLLOUT, cancellation, None),
        }
    }

    pub fn is_same_as(self, other: Stream) -> bool {
        let id = |stream: Stream| fstat(stream.0).map(|stat| (stat.st_dev, stat.st_ino));
        self.0.as_raw_fd() == other.0.as_raw_fd() || id(self) == id(other)
    }

    pub fn is_terminal(self) -> bool {
        self.0.is_terminal()
    }

    /// Another handle on the same thing, at the same position.
    pub fn duplicate(self) -> io::Result<File> {
        self.0.try_clone_to_owned().map(File::from)
    }

    /// `None` if it is non-blocking, and has nothing yet.
    pub fn read(self, buffer: &mut [u8]) -> io::Result<Option<usize>> {
        unless_blocked(nix::unistd::read(self.0, buffer))
    }

    /// Writes all of `bytes`, unless it is cancelled first.
    pub fn write_all(
        self,
        mut bytes: &[u8],
        cancellation: Option<&Cancellation>,
    ) -> io::Result<Waited> {
        while !bytes.is_empty() {
            match unless_blocked(nix::unistd::write(self.0, bytes))? {
                Some(written) => bytes = &bytes[written..],
                None if self.wait_writable(cancellation) == Waited::Ready => {}
                None => return Ok(Waited::Cancelled),
            }
        }
        Ok(Waited::Ready)
    }

    /// Writes as much as needs no waiting for a reader, and gives that length. It is 0 after a
    /// failure, and where the system cannot tell.
    pub fn write_at_once(self, bytes: &[u8]) -> usize {
        match self.kind() {
            StreamKind::File { .. } => nix::unistd::write(self.0, bytes).unwrap_or(0),
            _ => self.write_without_waiting(bytes),
        }
    }

    /// Only for what is ours alone, since the caller's end would change too.
    pub(super) fn set_nonblocking(self) -> io::Result<()> {
        fcntl(self.0, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        Ok(())
    }

    /// How many bytes lie in a pipe.
    pub fn unread(self) -> io::Result<usize> {
        let mut count: libc::c_int = 0;
        // SAFETY: FIONREAD writes one int.
        nix::Error::result(unsafe { libc::ioctl(self.0.as_raw_fd(), libc::FIONREAD, &mut count) })?;
        Ok(count as usize)
    }

    #[allow(
        clippy::unnecessary_cast,
        reason = "the fields' types differ by platform"
    )]
    pub fn kind(self) -> StreamKind {
        let Ok(stat) = fstat(self.0) else {
            return StreamKind::Other;
        };
        match SFlag::from_bits_truncate(stat.st_mode) & SFlag::S_IFMT {
            SFlag::S_IFREG => StreamKind::File {
                id: FileId(stat.st_dev as u64, stat.st_ino.into()),
                size: stat.st_size as u64,
            },
            SFlag::S_IFBLK => StreamKind::Disk,
            SFlag::S_IFIFO => StreamKind::Pipe,
            SFlag::S_IFSOCK => StreamKind::Socket,
            _ => StreamKind::Other,
        }
    }
}

/// The reading and the writing end. No command inherits either by accident.
pub(super) fn pipe() -> io::Result<(File, File)> {
    let (reader, writer) = io::pipe()?;
    Ok((OwnedFd::from(reader).into(), OwnedFd::from(writer).into()))
}

/// The reading end, which is ours and never blocks, and the writing end for a child.
pub fn pipe_from_child() -> io::Result<(File, File)> {
    let (ours, theirs) = pipe()?;
    Stream::of(&ours).set_nonblocking()?;
    Ok((ours, theirs))
}

/// The reading end for a child, and the writing end, which is ours and whose writes can be cancelled.
pub fn pipe_to_child() -> io::Result<(File, File)> {
    let (theirs, ours) = pipe()?;
    Stream::of(&ours).set_nonblocking()?;
    Ok((theirs, ours))
}

/// If `path` names a descriptor that the caller opened for output, as `/dev/fd/3` may: another
/// handle on it. Opening the path itself would start the file over, whatever `>>` asked for.
pub fn inherited_output(path: &Path) -> Option<io::Result<File>> {
    let mut folders = ["/dev/fd", "/proc/self/fd"].into_iter();
    let name = folders.find_map(|folder| path.strip_prefix(folder).ok())?;
    let number: libc::c_int = name.to_str()?.parse().ok()?;
    // SAFETY: both calls take integers, and give -1 for a number that is not open.
    let (own_flags, mode) = unsafe {
        (
            libc::fcntl(number, libc::F_GETFD),
            libc::fcntl(number, libc::F_GETFL),
        )
    };
    // All that we open ourselves closes on exec.
    let is_inherited = own_flags == 0;
    let is_output = mode & libc::O_ACCMODE == libc::O_WRONLY || mode & libc::O_APPEND != 0;
    // SAFETY: it is open, and we close nothing that we inherited.
    (is_inherited && is_output)
        .then(|| Stream(unsafe { BorrowedFd::borrow_raw(number) }).duplicate())
}

/// Has nothing to read, and takes whatever is written.
pub fn null() -> io::Result<File> {
    File::options().read(true).write(true).open("/dev/null")
}

#[cfg(target_os = "linux")]
impl Stream<'_> {
    fn write_without_waiting(self, bytes: &[u8]) -> usize {
        const RWF_NOWAIT: libc::c_long = 8;
        const CURRENT_OFFSET: libc::c_long = -1;
        let (fd, parts) = (self.0.as_raw_fd(), [io::IoSlice::new(bytes)]);
        // SAFETY: an `IoSlice` is laid out as an `iovec`. Old C libraries have no wrapper for the call.
        let written = unsafe {
            let (parts, count, at) = (parts.as_ptr(), parts.len(), CURRENT_OFFSET);
            libc::syscall(libc::SYS_pwritev2, fd, parts, count, at, at, RWF_NOWAIT)
        };
        written.max(0) as usize
    }

    /// Asks for a pipe of another size. The system may refuse, or the other end change it again.
    pub fn resize(self, bytes: usize) {
        let _ = fcntl(self.0, FcntlArg::F_SETPIPE_SZ(bytes as libc::c_int));
    }

    /// Whether [`Self::peek`] works. Sandboxes and emulators refuse the call that it needs for pipes.
    pub fn can_peek(self) -> bool {
        if self.kind() != StreamKind::Pipe {
            return true;
        }
        let (Ok(empty), Ok(other)) = (pipe(), pipe()) else {
            return false;
        };
        matches!(Stream::of(&empty.0).peek(&other.1, &mut [0]), Ok(None))
    }

    /// Copies up to `buffer`'s length from a pipe or socket into the empty pipe `to`, without
    /// consuming it. `None` if there is nothing yet.
    pub fn peek(self, mut to: &File, buffer: &mut [u8]) -> io::Result<Option<usize>> {
        use nix::fcntl::{SpliceFFlags, tee};
        use nix::sys::socket::{MsgFlags, recv};

        if self.kind() == StreamKind::Pipe {
            return unless_blocked(tee(
                self.0,
                to,
                buffer.len(),
                SpliceFFlags::SPLICE_F_NONBLOCK,
            ));
        }
        let flags = MsgFlags::MSG_PEEK | MsgFlags::MSG_DONTWAIT;
        match unless_blocked(recv(self.0.as_raw_fd(), buffer, flags))? {
            Some(length @ 1..) => unless_blocked(io::Write::write(&mut to, &buffer[..length])),
            nothing => Ok(nothing),
        }
    }
}

#[cfg(not(target_os = "linux"))]
impl Stream<'_> {
    fn write_without_waiting(self, _: &[u8]) -> usize {
        0
    }

    pub fn resize(self, _: usize) {}

    pub fn can_peek(self) -> bool {
        false
    }

    pub fn peek(self, _: &File, _: &mut [u8]) -> io::Result<Option<usize>> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
