//! Why a text that looks right to a reader has not matched.
//!
//! A search only gathers what is cheap to gather. The rest is worked out when a reason is needed.

use std::cell::OnceCell;
use std::fmt;

use super::{Block, Pattern};

/// How much of a text's beginning is kept, to be examined if nothing matches.
const SAMPLE: usize = 64 * 1024;
/// How much text is searched a second time, for the regex's source as plain text. Past that, only
/// small blocks are: they come at their writer's pace, while a huge log must be read at full speed.
const SEARCHED_TWICE: usize = 16 * 1024 * 1024;
const SMALL_BLOCK: usize = 32 * 1024;
/// How much of an unfinished line is tried as if it had ended.
const LINE_TAIL: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Clue {
    NoLineEnd,
    AsWritten,
    Utf16,
    NoBreakSpace,
    TrailingSpace,
    Spacing,
    NotUtf8,
    SplitAccents,
    Escaped,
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
            Self::TrailingSpace => "a line would match, but ends in white space",
            Self::Spacing => "the text is there, but with other spacing",
            Self::NotUtf8 => "the text is not UTF-8: match only its ASCII part",
            Self::SplitAccents => {
                "the text writes accents as characters of their own: match only its ASCII part"
            }
            Self::Escaped => {
                r"the text has \u escapes in place of letters: match only its ASCII part"
            }
        })
    }
}

/// What to put after a reason: the clue in brackets, if there is one.
pub fn clue_suffix(clue: Option<Clue>) -> String {
    clue.map(|clue| format!(" ({clue})")).unwrap_or_default()
}

#[derive(Default)]
pub(super) struct Clues {
    /// The regex's own text has been seen.
    pub saw_source: bool,
    /// The unfinished line would match if it ended now.
    pub awaits_line_end: bool,
    bytes_seen: usize,
    sample: Vec<u8>,
    /// How much of the sample is whole lines. The rest will be shown again.
    settled: usize,
    from_sample: OnceCell<Option<Clue>>,
}

impl Clues {
    /// Takes a `block` that did not bring the search to its end.
    pub fn gather(&mut self, pattern: &Pattern, block: Block) {
        let as_if_ended = block.as_if_ended(LINE_TAIL);
        self.awaits_line_end = as_if_ended.is_some_and(|line| pattern.matches(line));
        let bytes = block.whole().bytes();
        if self.bytes_seen < SEARCHED_TWICE || bytes.len() < SMALL_BLOCK {
            self.saw_source = self.saw_source || pattern.is_literally_in(bytes);
        }
        self.bytes_seen = self.bytes_seen.saturating_add(bytes.len());
        if self.settled < SAMPLE && !block.is_window() {
            self.sample.truncate(self.settled);
            self.sample
                .extend_from_slice(&bytes[..bytes.len().min(SAMPLE - self.settled)]);
            self.from_sample.take();
            if !block.is_unfinished() {
                self.sample.push(b'\n');
                self.settled = self.sample.len();
            }
        }
    }

    /// The clue that most likely explains the miss.
    pub fn best(&self, pattern: &Pattern) -> Option<Clue> {
        if self.awaits_line_end {
            Some(Clue::NoLineEnd)
        } else if self.saw_source {
            Some(Clue::AsWritten)
        } else {
            *self
                .from_sample
                .get_or_init(|| examine(pattern, &self.sample))
        }
    }
}

fn examine(pattern: &Pattern, sample: &[u8]) -> Option<Clue> {
    if looks_like_utf16(sample) {
        return Some(Clue::Utf16);
    }
    let text = String::from_utf8_lossy(sample);
    let source = String::from_utf8_lossy(pattern.source());
    let wanted = without_spacing(&source);
    let matches = |line: &str| pattern.is_in(Block::of(line.as_bytes()));
    let near_miss = |line: &str| {
        let line_matches_as = |changed: &str| changed != line && matches(changed);
        if line_matches_as(&line.replace(['\u{A0}', '\u{202F}'], " ")) {
            Some(Clue::NoBreakSpace)
        } else if line_matches_as(line.trim_end()) {
            Some(Clue::TrailingSpace)
        } else {
            let is_there = !wanted.is_empty() && without_spacing(line).contains(&wanted);
            (is_there && !line.contains(&*source)).then_some(Clue::Spacing)
        }
    };
    let mut missed = text.lines().filter(|line| !matches(line));
    missed
        .find_map(near_miss)
        .or_else(|| other_encoding(pattern.source(), sample))
}

/// In UTF-16, every other byte of an ASCII text is zero.
fn looks_like_utf16(sample: &[u8]) -> bool {
    let head = &sample[..sample.len().min(256)];
    let is_two_letters =
        |four: &&[u8]| matches!(four, [1..=127, 0, 1..=127, 0] | [0, 1..=127, 0, 1..=127]);
    head.windows(4).filter(is_two_letters).count() > head.len() / 8
}

/// Keeps one space between words, and none beside punctuation, where JSON's writers differ.
fn without_spacing(text: &str) -> String {
    let mut plain = String::new();
    for word in text.split_whitespace() {
        if plain.ends_with(char::is_alphanumeric) && word.starts_with(char::is_alphanumeric) {
            plain.push(' ');
        }
        plain.push_str(word);
    }
    plain
}

/// How `sample` may spell the characters beyond ASCII that `source` has.
fn other_encoding(source: &[u8], sample: &[u8]) -> Option<Clue> {
    let source = str::from_utf8(source).ok()?;
    let first_unit = source.encode_utf16().find(|&unit| unit > 0x7F)?;
    let text = String::from_utf8_lossy(sample).to_ascii_lowercase();
    let is_accent = |c| matches!(c, '\u{300}'..='\u{36F}');
    // A character that is cut off at the end is no fault.
    if str::from_utf8(sample).is_err_and(|error| {
        error
            .error_len()
            .is_some_and(|length| error.valid_up_to() + length < SAMPLE)
    }) {
        Some(Clue::NotUtf8)
    } else if text.contains(is_accent) && !source.contains(is_accent) {
        Some(Clue::SplitAccents)
    } else {
        text.contains(&format!(r"\u{first_unit:04x}"))
            .then_some(Clue::Escaped)
    }
}
