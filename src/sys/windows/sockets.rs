//! What the standard library's sockets lack, and where Winsock differs.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream};
use std::os::windows::io::AsRawSocket;
use std::path::Path;
use std::ptr::null_mut;
use std::time::Duration;

use socket2::{Domain, SockAddr, SockRef, Type};
use windows_sys::Win32::Networking::WinSock::{
    FD_SET, IOC_IN, IOC_VENDOR, SOCKET, SOCKET_ERROR, TIMEVAL, WSAIoctl, select,
};

use crate::sys::sockets::Socket;

/// From `mstcpip.h`, which `windows-sys` lacks.
const SIO_TCP_INITIAL_RTO: u32 = IOC_IN | IOC_VENDOR | 17;
const UNSPECIFIED_RTT: u16 = u16::MAX;
const NO_SYN_RETRANSMISSIONS: u8 = u8::MAX - 1;

/// `TCP_INITIAL_RTO_PARAMETERS`
#[repr(C)]
struct InitialRto {
    rtt: u16,
    most_syn_retransmissions: u8,
}

impl Socket for socket2::Socket {
    fn limit_reads(&self, limit: Duration) -> io::Result<()> {
        self.set_read_timeout(Some(limit))
    }

    fn limit_writes(&self, limit: Duration) -> io::Result<()> {
        self.set_write_timeout(Some(limit))
    }
}

/// The limit for a read or a write that has `time_left`. Less than a millisecond would be taken for no limit.
pub fn socket_limit(time_left: Duration) -> Duration {
    time_left.max(Duration::from_millis(1))
}

pub fn connect_tcp(address: &SocketAddr, timeout: Duration) -> io::Result<TcpStream> {
    let mut address = *address;
    // A server says that it listens on 0.0.0.0, which other systems take to mean this machine.
    match address.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
        _ => {}
    }
    let socket = socket2::Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    if address.ip().is_loopback() {
        take_the_first_refusal(&socket);
    }
    socket.set_nonblocking(true)?;
    match socket.connect(&address.into()) {
        Err(error) if error.kind() == ErrorKind::WouldBlock => await_connection(&socket, timeout)?,
        connected => connected?,
    }
    socket.set_nonblocking(false)?;
    Ok(socket.into())
}

/// The crate's own way is `WSAPoll`, which before Windows 10 2004 never tells of a refusal.
fn await_connection(socket: &socket2::Socket, timeout: Duration) -> io::Result<()> {
    let mut connected = FD_SET {
        fd_count: 1,
        ..Default::default()
    };
    connected.fd_array[0] = socket.as_raw_socket() as SOCKET;
    let mut failed = connected;
    let limit = TIMEVAL {
        tv_sec: timeout.as_secs().try_into().unwrap_or(i32::MAX),
        tv_usec: timeout.subsec_micros().cast_signed(),
    };
    // SAFETY: each set holds one open socket.
    match unsafe { select(0, null_mut(), &mut connected, &mut failed, &limit) } {
        SOCKET_ERROR => Err(io::Error::last_os_error()),
        0 => Err(ErrorKind::TimedOut.into()),
        _ if connected.fd_count > 0 => Ok(()),
        _ => Err(socket
            .take_error()?
            .unwrap_or(ErrorKind::NotConnected.into())),
    }
}

/// Windows would ask again for two seconds. Where this call fails, a refusal is only slow.
fn take_the_first_refusal(socket: &socket2::Socket) {
    let setting = InitialRto {
        rtt: UNSPECIFIED_RTT,
        most_syn_retransmissions: NO_SYN_RETRANSMISSIONS,
    };
    // SAFETY: the input is as large as is said, and the call writes one integer.
    unsafe {
        WSAIoctl(
            socket.as_raw_socket() as SOCKET,
            SIO_TCP_INITIAL_RTO,
            (&raw const setting).cast(),
            size_of_val(&setting) as u32,
            null_mut(),
            0,
            &mut 0,
            null_mut(),
            None,
        )
    };
}

/// Whether a Unix socket can have so long a path.
pub fn fits_unix(path: &Path) -> bool {
    SockAddr::unix(path).is_ok()
}

/// Connects to a Unix socket. Windows has only those of streams.
pub fn connect_unix(path: &Path) -> io::Result<impl Socket + use<>> {
    let socket = socket2::Socket::new(Domain::UNIX, Type::STREAM, None)
        .map_err(|_| io::Error::other("this version of Windows has no Unix sockets"))?;
    // Winsock's own errors for a missing file or folder speak of the network.
    std::fs::symlink_metadata(path)?;
    socket.connect(&SockAddr::unix(path)?)?;
    Ok(socket)
}

/// Connects to a Unix socket, and closes it again.
pub fn reach_unix(path: &Path) -> io::Result<()> {
    connect_unix(path).map(drop)
}

/// Whether a server could bind this port on loopback, in both families.
pub fn is_port_free(port: u16) -> bool {
    let bind = |address: IpAddr| {
        let address = SocketAddr::new(address, port);
        socket2::Socket::new(Domain::for_address(address), Type::STREAM, None)?
            .bind(&address.into())
    };
    // Any other failure in IPv6 means that the machine has none.
    let is_taken = |error: io::Error| {
        matches!(
            error.kind(),
            ErrorKind::AddrInUse | ErrorKind::PermissionDenied
        )
    };
    // Here one address can be bound while another program has the port on all of them, so both are tried.
    let in_ipv4 = [Ipv4Addr::LOCALHOST, Ipv4Addr::UNSPECIFIED];
    let in_ipv6 = [Ipv6Addr::LOCALHOST, Ipv6Addr::UNSPECIFIED];
    in_ipv4.iter().all(|&address| bind(address.into()).is_ok())
        && !(in_ipv6.iter()).any(|&address| bind(address.into()).is_err_and(is_taken))
}

/// Closes with a reset. A proper close would leave the port in TIME_WAIT.
pub fn abort(stream: TcpStream) {
    let _ = SockRef::from(&stream).set_linger(Some(Duration::ZERO));
}

/// Asks the system's resolver, with no time limit. It tells a name that has no address from a lookup that failed.
#[cfg(feature = "protocols")]
pub fn has_address(name: &str) -> io::Result<bool> {
    use std::net::ToSocketAddrs;
    use windows_sys::Win32::Networking::WinSock::{WSAHOST_NOT_FOUND, WSANO_DATA};

    match (name, 0).to_socket_addrs() {
        Ok(_) => Ok(true),
        Err(error) if matches!(error.raw_os_error(), Some(WSAHOST_NOT_FOUND | WSANO_DATA)) => {
            Ok(false)
        }
        Err(error) => Err(error),
    }
}

/// The addresses of the name servers of each adapter that is up.
#[cfg(feature = "protocols")]
pub fn name_servers() -> Vec<String> {
    let adapters = ipconfig::get_adapters().unwrap_or_default();
    let is_up = |adapter: &&ipconfig::Adapter| {
        adapter.oper_status() == ipconfig::OperStatus::IfOperStatusUp
    };
    // An adapter with none for IPv6 lists three in fec0::/10, which no one serves.
    let is_stand_in =
        |server: &IpAddr| matches!(server, IpAddr::V6(v6) if v6.segments()[0] == 0xFEC0);
    let servers = adapters
        .iter()
        .filter(is_up)
        .flat_map(ipconfig::Adapter::dns_servers);
    servers
        .filter(|server| !is_stand_in(server))
        .map(IpAddr::to_string)
        .collect()
}
