//! One HTTP/1.1 request and its reply, on a connection of its own.

mod body;
mod reply;

use std::time::Instant;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderMap, Method};

pub use self::reply::{Headers, Reply};
use super::address::Address;
use super::connection::Connection;
use super::proxy::{self, Proxy};
use super::tls::Tls;
use super::url::Url;
use crate::model::{Finding, Truth, words};

pub(super) const USER_AGENT: &str = concat!("smartdelay/", env!("CARGO_PKG_VERSION"));

pub struct HttpRequest<'a> {
    pub method: &'a Method,
    pub url: &'a Url,
    /// The user's headers. Each replaces our own of the same name.
    pub headers: &'a HeaderMap,
    /// `user:password`
    pub credentials: Option<&'a [u8]>,
    pub body: Option<&'a [u8]>,
}

/// Who wrote the bytes of a reply.
#[derive(Clone, Copy, PartialEq)]
pub enum Replier {
    Server,
    /// A proxy, which may be passing the server's reply on or giving its own.
    Proxy,
}

impl HttpRequest<'_> {
    /// `address` is the URL's own, which may hold a connection that was made at once.
    pub fn send(
        &self,
        address: &mut Address,
        tls: &Tls,
        until: Option<Instant>,
    ) -> Result<(Reply<Connection>, Replier), Finding> {
        let proxy = Proxy::for_url(self.url)
            .map_err(|error| Finding::new(Truth::Unknown, words::error(&error)))?;
        let Some(proxy) = proxy else {
            let reply = self.exchange(address.connect(until)?, None, tls, until)?;
            return Ok((reply, Replier::Server));
        };
        let connection = proxy
            .connect(self.url, tls, until)
            .map_err(proxy::proxy_failure)?;
        if proxy.forwards(self.url) {
            let reply = self.exchange(connection, Some(&proxy), tls, until);
            return Ok((reply.map_err(proxy::proxy_failure)?, Replier::Proxy));
        }
        match self.exchange(connection, None, tls, until) {
            Ok(reply) => Ok((reply, Replier::Server)),
            // Either end may have closed the tunnel.
            Err(finding) if finding.truth == Truth::Fails => Err(proxy::proxy_failure(finding)),
            Err(finding) => Err(finding),
        }
    }

    fn exchange(
        &self,
        mut connection: Connection,
        forwarder: Option<&Proxy>,
        tls: &Tls,
        until: Option<Instant>,
    ) -> Result<Reply<Connection>, Finding> {
        if self.url.secure {
            connection = tls.secure(connection, &self.url.endpoint.host, until)?;
        }
        // A server may answer and close before it has read everything, so a write that fails is
        // left for the read to report.
        let sent = connection.send(&self.head(forwarder));
        if let (Ok(()), Some(body)) = (sent, self.body) {
            let _ = connection.send(body);
        }
        Reply::read(connection, self.method)
    }

    fn head(&self, forwarder: Option<&Proxy>) -> Vec<u8> {
        let origin = forwarder.map(|_| self.url.origin()).unwrap_or_default();
        let mut head = format!("{} {origin}{} HTTP/1.1\r\n", self.method, self.url.target());
        for (name, value) in self.own_headers() {
            if !self.headers.contains_key(name) {
                head += &format!("{name}: {value}\r\n");
            }
        }
        head.extend(forwarder.map(Proxy::authorization));
        let mut head = head.into_bytes();
        for (name, value) in self.headers {
            head.extend([name.as_ref(), b": ".as_slice(), value.as_bytes(), b"\r\n"].concat());
        }
        head.extend(b"\r\n");
        head
    }

    fn own_headers(&self) -> Vec<(&'static str, String)> {
        let mut headers = vec![
            ("host", self.host()),
            ("user-agent", USER_AGENT.into()),
            ("accept", "*/*".into()),
            // Without this header, a server may compress the body.
            ("accept-encoding", "identity".into()),
        ];
        if let Some(credentials) = self.credentials {
            headers.push(("authorization", basic(credentials)));
        }
        if let Some(body) = self.body {
            headers.push(("content-type", "application/x-www-form-urlencoded".into()));
            headers.push(("content-length", body.len().to_string()));
        } else if [Method::POST, Method::PUT, Method::PATCH].contains(self.method) {
            // Many servers answer 411 to these methods if it is missing.
            headers.push(("content-length", "0".into()));
        }
        headers
    }

    /// Without the port, if that is the scheme's own.
    fn host(&self) -> String {
        let authority = &self.url.authority;
        let usual_port = if self.url.secure { ":443" } else { ":80" };
        authority
            .strip_suffix(usual_port)
            .unwrap_or(authority)
            .into()
    }
}

/// The value of an authorization header for `user:password`.
pub(super) fn basic(credentials: &[u8]) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(credentials))
}
