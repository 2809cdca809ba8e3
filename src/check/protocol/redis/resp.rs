//! Commands and replies in RESP2, each reply of bounded length.

use std::io::{BufRead, BufReader, ErrorKind, Read};

use crate::check::protocol::ServerState;
use crate::check::protocol::wire::{LARGEST_MESSAGE, not_ready, text, wrong_protocol};
use crate::check::query::Query;
use crate::model::Finding;
use crate::net::connection::{Connection, io_finding};

const LONGEST_LINE: u64 = 4096;

pub(super) enum RedisError {
    /// The server's own words, of which the first is a code such as `LOADING`.
    Server(String),
    Other(Finding),
}

impl RedisError {
    pub fn has_code(&self, code: &str) -> bool {
        matches!(self, Self::Server(words) if words.split(' ').next() == Some(code))
    }
}

impl From<Finding> for RedisError {
    fn from(finding: Finding) -> Self {
        Self::Other(finding)
    }
}

impl From<RedisError> for Finding {
    fn from(error: RedisError) -> Self {
        match error {
            _ if error.has_code("NOAUTH") => {
                not_ready("NOAUTH: it wants a password; give one in the URL or in REDISCLI_AUTH")
            }
            // A server that does not know a command quotes a part of its arguments, such as a password.
            RedisError::Server(words) => {
                not_ready(words.split(", with args").next().unwrap_or(&words))
            }
            RedisError::Other(finding) => finding,
        }
    }
}

fn malformed() -> RedisError {
    wrong_protocol("Redis").into()
}

/// The first line of a value.
enum Header {
    /// A status or a number, which that line holds whole.
    Line(String),
    /// A string of this many bytes follows.
    Bulk(usize),
    /// This many values follow.
    List(usize),
    Nil,
}

pub(super) struct RedisClient(BufReader<Connection>);

impl RedisClient {
    pub fn new(connection: Connection) -> Self {
        Self(BufReader::with_capacity(1024, connection))
    }

    pub fn connection(&mut self) -> &mut Connection {
        self.0.get_mut()
    }

    /// Runs a command whose reply must be the status `expected`.
    pub fn expect(&mut self, words: &[&[u8]], expected: &str) -> Result<(), RedisError> {
        self.send(words)?;
        match self.header()? {
            Header::Line(status) if status == expected => Ok(()),
            _ => Err(malformed()),
        }
    }

    /// Runs a command, and gives the strings and numbers of its reply, with any lists flattened.
    pub fn call(&mut self, words: &[&[u8]]) -> Result<Vec<String>, RedisError> {
        self.send(words)?;
        let mut values = Vec::new();
        let mut to_come = 1;
        let mut room = LARGEST_MESSAGE;
        while to_come > 0 {
            to_come -= 1;
            let header = self.header()?;
            let size = match &header {
                Header::Line(line) => line.len(),
                Header::Bulk(size) | Header::List(size) => *size,
                Header::Nil => 0,
            };
            room = room.checked_sub(size).ok_or_else(malformed)?;
            match header {
                Header::Line(line) => values.push(line),
                Header::Bulk(length) => values.push(self.bulk(length)?),
                Header::List(count) => to_come += count,
                Header::Nil => values.push(String::new()),
            }
        }
        Ok(values)
    }

    /// Runs `--query`. Only the start of the reply is read, so the connection is of no use afterwards.
    pub fn run_query(&mut self, query: &Query) -> Result<ServerState, RedisError> {
        // Redis splits such a line into words itself, by the same rules as redis-cli.
        self.connection().send(&query.as_line())?;
        let value = match self.header()? {
            Header::Nil => return Ok(ServerState::Down("the query gave nil")),
            Header::List(0) => String::new(),
            Header::Line(line) => line,
            Header::Bulk(length @ ..=1) => self.bulk(length)?,
            Header::Bulk(_) | Header::List(_) => return Ok(ServerState::Ready),
        };
        Ok(match &*value {
            "" => ServerState::Down("the query gave an empty reply"),
            "0" => ServerState::Down("the query gave 0"),
            _ => ServerState::Ready,
        })
    }

    fn send(&mut self, words: &[&[u8]]) -> Result<(), Finding> {
        let mut command = format!("*{}\r\n", words.len()).into_bytes();
        for word in words {
            command.extend([format!("${}\r\n", word.len()).as_bytes(), word, b"\r\n"].concat());
        }
        self.connection().send(&command)
    }

    fn header(&mut self) -> Result<Header, RedisError> {
        let with_length = |line: String, header: fn(usize) -> Header| match &*line {
            "-1" => Ok(Header::Nil),
            length => length.parse().map(header).map_err(|_| malformed()),
        };
        match self.bytes(1)?[0] {
            b'+' | b':' => Ok(Header::Line(self.line()?)),
            b'-' => Err(RedisError::Server(self.line()?)),
            b'$' => with_length(self.line()?, Header::Bulk),
            b'*' => with_length(self.line()?, Header::List),
            _ => Err(malformed()),
        }
    }

    fn bulk(&mut self, length: usize) -> Result<String, RedisError> {
        let bytes = self.bytes(length + 2)?;
        bytes.strip_suffix(b"\r\n").map(text).ok_or_else(malformed)
    }

    fn bytes(&mut self, length: usize) -> Result<Vec<u8>, Finding> {
        let mut bytes = vec![0; length];
        self.0
            .read_exact(&mut bytes)
            .map_err(|error| io_finding(&error))?;
        Ok(bytes)
    }

    fn line(&mut self) -> Result<String, RedisError> {
        let mut line = Vec::new();
        let mut source = (&mut self.0).take(LONGEST_LINE);
        source
            .read_until(b'\n', &mut line)
            .map_err(|error| io_finding(&error))?;
        match line.last() {
            Some(b'\n') => Ok(text(line.trim_ascii_end())),
            _ if source.limit() == 0 => Err(malformed()),
            _ => Err(io_finding(&ErrorKind::UnexpectedEof.into()).into()),
        }
    }
}

/// The value of `name` in a reply that lists names and values in turn.
pub(super) fn field<'a>(reply: &'a [String], name: &str) -> Option<&'a str> {
    let pair = reply.chunks_exact(2).find(|pair| pair[0] == name)?;
    Some(&pair[1])
}
