//! What the standard library's sockets lack.

use std::io;
use std::net::TcpStream;
use std::os::fd::AsRawFd;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::path::Path;

use nix::fcntl::{FcntlArg, FdFlag, OFlag, fcntl};
use nix::libc;
use nix::sys::socket::{self, AddressFamily, SockFlag, SockType, UnixAddr, sockopt};

/// Whether a Unix socket can have so long a path.
pub fn fits_unix(path: &Path) -> bool {
    SocketAddr::from_pathname(path).is_ok()
}

/// Connects to a Unix socket. Where the server's queue is full, this fails with `WouldBlock`,
/// whereas the standard library's call would wait.
pub fn connect_unix(path: &Path) -> io::Result<UnixStream> {
    let stream = socket::socket(
        AddressFamily::Unix,
        SockType::Stream,
        SockFlag::empty(),
        None,
    )?;
    fcntl(&stream, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
    fcntl(&stream, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
    socket::connect(stream.as_raw_fd(), &UnixAddr::new(path)?)?;
    Ok(stream.into())
}

/// Closes with a reset. A proper close would leave the port in TIME_WAIT, where the server that
/// wants it could not bind it.
pub fn abort(stream: TcpStream) {
    let at_once = libc::linger {
        l_onoff: 1,
        l_linger: 0,
    };
    let _ = socket::setsockopt(&stream, sockopt::Linger, &at_once);
}
