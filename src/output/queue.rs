//! Output that waits for its reader, in pieces that are each one write.

use std::collections::VecDeque;

use super::whole_lines;
use crate::sys::streams::CHUNK;

const CLEAR_LINE: &[u8] = b"\r\x1b[K";

/// Whose output it is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Producer {
    Smartdelay,
    Command,
    Service,
}

impl Producer {
    /// How many of its bytes may wait.
    pub(super) fn share(self) -> usize {
        match self {
            Self::Smartdelay => CHUNK,
            Self::Command => 2 * CHUNK,
            Self::Service => 16 * CHUNK,
        }
    }
}

/// Tells the senders of one producer apart.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Author {
    pub producer: Producer,
    pub number: usize,
}

impl From<Producer> for Author {
    fn from(producer: Producer) -> Self {
        Self {
            producer,
            number: 0,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Layout {
    /// Not a byte is added.
    Data,
    /// A line that one author has left open is ended before another writes.
    Lines,
}

/// Where the destination will stand once all that is queued has been written.
#[derive(Clone, Copy, PartialEq)]
enum Cursor {
    LineStart,
    InLine(Author),
    /// After a line on a terminal that is erased before anything else is written.
    LiveLine,
}

pub(super) struct Piece {
    pub bytes: Vec<u8>,
    pub producer: Producer,
}

pub(super) struct Queue {
    layout: Layout,
    /// No piece is longer.
    piece_size: usize,
    pieces: VecDeque<Piece>,
    /// For each producer, the bytes in `pieces` and in the piece that is being written.
    backlog: [usize; 3],
    cursor: Cursor,
}

impl Queue {
    pub(super) fn new(layout: Layout, piece_size: usize) -> Self {
        Self {
            layout,
            piece_size,
            pieces: VecDeque::new(),
            backlog: [0; 3],
            cursor: Cursor::LineStart,
        }
    }

    pub(super) fn push(&mut self, author: impl Into<Author>, bytes: &[u8]) {
        let author = author.into();
        let Some(last) = bytes.last() else {
            return;
        };
        self.make_way_for(author);
        self.append(author.producer, bytes);
        self.cursor = match last {
            b'\n' => Cursor::LineStart,
            _ => Cursor::InLine(author),
        };
    }

    /// Puts `text` in place of the live line, on a terminal of this `width`.
    pub(super) fn push_live_line(&mut self, text: &str, width: usize) {
        if !self.has_live_line() {
            // A command may have left the cursor in mid-line. Only then does a line's worth of
            // spaces wrap, and so keep the live line from erasing what is there.
            self.append(Producer::Smartdelay, &vec![b' '; width]);
        }
        self.append(
            Producer::Smartdelay,
            &[CLEAR_LINE, text.as_bytes()].concat(),
        );
        self.cursor = Cursor::LiveLine;
    }

    pub(super) fn erase_live_line(&mut self) {
        if self.has_live_line() {
            self.append(Producer::Smartdelay, CLEAR_LINE);
            self.cursor = Cursor::LineStart;
        }
    }

    pub(super) fn has_live_line(&self) -> bool {
        self.cursor == Cursor::LiveLine
    }

    fn make_way_for(&mut self, author: Author) {
        self.erase_live_line();
        let is_anothers_line = matches!(self.cursor, Cursor::InLine(other) if other != author);
        if is_anothers_line && self.layout == Layout::Lines {
            self.append(author.producer, b"\n");
        }
    }

    /// Cuts at the ends of lines. Only a line that is longer than a piece is cut elsewhere.
    fn append(&mut self, producer: Producer, mut bytes: &[u8]) {
        self.backlog[producer as usize] += bytes.len();
        if let Some(last) = self.pieces.back_mut()
            && last.producer == producer
            && last.bytes.len() + bytes.len() <= self.piece_size
        {
            return last.bytes.extend_from_slice(bytes);
        }
        while !bytes.is_empty() {
            let length = match bytes.get(..self.piece_size).map(whole_lines) {
                None => bytes.len(),
                Some(0) => self.piece_size,
                Some(length) => length,
            };
            let (piece, rest) = bytes.split_at(length);
            let piece = piece.into();
            self.pieces.push_back(Piece {
                bytes: piece,
                producer,
            });
            bytes = rest;
        }
    }

    /// Gives each piece in turn to `write`, which says how much it took, until it leaves some.
    pub(super) fn offer(&mut self, mut write: impl FnMut(&[u8]) -> usize) {
        while let Some(piece) = self.pieces.front_mut() {
            let length = write(&piece.bytes);
            self.backlog[piece.producer as usize] -= length;
            if length < piece.bytes.len() {
                piece.bytes.drain(..length);
                return;
            }
            self.pieces.pop_front();
        }
    }

    /// It counts as backlog until it is given to [`Self::release`].
    pub(super) fn pop(&mut self) -> Option<Piece> {
        self.pieces.pop_front()
    }

    pub(super) fn release(&mut self, piece: &Piece) {
        self.backlog[piece.producer as usize] -= piece.bytes.len();
    }

    /// Drops the oldest of a producer's pieces, until it has at most `kept` bytes. Gives how many went.
    pub(super) fn drop_oldest(&mut self, producer: Producer, kept: usize) -> usize {
        let before = self.backlog(producer);
        let backlog = &mut self.backlog[producer as usize];
        self.pieces.retain(|piece| {
            let is_dropped = piece.producer == producer && *backlog > kept;
            *backlog -= if is_dropped { piece.bytes.len() } else { 0 };
            !is_dropped
        });
        before - *backlog
    }

    pub(super) fn backlog(&self, producer: Producer) -> usize {
        self.backlog[producer as usize]
    }

    pub(super) fn total_backlog(&self) -> usize {
        self.backlog.iter().sum()
    }

    pub(super) fn has_pieces(&self) -> bool {
        !self.pieces.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::Producer::{Command, Service, Smartdelay};
    use super::*;

    fn pieces(queue: &mut Queue) -> Vec<String> {
        let pieces = std::iter::from_fn(|| queue.pop());
        let text = |piece: Piece| String::from_utf8(piece.bytes).unwrap();
        pieces.map(text).collect()
    }

    #[test]
    fn an_open_line_is_ended_before_another_source_writes() {
        let mut queue = Queue::new(Layout::Lines, 100);
        queue.push(Command, b"pro");
        queue.push(Command, b"mpt");
        queue.push(Smartdelay, b"failed\n");
        assert_eq!(pieces(&mut queue).concat(), "prompt\nfailed\n");
    }

    #[test]
    fn nothing_is_added_to_data() {
        let mut queue = Queue::new(Layout::Data, 100);
        queue.push(Command, b"4.2");
        queue.push(Smartdelay, b"{}\n");
        assert_eq!(pieces(&mut queue).concat(), "4.2{}\n");
    }

    #[test]
    fn the_live_line_is_erased_before_other_output() {
        let mut queue = Queue::new(Layout::Lines, 100);
        queue.push_live_line("waiting", 2);
        queue.push(Service, b"up\n");
        let written = pieces(&mut queue).concat();
        assert_eq!(written, "  \r\x1b[Kwaiting\r\x1b[Kup\n");
    }

    #[test]
    fn only_the_oldest_of_one_source_is_dropped() {
        let mut queue = Queue::new(Layout::Lines, 4);
        queue.push(Service, b"one\ntwo\n");
        queue.push(Smartdelay, b"we\n");
        queue.push(Service, b"six\n");
        assert_eq!(queue.drop_oldest(Service, 4), 8);
        assert_eq!(pieces(&mut queue), ["we\n", "six\n"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn lines_that_fit_a_piece_are_never_cut(sent in prop::collection::vec("([a-z]{0,15}\n){1,9}", 1..9)) {
            let mut queue = Queue::new(Layout::Lines, 16);
            for (lines, producer) in sent.iter().zip([Service, Service, Smartdelay].into_iter().cycle()) {
                queue.push(producer, lines.as_bytes());
            }
            prop_assert_eq!(queue.total_backlog(), sent.concat().len());
            let pieces = pieces(&mut queue);
            prop_assert!(pieces.iter().all(|piece| piece.len() <= 16 && piece.ends_with('\n')));
            prop_assert_eq!(pieces.concat(), sent.concat());
        }
    }
}
