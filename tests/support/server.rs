//! Loopback servers.

use std::io;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;

use socket2::{Domain, Socket, Type};

/// macOS leaves a connection to a port that is bound but not listening unanswered, where others refuse it.
const BOUND_PORTS_REFUSE: bool = !cfg!(target_os = "macos");

/// A port that refuses until it is opened. It is bound, where it can be, so that no other test takes it.
pub struct Port {
    pub socket: Socket,
    address: SocketAddr,
    pub number: u16,
}

impl Port {
    pub fn closed() -> Self {
        Self::closed_on("127.0.0.1:0").unwrap()
    }

    pub fn closed_on(address: &str) -> io::Result<Self> {
        let address: SocketAddr = address.parse().unwrap();
        let unbound = || Socket::new(Domain::for_address(address), Type::STREAM, None);
        let bound = unbound()?;
        bound.bind(&address.into())?;
        let address = bound.local_addr()?.as_socket().unwrap();
        Ok(Self {
            socket: if BOUND_PORTS_REFUSE {
                bound
            } else {
                unbound()?
            },
            address,
            number: address.port(),
        })
    }

    /// From now on the system accepts, whether or not anyone answers.
    pub fn open(self) -> TcpListener {
        if !BOUND_PORTS_REFUSE {
            self.socket.bind(&self.address.into()).unwrap();
        }
        self.socket.listen(128).unwrap();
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
