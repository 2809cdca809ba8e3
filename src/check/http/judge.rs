//! Whether a reply is the one that was waited for.

use std::io::Read;
use std::time::{Duration, SystemTime};

use super::json::{self, JsonCondition};
use crate::model::{Again, Finding, Truth, words};
use crate::net::http::{Headers, Replier, Reply};
use crate::text::{Lines, Pattern, Search, clue_suffix};
use crate::values::Codes;

const BODY_SEARCHED: usize = 16 * 1024 * 1024;
/// How much of a body `-vv` shows, in at most five lines.
const EVIDENCE: usize = 600;
/// Small, since a thousand checks may each be waiting for a body.
const PIECE: usize = 4 * 1024;
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(365 * 86_400);

pub struct ReplyCriteria {
    /// `None` is 2xx.
    pub statuses: Option<Codes>,
    pub line: Option<Pattern>,
    pub json: Vec<JsonCondition>,
    /// Keep the start of a body that fails, for `-vv`.
    pub evidence: bool,
}

impl ReplyCriteria {
    pub(super) fn accepts(&self, status: u16) -> bool {
        match &self.statuses {
            Some(statuses) => statuses.contains(status),
            None => (200..300).contains(&status),
        }
    }

    pub fn judge(
        &self,
        reply: &mut Reply<impl Read>,
        replier: Replier,
    ) -> Result<Finding, Finding> {
        let status = reply.status;
        let mut start = Vec::new();
        let (truth, mut reason) = if replier == Replier::Proxy && self.is_a_proxys_failure(reply) {
            (Truth::Unknown, format!("proxy: status {status}"))
        } else if !self.accepts(status) {
            (Truth::Fails, format!("status {status}"))
        } else {
            match self.fault_in_body(reply, &mut start)? {
                Some((truth, fault)) => (truth, format!("status {status}, but {fault}")),
                None => (Truth::Holds, self.describe_pass(status)),
            }
        };
        let delay = retry_after(&reply.headers).filter(|_| matches!(status, 429 | 503));
        if let Some(delay) = delay {
            reason += &format!(" (Retry-After {})", words::clock(delay));
        }
        let mut finding =
            Finding::new(truth, reason).again(delay.map_or(Again::OnSchedule, Again::After));
        if self.evidence && truth != Truth::Holds {
            finding.evidence = evidence(start, reply);
        }
        Ok(finding)
    }

    /// Under `--fail-if` and `--invert`, this is what tells why the wait has failed.
    fn describe_pass(&self, status: u16) -> String {
        let mut parts = vec![format!("status {status}")];
        parts.extend(
            self.line
                .iter()
                .map(|_| "a line matched --http-body".into()),
        );
        parts.extend(self.json.iter().map(ToString::to_string));
        parts.join(", and ")
    }

    /// A warning if two `--http-json` want different values at one path.
    pub(super) fn contradiction(&self) -> Option<String> {
        let is_contradicted =
            |one: &&JsonCondition| self.json.iter().any(|other| one.contradicts(other));
        let condition = self.json.iter().find(is_contradicted)?;
        Some(format!(
            "every --http-json of a group must hold, and '{condition}' rules another out; for either, give each its own --fail-if, or its own group under --any"
        ))
    }

    /// A 502 to 504 may also come from a gateway behind the proxy. That cannot be told, so it counts as the proxy's.
    fn is_a_proxys_failure<R>(&self, reply: &Reply<R>) -> bool {
        let says_so = reply.headers.get("x-squid-error").is_some()
            || reply
                .headers
                .get("proxy-status")
                .is_some_and(|status| status.contains("error="));
        let of_a_gateway = matches!(reply.status, 502..=504) && !self.accepts(reply.status);
        reply.status == 407 || says_so || of_a_gateway
    }

    /// Reads no further than it must, so that an endless stream can pass `--http-body` too.
    /// The first bytes are put in `start`.
    fn fault_in_body(
        &self,
        reply: &mut Reply<impl Read>,
        start: &mut Vec<u8>,
    ) -> Result<Option<(Truth, String)>, Finding> {
        let mut awaited_line = self.line.clone().map(Search::new);
        let keeps_body = !self.json.is_empty();
        if let Some(coding) =
            compression(&reply.headers).filter(|_| keeps_body || awaited_line.is_some())
        {
            let fault = format!("the body is compressed ({coding}), and cannot be searched");
            return Ok(Some((Truth::Unknown, fault)));
        }
        let mut kept = Vec::new();
        let mut lines = Lines::default();
        let mut buffer = vec![0; PIECE];
        let mut total = 0;
        while awaited_line.is_some() || keeps_body {
            let length = reply.body.read(&mut buffer)?;
            let piece = &buffer[..length.min(BODY_SEARCHED - total)];
            total += length;
            start.extend(piece.iter().take(EVIDENCE - start.len()));
            awaited_line.take_if(|search| search.feed(&mut lines, piece, length == 0));
            if keeps_body {
                kept.extend(piece);
            }
            if length == 0 || total > BODY_SEARCHED {
                break;
            }
        }
        let is_cut = total > BODY_SEARCHED;
        Ok(match awaited_line {
            Some(_) if is_cut => Some((
                Truth::Fails,
                "no line matched --http-body in the first 16 MiB".into(),
            )),
            Some(_) if total == 0 => Some((
                Truth::Fails,
                "no line matched --http-body (the body is empty)".into(),
            )),
            Some(search) => Some((
                Truth::Fails,
                format!("no line matched --http-body{}", clue_suffix(search.clue())),
            )),
            None if !keeps_body => None,
            None if is_cut => Some((
                Truth::Unknown,
                "the body is larger than the 16 MiB that --http-json reads".into(),
            )),
            None => json::fault(&kept, &self.json).map(|fault| (Truth::Fails, fault)),
        })
    }
}

/// The first lines of the body, of which `start` has been read if any has.
fn evidence(mut start: Vec<u8>, reply: &mut Reply<impl Read>) -> Vec<String> {
    if start.is_empty() {
        start.resize(EVIDENCE, 0);
        let length = reply.body.read(&mut start).unwrap_or(0);
        start.truncate(length);
    }
    let lines = start.split(|&byte| byte == b'\n').map(words::excerpt);
    lines.filter(|line| !line.is_empty()).take(5).collect()
}

/// How the body is compressed, although we asked for it not to be.
fn compression(headers: &Headers) -> Option<String> {
    let is_among =
        |coding: &str, names: &[&str]| names.iter().any(|name| coding.eq_ignore_ascii_case(name));
    let in_transit = headers
        .list("transfer-encoding")
        .filter(|coding| !is_among(coding, &["chunked", "identity"]));
    // Servers put all sorts here, such as "UTF-8" or "none", so only known codings count.
    let known = [
        "gzip",
        "x-gzip",
        "deflate",
        "br",
        "zstd",
        "compress",
        "x-compress",
        "dcb",
        "dcz",
    ];
    let of_content = headers
        .list("content-encoding")
        .filter(|coding| is_among(coding, &known));
    let coding = in_transit.chain(of_content).next()?;
    Some(words::excerpt(coding.to_ascii_lowercase().as_bytes()))
}

fn retry_after(headers: &Headers) -> Option<Duration> {
    let text = headers.get("retry-after")?;
    let delay = if !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit()) {
        Duration::from_secs(text.parse().unwrap_or(u64::MAX))
    } else {
        // Against the server's own clock if it gives it, since ours may differ.
        let now = headers
            .get("date")
            .and_then(|date| httpdate::parse_http_date(date).ok());
        let then = httpdate::parse_http_date(text).ok()?;
        then.duration_since(now.unwrap_or_else(SystemTime::now))
            .ok()?
    };
    Some(delay.min(LONGEST_RETRY_AFTER))
}
