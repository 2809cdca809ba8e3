//! A user's regular expression.

use std::fmt;

use regex_automata::PatternID;
use regex_automata::meta::Regex;
use regex_automata::util::syntax;

use super::{Block, Line};
use crate::model::{Variables, words};

#[derive(Clone, Debug)]
pub struct Pattern {
    source: String,
    regex: Regex,
    /// `\A` and `\z` mean the ends of a line, which a search of many lines at once would pass over.
    needs_single_lines: bool,
}

impl Pattern {
    pub fn new(source: &str) -> Result<Self, String> {
        if source.is_empty() {
            return Err("the regex is empty (is a variable unset?)".into());
        }
        let config = syntax::Config::new().utf8(false).multi_line(true);
        // Classes are ASCII, but one that lists other characters, as [✓✔] does, only parses as Unicode.
        let tree = syntax::parse_with(source, &config.unicode(false)).or_else(|error| {
            let error = error.to_string();
            let cause = error.rsplit("error: ").next().unwrap_or_default();
            let hint = if cause.contains("Unicode not allowed") {
                "; write such a class as (?u:[✓✔])"
            } else {
                ""
            };
            syntax::parse_with(source, &config)
                .map_err(|_| format!("not a valid regex: {cause}{hint}"))
        })?;
        let limits = Regex::config()
            .utf8_empty(false)
            .hybrid_cache_capacity(512 * 1024);
        let regex = Regex::builder().configure(limits).build_from_hir(&tree);
        Ok(Self {
            source: source.into(),
            regex: regex.map_err(|error| format!("not a usable regex: {error}"))?,
            needs_single_lines: tree.properties().look_set().contains_anchor_haystack(),
        })
    }

    pub fn has_group(&self) -> bool {
        self.regex.captures_len() > 1
    }

    /// The lines of `block` that match, each with its index there.
    pub fn lines<'a>(&self, block: Block<'a>) -> impl Iterator<Item = (usize, Line<'a>)> {
        // Most blocks hold no match, and one search of the whole shows that far sooner.
        let hopeful = self.needs_single_lines || self.regex.is_match(block.whole().input());
        let lines = hopeful.then(|| block.lines()).into_iter().flatten();
        lines
            .enumerate()
            .filter(|(_, line)| self.regex.is_match(line.input()))
    }

    pub fn is_in(&self, block: Block) -> bool {
        self.lines(block).next().is_some()
    }

    /// What each named group holds in a `line` that matches. `None` if more of the line may yet
    /// change that, as it would for a port of which only the first digits have come.
    pub(super) fn named_captures(&self, line: Line) -> Option<Variables> {
        let names = self
            .regex
            .group_info()
            .pattern_names(PatternID::ZERO)
            .flatten();
        let names: Vec<&str> = names.collect();
        if names.is_empty() {
            return Some(Variables::new());
        }
        let found = self.regex.captures_iter(line.input()).next()?;
        let text = |name: &str| {
            found
                .get_group_by_name(name)
                .map(|span| line.at(span.range()))
        };
        let capture = |name: &str| (name.into(), text(name).unwrap_or_default().into());
        let is_final = !line.may_go_on_from(found.get_match()?.end());
        is_final.then(|| names.into_iter().map(capture).collect())
    }

    /// What `group` captured in each match in `block`. Group 0 is the whole match.
    pub fn captures<'a>(&self, block: Block<'a>, group: usize) -> impl Iterator<Item = &'a [u8]> {
        self.lines(block).flat_map(move |(_, line)| {
            let spans = self
                .regex
                .captures_iter(line.input())
                .filter_map(move |found| found.get_group(group));
            spans.filter_map(move |span| line.unless_repeated(span.range()))
        })
    }
}

/// As it was typed, but safe to show.
impl fmt::Display for Pattern {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&words::excerpt(self.source.as_bytes()))
    }
}
