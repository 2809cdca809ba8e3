//! URLs as typed and as redirects give them. (The url crate would bring IDNA tables larger than this need.)

use std::fmt;

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use ureq::http::{HeaderValue, Uri};

use super::dial::Endpoint;

const UNSAFE: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`');

#[derive(Clone)]
pub struct Url {
    pub secure: bool,
    pub endpoint: Endpoint,
    /// Without the credentials.
    pub uri: Uri,
    /// Those from before the `@`, as the value of a header.
    pub credentials: Option<HeaderValue>,
}

impl Url {
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim().split('#').next().unwrap_or_default();
        ensure!(!text.is_empty(), "the URL is empty (is a variable unset?)");
        let (scheme, rest) = split_scheme(text).unwrap_or(("http", text));
        let (scheme, default_port) = match &*scheme.to_ascii_lowercase() {
            "http" => ("http", 80),
            "https" => ("https", 443),
            _ => bail!("the scheme must be http or https"),
        };
        let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let (user, address) = authority
            .rsplit_once('@')
            .map_or((None, authority), |(user, rest)| (Some(user), rest));
        let endpoint = Endpoint::parse(address, Some(default_port))?;
        let slash = if path.starts_with('/') { "" } else { "/" };
        let uri = format!(
            "{scheme}://{address}{slash}{}",
            utf8_percent_encode(path, UNSAFE)
        );
        let credentials = user.and_then(|user| {
            let (name, password) = user.split_once(':').unwrap_or((user, ""));
            basic(&percent_decode_str(&format!("{name}:{password}")).collect::<Vec<u8>>())
        });
        Ok(Self {
            secure: scheme == "https",
            endpoint,
            uri: uri.parse().ok().context("not a valid URL")?,
            credentials,
        })
    }

    /// Resolves a redirect's `location` as RFC 3986 does.
    pub fn join(&self, location: &str) -> Result<Self> {
        let location = location.trim();
        let (path, query) = location.split_at(location.find(['?', '#']).unwrap_or(location.len()));
        let base = self.uri.path();
        let path = match path {
            _ if split_scheme(location).is_some() => return Self::parse(location),
            _ if path.starts_with("//") => {
                return Self::parse(&format!("{}:{location}", self.scheme()));
            }
            "" => base.into(),
            _ if path.starts_with('/') => path.into(),
            _ => format!("{}{path}", base.trim_end_matches(|c| c != '/')),
        };
        Self::parse(&format!("{}{}{query}", self.origin(), without_dots(&path)))
    }

    pub fn same_origin(&self, other: &Self) -> bool {
        self.secure == other.secure && self.endpoint == other.endpoint
    }

    fn scheme(&self) -> &str {
        self.uri.scheme_str().unwrap_or_default()
    }

    pub fn origin(&self) -> String {
        format!(
            "{}://{}",
            self.scheme(),
            self.uri
                .authority()
                .map_or("", |authority| authority.as_str())
        )
    }
}

/// Leaves out the credentials and the query.
impl fmt::Display for Url {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}{}", self.origin(), self.uri.path())
    }
}

/// The value of an authorization header for `user:password`.
pub fn basic(credentials: &[u8]) -> Option<HeaderValue> {
    format!("Basic {}", BASE64_STANDARD.encode(credentials))
        .parse()
        .ok()
}

fn split_scheme(text: &str) -> Option<(&str, &str)> {
    text.split_once("://")
        .filter(|(scheme, _)| !scheme.contains(['/', '?', ':']))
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
