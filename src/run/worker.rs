//! The worker's loop: drain the work, then sleep for as long as the load suggests.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::Run;
use crate::check::command::{CommandCheck, Judgement, Stop};
use crate::check::set::Standing;
use crate::cli::values::Codes;
use crate::model::Truth;
use crate::model::words;
use crate::model::{FAILED, Outcome};
use crate::process::Loss;
use crate::report::{Load, Verbosity};
use crate::schedule::Round;
use crate::sys::{earliest, is_past, signals};

/// What one run of the command came to.
#[derive(Clone, Copy)]
enum Job {
    Worked(u64),
    Idle,
    Error { status: u8, fatal: bool },
}

impl Job {
    /// With the reason why it was no work.
    fn of(run: &Judgement, idle_on: Option<&Codes>) -> (Self, String) {
        let listed = run
            .exit
            .zip(idle_on)
            .is_some_and(|(exit, codes)| codes.contains(exit));
        let ruled_out = matches!(
            run.stop,
            Some(Stop::Matched | Stop::Listed | Stop::Unrunnable)
        );
        match (run.truth, &run.seen.bad_count, run.seen.work) {
            _ if listed && !ruled_out => (Self::Idle, "idle".into()),
            (Truth::Holds, Some(text), _) => {
                let reason = format!("--work-count captured '{text}', not a number");
                (
                    Self::Error {
                        status: FAILED,
                        fatal: false,
                    },
                    reason,
                )
            }
            (Truth::Holds, None, Some(0)) => (Self::Idle, "idle".into()),
            (Truth::Holds, None, work) => (Self::Worked(work.unwrap_or(1)), String::new()),
            _ => (
                Self::Error {
                    status: run.status,
                    fatal: run.stop.is_some(),
                },
                run.failure(),
            ),
        }
    }
}

pub(super) struct Worker<'a, 'b> {
    run: &'a mut Run<'b>,
    command: &'a mut CommandCheck,
    standing: &'a mut Standing,
    last_work: Instant,
}

impl<'a, 'b> Worker<'a, 'b> {
    pub(super) fn new(
        run: &'a mut Run<'b>,
        command: &'a mut CommandCheck,
        standing: &'a mut Standing,
    ) -> Self {
        Self {
            last_work: run.context.started,
            run,
            command,
            standing,
        }
    }

    pub(super) fn run(&mut self) -> Result<Outcome> {
        loop {
            self.load().rounds += 1;
            let mut work = 0u64;
            let last = loop {
                let (began, bereft) = (Instant::now(), self.run.context.bereft());
                let job = self.job()?;
                // Only a run that began late enough can tell that no work came in the meantime.
                let idle_enough = !matches!(job, Job::Worked(_))
                    && self.idle_until().is_some_and(|until| began >= until);
                match (self.conclude(job), bereft, job) {
                    (Some(outcome), ..) => return Ok(outcome),
                    (_, Some((pid, _)), _) => {
                        return Ok(Outcome::ProcessEnded(crate::model::Pid(pid.as_raw())));
                    }
                    _ if idle_enough => return Ok(end(job, Outcome::Stopped)),
                    (.., Job::Worked(amount)) => work = work.saturating_add(amount),
                    _ => break job,
                }
            };
            self.rest(work, matches!(last, Job::Error { .. }))?;
            if let Some(outcome) = self.conclude(last) {
                return Ok(outcome);
            }
        }
    }

    fn job(&mut self) -> Result<Job> {
        self.run.pause.reset(None);
        let (began, config) = (Instant::now(), self.run.config);
        let run = self
            .command
            .run(self.run.record.attempts + 1, &mut self.run.context);
        self.run.record.running += began.elapsed();
        let run =
            run.inspect_err(|error| self.run.add_attempt(began, Some(words::error(error))))?;

        let (mut job, mut reason) = Job::of(
            &run,
            config
                .command
                .as_ref()
                .and_then(|command| command.idle_on.as_ref()),
        );
        if let Job::Worked(amount) = job {
            self.last_work = Instant::now();
            self.load().work = self.load().work.saturating_add(amount);
            if let Some(loss) = self.command.runner.output.accept(&mut self.run.context)? {
                (job, reason) = (
                    Job::Error {
                        status: loss.status(),
                        fatal: true,
                    },
                    loss.reason().into(),
                );
            }
        } else {
            self.command.runner.output.reject(&mut self.run.context)?;
        }

        let error = matches!(job, Job::Error { .. });
        self.load().errors += u64::from(error && signals::interrupt().is_none());
        let truth = if error { Truth::Fails } else { Truth::Holds };
        self.standing
            .update(truth, reason.clone(), 0, false, &self.run.context);
        self.run
            .add_attempt(began, Some(reason).filter(|reason| !reason.is_empty()));
        if let (Job::Worked(amount), Verbosity::Verbose) = (job, config.verbosity) {
            self.run
                .context
                .console
                .log(&format!("run {}: {amount} done", self.run.record.attempts));
        }
        Ok(job)
    }

    /// The outcome, if a signal, a rule, a limit or the loss of its reader ends the worker after `job`.
    fn conclude(&mut self, job: Job) -> Option<Outcome> {
        match (signals::interrupt(), job) {
            (Some(signal), _) => Some(Outcome::Interrupted(signals::model(signal))),
            (
                _,
                Job::Error {
                    status,
                    fatal: true,
                },
            ) => Some(Outcome::Stopped(status)),
            _ if is_past(self.run.context.deadline) => Some(end(job, Outcome::Timeout)),
            _ if self.run.config.policy.limits.attempts == Some(self.run.record.attempts) => {
                Some(end(job, Outcome::MaxAttempts))
            }
            // The next job would take an item, and have nowhere to put its result.
            _ if self.command.runner.output.reader_is_gone() => {
                let loss = Loss::ReaderGone;
                self.standing.update(
                    Truth::Unknown,
                    loss.reason().into(),
                    0,
                    false,
                    &self.run.context,
                );
                Some(Outcome::Stopped(loss.status()))
            }
            _ => None,
        }
    }

    fn rest(&mut self, work: u64, error: bool) -> Result<()> {
        let delay = self
            .run
            .schedule
            .next(Round {
                work,
                error,
                elapsed: self.run.elapsed(),
            })
            .drawn;
        self.run.record.add_delay(delay);
        if error || self.run.config.verbosity == Verbosity::Verbose {
            let what = if error {
                format!(" failed: {}", self.standing)
            } else {
                ": idle".into()
            };
            self.run.context.console.log(&format!(
                "run {}{what}; next in {}",
                self.run.record.attempts,
                words::duration(delay)
            ));
        }
        if error
            && self
                .run
                .context
                .deadline
                .is_none_or(|deadline| Instant::now() + delay < deadline)
        {
            self.run.hook()?;
        }
        let span = self.run.span(
            delay,
            Duration::ZERO,
            earliest([self.run.context.deadline, self.idle_until()]),
        );
        self.run.pause.sleep(span, None, &mut self.run.context);
        Ok(())
    }

    fn idle_until(&self) -> Option<Instant> {
        self.run
            .config
            .policy
            .limits
            .idle
            .map(|idle| self.last_work + idle)
    }

    fn load(&mut self) -> &mut Load {
        self.run.record.load.get_or_insert_default()
    }
}

/// Reaching a limit is how a worker succeeds, unless its last run was an error.
fn end(last: Job, otherwise: fn(u8) -> Outcome) -> Outcome {
    if let Job::Error { status, .. } = last {
        otherwise(status)
    } else {
        Outcome::Success
    }
}
