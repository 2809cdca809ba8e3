//! gRPC: one call of the standard health service, `grpc.health.v1.Health/Check`.

mod http2;

use anyhow::{Result, ensure};
use percent_encoding::percent_decode_str;

use self::http2::Response;
use super::server::{Conversation, Peer, Server, ServerState};
use super::tls::TlsParameters;
use super::wire::{Reader, not_ready, wrong_protocol};
use crate::check::group::GroupContext;
use crate::model::Finding;
use crate::net::server_url::ServerUrl;
use crate::net::tls::Tls;

/// This keeps the request within one frame, and within the window that HTTP/2 begins with.
const LONGEST_NAME: usize = 4096;

struct Grpc {
    tls: Option<Tls>,
    authority: String,
    /// Empty for the server as a whole.
    service: String,
}

pub(super) fn new(url: ServerUrl, group: &GroupContext) -> Result<Server> {
    ensure!(
        url.user.is_none() && url.password.is_none(),
        "gRPC's health check takes no user or password"
    );
    ensure!(url.hosts.len() == 1, "gRPC takes one host");
    ensure!(
        url.path.len() + url.hosts[0].len() <= LONGEST_NAME,
        "the service's name is too long"
    );
    url.parameters.refuse_unknown_security()?;
    let addresses = url.addresses(None)?;
    let tls_parameters = TlsParameters {
        alpn: Some("h2"),
        ..TlsParameters::verified()
    };
    let grpc = Grpc {
        tls: tls_parameters.into_tls_if(url.scheme == "grpcs", group)?,
        authority: addresses[0]
            .endpoint()
            .map_or("localhost".into(), ToString::to_string),
        service: url.path.clone(),
    };
    Ok(Server {
        kind: "grpc",
        addresses,
        name: url.path,
        password: None,
        conversation: Box::new(grpc),
    })
}

impl Conversation for Grpc {
    fn check_ready(&self, peer: &mut Peer) -> Result<ServerState, Finding> {
        let mut server = peer.open(self.tls.as_ref())?;
        let headers = [
            (":method", "POST"),
            (":scheme", if self.tls.is_some() { "https" } else { "http" }),
            (":path", "/grpc.health.v1.Health/Check"),
            (":authority", &self.authority),
            ("content-type", "application/grpc"),
            ("te", "trailers"),
        ];
        judge(&http2::exchange(
            &mut server,
            &headers,
            &request(&self.service),
        )?)
    }
}

/// A message that is not compressed, with the service's name as its field 1.
fn request(service: &str) -> Vec<u8> {
    let mut message = vec![1 << 3 | 2];
    let mut length = service.len();
    while length >= 0x80 {
        message.push(length as u8 | 0x80);
        length >>= 7;
    }
    message.push(length as u8);
    message.extend(service.as_bytes());
    [&[0], &(message.len() as u32).to_be_bytes()[..], &message].concat()
}

fn judge(response: &Response) -> Result<ServerState, Finding> {
    let reason = match response.grpc_status.as_deref() {
        Some("0") => match serving_status(Reader(&response.body)) {
            Some(1) => return Ok(ServerState::Ready),
            Some(2) => return Ok(ServerState::Down("NOT_SERVING")),
            Some(3) => "SERVICE_UNKNOWN".into(),
            Some(_) => "UNKNOWN".into(),
            None => return Err(wrong_protocol("gRPC")),
        },
        Some("5") => "NOT_FOUND: the health service does not know this name".into(),
        Some("12") => "UNIMPLEMENTED: the server has no health service".into(),
        Some(status) => match &response.grpc_message {
            Some(message) => format!(
                "gRPC status {status}: {}",
                percent_decode_str(message).decode_utf8_lossy()
            ),
            None => format!("gRPC status {status}"),
        },
        None => match &response.status {
            Some(status) => format!("the reply is not gRPC, but HTTP status {status}"),
            None => return Err(wrong_protocol("gRPC")),
        },
    };
    Err(not_ready(reason))
}

/// Field 1 of the one message in `body`. Fields that a later version may add are passed over.
fn serving_status(mut body: Reader) -> Option<u64> {
    let [0, length @ ..] = body.array::<5>()? else {
        return None;
    };
    let mut message = Reader(body.bytes(u32::from_be_bytes(length) as usize)?);
    let mut status = 0;
    while !message.0.is_empty() {
        let tag = varint(&mut message)?;
        let skipped = match (tag >> 3, tag & 7) {
            (1, 0) => {
                status = varint(&mut message)?;
                0
            }
            (_, 0) => varint(&mut message).map(|_| 0)?,
            (_, 1) => 8,
            (_, 2) => varint(&mut message)?,
            (_, 5) => 4,
            _ => return None,
        };
        message.bytes(skipped.try_into().ok()?)?;
    }
    Some(status)
}

fn varint(message: &mut Reader) -> Option<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = message.byte()?;
        value |= u64::from(byte & 0x7F) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unknown_fields_are_passed_over() {
        let body = [0, 0, 0, 0, 9, 0x12, 2, 8, 2, 8, 1, 0x18, 0x80, 1];
        assert_eq!(serving_status(Reader(&body)), Some(1));
    }

    #[test]
    fn a_long_name_has_a_length_of_two_bytes() {
        assert_eq!(
            request(&"x".repeat(300))[..8],
            [0, 0, 0, 1, 47, 0x0A, 0xAC, 2]
        );
    }
}
