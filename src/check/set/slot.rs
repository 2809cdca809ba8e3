//! What is known of one check between tries.

use std::fmt;
use std::time::{Duration, Instant};

use serde::Serialize;

use crate::check::Probe;
use crate::context::Context;
use crate::model::{Again, Finding, Source, Truth};
use std::sync::{Arc, Mutex};

use crate::sys::is_past;

const TIMED_OUT: &str = "timed out";
const NOT_TRIED: &str = "not tried";

/// A check as the report shows it.
#[derive(Serialize)]
pub struct Standing {
    kind: &'static str,
    target: String,
    pub passed: bool,
    /// `None` if it passed.
    pub reason: Option<String>,
    /// Since when it has been passing with this `stamp`.
    #[serde(skip)]
    pub(super) since: Option<Instant>,
    #[serde(skip)]
    stamp: u64,
}

impl Standing {
    pub fn new(kind: &'static str, target: String) -> Self {
        Self {
            kind,
            target,
            passed: false,
            reason: Some(NOT_TRIED.into()),
            since: None,
            stamp: 0,
        }
    }

    pub fn update(
        &mut self,
        truth: Truth,
        reason: String,
        stamp: u64,
        invert: bool,
        context: &Context,
    ) {
        self.passed = truth == if invert { Truth::Fails } else { Truth::Holds };
        let unchanged = self.since.filter(|_| stamp == self.stamp);
        (self.since, self.stamp) = (
            self.passed.then(|| unchanged.unwrap_or_else(Instant::now)),
            stamp,
        );
        self.reason = match self
            .reason
            .take()
            .filter(|earlier| earlier != NOT_TRIED && !earlier.starts_with(TIMED_OUT))
        {
            _ if self.passed => None,
            // The deadline cuts a last attempt however well it is going, which says little about the check.
            Some(earlier) if reason == TIMED_OUT && is_past(context.deadline) => {
                Some(format!("{reason} (before: {earlier})"))
            }
            _ => Some(reason),
        };
    }

    pub(super) fn skip(&mut self) {
        (self.passed, self.reason, self.since) = (false, Some(NOT_TRIED.into()), None);
    }

    /// It passed, but not for as long as `--stable` asks.
    pub(super) fn unsettle(&mut self) {
        (self.passed, self.reason, self.since) = (false, Some("not yet stable".into()), None);
    }
}

impl fmt::Display for Standing {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if self.kind != "command" {
            write!(out, "{} ", self.kind)?;
        }
        write!(
            out,
            "{}: {}",
            self.target,
            self.reason.as_deref().unwrap_or("passed")
        )
    }
}

pub(super) struct Slot {
    pub probe: Arc<Mutex<Box<dyn Probe>>>,
    pub remote: bool,
    pub timeout: Option<Duration>,
    pub standing: Standing,
    /// It has been tried in the current attempt or look.
    pub fresh: bool,
    /// It still passes in the current look, but its file has changed.
    pub changed: bool,
    pub fatal: bool,
    pub knock: bool,
    /// A server's `Retry-After`, counted from when it was `tried`.
    rest: Duration,
    tried: Instant,
    /// It began to pass in the current look.
    turned: bool,
    has_passed: bool,
    had_early_attempt: bool,
}

impl Slot {
    pub(super) fn new(check: crate::config::Check) -> Self {
        let probe = check.probe;
        Self {
            standing: Standing::new(probe.kind(), probe.target()),
            remote: probe.source() == Source::Server,
            timeout: check.timeout,
            probe: Arc::new(Mutex::new(probe)),
            fresh: false,
            changed: false,
            fatal: false,
            knock: false,
            rest: Duration::ZERO,
            tried: Instant::now(),
            turned: false,
            has_passed: false,
            had_early_attempt: false,
        }
    }

    /// Another attempt or look begins.
    pub(super) fn age(&mut self) {
        (self.fresh, self.turned, self.changed) = (false, false, false);
    }

    /// Tells whether this is progress: the check's first pass, or a file larger than ever.
    pub(super) fn update(&mut self, finding: Finding, invert: bool, context: &Context) -> bool {
        let (was_passing, old_stamp) = (self.standing.passed, self.standing.stamp);
        self.standing.update(
            finding.truth,
            finding.reason.to_string(),
            finding.stamp,
            invert,
            context,
        );
        let passed = self.standing.passed;
        let progress = passed && !self.has_passed || finding.progress;
        (self.fresh, self.turned) = (true, passed && !was_passing);
        self.changed = passed && was_passing && finding.stamp != old_stamp;
        (self.fatal, self.knock) = (
            finding.truth == Truth::Fatal,
            finding.again == Again::Knock && !passed,
        );
        (self.rest, self.tried) = (
            match finding.again {
                Again::After(rest) if !passed => rest,
                _ => Duration::ZERO,
            },
            Instant::now(),
        );
        self.has_passed |= passed;
        progress
    }

    pub(super) fn is_resting(&self) -> bool {
        self.tried.elapsed() < self.rest
    }

    /// What is left of its `Retry-After`: all of it, if that has just been given.
    pub(super) fn rest(&self) -> Duration {
        let spent = if self.fresh && self.is_resting() {
            Duration::ZERO
        } else {
            self.tried.elapsed()
        };
        self.rest.saturating_sub(spent)
    }

    /// It has just failed, or we would have heard if it had begun to pass.
    pub(super) fn is_known_to_fail(&self) -> bool {
        !self.standing.passed && (self.fresh || self.knock || !self.remote || self.is_resting())
    }

    pub(super) fn claim_early_attempt(&mut self) -> bool {
        self.turned && !std::mem::replace(&mut self.had_early_attempt, true)
    }
}

/// The checks that do not pass, with their reasons: `most` of them, and how many more there are.
pub fn pending<'a>(checks: impl Iterator<Item = &'a Standing>, most: usize) -> String {
    let mut failing = checks.filter(|check| !check.passed);
    let named: Vec<String> = failing
        .by_ref()
        .take(most)
        .map(Standing::to_string)
        .collect();
    match failing.count() {
        0 => named.join("; "),
        more => format!("{}; and {more} more", named.join("; ")),
    }
}
