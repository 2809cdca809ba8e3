//! `--http`: the request, its redirects, and the judging of the reply.

use std::io::Read;
use std::net::TcpStream;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, ensure};
use ureq::Body;
use ureq::http::header::{self, HeaderMap, HeaderName, HeaderValue};
use ureq::http::{Method, Request, Response};

use super::Options;
use crate::check::{Probe, Settings};
use crate::model::{Again, Finding, Source, Truth, words};
use crate::net::dial::Dialler;
use crate::net::tls::Tls;
use crate::net::url::Url;
use crate::net::{proxy, transport};
use crate::sys::channel::CHUNK;
use crate::text::{Block, Lines, Pattern};
use crate::values::Codes;

const MOST_REDIRECTS: usize = 10;
const BODY_SEARCHED: u64 = 16 * 1024 * 1024;
const LONGEST_REST: Duration = Duration::from_secs(365 * 86_400);

/// What all the URLs of a run share.
pub(super) struct Client {
    method: Method,
    headers: HeaderMap,
    statuses: Option<Codes>,
    body: Option<Pattern>,
    tls: Arc<Tls>,
}

impl Client {
    pub(super) fn new(args: &Options, settings: &Settings) -> Result<Self> {
        let method = args
            .http_method
            .as_deref()
            .unwrap_or("GET")
            .trim()
            .to_ascii_uppercase();
        let method = method
            .parse()
            .ok()
            .context("--http-method takes one word, such as HEAD")?;
        ensure!(
            method != Method::HEAD || args.http_body.is_none(),
            "--http-body does not go with HEAD, which gets none"
        );
        let headers: Result<_> = args
            .http_header
            .iter()
            .map(|text| parse_header(text))
            .collect();
        Ok(Self {
            method,
            headers: headers.context("invalid --http-header")?,
            statuses: args.http_status.clone(),
            body: args.http_body.clone(),
            tls: Arc::new(Tls::new(
                args.ca_cert.as_deref(),
                args.insecure,
                settings.deadline,
            )?),
        })
    }

    /// `stream` is a connection to `first` that has been made already.
    fn check(
        &self,
        first: &Url,
        mut stream: Option<TcpStream>,
        until: Option<Instant>,
    ) -> Result<Finding, Finding> {
        let (mut url, mut method) = (first.clone(), self.method.clone());
        for redirects in 0..=MOST_REDIRECTS {
            let mut request = Request::new(());
            (*request.method_mut(), *request.uri_mut()) = (method.clone(), url.uri.clone());
            if url.same_origin(first) {
                *request.headers_mut() = self.headers.clone();
            }
            if let Some(credentials) = url.credentials.as_ref().or(first
                .credentials
                .as_ref()
                .filter(|_| url.same_origin(first)))
            {
                request
                    .headers_mut()
                    .entry(header::AUTHORIZATION)
                    .or_insert(credentials.clone());
            }
            // Behind a redirect stands a server that is up, and that would see every knock.
            let response = transport::send(request, &url, stream.take(), &self.tls, until)
                .map_err(|finding| {
                    if redirects == 0 {
                        finding
                    } else {
                        finding.again(Again::OnSchedule)
                    }
                })?;
            let status = response.status().as_u16();
            let follow = matches!(status, 301..=303 | 307 | 308) && !self.accepts(status);
            let Some(location) = response.headers().get(header::LOCATION).filter(|_| follow) else {
                return self.judge(response);
            };
            url = url
                .join(&String::from_utf8_lossy(location.as_bytes()))
                .map_err(|cause| {
                    Finding::new(
                        Truth::Unknown,
                        format!("status {status} with a bad location: {cause}"),
                    )
                })?;
            if status == 303 && method != Method::HEAD || status < 303 && method == Method::POST {
                method = Method::GET;
            }
        }
        Err(Finding::new(
            Truth::Unknown,
            format!("more than {MOST_REDIRECTS} redirects"),
        ))
    }

    fn accepts(&self, status: u16) -> bool {
        self.statuses
            .as_ref()
            .map_or((200..300).contains(&status), |statuses| {
                statuses.contains(status)
            })
    }

    fn judge(&self, response: Response<Body>) -> Result<Finding, Finding> {
        let status = response.status().as_u16();
        let retry_after = matches!(status, 429 | 503)
            .then(|| retry_after(response.headers()))
            .flatten();
        let (truth, detail) = match &self.body {
            _ if !self.accepts(status) => (Truth::Fails, ""),
            Some(pattern) if !search(response.into_body(), pattern)? => {
                (Truth::Fails, ", but no line matched --http-body")
            }
            _ => (Truth::Holds, ""),
        };
        let asked = retry_after
            .map(|rest| format!(" (Retry-After {})", words::clock(rest)))
            .unwrap_or_default();
        let again = retry_after.map_or(Again::OnSchedule, Again::After);
        Ok(Finding::new(truth, format!("status {status}{detail}{asked}")).again(again))
    }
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

/// Stops at the first match, so that an endless stream can pass too.
fn search(body: Body, pattern: &Pattern) -> Result<bool, Finding> {
    let (mut body, mut lines, mut buffer) = (
        body.into_reader().take(BODY_SEARCHED),
        Lines::default(),
        vec![0; CHUNK],
    );
    let mut found = false;
    loop {
        let length = body
            .read(&mut buffer)
            .map_err(|error| transport::failure(error.into()))?;
        let mut visit = |block: Block| found |= pattern.is_in(block);
        lines.feed(&buffer[..length], &mut visit);
        if length == 0 && body.limit() > 0 {
            lines.finish(visit)
        } else {
            lines.peek(visit)
        }
        if found || length == 0 {
            return Ok(found);
        }
    }
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = |name| Some(headers.get(name)?.to_str().ok()?.trim());
    let date = |name| httpdate::parse_http_date(text(name)?).ok();
    let seconds = text(header::RETRY_AFTER)
        .filter(|text| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit()));
    let rest = match seconds {
        Some(seconds) => Duration::from_secs(seconds.parse().unwrap_or(u64::MAX)),
        // Against the server's own clock if it gives it, since ours may differ.
        None => date(header::RETRY_AFTER)?
            .duration_since(date(header::DATE).unwrap_or_else(SystemTime::now))
            .ok()?,
    };
    Some(rest.min(LONGEST_REST))
}

pub(super) struct Http {
    url: Url,
    dialler: Dialler,
    client: Arc<Client>,
}

impl Http {
    pub(super) fn new(text: &str, client: Arc<Client>) -> Result<Self> {
        let url = Url::parse(text).with_context(|| format!("'{}'", words::url(text)))?;
        proxy::for_url(&url)?;
        let dialler = Dialler::new(url.endpoint.clone());
        Ok(Self {
            url,
            dialler,
            client,
        })
    }
}

impl Probe for Http {
    fn kind(&self) -> &'static str {
        "http"
    }

    fn target(&self) -> String {
        self.url.to_string()
    }

    fn source(&self) -> Source {
        Source::Server
    }

    fn probe_at_once(&mut self) -> Option<Finding> {
        self.dialler.knock()
    }

    fn probe(&mut self, until: Option<Instant>) -> Finding {
        let stream = self.dialler.take_answered();
        self.client
            .check(&self.url, stream, until)
            .unwrap_or_else(|finding| finding)
    }
}
