//! The request, and the redirects that follow it.

use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use http::{HeaderMap, Method};

use super::fail_if::{FailIfReply, judge_by_all};
use super::judge::ReplyCriteria;
use crate::check::probe::Warning;
use crate::check::{Description, Probe};
use crate::model::{Again, Finding, Reason, Source, Truth};
use crate::net::address::Address;
use crate::net::http::HttpRequest;
use crate::net::tls::Tls;
use crate::net::url::Url;

const MOST_REDIRECTS: usize = 10;

/// What all the URLs of a group share.
pub(super) struct RequestSettings {
    pub method: Method,
    pub headers: HeaderMap,
    pub data: Option<Vec<u8>>,
    pub criteria: ReplyCriteria,
    pub fail_if: Vec<FailIfReply>,
    pub tls: Tls,
}

pub(super) struct HttpProbe {
    url: Url,
    address: Address,
    settings: Arc<RequestSettings>,
    warning: Warning,
}

impl HttpProbe {
    pub(super) fn new(url: Url, settings: Arc<RequestSettings>) -> Result<Self> {
        Ok(Self {
            address: url.address()?,
            url,
            settings,
            warning: Warning::default(),
        })
    }

    fn follow(&mut self, until: Option<Instant>) -> Result<Finding, Finding> {
        let settings = &*self.settings;
        let mut url = self.url.clone();
        let mut method = &settings.method;
        let mut body = settings.data.as_deref();
        for redirects in 0..=MOST_REDIRECTS {
            let is_same_origin = url.same_origin(&self.url);
            let own_credentials = self.url.credentials.as_deref().filter(|_| is_same_origin);
            let headers_elsewhere = headers_of_body(&settings.headers, body);
            let request = HttpRequest {
                method,
                url: &url,
                headers: if is_same_origin {
                    &settings.headers
                } else {
                    &headers_elsewhere
                },
                credentials: url.credentials.as_deref().or(own_credentials),
                body,
            };
            let (reply, replier) = if redirects == 0 {
                request.send(&mut self.address, &settings.tls, until)?
            } else {
                let mut address = url.address().map_err(bad_location)?;
                // Behind a redirect stands a server that is up, and that would see every fast poll.
                let sent = request.send(&mut address, &settings.tls, until);
                sent.map_err(|finding| after_redirect(finding, &url).again(Again::OnSchedule))?
            };
            let status = reply.status;
            let is_listed = settings.criteria.accepts(status)
                || settings.fail_if.iter().any(|one| one.lists(status));
            let redirected = matches!(status, 301..=303 | 307 | 308) && !is_listed;
            let Some(location) = reply.headers.get("location").filter(|_| redirected) else {
                return Ok(judge_by_all(
                    &settings.criteria,
                    &settings.fail_if,
                    reply,
                    replier,
                    &mut self.warning,
                ));
            };
            url = url.join(location).map_err(bad_location)?;
            if status == 303 && method != Method::HEAD || status < 303 && method == Method::POST {
                method = &Method::GET;
                body = None;
            }
        }
        Err(Finding::new(
            Truth::Unknown,
            format!("more than {MOST_REDIRECTS} redirects"),
        ))
    }
}

/// The only headers that follow a redirect to another origin: those that say what the body is.
fn headers_of_body(headers: &HeaderMap, body: Option<&[u8]>) -> HeaderMap {
    let describe_it = headers
        .iter()
        .filter(|(name, _)| body.is_some() && [CONTENT_TYPE, CONTENT_ENCODING].contains(name));
    describe_it
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect()
}

/// Says whose failure it is, which would otherwise read as that of the URL that answered. The path
/// is left out, since a server may put a token there.
fn after_redirect(mut finding: Finding, url: &Url) -> Finding {
    if let Reason::Found(reason) = &mut finding.reason {
        *reason = format!("it redirects to {}: {reason}", url.origin());
    }
    finding.is_unreached = false;
    finding
}

fn bad_location(cause: anyhow::Error) -> Finding {
    Finding::new(
        Truth::Unknown,
        format!("a redirect with a bad location: {cause}"),
    )
}

impl Probe for HttpProbe {
    fn describe(&self) -> Description {
        Description::new("http", self.url.to_string(), Source::Server)
    }

    fn probe_at_once(&mut self) -> Option<Finding> {
        self.address.connect_at_once()
    }

    fn probe(&mut self, until: Option<Instant>) -> Finding {
        self.follow(until).unwrap_or_else(|finding| finding)
    }

    fn take_warning(&mut self) -> Option<String> {
        let text = self.warning.take()?;
        Some(self.describe().label(&text))
    }
}
