//! `--tcp`.

use std::ffi::OsString;
use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::group::GroupContext;
use super::kind::{ProbeList, each};
use super::query::{Query, QueryLanguage};
use super::{Description, Probe};
use crate::model::{Finding, Source, Truth, words};
use crate::net::connection::DeadlineSocket;
use crate::net::dial::{Dialler, accepted, socket_finding};
use crate::net::endpoint::Endpoint;
use crate::text::{Lines, Pattern, Search, clue_suffix};
use crate::values::{duration, first_given};

const REPLY_SEARCHED: usize = 64 * 1024;

#[derive(clap::Args, Debug, Default, PartialEq)]
#[group(skip)]
pub(super) struct Options {
    /// Pass when some address of HOST accepts. A bare PORT is on localhost
    #[arg(long, value_name = "HOST:PORT")]
    tcp: Vec<String>,
    /// With --tcp: the peer must send data, or keep the connection open for DUR
    #[arg(long, value_name = "DUR", allow_hyphen_values = true, value_parser = duration::parse)]
    tcp_hold: Option<Duration>,
    /// With --tcp: a line of what the peer sends must match: its banner, or its answer to --query
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    tcp_reply: Option<OsString>,
}

impl Options {
    pub(super) fn probes(&self, group: &GroupContext) -> Result<Vec<ProbeList>> {
        each(&self.tcp, |text| {
            let endpoint =
                parse(text).with_context(|| format!("invalid --tcp: '{}'", words::url(text)))?;
            self.probe(endpoint, group)
        })
    }

    /// An option that was given, and needs a TCP check.
    pub(super) fn first_modifier(&self) -> Option<&'static str> {
        first_given([
            (self.tcp_hold.is_some(), "--tcp-hold"),
            (self.tcp_reply.is_some(), "--tcp-reply"),
        ])
    }

    pub(super) fn probe(&self, endpoint: Endpoint, group: &GroupContext) -> Result<Tcp> {
        if let (Some(hold), Some(limit)) = (self.tcp_hold, group.settings.attempt_timeout) {
            ensure!(
                hold < limit,
                "--tcp-hold must be shorter than --attempt-timeout"
            );
        }
        let demand = match (&self.tcp_reply, self.tcp_hold) {
            // A peer that has replied has met --tcp-hold too.
            (Some(text), _) => Demand::Reply(
                group.settings.patterns.read("--tcp-reply", text)?,
                group.query(QueryLanguage::Line)?,
            ),
            (None, Some(hold)) if !hold.is_zero() => Demand::Hold(hold),
            (None, _) => Demand::Accept,
        };
        Ok(Tcp {
            dialler: Dialler::new(endpoint),
            demand,
        })
    }
}

pub(super) fn parse(text: &str) -> Result<Endpoint> {
    let text = text.trim();
    let address = match text.strip_prefix("tcp://") {
        Some(rest) => rest.trim_end_matches('/'),
        None => text,
    };
    ensure!(
        !address.is_empty(),
        "the address is empty (is a variable unset?)"
    );
    ensure!(
        !address.contains(['/', ',', ' ', '@']),
        "write one HOST:PORT, or use --for with a URL or a list"
    );
    if address.bytes().all(|byte| byte.is_ascii_digit()) {
        Endpoint::parse(&format!("localhost:{address}"), None)
    } else {
        Endpoint::parse(address, None)
    }
}

pub(super) struct Tcp {
    dialler: Dialler,
    demand: Demand,
}

/// What the peer must do.
enum Demand {
    Accept,
    Hold(Duration),
    /// After the query has been sent, if there is one.
    Reply(Pattern, Option<Query>),
}

impl Probe for Tcp {
    fn describe(&self) -> Description {
        let least_time = match self.demand {
            Demand::Hold(hold) => hold,
            Demand::Accept | Demand::Reply(..) => Duration::ZERO,
        };
        Description {
            least_time,
            ..Description::new("tcp", self.dialler.endpoint.to_string(), Source::Server)
        }
    }

    fn probe_at_once(&mut self) -> Option<Finding> {
        let refusal = self.dialler.connect_at_once();
        if matches!(self.demand, Demand::Accept) && self.dialler.take_answered().is_some() {
            return Some(accepted());
        }
        refusal
    }

    fn probe(&mut self, until: Option<Instant>) -> Finding {
        match (self.dialler.connect(until), &self.demand) {
            (Err(finding), _) => finding,
            (Ok(_), Demand::Accept) => accepted(),
            (Ok(stream), Demand::Hold(hold)) => stays_open(stream, *hold),
            (Ok(stream), Demand::Reply(pattern, query)) => {
                replies(stream, pattern, query.as_ref(), until)
            }
        }
    }
}

/// A container's port proxy accepts for a server that is not there yet, and then closes.
fn stays_open(stream: TcpStream, hold: Duration) -> Finding {
    let mut peer = DeadlineSocket::new(stream, Some(Instant::now() + hold));
    match peer.read_exact(&mut [0]) {
        Err(error) if error.kind() != ErrorKind::TimedOut => socket_finding(&error),
        _ => accepted(),
    }
}

/// A peer may pause between the lines of its banner, so only a match ends the try before `until`.
fn replies(
    stream: TcpStream,
    pattern: &Pattern,
    query: Option<&Query>,
    until: Option<Instant>,
) -> Finding {
    let mut peer = DeadlineSocket::new(stream, until);
    if let Some(query) = query {
        // A peer may answer and close without reading, so a write that fails is left for the read to report.
        let _ = peer.write_all(&query.as_line());
    }
    let mut reply = Vec::new();
    let mut lines = Lines::default();
    let mut buffer = [0; 4096];
    let mut search = Search::new(pattern.clone());
    while !search.is_found() && reply.len() < REPLY_SEARCHED {
        match peer.read(&mut buffer) {
            Ok(0) if reply.is_empty() => return socket_finding(&ErrorKind::UnexpectedEof.into()),
            Ok(length) => {
                reply.extend(&buffer[..length]);
                let has_ended = length == 0;
                search.feed(&mut lines, &buffer[..length], has_ended);
                if has_ended {
                    break;
                }
            }
            Err(error) if reply.is_empty() => return socket_finding(&error),
            // The rest of the line might have matched.
            Err(error) if !reply.ends_with(b"\n") => {
                return Finding::new(
                    socket_finding(&error).truth,
                    mismatch(&reply, &search, query),
                );
            }
            Err(_) => break,
        }
    }
    if search.is_found() {
        Finding::new(Truth::Holds, "its reply matches")
    } else {
        Finding::new(Truth::Fails, mismatch(&reply, &search, query))
    }
}

fn mismatch(reply: &[u8], search: &Search, query: Option<&Query>) -> String {
    let first_line = reply
        .split(|&byte| byte == b'\n')
        .next()
        .unwrap_or_default();
    let first_line = String::from_utf8_lossy(first_line);
    let shown = query.map_or(first_line.to_string(), |query| query.hide_in(&first_line));
    format!(
        "no match for --tcp-reply in: {}{}",
        words::excerpt(shown.as_bytes()),
        clue_suffix(search.clue())
    )
}
