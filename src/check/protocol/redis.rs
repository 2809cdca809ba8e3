//! Redis and Valkey, in RESP2: `AUTH` and `SELECT` where the URL asks, and then `PING`.

use anyhow::{Context, Result, ensure};

use super::server::{Conversation, Peer, Readiness, Server};
use super::tls::{TlsParameters, take_file};
use super::variable;
use super::wire::{not_ready, text, wrong_protocol};
use crate::check::group::GroupContext;
use crate::model::Finding;
use crate::net::connection::Connection;
use crate::net::server_url::ServerUrl;
use crate::net::tls::{Tls, Verify};

const LONGEST_LINE: usize = 4096;

struct Redis {
    tls: Option<Tls>,
    user: Option<String>,
    password: Option<Vec<u8>>,
    database: u32,
}

pub(super) fn new(mut url: ServerUrl, group: &GroupContext) -> Result<Server> {
    // To redis-cli, a lone word before the `@` is the password.
    if url.password.is_none() {
        url.password = url.user.take().map(String::into_bytes);
    }
    url.take_login_parameters();
    let addresses = url.addresses(Some(6379))?;
    let password = url.password.take().filter(|password| !password.is_empty());
    let password = password.or_else(|| variable("REDISCLI_AUTH"));
    let name = url
        .parameters
        .take(&["db"])
        .unwrap_or(url.path.trim_end_matches('/').into());
    let database = if name.is_empty() {
        Some(0)
    } else {
        name.parse().ok()
    };
    let redis = Redis {
        database: database.context("the database must be a number")?,
        tls: tls(&mut url, group)?,
        user: url.user,
        password: password.clone(),
    };
    url.parameters.refuse_unknown_security()?;
    Ok(Server {
        kind: "redis",
        addresses,
        name,
        password,
        conversation: Box::new(redis),
    })
}

/// The parameters are those of redis-py, which Celery's URLs have.
fn tls(url: &mut ServerUrl, group: &GroupContext) -> Result<Option<Tls>> {
    let parameters = &mut url.parameters;
    let by_scheme = matches!(&*url.scheme, "rediss" | "valkeys");
    let by_parameter = parameters.switch(&["tls", "ssl"])?;
    ensure!(
        !by_scheme || by_parameter != Some(false),
        "the scheme asks for TLS, and a parameter for none"
    );
    let levels = [
        ("none", Verify::Nothing),
        ("required", Verify::Host),
        ("CERT_NONE", Verify::Nothing),
        ("CERT_REQUIRED", Verify::Host),
    ];
    let tls_parameters = TlsParameters {
        verify: parameters
            .choose(&["ssl_cert_reqs"], &levels)?
            .unwrap_or(Verify::Host),
        roots: take_file(parameters, &["ssl_ca_certs"]),
        certificate: take_file(parameters, &["ssl_certfile"]),
        key: take_file(parameters, &["ssl_keyfile"]),
        alpn: None,
    };
    tls_parameters.into_tls_if(by_scheme || by_parameter == Some(true), group)
}

impl Conversation for Redis {
    fn check_ready(&self, peer: &mut Peer) -> Result<Readiness, Finding> {
        let mut server = peer.open(self.tls.as_ref())?;
        match (&self.user, &self.password) {
            (Some(user), password) => {
                let password = password.as_deref().unwrap_or_default();
                ask(&mut server, &[b"AUTH", user.as_bytes(), password], "OK")?;
            }
            (None, Some(password)) => ask(&mut server, &[b"AUTH", password], "OK")?,
            (None, None) => {}
        }
        // A cluster refuses SELECT, and every connection begins in database 0.
        if self.database != 0 {
            ask(
                &mut server,
                &[b"SELECT", self.database.to_string().as_bytes()],
                "OK",
            )?;
        }
        ask(&mut server, &[b"PING"], "PONG")?;
        // Redis has deprecated QUIT, and asks clients just to close.
        Ok(Readiness::Ready)
    }
}

fn ask(server: &mut Connection, words: &[&[u8]], expected: &str) -> Result<(), Finding> {
    let mut command = format!("*{}\r\n", words.len()).into_bytes();
    for word in words {
        command.extend([format!("${}\r\n", word.len()).as_bytes(), word, b"\r\n"].concat());
    }
    server.send(&command)?;
    match server.receive_array()? {
        [b'+'] if line(server)? == expected => Ok(()),
        [b'-'] => Err(refusal(&line(server)?)),
        _ => Err(wrong_protocol("Redis")),
    }
}

fn refusal(error: &str) -> Finding {
    if error.starts_with("NOAUTH") {
        return not_ready("NOAUTH: it wants a password; give one in the URL or in REDISCLI_AUTH");
    }
    // A server that does not know AUTH quotes a part of the password.
    not_ready(error.split(", with args").next().unwrap_or(error))
}

fn line(server: &mut Connection) -> Result<String, Finding> {
    let mut line = Vec::new();
    while line.len() < LONGEST_LINE {
        match server.receive_array()? {
            [b'\n'] => return Ok(text(line.trim_ascii_end())),
            [byte] => line.push(byte),
        }
    }
    Err(wrong_protocol("Redis"))
}
