//! PostgreSQL's messages on a connection, each of bounded length.

use std::io;

use bytes::BytesMut;
use fallible_iterator::FallibleIterator;
use postgres_protocol::message::backend::{DataRowBody, ErrorResponseBody, Message};
use postgres_protocol::message::frontend;

use crate::check::protocol::wire::{LARGEST_MESSAGE, not_ready, text, wrong_protocol};
use crate::model::Finding;
use crate::net::connection::{Connection, Transport};

pub(super) enum PostgresError {
    /// The server's own error, with its SQLSTATE.
    Server {
        code: String,
        message: String,
    },
    Other(Finding),
}

impl PostgresError {
    pub fn has_code(&self, wanted: &str) -> bool {
        matches!(self, Self::Server { code, .. } if code == wanted)
    }

    /// Tries another way. If the server refuses that outright too, the first failure says more.
    pub fn or_else<T>(self, second_way: impl FnOnce() -> Result<T, Self>) -> Result<T, Self> {
        match second_way() {
            Err(second) if second.has_code(super::NOT_AUTHORIZED) => Err(self),
            Err(Self::Other(_)) if matches!(self, Self::Server { .. }) => Err(self),
            outcome => outcome,
        }
    }
}

impl From<Finding> for PostgresError {
    fn from(finding: Finding) -> Self {
        Self::Other(finding)
    }
}

impl From<PostgresError> for Finding {
    fn from(failure: PostgresError) -> Self {
        match failure {
            PostgresError::Server { message, .. } => not_ready(message),
            PostgresError::Other(finding) => finding,
        }
    }
}

pub(super) fn malformed() -> PostgresError {
    wrong_protocol("PostgreSQL").into()
}

pub(super) struct Backend {
    pub connection: Connection,
}

impl Backend {
    pub fn new(connection: Connection) -> Self {
        Self { connection }
    }

    /// The server's own, if there is TLS.
    pub fn certificate(&self) -> Option<&[u8]> {
        match &self.connection.transport {
            Transport::Tls(chain) => chain.first().map(Vec::as_slice),
            Transport::Tcp | Transport::Unix => None,
        }
    }

    pub fn send(
        &mut self,
        write: impl FnOnce(&mut BytesMut) -> io::Result<()>,
    ) -> Result<(), PostgresError> {
        let mut message = BytesMut::new();
        write(&mut message).map_err(|_| not_ready("a name or the password holds a NUL"))?;
        Ok(self.connection.send(&message)?)
    }

    /// The next message that is more than a notice. An error is a failure.
    pub fn receive(&mut self) -> Result<Message, PostgresError> {
        loop {
            let header @ [_, length @ ..] = self.connection.receive_array::<5>()?;
            let length = u32::from_be_bytes(length) as usize;
            if !(4..=LARGEST_MESSAGE).contains(&length) {
                return Err(malformed());
            }
            let mut bytes = BytesMut::from(&header[..]);
            bytes.extend_from_slice(&self.connection.receive(length - 4)?);
            match Message::parse(&mut bytes) {
                Ok(Some(Message::NoticeResponse(_))) => {}
                Ok(Some(Message::ErrorResponse(error))) => {
                    return Err(server_error(&error).unwrap_or_else(malformed));
                }
                Ok(Some(message)) => return Ok(message),
                Ok(None) | Err(_) => return Err(malformed()),
            }
        }
    }

    /// Reads until the server awaits a query. Gives the first value of the last row on the way.
    pub fn await_ready(&mut self) -> Result<Option<Vec<u8>>, PostgresError> {
        let mut value = None;
        loop {
            match self.receive()? {
                Message::ReadyForQuery(_) => return Ok(value),
                Message::DataRow(row) => value = first_value(&row),
                _ => {}
            }
        }
    }

    /// Gives the first value of the last row.
    pub fn simple_query(&mut self, sql: &str) -> Result<Option<Vec<u8>>, PostgresError> {
        self.send(|out| frontend::query(sql, out))?;
        self.await_ready()
    }

    pub fn terminate(&mut self) {
        let mut message = BytesMut::new();
        frontend::terminate(&mut message);
        let _ = self.connection.send(&message);
    }
}

fn server_error(error: &ErrorResponseBody) -> Option<PostgresError> {
    let field = |kind| {
        let found = error.fields().find(|field| Ok(field.type_() == kind));
        Some(text(found.ok()??.value_bytes()))
    };
    Some(PostgresError::Server {
        code: field(b'C')?,
        message: field(b'M')?,
    })
}

fn first_value(row: &DataRowBody) -> Option<Vec<u8>> {
    let range = row.ranges().next().ok()???;
    row.buffer().get(range).map(Vec::from)
}
