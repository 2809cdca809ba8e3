//! The patterns of a command line. They are read once all of it is known, since `-F` may come last.

use std::cell::RefCell;
use std::ffi::{OsStr, OsString};

use anyhow::{Result, anyhow, ensure};

use crate::model::words;
use crate::text::{Doubt, Pattern, Refusal, Syntax};

const AS_TEXT: &str = "to match it as plain text, add -F";

#[derive(Default)]
pub struct PatternReader {
    syntax: Syntax,
    /// Many checks may share one, which is then compiled once.
    known: RefCell<Vec<Known>>,
}

struct Known {
    flag: &'static str,
    text: OsString,
    pattern: Pattern,
}

impl PatternReader {
    pub fn new(syntax: Syntax) -> Self {
        Self {
            syntax,
            known: RefCell::default(),
        }
    }

    /// The value of the option `flag`.
    pub fn read(&self, flag: &'static str, text: &OsStr) -> Result<Pattern> {
        let mut known = self.known.borrow_mut();
        if let Some(same) = known.iter().find(|it| it.flag == flag && it.text == text) {
            return Ok(same.pattern.clone());
        }
        let pattern = self.compile(flag, text, AS_TEXT)?;
        known.push(Known {
            flag,
            text: text.into(),
            pattern: pattern.clone(),
        });
        Ok(pattern)
    }

    /// As [`Self::read`], for an option that uses `what` the first group captures.
    pub fn read_with_group(&self, flag: &str, text: &OsStr, what: &str) -> Result<Pattern> {
        let advice = "to match a bracket itself, put a backslash before it";
        let pattern = self.compile(flag, text, advice)?;
        ensure!(
            pattern.has_group(),
            "invalid {flag}: '{pattern}': it needs a group that captures {what}"
        );
        Ok(pattern)
    }

    fn compile(&self, flag: &str, text: &OsStr, advice: &str) -> Result<Pattern> {
        let source = text.as_encoded_bytes();
        Pattern::with_syntax(source, self.syntax).map_err(|refusal| match refusal {
            Refusal::Invalid(_) => {
                let shown = words::pattern(source);
                anyhow!("invalid {flag}: '{shown}': {refusal}; {advice}")
            }
            _ => anyhow!("invalid {flag}: {refusal}"),
        })
    }

    /// Whether `-F` was given, and has had nothing to apply to.
    pub fn is_literal_in_vain(&self) -> bool {
        self.syntax == Syntax::Literal && self.known.borrow().is_empty()
    }

    /// About the patterns that are unlikely to mean what their writer thinks.
    pub fn warnings(&self) -> Vec<String> {
        let known = self.known.borrow();
        let warning =
            |it: &Known| Some(format!("{} '{}': {}", it.flag, it.pattern, self.doubt(it)?));
        known.iter().filter_map(warning).collect()
    }

    fn doubt(&self, known: &Known) -> Option<String> {
        // A fatal line that is missed shows in no other way.
        let lists_lines =
            known.flag == "--stop-match" && known.text.as_encoded_bytes().contains(&b'|');
        match (self.syntax, known.pattern.doubt()) {
            (Syntax::Literal, _) if lists_lines => {
                Some("under -F, | is plain text and does not mean 'or'".into())
            }
            (Syntax::Literal, doubt) | (_, doubt @ Some(Doubt::AsciiClasses)) => {
                doubt.map(Doubt::to_string)
            }
            (Syntax::Regex, doubt) => doubt.map(|doubt| format!("{doubt}; {AS_TEXT}")),
        }
    }
}
