//! Turns UTF-16 into UTF-8 where a byte-order mark announces it. Any other text passes as it is.

use std::borrow::Cow;

/// A whole text without its byte-order mark. It must begin with an ASCII character, as JSON does,
/// since that shows UTF-16 even where the mark is missing.
pub fn decode_document(bytes: &[u8]) -> Cow<'_, [u8]> {
    let mut decoder = Decoder::resuming(match bytes {
        [1..=255, 0, ..] => &[0xFF, 0xFE],
        [0, 1..=255, ..] => &[0xFE, 0xFF],
        _ => bytes,
    });
    if let Encoding::Utf16(_) = decoder.encoding {
        decoder.decode(bytes, |_| {});
        return decoder
            .decoded
            .trim_start_matches('\u{FEFF}')
            .as_bytes()
            .to_vec()
            .into();
    }
    bytes
        .strip_prefix("\u{FEFF}".as_bytes())
        .unwrap_or(bytes)
        .into()
}

/// Decodes a text that arrives in pieces.
#[derive(Default)]
pub struct Decoder {
    encoding: Encoding,
    /// Bytes that the next piece must complete.
    partial: Vec<u8>,
    decoded: String,
}

#[derive(Clone, Copy, Default)]
enum Encoding {
    #[default]
    Unknown,
    Bytes,
    Utf16(fn([u8; 2]) -> u16),
}

impl Encoding {
    fn of(head: &[u8]) -> Self {
        match head {
            [0xFF, 0xFE, ..] => Self::Utf16(u16::from_le_bytes),
            [0xFE, 0xFF, ..] => Self::Utf16(u16::from_be_bytes),
            [] | [0xFE | 0xFF] => Self::Unknown,
            _ => Self::Bytes,
        }
    }
}

impl Decoder {
    /// For a text that is read from its middle on. `head` is how it began, which tells its encoding.
    pub(super) fn resuming(head: &[u8]) -> Self {
        Self {
            encoding: Encoding::of(head),
            ..Self::default()
        }
    }

    pub fn decode(&mut self, bytes: &[u8], mut emit: impl FnMut(&[u8])) {
        if let Encoding::Bytes = self.encoding {
            return emit(bytes);
        }
        self.partial.extend_from_slice(bytes);
        if let Encoding::Unknown = self.encoding {
            self.encoding = Encoding::of(&self.partial);
        }
        match self.encoding {
            Encoding::Unknown => {}
            Encoding::Bytes => emit(&std::mem::take(&mut self.partial)),
            Encoding::Utf16(unit) => {
                let mut units = self
                    .partial
                    .chunks_exact(2)
                    .map(|pair| unit([pair[0], pair[1]]));
                if units
                    .clone()
                    .next_back()
                    .is_some_and(|last| (0xD800..0xDC00).contains(&last))
                {
                    // The first half of a surrogate pair.
                    units.next_back();
                }
                let used = 2 * units.len();
                self.decoded.clear();
                self.decoded.extend(
                    char::decode_utf16(units).map(|c| c.unwrap_or(char::REPLACEMENT_CHARACTER)),
                );
                self.partial.drain(..used);
                emit(self.decoded.as_bytes());
            }
        }
    }
}
