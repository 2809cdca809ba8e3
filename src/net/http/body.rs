//! The body of a reply, without its framing.

use std::io::{BufRead, BufReader, ErrorKind, Read};

use super::reply::not_http;
use crate::model::Finding;
use crate::net::connection::io_finding;

/// The limit on the line that gives a chunk's size.
const LONGEST_LINE: u64 = 4096;

#[derive(Clone, Copy)]
pub(super) enum Framing {
    /// This many bytes are still to come.
    Length(u64),
    /// A chunk's size comes next.
    Chunks,
    /// This many bytes of a chunk are still to come, and then its line end.
    InChunk(u64),
    UntilClosed,
}

pub struct Body<R> {
    source: BufReader<R>,
    framing: Framing,
    kept: Option<Kept>,
}

/// What has been read of a body that is to be read more than once.
#[derive(Default)]
struct Kept {
    bytes: Vec<u8>,
    /// How many of them the current reader has had.
    position: usize,
    /// What ended the reading, which every later reader meets at the same place.
    failure: Option<Finding>,
}

impl<R: Read> Body<R> {
    pub(super) fn new(source: BufReader<R>, framing: Framing) -> Self {
        Self {
            source,
            framing,
            kept: None,
        }
    }

    /// Keeps all that is read from now on. It is for the readers to bound that.
    pub fn keep_for_rewind(&mut self) {
        self.kept = Some(Kept::default());
    }

    pub fn rewind(&mut self) {
        if let Some(kept) = &mut self.kept {
            kept.position = 0;
        }
    }

    /// Gives what has arrived, and 0 at the end. A body that is cut short is an error.
    pub fn read(&mut self, buffer: &mut [u8]) -> Result<usize, Finding> {
        let Some(mut kept) = self.kept.take() else {
            return self.receive(buffer);
        };
        if kept.position == kept.bytes.len() && kept.failure.is_none() {
            match self.receive(buffer) {
                Ok(length) => kept.bytes.extend(&buffer[..length]),
                Err(failure) => kept.failure = Some(failure),
            }
        }
        let kept = self.kept.insert(kept);
        let unread = &kept.bytes[kept.position..];
        let length = unread.len().min(buffer.len());
        buffer[..length].copy_from_slice(&unread[..length]);
        kept.position += length;
        match &kept.failure {
            Some(failure) if length == 0 => Err(failure.clone()),
            _ => Ok(length),
        }
    }

    fn receive(&mut self, buffer: &mut [u8]) -> Result<usize, Finding> {
        loop {
            match self.framing {
                Framing::Length(0) => return Ok(0),
                Framing::Length(left) => {
                    let length = self.read_up_to(left, buffer)?;
                    self.framing = Framing::Length(left - length as u64);
                    return Ok(length);
                }
                Framing::Chunks => {
                    self.framing = match self.chunk_size()? {
                        0 => Framing::Length(0),
                        size => Framing::InChunk(size),
                    };
                }
                Framing::InChunk(0) => {
                    if !self.line()?.is_empty() {
                        return Err(not_http());
                    }
                    self.framing = Framing::Chunks;
                }
                Framing::InChunk(left) => {
                    let length = self.read_up_to(left, buffer)?;
                    self.framing = Framing::InChunk(left - length as u64);
                    return Ok(length);
                }
                Framing::UntilClosed => {
                    return self.source.read(buffer).map_err(|error| io_finding(&error));
                }
            }
        }
    }

    fn read_up_to(&mut self, left: u64, buffer: &mut [u8]) -> Result<usize, Finding> {
        match (&mut self.source).take(left).read(buffer) {
            Ok(0) => Err(cut_short()),
            Ok(length) => Ok(length),
            Err(error) => Err(io_finding(&error)),
        }
    }

    fn chunk_size(&mut self) -> Result<u64, Finding> {
        let line = self.line()?;
        let size = line.split(';').next().unwrap_or_default();
        u64::from_str_radix(size.trim(), 16).map_err(|_| not_http())
    }

    fn line(&mut self) -> Result<String, Finding> {
        let mut line = Vec::new();
        let mut source = (&mut self.source).take(LONGEST_LINE);
        source
            .read_until(b'\n', &mut line)
            .map_err(|error| io_finding(&error))?;
        match line.last() {
            Some(b'\n') => Ok(String::from_utf8_lossy(line.trim_ascii()).into()),
            _ if source.limit() == 0 => Err(not_http()),
            _ => Err(cut_short()),
        }
    }
}

fn cut_short() -> Finding {
    io_finding(&ErrorKind::UnexpectedEof.into())
}
