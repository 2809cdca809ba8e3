//! HTTP's URLs, as typed and as redirects give them.
//!
//! Like curl, this takes a `[`, `|` or stray `%` in a path as it stands, which a parser that keeps
//! to RFC 3986 refuses. References are resolved by that RFC, and tested against its examples.

use std::fmt;
use std::net::IpAddr;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

use super::address::Address;
use super::endpoint::Endpoint;
use crate::model::{secrets, words};
use crate::sys::files::path_from_bytes;

const UNSAFE: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`');

#[derive(Clone)]
pub struct Url {
    pub secure: bool,
    pub endpoint: Endpoint,
    /// The Unix socket that stands in for the endpoint.
    pub socket: Option<PathBuf>,
    /// The host, and the port if one was written.
    pub authority: String,
    path: String,
    /// Empty, or beginning with its `?`.
    query: String,
    /// `user:password`, decoded.
    pub credentials: Option<Vec<u8>>,
    /// What messages show after `://`, if the host and path may really be a part of a password.
    masked: Option<String>,
}

impl Url {
    /// Parses what a user typed, where the scheme may be missing and the host a mere port.
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim();
        ensure!(!text.is_empty(), "the URL is empty (is a variable unset?)");
        let (scheme, rest) = split_scheme(text).unwrap_or(("http", text));
        if let Some((socket, path)) = split_socket(rest) {
            ensure!(
                !socket.is_empty(),
                "the socket's path is empty (is a variable unset?)"
            );
            return Ok(Self {
                socket: Some(path_from_bytes(percent_decode_str(socket).collect())),
                ..Self::from_parts(scheme, &format!("localhost{path}"))?
            });
        }
        let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
        let (user, address) = rest.split_at(authority.rfind('@').map_or(0, |at| at + 1));
        // The system would read a number as an IPv4 address: 8080 as 0.0.31.144.
        let host = &authority[user.len()..];
        if !host.is_empty() && host.bytes().all(|byte| byte.is_ascii_digit()) {
            return Self::from_parts(scheme, &format!("{user}localhost:{address}"));
        }
        Self::from_parts(scheme, rest)
    }

    /// `rest` is what follows `://`.
    fn from_parts(scheme: &str, rest: &str) -> Result<Self> {
        let (secure, default_port) = match &*scheme.to_ascii_lowercase() {
            "http" => (false, 80),
            "https" => (true, 443),
            _ => bail!("the scheme must be http or https"),
        };
        let (authority, rest) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        let (path, query) = split_query(rest);
        let (user, authority) = match authority.rsplit_once('@') {
            Some((user, authority)) => (Some(user), authority),
            None => (None, authority),
        };
        ensure!(
            authority.bytes().all(|byte| !byte.is_ascii_control()),
            "the host has a control character"
        );
        let endpoint = Endpoint::parse(authority, Some(default_port));
        ensure!(
            endpoint.is_ok() || !rest.contains('@'),
            "the host or port cannot be read; in a password, write # as %23, / as %2F and ? as %3F"
        );
        let endpoint = endpoint?;
        // In `http://user:20/word@host/`, what reads as a port and a path may be meant as a password.
        let is_surely_a_host = endpoint.is_loopback() || endpoint.host.parse::<IpAddr>().is_ok();
        let may_be_a_login = user.is_some() || authority.contains(':') && !is_surely_a_host;
        Ok(Self {
            secure,
            endpoint,
            socket: None,
            authority: authority.into(),
            path: encode(&without_dots(path)),
            query: encode(query),
            credentials: user.map(decode_credentials),
            masked: (may_be_a_login && rest.contains('@'))
                .then(|| encode(&secrets::mask_login(rest))),
        })
    }

    /// Resolves a redirect's `location`, which can never name a Unix socket of its own.
    pub fn join(&self, location: &str) -> Result<Self> {
        let location = location.trim();
        let mut joined = match split_scheme(location) {
            Some((scheme, rest)) => Self::from_parts(scheme, rest)?,
            None => Self::from_parts(self.scheme(), &self.complete(location))?,
        };
        if joined.secure == self.secure && joined.endpoint == self.endpoint {
            joined.socket = self.socket.clone();
        }
        Ok(joined)
    }

    /// A reference that has no scheme, with all that it leaves out but the scheme.
    fn complete(&self, reference: &str) -> String {
        if let Some(rest) = reference.strip_prefix("//") {
            return rest.into();
        }
        let target = match split_query(reference) {
            ("", "") => self.target(),
            ("", query) => format!("{}{query}", self.path),
            _ if reference.starts_with('/') => reference.into(),
            _ => format!("{}{reference}", self.path.trim_end_matches(|c| c != '/')),
        };
        format!("{}{target}", self.authority)
    }

    pub fn same_origin(&self, other: &Self) -> bool {
        self.secure == other.secure
            && self.endpoint == other.endpoint
            && self.socket == other.socket
    }

    fn scheme(&self) -> &str {
        if self.secure { "https" } else { "http" }
    }

    pub fn origin(&self) -> String {
        format!("{}://{}", self.scheme(), self.authority)
    }

    /// The path and the query, as a request gives them.
    pub fn target(&self) -> String {
        format!("{}{}", self.path, self.query)
    }

    pub fn address(&self) -> Result<Address> {
        match &self.socket {
            Some(path) => Address::unix(path.clone()),
            None => Ok(Address::tcp(self.endpoint.clone())),
        }
    }
}

/// Leaves out the credentials and the query.
impl fmt::Display for Url {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (scheme, path) = (self.scheme(), secrets::mask_password_setting(&self.path));
        match (&self.socket, &self.masked) {
            (Some(socket), _) => write!(out, "{scheme}://unix:{}:{path}", words::path(socket)),
            (None, Some(masked)) => write!(out, "{scheme}://{masked}"),
            (None, None) => write!(out, "{}{path}", self.origin()),
        }
    }
}

/// `user` or `user:password` from a URL, as Basic authentication wants it.
pub(super) fn decode_credentials(text: &str) -> Vec<u8> {
    let mut credentials: Vec<u8> = percent_decode_str(text).collect();
    if !text.contains(':') {
        credentials.push(b':');
    }
    credentials
}

pub(super) fn split_scheme(text: &str) -> Option<(&str, &str)> {
    text.split_once("://")
        .filter(|(scheme, _)| !scheme.contains(['/', '?', '#', ':']))
}

/// `unix:SOCKET:/PATH`, as nginx writes it. A host or a user may be called "unix" too.
fn split_socket(text: &str) -> Option<(&str, &str)> {
    let rest = text.strip_prefix("unix:")?;
    let first_part = rest.split(['/', '?', '#']).next().unwrap_or_default();
    if first_part.parse::<u16>().is_ok() || first_part.rfind('@').is_some_and(|at| at > 0) {
        return None;
    }
    Some(match rest.find(":/") {
        Some(colon) => (&rest[..colon], &rest[colon + 1..]),
        None if rest.starts_with('/') && !rest.contains(['?', '@']) => {
            (rest.trim_end_matches(':'), "/")
        }
        None => return None,
    })
}

/// The path and the query with its `?`. A fragment is dropped.
fn split_query(text: &str) -> (&str, &str) {
    let text = text.split('#').next().unwrap_or_default();
    text.split_at(text.find('?').unwrap_or(text.len()))
}

fn encode(text: &str) -> String {
    utf8_percent_encode(text, UNSAFE).to_string()
}

fn without_dots(path: &str) -> String {
    let mut kept = Vec::new();
    for segment in path.split('/').skip(1) {
        match segment {
            "." => {}
            ".." => drop(kept.pop()),
            _ => kept.push(segment),
        }
    }
    if path.ends_with("/.") || path.ends_with("/..") {
        kept.push("");
    }
    format!("/{}", kept.join("/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn whole(url: &Url) -> String {
        url.origin() + &url.target()
    }

    #[test]
    fn references_resolve_as_in_rfc_3986() {
        let base = Url::parse("http://a/b/c/d;p?q").unwrap();
        for (reference, expected) in [
            ("g", "http://a/b/c/g"),
            ("./g/", "http://a/b/c/g/"),
            ("/g", "http://a/g"),
            ("//g", "http://g/"),
            ("?y", "http://a/b/c/d;p?y"),
            ("#s", "http://a/b/c/d;p?q"),
            ("", "http://a/b/c/d;p?q"),
            ("g?y#s", "http://a/b/c/g?y"),
            (".", "http://a/b/c/"),
            ("..", "http://a/b/"),
            ("../../../g", "http://a/g"),
            ("/./g", "http://a/g"),
            ("..g", "http://a/b/c/..g"),
            ("g;x=1/../y", "http://a/b/c/y"),
            ("g?y/../x", "http://a/b/c/g?y/../x"),
            ("g#s://x", "http://a/b/c/g"),
            ("https://h/x/../y", "https://h/y"),
            ("//h/x/../y", "http://h/y"),
        ] {
            assert_eq!(
                whole(&base.join(reference).unwrap()),
                expected,
                "{reference}"
            );
        }
    }

    #[test]
    fn a_bare_port_is_on_localhost() {
        for (text, expected) in [
            ("8080", "http://localhost:8080/"),
            ("8080/health?x", "http://localhost:8080/health?x"),
            ("https://8443", "https://localhost:8443/"),
            ("me:pw@8080", "http://localhost:8080/"),
        ] {
            assert_eq!(whole(&Url::parse(text).unwrap()), expected);
        }
        assert!(Url::parse("80800").is_err());
    }

    #[test]
    fn a_host_may_be_called_unix() {
        for text in ["http://unix:8080/a:/b", "http://unix:pw@host/a:/b"] {
            assert!(Url::parse(text).unwrap().socket.is_none(), "{text}");
        }
    }

    #[test]
    fn a_redirect_keeps_a_socket_but_never_names_one() {
        let url = Url::parse("http://unix:/run/app.sock:/a").unwrap();
        assert_eq!(
            url.join("/b").unwrap().to_string(),
            "http://unix:/run/app.sock:/b"
        );
        assert!(url.join("http://elsewhere/").unwrap().socket.is_none());
        assert!(url.join("http://unix:/run/other.sock:/").is_err());
    }

    #[test]
    fn what_may_be_a_password_is_not_shown() {
        let shown = |text| Url::parse(text).unwrap().to_string();
        assert_eq!(shown("http://u:20/SECRET@h/"), "http://...@h/");
        assert_eq!(shown("http://u:20/SECRET?x@h/"), "http://...");
        assert_eq!(
            shown("localhost:4873/@scope/x"),
            "http://localhost:4873/@scope/x"
        );
    }
}
