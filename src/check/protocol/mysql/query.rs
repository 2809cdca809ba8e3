//! Runs a statement and reads its result, and runs `--query` in a read-only session.

use std::io::BufReader;
use std::time::Instant;

use super::packets::{Greeting, Packets, ServerPacket, malformed};
use crate::check::protocol::ServerState;
use crate::check::protocol::rows::{Rows, read_start, skip_rest, statement_timeout};
use crate::check::protocol::wire::{Reader, not_ready};
use crate::check::query::Query;
use crate::model::Finding;

const QUERY: u8 = 0x03;
/// A packet of this length is continued by the next.
const LONGEST_PACKET: usize = 0xFF_FFFF;

/// What a server makes of a statement.
pub(super) enum StatementResult {
    Rows(Rows),
    Error { code: u16, message: String },
}

impl StatementResult {
    pub fn into_result(self) -> Result<Rows, Finding> {
        match self {
            Self::Rows(rows) => Ok(rows),
            Self::Error { message, .. } => Err(not_ready(message)),
        }
    }
}

/// The server takes only one statement at a time, since our login has not asked for more.
pub(super) fn run_query(
    server: &mut Packets,
    greeting: &Greeting,
    query: &Query,
    until: Option<Instant>,
) -> Result<ServerState, Finding> {
    execute(server, "SET SESSION TRANSACTION READ ONLY")?.into_result()?;
    let timeout = statement_timeout(until);
    let limit = if greeting.is_mariadb {
        format!(
            "SET SESSION max_statement_time = {:.3}",
            timeout.as_secs_f64()
        )
    } else {
        format!("SET SESSION max_execution_time = {}", timeout.as_millis())
    };
    // A server that knows neither refuses this, and can still be asked.
    execute(server, &limit)?;
    match execute(server, query.text())? {
        StatementResult::Rows(rows) => Ok(rows.readiness()),
        StatementResult::Error { message, .. } => {
            Err(not_ready(query.hide_in(&without_quotation(message))))
        }
    }
}

/// A syntax error quotes the query from the mistake on.
fn without_quotation(message: String) -> String {
    let Some((before, rest)) = message.split_once(" near '") else {
        return message;
    };
    let place = rest.rfind("' at line ").map_or("'", |at| &rest[at..]);
    format!("{before} near '***{place}")
}

/// The parts of a result, in their order. Each of the last two ends with an EOF packet.
#[derive(Clone, Copy)]
enum Part {
    ColumnCount,
    Columns,
    Rows,
}

pub(super) fn execute(server: &mut Packets, statement: &str) -> Result<StatementResult, Finding> {
    server.command(QUERY, statement)?;
    // Only a `CALL` has more to follow, and we leave after that. So nothing is lost with this buffer.
    let mut source = BufReader::new(&mut server.connection);
    let mut part = Part::ColumnCount;
    let mut rows = Rows::default();
    let mut is_continuation = false;
    loop {
        let header = read_start(&mut source, 4)?;
        let length = little_endian(&header[..3]);
        let start = read_start(&mut source, length)?;
        let is_eof = start.starts_with(&[0xFE]) && length < 9;
        match (part, start.first()) {
            _ if is_continuation => {}
            (_, Some(0xFF)) | (Part::ColumnCount, Some(0)) => {
                skip_rest(&mut source, length)?;
                return match ServerPacket::parse(&start) {
                    Some(ServerPacket::Ok) => Ok(StatementResult::Rows(rows)),
                    Some(ServerPacket::Error { code, message }) => {
                        Ok(StatementResult::Error { code, message })
                    }
                    _ => Err(malformed()),
                };
            }
            (Part::ColumnCount, Some(1..=0xFA | 0xFC)) => part = Part::Columns,
            (Part::ColumnCount, _) => return Err(malformed()),
            (Part::Columns, _) if is_eof => part = Part::Rows,
            (Part::Columns, _) => {}
            (Part::Rows, _) if is_eof => break,
            (Part::Rows, _) => rows.add(first_value(Reader(&start)).ok_or_else(malformed)?, length),
        }
        if rows.are_enough() {
            break;
        }
        skip_rest(&mut source, length)?;
        is_continuation = length == LONGEST_PACKET;
    }
    Ok(StatementResult::Rows(rows))
}

/// As much of it as is there. `Some(None)` is NULL, and `None` a row that is malformed.
fn first_value(mut row: Reader<'_>) -> Option<Option<&[u8]>> {
    let length = match row.byte()? {
        0xFB => return Some(None),
        0xFC => little_endian(row.bytes(2)?),
        0xFD => little_endian(row.bytes(3)?),
        0xFE => little_endian(row.bytes(8)?),
        length => length.into(),
    };
    Some(Some(row.bytes(length).unwrap_or(row.0)))
}

fn little_endian(bytes: &[u8]) -> usize {
    let from_the_top = bytes.iter().rev();
    from_the_top.fold(0, |number, &byte| number << 8 | usize::from(byte))
}
