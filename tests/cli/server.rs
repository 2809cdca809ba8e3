//! Loopback servers for the tests, and a stand-in for the system's resolver.

use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::Arc;

use nix::sys::socket::{self, AddressFamily, Backlog, SockFlag, SockType, SockaddrStorage};

use crate::fixture::Fixture;

/// A port that is ours, so that no other test can take it, and that refuses until it is opened.
pub struct Port {
    socket: OwnedFd,
    pub number: u16,
}

impl Port {
    pub fn closed() -> Self {
        Self::closed_on("127.0.0.1:0").unwrap()
    }

    /// For a server in another process. It can bind the port, as it sets `SO_REUSEADDR` too, while
    /// the system gives the number to no one else.
    pub fn reserved() -> Self {
        let port = Self::closed();
        socket::setsockopt(&port.socket, socket::sockopt::ReuseAddr, &true).unwrap();
        port
    }

    pub fn closed_on(address: &str) -> nix::Result<Self> {
        let address: SocketAddr = address.parse().unwrap();
        let family = if address.is_ipv4() {
            AddressFamily::Inet
        } else {
            AddressFamily::Inet6
        };
        let socket = socket::socket(family, SockType::Stream, SockFlag::SOCK_CLOEXEC, None)?;
        socket::bind(socket.as_raw_fd(), &SockaddrStorage::from(address))?;
        let number = TcpListener::from(socket.try_clone().unwrap())
            .local_addr()
            .unwrap()
            .port();
        Ok(Self { socket, number })
    }

    /// From now on the system accepts, whether or not anyone answers.
    pub fn open(self) -> TcpListener {
        socket::listen(&self.socket, Backlog::new(128).unwrap()).unwrap();
        self.socket.into()
    }

    /// Gives each connection, with its number from 0, to `handle` on a thread of its own.
    pub fn serve(self, handle: impl Fn(TcpStream, usize) + Send + Sync + 'static) -> u16 {
        let (number, listener, handle) = (self.number, self.open(), Arc::new(handle));
        std::thread::spawn(move || {
            for (count, stream) in listener.incoming().flatten().enumerate() {
                let handle = handle.clone();
                std::thread::spawn(move || handle(stream, count));
            }
        });
        number
    }
}

/// A server that accepts, and never answers.
pub fn hung() -> (u16, TcpListener) {
    let port = Port::closed();
    (port.number, port.open())
}

/// Builds the resolver, and gives the start of a command line that uses it. With it, no lookup leaves the
/// process: `hangs.test` never answers, and any other name is 127.0.0.1 once the file `resolves` exists.
pub fn with_resolver(fixture: &Fixture) -> &'static str {
    fixture.write("resolver.c", include_str!("../data/resolver.c"));
    fixture
        .sh("cc -shared -fPIC -o resolver.so resolver.c -ldl")
        .success();
    "LD_PRELOAD=$PWD/resolver.so"
}
