//! What the standard library's sockets lack, and what only Unix has.

use std::ffi::CString;
use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, TcpStream};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::{SocketAddr, UnixStream};
use std::path::Path;
use std::time::Duration;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, FdFlag, OFlag, fcntl};
use nix::libc;
use nix::sys::socket::{
    self, AddressFamily, SockFlag, SockType, SockaddrStorage, UnixAddr, sockopt,
};

use crate::sys::sockets::Socket;

impl Socket for UnixStream {
    fn limit_reads(&self, limit: Duration) -> io::Result<()> {
        self.set_read_timeout(Some(limit))
    }

    fn limit_writes(&self, limit: Duration) -> io::Result<()> {
        self.set_write_timeout(Some(limit))
    }
}

/// The limit for a read or a write that must not last beyond `time_left`. It comes early, so the
/// caller asks again: Linux keeps such limits on a coarse timer, which rings up to an eighth late.
pub fn socket_limit(time_left: Duration) -> Duration {
    time_left - time_left / 8
}

pub fn connect_tcp(address: &std::net::SocketAddr, timeout: Duration) -> io::Result<TcpStream> {
    TcpStream::connect_timeout(address, timeout)
}

/// Whether a Unix socket can have so long a path.
pub fn fits_unix(path: &Path) -> bool {
    SocketAddr::from_pathname(path).is_ok()
}

/// Connects to a Unix stream socket. Where the server's queue is full, this fails with
/// `WouldBlock`, whereas the standard library's call would wait.
pub fn connect_unix(path: &Path) -> io::Result<impl Socket + use<>> {
    let stream = UnixStream::from(connect_stream(path)?);
    stream.set_nonblocking(false)?;
    Ok(stream)
}

/// Connects to a Unix socket of any type, and closes it again.
pub fn reach_unix(path: &Path) -> io::Result<()> {
    let Err(error) = connect_stream(path) else {
        return Ok(());
    };
    // Each type has abstract names of its own, so there a wrong type looks like no socket.
    if error == Errno::EPROTOTYPE || abstract_address(path).is_some() {
        let other_types = [SockType::Datagram, SockType::SeqPacket];
        if other_types
            .iter()
            .any(|&kind| connect_as(path, kind).is_ok())
        {
            return Ok(());
        }
    }
    Err(error.into())
}

/// `@name` is an abstract socket if there is one, and otherwise a file like any other.
fn connect_as(path: &Path, kind: SockType) -> nix::Result<OwnedFd> {
    let connect = |address: UnixAddr| {
        let socket = socket::socket(AddressFamily::Unix, kind, SockFlag::empty(), None)?;
        fcntl(&socket, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
        fcntl(&socket, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        socket::connect(socket.as_raw_fd(), &address)?;
        Ok(socket)
    };
    match abstract_address(path).map(connect) {
        None | Some(Err(Errno::ECONNREFUSED)) => connect(UnixAddr::new(path)?),
        Some(connected) => connected,
    }
}

/// Fails with `EAGAIN` if the server's queue is full.
pub(super) fn connect_stream(path: &Path) -> nix::Result<OwnedFd> {
    match connect_as(path, SockType::Stream) {
        Err(Errno::ECONNREFUSED) if cfg!(target_os = "macos") => connect_after_refusal(path),
        result => result,
    }
}

/// macOS answers a full queue with the same refusal as a file whose server has gone. But only a
/// socket that is still open can object to a connection of the wrong type.
fn connect_after_refusal(path: &Path) -> nix::Result<OwnedFd> {
    if connect_as(path, SockType::Datagram).err() != Some(Errno::EPROTOTYPE) {
        return Err(Errno::ECONNREFUSED);
    }
    // The server may have started only since the refusal.
    match connect_as(path, SockType::Stream) {
        Err(Errno::ECONNREFUSED) => Err(Errno::EAGAIN),
        result => result,
    }
}

#[cfg(target_os = "linux")]
fn abstract_address(path: &Path) -> Option<UnixAddr> {
    let name = path.as_os_str().as_encoded_bytes().strip_prefix(b"@")?;
    UnixAddr::new_abstract(name).ok()
}

#[cfg(not(target_os = "linux"))]
fn abstract_address(_: &Path) -> Option<UnixAddr> {
    None
}

/// Whether a server could bind this port on loopback, in both families and without `SO_REUSEADDR`.
pub fn is_port_free(port: u16) -> bool {
    let bind = |family, address: IpAddr| {
        let socket = socket::socket(family, SockType::Stream, SockFlag::empty(), None)?;
        let address = std::net::SocketAddr::new(address, port);
        socket::bind(socket.as_raw_fd(), &SockaddrStorage::from(address))
    };
    // Any other failure in IPv6 means that the machine has none.
    bind(AddressFamily::Inet, Ipv4Addr::LOCALHOST.into()).is_ok()
        && bind(AddressFamily::Inet6, Ipv6Addr::LOCALHOST.into()) != Err(Errno::EADDRINUSE)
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

/// Asks the system's resolver, with no time limit. Unlike the standard library, this tells a name
/// that has no address from a lookup that failed.
#[cfg_attr(not(feature = "protocols"), expect(dead_code))]
pub fn has_address(name: &str) -> io::Result<bool> {
    let name = CString::new(name).map_err(|_| ErrorKind::InvalidInput)?;
    let mut found = std::ptr::null_mut();
    // With no hints, glibc leaves out the families of which this machine has no address.
    // SAFETY: zero is a valid value of each field, and asks for any family.
    let hints: libc::addrinfo = unsafe { std::mem::zeroed() };
    // SAFETY: the name is a C string, and the service may be null.
    let status = unsafe { libc::getaddrinfo(name.as_ptr(), std::ptr::null(), &hints, &mut found) };
    match status {
        0 => {
            // SAFETY: a call that succeeded has made this list, and nothing else refers to it.
            unsafe { libc::freeaddrinfo(found) };
            Ok(true)
        }
        libc::EAI_NONAME | libc::EAI_NODATA => Ok(false),
        libc::EAI_SYSTEM => Err(io::Error::last_os_error()),
        _ => Err(io::Error::other("the resolver gave no answer")),
    }
}

/// The addresses of the system's name servers, as they are written in its settings.
#[cfg_attr(not(feature = "protocols"), expect(dead_code))]
pub fn name_servers() -> Vec<String> {
    let settings = std::fs::read("/etc/resolv.conf").unwrap_or_default();
    let address = |line: &str| {
        let mut words = line.split_whitespace();
        words.next().filter(|&word| word == "nameserver")?;
        words.next().map(String::from)
    };
    let listed: Vec<String> = String::from_utf8_lossy(&settings)
        .lines()
        .filter_map(address)
        .collect();
    // The resolver's own default.
    if listed.is_empty() {
        vec!["127.0.0.1".into()]
    } else {
        listed
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::UnixListener;
    use std::time::Instant;

    use super::*;

    #[test]
    fn a_sockets_limit_is_in_time_though_it_rings_an_eighth_late() {
        for micros in [1, 999, 5_000_000, 3_600_000_000] {
            let time_left = Duration::from_micros(micros);
            let limit = socket_limit(time_left);
            assert!(!limit.is_zero() && limit + limit / 8 <= time_left);
        }
    }

    #[test]
    fn a_refusal_from_an_open_socket_counts_as_a_full_queue() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("s");
        // With no `listen`, Linux too refuses on behalf of an open socket.
        let server = socket::socket(
            AddressFamily::Unix,
            SockType::Stream,
            SockFlag::empty(),
            None,
        )
        .unwrap();
        socket::bind(server.as_raw_fd(), &UnixAddr::new(&path).unwrap()).unwrap();
        assert_eq!(connect_after_refusal(&path).err(), Some(Errno::EAGAIN));
    }

    #[test]
    fn a_refusal_stands_if_the_server_has_gone() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("s");
        drop(UnixListener::bind(&path).unwrap());
        // Another test's child holds a copy of the socket between its fork and its exec.
        let until = Instant::now() + Duration::from_secs(60);
        while connect_after_refusal(&path).err() != Some(Errno::ECONNREFUSED) {
            assert!(Instant::now() < until, "the refusal did not stand");
        }
    }

    #[test]
    fn a_server_that_has_started_since_the_refusal_is_reached() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("s");
        let _server = UnixListener::bind(&path).unwrap();
        assert!(connect_after_refusal(&path).is_ok());
    }
}
