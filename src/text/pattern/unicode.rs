//! Regexes with Unicode's classes, for text that may not be all UTF-8.

use regex_syntax::ast::parse::Parser;
use regex_syntax::ast::{Ast, Flag};
use regex_syntax::hir::{Class, ClassBytes, ClassBytesRange, ClassUnicode, Hir, HirKind};
use regex_syntax::utf8::Utf8Sequences;

use super::map_leaves;
use super::syntax::{self, PatternError, nodes, source_of};

/// A Unicode class takes up to milliseconds to compile, so a regex with more is refused beforehand.
const MOST_CLASSES: usize = 200;
/// A class with more ranges than this, such as `\w`, makes a large automaton.
const SMALL_CLASS: usize = 32;

/// Whether `(?u)` is in it.
pub(super) fn has_flag(ast: &Ast) -> bool {
    let flags = nodes(ast).into_iter().filter_map(|node| match node {
        Ast::Flags(set) => Some(&set.flags),
        Ast::Group(group) => group.flags(),
        _ => None,
    });
    let mut states = flags.map(|flags| flags.flag_state(Flag::Unicode));
    states.any(|state| state == Some(true))
}

pub(super) fn translate(source: &str, mut ast: Ast) -> Result<Hir, PatternError> {
    let openings = ["[", r"\p", r"\P", r"\w", r"\W", r"\S", r"\D"];
    let counts = openings.map(|opening| source.matches(opening).count());
    if counts.iter().sum::<usize>() > MOST_CLASSES {
        return Err(PatternError::TooLarge);
    }
    allow_escaped_bytes(source, &mut ast);
    let tree = syntax::translate(source, &ast, true)?;
    Ok(map_leaves(&tree, &allow_stray_bytes))
}

/// `\xE9` is a byte in an ASCII regex. Here it is that byte, or the character with that number.
fn allow_escaped_bytes(source: &str, ast: &mut Ast) {
    let parts = match ast {
        Ast::Group(group) => std::slice::from_mut(&mut *group.ast),
        Ast::Repetition(repetition) => std::slice::from_mut(&mut *repetition.ast),
        Ast::Alternation(choice) => &mut choice.asts,
        Ast::Concat(sequence) => &mut sequence.asts,
        _ => {
            let text = source_of(source, ast);
            if text.contains(r"\x")
                && let Ok(either) = Parser::new().parse(&format!("(?:{text}|(?-u:{text}))"))
                && syntax::translate(source, &either, true).is_ok()
            {
                *ast = either;
            }
            return;
        }
    };
    for part in parts {
        allow_escaped_bytes(source, part);
    }
}

/// Lets `.`, `\S`, `[^a]` and their like take a byte that is no character, as in a Latin-1 word.
fn allow_stray_bytes(leaf: &Hir) -> Hir {
    match leaf.kind() {
        HirKind::Class(Class::Unicode(class)) if is_negated(class) => {
            let bytes = Hir::class(Class::Bytes(bytes_outside_excluded(class)));
            Hir::alternation(vec![leaf.clone(), bytes])
        }
        _ => leaf.clone(),
    }
}

/// Only a class that says what it leaves out has the last code point, which is no character.
fn is_negated(class: &ClassUnicode) -> bool {
    let last = class.ranges().last();
    last.is_some_and(|range| range.end() == char::MAX)
}

/// The bytes beyond ASCII that are no part of any character that `class` leaves out.
fn bytes_outside_excluded(class: &ClassUnicode) -> ClassBytes {
    let mut left_out = class.clone();
    left_out.negate();
    let mut ranges = vec![ClassBytesRange::new(0, 0x7F)];
    for characters in left_out.ranges() {
        for sequence in Utf8Sequences::new(characters.start(), characters.end()) {
            let bytes = sequence.as_slice().iter();
            ranges.extend(bytes.map(|range| ClassBytesRange::new(range.start, range.end)));
        }
    }
    let mut bytes = ClassBytes::new(ranges);
    bytes.negate();
    bytes
}

pub(super) fn has_large_class(tree: &Hir) -> bool {
    match tree.kind() {
        HirKind::Class(Class::Unicode(class)) => class.ranges().len() > SMALL_CLASS,
        kind => kind.subs().iter().any(has_large_class),
    }
}
