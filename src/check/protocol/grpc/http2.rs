//! As much of HTTP/2 (RFC 9113) as one small request on a new connection needs.

use loona_hpack::{Decoder, Encoder};

use crate::check::protocol::wire::{LARGEST_MESSAGE, Reader, not_ready, text, wrong_protocol};
use crate::model::Finding;
use crate::net::connection::Connection;

const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
/// These two limits hold until we raise them, which we do not.
const LARGEST_FRAME: usize = 16 * 1024;
const HEADER_TABLE: usize = 4096;

const CONNECTION: u32 = 0;
const STREAM: u32 = 1;

const DATA: u8 = 0;
const HEADERS: u8 = 1;
const RST_STREAM: u8 = 3;
const SETTINGS: u8 = 4;
const PING: u8 = 6;
const GOAWAY: u8 = 7;
const CONTINUATION: u8 = 9;

const ACK: u8 = 0x01;
const END_STREAM: u8 = 0x01;
const END_HEADERS: u8 = 0x04;
const PADDED: u8 = 0x08;
const PRIORITY: u8 = 0x20;

const NO_PUSH: [u8; 6] = [0, 2, 0, 0, 0, 0];

/// The body, and those headers and trailers that matter to gRPC.
#[derive(Default)]
pub(super) struct Response {
    pub status: Option<String>,
    pub grpc_status: Option<String>,
    pub grpc_message: Option<String>,
    pub body: Vec<u8>,
}

struct Frame {
    kind: u8,
    flags: u8,
    stream: u32,
    payload: Vec<u8>,
}

pub(super) fn exchange(
    server: &mut Connection,
    headers: &[(&str, &str)],
    body: &[u8],
) -> Result<Response, Finding> {
    let headers = headers
        .iter()
        .map(|(name, value)| (name.as_bytes(), value.as_bytes()));
    let request = [
        PREFACE.into(),
        frame(SETTINGS, 0, CONNECTION, &NO_PUSH),
        frame(
            HEADERS,
            END_HEADERS,
            STREAM,
            &Encoder::new().encode(headers),
        ),
        frame(DATA, END_STREAM, STREAM, body),
    ];
    server.send(&request.concat())?;
    let response = read_response(server)?;
    // No stream of the server's was taken up, and there is no error.
    let _ = server.send(&frame(GOAWAY, 0, CONNECTION, &[0; 8]));
    Ok(response)
}

fn read_response(server: &mut Connection) -> Result<Response, Finding> {
    let mut response = Response::default();
    let mut decoder = Decoder::new();
    decoder.set_max_allowed_table_size(HEADER_TABLE);
    let mut next = receive(server)?;
    if next.kind != SETTINGS {
        return Err(not_http2());
    }
    loop {
        match (next.kind, next.stream) {
            // The response may be on its way though the server has closed, so a write may fail.
            (SETTINGS, CONNECTION) if next.flags & ACK == 0 => {
                let _ = server.send(&frame(SETTINGS, ACK, CONNECTION, &[]));
            }
            (PING, CONNECTION) if next.flags & ACK == 0 => {
                let _ = server.send(&frame(PING, ACK, CONNECTION, &next.payload));
            }
            // A last stream ID of 0 means that our request was dropped. With a higher one the answer
            // still comes.
            (GOAWAY, CONNECTION) if next.payload.starts_with(&[0; 4]) => {
                return Err(not_ready("the server is going away"));
            }
            (RST_STREAM, STREAM) => return Err(not_ready("the server cancelled the call")),
            (HEADERS, STREAM) => {
                response.note_headers(&mut decoder, &header_block(server, &next)?)?
            }
            (DATA, STREAM) => response.body.extend(next.content().ok_or_else(not_http2)?),
            _ => {}
        }
        let has_ended = matches!((next.kind, next.stream), (HEADERS | DATA, STREAM))
            && next.flags & END_STREAM != 0;
        // The server would stop at the window's end, just short of 64 KiB, and wait for us.
        if has_ended || response.body.len() > LARGEST_FRAME {
            return Ok(response);
        }
        next = receive(server)?;
    }
}

/// The content of `first`, and of the frames that continue it.
fn header_block(server: &mut Connection, first: &Frame) -> Result<Vec<u8>, Finding> {
    let mut block = first.content().ok_or_else(not_http2)?.to_vec();
    let mut flags = first.flags;
    while flags & END_HEADERS == 0 {
        let next = receive(server)?;
        if next.kind != CONTINUATION || block.len() + next.payload.len() > LARGEST_MESSAGE {
            return Err(not_http2());
        }
        flags = next.flags;
        block.extend(next.payload);
    }
    Ok(block)
}

impl Response {
    fn note_headers(&mut self, decoder: &mut Decoder, block: &[u8]) -> Result<(), Finding> {
        let decoded = decoder.decode_with_cb(block, |name, value| match &*name {
            b":status" => self.status = Some(text(&value)),
            b"grpc-status" => self.grpc_status = Some(text(&value)),
            b"grpc-message" => self.grpc_message = Some(text(&value)),
            _ => {}
        });
        decoded.map_err(|_| not_http2())
    }
}

impl Frame {
    /// The payload of a DATA or HEADERS frame, without its padding and priority.
    fn content(&self) -> Option<&[u8]> {
        let mut payload = Reader(&self.payload);
        let padding = if self.flags & PADDED == 0 {
            0
        } else {
            payload.byte()?
        };
        if self.kind == HEADERS && self.flags & PRIORITY != 0 {
            payload.bytes(5)?;
        }
        payload.bytes(payload.0.len().checked_sub(padding.into())?)
    }
}

fn frame(kind: u8, flags: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    let length = (payload.len() as u32).to_be_bytes();
    [&length[1..], &[kind, flags], &stream.to_be_bytes(), payload].concat()
}

fn receive(server: &mut Connection) -> Result<Frame, Finding> {
    let [high, middle, low, kind, flags, stream @ ..] = server.receive_array::<9>()?;
    let length = u32::from_be_bytes([0, high, middle, low]) as usize;
    if length > LARGEST_FRAME {
        return Err(not_http2());
    }
    Ok(Frame {
        kind,
        flags,
        // The top bit is reserved.
        stream: u32::from_be_bytes(stream) & (u32::MAX >> 1),
        payload: server.receive(length)?,
    })
}

fn not_http2() -> Finding {
    wrong_protocol("gRPC")
}
