//! A host and a port.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use anyhow::{Context, Result, ensure};

pub const NOT_ASCII: &str =
    "a host name has only ASCII letters; write an international one in its xn-- form (Punycode)";
/// It quotes nothing, since what reads as a port may be a password.
pub const NOT_EXPANDED: &str =
    "the shell has not expanded a variable in the address; use double quotes";

#[derive(Clone, Debug, PartialEq)]
pub struct Endpoint {
    /// In lower case, and without brackets.
    pub host: String,
    pub port: u16,
}

impl Endpoint {
    /// Parses `HOST:PORT`, or `HOST` if there is a `default_port`.
    pub fn parse(text: &str, default_port: Option<u16>) -> Result<Self> {
        ensure!(!text.contains('$'), NOT_EXPANDED);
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
                ensure!(host.is_ascii(), NOT_ASCII);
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

    /// As [`Self::parse`], for a `host` that has no brackets even if it is an IPv6 address.
    pub fn from_parts(host: &str, port: u16) -> Result<Self> {
        let host = host.into();
        Self::parse(&Self { host, port }.to_string(), None)
    }

    /// The addresses that take no lookup. "localhost" is both, whatever /etc/hosts says or lacks.
    pub(super) fn known_addresses(&self) -> Option<Vec<SocketAddr>> {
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

pub(super) fn is_loopback(address: &SocketAddr) -> bool {
    address.ip().to_canonical().is_loopback() || address.ip().is_unspecified()
}
