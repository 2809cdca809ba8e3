//! Redis and Valkey: `AUTH` and `SELECT` where the URL asks, and then `PING`. A cluster is asked
//! for its state as well, and a Sentinel for its master.
//!
//! We leave by closing the connection, since Redis has deprecated `QUIT`.

mod resp;
mod url;

use self::resp::{RedisClient, RedisError, field};
pub(super) use self::url::new;
use super::server::{Conversation, Peer, ServerState};
use super::wire::wrong_protocol;
use crate::check::query::Query;
use crate::model::Finding;
use crate::net::endpoint::Endpoint;
use crate::net::tls::Tls;

struct Redis {
    tls: Option<Tls>,
    user: Option<String>,
    password: Option<Vec<u8>>,
    database: u32,
    deployment: Deployment,
    query: Option<Query>,
}

/// What the URL's hosts are.
enum Deployment {
    Single,
    Cluster,
    /// With the name of their master.
    Sentinels(String),
}

impl Conversation for Redis {
    fn has_query(&self) -> bool {
        self.query.is_some()
    }

    fn check_ready(&self, peer: &mut Peer) -> Result<ServerState, Finding> {
        match &self.deployment {
            Deployment::Single => self.ask_one_server(peer),
            Deployment::Cluster => self.ask_cluster(peer),
            Deployment::Sentinels(master) => self.ask_sentinel(peer, master),
        }
    }
}

impl Redis {
    fn connect(&self, peer: &mut Peer) -> Result<RedisClient, Finding> {
        Ok(RedisClient::new(peer.open(self.tls.as_ref())?))
    }

    fn ask_one_server(&self, peer: &mut Peer) -> Result<ServerState, Finding> {
        let mut server = self.connect(peer)?;
        self.log_in(&mut server)?;
        self.select_and_ping(&mut server)?;
        if self.query.is_some() {
            return Ok(self.run_query(&mut server)?);
        }
        server
            .connection()
            .shorten_deadline(peer.deadline_for_a_warning());
        Ok(warning(&mut server).map_or(ServerState::Ready, ServerState::ReadyWithWarning))
    }

    fn ask_cluster(&self, peer: &mut Peer) -> Result<ServerState, Finding> {
        let mut node = self.connect(peer)?;
        self.log_in(&mut node)?;
        self.select_and_ping(&mut node)?;
        if !cluster_is_ok(&mut node)? {
            return Ok(ServerState::Down("cluster_state:fail"));
        }
        let outcome = self.run_query(&mut node);
        match outcome
            .as_ref()
            .err()
            .and_then(|error| moved_to(error, peer))
        {
            Some(owner) => peer.follow("key's node", &owner, |owner| self.ask_one_server(owner)),
            None => Ok(outcome?),
        }
    }

    /// The master is asked too, since a Sentinel takes half a minute by default to call it down.
    fn ask_sentinel(&self, peer: &mut Peer, master: &str) -> Result<ServerState, Finding> {
        let mut sentinel = self.connect(peer)?;
        let question = [b"SENTINEL", b"MASTER".as_slice(), master.as_bytes()];
        let (answer, is_sentinels_login) = match sentinel.call(&question) {
            // The URL's login may be for the master, for the Sentinels or for both.
            Err(error) if error.has_code("NOAUTH") => {
                self.log_in(&mut sentinel)?;
                (sentinel.call(&question)?, true)
            }
            answer => (answer?, false),
        };
        let field = |name| field(&answer, name).ok_or_else(|| wrong_protocol("Redis"));
        if field("flags")?
            .split(',')
            .any(|flag| matches!(flag, "s_down" | "o_down"))
        {
            return Ok(ServerState::Down("the master is down"));
        }
        let address =
            endpoint(field("ip")?, field("port")?).ok_or_else(|| wrong_protocol("Redis"))?;
        peer.follow("master", &address, |master| {
            let mut master = self.connect(master)?;
            match self.log_in(&mut master) {
                // A master with no password says ERR to one, where a wrong one gets WRONGPASS.
                Err(error) if error.has_code("ERR") => {}
                // A master that is open to all need not know the Sentinel's users.
                Err(_) if is_sentinels_login && master.expect(&[b"PING"], "PONG").is_ok() => {}
                outcome => outcome?,
            }
            self.select_and_ping(&mut master)?;
            Ok(self.run_query(&mut master)?)
        })
    }

    /// Passes if there is no query.
    fn run_query(&self, server: &mut RedisClient) -> Result<ServerState, RedisError> {
        let Some(query) = &self.query else {
            return Ok(ServerState::Ready);
        };
        server.run_query(query).map_err(|error| match error {
            // Its numbers are needed whole, and it quotes nothing.
            _ if error.has_code("MOVED") => error,
            RedisError::Server(words) => RedisError::Server(query.hide_in(&words)),
            RedisError::Other(_) => error,
        })
    }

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

/// The node that `MOVED SLOT HOST:PORT` names. With no host, it is on the machine of `peer`.
fn moved_to(error: &RedisError, peer: &Peer) -> Option<Endpoint> {
    let RedisError::Server(words) = error else {
        return None;
    };
    let (_slot, address) = words.strip_prefix("MOVED ")?.split_once(' ')?;
    let (host, port) = address.rsplit_once(':')?;
    endpoint(if host.is_empty() { peer.host() } else { host }, port)
}

fn endpoint(host: &str, port: &str) -> Option<Endpoint> {
    Endpoint::from_parts(host, port.parse().ok()?).ok()
}

/// Some servers answer PING though they serve no data. They pass, since people wait for the nodes
/// before they join them into a cluster.
fn warning(server: &mut RedisClient) -> Option<&'static str> {
    // Unlike INFO, this is allowed to every user.
    let hello = server.call(&[b"HELLO", b"2"]).ok()?;
    match field(&hello, "mode")? {
        "sentinel" => Some(
            "it is a Sentinel, and its master was not asked; for that, write redis+sentinel://HOST/MASTER",
        ),
        "cluster" if !cluster_is_ok(server).ok()? => Some(
            "it answers, but its cluster is down; to wait for the cluster, write redis+cluster://",
        ),
        _ => None,
    }
}

fn cluster_is_ok(server: &mut RedisClient) -> Result<bool, RedisError> {
    let info = server.call(&[b"CLUSTER", b"INFO"])?.concat();
    Ok(info.lines().any(|line| line == "cluster_state:ok"))
}
