//! From a pattern as it was typed to the tree that is compiled.

use std::fmt;

use regex_syntax::ast::parse::Parser;
use regex_syntax::ast::{Assertion, AssertionKind, Ast};
use regex_syntax::hir::translate::TranslatorBuilder;
use regex_syntax::hir::{self, Hir, Look};

use super::unicode;
use super::warnings::{self, PatternWarning};
use crate::text::clean::Cleaner;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Syntax {
    #[default]
    Regex,
    /// `-F`
    Literal,
}

/// What `\w`, `\b`, `.` and case mean in a regex.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Classes {
    /// Unicode's if the regex shows a need for that, and otherwise ASCII's.
    AsNeeded,
    Ascii,
}

/// Why a pattern cannot be used.
#[derive(Debug, PartialEq)]
pub enum PatternError {
    Empty,
    TooLong,
    TooLarge,
    /// Not a regex, for the given cause. `-F` would accept it.
    Invalid(String),
}

impl fmt::Display for PatternError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Empty => out.write_str("the pattern is empty (is a variable unset?)"),
            Self::TooLong => out.write_str("the pattern is longer than 64 KiB; a part of it will do"),
            Self::TooLarge => out.write_str(
                "the regex would take more than 10 MiB; use fewer classes, or + in place of a count such as {1000}",
            ),
            Self::Invalid(cause) => write!(out, "not a valid regex: {cause}"),
        }
    }
}

pub(super) struct Parsed {
    pub tree: Hir,
    pub warning: Option<PatternWarning>,
}

/// Plain text. It loses what the lines that it is compared with lose, such as colour codes.
pub(super) fn literal(source: &[u8]) -> Result<Parsed, PatternError> {
    let is_text = |byte: &u8| !b"\r\n".contains(byte);
    let length = source.iter().rposition(is_text).map_or(0, |last| last + 1);
    let mut text = Vec::new();
    // The line feed brings out any bytes that the cleaner is holding back.
    Cleaner::default().clean(&[&source[..length], b"\n"].concat(), &mut text);
    text.pop();
    if text.is_empty() {
        return Err(PatternError::Empty);
    }
    let warning = text.contains(&b'\n').then_some(PatternWarning::LineBreak);
    let mut parts = vec![Hir::literal(text)];
    if length < source.len() {
        parts.push(Hir::look(Look::EndLF));
    }
    let tree = Hir::concat(parts);
    Ok(Parsed { tree, warning })
}

pub(super) fn regex(source: &[u8], classes: Classes) -> Result<Parsed, PatternError> {
    let source =
        str::from_utf8(source).map_err(|_| PatternError::Invalid("it is not UTF-8".into()))?;
    if source.trim_matches(['\r', '\n']).is_empty() {
        return Err(PatternError::Empty);
    }
    let parsed = Parser::new().parse(source);
    let mut ast = parsed.map_err(|error| PatternError::Invalid(error.kind().to_string()))?;
    end_at_closing_line_break(&mut ast);

    let has_flag = unicode::has_flag(&ast);
    let wants_unicode = has_flag || classes == Classes::AsNeeded && !source.is_ascii();
    // `\p`, and a class that lists a character beyond ASCII, have no meaning in ASCII.
    let as_ascii = (!wants_unicode).then(|| translate(source, &ast, false));
    let tree = match as_ascii {
        Some(Ok(tree)) => tree,
        _ if classes == Classes::Ascii => return Err(PatternError::TooLarge),
        _ => unicode::translate(source, ast.clone())?,
    };
    let warning = warnings::find(source, &ast, &tree);
    Ok(Parsed { tree, warning })
}

pub(super) fn translate(source: &str, ast: &Ast, is_unicode: bool) -> Result<Hir, PatternError> {
    let mut translator = TranslatorBuilder::new()
        .utf8(false)
        .multi_line(true)
        .unicode(is_unicode)
        .build();
    let refuse = |error: hir::Error| PatternError::Invalid(error.kind().to_string());
    translator.translate(source, ast).map_err(refuse)
}

/// Lines are matched without their ends, so a closing `\n` or `\r\n` becomes `$`.
fn end_at_closing_line_break(ast: &mut Ast) {
    match ast {
        Ast::Group(group) => end_at_closing_line_break(&mut group.ast),
        Ast::Alternation(choice) => choice.asts.iter_mut().for_each(end_at_closing_line_break),
        Ast::Concat(sequence) => {
            let needs_break = |part: &Ast| is_line_break(part) && !is_optional(part);
            let is_ending = |part: &Ast| is_line_break(part) || is_line_end(part);
            let ending = sequence
                .asts
                .iter()
                .rev()
                .take_while(|part| is_ending(part));
            let text_length = sequence.asts.len() - ending.count();
            if sequence.asts[text_length..].iter().any(needs_break) {
                let end = line_end(&sequence.asts[text_length]);
                sequence.asts.truncate(text_length);
                sequence.asts.push(end);
            } else if let Some(last) = sequence.asts[..text_length].last_mut() {
                end_at_closing_line_break(last);
            }
        }
        Ast::Literal(_) if is_line_break(ast) => *ast = line_end(ast),
        _ => {}
    }
}

pub(super) fn is_line_break(ast: &Ast) -> bool {
    match ast {
        Ast::Literal(literal) => matches!(literal.c, '\n' | '\r'),
        Ast::Repetition(repetition) => is_line_break(&repetition.ast),
        _ => false,
    }
}

/// Whether it is `X?` or `X*`.
pub(super) fn is_optional(ast: &Ast) -> bool {
    use regex_syntax::ast::RepetitionKind::{ZeroOrMore, ZeroOrOne};
    matches!(ast, Ast::Repetition(repetition) if matches!(repetition.op.kind, ZeroOrOne | ZeroOrMore))
}

fn is_line_end(ast: &Ast) -> bool {
    matches!(ast, Ast::Assertion(assertion) if assertion.kind == AssertionKind::EndLine)
}

fn line_end(in_place_of: &Ast) -> Ast {
    Ast::assertion(Assertion {
        span: *in_place_of.span(),
        kind: AssertionKind::EndLine,
    })
}

/// What `ast` is directly made of.
pub(super) fn parts(ast: &Ast) -> &[Ast] {
    match ast {
        Ast::Group(group) => std::slice::from_ref(&group.ast),
        Ast::Repetition(repetition) => std::slice::from_ref(&repetition.ast),
        Ast::Alternation(choice) => &choice.asts,
        Ast::Concat(sequence) => &sequence.asts,
        _ => &[],
    }
}

/// `ast` itself, and all that is in it.
pub(super) fn nodes(ast: &Ast) -> Vec<&Ast> {
    let inner = parts(ast).iter().flat_map(nodes);
    [ast].into_iter().chain(inner).collect()
}

/// How `ast` is written in `source`.
pub(super) fn source_of<'a>(source: &'a str, ast: &Ast) -> &'a str {
    &source[ast.span().start.offset..ast.span().end.offset]
}
