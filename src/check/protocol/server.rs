//! The probe that the protocols share: it tries each host, and makes the reason safe to show.

use std::time::{Duration, Instant};

use super::wire::not_ready;
use crate::check::probe::Warning;
use crate::check::{Description, Probe};
use crate::model::{Again, Finding, Reason, Source, Truth, secrets, words};
use crate::net::address::Address;
use crate::net::connection::Connection;
use crate::net::dial::{deadline_for_next_host, time_left};
use crate::net::endpoint::Endpoint;
use crate::net::tls::Tls;

/// What is said to one host to learn whether it is ready.
pub trait Conversation: Send {
    /// A reason may quote the server at any length. Every `Err` is taken for [`Truth::Unknown`],
    /// unless connecting failed. A server that is plainly down is `Ok(ServerState::Down)`.
    fn check_ready(&self, peer: &mut Peer) -> Result<ServerState, Finding>;

    /// Whether the server is ready only if it passes a `--query`.
    fn has_query(&self) -> bool {
        false
    }
}

#[derive(Debug, PartialEq)]
pub enum ServerState {
    Ready,
    /// It passes, but the URL may not ask what its writer wants to know.
    ReadyWithWarning(&'static str),
    /// The server says that it is down, in these words. This passes under `--invert`.
    Down(&'static str),
}

type ConnectTo<'a> = dyn Fn(&Endpoint, Option<Instant>) -> Result<Connection, Finding> + 'a;

/// One host, for the length of one try.
pub struct Peer<'a> {
    pub connect: &'a mut dyn FnMut() -> Result<Connection, Finding>,
    /// Connects to another server, which this one has named.
    pub connect_to: &'a ConnectTo<'a>,
    /// `None` for a Unix socket.
    pub endpoint: Option<&'a Endpoint>,
    /// Its place among the URL's hosts.
    pub index: usize,
    pub until: Option<Instant>,
}

impl Peer<'_> {
    /// The name that the server's certificate must have.
    pub fn host(&self) -> &str {
        self.endpoint.map_or("localhost", |endpoint| &endpoint.host)
    }

    /// A connection that begins with TLS, if there is `tls`.
    pub fn open(&mut self, tls: Option<&Tls>) -> Result<Connection, Finding> {
        let connection = (self.connect)()?;
        match tls {
            Some(tls) => tls.secure(connection, self.host(), self.until),
            None => Ok(connection),
        }
    }

    /// The limit on a question that can only add a warning to a pass. It may never be answered, as by
    /// a proxy, and must not use up the try.
    pub fn deadline_for_a_warning(&self) -> Instant {
        Instant::now() + Duration::from_millis(500).min(time_left(self.until) / 2)
    }

    /// Talks to the server that this one has named as its `role`. A failure says whose it is.
    pub fn follow<T>(
        &self,
        role: &str,
        endpoint: &Endpoint,
        talk: impl FnOnce(&mut Peer) -> Result<T, Finding>,
    ) -> Result<T, Finding> {
        let mut other = Peer {
            connect: &mut || (self.connect_to)(endpoint, self.until),
            endpoint: Some(endpoint),
            ..*self
        };
        talk(&mut other).map_err(|failure| match failure.reason {
            Reason::Found(reason) => not_ready(format!("its {role}, {endpoint}: {reason}")),
            _ => failure,
        })
    }
}

/// What a protocol makes of a URL.
pub struct Server {
    pub kind: &'static str,
    /// The hosts, of which one that is ready is enough.
    pub addresses: Vec<Address>,
    /// The database, virtual host or service. It may be empty.
    pub name: String,
    pub password: Option<Vec<u8>>,
    pub conversation: Box<dyn Conversation>,
}

pub struct ServerProbe {
    server: Server,
    warning: Warning,
}

impl ServerProbe {
    pub fn new(server: Server) -> Self {
        Self {
            server,
            warning: Warning::NotYet,
        }
    }

    fn ask(&mut self, index: usize, until: Option<Instant>) -> Finding {
        let address = &mut self.server.addresses[index];
        let endpoint = address.endpoint().cloned();
        let mut refusal = None;
        let mut connect = || {
            address
                .connect(until)
                .inspect_err(|finding| refusal = Some(finding.clone()))
        };
        let answer = self.server.conversation.check_ready(&mut Peer {
            connect: &mut connect,
            connect_to: &|other, until| Ok(Connection::tcp(other.connect(until)?, until)),
            endpoint: endpoint.as_ref(),
            index,
            until,
        });
        if let Ok(ServerState::ReadyWithWarning(text)) = answer {
            self.warning.note(text.into());
        }
        match answer {
            Ok(ServerState::Ready | ServerState::ReadyWithWarning(_)) => {
                let reason = match self.server.conversation.has_query() {
                    true => "it passes the query",
                    false => "is ready",
                };
                Finding::new(Truth::Holds, reason)
            }
            Ok(ServerState::Down(reason)) => Finding::new(Truth::Fails, reason),
            Err(finding) => refusal.unwrap_or_else(|| self.redacted_finding(finding.reason)),
        }
    }

    fn redacted_finding(&self, reason: Reason) -> Finding {
        let Reason::Found(mut text) = reason else {
            return Finding::because(Truth::Unknown, reason);
        };
        if let Some(password) = &self.server.password {
            text = secrets::mask_known(&text, &String::from_utf8_lossy(password));
        }
        let text = secrets::mask_password_setting(&text);
        Finding::new(Truth::Unknown, words::excerpt(text.as_bytes()))
    }
}

impl Probe for ServerProbe {
    fn describe(&self) -> Description {
        let hosts: Vec<String> = self
            .server
            .addresses
            .iter()
            .map(Address::to_string)
            .collect();
        let target = match words::escape(&secrets::mask_password_setting(&self.server.name)) {
            name if name.is_empty() => hosts.join(","),
            name => format!("{}/{name}", hosts.join(",")),
        };
        Description::new(self.server.kind, target, Source::Server)
    }

    fn take_warning(&mut self) -> Option<String> {
        let text = self.warning.take()?;
        Some(self.describe().label(&text))
    }

    fn probe_at_once(&mut self) -> Option<Finding> {
        match &mut self.server.addresses[..] {
            [only] => only.connect_at_once(),
            _ => None,
        }
    }

    fn probe(&mut self, until: Option<Instant>) -> Finding {
        let count = self.server.addresses.len();
        let mut findings = Vec::new();
        for index in 0..count {
            let finding = self.ask(index, deadline_for_next_host(until, count - index));
            if finding.truth == Truth::Holds || count == 1 {
                return finding;
            }
            findings.push(finding);
        }
        combine(&self.server.addresses, &findings)
    }
}

/// One finding for hosts of which none is ready. They count as down only if each of them is.
fn combine(addresses: &[Address], findings: &[Finding]) -> Finding {
    let first = &findings[0];
    let are_down = findings.iter().all(|finding| finding.truth == Truth::Fails);
    let truth = if are_down {
        Truth::Fails
    } else {
        Truth::Unknown
    };
    let reason = if findings
        .iter()
        .all(|finding| finding.reason == first.reason)
    {
        first.reason.clone()
    } else {
        let named =
            |(address, finding): (&Address, &Finding)| format!("{address}: {}", finding.reason);
        let reasons: Vec<String> = addresses.iter().zip(findings).map(named).collect();
        Reason::Found(reasons.join(", "))
    };
    // A host that listens would see every fast poll of the others.
    let may_poll = findings
        .iter()
        .all(|finding| finding.again == Again::FastPoll);
    Finding {
        again: if may_poll {
            Again::FastPoll
        } else {
            Again::OnSchedule
        },
        is_unreached: findings.iter().all(|finding| finding.is_unreached),
        ..Finding::because(truth, reason)
    }
}
