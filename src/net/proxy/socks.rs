//! Asks a SOCKS proxy for a connection: version 4, its extension 4a, and 5 (RFC 1928 and 1929).

use std::net::IpAddr;

use crate::model::{Finding, Truth};
use crate::net::connection::Connection;
use crate::net::endpoint::Endpoint;

const CONNECT: u8 = 1;
const NO_LOGIN: u8 = 0;
const PASSWORD_LOGIN: u8 = 2;
const IPV4: u8 = 1;
const NAME: u8 = 3;
const IPV6: u8 = 4;

pub fn version_4(
    proxy: &mut Connection,
    server: &Endpoint,
    credentials: Option<&[u8]>,
) -> Result<(), Finding> {
    const GRANTED: u8 = 0x5A;
    /// An address that cannot exist, which says that a name follows.
    const BY_NAME: [u8; 4] = [0, 0, 0, 1];
    let (address, name) = match server.host.parse() {
        Ok(IpAddr::V4(address)) => (address.octets(), String::new()),
        Ok(IpAddr::V6(_)) => return Err(socks_finding("SOCKS4 has no IPv6")),
        Err(_) => (BY_NAME, format!("{}\0", server.host)),
    };
    let (user, _) = split(credentials.unwrap_or_default());
    let port = server.port.to_be_bytes();
    proxy.send(
        &[
            &[4, CONNECT],
            &port[..],
            &address,
            user,
            &[0],
            name.as_bytes(),
        ]
        .concat(),
    )?;
    match proxy.receive_array::<8>()? {
        [0, GRANTED, ..] => Ok(()),
        [0, ..] => Err(socks_finding("it refused, or could not reach the server")),
        _ => Err(not_socks()),
    }
}

pub fn version_5(
    proxy: &mut Connection,
    server: &Endpoint,
    credentials: Option<&[u8]>,
) -> Result<(), Finding> {
    log_in(proxy, credentials)?;
    let (kind, address) = match server.host.parse() {
        Ok(IpAddr::V4(address)) => (IPV4, address.octets().to_vec()),
        Ok(IpAddr::V6(address)) => (IPV6, address.octets().to_vec()),
        Err(_) => (NAME, with_length(server.host.as_bytes())?),
    };
    proxy.send(
        &[
            &[5, CONNECT, 0, kind],
            &address[..],
            &server.port.to_be_bytes(),
        ]
        .concat(),
    )?;
    let address_length = match proxy.receive_array()? {
        [5, 0, _, IPV4] => 4,
        [5, 0, _, IPV6] => 16,
        [5, 0, _, NAME] => proxy.receive_array::<1>()?[0],
        [5, 2, ..] => return Err(socks_finding("its rules forbid the connection")),
        [5, 5, ..] => return Err(socks_finding("the server refused its connection")),
        [5, 1..=255, ..] => return Err(socks_finding("it could not reach the server")),
        _ => return Err(not_socks()),
    };
    // The proxy's own address and port are of no use to us.
    proxy.receive(usize::from(address_length) + 2).map(drop)
}

fn log_in(proxy: &mut Connection, credentials: Option<&[u8]>) -> Result<(), Finding> {
    match credentials {
        Some(_) => proxy.send(&[5, 2, NO_LOGIN, PASSWORD_LOGIN])?,
        None => proxy.send(&[5, 1, NO_LOGIN])?,
    }
    match (proxy.receive_array()?, credentials.map(split)) {
        ([5, NO_LOGIN], _) => Ok(()),
        ([5, PASSWORD_LOGIN], Some((user, password))) => {
            proxy.send(&[vec![1], with_length(user)?, with_length(password)?].concat())?;
            match proxy.receive_array()? {
                [_, 0] => Ok(()),
                _ => Err(socks_finding("it refused the login")),
            }
        }
        ([5, _], _) => Err(socks_finding("it wants a login")),
        _ => Err(not_socks()),
    }
}

fn split(credentials: &[u8]) -> (&[u8], &[u8]) {
    match memchr::memchr(b':', credentials) {
        Some(colon) => (&credentials[..colon], &credentials[colon + 1..]),
        None => (credentials, b""),
    }
}

/// `bytes`, after their length.
fn with_length(bytes: &[u8]) -> Result<Vec<u8>, Finding> {
    let length = u8::try_from(bytes.len())
        .map_err(|_| socks_finding("a name or password is too long for SOCKS"))?;
    Ok([&[length], bytes].concat())
}

fn not_socks() -> Finding {
    socks_finding("the reply is not SOCKS")
}

fn socks_finding(reason: &str) -> Finding {
    Finding::new(Truth::Unknown, reason)
}
