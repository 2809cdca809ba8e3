//! DNS: whether a name has a record, by the system's resolver or by a query of our own.

use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs, UdpSocket};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use percent_encoding::percent_decode_str;
use simple_dns::{CLASS, Name, Packet, PacketFlag, Question, RCODE, TYPE};

use super::wire::{not_ready, wrong_protocol};
use crate::check::{Description, Probe};
use crate::model::{CONNECTION_REFUSED, Finding, Source, Truth, words};
use crate::net::connection::Connection;
use crate::net::dial::{deadline_for_next_host, time_left};
use crate::net::endpoint::{Endpoint, NOT_ASCII};
use crate::net::server_url::choose;
use crate::sys::{is_past, sockets, threads};

const PORT: u16 = 53;
const RESEND_AFTER: Duration = Duration::from_secs(1);
/// We offer no EDNS, so a server should send no more than 512 bytes.
const LARGEST_DATAGRAM: usize = 4096;
const TYPES: [(&str, TYPE); 7] = [
    ("A", TYPE::A),
    ("AAAA", TYPE::AAAA),
    ("CNAME", TYPE::CNAME),
    ("MX", TYPE::MX),
    ("NS", TYPE::NS),
    ("SRV", TYPE::SRV),
    ("TXT", TYPE::TXT),
];

pub struct Dns {
    name: String,
    /// `None` means the system's resolver.
    server: Option<Endpoint>,
    /// `None` means an address of either family.
    wanted: Option<TYPE>,
}

impl Dns {
    /// `rest` is what follows `dns:`, as in RFC 4501.
    pub fn new(rest: &str) -> Result<Self> {
        ensure!(!rest.contains('@'), "DNS takes no user or password");
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (server, name) = match rest.strip_prefix("//") {
            Some(rest) => rest
                .split_once('/')
                .context("write dns:NAME, or dns://SERVER/NAME")?,
            None => ("", rest),
        };
        let name = percent_decode_str(name).decode_utf8_lossy();
        verify_name(&name)?;
        let mut wanted = None;
        for pair in query.split(['&', ';']).filter(|pair| !pair.is_empty()) {
            match pair.split_once('=') {
                Some((key, value)) if key.eq_ignore_ascii_case("type") => {
                    wanted = Some(choose("type", value, &TYPES)?)
                }
                Some(_) => {}
                None => bail!("write the record's type as ?type=MX"),
            }
        }
        let server = (!server.is_empty()).then(|| Endpoint::parse(server, Some(PORT)));
        Ok(Self {
            name: name.into(),
            server: server.transpose()?,
            wanted,
        })
    }

    fn has_record(&self, until: Option<Instant>) -> Result<bool, Finding> {
        let servers = match (&self.server, self.wanted) {
            (Some(server), _) => server.resolve(until),
            (None, Some(_)) => threads::within(until, system_servers),
            (None, None) => {
                let name = self.name.clone();
                let found = threads::within(until, move || sockets::has_address(&name));
                return found
                    .and_then(|found| found)
                    .map_err(|error| Finding::unknown(&error));
            }
        };
        let servers = servers.map_err(|error| Finding::unknown(&error))?;
        let mut failures = Vec::new();
        for (index, &server) in servers.iter().enumerate() {
            match self.ask(server, deadline_for_next_host(until, servers.len() - index)) {
                Ok(found) => return Ok(found),
                Err(failure) => failures.push(failure),
            }
        }
        // Any other failure says more than a refusal: "localhost" has two addresses, and the server
        // may listen on only one.
        let most_informative = failures
            .into_iter()
            .min_by_key(|failure| failure.truth == Truth::Fails);
        match most_informative {
            // That the system's server is down says nothing about the name.
            Some(failure) if self.server.is_none() => {
                Err(Finding::because(Truth::Unknown, failure.reason))
            }
            Some(failure) => Err(failure),
            None => Err(not_ready("there is no name server to ask")),
        }
    }

    fn ask(&self, server: SocketAddr, until: Option<Instant>) -> Result<bool, Finding> {
        let ask_for = |wanted| DnsQuery::new(&self.name, wanted)?.ask(server, until);
        let Some(wanted) = self.wanted else {
            // An alias is the name's record as much as an address is.
            let has_any = |wanted| ask_for(wanted).map(|found| found != DnsAnswer::Nothing);
            return match has_any(TYPE::A) {
                Ok(true) => Ok(true),
                Ok(false) => has_any(TYPE::AAAA),
                Err(failure) => has_any(TYPE::AAAA)
                    .ok()
                    .filter(|&found| found)
                    .ok_or(failure),
            };
        };
        match ask_for(wanted)? {
            DnsAnswer::Record => Ok(true),
            DnsAnswer::Nothing | DnsAnswer::Alias { is_followed: true } => Ok(false),
            DnsAnswer::Alias { is_followed: false } => Err(not_ready(
                "it is an alias into a zone that the server does not have; ask for type=CNAME, or ask a resolver",
            )),
        }
    }
}

/// What a server's answer holds.
#[derive(Debug, PartialEq)]
pub enum DnsAnswer {
    Record,
    /// An alias, with no word on whether there is a record at its end.
    Alias {
        /// The server asks others, so it would have given such a record.
        is_followed: bool,
    },
    Nothing,
}

fn verify_name(name: &str) -> Result<()> {
    ensure!(!name.is_empty(), "the name is empty (is a variable unset?)");
    ensure!(name.is_ascii(), NOT_ASCII);
    let allowed = |c: char| c.is_ascii_alphanumeric() || "-._*".contains(c);
    ensure!(
        name.chars().all(allowed),
        "a name has only ASCII letters, digits, '-', '_' and '.'"
    );
    let name = name.strip_suffix('.').unwrap_or(name);
    ensure!(
        name.len() <= 253 && name.split('.').all(|label| (1..=63).contains(&label.len())),
        "a name has at most 253 characters, and 1 to 63 between its dots"
    );
    Ok(())
}

fn system_servers() -> Vec<SocketAddr> {
    let address = |text: String| {
        let (address, _zone) = text.split_once('%').unwrap_or((&text, ""));
        address.parse::<IpAddr>().ok()?;
        // This looks up no name, but turns a zone such as "eth0" into its number.
        (text, PORT).to_socket_addrs().ok()?.next()
    };
    sockets::name_servers()
        .into_iter()
        .filter_map(address)
        .collect()
}

impl Probe for Dns {
    fn describe(&self) -> Description {
        let mut target = words::escape(&self.name);
        if let Some((name, _)) = TYPES.iter().find(|(_, kind)| Some(*kind) == self.wanted) {
            target += &format!(" {name}");
        }
        if let Some(server) = &self.server {
            target += &format!(" at {server}");
        }
        Description::new("dns", target, Source::Server)
    }

    fn probe(&mut self, until: Option<Instant>) -> Finding {
        match self.has_record(until) {
            Ok(true) => Finding::new(Truth::Holds, "has a record"),
            Ok(false) => Finding::new(Truth::Fails, "no such record"),
            Err(finding) => finding,
        }
    }
}

pub struct DnsQuery {
    wanted: TYPE,
    pub bytes: Vec<u8>,
}

impl DnsQuery {
    pub fn new(name: &str, wanted: TYPE) -> Result<Self, Finding> {
        // The standard library seeds its hashers from the system, so the ID cannot be guessed.
        let mut packet = Packet::new_query(RandomState::new().hash_one(name) as u16);
        packet.set_flags(PacketFlag::RECURSION_DESIRED);
        let name = Name::new_unchecked(name.trim_end_matches('.'));
        packet
            .questions
            .push(Question::new(name, wanted.into(), CLASS::IN.into(), false));
        let bytes = packet
            .build_bytes_vec()
            .map_err(|_| not_ready("the name does not fit a query"))?;
        Ok(Self { wanted, bytes })
    }

    fn ask(&self, server: SocketAddr, until: Option<Instant>) -> Result<DnsAnswer, Finding> {
        const TRUNCATED: u8 = 0x02;
        let mut reply = self
            .over_udp(server, until)
            .map_err(|error| match error.kind() {
                // The second is what Windows calls it.
                ErrorKind::ConnectionRefused | ErrorKind::ConnectionReset => {
                    Finding::new(Truth::Fails, CONNECTION_REFUSED)
                }
                _ => Finding::unknown(&error),
            })?;
        if reply.get(2).is_some_and(|flags| flags & TRUNCATED != 0) {
            // The server is up, whatever becomes of this connection.
            let whole = self.over_tcp(server, until);
            reply = whole.map_err(|failure| Finding::because(Truth::Unknown, failure.reason))?;
        }
        self.judge(&reply)
    }

    fn over_udp(&self, server: SocketAddr, until: Option<Instant>) -> io::Result<Vec<u8>> {
        let any: IpAddr = if server.is_ipv4() {
            Ipv4Addr::UNSPECIFIED.into()
        } else {
            Ipv6Addr::UNSPECIFIED.into()
        };
        let socket = UdpSocket::bind((any, 0))?;
        socket.connect(server)?;
        let mut reply = vec![0; LARGEST_DATAGRAM];
        let mut resend_at = Instant::now();
        while !is_past(until) {
            if is_past(Some(resend_at)) {
                socket.send(&self.bytes)?;
                resend_at = Instant::now() + RESEND_AFTER;
            }
            let left = time_left(until).min(time_left(Some(resend_at)));
            socket.set_read_timeout(Some(sockets::socket_limit(left)))?;
            match socket.recv(&mut reply) {
                Ok(length) if reply[..length].starts_with(&self.bytes[..2]) => {
                    reply.truncate(length);
                    return Ok(reply);
                }
                // It has another query's ID.
                Ok(_) => {}
                Err(error)
                    if matches!(
                        error.kind(),
                        ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted
                    ) => {}
                Err(error) => return Err(error),
            }
        }
        Err(ErrorKind::TimedOut.into())
    }

    fn over_tcp(&self, server: SocketAddr, until: Option<Instant>) -> Result<Vec<u8>, Finding> {
        let stream = std::net::TcpStream::connect_timeout(&server, time_left(until));
        let mut connection =
            Connection::tcp(stream.map_err(|error| Finding::unknown(&error))?, until);
        connection.send(&[&(self.bytes.len() as u16).to_be_bytes(), &self.bytes[..]].concat())?;
        let length = u16::from_be_bytes(connection.receive_array()?);
        connection.receive(length.into())
    }

    /// Whether `reply` holds a record of the wanted type, perhaps at the end of a chain of aliases.
    pub fn judge(&self, reply: &[u8]) -> Result<DnsAnswer, Finding> {
        let is_ours = |packet: &Packet| {
            packet.has_flags(PacketFlag::RESPONSE) && reply.starts_with(&self.bytes[..2])
        };
        let packet = Packet::parse(reply)
            .ok()
            .filter(is_ours)
            .ok_or_else(|| wrong_protocol("DNS"))?;
        let has = |records: &[simple_dns::ResourceRecord], kind| {
            records
                .iter()
                .any(|record| record.rdata.type_code() == kind)
        };
        let knows = packet.has_flags(PacketFlag::AUTHORITATIVE_ANSWER)
            || packet.has_flags(PacketFlag::RECURSION_AVAILABLE)
            || has(&packet.name_servers, TYPE::SOA);
        match packet.rcode() {
            RCODE::NoError if has(&packet.answers, self.wanted) => Ok(DnsAnswer::Record),
            // With an SOA the server says that there is nothing at the alias's end.
            RCODE::NoError
                if has(&packet.answers, TYPE::CNAME) && !has(&packet.name_servers, TYPE::SOA) =>
            {
                Ok(DnsAnswer::Alias {
                    is_followed: packet.has_flags(PacketFlag::RECURSION_AVAILABLE),
                })
            }
            RCODE::NoError if knows => Ok(DnsAnswer::Nothing),
            RCODE::NoError => Err(not_ready(
                "the server is not the name's own, and will not ask others",
            )),
            RCODE::NameError => Ok(DnsAnswer::Nothing),
            RCODE::ServerFailure => Err(not_ready("the server failed (SERVFAIL)")),
            RCODE::Refused => Err(not_ready("the server refused the query (REFUSED)")),
            code => Err(not_ready(format!("the server's answer is {code:?}"))),
        }
    }
}
