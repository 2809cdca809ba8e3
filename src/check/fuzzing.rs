//! Ways in to the parsers, for the property tests and for `fuzz/`. None touches the network.
//!
//! Each takes any bytes, and must return without a panic.

use std::io::{self, Cursor, Read, Write};

use clap::{Args, Command};
use simple_dns::TYPE;

use super::group::Group;
use super::http::json::Condition;
use super::http::judge::Demands;
use super::protocol::{self, Answer, Peer, dns};
use super::target::{self, Target};
use super::{Options, Settings};
use crate::model::{Truth, words};
use crate::net::connection::{Connection, Privacy};
use crate::net::dial::Endpoint;
use crate::net::http::{Reply, Sender};
use crate::net::proxy::{Proxy, socks};
use crate::net::url::Url;
use crate::text::Pattern;

/// A server of each protocol, with a login where it has one.
pub const SERVERS: [&str; 7] = [
    "postgres://app:secret@db/app?sslmode=disable",
    "postgres://db?sslmode=disable",
    "mysql://app:secret@db/app?ssl-mode=DISABLED",
    "redis://app:secret@db/1",
    "mongodb://db",
    "amqp://app:secret@db/app",
    "grpc://db:1/app",
];

/// All that would be shown of a `--for` value: its checks' targets, or else the cause of the error.
pub fn target(value: &str) -> Result<Vec<String>, String> {
    let shown = in_a_group(|group| {
        let targets = target::parse(value)?.into_iter();
        targets
            .map(|target| Ok(target::probe(target, group)?.target()))
            .collect::<anyhow::Result<_>>()
    });
    shown.map_err(|error| words::error(&error))
}

/// Whether the server of `url` counts as ready, if `sent` is all that it sends.
pub fn conversation(url: &str, sent: &[u8]) -> bool {
    let Ok([Target::Protocol { scheme, rest }]) =
        <[_; 1]>::try_from(target::parse(url).unwrap_or_default())
    else {
        return false;
    };
    let Ok(server) = in_a_group(|group| protocol::server(&scheme, rest, group)) else {
        return false;
    };
    let mut peer = Peer {
        connect: &mut || Ok(replay(sent)),
        host: "db",
        until: None,
    };
    matches!(server.conversation.hold(&mut peer), Ok(Answer::Ready))
}

/// Whether `reply`, which lacks the query's ID, holds an address.
pub fn dns_reply(reply: &[u8]) -> bool {
    let judged = dns::Query::new("db", TYPE::A)
        .and_then(|query| query.judge(&[&query.bytes[..2], reply].concat()));
    judged.unwrap_or(false)
}

/// Whether `reply` passes `--http-body UP --http-json status=UP`.
pub fn http_reply(reply: &[u8]) -> bool {
    let demands = Demands {
        statuses: None,
        line: Pattern::new("UP").ok(),
        json: Condition::parse("status=UP").into_iter().collect(),
    };
    let judged = Reply::read(reply, false).and_then(|reply| demands.judge(reply, Sender::Proxy));
    judged.is_ok_and(|finding| finding.truth == Truth::Holds)
}

/// Whether `body` meets `--http-json condition`.
pub fn json(condition: &str, body: &[u8]) -> bool {
    Condition::parse(condition)
        .is_ok_and(|condition| super::http::json::fault(body, &[condition]).is_none())
}

/// The request line's target after a redirect from `url` to `location`.
pub fn redirect(url: &str, location: &str) -> Option<String> {
    Some(Url::parse(url).ok()?.join(location).ok()?.target())
}

/// Reads `bytes` as a proxy's URL, and as the replies of a SOCKS proxy.
pub fn proxy(bytes: &[u8]) {
    let _ = Proxy::parse(&String::from_utf8_lossy(bytes));
    let server = Endpoint {
        host: "db".into(),
        port: 1,
    };
    let _ = socks::version_4(&mut replay(bytes), &server, None);
    let _ = socks::version_5(&mut replay(bytes), &server, Some(b"app:secret"));
}

/// Runs `work` in a group that has no options.
fn in_a_group<T>(work: impl FnOnce(&Group) -> T) -> T {
    thread_local! {
        static NO_OPTIONS: clap::ArgMatches = {
            // A kind of check may refer to this option, which is the group's own.
            let invert = clap::Arg::new("invert").long("invert");
            Options::augment_args(Command::new("fuzzing").arg(invert)).get_matches_from(["fuzzing"])
        };
    }
    NO_OPTIONS.with(|matches| work(&Group::new(matches, &Settings::default())))
}

/// A connection that gives `sent`, and takes anything.
fn replay(sent: &[u8]) -> Connection {
    Connection::new(Replay(Cursor::new(sent.to_vec())), Privacy::None)
}

struct Replay(Cursor<Vec<u8>>);

impl Read for Replay {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl Write for Replay {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
