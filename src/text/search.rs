//! Looks for a pattern and, until it is found, for clues as to why it is not.

use super::clues::Clues;
use super::{Block, Clue, Lines, Pattern};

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

    /// Adds `piece` to `lines`, and tells whether the text matches as far as it has come.
    pub fn feed(&mut self, lines: &mut Lines, piece: &[u8], has_ended: bool) -> bool {
        let mut visit = |block: Block| _ = self.scan(block);
        lines.feed(piece, &mut visit);
        if has_ended {
            lines.finish(visit);
        } else {
            lines.peek(visit);
        }
        self.is_found
    }

    pub fn is_found(&self) -> bool {
        self.is_found
    }

    /// Why the text may not have matched. `None` once it has.
    pub fn clue(&self) -> Option<Clue> {
        if self.is_found {
            return None;
        }
        self.clues.best(&self.pattern)
    }

    /// Whether the regex's own text has gone by. Unlike [`Self::clue`], this costs nothing.
    pub fn saw_pattern_literally(&self) -> bool {
        self.clues.saw_source
    }

    /// Forgets what was seen, to search another text.
    pub fn restart(&mut self) {
        self.clues = Clues::default();
        self.is_found = false;
    }
}
