//! Proves a password to MySQL's and MariaDB's plugins.

use aws_lc_rs::digest::{self, Algorithm, SHA1_FOR_LEGACY_USE_ONLY, SHA256};
use aws_lc_rs::rsa::{OAEP_SHA1_MGF1SHA1, OaepPublicEncryptingKey, PublicEncryptingKey};
use rustls::pki_types::SubjectPublicKeyInfoDer;
use rustls::pki_types::pem::PemObject;

use super::Account;
use super::packets::{Challenge, Greeting, Packets, ServerPacket, malformed};
use crate::check::protocol::wire::not_ready;
use crate::model::Finding;
use crate::net::connection::Transport;

const NATIVE: &str = "mysql_native_password";
const CACHING_SHA2: &str = "caching_sha2_password";
const SHA2: &str = "sha256_password";

/// Gives the server's last word on the login.
pub(super) fn log_in(
    server: &mut Packets,
    greeting: &Greeting,
    account: &Account,
) -> Result<ServerPacket, Finding> {
    // If this is not the account's plugin, the server will say which is.
    let first = Challenge {
        plugin: if greeting.challenge.plugin == CACHING_SHA2 {
            CACHING_SHA2
        } else {
            NATIVE
        }
        .into(),
        nonce: greeting.challenge.nonce.clone(),
    };
    let proof = hashed_proof(&first, &account.password);
    server.respond(
        greeting,
        &account.user,
        &proof,
        &account.database,
        &first.plugin,
    )?;
    let mut reply = after_hashed_proof(server, &first, account)?;
    // A MariaDB account may have several plugins, which are tried in turn.
    for _ in 0..8 {
        let ServerPacket::Switch(challenge) = reply else {
            break;
        };
        reply = match &*challenge.plugin {
            NATIVE | CACHING_SHA2 => {
                server.send(&hashed_proof(&challenge, &account.password))?;
                after_hashed_proof(server, &challenge, account)?
            }
            SHA2 => send_password(server, &challenge, account)?,
            other => fail_login(
                server,
                account,
                format!("the account's plugin, {other}, is not supported"),
            )?,
        };
    }
    Ok(reply)
}

/// Shows that we know the password, without giving it away.
fn hashed_proof(challenge: &Challenge, password: &[u8]) -> Vec<u8> {
    let hash = |algorithm: &'static Algorithm, parts: &[&[u8]]| {
        digest::digest(algorithm, &parts.concat()).as_ref().to_vec()
    };
    if password.is_empty() {
        return Vec::new();
    }
    let is_native = challenge.plugin == NATIVE;
    let algorithm = if is_native {
        &SHA1_FOR_LEGACY_USE_ONLY
    } else {
        &SHA256
    };
    let once = hash(algorithm, &[password]);
    let twice = hash(algorithm, &[&once]);
    let salted: [&[u8]; 2] = if is_native {
        [&challenge.nonce, &twice]
    } else {
        [&twice, &challenge.nonce]
    };
    xor(&once, &hash(algorithm, &salted))
}

/// `caching_sha2_password` can check a hash only against its cache, which a restart empties.
fn after_hashed_proof(
    server: &mut Packets,
    challenge: &Challenge,
    account: &Account,
) -> Result<ServerPacket, Finding> {
    const CACHED: u8 = 3;
    const NOT_CACHED: u8 = 4;
    match server.reply()? {
        ServerPacket::More(status) if challenge.plugin == CACHING_SHA2 => match status[..] {
            [CACHED] => server.reply(),
            [NOT_CACHED] => send_password(server, challenge, account),
            _ => Err(malformed()),
        },
        reply => Ok(reply),
    }
}

/// Sends the password itself: as it is where no one can listen, or else under the server's RSA key.
fn send_password(
    server: &mut Packets,
    challenge: &Challenge,
    account: &Account,
) -> Result<ServerPacket, Finding> {
    let password = [&account.password[..], &[0]].concat();
    let is_private = match server.connection.transport {
        Transport::Tls(_) => true,
        Transport::Unix => challenge.plugin == CACHING_SHA2,
        Transport::Tcp => false,
    };
    if is_private || account.password.is_empty() {
        server.send(&password)?;
        return server.reply();
    }
    if !account.may_fetch_key {
        return fail_login(
            server,
            account,
            "the login needs TLS, or allowPublicKeyRetrieval=true".into(),
        );
    }
    let request_for_key = if challenge.plugin == SHA2 { 1 } else { 2 };
    server.send(&[request_for_key])?;
    let key = match server.reply()? {
        ServerPacket::More(key) => key,
        reply => return Ok(reply),
    };
    // With no nonce to mask it, there would be nothing left to encrypt.
    let encrypted =
        encrypt(&xor(&password, &challenge.nonce), &key).filter(|_| !challenge.nonce.is_empty());
    match encrypted {
        Some(encrypted) => server.send(&encrypted)?,
        None => {
            return fail_login(
                server,
                account,
                "the server's RSA key cannot carry the password; use TLS".into(),
            );
        }
    }
    server.reply()
}

/// Lets the server refuse us, which it does not count as a broken handshake. An account with no
/// password has nothing more to offer anyway, so for that the refusal is the true answer.
fn fail_login(
    server: &mut Packets,
    account: &Account,
    reason: String,
) -> Result<ServerPacket, Finding> {
    /// The length of an Ed25519 signature, without which that plugin calls the handshake broken.
    const NO_PROOF: [u8; 64] = [0; 64];
    match server.send(&NO_PROOF).and_then(|()| server.reply()) {
        Ok(reply) if account.password.is_empty() => Ok(reply),
        _ => Err(not_ready(reason)),
    }
}

fn xor(bytes: &[u8], mask: &[u8]) -> Vec<u8> {
    bytes
        .iter()
        .zip(mask.iter().cycle())
        .map(|(byte, mask)| byte ^ mask)
        .collect()
}

fn encrypt(secret: &[u8], pem: &[u8]) -> Option<Vec<u8>> {
    let der = SubjectPublicKeyInfoDer::from_pem_slice(pem).ok()?;
    let key = OaepPublicEncryptingKey::new(PublicEncryptingKey::from_der(&der).ok()?).ok()?;
    let mut encrypted = vec![0; key.ciphertext_size()];
    let encrypted = key
        .encrypt(&OAEP_SHA1_MGF1SHA1, secret, &mut encrypted, None)
        .ok()?;
    Some(encrypted.into())
}
