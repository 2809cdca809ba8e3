//! What a user wants to find in a line: a regular expression, or plain text.

mod syntax;
mod unicode;
mod warnings;

use std::fmt;
use std::sync::Arc;

use memchr::memmem::Finder;
use regex_automata::PatternID;
use regex_automata::meta::Regex;
use regex_syntax::hir::{Hir, HirKind};

use self::syntax::{Classes, Parsed};
pub use self::syntax::{PatternError, Syntax};
pub use self::warnings::PatternWarning;
use super::{Block, Line};
use crate::model::{Variables, words};

/// A match for a longer pattern could fall between the windows of a very long line.
const LONGEST_SOURCE: usize = 64 * 1024;
const LARGEST_COMPILED: usize = 10 * 1024 * 1024;

#[derive(Clone, Debug)]
pub struct Pattern {
    source: Arc<[u8]>,
    regex: Regex,
    /// Stands in for `regex` where that cannot search many lines at once, or only slowly. It
    /// matches all that `regex` does, and maybe more.
    prefilter: Option<Regex>,
    /// Finds a text that every match has, where `regex` would not look for that first.
    required_literal: Option<Arc<Finder<'static>>>,
    /// Finds the source itself, if the regex would pass over it.
    source_finder: Option<Arc<Finder<'static>>>,
    warning: Option<PatternWarning>,
}

impl Pattern {
    /// A regular expression.
    pub fn new(source: &str) -> Result<Self, PatternError> {
        Self::with_syntax(source.as_bytes(), Syntax::Regex)
    }

    pub fn with_syntax(source: &[u8], syntax: Syntax) -> Result<Self, PatternError> {
        if source.len() > LONGEST_SOURCE {
            return Err(PatternError::TooLong);
        }
        if syntax == Syntax::Literal {
            return Self::compile(source, syntax::literal(source)?, syntax);
        }
        let with = |classes| Self::compile(source, syntax::regex(source, classes)?, syntax);
        match with(Classes::AsNeeded) {
            // A Unicode class is hundreds of times the size of an ASCII one.
            Err(PatternError::TooLarge) => Ok(Self {
                warning: Some(PatternWarning::AsciiClasses),
                ..with(Classes::Ascii).map_err(|_| PatternError::TooLarge)?
            }),
            result => result,
        }
    }

    fn compile(source: &[u8], parsed: Parsed, syntax: Syntax) -> Result<Self, PatternError> {
        let Parsed { tree, warning } = parsed;
        let regex = build(&tree)?;
        // `\A` and `\z` mean the ends of a line, and Unicode's `\b` needs the slowest engine.
        let looks = tree.properties().look_set();
        let needs_prefilter = looks.contains_anchor_haystack() || looks.contains_word_unicode();
        let prefilter = needs_prefilter.then(|| build(&without_looks(&tree)));
        let misses_itself = syntax == Syntax::Regex && !regex.is_match(source);
        Ok(Self {
            source: source.into(),
            regex,
            prefilter: prefilter.transpose()?,
            required_literal: required_literal(&tree).map(finder),
            source_finder: misses_itself.then(|| finder(source)),
            warning,
        })
    }

    /// Why it may not mean what its writer thinks.
    pub fn warning(&self) -> Option<&PatternWarning> {
        self.warning.as_ref()
    }

    pub(super) fn source(&self) -> &[u8] {
        &self.source
    }

    /// Whether `bytes` hold the regex's own text, which it does not match.
    pub(super) fn is_literally_in(&self, bytes: &[u8]) -> bool {
        let finder = self.source_finder.as_ref();
        finder.is_some_and(|finder| finder.find(bytes).is_some())
    }

    pub fn has_group(&self) -> bool {
        self.regex.captures_len() > 1
    }

    /// The lines of `block` that match, each with its index there.
    pub fn lines<'a>(&self, block: Block<'a>) -> impl Iterator<Item = (usize, Line<'a>)> {
        // Most blocks hold no match, and one search of the whole shows that far sooner.
        let quickest = self.prefilter.as_ref().unwrap_or(&self.regex);
        let whole = block.whole();
        let lacks = |required_literal: &Arc<Finder>| required_literal.find(whole.bytes()).is_none();
        let may_match =
            !self.required_literal.as_ref().is_some_and(lacks) && quickest.is_match(whole.input());
        let lines = may_match.then(|| block.lines()).into_iter().flatten();
        lines.enumerate().filter(|(_, line)| self.matches(*line))
    }

    pub(super) fn matches(&self, line: Line) -> bool {
        let mut regexes = self.prefilter.iter().chain([&self.regex]);
        regexes.all(|regex| regex.is_match(line.input()))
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
        out.write_str(&words::pattern(&self.source))
    }
}

fn build(tree: &Hir) -> Result<Regex, PatternError> {
    // The cache grows only as it is used. With one that is too small, the slowest engine takes over.
    let cache = if unicode::has_large_class(tree) {
        2 * 1024 * 1024
    } else {
        512 * 1024
    };
    let limits = Regex::config()
        .utf8_empty(false)
        .nfa_size_limit(Some(LARGEST_COMPILED))
        .hybrid_cache_capacity(cache);
    let built = Regex::builder().configure(limits).build_from_hir(tree);
    built.map_err(|_| PatternError::TooLarge)
}

fn finder(text: &[u8]) -> Arc<Finder<'static>> {
    Arc::new(Finder::new(text).into_owned())
}

/// The longest plain text in a regex with Unicode's classes. The engine skips ahead to the `é` of
/// `\w+é` only if `\w` cannot match it, and is otherwise eight times slower.
fn required_literal(tree: &Hir) -> Option<&[u8]> {
    let HirKind::Concat(parts) = tree.kind() else {
        return None;
    };
    let texts = parts.iter().filter_map(|part| match part.kind() {
        HirKind::Literal(text) => Some(&*text.0),
        _ => None,
    });
    let longest = texts.max_by_key(|text| text.len());
    longest.filter(|_| unicode::has_large_class(tree))
}

fn without_looks(tree: &Hir) -> Hir {
    map_leaves(tree, &|leaf| match leaf.kind() {
        HirKind::Look(_) => Hir::empty(),
        _ => leaf.clone(),
    })
}

/// `tree` with each literal, class and assertion replaced by what `change` makes of it.
fn map_leaves(tree: &Hir, change: &dyn Fn(&Hir) -> Hir) -> Hir {
    let map = |part| map_leaves(part, change);
    match tree.kind() {
        HirKind::Repetition(repetition) => Hir::repetition(repetition.with(map(&repetition.sub))),
        HirKind::Capture(capture) => {
            let mut changed = capture.clone();
            *changed.sub = map(&capture.sub);
            Hir::capture(changed)
        }
        HirKind::Concat(parts) => Hir::concat(parts.iter().map(map).collect()),
        HirKind::Alternation(parts) => Hir::alternation(parts.iter().map(map).collect()),
        _ => change(tree),
    }
}
