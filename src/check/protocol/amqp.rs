//! AMQP 0-9-1, as RabbitMQ speaks it: log in, open the virtual host, and close.

use anyhow::{Result, ensure};

use super::server::{Conversation, Peer, Server, ServerState};
use super::tls::{TlsParameters, take_file};
use super::wire::{LARGEST_MESSAGE, Reader, not_ready, text, wrong_protocol};
use crate::check::group::GroupContext;
use crate::model::Finding;
use crate::net::connection::Connection;
use crate::net::server_url::ServerUrl;
use crate::net::tls::{Tls, Verify};

const METHOD_FRAME: u8 = 1;
const HEARTBEAT_FRAME: u8 = 8;
const FRAME_END: u8 = 0xCE;
/// The class of all the methods below.
const CONNECTION: u8 = 10;
const START: u8 = 10;
const START_OK: u8 = 11;
const TUNE: u8 = 30;
const TUNE_OK: u8 = 31;
const OPEN: u8 = 40;
const OPEN_OK: u8 = 41;
const CLOSE: u8 = 50;
const CLOSE_OK: u8 = 51;

struct Amqp {
    tls: Option<Tls>,
    login: Option<Login>,
    virtual_host: String,
}

struct Login {
    mechanism: &'static str,
    response: Vec<u8>,
}

pub(super) fn new(mut url: ServerUrl, group: &GroupContext) -> Result<Server> {
    url.take_login_parameters();
    let secure = url.scheme == "amqps";
    let addresses = url.addresses(Some(if secure { 5671 } else { 5672 }))?;
    // Symfony writes the name of a queue after the default virtual host: `/%2f/messages`.
    let in_path = Some(url.path.clone()).filter(|path| !path.is_empty() && !path.starts_with("//"));
    let named = url.parameters.take(&["vhost"]).or(in_path);
    let virtual_host = named.unwrap_or("/".into());
    let name = virtual_host.trim_start_matches('/').into();
    ensure!(
        virtual_host.len() <= 255,
        "the virtual host's name is longer than 255 bytes"
    );

    let parameters = &mut url.parameters;
    let by_certificate =
        parameters.choose(&["auth_mechanism"], &[("plain", false), ("external", true)])?;
    let login = match (by_certificate, &url.user) {
        (Some(true), _) => Some(Login {
            mechanism: "EXTERNAL",
            response: Vec::new(),
        }),
        (_, Some(user)) => {
            // The default of kombu, and of RabbitMQ's own clients.
            let password = url.password.as_deref().unwrap_or(b"guest");
            Some(Login {
                mechanism: "PLAIN",
                response: [b"\0", user.as_bytes(), b"\0", password].concat(),
            })
        }
        (_, None) => None,
    };
    let levels = [
        ("verify_peer", Verify::Host),
        ("verify_none", Verify::Nothing),
    ];
    let tls_parameters = TlsParameters {
        verify: parameters
            .choose(&["verify"], &levels)?
            .unwrap_or(Verify::Host),
        roots: take_file(parameters, &["cacertfile"]),
        certificate: take_file(parameters, &["certfile"]),
        key: take_file(parameters, &["keyfile"]),
        alpn: None,
    };
    ensure!(
        parameters.take(&["servernameindication"]).is_none(),
        "the parameter server_name_indication is not supported"
    );
    parameters.refuse_unknown_security()?;
    let amqp = Amqp {
        tls: tls_parameters.into_tls_if(secure, group)?,
        login,
        virtual_host,
    };
    Ok(Server {
        kind: "amqp",
        addresses,
        name,
        password: url.password,
        conversation: Box::new(amqp),
    })
}

impl Conversation for Amqp {
    fn check_ready(&self, peer: &mut Peer) -> Result<ServerState, Finding> {
        let mut broker = peer.open(self.tls.as_ref())?;
        broker.send(b"AMQP\0\0\x09\x01")?;
        let start = expect(&mut broker, START)?;
        let offered = mechanisms(Reader(&start)).ok_or_else(|| wrong_protocol("AMQP"))?;
        // The protocol has no way to close before a login, so we just hang up.
        let Some(login) = &self.login else {
            return Ok(ServerState::Ready);
        };
        if !offered
            .split(' ')
            .any(|mechanism| mechanism == login.mechanism)
        {
            return Err(not_ready(format!(
                "it has no {} login, only {offered}",
                login.mechanism
            )));
        }
        let start_ok = [
            properties(),
            short_string(login.mechanism.as_bytes()),
            long_string(&login.response),
            short_string(b"en_US"),
        ];
        send(&mut broker, START_OK, &start_ok.concat())?;

        // Accept its limits on channels and frames, and ask for no heartbeats.
        let tune = expect(&mut broker, TUNE)?;
        let limits = tune.get(..6).ok_or_else(|| wrong_protocol("AMQP"))?;
        send(&mut broker, TUNE_OK, &[limits, &[0, 0]].concat())?;
        send(
            &mut broker,
            OPEN,
            &[short_string(self.virtual_host.as_bytes()), vec![0, 0]].concat(),
        )?;
        expect(&mut broker, OPEN_OK)?;

        // Status 200, with no text and no method to blame. The verdict does not depend on the answer.
        let closing = send(&mut broker, CLOSE, &[0, 200, 0, 0, 0, 0, 0]);
        let _ = closing.and_then(|()| expect(&mut broker, CLOSE_OK));
        Ok(ServerState::Ready)
    }
}

/// Unless we claim this capability, a broker that refuses the login just hangs up.
fn properties() -> Vec<u8> {
    let capabilities = [
        short_string(b"authentication_failure_close"),
        b"t\x01".into(),
    ]
    .concat();
    let fields = [
        short_string(b"product"),
        b"S".into(),
        long_string(b"smartdelay"),
        short_string(b"capabilities"),
        b"F".into(),
        long_string(&capabilities),
    ];
    long_string(&fields.concat())
}

/// The ways to log in, which follow the version and the broker's properties.
fn mechanisms(mut start: Reader) -> Option<String> {
    start.bytes(2)?;
    let mut next_string = || {
        let length = u32::from_be_bytes(start.array()?);
        start.bytes(length as usize)
    };
    next_string()?;
    next_string().map(text)
}

/// At most 255 bytes, after their length.
fn short_string(bytes: &[u8]) -> Vec<u8> {
    [&[bytes.len() as u8], bytes].concat()
}

fn long_string(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes(), bytes].concat()
}

fn send(broker: &mut Connection, method: u8, arguments: &[u8]) -> Result<(), Finding> {
    let payload = long_string(&[&[0, CONNECTION, 0, method], arguments].concat());
    broker.send(&[&[METHOD_FRAME, 0, 0], &payload[..], &[FRAME_END]].concat())
}

/// The arguments of the next method, which must be `wanted`.
fn expect(broker: &mut Connection, wanted: u8) -> Result<Vec<u8>, Finding> {
    loop {
        let (kind, length) = match broker.receive_array::<7>()? {
            [b'A', b'M', b'Q', b'P', ..] => {
                return Err(not_ready("it speaks another version of AMQP than 0-9-1"));
            }
            [kind, 0, 0, length @ ..] => (kind, u32::from_be_bytes(length) as usize),
            _ => return Err(wrong_protocol("AMQP")),
        };
        if length > LARGEST_MESSAGE || !matches!(kind, METHOD_FRAME | HEARTBEAT_FRAME) {
            return Err(wrong_protocol("AMQP"));
        }
        return match &broker.receive(length + 1)?[..] {
            [FRAME_END] if kind == HEARTBEAT_FRAME => continue,
            [0, CONNECTION, 0, method, arguments @ .., FRAME_END] if *method == wanted => {
                Ok(arguments.into())
            }
            [0, CONNECTION, 0, CLOSE, _, _, length, rest @ .., FRAME_END] => {
                let _ = send(broker, CLOSE_OK, &[]);
                Err(not_ready(text(
                    rest.get(..usize::from(*length)).unwrap_or(rest),
                )))
            }
            _ => Err(wrong_protocol("AMQP")),
        };
    }
}
