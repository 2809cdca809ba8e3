//! MySQL and MariaDB, in version 10 of their protocol: log in, run one statement, and quit.
//!
//! The server blocks a host that breaks off too many handshakes (`max_connect_errors`). So where
//! we will not log in, as over TLS that cannot be trusted, we still let it refuse a stand-in account.

mod login;
mod packets;
mod query;
mod url;

use self::packets::{Greeting, Packets, ServerPacket};
use self::query::{StatementResult, execute, run_query};
pub(super) use self::url::new;
use super::server::{Conversation, Peer, ServerState};
use super::wire::not_ready;
use crate::check::query::Query;
use crate::model::Finding;
use crate::net::connection::Transport;
use crate::net::tls::Tls;

const QUIT: u8 = 0x01;
const INIT_DB: u8 = 0x02;

const UNKNOWN_COMMAND: u16 = 1047;
const UNKNOWN_DATABASE: u16 = 1049;

struct MySql {
    account: Option<Account>,
    /// With `createDatabaseIfNotExist`: the database, which the login then leaves out.
    database_to_create: Option<String>,
    /// Java's `sessionVariables`, as the assignments of a `SET`.
    session_variables: Option<String>,
    encryption: MySqlTls,
    query: Option<Query>,
}

struct Account {
    user: String,
    password: Vec<u8>,
    /// Empty for none.
    database: String,
    /// Without TLS, the password may be encrypted with a key that the server sends.
    may_fetch_key: bool,
}

enum MySqlTls {
    Never,
    IfOffered(Tls),
    Always(Tls),
}

impl Account {
    /// For a URL with no user. It has no password, and its name explains it in the server's log.
    fn stand_in() -> Self {
        Self {
            user: "smartdelay".into(),
            password: Vec::new(),
            database: String::new(),
            may_fetch_key: false,
        }
    }
}

impl Conversation for MySql {
    fn has_query(&self) -> bool {
        self.query.is_some()
    }

    fn check_ready(&self, peer: &mut Peer) -> Result<ServerState, Finding> {
        let mut server = Packets::new((peer.connect)()?);
        let greeting = server.greeting()?;
        let (mut server, is_trusted) = self.encrypt(server, &greeting, peer)?;
        let account = match (&self.account, is_trusted) {
            (Some(account), Ok(())) => account,
            (None, Ok(())) => return answers_any_login(&mut server, &greeting),
            (_, Err(failure)) => {
                let _ = answers_any_login(&mut server, &greeting);
                return Err(failure);
            }
        };
        login::log_in(&mut server, &greeting, account)?.into_result()?;
        let outcome = self
            .use_session(&mut server)
            .and_then(|()| match &self.query {
                Some(query) => run_query(&mut server, &greeting, query, peer.until),
                None => Ok(ServerState::Ready),
            });
        let _ = server.command(QUIT, "");
        outcome
    }
}

impl MySql {
    /// Does what a driver does between its login and the application's first query.
    fn use_session(&self, server: &mut Packets) -> Result<(), Finding> {
        if let Some(database) = &self.database_to_create {
            server.command(INIT_DB, database)?;
            match server.reply()? {
                // Only a user who has rights on a database is told that it is missing.
                ServerPacket::Error {
                    code: UNKNOWN_DATABASE,
                    ..
                } => {}
                reply => reply.into_result()?,
            }
        }
        if let Some(assignments) = &self.session_variables {
            execute(server, &format!("SET {assignments}"))?.into_result()?;
        }
        takes_statements(server)
    }

    /// Begins TLS if it is due, and tells whether the connection is then fit for a password.
    fn encrypt(
        &self,
        mut server: Packets,
        greeting: &Greeting,
        peer: &Peer,
    ) -> Result<(Packets, Result<(), Finding>), Finding> {
        let is_local = server.connection.transport == Transport::Unix;
        let tls = match &self.encryption {
            MySqlTls::Always(_) if !greeting.has_tls() => {
                return Ok((
                    server,
                    Err(not_ready("the server has no TLS, which was asked for")),
                ));
            }
            MySqlTls::Always(tls) => tls,
            MySqlTls::IfOffered(tls) if greeting.has_tls() && !is_local => tls,
            MySqlTls::IfOffered(_) | MySqlTls::Never => return Ok((server, Ok(()))),
        };
        if let Err(failure) = tls.ensure_prepared(peer.until) {
            return Ok((server, Err(failure)));
        }
        let has_database = self
            .account
            .as_ref()
            .is_some_and(|account| !account.database.is_empty());
        server.request_tls(greeting, has_database)?;
        let (secured, verdict) =
            tls.secure_then_verify(server.connection, peer.host(), peer.until)?;
        server.connection = secured;
        Ok((server, verdict))
    }
}

/// A ping proves too little: ProxySQL answers it itself, and so does a server that wants a new
/// password first. A Galera node that is not ready even answers `SELECT 1`, but refuses `DO 1`.
fn takes_statements(server: &mut Packets) -> Result<(), Finding> {
    match execute(server, "DO 1")? {
        // Other databases speak this protocol too, and may not know DO.
        StatementResult::Error { code, message } if code != UNKNOWN_COMMAND => {
            let result = execute(server, "SELECT 1").and_then(StatementResult::into_result);
            result.map(drop).map_err(|_| not_ready(message))
        }
        result => result.into_result().map(drop),
    }
}

fn answers_any_login(server: &mut Packets, greeting: &Greeting) -> Result<ServerState, Finding> {
    /// The ways of saying "not you": access denied, a client too old, TLS required, and a plugin that
    /// is not loaded. MySQL gives an unknown user a plugin at random, which in 8.4 may be a disabled one.
    const REFUSALS: [u16; 6] = [1044, 1045, 1698, 1251, 3159, 1524];
    match login::log_in(server, greeting, &Account::stand_in())? {
        ServerPacket::Ok => drop(server.command(QUIT, "")),
        ServerPacket::Error { code, .. } if REFUSALS.contains(&code) => {}
        other => other.into_result()?,
    }
    Ok(ServerState::Ready)
}
