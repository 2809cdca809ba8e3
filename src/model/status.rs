//! A check as messages and the report show it.

use std::fmt;
use std::time::Duration;

use super::{CheckSpec, Reason};

/// How many pending checks a message names as the run goes. The closing line names all.
pub const MOST_CHECKS_NAMED: usize = 5;

#[derive(Clone)]
pub struct CheckStatus {
    pub spec: CheckSpec,
    /// `None` if it passes.
    pub failure: Option<Reason>,
    /// While it passes: when it began to, counted from the start of the run.
    pub ready_at: Option<Duration>,
    /// For `-vv`: some of the text that a try last looked at.
    pub evidence: Vec<String>,
}

impl CheckStatus {
    pub fn new(spec: CheckSpec) -> Self {
        Self {
            spec,
            failure: Some(Reason::NotTried),
            ready_at: None,
            evidence: Vec::new(),
        }
    }

    pub fn pass(&mut self, now: Duration) {
        self.failure = None;
        self.ready_at.get_or_insert(now);
    }

    pub fn fail(&mut self, reason: Reason) {
        self.failure = Some(reason);
        self.ready_at = None;
    }

    /// False for a check of `--fail-if`, which messages and the report do not list.
    pub fn is_awaited(&self) -> bool {
        self.spec.fail_if.is_none()
    }

    pub fn passes(&self) -> bool {
        self.failure.is_none()
    }
}

impl fmt::Display for CheckStatus {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let name = &self.spec;
        match &self.failure {
            Some(reason) => write!(out, "{name}: {reason}"),
            None => write!(out, "{name}: passed"),
        }
    }
}

/// The checks that do not pass, with their reasons: `most` of them, and how many more there are.
pub fn describe_pending<'a>(
    checks: impl IntoIterator<Item = &'a CheckStatus>,
    most: usize,
) -> String {
    let mut failing = checks.into_iter().filter(|check| !check.passes());
    let named = failing.by_ref().take(most).map(CheckStatus::to_string);
    let named = named.collect::<Vec<_>>().join("; ");
    match failing.count() {
        0 => named,
        more => format!("{named}; and {more} more"),
    }
}
