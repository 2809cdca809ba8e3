//! Redis and Valkey: `AUTH` and `SELECT` where the URL asks, and then `PING`.
//!
//! We leave by closing the connection, since Redis has deprecated `QUIT`.

mod resp;
mod url;

use self::resp::{RedisClient, RedisError, field};
pub(super) use self::url::new;
use super::server::{Conversation, Peer, Readiness};
use crate::check::query::Query;
use crate::model::Finding;
use crate::net::tls::Tls;

struct Redis {
    tls: Option<Tls>,
    user: Option<String>,
    password: Option<Vec<u8>>,
    database: u32,
    query: Option<Query>,
}

impl Conversation for Redis {
    fn check_ready(&self, peer: &mut Peer) -> Result<Readiness, Finding> {
        let mut server = RedisClient::new(peer.open(self.tls.as_ref())?);
        self.log_in(&mut server)?;
        self.select_and_ping(&mut server)?;
        if let Some(query) = &self.query {
            return server
                .run_query(query)
                .map_err(|error| without_query(error, query));
        }
        server
            .connection()
            .shorten_deadline(peer.deadline_for_a_warning());
        Ok(warning(&mut server).map_or(Readiness::Ready, Readiness::ReadyWithWarning))
    }
}

impl Redis {
    fn log_in(&self, server: &mut RedisClient) -> Result<(), RedisError> {
        match (&self.user, &self.password) {
            (Some(user), password) => {
                let password = password.as_deref().unwrap_or_default();
                server.expect(&[b"AUTH", user.as_bytes(), password], "OK")
            }
            (None, Some(password)) => server.expect(&[b"AUTH", password], "OK"),
            (None, None) => Ok(()),
        }
    }

    fn select_and_ping(&self, server: &mut RedisClient) -> Result<(), RedisError> {
        // A cluster refuses SELECT, and every connection begins in database 0.
        if self.database != 0 {
            server.expect(&[b"SELECT", self.database.to_string().as_bytes()], "OK")?;
        }
        let is_forbidden = |error: &RedisError| error.has_code("NOPERM");
        match server.expect(&[b"PING"], "PONG") {
            // The login has worked, but the refusal hides whether the server is still loading. A
            // user who may read can learn that from DBSIZE.
            Err(error) if is_forbidden(&error) => match server.call(&[b"DBSIZE"]) {
                Err(error) if !is_forbidden(&error) => Err(error),
                _ => Ok(()),
            },
            outcome => outcome,
        }
    }
}

fn without_query(error: RedisError, query: &Query) -> Finding {
    match error {
        RedisError::Server(words) => RedisError::Server(query.hide_in(&words)).into(),
        RedisError::Other(finding) => finding,
    }
}

/// Some servers answer PING though they serve no data. They pass, since people wait for the nodes
/// before they join them into a cluster.
fn warning(server: &mut RedisClient) -> Option<&'static str> {
    // Unlike INFO, this is allowed to every user.
    let hello = server.call(&[b"HELLO", b"2"]).ok()?;
    match field(&hello, "mode")? {
        "sentinel" => Some("it is a Sentinel, and its master was not asked"),
        "cluster" if !cluster_is_ok(server).ok()? => Some("it answers, but its cluster is down"),
        _ => None,
    }
}

fn cluster_is_ok(server: &mut RedisClient) -> Result<bool, RedisError> {
    let info = server.call(&[b"CLUSTER", b"INFO"])?.concat();
    Ok(info.lines().any(|line| line == "cluster_state:ok"))
}
