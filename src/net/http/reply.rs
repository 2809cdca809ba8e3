//! The head of a reply, read as leniently as curl reads it.

use std::io::{BufRead, BufReader, Read};

use http::Method;
use percent_encoding::percent_encode_byte;

use super::body::{Body, Framing};
use crate::model::{Finding, Truth};
use crate::net::connection::io_finding;

const LARGEST_HEAD: usize = 256 * 1024;
const MOST_HEADERS: usize = 5000;
const START: &[u8] = b"HTTP/";

pub struct Reply<R> {
    pub status: u16,
    pub headers: Headers,
    pub body: Body<R>,
}

/// Names and values, in the server's order.
pub struct Headers(Vec<(String, String)>);

impl Headers {
    /// The first header of that name.
    pub fn get(&self, name: &'static str) -> Option<&str> {
        self.all(name).next()
    }

    /// The items of a header that holds a list, however many lines it is spread over.
    pub fn list(&self, name: &'static str) -> impl Iterator<Item = &str> {
        let items = self.all(name).flat_map(|line| line.split(','));
        items.map(str::trim).filter(|item| !item.is_empty())
    }

    fn all(&self, wanted: &'static str) -> impl Iterator<Item = &str> {
        let found = self
            .0
            .iter()
            .filter(move |(name, _)| name.eq_ignore_ascii_case(wanted));
        found.map(|(_, value)| value.as_str())
    }
}

impl<R: Read> Reply<R> {
    /// `method` is the request's. After HEAD no body follows, whatever the headers say.
    pub fn read(source: R, method: &Method) -> Result<Self, Finding> {
        let mut source = BufReader::new(source);
        let (status, headers) = loop {
            match parse(&read_head(&mut source)?)? {
                // The real reply is still to come.
                (100 | 102..200, _) => {}
                head => break head,
            }
        };
        let framing = if method == Method::HEAD || matches!(status, 101 | 204 | 304) {
            Framing::Length(0)
        } else {
            framing(&headers)?
        };
        Ok(Self {
            status,
            headers,
            body: Body::new(source, framing),
        })
    }
}

pub(super) fn not_http() -> Finding {
    Finding::new(Truth::Unknown, "the reply is not valid HTTP")
}

/// Reads through the empty line, but gives up at once on what cannot be HTTP.
fn read_head(source: &mut impl BufRead) -> Result<Vec<u8>, Finding> {
    let mut head = Vec::new();
    while !head.ends_with(b"\n\r\n") && !head.ends_with(b"\n\n") {
        let available = source.fill_buf().map_err(|error| io_finding(&error))?;
        if available.is_empty() {
            return Err(io_finding(&std::io::ErrorKind::UnexpectedEof.into()));
        }
        let length = memchr::memchr(b'\n', available).map_or(available.len(), |end| end + 1);
        let piece = &available[..length];
        // Empty lines may come first.
        head.extend(if head.is_empty() {
            piece.trim_ascii_start()
        } else {
            piece
        });
        source.consume(length);
        if !head.starts_with(START) && !START.starts_with(&head) {
            return Err(not_http());
        }
        if head.len() > LARGEST_HEAD {
            return Err(Finding::new(
                Truth::Unknown,
                "the reply's headers are larger than 256 KiB",
            ));
        }
    }
    Ok(head)
}

fn parse(head: &[u8]) -> Result<(u16, Headers), Finding> {
    let lines = memchr::memchr_iter(b'\n', head).count();
    let mut room = vec![httparse::EMPTY_HEADER; lines.min(MOST_HEADERS)];
    let mut reply = httparse::Response::new(&mut room);
    let parsed = httparse::ParserConfig::default()
        .allow_obsolete_multiline_headers_in_responses(true)
        .allow_multiple_spaces_in_response_status_delimiters(true)
        .allow_spaces_after_header_name_in_responses(true)
        .ignore_invalid_headers_in_responses(true)
        .parse_response(&mut reply, head);
    match (parsed, reply.code) {
        (Ok(httparse::Status::Complete(_)), Some(status @ 100..)) => {
            let owned = |header: &httparse::Header| (header.name.into(), unfold(header.value));
            Ok((status, Headers(reply.headers.iter().map(owned).collect())))
        }
        (Err(httparse::Error::TooManyHeaders), _) => Err(Finding::new(
            Truth::Unknown,
            format!("the reply has more than {MOST_HEADERS} headers"),
        )),
        _ => Err(not_http()),
    }
}

/// The value on one line. Bytes that are not UTF-8 are percent-encoded, so that a `Location` in
/// Latin-1 leads where it does for curl.
fn unfold(bytes: &[u8]) -> String {
    let mut value = String::new();
    for chunk in bytes.utf8_chunks() {
        value += chunk.valid();
        value.extend(chunk.invalid().iter().copied().map(percent_encode_byte));
    }
    let lines: Vec<&str> = value.lines().map(str::trim).collect();
    lines.join(" ").trim().into()
}

fn framing(headers: &Headers) -> Result<Framing, Finding> {
    let mut codings = headers.list("transfer-encoding");
    if codings.any(|coding| coding.eq_ignore_ascii_case("chunked")) {
        return Ok(Framing::Chunks);
    }
    let Some(lengths) = headers.get("content-length") else {
        return Ok(Framing::UntilClosed);
    };
    // A proxy may have joined two equal headers with a comma.
    let length = lengths.split(',').next().unwrap_or_default().trim();
    length.parse().map(Framing::Length).map_err(|_| not_http())
}
