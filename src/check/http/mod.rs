//! `--http`. Its options are declared in every build, so that one without HTTP can say so.

#[cfg(feature = "http")]
mod compare;
#[cfg(feature = "http")]
mod factory;
#[cfg(feature = "http")]
mod fail_if;
#[cfg(feature = "http")]
pub(super) mod json;
#[cfg(feature = "http")]
pub(super) mod judge;
#[cfg(feature = "http")]
mod probe;

use std::ffi::OsString;

use anyhow::{Result, anyhow};
use clap::ValueHint;

#[cfg(feature = "http")]
pub(super) use self::factory::ProbeFactory;
use super::group::GroupContext;
use super::kind::ProbeList;
use super::{Probe, target};
use crate::model::words;
use crate::values::{self, Codes, first_given};

// Of a repeated --http-status or --http-body the last counts. The others are kept for a warning.
#[derive(clap::Args, Debug, Default, PartialEq)]
#[group(skip)]
pub struct Options {
    /// Pass when the reply is 2xx. With no scheme, URL is http://, and a bare PORT is on localhost
    #[arg(long, value_name = "URL", value_hint = ValueHint::Url, help_heading = "Checks")]
    http: Vec<String>,
    /// These statuses pass, instead of 2xx. A listed redirect is not followed
    #[arg(long, value_name = "CODES", allow_hyphen_values = true, value_parser = values::http_codes)]
    http_status: Vec<Codes>,
    /// A line of the body's first 16 MiB must match too
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    pub http_body: Vec<OsString>,
    /// The body is JSON with VALUE at PATH, as in db.status=UP, or else anything but null or false. Repeatable
    #[arg(long, value_name = "PATH[=VALUE]")]
    http_json: Vec<String>,
    /// Send a header, written 'Name: value', to the URL's own origin only. Repeatable
    #[arg(long, value_name = "HEADER")]
    pub http_header: Vec<String>,
    /// Use this method instead of GET
    #[arg(long, value_name = "M")]
    http_method: Option<String>,
    /// Send TEXT, or with @FILE that file, as the body. The method then defaults to POST
    #[arg(long, value_name = "TEXT")]
    http_data: Option<OsString>,
}

impl Options {
    pub(super) fn probes(&self, group: &GroupContext) -> Result<Vec<ProbeList>> {
        let of_url = |url: &String| {
            let invalid = |cause| {
                let explanation = explain(url, words::error(&cause));
                anyhow!("invalid --http: '{}': {explanation}", words::url(url))
            };
            if target::is_url_list(url.trim()) {
                return Err(invalid(anyhow!(
                    "it holds several URLs; give each its own --http"
                )));
            }
            Ok(vec![probe(url, group).map_err(invalid)?])
        };
        self.http.iter().map(of_url).collect()
    }

    /// An option that was given, and needs an HTTP check.
    pub(super) fn first_modifier(&self) -> Option<&'static str> {
        self.first_criterion().or(self.first_of_request())
    }

    /// An option that was given, and judges a reply.
    pub(super) fn first_criterion(&self) -> Option<&'static str> {
        first_given([
            (!self.http_status.is_empty(), "--http-status"),
            (!self.http_body.is_empty(), "--http-body"),
            (!self.http_json.is_empty(), "--http-json"),
        ])
    }

    /// An option that was given, and shapes a request.
    pub(super) fn first_of_request(&self) -> Option<&'static str> {
        first_given([
            (!self.http_header.is_empty(), "--http-header"),
            (self.http_method.is_some(), "--http-method"),
            (self.http_data.is_some(), "--http-data"),
        ])
    }
}

/// Why `url` is refused, and the way out if `--for` would understand it.
fn explain(url: &str, cause: String) -> String {
    let host = url.split('/').next().unwrap_or_default();
    match url.trim().to_ascii_lowercase().split_once("://") {
        Some((scheme, _)) if !scheme.starts_with("ht") => cause + "; for other servers, use --for",
        None if host.contains(',') => "write one URL, or use --for with a list".into(),
        _ => cause,
    }
}

#[cfg(feature = "http")]
pub(super) fn probe(url: &str, group: &GroupContext) -> Result<Box<dyn Probe>> {
    anyhow::ensure!(
        !has_address_in_path(url.trim()),
        "a second address follows its path; give that an option of its own, or percent-encode what stands before it"
    );
    Ok(Box::new(group.http()?.probe(url)?))
}

/// As in `http://api/health,db:5432`. A server that answers any path would pass for both.
#[cfg(feature = "http")]
fn has_address_in_path(url: &str) -> bool {
    // A lower number is more likely part of a time or a ratio, as in `mon,10:30` or `fill,ar:9`.
    const LOWEST_PORT: u16 = 80;
    let without_query = url.split(['?', '#']).next().unwrap_or_default();
    let without_scheme = without_query.splitn(2, "://").last().unwrap_or_default();
    let (_, path) = without_scheme.split_once('/').unwrap_or_default();
    let is_address = |item: &str| {
        let address = item.split('/').next().unwrap_or_default();
        let address = address.strip_prefix("tcp:").unwrap_or(address);
        let endpoint = crate::net::endpoint::Endpoint::parse(address, None);
        address.contains(':') && endpoint.is_ok_and(|endpoint| endpoint.port >= LOWEST_PORT)
    };
    let mut items = path.split(|c: char| c == ',' || c == '|' || c.is_whitespace());
    // A path such as `/nodes/a:80,b:80` has a list of its own.
    items.next().is_some_and(|first| !first.contains(':')) && items.any(is_address)
}

#[cfg(not(feature = "http"))]
pub(super) fn probe(_: &str, _: &GroupContext) -> Result<Box<dyn Probe>> {
    anyhow::bail!("this smartdelay was built without its 'http' feature")
}
