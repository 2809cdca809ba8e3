//! The last lines of a text of any length.

use super::Block;

/// This much is kept, at the most.
const KEPT: usize = 64 * 1024;
/// A longer line is data and no message, so only its end is kept. It then cannot push out the
/// lines before it.
const LONGEST_LINE: usize = 4096;

#[derive(Default)]
pub struct Tail {
    /// Lines, each with its line feed. It is cut back only once it holds twice what is kept.
    bytes: Vec<u8>,
}

impl Tail {
    pub fn push(&mut self, block: Block) {
        // A window on a very long line is followed by another, which has the line's end.
        if block.is_unfinished() {
            return;
        }
        let mut rest = block.whole().bytes();
        while rest.len() >= LONGEST_LINE {
            let (head, after) = rest.split_at(LONGEST_LINE);
            rest = match memchr::memrchr(b'\n', head) {
                Some(end) => {
                    self.append(&rest[..end]);
                    &rest[end + 1..]
                }
                None => {
                    let excess = memchr::memchr(b'\n', after).unwrap_or(after.len());
                    &rest[excess + 1..]
                }
            };
        }
        self.append(rest);
    }

    fn append(&mut self, lines: &[u8]) {
        if self.bytes.len() > 2 * KEPT {
            self.bytes.drain(..self.bytes.len() - KEPT - 1);
        }
        self.bytes.extend_from_slice(lines);
        self.bytes.push(b'\n');
    }

    /// The lines that fit in what is kept.
    pub fn text(&self) -> String {
        let start = match self.bytes.len().checked_sub(KEPT + 1) {
            Some(cut) => memchr::memchr(b'\n', &self.bytes[cut..]).map_or(0, |end| cut + end + 1),
            None => 0,
        };
        String::from_utf8_lossy(&self.bytes[start..]).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::text::Lines;

    fn tail_of(text: &str, piece: usize) -> Tail {
        let (mut lines, mut tail) = (Lines::default(), Tail::default());
        for bytes in text.as_bytes().chunks(piece) {
            lines.feed(bytes, |block| tail.push(block));
        }
        tail
    }

    #[test]
    fn a_very_long_line_leaves_those_before_it() {
        let text = format!("before\n{}end\nafter\n", "x".repeat(1 << 20));
        let kept = tail_of(&text, 65536).text();
        assert!(kept.starts_with("before\nxx") && kept.ends_with("xend\nafter\n"));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 64,
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn it_keeps_the_last_whole_lines_however_they_arrive(
            lengths in prop::collection::vec(0..2 * LONGEST_LINE, 1..120),
            piece in 1..200_000usize,
        ) {
            let line = |(number, length): (usize, &usize)| format!("{}{number}\n", "x".repeat(*length));
            let lines: Vec<String> = lengths.iter().enumerate().map(line).collect();
            let mut expected = String::new();
            for line in lines.iter().rev() {
                let end = &line[line.len().saturating_sub(LONGEST_LINE)..];
                if expected.len() + end.len() > KEPT {
                    break;
                }
                expected.insert_str(0, end);
            }
            let tail = tail_of(&lines.concat(), piece);
            prop_assert!(tail.bytes.len() < 3 * KEPT);
            prop_assert!(tail.text() == expected);
        }
    }
}
