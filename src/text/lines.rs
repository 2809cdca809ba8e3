//! Gathers pieces of text into blocks of whole lines.

use std::ops::Range;

use regex_automata::Input;

use super::clean::Cleaner;
use super::decode::Decoder;

/// A line longer than this is searched in overlapping windows, to bound memory.
const LONGEST_LINE: usize = 256 * 1024;
/// How much two windows share, and so the longest match that is sure to be found in such a line.
const OVERLAP: usize = 64 * 1024;
/// Stands for the unknown rest of a line. As a letter, it lets neither `$` nor `\b` match before it.
const MORE: u8 = b'x';

/// Splits a stream into lines, after decoding it and dropping its colour codes.
#[derive(Default)]
pub struct Lines {
    decoder: Decoder,
    cleaner: Cleaner,
    /// The line that has not ended yet.
    open: Vec<u8>,
    /// Whether `open` has lost its beginning, and starts with the overlap.
    windowed: bool,
}

impl Lines {
    /// For a text that is read from its middle on. `head` is how it began, which tells its encoding.
    pub fn resuming(head: &[u8]) -> Self {
        Self {
            decoder: Decoder::resuming(head),
            ..Self::default()
        }
    }

    /// Shows `visit` the lines that `bytes` complete.
    pub fn feed(&mut self, bytes: &[u8], mut visit: impl FnMut(Block)) {
        let known = self.open.len();
        self.decoder
            .decode(bytes, |text| self.cleaner.clean(text, &mut self.open));
        if let Some(end) = memchr::memrchr(b'\n', &self.open[known..]) {
            visit(Block {
                bytes: &self.open[..known + end],
                windowed: self.windowed,
                unfinished: false,
            });
            self.open.drain(..=known + end);
            self.windowed = false;
        }
        if self.open.len() > LONGEST_LINE {
            self.peek(visit);
            self.open.drain(..self.open.len() - OVERLAP);
            self.windowed = true;
        }
    }

    /// Shows `visit` the last line as far as it has come.
    pub fn peek(&mut self, mut visit: impl FnMut(Block)) {
        if !self.open.is_empty() {
            self.open.push(MORE);
            visit(Block {
                bytes: &self.open,
                windowed: self.windowed,
                unfinished: true,
            });
            self.open.pop();
        }
    }

    /// Shows `visit` the last line of a text that has ended.
    pub fn finish(&self, mut visit: impl FnMut(Block)) {
        if !self.open.is_empty() {
            visit(Block {
                bytes: &self.open,
                windowed: self.windowed,
                unfinished: false,
            });
        }
    }
}

/// One or more lines, without the last line feed.
#[derive(Clone, Copy)]
pub struct Block<'a> {
    bytes: &'a [u8],
    /// The first line starts with the overlap.
    windowed: bool,
    /// The last line ends in [`MORE`].
    unfinished: bool,
}

impl<'a> Block<'a> {
    /// A block of lines that have all ended.
    pub(super) fn of(bytes: &'a [u8]) -> Self {
        Self {
            bytes,
            windowed: false,
            unfinished: false,
        }
    }

    /// Whether it begins in the middle of a very long line.
    pub(super) fn is_window(self) -> bool {
        self.windowed
    }

    /// If it is unfinished: its last `length` bytes, as a line that has ended there.
    pub(super) fn as_if_ended(self, length: usize) -> Option<Line<'a>> {
        let (_more, text) = self.bytes.split_last().filter(|_| self.unfinished)?;
        let start = text.len().saturating_sub(length);
        Some(Line(Self {
            bytes: &text[start..],
            windowed: self.windowed || start > 0,
            unfinished: false,
        }))
    }

    /// All of the block as if it were one line, for a single search across it.
    pub(super) fn whole(self) -> Line<'a> {
        Line(self)
    }

    /// Whether it is one line, whose end is still to come.
    pub(super) fn is_unfinished(self) -> bool {
        self.unfinished
    }

    pub(super) fn lines_from_the_last(self) -> impl Iterator<Item = &'a [u8]> {
        self.whole().bytes().rsplit(|&byte| byte == b'\n')
    }

    pub fn lines(self) -> impl Iterator<Item = Line<'a>> {
        let mut start = 0;
        memchr::memchr_iter(b'\n', self.bytes)
            .chain([self.bytes.len()])
            .map(move |end| {
                let line = Line(Block {
                    bytes: &self.bytes[start..end],
                    windowed: self.windowed && start == 0,
                    unfinished: self.unfinished && end == self.bytes.len(),
                });
                start = end + 1;
                line
            })
    }
}

#[derive(Clone, Copy)]
pub struct Line<'a>(Block<'a>);

impl<'a> Line<'a> {
    /// A byte left out at either end still keeps `^` or `$` from matching there.
    fn span(self) -> Range<usize> {
        usize::from(self.0.windowed)..self.0.bytes.len() - usize::from(self.0.unfinished)
    }

    pub(super) fn input(self) -> Input<'a> {
        Input::new(self.0.bytes).range(self.span())
    }

    /// Whether a match that ends at `end` might go on when more of the line comes.
    pub(super) fn may_go_on_from(self, end: usize) -> bool {
        self.0.unfinished && end == self.span().end
    }

    pub(super) fn at(self, range: Range<usize>) -> &'a [u8] {
        &self.0.bytes[range]
    }

    /// The bytes at `range`, unless the window before showed them all.
    pub(super) fn unless_repeated(self, range: Range<usize>) -> Option<&'a [u8]> {
        (!self.0.windowed || range.end > OVERLAP).then(|| &self.0.bytes[range])
    }

    pub fn bytes(self) -> &'a [u8] {
        &self.0.bytes[self.span()]
    }
}
