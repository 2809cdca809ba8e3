//! Answers PostgreSQL's challenge: SCRAM, md5, or the password as it is.

use aws_lc_rs::digest;
use fallible_iterator::FallibleIterator;
use postgres_protocol::authentication::md5_hash;
use postgres_protocol::authentication::sasl::{
    ChannelBinding, SCRAM_SHA_256, SCRAM_SHA_256_PLUS, ScramSha256,
};
use postgres_protocol::message::backend::{AuthenticationSaslBody, Message};
use postgres_protocol::message::frontend;

use super::messages::{Backend, PostgresError, malformed};
use crate::check::protocol::wire::not_ready;
use crate::model::Finding;
use crate::net::tls::certificate::signature_algorithm;

pub(super) fn is_a_challenge(message: &Message) -> bool {
    matches!(
        message,
        Message::AuthenticationSasl(_)
            | Message::AuthenticationMd5Password(_)
            | Message::AuthenticationCleartextPassword
            | Message::AuthenticationGss
            | Message::AuthenticationSspi
    )
}

/// `password` is called only if the server asks for one.
pub(super) fn log_in(
    server: &mut Backend,
    user: &str,
    password: impl FnOnce() -> Result<Vec<u8>, Finding>,
    needs_binding: bool,
) -> Result<(), PostgresError> {
    match server.receive()? {
        Message::AuthenticationSasl(offer) => scram(server, &offer, &password()?, needs_binding)?,
        _ if needs_binding => return Err(no_binding()),
        Message::AuthenticationOk => return Ok(()),
        Message::AuthenticationMd5Password(challenge) => {
            let hash = md5_hash(user.as_bytes(), &password()?, challenge.salt());
            server.send(|out| frontend::password_message(hash.as_bytes(), out))?;
        }
        Message::AuthenticationCleartextPassword => {
            let password = password()?;
            server.send(|out| frontend::password_message(&password, out))?;
        }
        message if is_a_challenge(&message) => {
            return Err(not_ready("it wants a Kerberos login, which is not supported").into());
        }
        _ => return Err(malformed()),
    }
    match server.receive()? {
        Message::AuthenticationOk => Ok(()),
        _ => Err(malformed()),
    }
}

fn scram(
    server: &mut Backend,
    offer: &AuthenticationSaslBody,
    password: &[u8],
    needs_binding: bool,
) -> Result<(), PostgresError> {
    let is_offered = |wanted| {
        offer
            .mechanisms()
            .any(|name| Ok(name == wanted))
            .unwrap_or(false)
    };
    let (mechanism, binding) = match server.certificate() {
        Some(certificate) if needs_binding && is_offered(SCRAM_SHA_256_PLUS) => (
            SCRAM_SHA_256_PLUS,
            ChannelBinding::tls_server_end_point(tls_server_end_point(certificate)),
        ),
        _ if needs_binding => return Err(no_binding()),
        _ if is_offered(SCRAM_SHA_256) => (SCRAM_SHA_256, ChannelBinding::unsupported()),
        _ => return Err(not_ready("it wants a kind of login that is not supported").into()),
    };
    let failed = |error| not_ready(format!("SCRAM: {error}"));
    let mut scram = ScramSha256::new(password, binding);
    server.send(|out| frontend::sasl_initial_response(mechanism, scram.message(), out))?;
    let Message::AuthenticationSaslContinue(challenge) = server.receive()? else {
        return Err(malformed());
    };
    scram.update(challenge.data()).map_err(failed)?;
    server.send(|out| frontend::sasl_response(scram.message(), out))?;
    let Message::AuthenticationSaslFinal(proof) = server.receive()? else {
        return Err(malformed());
    };
    Ok(scram.finish(proof.data()).map_err(failed)?)
}

fn no_binding() -> PostgresError {
    not_ready("channel_binding=require, but the server does not offer it").into()
}

/// RFC 5929's `tls-server-end-point`: the certificate, hashed as it was for its signature.
fn tls_server_end_point(certificate: &[u8]) -> Vec<u8> {
    // The identifiers of RSA's and ECDSA's signatures, all of which begin with 1.2.840.
    let algorithm = match signature_algorithm(certificate) {
        Some(
            [0x2A, 0x86, 0x48, 0x86, 0xF7, 0x0D, 1, 1, 12]
            | [0x2A, 0x86, 0x48, 0xCE, 0x3D, 4, 3, 3],
        ) => &digest::SHA384,
        Some(
            [0x2A, 0x86, 0x48, 0x86, 0xF7, 0x0D, 1, 1, 13]
            | [0x2A, 0x86, 0x48, 0xCE, 0x3D, 4, 3, 4],
        ) => &digest::SHA512,
        _ => &digest::SHA256,
    };
    digest::digest(algorithm, certificate).as_ref().into()
}
