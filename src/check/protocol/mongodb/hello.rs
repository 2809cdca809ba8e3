//! The `hello` command in an OP_MSG, and as much of BSON as its reply needs.

use crate::check::protocol::wire::{LARGEST_MESSAGE, Reader, not_ready, text, wrong_protocol};
use crate::model::Finding;
use crate::net::connection::Connection;

const OP_MSG: u32 = 2013;
const REQUEST_ID: u32 = 1;
const HEADER: usize = 16;
/// The flags of an OP_MSG, all clear, and the kind of its first section, which is one document.
const BEFORE_THE_DOCUMENT: [u8; 5] = [0; 5];
const COMMAND_NOT_FOUND: f64 = 59.0;

/// `is_load_balanced` asks the server to say whether it stands behind a load balancer.
pub(super) fn hello(server: &mut Connection, is_load_balanced: bool) -> Result<Hello, Finding> {
    let mut hello = run(server, "hello", is_load_balanced)?;
    // Before version 4.4.2, the command had another name.
    if hello.code == COMMAND_NOT_FOUND {
        hello = run(server, "isMaster", is_load_balanced)?;
    }
    match hello.error {
        Some(error) => Err(not_ready(error)),
        None => Ok(hello),
    }
}

fn run(server: &mut Connection, command: &str, is_load_balanced: bool) -> Result<Hello, Finding> {
    let load_balanced: &[u8] = if is_load_balanced {
        b"\x08loadBalanced\0\x01"
    } else {
        b""
    };
    let fields = [
        b"\x10",
        command.as_bytes(),
        b"\0\x01\0\0\0",
        load_balanced,
        b"\x02$db\0\x06\0\0\0admin\0",
        b"\0",
    ]
    .concat();
    let document_length = 4 + fields.len() as u32;
    let length = (HEADER + BEFORE_THE_DOCUMENT.len()) as u32 + document_length;
    let header = [length, REQUEST_ID, 0, OP_MSG]
        .map(u32::to_le_bytes)
        .concat();
    server.send(
        &[
            &header[..],
            &BEFORE_THE_DOCUMENT,
            &document_length.to_le_bytes(),
            &fields,
        ]
        .concat(),
    )?;

    let length = u32::from_le_bytes(server.receive_array()?) as usize;
    if !(HEADER..=LARGEST_MESSAGE).contains(&length) {
        return Err(wrong_protocol("MongoDB"));
    }
    let reply = server.receive(length - 4)?;
    Hello::parse(Reader(&reply)).ok_or_else(|| wrong_protocol("MongoDB"))
}

/// The fields of the reply that matter here.
#[derive(Default)]
pub(super) struct Hello {
    pub writable: bool,
    pub secondary: bool,
    pub set_name: Option<String>,
    /// As the members of the set know it: `HOST:PORT`.
    pub primary: Option<String>,
    pub is_behind_a_load_balancer: bool,
    pub info: Option<String>,
    error: Option<String>,
    code: f64,
}

enum BsonValue<'a> {
    Bool(bool),
    Number(f64),
    Text(&'a [u8]),
    Other,
}

impl Hello {
    /// `reply` begins after the message's length.
    fn parse(mut reply: Reader) -> Option<Self> {
        let mut word = || reply.array().map(u32::from_le_bytes);
        let [_id, answers, operation, _flags] = [word()?, word()?, word()?, word()?];
        if answers != REQUEST_ID || operation != OP_MSG || reply.byte()? != 0 {
            return None;
        }
        let mut fields = Reader(document(&mut reply)?);
        let mut hello = Self::default();
        while let kind @ 1.. = fields.byte()? {
            match (fields.terminated()?, value(kind, &mut fields)?) {
                (b"isWritablePrimary" | b"ismaster", BsonValue::Bool(is)) => hello.writable = is,
                (b"secondary", BsonValue::Bool(is)) => hello.secondary = is,
                (b"setName", BsonValue::Text(name)) => hello.set_name = Some(text(name)),
                (b"primary", BsonValue::Text(host)) => hello.primary = Some(text(host)),
                (b"serviceId", _) => hello.is_behind_a_load_balancer = true,
                (b"info", BsonValue::Text(info)) => hello.info = Some(text(info)),
                (b"errmsg", BsonValue::Text(error)) => hello.error = Some(text(error)),
                (b"code", BsonValue::Number(code)) => hello.code = code,
                _ => {}
            }
        }
        Some(hello)
    }
}

fn length(fields: &mut Reader) -> Option<usize> {
    Some(u32::from_le_bytes(fields.array()?) as usize)
}

/// A BSON document's fields, and the NUL that ends them. Its length counts itself.
fn document<'a>(fields: &mut Reader<'a>) -> Option<&'a [u8]> {
    let length = length(fields)?.checked_sub(4)?;
    fields.bytes(length)
}

/// Reads a BSON value of the given type, or `None` for a type that no reply to `hello` has.
fn value<'a>(kind: u8, fields: &mut Reader<'a>) -> Option<BsonValue<'a>> {
    let skipped = match kind {
        0x01 => return Some(BsonValue::Number(f64::from_le_bytes(fields.array()?))),
        0x10 => {
            return Some(BsonValue::Number(
                i32::from_le_bytes(fields.array()?).into(),
            ));
        }
        0x08 => return Some(BsonValue::Bool(fields.byte()? == 1)),
        0x02 => {
            let length = length(fields)?;
            return Some(BsonValue::Text(fields.bytes(length)?.strip_suffix(b"\0")?));
        }
        // A document, or an array.
        0x03 | 0x04 => return document(fields).map(|_| BsonValue::Other),
        // Binary data, after its subtype.
        0x05 => length(fields)?.checked_add(1)?,
        // Undefined, null, and the greatest and least keys.
        0x06 | 0x0A | 0x7F | 0xFF => 0,
        // An object's ID.
        0x07 => 12,
        // A date, a timestamp, or a long integer.
        0x09 | 0x11 | 0x12 => 8,
        // A decimal.
        0x13 => 16,
        _ => return None,
    };
    fields.bytes(skipped).map(|_| BsonValue::Other)
}
