//! PostgreSQL, in version 3.0 of its protocol: log in, ask one query, and say goodbye.
//!
//! A login alone is not enough, since a pooler grants one while its database is down.

mod encryption;
mod login;
mod messages;
mod passfile;
mod query;
mod url;

use postgres_protocol::message::backend::Message;
use postgres_protocol::message::frontend;

use self::messages::{Backend, PostgresError};
use self::passfile::{Passfile, no_password};
pub(in crate::check) use self::passfile::{PassfileKey, find_password};
use self::query::PostgresQuery;
pub(super) use self::url::new;
use super::server::{Conversation, Peer, ServerState};
use super::wire::{not_ready, text, wrong_protocol};
use crate::model::{Finding, Reason, secrets};
use crate::net::connection::{Connection, Transport};
use crate::net::tls::Tls;

const CANNOT_CONNECT_NOW: &str = "57P03";
const TOO_MANY_CONNECTIONS: &str = "53300";
/// What `pg_hba.conf` refuses, among others. A wrong password has a code of its own.
const NOT_AUTHORIZED: &str = "28000";

/// For a URL with no user or database: the name that is likeliest to exist, and so to leave no
/// complaint in the server's log.
const STAND_IN: &str = "postgres";

struct Postgres {
    user: Option<String>,
    password: Option<Vec<u8>>,
    passfile: Option<Passfile>,
    /// Each as it was written, with its port.
    hosts: Vec<(String, u16)>,
    database: Option<String>,
    /// Further names and values for the message that begins a login.
    startup_settings: Vec<(&'static str, String)>,
    encryption: PostgresTls,
    /// `channel_binding=require`
    needs_binding: bool,
    session: Option<SessionKind>,
    query: Option<PostgresQuery>,
}

enum PostgresTls {
    Never,
    IfRequired(Tls),
    IfOffered(Tls),
    Always(Tls),
}

/// What `target_session_attrs` or `targetServerType` asks for.
#[derive(Clone, Copy)]
enum SessionKind {
    ReadWrite,
    ReadOnly,
    Primary,
    Standby,
}

impl Conversation for Postgres {
    fn has_query(&self) -> bool {
        self.query.is_some()
    }

    fn check_ready(&self, peer: &mut Peer) -> Result<ServerState, Finding> {
        let connection = (peer.connect)()?;
        let outcome = match &self.encryption {
            // libpq never uses TLS on a Unix socket.
            _ if connection.transport == Transport::Unix => self.ask(connection, peer),
            PostgresTls::Never => self.ask(connection, peer),
            PostgresTls::Always(tls) => self.ask(require_tls(connection, tls, peer)?, peer),
            PostgresTls::IfOffered(tls) => self.prefer_tls(connection, tls, peer),
            PostgresTls::IfRequired(tls) => match self.ask(connection, peer) {
                Err(first) if first.has_code(NOT_AUTHORIZED) => {
                    let secured = (peer.connect)().and_then(|again| require_tls(again, tls, peer));
                    first.or_else(|| self.ask(secured?, peer))
                }
                outcome => outcome,
            },
        };
        outcome.map_err(Finding::from)
    }
}

impl Postgres {
    /// As libpq does, this tries again in the clear if TLS, or a login over it, is refused.
    fn prefer_tls(
        &self,
        mut connection: Connection,
        tls: &Tls,
        peer: &mut Peer,
    ) -> Result<ServerState, PostgresError> {
        tls.ensure_prepared(peer.until)?;
        if !offers_tls(&mut connection)? {
            return self.ask(connection, peer);
        }
        let first = match tls.secure(connection, peer.host(), peer.until) {
            Ok(secured) => match self.ask(secured, peer) {
                Err(failure) if failure.has_code(NOT_AUTHORIZED) => failure,
                outcome => return outcome,
            },
            Err(finding) if matches!(finding.reason, Reason::Cut(_)) => return Err(finding.into()),
            Err(finding) => finding.into(),
        };
        first.or_else(|| self.ask((peer.connect)()?, peer))
    }

    fn ask(&self, connection: Connection, peer: &Peer) -> Result<ServerState, PostgresError> {
        let mut server = Backend::new(connection);
        if self.user.is_none() && self.session.is_none() {
            return self
                .accepts_logins(&mut server)
                .map(|()| ServerState::Ready);
        }
        let user = self.user.as_deref().unwrap_or(STAND_IN);
        let database = self.database.as_deref().unwrap_or(user);
        start(&mut server, user, database, &self.startup_settings)?;
        let (host, port) = &self.hosts[peer.index];
        self.log_in(
            &mut server,
            PassfileKey {
                host,
                port: *port,
                database,
                user,
            },
            peer,
        )?;
        server.await_ready()?;
        let outcome = self
            .check_session(&mut server)
            .and_then(|()| match &self.query {
                Some(query) => query.run(&mut server, peer.until),
                None => Ok(ServerState::Ready),
            });
        server.terminate();
        outcome
    }

    /// Logs in with the password of the URL or the variable, or else with that of the file.
    fn log_in(
        &self,
        server: &mut Backend,
        key: PassfileKey,
        peer: &Peer,
    ) -> Result<(), PostgresError> {
        let mut from_file = None;
        let password = || match (&self.user, &self.password, &self.passfile) {
            (None, ..) => Err(not_ready(
                "only a login tells a primary from a standby; give a user in the URL or in PGUSER",
            )),
            (_, Some(password), _) => Ok(password.clone()),
            (_, None, Some(file)) => {
                let password = file.password(key, peer.until)?;
                from_file = Some((file, password.clone()));
                Ok(password)
            }
            (_, None, None) => Err(no_password()),
        };
        let mut outcome = login::log_in(server, key.user, password, self.needs_binding);
        if let (Err(PostgresError::Server { message, .. }), Some((file, password))) =
            (&mut outcome, from_file)
        {
            *message = secrets::mask_known(message, &text(&password)) + &file.note_on(&password);
        }
        outcome
    }

    /// As with `pg_isready`, a server that rejects this user or database still counts as
    /// accepting connections.
    fn accepts_logins(&self, server: &mut Backend) -> Result<(), PostgresError> {
        let database = self.database.as_deref().unwrap_or(STAND_IN);
        start(server, STAND_IN, database, &[])?;
        let outcome = match server.receive() {
            Ok(Message::AuthenticationOk) => server.await_ready().map(|_| server.terminate()),
            // A client that has no password hangs up here, which the server does not log.
            Ok(message) if login::is_a_challenge(&message) => Ok(()),
            Ok(_) => Err(wrong_protocol("PostgreSQL").into()),
            Err(failure) => Err(failure),
        };
        match outcome {
            Err(PostgresError::Server { code, .. })
                if ![CANNOT_CONNECT_NOW, TOO_MANY_CONNECTIONS].contains(&&*code) =>
            {
                Ok(())
            }
            outcome => outcome,
        }
    }

    fn check_session(&self, server: &mut Backend) -> Result<(), PostgresError> {
        const READ_ONLY: &str = "SHOW transaction_read_only";
        const IN_RECOVERY: &str = "SELECT pg_catalog.pg_is_in_recovery()";
        let is_for_replication = self
            .startup_settings
            .iter()
            .any(|(name, _)| *name == "replication");
        let (query, expected, otherwise) = match self.session {
            // Such a connection takes no SQL, and no pooler stands in for it.
            None if is_for_replication => return Ok(()),
            None => ("SELECT 1", "1", "SELECT 1 did not give 1"),
            Some(SessionKind::ReadWrite) => (READ_ONLY, "off", "the session is read-only"),
            Some(SessionKind::ReadOnly) => (READ_ONLY, "on", "the session is not read-only"),
            Some(SessionKind::Primary) => (IN_RECOVERY, "f", "the server is a standby"),
            Some(SessionKind::Standby) => (IN_RECOVERY, "t", "the server is not a standby"),
        };
        match server.simple_query(query)? {
            Some(value) if value == expected.as_bytes() => Ok(()),
            _ => Err(not_ready(otherwise).into()),
        }
    }
}

fn start(
    server: &mut Backend,
    user: &str,
    database: &str,
    settings: &[(&str, String)],
) -> Result<(), PostgresError> {
    let parameters = [
        ("user", user),
        ("database", database),
        ("application_name", "smartdelay"),
    ];
    let settings = settings.iter().map(|(name, value)| (*name, value.as_str()));
    server.send(|out| frontend::startup_message(parameters.into_iter().chain(settings), out))
}

fn offers_tls(connection: &mut Connection) -> Result<bool, Finding> {
    let mut request = bytes::BytesMut::new();
    frontend::ssl_request(&mut request);
    connection.send(&request)?;
    match connection.receive_array()? {
        [b'S'] => Ok(true),
        [b'N'] => Ok(false),
        // Its text has not come through TLS, so it could be anyone's.
        [b'E'] => Err(not_ready(
            "the server gave an error in answer to the request for TLS",
        )),
        _ => Err(wrong_protocol("PostgreSQL")),
    }
}

fn require_tls(mut connection: Connection, tls: &Tls, peer: &Peer) -> Result<Connection, Finding> {
    tls.ensure_prepared(peer.until)?;
    if !offers_tls(&mut connection)? {
        return Err(not_ready("the server has no TLS, which was asked for"));
    }
    tls.secure(connection, peer.host(), peer.until)
}
