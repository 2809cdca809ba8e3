//! Patterns that are valid, but unlikely to mean what their writer thinks.

use std::collections::HashSet;
use std::fmt;

use regex_syntax::ast::Ast;
use regex_syntax::hir::Hir;

use super::syntax::{is_line_break, is_optional, nodes, parts, source_of};

/// Words that logs put in brackets, and in which no repeated letter gives that away.
const TAGS: [&str; 10] = [
    "info", "warn", "debug", "trace", "notice", "note", "crit", "fail", "main", "ready",
];

#[derive(Clone, Debug, PartialEq)]
pub enum PatternWarning {
    /// A word in brackets, as in `[ERROR]`.
    BracketedWord(String),
    EmptyChoice,
    /// A log's columns, as in `INFO | ready`.
    SpacedBar,
    AllOptional,
    LineBreak,
    /// The regex would be too large with Unicode's classes, so it was compiled with ASCII's.
    AsciiClasses,
}

impl fmt::Display for PatternWarning {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::BracketedWord(class) => {
                return write!(
                    out,
                    "{class} matches any one of those letters, not the word"
                );
            }
            Self::EmptyChoice => "one side of a | is empty, so every line matches",
            Self::SpacedBar => "| means 'or', so either side of it is enough",
            Self::AllOptional => "? or * makes all of it optional, so every line matches",
            Self::LineBreak => {
                r"lines are matched one at a time, so \n or \r can only end a pattern"
            }
            Self::AsciiClasses => "it is too large for Unicode's classes, so they are ASCII's",
        })
    }
}

pub(super) fn find(source: &str, ast: &Ast, tree: &Hir) -> Option<PatternWarning> {
    let choices = choices(ast);
    let nodes = nodes(ast);
    let word = |node: &Ast| bracketed_word(source, node);
    // Within a longer regex, a class such as [KMG] or [smh] is usually meant.
    let alone = choices.iter().find_map(|choice| word(sole_part(choice)?));
    let mut within = nodes.iter().filter_map(|node| word(node));
    if let Some(word) = alone.or_else(|| within.find(|word| is_surely_a_word(word))) {
        return Some(PatternWarning::BracketedWord(format!("[{word}]")));
    }

    let properties = tree.properties();
    let may_be_empty = properties.minimum_len() == Some(0);
    let is_spaced = |pair: &[&Ast]| {
        source_of(source, pair[0]).ends_with(' ') && source_of(source, pair[1]).starts_with(' ')
    };
    let has_text = nodes.iter().any(|node| matches!(node, Ast::Literal(_)));
    if choices.len() > 1 && choices.iter().any(|choice| choice.is_empty()) {
        Some(PatternWarning::EmptyChoice)
    } else if may_be_empty && has_text && properties.look_set().is_empty() {
        Some(PatternWarning::AllOptional)
    } else if needs_line_break(ast) {
        Some(PatternWarning::LineBreak)
    } else if !source.contains("(?x") && choices.windows(2).any(is_spaced) {
        Some(PatternWarning::SpacedBar)
    } else {
        None
    }
}

/// The alternatives of which any one is a match of the whole.
fn choices(ast: &Ast) -> Vec<&Ast> {
    match ast {
        Ast::Alternation(_) | Ast::Group(_) => parts(ast).iter().flat_map(choices).collect(),
        _ => vec![ast],
    }
}

/// The one part that takes text, beside any `^`, `.*` or `(?i)`.
fn sole_part(ast: &Ast) -> Option<&Ast> {
    let Ast::Concat(sequence) = ast else {
        return Some(ast);
    };
    let takes_text =
        |part: &&Ast| !is_optional(part) && !matches!(part, Ast::Assertion(_) | Ast::Flags(_));
    let mut taking = sequence.asts.iter().filter(takes_text);
    taking.next().filter(|_| taking.next().is_none())
}

/// What a class holds, if that reads as a word. `[Yy]`, `[01]` and `[a-z]` do not.
fn bracketed_word<'a>(source: &'a str, ast: &Ast) -> Option<&'a str> {
    let Ast::ClassBracketed(_) = ast else {
        return None;
    };
    let inner = source_of(source, ast)
        .strip_prefix('[')?
        .strip_suffix(']')?;
    let is_plain = inner
        .chars()
        .all(|c| c.is_alphanumeric() || " _.:".contains(c));
    let lower = inner.to_lowercase();
    let letters: HashSet<char> = lower.chars().filter(|c| c.is_alphabetic()).collect();
    (is_plain && letters.len() > 1).then_some(inner)
}

/// A real class has no letter twice, and does not spell a log level.
fn is_surely_a_word(word: &str) -> bool {
    let mut seen = HashSet::new();
    let repeats_a_letter = word.chars().any(|c| c.is_alphabetic() && !seen.insert(c));
    repeats_a_letter || TAGS.contains(&word.trim().to_lowercase().as_str())
}

fn needs_line_break(ast: &Ast) -> bool {
    !is_optional(ast) && (is_line_break(ast) || parts(ast).iter().any(needs_line_break))
}

#[cfg(test)]
mod tests {
    use super::PatternWarning::*;
    use crate::text::Pattern;

    #[test]
    fn a_likely_mistake_gets_a_warning() {
        let word = |class: &str| BracketedWord(class.into());
        for (source, warning) in [
            ("[ERROR]", word("[ERROR]")),
            ("^[ OK ].*", word("[ OK ]")),
            ("panic|[err]", word("[err]")),
            ("[INFO] Started", word("[INFO]")),
            ("[Ошибка]", word("[Ошибка]")),
            ("ready|", EmptyChoice),
            ("(a||b)", EmptyChoice),
            ("INFO | ready", SpacedBar),
            ("(ready)?", AllOptional),
            (r"one\ntwo", LineBreak),
            (r"é\w{1000}", AsciiClasses),
        ] {
            let pattern = Pattern::new(source).unwrap();
            assert_eq!(pattern.warning(), Some(&warning), "{source}");
        }
    }

    #[test]
    fn an_ordinary_regex_gets_none() {
        for source in [
            "[Rr]eady",
            r"\d+[KMG]B",
            "[0-9]",
            "[✓✔]",
            r"\[ERROR\]",
            "[[:alpha:]]",
            "[^abc]",
            "ready(ing|)",
            "up|ready",
            "^$",
            ".*",
            "(?<LINE>.*)",
            r"ready\r?\n",
            r"ready\n?",
            r"ready(\n|!)",
        ] {
            assert_eq!(Pattern::new(source).unwrap().warning(), None, "{source}");
        }
    }
}
