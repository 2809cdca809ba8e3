//! The patterns of a command line. They are read once all of it is known, since `-F` may come last.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};

use anyhow::{Result, anyhow, ensure};

use crate::model::words;
use crate::text::{Pattern, PatternError, PatternWarning, Syntax};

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
        self.read_once(flag, text, |pattern| self.warning(pattern))
    }

    /// As [`Self::read`], for a pattern of lines that mean a failure. One that never matches shows in
    /// no other way, so there is more to warn of.
    pub fn read_for_failures(&self, flag: &'static str, text: &OsStr) -> Result<Pattern> {
        self.read_once(flag, text, |pattern| {
            if self.syntax == Syntax::Literal && text.as_encoded_bytes().contains(&b'|') {
                Some("under -F, | is plain text and does not mean 'or'".into())
            } else {
                self.warning(pattern)
            }
        })
    }

    fn read_once(
        &self,
        flag: &'static str,
        text: &OsStr,
        warning: impl Fn(&Pattern) -> Option<String>,
    ) -> Result<Pattern> {
        let key = (flag, text.to_owned());
        if let Some(pattern) = self.known.borrow().get(&key) {
            return Ok(pattern.clone());
        }
        let pattern = self.compile(flag, text, AS_TEXT)?;
        let warning = warning(&pattern).map(|warning| format!("{flag} '{pattern}': {warning}"));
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
        Pattern::with_syntax(source, self.syntax).map_err(|error| match error {
            PatternError::Invalid(_) => {
                let shown = words::pattern(source);
                anyhow!("invalid {flag}: '{shown}': {error}; {advice}")
            }
            _ => anyhow!("invalid {flag}: {error}"),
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

    fn warning(&self, pattern: &Pattern) -> Option<String> {
        match (self.syntax, pattern.warning()) {
            (Syntax::Literal, warning) | (_, warning @ Some(PatternWarning::AsciiClasses)) => {
                warning.map(PatternWarning::to_string)
            }
            (Syntax::Regex, warning) => warning.map(|warning| format!("{warning}; {AS_TEXT}")),
        }
    }
}
