//! The loop of retrying and waiting.

mod fit;
mod stable;

use std::ops::ControlFlow::{self, Break, Continue};
use std::time::{Duration, Instant};

use anyhow::Result;

use self::fit::{Fit, Room};
use super::Run;
use super::pause::{Span, Woke};
use crate::check::set::{Checks, Scope, Verdict};
use crate::model::Mode;
use crate::model::words;
use crate::model::{Outcome, TIMED_OUT};
use crate::report::Verbosity;
use crate::schedule::{Curve, Readiness, Round};
use crate::sys::{Pid, is_past, signals};

/// The least that an attempt may go on for once a `--while-pid` process has ended.
const PATIENCE: Duration = Duration::from_millis(500);
/// How many pending checks a message names. The closing line names all.
const NAMED: usize = 5;

pub(super) struct Retry<'a, 'b> {
    run: &'a mut Run<'b>,
    checks: &'a mut Checks,
    /// The attempts that count toward the limit.
    counted: u64,
    /// When the last attempt or look began.
    began: Instant,
    whole: Whole,
    /// The last attempt was the one fitted in before the deadline.
    fitted: bool,
    pub(super) readiness: Readiness,
}

/// The last attempt or look that left out no check that it needed.
struct Whole {
    began: Instant,
    took: Duration,
    was_cut: bool,
}

/// What follows a failed attempt.
#[derive(Clone, Copy)]
enum Next {
    Attempt {
        after: Duration,
        /// A hook may use up some of the room before the deadline.
        latest: Option<Instant>,
        fitted: bool,
    },
    /// No other fits. A timeout is never reported early, and watching may yet end the wait.
    Deadline(Instant),
}

impl<'a, 'b> Retry<'a, 'b> {
    pub(super) fn new(run: &'a mut Run<'b>, checks: &'a mut Checks) -> Self {
        let (began, readiness) = (
            Instant::now(),
            Readiness {
                failed: Duration::ZERO,
                passed: Duration::ZERO,
            },
        );
        let whole = Whole {
            began,
            took: Duration::ZERO,
            was_cut: false,
        };
        Self {
            run,
            checks,
            counted: 0,
            began,
            whole,
            fitted: false,
            readiness,
        }
    }

    pub(super) fn run(&mut self) -> Result<Outcome> {
        match self.repeat()? {
            // A file may have come while a server or the command used up the time.
            timeout @ Outcome::Timeout(_)
                if self.run.config.policy.need.eq(&crate::model::Need::Any) =>
            {
                Ok(if self.look(&Scope::Files)? == Verdict::Passed {
                    Outcome::Success
                } else {
                    timeout
                })
            }
            outcome => Ok(outcome),
        }
    }

    fn repeat(&mut self) -> Result<Outcome> {
        loop {
            let verdict = self.attempt()?;
            let progress = self.take_progress();
            if let Some(outcome) = self.conclude(verdict) {
                return Ok(outcome);
            } else if let Some(bereft) = self.run.context.bereft() {
                return self.last_look(bereft);
            } else if self.is_exhausted() {
                return Ok(Outcome::MaxAttempts(self.checks.status));
            }
            let round = Round {
                work: progress.into(),
                error: false,
                elapsed: self.run.elapsed(),
            };
            let delay = self.run.schedule.next(round).drawn;
            let next = self.fit(delay);
            self.announce(next);
            if let Next::Attempt { .. } = next {
                self.run.hook()?;
            }
            if let Break(outcome) = self.rest(next)? {
                return Ok(outcome);
            }
        }
    }

    fn attempt(&mut self) -> Result<Verdict> {
        self.run.pause.reset(Some(self.checks));
        let verdict = self.look(&Scope::All);
        match &verdict {
            Ok(Verdict::Failed) => self.run.add_attempt(self.began, Some(self.reason())),
            Err(error) => self.run.add_attempt(self.began, Some(words::error(error))),
            Ok(Verdict::Passed | Verdict::Final) => {}
        }
        verdict
    }

    /// Tries the checks in `scope`. A look between attempts goes on record only if it ends the wait.
    fn look(&mut self, scope: &Scope) -> Result<Verdict> {
        // A last look may be the first try of a check, and then nothing tells how long that should take.
        let unknown = self.run.record.attempts == 0 || self.checks.command_is_untried();
        let lenient = unknown && self.run.context.bereft().is_some();
        self.began = Instant::now();
        self.run
            .context
            .be_patient((!lenient).then(|| PATIENCE.max(self.whole.took * 2)));
        let mut verdict = self.try_checks(scope)?;
        if self.checks.was_whole {
            let was_cut = is_past(self.run.context.cutoff(None));
            self.whole = Whole {
                began: self.began,
                took: self.began.elapsed(),
                was_cut,
            };
        }
        if let (Verdict::Passed, Some(stable)) = (verdict, self.run.config.policy.stable) {
            self.run
                .context
                .be_patient((!lenient).then(|| PATIENCE.max(self.began.elapsed() * 2)));
            verdict = self.hold(stable)?;
        }
        let began = self.began - self.run.context.started;
        if verdict == Verdict::Passed {
            self.readiness.passed = began;
            self.run.add_attempt(self.began, None);
            if self.run.config.verbosity == Verbosity::Verbose {
                self.run
                    .context
                    .console
                    .log(&format!("attempt {} passed", self.run.record.attempts));
            }
        } else if verdict == Verdict::Final {
            self.run.add_attempt(self.began, Some(self.reason()));
        } else if self.checks.was_whole || self.checks.failed_afresh() {
            self.readiness.failed = began;
        }
        Ok(verdict)
    }

    fn try_checks(&mut self, scope: &Scope) -> Result<Verdict> {
        let (began, run) = (Instant::now(), &mut *self.run);
        let verdict = self
            .checks
            .attempt(scope, run.record.attempts + 1, &mut run.context);
        run.record.running += began.elapsed();
        verdict
    }

    /// Counts the attempt, and tells whether it showed anything new to an adaptive schedule.
    fn take_progress(&mut self) -> bool {
        let adaptive = matches!(self.run.config.schedule.curve, Curve::Adaptive(_));
        let progress = self.checks.take_progress() && adaptive && self.run.record.attempts > 1;
        self.counted += u64::from(self.run.config.policy.limits.counts(progress));
        progress
    }

    fn is_exhausted(&self) -> bool {
        self.run
            .config
            .policy
            .limits
            .attempts
            .is_some_and(|attempts| self.counted >= attempts)
    }

    /// The outcome, if an attempt or look has brought one.
    fn conclude(&self, verdict: Verdict) -> Option<Outcome> {
        let late = is_past(self.run.context.deadline);
        match (signals::interrupt(), verdict) {
            (Some(signal), _) => Some(Outcome::Interrupted(signals::model(signal))),
            (_, Verdict::Passed) => Some(Outcome::Success),
            (_, Verdict::Final) if !(late && self.checks.status == TIMED_OUT) => {
                Some(Outcome::Stopped(self.checks.status))
            }
            _ => late.then_some(Outcome::Timeout(TIMED_OUT)),
        }
    }

    /// A `--while-pid` process has `ended`, but may have done its work just before.
    fn last_look(&mut self, (pid, ended): (Pid, Instant)) -> Result<Outcome> {
        // An attempt that had to be cut would only hang again.
        let scope = if self.whole.was_cut || self.is_exhausted() {
            Scope::Files
        } else {
            Scope::All
        };
        let verdict = if self.whole.began < ended {
            self.look(&scope)?
        } else {
            Verdict::Failed
        };
        Ok(self
            .conclude(verdict)
            .unwrap_or(Outcome::ProcessEnded(crate::model::Pid(pid.as_raw()))))
    }

    /// Lengthens `delay` for a server's `Retry-After`, and shortens it for the deadline.
    fn fit(&self, delay: Duration) -> Next {
        let asked = self.checks.asked_rest();
        let Some(deadline) = self.run.context.deadline else {
            return Next::Attempt {
                after: delay.max(asked),
                latest: None,
                fitted: false,
            };
        };
        let left = deadline.saturating_duration_since(Instant::now());
        let took = (!self.checks.asks_only_files()).then_some(self.whole.took);
        match (Room {
            left,
            took,
            asked,
            was_fitted: self.fitted,
        })
        .fit(delay)
        {
            Some(Fit {
                after,
                reserve,
                fitted,
            }) => Next::Attempt {
                after,
                latest: Some(deadline - reserve),
                fitted,
            },
            None => Next::Deadline(deadline),
        }
    }

    fn announce(&mut self, next: Next) {
        let then = match next {
            Next::Attempt { after, .. } => {
                self.run.record.add_delay(after);
                format!("next in {}", words::duration(after))
            }
            Next::Deadline(_) => "no other fits before the deadline".into(),
        };
        if self.run.config.policy.mode == Mode::Retry
            || self.run.config.verbosity == Verbosity::Verbose
        {
            let (number, pending) = (
                self.run.record.attempts,
                crate::check::set::pending(self.checks.standings(), NAMED),
            );
            self.run
                .context
                .console
                .log(&format!("attempt {number} failed: {pending}; {then}"));
        }
    }

    /// Waits until the next attempt is due, looking at the checks whenever there is a sign.
    fn rest(&mut self, next: Next) -> Result<ControlFlow<Outcome>> {
        let span = match next {
            Next::Deadline(until) => Span {
                until,
                wake_from: None,
            },
            Next::Attempt { after, latest, .. } => {
                self.run.span(after, self.checks.asked_rest(), latest)
            }
        };
        if is_past(self.run.context.deadline) && !self.checks.asks_only_files() {
            return Ok(Break(
                self.conclude(Verdict::Failed)
                    .unwrap_or(Outcome::Timeout(TIMED_OUT)),
            ));
        }
        loop {
            if self.run.config.policy.mode == Mode::Wait {
                self.run
                    .context
                    .console
                    .show_status(crate::check::set::pending(self.checks.standings(), NAMED));
            }
            let verdict = match (
                self.run
                    .pause
                    .sleep(span, Some(self.checks), &mut self.run.context),
                next,
            ) {
                (Woke::Due, Next::Attempt { fitted, .. }) => {
                    self.fitted = fitted && is_past(Some(span.until));
                    return Ok(Continue(()));
                }
                (Woke::Due | Woke::Interrupted, _) => Verdict::Failed,
                (Woke::Sign(scope), _) => self.look(&scope)?,
                (Woke::Bereft(bereft), _) => return self.last_look(bereft).map(Break),
            };
            if let Some(outcome) = self.conclude(verdict) {
                return Ok(Break(outcome));
            }
        }
    }

    /// Why the last attempt failed. A lone check needs no name.
    fn reason(&self) -> String {
        let mut checks = self.checks.standings();
        match (checks.next(), checks.next()) {
            (Some(only), None) => only.reason.clone().unwrap_or_default(),
            _ => crate::check::set::pending(self.checks.standings(), NAMED),
        }
    }
}
