//! A stream to a server, in the clear or through TLS, with one deadline for all reads and writes.
//!
//! Nothing is read ahead, so no byte that was sent in the clear can pass for one that TLS protected.

use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::Instant;

use super::dial::{socket_finding, time_left};
use crate::model::Finding;
use crate::sys::sockets::{Socket, socket_limit};
use crate::sys::{earliest, is_past};

/// A socket, TLS over one, or a test's stand-in.
pub trait ReadWrite: Read + Write + Send {
    /// Brings the deadline forward to `until`, unless it is earlier already.
    fn shorten_deadline(&mut self, until: Instant);
}

/// What a connection runs over, which decides whether a password may be sent as it is.
#[derive(Clone, Debug, PartialEq)]
pub enum Transport {
    Tcp,
    Unix,
    /// With the server's certificates in DER, its own first.
    Tls(Vec<Vec<u8>>),
}

pub struct Connection {
    stream: Box<dyn ReadWrite>,
    pub transport: Transport,
}

impl Connection {
    pub fn new(stream: impl ReadWrite + 'static, transport: Transport) -> Self {
        Self {
            stream: Box::new(stream),
            transport,
        }
    }

    pub fn tcp(socket: TcpStream, until: Option<Instant>) -> Self {
        // Two small writes in a row would otherwise wait for a delayed acknowledgement.
        let _ = socket.set_nodelay(true);
        Self::new(DeadlineSocket { socket, until }, Transport::Tcp)
    }

    pub fn unix(socket: impl Socket + 'static, until: Option<Instant>) -> Self {
        Self::new(DeadlineSocket { socket, until }, Transport::Unix)
    }

    /// For a question whose answer is not worth the rest of the try's time.
    pub fn shorten_deadline(&mut self, until: Instant) {
        self.stream.shorten_deadline(until);
    }

    pub fn send(&mut self, bytes: &[u8]) -> Result<(), Finding> {
        let sent = self.write_all(bytes).and_then(|()| self.flush());
        sent.map_err(|error| io_finding(&error))
    }

    pub fn receive_array<const N: usize>(&mut self) -> Result<[u8; N], Finding> {
        let mut bytes = [0; N];
        self.read_exact(&mut bytes)
            .map_err(|error| io_finding(&error))?;
        Ok(bytes)
    }

    /// The caller must have limited `length`, if the peer chose it.
    pub fn receive(&mut self, length: usize) -> Result<Vec<u8>, Finding> {
        let mut bytes = vec![0; length];
        self.read_exact(&mut bytes)
            .map_err(|error| io_finding(&error))?;
        Ok(bytes)
    }
}

impl Read for Connection {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.stream.read(buffer)
    }
}

impl Write for Connection {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stream.flush()
    }
}

/// Why a read or a write failed.
pub fn io_finding(error: &io::Error) -> Finding {
    #[cfg(feature = "http")]
    if let Some(finding) = super::tls::tls_finding(error) {
        return finding;
    }
    socket_finding(error)
}

/// A socket whose reads and writes fail with `TimedOut` from `until` on.
pub struct DeadlineSocket<S> {
    socket: S,
    until: Option<Instant>,
}

impl<S: Socket> DeadlineSocket<S> {
    pub fn new(socket: S, until: Option<Instant>) -> Self {
        Self { socket, until }
    }

    fn in_time(&mut self, mut call: impl FnMut(&mut S) -> io::Result<usize>) -> io::Result<usize> {
        while !is_past(self.until) {
            match call(&mut self.socket) {
                // Ctrl-Z interrupts a socket that has a time limit, and the limit may come early.
                Err(error)
                    if matches!(error.kind(), ErrorKind::Interrupted | ErrorKind::WouldBlock) => {}
                result => return result,
            }
        }
        Err(ErrorKind::TimedOut.into())
    }
}

impl<S: Socket> ReadWrite for DeadlineSocket<S> {
    fn shorten_deadline(&mut self, until: Instant) {
        self.until = earliest([self.until, Some(until)]);
    }
}

impl<S: Socket> Read for DeadlineSocket<S> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let until = self.until;
        self.in_time(|socket| {
            // macOS refuses a time limit once the peer has closed, when the call cannot block anyway.
            let _ = socket.limit_reads(socket_limit(time_left(until)));
            socket.read(buffer)
        })
    }
}

impl<S: Socket> Write for DeadlineSocket<S> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let until = self.until;
        self.in_time(|socket| {
            let _ = socket.limit_writes(socket_limit(time_left(until)));
            socket.write(bytes)
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
