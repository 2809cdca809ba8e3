//! The patterns of a command line. They are read once all of it is known, since `-F` may come last.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};

use anyhow::{Result, anyhow, ensure};

use crate::model::words;
use crate::text::{Doubt, Pattern, Refusal, Syntax};

const AS_TEXT: &str = "to match it as plain text, add -F";

#[derive(Default)]
pub struct PatternReader {
    syntax: Syntax,
    /// Many checks may share one, which is then compiled once.
    known: RefCell<BTreeMap<(&'static str, OsString), Pattern>>,
    warnings: RefCell<Vec<String>>,
}

impl PatternReader {
    pub fn new(syntax: Syntax) -> Self {
        Self {
            syntax,
            ..Self::default()
        }
    }

    /// The value of an option. `flag` is for messages.
    pub fn read(&self, flag: &'static str, text: &OsStr) -> Result<Pattern> {
        self.read_once(flag, text, |pattern| self.doubt(pattern))
    }

    /// As [`Self::read`], for a pattern of lines that mean a failure. One that never matches shows in
    /// no other way, so there is more to warn of.
    pub fn read_for_failures(&self, flag: &'static str, text: &OsStr) -> Result<Pattern> {
        self.read_once(flag, text, |pattern| {
            if self.syntax == Syntax::Literal && text.as_encoded_bytes().contains(&b'|') {
                Some("under -F, | is plain text and does not mean 'or'".into())
            } else {
                self.doubt(pattern)
            }
        })
    }

    fn read_once(
        &self,
        flag: &'static str,
        text: &OsStr,
        doubt: impl Fn(&Pattern) -> Option<String>,
    ) -> Result<Pattern> {
        let key = (flag, text.to_owned());
        if let Some(pattern) = self.known.borrow().get(&key) {
            return Ok(pattern.clone());
        }
        let pattern = self.compile(flag, text, AS_TEXT)?;
        let warning = doubt(&pattern).map(|doubt| format!("{flag} '{pattern}': {doubt}"));
        self.warnings.borrow_mut().extend(warning);
        self.known.borrow_mut().insert(key, pattern.clone());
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
        self.warnings.borrow().clone()
    }

    fn doubt(&self, pattern: &Pattern) -> Option<String> {
        match (self.syntax, pattern.doubt()) {
            (Syntax::Literal, doubt) | (_, doubt @ Some(Doubt::AsciiClasses)) => {
                doubt.map(Doubt::to_string)
            }
            (Syntax::Regex, doubt) => doubt.map(|doubt| format!("{doubt}; {AS_TEXT}")),
        }
    }
}
