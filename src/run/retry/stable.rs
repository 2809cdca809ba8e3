//! `--stable`: checks that have passed must go on doing so.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::Retry;
use crate::check::set::{Scope, Verdict};
use crate::model::words;
use crate::run::pause::{Span, Woke};
use crate::sys::earliest;

impl Retry<'_, '_> {
    /// Repeats the checks until they have passed, unchanged, for `stable`.
    pub(super) fn hold(&mut self, stable: Duration) -> Result<Verdict> {
        let every = self.run.config.schedule.delay.max(stable / 10);
        let (mut confirmed, mut repeat_at) = (self.began, Instant::now() + every);
        let mut before = self.checks.steady_since();
        while let Some(since) = self
            .checks
            .steady_since()
            .filter(|&since| since + stable > confirmed)
        {
            // A change only starts the time again. But then -n would not bound a file that never settles.
            let restarted = before.replace(since) != Some(since) && self.checks.saw_change();
            let spent = restarted && self.run.config.policy.limits.attempts.is_some();
            let due = repeat_at.min(since + stable);
            let until = earliest([Some(due), self.run.context.deadline]).unwrap_or(due);
            let woke = (!spent).then(|| {
                let status = format!("passing, but not yet stable for {}", words::clock(stable));
                self.run.context.console.show_status(status);
                self.run.pause.sleep(
                    Span {
                        until,
                        wake_from: None,
                    },
                    Some(self.checks),
                    &mut self.run.context,
                )
            });
            let verdict = match woke {
                Some(Woke::Sign(scope)) => self.checks.glance(&scope, &mut self.run.context)?,
                Some(Woke::Due) if until == due => {
                    confirmed = Instant::now();
                    let verdict = self.try_checks(&Scope::All)?;
                    repeat_at = Instant::now() + every;
                    verdict
                }
                _ => {
                    self.checks.unsettle(confirmed.checked_sub(stable));
                    Verdict::Failed
                }
            };
            if verdict != Verdict::Passed {
                return Ok(verdict);
            }
        }
        Ok(Verdict::Passed)
    }
}
