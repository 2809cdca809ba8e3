//! Makes a TCP connection to some address of a host, for `--tcp` and `--http` alike.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::model::{Again, Finding, Truth};
use crate::sys::{sockets, threads};

/// Loopback answers within the call, unless the server's queue is full.
const KNOCK: Duration = Duration::from_millis(1);
/// Stands in for no limit. The system gives up on a connection long before.
const FOREVER: Duration = Duration::from_secs(86_400);

/// The time left until `until`. Never zero, which sockets take for no limit.
pub fn remaining(until: Option<Instant>) -> Duration {
    until
        .map_or(FOREVER, |until| {
            until.saturating_duration_since(Instant::now())
        })
        .max(Duration::from_micros(1))
}

#[derive(Clone, Debug, PartialEq)]
pub struct Endpoint {
    /// In lower case, and without brackets.
    pub host: String,
    pub port: u16,
}

impl Endpoint {
    /// Parses `HOST:PORT`, or `HOST` if there is a `default_port`.
    pub fn parse(text: &str, default_port: Option<u16>) -> Result<Self> {
        let (host, port) = match text.rsplit_once(':') {
            Some((host, port)) if !text.ends_with(']') => {
                ensure!(
                    !port.is_empty(),
                    "the port must be a number, but is empty (is a variable unset?)"
                );
                let port = port.parse().ok().filter(|&port| port > 0);
                (
                    host,
                    port.context("the port must be a number from 1 to 65535")?,
                )
            }
            _ => (text, default_port.context("the port is missing")?),
        };
        ensure!(!host.is_empty(), "the host is empty (is a variable unset?)");
        let host = match host
            .strip_prefix('[')
            .and_then(|host| host.strip_suffix(']'))
        {
            Some(inner) => {
                let address = inner.split('%').next().unwrap_or_default();
                address
                    .parse::<Ipv6Addr>()
                    .ok()
                    .map(|_| inner)
                    .context("not an IPv6 address")?
            }
            None => {
                ensure!(
                    !host.contains(':'),
                    "an IPv6 address goes in brackets, as in [::1]:80"
                );
                let allowed = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
                ensure!(
                    host.chars().all(allowed),
                    "a host name has only ASCII letters, digits, '-', '_' and '.'"
                );
                let numbers = host
                    .split('.')
                    .filter(|part| part.parse::<u64>().is_ok())
                    .count();
                ensure!(
                    numbers < 4
                        || host.contains(char::is_alphabetic)
                        || host.parse::<Ipv4Addr>().is_ok(),
                    "not an IPv4 address"
                );
                host
            }
        };
        Ok(Self {
            host: host.to_ascii_lowercase(),
            port,
        })
    }

    /// The addresses that take no lookup. "localhost" is both, whatever /etc/hosts says or lacks.
    fn known_addresses(&self) -> Option<Vec<SocketAddr>> {
        let name = self.host.trim_end_matches('.');
        let addresses = match self.host.parse() {
            Ok(address) => vec![address],
            Err(_) if name == "localhost" || name.ends_with(".localhost") => {
                vec![
                    IpAddr::from(Ipv4Addr::LOCALHOST),
                    Ipv6Addr::LOCALHOST.into(),
                ]
            }
            Err(_) => return None,
        };
        Some(
            addresses
                .into_iter()
                .map(|address| SocketAddr::new(address, self.port))
                .collect(),
        )
    }

    pub fn is_loopback(&self) -> bool {
        self.known_addresses()
            .is_some_and(|addresses| addresses.iter().all(is_loopback))
    }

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
            .map_err(|error| Finding::unknown(&error))?;
        // An address that swallows packets must leave time for the others.
        first_to_accept(&addresses, |left| remaining(until) / left as u32)
            .map_err(|error| failure(&error, addresses.iter().all(is_loopback)))
    }
}

/// Connects to one endpoint, again and again.
pub struct Dialler {
    pub endpoint: Endpoint,
    /// A knock that was answered. It serves as the check's connection, so the server sees just one.
    answered: Option<TcpStream>,
}

impl Dialler {
    pub fn new(endpoint: Endpoint) -> Self {
        Self {
            endpoint,
            answered: None,
        }
    }

    /// Connects without blocking if the endpoint is on loopback. Gives a finding if that failed.
    pub fn knock(&mut self) -> Option<Finding> {
        let addresses = self.endpoint.known_addresses()?;
        if !addresses.iter().all(is_loopback) {
            return None;
        }
        match first_to_accept(&addresses, |_| KNOCK) {
            Ok(stream) => self.answered = Some(stream),
            Err(error) if error.kind() == ErrorKind::TimedOut => {}
            Err(error) => return Some(failure(&error, true)),
        }
        None
    }

    pub fn take_answered(&mut self) -> Option<TcpStream> {
        self.answered.take()
    }

    pub fn connect(&mut self, until: Option<Instant>) -> Result<TcpStream, Finding> {
        match self.take_answered() {
            Some(stream) => Ok(stream),
            None => self.endpoint.connect(until),
        }
    }
}

pub fn accepted() -> Finding {
    Finding::new(Truth::Holds, "accepts connections")
}

impl std::fmt::Display for Endpoint {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') {
            write!(out, "[{host}]:{port}")
        } else {
            write!(out, "{host}:{port}")
        }
    }
}

fn is_loopback(address: &SocketAddr) -> bool {
    address.ip().to_canonical().is_loopback() || address.ip().is_unspecified()
}

/// `patience` is given the number of addresses that are left.
fn first_to_accept(
    addresses: &[SocketAddr],
    patience: impl Fn(usize) -> Duration,
) -> io::Result<TcpStream> {
    let mut errors = Vec::new();
    for (tried, address) in addresses.iter().enumerate() {
        match TcpStream::connect_timeout(address, patience(addresses.len() - tried)) {
            // With no listener, a port in the ephemeral range now and then connects to itself.
            Ok(stream) if stream.local_addr().ok() == stream.peer_addr().ok() => {
                sockets::abort(stream);
                errors.push(ErrorKind::ConnectionRefused.into());
            }
            Ok(stream) => return Ok(stream),
            Err(error) => errors.push(error),
        }
    }
    // A timeout leaves the answer open. A refusal says more than that this machine has no IPv6.
    let telling = [ErrorKind::TimedOut, ErrorKind::ConnectionRefused].map(Some);
    let rank = |error: &io::Error| {
        telling
            .iter()
            .position(|&kind| kind == Some(error.kind()))
            .unwrap_or(2)
    };
    Err(errors
        .into_iter()
        .min_by_key(rank)
        .unwrap_or_else(|| io::Error::other("the name has no address")))
}

fn failure(error: &io::Error, loopback: bool) -> Finding {
    let refused = Finding::new(Truth::Fails, "connection refused");
    match error.kind() {
        ErrorKind::ConnectionRefused if loopback => refused.again(Again::Knock),
        ErrorKind::ConnectionRefused => refused,
        _ => broken(error),
    }
}

/// Why a connection that had been accepted gave no answer.
pub fn broken(error: &io::Error) -> Finding {
    use ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
    match error.kind() {
        BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof => {
            Finding::new(Truth::Fails, "closed by the peer")
        }
        _ => Finding::unknown(error),
    }
}

/// When the first of `count` hosts must have answered, so that one that hangs leaves time for the others.
pub fn share(until: Option<Instant>, count: usize) -> Option<Instant> {
    match until {
        Some(_) if count > 1 => Some(Instant::now() + remaining(until) / count as u32),
        _ => until,
    }
}
