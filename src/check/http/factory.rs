//! From a group's HTTP options to the probes of its URLs.

use std::cell::RefCell;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use http::header::{AUTHORIZATION, COOKIE};
use http::{HeaderName, HeaderValue, Method};

use super::Options;
use super::fail_if::FailIfReply;
use super::json::JsonCondition;
use super::judge::ReplyCriteria;
use super::probe::{HttpProbe, RequestSettings};
use crate::check::CheckOptions;
use crate::check::group::GroupContext;
use crate::model::words;
use crate::net::proxy::Proxy;
use crate::net::tls::{Tls, Verify};
use crate::net::url::Url;
use crate::sys::{files, threads};

const LARGEST_DATA: u64 = 16 * 1024 * 1024;

pub struct ProbeFactory {
    settings: Arc<RequestSettings>,
    /// An option that was given twice, as if each URL could have its own.
    repeated: Option<&'static str>,
    /// Those of the probes made so far.
    urls: RefCell<Vec<Url>>,
}

impl ProbeFactory {
    pub(in crate::check) fn new(group: &GroupContext) -> Result<Self> {
        let options = &group.options.http;
        let method = method(options)?;
        let headers: Result<_> = options
            .http_header
            .iter()
            .map(|text| parse_header(text))
            .collect();
        let data = options
            .http_data
            .as_deref()
            .map(|text| data(text, group.settings.deadline));
        let fail_if = |judge: &&CheckOptions| {
            let criteria = criteria(&judge.http, &method, group).context("after --fail-if")?;
            Ok(FailIfReply {
                criteria: ReplyCriteria {
                    evidence: false,
                    ..criteria
                },
                inverted: judge.shared.invert,
            })
        };
        let fail_if = group
            .place
            .fail_if_replies
            .iter()
            .map(fail_if)
            .collect::<Result<_>>()?;
        let criteria = criteria(options, &method, group)?;
        let tls = group.tls()?;
        let verify = if tls.insecure {
            Verify::Nothing
        } else {
            Verify::Host
        };
        let settings = RequestSettings {
            method,
            headers: headers.context("invalid --http-header")?,
            data: data.transpose()?,
            criteria,
            fail_if,
            tls: Tls::new(tls.files.clone(), verify, None),
        };
        let repeated = match (options.http_body.len(), options.http_status.len()) {
            (2.., _) => Some("--http-body"),
            (_, 2..) => Some("--http-status"),
            _ => None,
        };
        Ok(Self {
            settings: Arc::new(settings),
            repeated,
            urls: RefCell::default(),
        })
    }

    pub(super) fn probe(&self, text: &str) -> Result<HttpProbe> {
        let url = Url::parse(text)?;
        Proxy::for_url(&url)?;
        self.urls.borrow_mut().push(url.clone());
        HttpProbe::new(url, self.settings.clone())
    }

    pub(in crate::check) fn warning(&self) -> Option<String> {
        let of_fail_if = self.settings.fail_if.iter().map(|judge| &judge.criteria);
        let mut criteria = std::iter::once(&self.settings.criteria).chain(of_fail_if);
        criteria
            .find_map(ReplyCriteria::contradiction)
            .or_else(|| self.warning_about_urls())
    }

    /// Options that look as if they were meant for one URL apply to all of the group's.
    fn warning_about_urls(&self) -> Option<String> {
        let urls = self.urls.borrow();
        let (first, others) = urls.split_first()?;
        let secret = [(AUTHORIZATION, "Authorization"), (COOKIE, "Cookie")]
            .into_iter()
            .find(|(header, _)| self.settings.headers.contains_key(header));
        let other_origin = others.iter().find(|url| !url.same_origin(first));
        if let (Some((_, header)), Some(other)) = (secret, other_origin) {
            return Some(format!(
                "the {header} header goes to both {first} and {other}; put --next between them to give each its own"
            ));
        }
        let option = self.repeated.filter(|_| !others.is_empty())?;
        Some(format!(
            "only the last {option} counts, for every URL; put --next between the URLs to give each its own"
        ))
    }
}

fn method(options: &Options) -> Result<Method> {
    let default = if options.http_data.is_some() {
        "POST"
    } else {
        "GET"
    };
    let name = options.http_method.as_deref().unwrap_or(default);
    let method = name.trim().to_ascii_uppercase().parse().ok();
    method.context("--http-method takes one word, such as HEAD")
}

fn criteria(options: &Options, method: &Method, group: &GroupContext) -> Result<ReplyCriteria> {
    if method == Method::HEAD {
        ensure!(
            options.http_body.is_empty(),
            "--http-body does not go with HEAD, which gets none"
        );
        ensure!(
            options.http_json.is_empty(),
            "--http-json does not go with HEAD, which gets no body"
        );
    }
    let read_line = |text: &OsString| group.settings.patterns.read("--http-body", text);
    let mut lines: Vec<_> = options
        .http_body
        .iter()
        .map(read_line)
        .collect::<Result<_>>()?;
    let json: Result<_> = options
        .http_json
        .iter()
        .map(|text| JsonCondition::parse(text))
        .collect();
    Ok(ReplyCriteria {
        statuses: options.http_status.last().cloned(),
        line: lines.pop(),
        json: json.context("invalid --http-json")?,
        evidence: group.settings.evidence,
    })
}

/// No error shows the text, which is often a token.
fn parse_header(text: &str) -> Result<(HeaderName, HeaderValue)> {
    let (name, value) = text
        .split_once(':')
        .context("a colon is missing; write 'Name: value'")?;
    let name: HeaderName = name
        .trim()
        .parse()
        .ok()
        .context("the name before the colon is not a valid one")?;
    let value = HeaderValue::from_bytes(value.trim().as_bytes())
        .ok()
        .with_context(|| format!("the value of {name} has a control character"))?;
    Ok((name, value))
}

/// The body to send. A file is read once, and sent as it is.
fn data(text: &OsStr, until: Option<Instant>) -> Result<Vec<u8>> {
    let Some(name) = text.as_encoded_bytes().strip_prefix(b"@") else {
        return Ok(text.as_encoded_bytes().into());
    };
    ensure!(
        !name.is_empty(),
        "--http-data @ names no file (is a variable unset?)"
    );
    let path = files::path_from_bytes(name.into());
    let option = format!("--http-data @{}", words::path(&path));
    let read = threads::within(until, move || {
        let source: Box<dyn Read> = if path == Path::new("-") {
            Box::new(std::io::stdin())
        } else {
            Box::new(File::open(path)?)
        };
        let mut bytes = Vec::new();
        let read = source.take(LARGEST_DATA + 1).read_to_end(&mut bytes);
        read.map(|_| bytes)
    });
    let bytes = read.and_then(|read| read).with_context(|| option.clone())?;
    ensure!(
        bytes.len() as u64 <= LARGEST_DATA,
        "{option}: larger than 16 MiB"
    );
    Ok(bytes)
}
