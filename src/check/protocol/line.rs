//! The protocols in which one line from the server shows that it is ready. Each is a row of a table.

use std::io::{BufRead, BufReader, ErrorKind, Read};

use anyhow::Result;

use super::server::{Conversation, Peer, Server, ServerState};
use super::wire::{LARGEST_MESSAGE, not_ready, text};
use crate::model::Finding;
use crate::net::connection::io_finding;
use crate::net::server_url::ServerUrl;

#[derive(Clone, Copy)]
pub(super) struct LineProtocol {
    pub scheme: &'static str,
    /// As in "the reply is not SMTP".
    name: &'static str,
    port: u16,
    /// Empty if the server speaks first.
    request: &'static str,
    /// How the line begins if the server is ready.
    ready: &'static [&'static str],
    /// How it begins if the server says that it is not.
    refusal: &'static [&'static str],
    /// How the lines begin that may come before it.
    preamble: &'static [&'static str],
    /// Sent before we close, so that the server logs no broken connection.
    goodbye: &'static str,
}

pub(super) const LINE_PROTOCOLS: [LineProtocol; 4] = [
    LineProtocol {
        scheme: "smtp",
        name: "SMTP",
        port: 25,
        request: "",
        ready: &["220 ", "220\r"],
        refusal: &["421", "450", "451", "521", "550", "554"],
        preamble: &["220-"],
        goodbye: "QUIT\r\n",
    },
    LineProtocol {
        scheme: "ssh",
        name: "SSH",
        port: 22,
        request: "",
        ready: &["SSH-2.0-", "SSH-1.99-"],
        refusal: &["Exceeded MaxStartups", "Not allowed at this time"],
        preamble: &[""],
        goodbye: "SSH-2.0-smartdelay\r\n",
    },
    LineProtocol {
        scheme: "nats",
        name: "NATS",
        port: 4222,
        request: "",
        ready: &["INFO {"],
        refusal: &["-ERR '"],
        preamble: &[],
        goodbye: "",
    },
    LineProtocol {
        scheme: "memcached",
        name: "memcached",
        port: 11211,
        request: "version\r\n",
        ready: &["VERSION "],
        refusal: &["ERROR", "CLIENT_ERROR", "SERVER_ERROR"],
        preamble: &[],
        goodbye: "quit\r\n",
    },
];

impl LineProtocol {
    /// A login in the URL is accepted, and not used.
    pub fn server(self, mut url: ServerUrl) -> Result<Server> {
        url.take_login_parameters();
        url.parameters.refuse_unknown_security()?;
        Ok(Server {
            kind: self.scheme,
            addresses: url.addresses(Some(self.port))?,
            name: String::new(),
            password: url.password,
            conversation: Box::new(self),
        })
    }

    fn unexpected(&self, line: &str) -> Finding {
        not_ready(format!("the reply is not {}: {line}", self.name))
    }
}

impl Conversation for LineProtocol {
    fn check_ready(&self, peer: &mut Peer) -> Result<ServerState, Finding> {
        let mut server = peer.open(None)?;
        server.send(self.request.as_bytes())?;
        let mut reply = BufReader::new((&mut server).take(LARGEST_MESSAGE as u64));
        let mut first_line = None;
        loop {
            let mut bytes = Vec::new();
            let read = reply.read_until(b'\n', &mut bytes);
            let line = text(&bytes);
            let first_line = first_line.get_or_insert_with(|| line.clone());
            let begins_with = |starts: &[&str]| starts.iter().any(|start| line.starts_with(start));
            if begins_with(self.refusal) {
                return Err(not_ready(line));
            } else if first_line.is_empty() {
                return Err(io_finding(
                    &read.err().unwrap_or(ErrorKind::UnexpectedEof.into()),
                ));
            } else if !line.ends_with('\n') {
                return Err(self.unexpected(first_line));
            } else if begins_with(self.ready) {
                let _ = server.send(self.goodbye.as_bytes());
                return Ok(ServerState::Ready);
            } else if !begins_with(self.preamble) {
                return Err(self.unexpected(&line));
            }
        }
    }
}
