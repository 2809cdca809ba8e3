//! Ways in to the parsers, for the property tests and for the fuzzer. None touches the network.
//!
//! Each takes any bytes, and must return without a panic.

use std::borrow::Cow;
use std::io::{self, Cursor, Read, Write};
use std::time::Instant;

use simple_dns::TYPE;

use super::group::GroupContext;
use super::http::json::JsonCondition;
use super::http::judge::ReplyCriteria;
use super::protocol::postgres::{PassfileKey, find_password};
use super::protocol::{self, Peer, ServerState, dns};
use super::target::{self, Target};
use super::{CheckOptions, Settings};
use crate::model::{Truth, words};
use crate::net::connection::{Connection, ReadWrite, Transport};
use crate::net::endpoint::Endpoint;
use crate::net::http::{Replier, Reply};
use crate::net::proxy::{Proxy, socks};
use crate::net::tls::certificate;
use crate::net::url::Url;
use crate::text::Pattern;

/// The first line of `input` names a parser, which is given the rest. Tells whether that was
/// accepted or, for a server's reply, counts as ready.
pub fn any(input: &[u8]) -> bool {
    let (name, bytes) = first_line(input);
    let (line, rest) = first_line(bytes);
    match &*name {
        "postgres" => conversation("postgres://app:secret@db/app?sslmode=disable", bytes),
        "postgres-no-user" => conversation("postgres://db?sslmode=disable", bytes),
        "mysql" => conversation("mysql://app:secret@db/app?ssl-mode=DISABLED", bytes),
        "redis" => conversation("redis://app:secret@db/1", bytes),
        "postgres-query" => with_query("postgres://app:secret@db/app?sslmode=disable", bytes),
        "mysql-query" => with_query("mysql://app:secret@db/app?ssl-mode=DISABLED", bytes),
        "redis-query" => with_query("redis://db", bytes),
        "redis-cluster" => with_query("redis+cluster://db", bytes),
        "redis-sentinel" => conversation("redis+sentinel://db/main", bytes),
        "smtp" | "ssh" | "nats" | "memcached" => conversation(&format!("{name}://db"), bytes),
        "mongodb" => conversation("mongodb://db", bytes),
        "amqp" => conversation("amqp://app:secret@db/app", bytes),
        "grpc" => conversation("grpc://db:1/app", bytes),
        "pgpass" => pgpass(bytes, "app").is_some(),
        "dns" => dns_reply(bytes),
        "http" => http_reply(bytes),
        "json" => json(&line, rest),
        "redirect" => redirect(&line, &String::from_utf8_lossy(rest)).is_some(),
        "proxy" => Proxy::parse(&line).is_ok(),
        "socks" => socks_reply(bytes),
        "certificate" => certificate(bytes),
        "target" => target(&String::from_utf8_lossy(bytes)).is_ok(),
        _ => false,
    }
}

fn first_line(bytes: &[u8]) -> (Cow<'_, str>, &[u8]) {
    let mut parts = bytes.splitn(2, |&byte| byte == b'\n');
    let line = String::from_utf8_lossy(parts.next().unwrap_or_default());
    (line, parts.next().unwrap_or_default())
}

/// All that would be shown of a `--for` value: its checks' targets, or else the cause of the error.
pub fn target(value: &str) -> Result<Vec<String>, String> {
    let shown = in_a_group(&CheckOptions::default(), |group| {
        let targets = target::parse(value)?.into_iter();
        targets
            .map(|target| Ok(target::probe(target, group)?.describe().target))
            .collect::<anyhow::Result<_>>()
    });
    shown.map_err(|error| words::error(&error))
}

/// Whether the server of `url` counts as ready, if `sent` is all that it sends.
fn conversation(url: &str, sent: &[u8]) -> bool {
    is_ready(&CheckOptions::default(), url, sent)
}

/// As [`conversation`], under `--query`.
fn with_query(url: &str, sent: &[u8]) -> bool {
    let mut options = CheckOptions::default();
    options.shared.query.push("get 'x'".into());
    is_ready(&options, url, sent)
}

fn is_ready(options: &CheckOptions, url: &str, sent: &[u8]) -> bool {
    let Ok([Target::Protocol { scheme, rest }]) =
        <[_; 1]>::try_from(target::parse(url).unwrap_or_default())
    else {
        return false;
    };
    let Ok(server) = in_a_group(options, |group| protocol::server(&scheme, &rest, group)) else {
        return false;
    };
    let mut peer = Peer {
        connect: &mut || Ok(replay(sent)),
        connect_to: &|_, _| Ok(replay(sent)),
        endpoint: None,
        index: 0,
        until: None,
    };
    matches!(
        server.conversation.check_ready(&mut peer),
        Ok(ServerState::Ready | ServerState::ReadyWithWarning(_))
    )
}

/// The password that a `.pgpass` has for `user` at db:5432/app.
pub fn pgpass(file: &[u8], user: &str) -> Option<Vec<u8>> {
    find_password(
        file,
        PassfileKey {
            host: "db",
            port: 5432,
            database: "app",
            user,
        },
    )
}

/// Whether `reply`, which lacks the query's ID, holds an address.
fn dns_reply(reply: &[u8]) -> bool {
    let judged = dns::DnsQuery::new("db", TYPE::A)
        .and_then(|query| query.judge(&[&query.bytes[..2], reply].concat()));
    judged.is_ok_and(|found| found == dns::DnsAnswer::Record)
}

/// Whether `reply` passes `--http-body UP --http-json status=UP`.
fn http_reply(reply: &[u8]) -> bool {
    let criteria = ReplyCriteria {
        evidence: true,
        statuses: None,
        line: Pattern::new("UP").ok(),
        json: JsonCondition::parse("status=UP").into_iter().collect(),
    };
    let judged = Reply::read(reply, &http::Method::GET)
        .and_then(|mut reply| criteria.judge(&mut reply, Replier::Proxy));
    judged.is_ok_and(|finding| finding.truth == Truth::Holds)
}

/// Whether `body` meets `--http-json condition`.
pub fn json(condition: &str, body: &[u8]) -> bool {
    JsonCondition::parse(condition)
        .is_ok_and(|condition| super::http::json::fault(body, &[condition]).is_none())
}

/// The request line's target after a redirect from `url` to `location`.
pub fn redirect(url: &str, location: &str) -> Option<String> {
    Some(Url::parse(url).ok()?.join(location).ok()?.target())
}

fn socks_reply(bytes: &[u8]) -> bool {
    let server = Endpoint {
        host: "db".into(),
        port: 1,
    };
    socks::version_4(&mut replay(bytes), &server, None).is_ok()
        || socks::version_5(&mut replay(bytes), &server, Some(b"app:secret")).is_ok()
}

/// Whether `der` is marked as a CA, and has a signature algorithm that can be read.
fn certificate(der: &[u8]) -> bool {
    let is_marked = certificate::without_ca_mark(der) != der;
    certificate::is_out_of_date(der, std::time::SystemTime::UNIX_EPOCH);
    certificate::signature_algorithm(der).is_some() && is_marked
}

fn in_a_group<T>(options: &CheckOptions, work: impl FnOnce(&GroupContext) -> T) -> T {
    work(&GroupContext::new(
        options,
        &Settings::default(),
        Default::default(),
    ))
}

/// A connection that gives `sent`, and takes anything.
fn replay(sent: &[u8]) -> Connection {
    Connection::new(RecordedServer(Cursor::new(sent.to_vec())), Transport::Tcp)
}

struct RecordedServer(Cursor<Vec<u8>>);

impl ReadWrite for RecordedServer {
    fn shorten_deadline(&mut self, _: Instant) {}
}

impl Read for RecordedServer {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // A byte at a time, so that no reader with a buffer takes the reply to a later question.
        (&mut self.0).take(1).read(buffer)
    }
}

impl Write for RecordedServer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
