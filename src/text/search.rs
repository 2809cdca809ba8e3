//! Looks for a pattern and, until it is found, for clues as to why it is not.

use std::fmt;

use super::{Block, Pattern};

/// So much of a text is examined for its encoding, which keeps the cost flat.
const EXAMINED: usize = 256 * 1024;
/// So much of an unfinished line is tried as if it had ended.
const LINE_TAIL: usize = 4096;

/// Why a text that looks right to a reader has not matched.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Clue {
    NoLineEnd,
    AsWritten,
    Utf16,
    NoBreakSpace,
    NotUtf8,
    SplitAccents,
}

impl fmt::Display for Clue {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::NoLineEnd => "the last line would match, but has no line end yet",
            Self::AsWritten => "the text is there as written, but is read as a regex: add -F",
            Self::Utf16 => {
                "the text looks like UTF-16 with no byte-order mark: convert it to UTF-8"
            }
            Self::NoBreakSpace => {
                "a line would match, but has a no-break space in place of a space"
            }
            Self::NotUtf8 => "the text is not UTF-8: match only its ASCII part",
            Self::SplitAccents => {
                "the text writes accents as characters of their own: match only its ASCII part"
            }
        })
    }
}

/// What to put after a reason: the clue in brackets, if there is one.
pub fn aside(clue: Option<Clue>) -> String {
    clue.map(|clue| format!(" ({clue})")).unwrap_or_default()
}

#[derive(Default)]
pub(super) struct Clues {
    /// The surest of those that more text cannot take back.
    lasting: Option<Clue>,
    awaits_line_end: bool,
    examined: usize,
}

impl Clues {
    /// Takes a `block` that did not bring the search to its end.
    pub fn gather(&mut self, pattern: &Pattern, block: Block) {
        let as_if_ended = block.as_if_ended(LINE_TAIL);
        self.awaits_line_end = as_if_ended.is_some_and(|line| pattern.matches(line));
        let bytes = block.whole().bytes();
        if self.lasting != Some(Clue::AsWritten) && pattern.is_written_in(bytes) {
            self.lasting = Some(Clue::AsWritten);
        }
        if self.lasting.is_none() && self.examined < EXAMINED && !block.is_window() {
            self.lasting = encoding_clue(pattern, bytes);
            // An unfinished line is shown again and again.
            if !block.is_unfinished() {
                self.examined += bytes.len();
            }
        }
    }

    /// The unfinished line has matched as it is.
    pub fn forget_line_end(&mut self) {
        self.awaits_line_end = false;
    }

    pub fn best(&self) -> Option<Clue> {
        let line_end = self.awaits_line_end.then_some(Clue::NoLineEnd);
        line_end.or(self.lasting)
    }
}

fn encoding_clue(pattern: &Pattern, bytes: &[u8]) -> Option<Clue> {
    let source = pattern.source();
    if looks_like_utf16(bytes) {
        Some(Clue::Utf16)
    } else if bytes.is_ascii() {
        None
    } else if matches_with_plain_spaces(pattern, bytes) {
        Some(Clue::NoBreakSpace)
    } else if source.is_ascii() || is_broken_utf8(source) {
        None
    } else if is_broken_utf8(bytes) {
        Some(Clue::NotUtf8)
    } else {
        (has_split_accent(bytes) && !has_split_accent(source)).then_some(Clue::SplitAccents)
    }
}

/// In UTF-16, every other byte of an ASCII text is zero.
fn looks_like_utf16(bytes: &[u8]) -> bool {
    let head = &bytes[..bytes.len().min(256)];
    let is_ascii_pair =
        |four: &[u8]| matches!(four, [1..=127, 0, 1..=127, 0] | [0, 1..=127, 0, 1..=127]);
    let pairs = head.windows(4).filter(|four| is_ascii_pair(four)).count();
    pairs > head.len() / 8
}

fn matches_with_plain_spaces(pattern: &Pattern, bytes: &[u8]) -> bool {
    const SPACES: [char; 2] = ['\u{A0}', '\u{202F}'];
    let text = String::from_utf8_lossy(bytes);
    let mut spaced = text.lines().filter(|line| line.contains(SPACES));
    spaced.any(|line| {
        let is_in = |line: &str| pattern.is_in(Block::of(line.as_bytes()));
        is_in(&line.replace(SPACES, " ")) && !is_in(line)
    })
}

/// A character that is cut off at the end may yet be completed.
fn is_broken_utf8(bytes: &[u8]) -> bool {
    str::from_utf8(bytes).is_err_and(|error| error.error_len().is_some())
}

fn has_split_accent(bytes: &[u8]) -> bool {
    String::from_utf8_lossy(bytes).contains(|c| matches!(c, '\u{300}'..='\u{36F}'))
}

/// Whether any line of a text matches.
pub struct Search {
    pattern: Pattern,
    clues: Clues,
    is_found: bool,
}

impl Search {
    pub fn new(pattern: Pattern) -> Self {
        Self {
            pattern,
            clues: Clues::default(),
            is_found: false,
        }
    }

    /// Gives the first line that matches, and its index in `block`. After that it looks no more.
    pub fn scan<'a>(&mut self, block: Block<'a>) -> Option<(usize, &'a [u8])> {
        if self.is_found {
            return None;
        }
        let found = self.pattern.lines(block).next();
        match found {
            Some(_) => self.is_found = true,
            None => self.clues.gather(&self.pattern, block),
        }
        found.map(|(index, line)| (index, line.bytes()))
    }

    pub fn is_found(&self) -> bool {
        self.is_found
    }

    /// `None` once it is found.
    pub fn clue(&self) -> Option<Clue> {
        self.clues.best().filter(|_| !self.is_found)
    }

    /// Begins another text.
    pub fn restart(&mut self) {
        self.clues = Clues::default();
        self.is_found = false;
    }
}
