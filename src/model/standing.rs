//! A check as messages and the report show it.

use std::fmt;

use super::{CheckSpec, Reason, Source};

/// How many pending checks a message names as the run goes. The closing line names all.
pub const NAMED: usize = 5;

#[derive(Clone)]
pub struct Standing {
    pub spec: CheckSpec,
    /// `None` if it passes.
    pub failure: Option<Reason>,
}

impl Standing {
    pub fn new(spec: CheckSpec) -> Self {
        Self {
            spec,
            failure: Some(Reason::NotTried),
        }
    }

    pub fn passes(&self) -> bool {
        self.failure.is_none()
    }
}

impl fmt::Display for Standing {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let CheckSpec { kind, target, .. } = &self.spec;
        if self.spec.source != Source::Command {
            write!(out, "{kind} ")?;
        }
        match &self.failure {
            Some(reason) => write!(out, "{target}: {reason}"),
            None => write!(out, "{target}: passed"),
        }
    }
}

/// The checks that do not pass, with their reasons: `most` of them, and how many more there are.
pub fn pending<'a>(checks: impl IntoIterator<Item = &'a Standing>, most: usize) -> String {
    let mut failing = checks.into_iter().filter(|check| !check.passes());
    let named = failing.by_ref().take(most).map(Standing::to_string);
    let named = named.collect::<Vec<_>>().join("; ");
    match failing.count() {
        0 => named,
        more => format!("{named}; and {more} more"),
    }
}
