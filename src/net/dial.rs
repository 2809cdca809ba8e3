//! Makes a TCP connection to some address of a host, for `--tcp` and `--http` alike.

use std::io::{self, ErrorKind};
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

use super::endpoint::{Endpoint, is_loopback};
use crate::model::{Again, CONNECTION_REFUSED, Finding, Truth};
use crate::sys::{sockets, threads};

/// Loopback answers within the call, unless the server's queue is full.
const LOOPBACK_TIMEOUT: Duration = Duration::from_millis(1);
/// Stands in for no limit. The system gives up on a connection long before.
const FOREVER: Duration = Duration::from_secs(86_400);

/// The time left until `until`. Never zero, which sockets take for no limit.
pub fn time_left(until: Option<Instant>) -> Duration {
    until
        .map_or(FOREVER, |until| {
            until.saturating_duration_since(Instant::now())
        })
        .max(Duration::from_micros(1))
}

impl Endpoint {
    pub fn resolve(&self, until: Option<Instant>) -> io::Result<Vec<SocketAddr>> {
        if let Some(addresses) = self.known_addresses() {
            return Ok(addresses);
        }
        // The system's resolver takes no time limit, so it gets a thread that can be left behind.
        let address = (self.host.clone(), self.port);
        match threads::within(until, move || address.to_socket_addrs())? {
            Ok(addresses) => Ok(addresses.collect()),
            Err(error) => {
                let text = error.to_string().to_lowercase();
                let cause = text.rsplit(": ").next().unwrap_or_default();
                Err(io::Error::other(format!("name lookup failed: {cause}")))
            }
        }
    }

    pub fn connect(&self, until: Option<Instant>) -> Result<TcpStream, Finding> {
        let addresses = self
            .resolve(until)
            .map_err(|error| Finding::unknown(&error).unreached())?;
        // An address that swallows packets must leave time for the others.
        first_to_accept(&addresses, |left| time_left(until) / left as u32)
            .map_err(|error| connect_finding(&error, addresses.iter().all(is_loopback)))
    }
}

/// Connects to one endpoint, again and again.
pub struct Dialler {
    pub endpoint: Endpoint,
    /// What is dialled in place of the endpoint, whose name is then only shown and checked in a certificate.
    pub route: Option<Endpoint>,
    /// A connection that was made at once. The rest of the try uses it, so the server sees just one.
    answered: Option<TcpStream>,
}

impl Dialler {
    pub fn new(endpoint: Endpoint) -> Self {
        Self {
            endpoint,
            route: None,
            answered: None,
        }
    }

    fn dialled(&self) -> &Endpoint {
        self.route.as_ref().unwrap_or(&self.endpoint)
    }

    /// Connects without blocking if the endpoint is on loopback. Gives a finding if that failed.
    pub fn connect_at_once(&mut self) -> Option<Finding> {
        let addresses = self.dialled().known_addresses()?;
        if !addresses.iter().all(is_loopback) {
            return None;
        }
        match first_to_accept(&addresses, |_| LOOPBACK_TIMEOUT) {
            Ok(stream) => self.answered = Some(stream),
            Err(error) if error.kind() == ErrorKind::TimedOut => {}
            Err(error) => return Some(connect_finding(&error, true)),
        }
        None
    }

    pub fn take_answered(&mut self) -> Option<TcpStream> {
        self.answered.take()
    }

    pub fn connect(&mut self, until: Option<Instant>) -> Result<TcpStream, Finding> {
        match self.take_answered() {
            Some(stream) => Ok(stream),
            None => self.dialled().connect(until),
        }
    }
}

pub fn accepted() -> Finding {
    Finding::new(Truth::Holds, "accepts connections")
}

/// `timeout` is given the number of addresses that are left.
fn first_to_accept(
    addresses: &[SocketAddr],
    timeout: impl Fn(usize) -> Duration,
) -> io::Result<TcpStream> {
    let mut errors = Vec::new();
    for (tried, address) in addresses.iter().enumerate() {
        match sockets::connect_tcp(address, timeout(addresses.len() - tried)) {
            // With no listener, a port in the ephemeral range now and then connects to itself.
            Ok(stream) if stream.local_addr().ok() == stream.peer_addr().ok() => {
                sockets::abort(stream);
                errors.push(ErrorKind::ConnectionRefused.into());
            }
            Ok(stream) => return Ok(stream),
            Err(error) => errors.push(error),
        }
    }
    // A timeout comes first, since that address may yet be the server's. A refusal comes next, since
    // any other error may only mean that this machine has no IPv6.
    let most_informative = [ErrorKind::TimedOut, ErrorKind::ConnectionRefused].map(Some);
    let rank = |error: &io::Error| {
        most_informative
            .iter()
            .position(|&kind| kind == Some(error.kind()))
            .unwrap_or(2)
    };
    Err(errors
        .into_iter()
        .min_by_key(rank)
        .unwrap_or_else(|| io::Error::other("the name has no address")))
}

fn connect_finding(error: &io::Error, loopback: bool) -> Finding {
    let refused = Finding::new(Truth::Fails, CONNECTION_REFUSED);
    let finding = match error.kind() {
        ErrorKind::ConnectionRefused if loopback => refused.again(Again::FastPoll),
        ErrorKind::ConnectionRefused => refused,
        _ => socket_finding(error),
    };
    finding.unreached()
}

/// What a socket's error says of the server.
pub fn socket_finding(error: &io::Error) -> Finding {
    use ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
    match error.kind() {
        BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof => {
            Finding::new(Truth::Fails, "closed by the peer")
        }
        _ => Finding::unknown(error),
    }
}

/// When the first of `count` hosts must have answered, so that one that hangs leaves time for the others.
pub fn deadline_for_next_host(until: Option<Instant>, count: usize) -> Option<Instant> {
    match until {
        Some(_) if count > 1 => Some(Instant::now() + time_left(until) / count as u32),
        _ => until,
    }
}
