//! A failed command's last lines, each with what the rules find in it.

use std::ops::Range;

use super::table::{Heading, Section, Sign, TABLE};

/// A line in a box that is this long has probably been wrapped, and goes on in the next.
const WRAPPED: usize = 60;
const BOX_EDGE: &str = "│ ";

pub(super) struct Transcript {
    /// The lines with no margins and no blank ones, each ended by a line feed.
    pub text: String,
    pub lines: Vec<Line>,
}

pub(super) struct Line {
    span: Range<usize>,
    /// Those whose rules cover it, in the order of the table.
    headings: Vec<&'static Heading>,
    is_indented: bool,
}

impl Transcript {
    pub fn new(output: &str) -> Self {
        let (mut text, mut lines) = (String::new(), Vec::new());
        let margin = Section::of(&Heading::Margin).regex();
        for line in unwrap_boxes(output).lines() {
            let line = line[margin.find(line).map_or(0, |found| found.end())..].trim_end();
            if !line.is_empty() {
                lines.push(Line {
                    span: text.len()..text.len() + line.len() + 1,
                    headings: Vec::new(),
                    is_indented: line.starts_with([' ', '\t']),
                });
                text.extend([line, "\n"]);
            }
        }
        let mut transcript = Self { text, lines };
        for section in TABLE.iter() {
            transcript.mark(section);
        }
        transcript
    }

    fn mark(&mut self, section: &'static Section) {
        use Heading::{Delay, HttpStatus, Margin, OwnOutput};
        if matches!(section.heading, Delay | HttpStatus | Margin | OwnOutput) {
            return;
        }
        for found in section.regex().find_iter(&self.text) {
            let first = self
                .lines
                .partition_point(|line| line.span.end <= found.start());
            let covered = self.lines[first..].iter_mut();
            for line in covered.take_while(|line| line.span.start < found.end()) {
                if !line.is(&section.heading) {
                    line.headings.push(&section.heading);
                }
            }
        }
    }

    /// The groups of the rule under `heading` that matches `line`, without those that took no part.
    pub fn captured(&self, heading: &Heading, line: &Line) -> Vec<&str> {
        let text = self.text[line.span.clone()].trim_end();
        let regex = Section::of(heading).regex();
        let mut captures = regex.create_captures();
        regex.captures(text, &mut captures);
        let groups = captures.iter().skip(1).flatten();
        groups.map(|group| &text[group]).collect()
    }
}

impl Line {
    pub fn is(&self, heading: &Heading) -> bool {
        self.headings.contains(&heading)
    }

    pub fn sign(&self) -> Option<Sign> {
        if self.is(&Heading::Ignored) {
            return None;
        }
        self.headings.iter().find_map(|heading| match heading {
            Heading::Sign(sign) => Some(*sign),
            _ => None,
        })
    }

    /// Whether the program that printed it can have ended with `status`.
    pub fn fits(&self, status: u32) -> bool {
        self.headings.iter().all(|heading| match heading {
            Heading::EndsWith(statuses) => statuses.contains(&status),
            _ => true,
        })
    }

    /// Whether it is a part of the error before it, and so no sign that the command went on.
    pub fn is_epilogue(&self, is_own_output: bool) -> bool {
        self.is(&Heading::Epilogue)
            || self.is(&Heading::Ignored)
            || (self.is_indented || is_own_output) && !self.is(&Heading::Failure)
    }
}

/// Joins the lines that Terraform and others wrap to fit a box, since that can split a phrase.
fn unwrap_boxes(output: &str) -> String {
    let mut text = String::new();
    let mut goes_on = false;
    for line in output.lines() {
        let inside = line.strip_prefix(BOX_EDGE);
        match inside.filter(|inside| goes_on && !inside.trim().is_empty()) {
            Some(inside) => text.extend([" ", inside]),
            None => text.extend(["\n", line]),
        }
        goes_on = inside.is_some_and(|inside| inside.len() >= WRAPPED);
    }
    text
}
