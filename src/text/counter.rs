//! Waits for a number of matching lines in text that goes on coming.

use std::collections::VecDeque;

use super::clues::Clues;
use super::{Block, Clue, Pattern, clue_suffix};
use crate::model::{Export, Finding, Truth, Variables, words};

/// How many of the last lines `-vv` shows.
const LAST_LINES: usize = 5;

/// Whether the line that a text has not ended yet has been counted. It is shown again and again as
/// it grows, and must count only once.
#[derive(Clone, Copy, Default)]
pub struct OpenLine {
    is_counted: bool,
}

pub struct MatchCounter {
    pattern: Pattern,
    needed: u64,
    count: u64,
    /// What a reason calls a line that counts.
    noun: &'static str,
    clues: Clues,
    /// What the named groups held in the line that completed the count.
    captures: Variables,
    /// `None` unless evidence is wanted.
    last_lines: Option<LastLines>,
}

#[derive(Default)]
struct LastLines {
    ended: VecDeque<String>,
    open: Option<String>,
}

impl MatchCounter {
    pub fn new(pattern: Pattern, needed: u64, keeps_evidence: bool) -> Self {
        Self {
            pattern,
            needed,
            count: 0,
            noun: "matching line",
            clues: Clues::default(),
            captures: Variables::new(),
            last_lines: keeps_evidence.then(LastLines::default),
        }
    }

    /// The count and the whole pattern, for comparing with another's.
    pub fn goal(&self) -> String {
        format!("{} {}", self.needed, self.pattern.source().escape_ascii())
    }

    /// For a text whose old lines are skipped, and may well match.
    pub fn of_new_lines(self) -> Self {
        Self {
            noun: "new matching line",
            ..self
        }
    }

    pub fn is_complete(&self) -> bool {
        self.count >= self.needed
    }

    /// Counts the lines of `block`. If one completes the count, gives its index there.
    pub fn scan(&mut self, block: Block, open: &mut OpenLine) -> Option<usize> {
        if let Some(last_lines) = &mut self.last_lines {
            last_lines.keep(block);
        }
        if self.is_complete() {
            return None;
        }
        let first_is_counted = open.is_counted;
        open.is_counted &= block.is_unfinished();
        for (index, line) in self.pattern.lines(block) {
            if index == 0 && first_is_counted {
                continue;
            }
            let Some(captures) = self.pattern.named_captures(line) else {
                continue;
            };
            open.is_counted = block.is_unfinished();
            self.count += 1;
            if self.is_complete() {
                self.captures = captures;
                return Some(index);
            }
        }
        self.clues.gather(&self.pattern, block);
        if open.is_counted {
            self.clues.awaits_line_end = false;
        }
        None
    }

    /// Treats the lines as having come, as for a service that is reused and so writes none.
    pub fn mark_complete(&mut self) {
        self.count = self.needed;
    }

    pub fn clue(&self) -> Option<Clue> {
        self.clues.best(&self.pattern)
    }

    pub fn finding(&self) -> Finding {
        let clue = || clue_suffix(self.clue());
        let finding = match self.count {
            _ if self.is_complete() => Finding::new(Truth::Holds, "matched"),
            0 => Finding::new(Truth::Fails, format!("no {}{}", self.noun, clue())),
            count => Finding::new(
                Truth::Fails,
                format!("{count} of {} {}s{}", self.needed, self.noun, clue()),
            ),
        };
        Finding {
            export: Export::Captures(self.captures.clone()),
            evidence: self.evidence(),
            ..finding
        }
    }

    pub fn evidence(&self) -> Vec<String> {
        let Some(LastLines { ended, open }) = &self.last_lines else {
            return Vec::new();
        };
        let lines: Vec<String> = ended.iter().chain(open).cloned().collect();
        lines[lines.len().saturating_sub(LAST_LINES)..].into()
    }
}

impl LastLines {
    fn keep(&mut self, block: Block) {
        self.open = None;
        let lines: Vec<&[u8]> = block.lines_from_the_last().take(LAST_LINES).collect();
        let mut excerpts = lines.into_iter().rev().map(words::excerpt);
        if block.is_unfinished() {
            self.open = excerpts.next();
        }
        self.ended.extend(excerpts);
        self.ended
            .drain(..self.ended.len().saturating_sub(LAST_LINES));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::Lines;

    /// The finding after each piece has been fed and the open line looked at.
    fn after(pattern: &str, needed: u64, pieces: &[&str]) -> Finding {
        let mut counter = MatchCounter::new(Pattern::new(pattern).unwrap(), needed, true);
        let (mut lines, mut open) = (Lines::default(), OpenLine::default());
        for piece in pieces {
            lines.feed(piece.as_bytes(), |block| _ = counter.scan(block, &mut open));
            lines.peek(|block| _ = counter.scan(block, &mut open));
        }
        counter.finding()
    }

    #[test]
    fn a_line_that_comes_in_pieces_counts_once() {
        let finding = after("ready", 3, &["rea", "dy", " at", " last\nready", "\n"]);
        assert_eq!(finding.reason.to_string(), "2 of 3 matching lines");
    }

    #[test]
    fn a_capture_waits_for_the_rest_of_its_line() {
        assert_eq!(
            after(r"port (?<PORT>\d+)", 1, &["port 51"]).truth,
            Truth::Fails
        );
        let finding = after(r"port (?<PORT>\d+)", 1, &["port 51", "73 "]);
        assert_eq!(
            finding.export,
            Export::Captures(vec![("PORT".into(), b"5173".into())])
        );
    }

    #[test]
    fn the_captures_are_those_of_the_line_that_makes_up_the_number() {
        let finding = after(r"(?<N>\d)", 2, &["1\n2\n3\n"]);
        assert_eq!(
            finding.export,
            Export::Captures(vec![("N".into(), b"2".into())])
        );
    }

    #[test]
    fn the_evidence_is_the_last_five_lines() {
        let finding = after("never", 1, &["1\n2\n3\n", "4\n5\n6\n7", "0"]);
        assert_eq!(finding.evidence, ["3", "4", "5", "6", "70"]);
    }
}
