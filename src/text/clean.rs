//! Drops what a reader would not see: colour codes, byte-order marks and carriage returns.
//!
//! A carriage return with no line feed, as a progress bar writes it, ends a line too.

const ESCAPE: u8 = 0x1B;
const BELL: u8 = 0x07;
const MARK: [u8; 3] = [0xEF, 0xBB, 0xBF];

/// A state machine over bytes. Its state is the sequence in the middle of which the last piece ended.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Cleaner {
    #[default]
    Text,
    Return,
    /// This many bytes of what may be a byte-order mark have been held back.
    Mark(usize),
    Escape,
    /// `ESC [`: colours and cursor moves.
    Control,
    /// `ESC ]`: titles and links.
    Command,
}

impl Cleaner {
    pub(super) fn clean(&mut self, mut bytes: &[u8], out: &mut Vec<u8>) {
        loop {
            if *self == Self::Text {
                let plain = memchr::memchr3(ESCAPE, b'\r', MARK[0], bytes).unwrap_or(bytes.len());
                out.extend_from_slice(&bytes[..plain]);
                bytes = &bytes[plain..];
            }
            let Some((&byte, rest)) = bytes.split_first() else {
                return;
            };
            *self = self.step(byte, out);
            bytes = rest;
        }
    }

    fn step(self, byte: u8, out: &mut Vec<u8>) -> Self {
        match (self, byte) {
            (Self::Return, b'\r') => self,
            (Self::Return, b'\n') => Self::Text,
            (Self::Mark(2), _) if byte == MARK[2] => Self::Text,
            (Self::Mark(1), _) if byte == MARK[1] => Self::Mark(2),
            (Self::Mark(held), _) => {
                out.extend_from_slice(&MARK[..held]);
                Self::Text.step(byte, out)
            }
            (_, ESCAPE) => Self::Escape,
            (_, b'\r') => {
                out.push(b'\n');
                Self::Return
            }
            (Self::Escape, b'[') => Self::Control,
            (Self::Escape, b']') => Self::Command,
            (Self::Escape, 0x20..=0x2F) | (Self::Control, 0x20..=0x3F) => self,
            (Self::Escape | Self::Control, 0x30..=0x7E) | (Self::Command, BELL) => Self::Text,
            // A line end closes a sequence that was left open, so none can swallow the rest of a log.
            (Self::Command, _) if byte != b'\n' => self,
            _ if byte == MARK[0] => Self::Mark(1),
            _ => {
                out.push(byte);
                Self::Text
            }
        }
    }
}
