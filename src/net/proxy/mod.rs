//! Picks the proxy as curl does, and reaches a server through it.

pub mod socks;

use std::net::IpAddr;
use std::time::Instant;

use anyhow::{Context, Result, bail};

use super::connection::Connection;
use super::endpoint::Endpoint;
use super::http::{self, Reply};
use super::tls::Tls;
use super::url::{Url, decode_credentials, split_scheme};
use crate::model::{Finding, Reason, Truth};

pub struct Proxy {
    kind: ProxyKind,
    endpoint: Endpoint,
    /// `user:password`, decoded.
    credentials: Option<Vec<u8>>,
}

#[derive(Clone, Copy, PartialEq)]
enum ProxyKind {
    Http,
    Https,
    Socks4(Lookup),
    Socks5(Lookup),
}

/// Who looks the server's name up.
#[derive(Clone, Copy, PartialEq)]
enum Lookup {
    Here,
    AtTheProxy,
}

impl Proxy {
    /// The one that the environment names for `url`, if any.
    pub fn for_url(url: &Url) -> Result<Option<Self>> {
        let exempt = |(_, list): (_, String)| {
            list.split([',', ' '])
                .any(|entry| exempts(entry, &url.endpoint.host))
        };
        if url.endpoint.is_loopback() || first_set(&["no_proxy", "NO_PROXY"]).is_some_and(exempt) {
            return Ok(None);
        }
        // Never HTTP_PROXY: under CGI a request's own header sets it.
        let own: &[_] = if url.secure {
            &["https_proxy", "HTTPS_PROXY"]
        } else {
            &["http_proxy"]
        };
        let proxy = first_set(own).or_else(|| first_set(&["all_proxy", "ALL_PROXY"]));
        let parse = |(name, value): (_, String)| {
            Self::parse(&value).with_context(|| format!("{name} is not a proxy's URL"))
        };
        proxy.map(parse).transpose()
    }

    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim();
        let (scheme, rest) = split_scheme(text).unwrap_or(("http", text));
        let kind = match &*scheme.to_ascii_lowercase() {
            "http" => ProxyKind::Http,
            "https" => ProxyKind::Https,
            "socks4" => ProxyKind::Socks4(Lookup::Here),
            "socks4a" => ProxyKind::Socks4(Lookup::AtTheProxy),
            "socks" | "socks5" => ProxyKind::Socks5(Lookup::Here),
            "socks5h" => ProxyKind::Socks5(Lookup::AtTheProxy),
            _ => bail!("the scheme must be http, https, socks4, socks4a, socks5 or socks5h"),
        };
        let (user, address) = match rest.rsplit_once('@') {
            Some((user, address)) => (Some(user), address),
            None => (None, rest),
        };
        let address = address.split(['/', '?', '#']).next().unwrap_or_default();
        // These are curl's ports for a proxy that names none.
        let default_port = if kind == ProxyKind::Https { 443 } else { 1080 };
        Ok(Self {
            kind,
            endpoint: Endpoint::parse(address, Some(default_port))?,
            credentials: user.map(decode_credentials),
        })
    }

    /// Whether it is asked for `url` outright. Many proxies allow a tunnel to port 443 alone.
    pub fn forwards(&self, url: &Url) -> bool {
        matches!(self.kind, ProxyKind::Http | ProxyKind::Https) && !url.secure
    }

    /// The line of a request's head that logs in to the proxy, or nothing.
    pub fn authorization(&self) -> String {
        match &self.credentials {
            Some(credentials) => format!("proxy-authorization: {}\r\n", http::basic(credentials)),
            None => String::new(),
        }
    }

    /// A connection to the proxy if it [`Self::forwards`], and otherwise through it to the server.
    pub fn connect(
        &self,
        url: &Url,
        tls: &Tls,
        until: Option<Instant>,
    ) -> Result<Connection, Finding> {
        let mut connection = Connection::tcp(self.endpoint.connect(until)?, until);
        if self.kind == ProxyKind::Https {
            connection = tls.secure(connection, &self.endpoint.host, until)?;
        }
        let credentials = self.credentials.as_deref();
        match self.kind {
            ProxyKind::Http | ProxyKind::Https if self.forwards(url) => {}
            ProxyKind::Http | ProxyKind::Https => self.tunnel(&mut connection, &url.endpoint)?,
            ProxyKind::Socks4(lookup) => {
                let server = resolve_unless_remote(&url.endpoint, lookup, until)?;
                socks::version_4(&mut connection, &server, credentials)?;
            }
            ProxyKind::Socks5(lookup) => {
                let server = resolve_unless_remote(&url.endpoint, lookup, until)?;
                socks::version_5(&mut connection, &server, credentials)?;
            }
        }
        Ok(connection)
    }

    fn tunnel(&self, connection: &mut Connection, server: &Endpoint) -> Result<(), Finding> {
        let (agent, authorization) = (http::USER_AGENT, self.authorization());
        let request = format!(
            "CONNECT {server} HTTP/1.1\r\nhost: {server}\r\nuser-agent: {agent}\r\n{authorization}\r\n"
        );
        connection.send(request.as_bytes())?;
        // We speak first in the tunnel, so nothing can follow the head and be lost with its buffer.
        match Reply::read(connection, &::http::Method::CONNECT)?.status {
            200..300 => Ok(()),
            status => Err(Finding::new(Truth::Unknown, format!("status {status}"))),
        }
    }
}

/// `server`, with an address for its name unless the proxy is to find one.
fn resolve_unless_remote(
    server: &Endpoint,
    lookup: Lookup,
    until: Option<Instant>,
) -> Result<Endpoint, Finding> {
    let mut located = server.clone();
    if lookup == Lookup::Here {
        let addresses = server
            .resolve(until)
            .map_err(|error| Finding::unknown(&error))?;
        // IPv4 is preferred, since SOCKS4 and some proxies have no IPv6.
        if let Some(address) = addresses.iter().min_by_key(|address| address.is_ipv6()) {
            located.host = address.ip().to_string();
        }
    }
    Ok(located)
}

/// Marks `finding` as the proxy's. It says nothing about the server, so it must not pass under `--invert`.
pub fn proxy_failure(finding: Finding) -> Finding {
    match finding.reason {
        Reason::Found(reason) => Finding::new(Truth::Unknown, format!("proxy: {reason}")),
        _ => finding,
    }
}

fn first_set(names: &[&'static str]) -> Option<(&'static str, String)> {
    names.iter().find_map(|&name| {
        Some((
            name,
            std::env::var(name).ok().filter(|value| !value.is_empty())?,
        ))
    })
}

/// Whether an entry of `no_proxy` is `*`, the host, a domain above it, or a network around it.
fn exempts(entry: &str, host: &str) -> bool {
    let entry = entry.trim().trim_matches('.').to_ascii_lowercase();
    let Ok(address) = host.parse() else {
        let host = host.trim_end_matches('.');
        return entry == "*" || host == entry || host.ends_with(&format!(".{entry}"));
    };
    let (network, prefix) = entry.split_once('/').unwrap_or((&entry, "128"));
    let differing = match (network.trim_matches(['[', ']']).parse(), address) {
        (Ok(IpAddr::V4(network)), IpAddr::V4(address)) => {
            u128::from(network.to_bits() ^ address.to_bits()) << 96
        }
        (Ok(IpAddr::V6(network)), IpAddr::V6(address)) => network.to_bits() ^ address.to_bits(),
        _ => return entry == "*",
    };
    prefix
        .parse()
        .is_ok_and(|prefix: u32| differing.leading_zeros() >= prefix)
}
