//! Runs `--query` in a read-only transaction.

use std::io::BufReader;
use std::time::Instant;

use postgres_protocol::message::frontend;

use super::messages::{Backend, PostgresError, malformed};
use crate::check::protocol::ServerState;
use crate::check::protocol::rows::{Rows, read_start, skip_rest, statement_timeout};
use crate::check::protocol::wire::{Reader, not_ready, text};
use crate::check::query::Query;
use crate::net::connection::Connection;

/// Binds the unnamed statement to the unnamed portal, with no parameters and results in text.
const BIND: &[u8] = b"B\0\0\0\x0C\0\0\0\0\0\0\0\0";
const BOOLEAN_TYPE: u32 = 16;

pub(super) struct PostgresQuery {
    pub query: Query,
    /// Prisma's `schema`, in which that client looks for its tables.
    pub schema: Option<String>,
}

impl PostgresQuery {
    pub fn run(
        &self,
        server: &mut Backend,
        until: Option<Instant>,
    ) -> Result<ServerState, PostgresError> {
        // These are local, so that a pooler hands none of them on to its next client.
        let timeout = statement_timeout(until).as_millis();
        let mut begin = format!("BEGIN READ ONLY; SET LOCAL statement_timeout = {timeout}");
        if let Some(schema) = &self.schema {
            begin += &format!(
                r#"; SET LOCAL search_path = "{}""#,
                schema.replace('"', r#""""#)
            );
        }
        server.simple_query(&begin)?;

        // Unlike a simple query this takes only one statement, so no `COMMIT;` can come before a write.
        server.send(|out| {
            frontend::parse("", self.query.text(), [], out)?;
            out.extend_from_slice(BIND);
            frontend::describe(b'P', "", out)?;
            frontend::execute("", 0, out)?;
            frontend::sync(out);
            Ok(())
        })?;
        let (rows, error) = read_result(&mut server.connection)?;
        if !rows.are_enough() {
            let _ = server.simple_query("ROLLBACK");
        }
        match error {
            Some(words) => Err(not_ready(self.query.hide_in(&words)).into()),
            None => Ok(rows.readiness()),
        }
    }
}

/// The rows, and the words of any error that ended them.
fn read_result(connection: &mut Connection) -> Result<(Rows, Option<String>), PostgresError> {
    // Nothing follows the result until we speak again, so nothing is lost with this buffer.
    let mut source = BufReader::new(connection);
    let (mut rows, mut error) = (Rows::default(), None);
    let mut is_boolean = false;
    loop {
        let header = match read_start(&mut source, 5) {
            // After a fatal error the server closes.
            Err(_) if error.is_some() => break,
            header => header?,
        };
        let (kind, length) = split_header(Reader(&header)).ok_or_else(malformed)?;
        let start = read_start(&mut source, length)?;
        match kind {
            b'T' => is_boolean = first_type(Reader(&start)) == Some(BOOLEAN_TYPE),
            b'D' => match first_value(Reader(&start)).ok_or_else(malformed)? {
                Some(b"f") if is_boolean => rows.add(Some(b"false"), length),
                value => rows.add(value, length),
            },
            b'E' => error = Some(message(&start).ok_or_else(malformed)?),
            b'Z' => break,
            _ => {}
        }
        if rows.are_enough() {
            break;
        }
        skip_rest(&mut source, length)?;
    }
    Ok((rows, error))
}

/// The kind of a message and the length of its body.
fn split_header(mut header: Reader) -> Option<(u8, usize)> {
    let kind = header.byte()?;
    let length = u32::from_be_bytes(header.array()?).checked_sub(4)?;
    Some((kind, length as usize))
}

fn first_type(mut description: Reader) -> Option<u32> {
    let _columns = description.bytes(2)?;
    let _name = description.terminated()?;
    let _table_and_column = description.bytes(6)?;
    description.array().map(u32::from_be_bytes)
}

/// As much of it as is there. `Some(None)` is NULL, and `None` a row that is malformed.
fn first_value(mut row: Reader<'_>) -> Option<Option<&[u8]>> {
    // `SELECT FROM ...` gives rows with no columns, which say only that they are there.
    if row.array()? == [0, 0] {
        return Some(Some(b""));
    }
    let length = usize::try_from(i32::from_be_bytes(row.array()?)).ok();
    Some(length.map(|length| row.bytes(length).unwrap_or(row.0)))
}

/// The words of an error, each of whose fields is a letter and a string.
fn message(error: &[u8]) -> Option<String> {
    let mut fields = error.split(|&byte| byte == 0);
    fields.find_map(|field| field.strip_prefix(b"M")).map(text)
}
