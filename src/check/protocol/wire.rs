//! Reading a peer's message, which may be anything.

use crate::model::{Finding, Truth};

/// No message that a probe waits for comes near this.
pub const LARGEST_MESSAGE: usize = 64 * 1024;

/// The server answered, but is not ready or will not have us.
pub fn not_ready(reason: impl Into<String>) -> Finding {
    Finding::new(Truth::Unknown, reason)
}

/// The peer does not speak `protocol`, or breaks its rules.
pub fn wrong_protocol(protocol: &str) -> Finding {
    not_ready(format!("the reply is not {protocol}"))
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into()
}

/// The part of a message that is still to be read. A read beyond its end gives `None`.
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    pub fn bytes(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }

    pub fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.bytes(N)?.try_into().ok()
    }

    pub fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    /// The bytes before the next NUL, which is passed over.
    pub fn terminated(&mut self) -> Option<&'a [u8]> {
        let bytes = self.bytes(memchr::memchr(0, self.0)?)?;
        self.byte()?;
        Some(bytes)
    }
}
