//! The machine that polls for work: it drains the work, then rests as long as the load suggests.
//!
//! ```text
//! Starting → Working → Judging ─ work ────────────────→ Working
//!                         │    ─ idle ──────→ Resting → Working
//!                         │    ─ error → Hook → Resting
//!                         └ a limit or a rule → Stopping → Done
//! ```
//!
//! The deadline and `--while-pid` never cut a job short. They only keep the next from starting. So does
//! TERM under `--drain`, until its time is up.

use std::ops::RangeInclusive;
use std::time::Duration;

use super::activity::Activity;
use super::clock::earliest;
use super::run::{Pause, Run};
use super::{Order, Task, Time};
use crate::model::{
    CheckSpec, CheckStatus, Cut, Event, Outcome, Reason, Signal, TIMED_OUT, WorkResult, WorkTotals,
};
use crate::schedule::Feedback;

const COMMAND: Task = Task::Check(0);
/// How a shell tells of a signal. A higher status, such as the 255 of ssh, is an ordinary error.
const SIGNAL_STATUSES: RangeInclusive<u32> = 129..=192;

#[derive(Clone)]
enum Phase {
    Starting,
    Working,
    /// The job that `began` then has ended.
    Judging {
        began: Time,
    },
    Hook {
        delay: Duration,
        since: Time,
    },
    Resting {
        pause: Pause,
        since: Time,
    },
    Stopping(Outcome),
    Done,
}

pub(super) struct Worker {
    pub status: CheckStatus,
    phase: Phase,
    command: Activity,
    last_job: WorkResult,
    /// When work was last done, or else the start.
    last_work: Time,
    /// What has been done since the last rest.
    round_work: u64,
    lost_output: Option<(Reason, u32)>,
    drain: Option<Drain>,
}

/// A signal that takes effect only if the job or the hook is still running at `until`.
#[derive(Clone, Copy)]
struct Drain {
    signal: Signal,
    until: Time,
}

impl Worker {
    pub(super) fn new(command: CheckSpec) -> Self {
        Self {
            status: CheckStatus::new(command),
            phase: Phase::Starting,
            command: Activity::Idle,
            last_job: WorkResult::Idle,
            last_work: Time::ZERO,
            round_work: 0,
            lost_output: None,
            drain: None,
        }
    }

    pub(super) fn output_lost(&mut self, reason: Reason, status: u32) {
        self.lost_output = Some((reason, status));
    }

    /// A second signal changes nothing, since `timeout` sends two.
    pub(super) fn begin_drain(&mut self, signal: Signal, run: &mut Run) {
        if self.drain.is_some() {
            return;
        }
        let limit = run.policy.limits.drain.unwrap_or_default();
        let until = run.clock.now() + limit;
        self.drain = Some(Drain { signal, until });
        if !self.command.is_idle() {
            run.tell(Event::Draining { limit });
        }
    }

    pub(super) fn job_ended(&mut self, job: WorkResult, run: &mut Run) {
        let now = run.clock.now();
        let began = std::mem::take(&mut self.command).began().unwrap_or(now);
        let failure = match &job {
            WorkResult::Worked(amount) => {
                self.status.pass(now);
                self.last_work = now;
                self.round_work = self.round_work.saturating_add(*amount);
                totals(run).work = totals(run).work.saturating_add(*amount);
                run.tell(Event::Worked {
                    number: run.record.attempts + 1,
                    amount: *amount,
                });
                None
            }
            WorkResult::Idle => {
                self.status.pass(now);
                Some("idle".to_owned())
            }
            WorkResult::Failed { reason, status, .. }
            | WorkResult::Fatal { reason, status, .. } => {
                run.last_status = *status;
                totals(run).errors += u64::from(run.aborted.is_none());
                self.status.fail(reason.clone());
                Some(reason.to_string())
            }
        };
        run.record.add(began, now, failure);
        if let WorkResult::Failed { triage, .. } | WorkResult::Fatal { triage, .. } = job {
            run.note_verdict(triage);
        }
        run.record.running += now - began;
        self.last_job = job;
        if let Phase::Working = self.phase {
            self.phase = Phase::Judging { began };
        }
    }

    pub(super) fn advance(&mut self, run: &mut Run) {
        let is_busy = !self.command.is_idle() || !run.hook.is_idle();
        if let Some(drain) = self.drain
            && is_busy
            && run.clock.reached(drain.until)
        {
            run.abort(Outcome::Interrupted(drain.signal));
        }
        while let Some(next) = self.next_phase(run) {
            match self.phase {
                Phase::Hook { since, .. } => run.record.running += run.clock.now() - since,
                Phase::Resting { since, .. } => run.record.waiting += run.clock.now() - since,
                _ => {}
            }
            self.phase = next;
        }
        if !run.hook.is_idle() && run.is_past_deadline() {
            run.cancel_hook(Cut::TimedOut);
        }
    }

    /// `None` if the machine has to wait.
    fn next_phase(&mut self, run: &mut Run) -> Option<Phase> {
        let now = run.clock.now();
        match self.phase.clone() {
            Phase::Done => None,
            Phase::Stopping(outcome) => self.finish(outcome, run),
            _ if run.aborted.is_some() => run.aborted.clone().map(Phase::Stopping),
            Phase::Starting | Phase::Resting { .. } if self.drain.is_some() => {
                Some(Phase::Stopping(Outcome::Success))
            }
            Phase::Starting => Some(self.begin_round(run)),
            Phase::Working => None,
            Phase::Judging { began } => Some(self.judge(began, run)),
            Phase::Hook { .. } if !run.hook.is_idle() => None,
            Phase::Hook { delay, .. } => {
                let idle_limit = self
                    .idle_limit(run)
                    .map(|limit| limit.max(now + self.retry_after()));
                let latest = earliest([run.deadline(), idle_limit]);
                let pause = run.pause(delay, self.retry_after(), latest);
                Some(Phase::Resting { pause, since: now })
            }
            Phase::Resting { pause, .. } if pause.is_over(run) || run.ended_process.is_some() => {
                Some(match self.limit_reached(run) {
                    Some(outcome) => Phase::Stopping(outcome),
                    None => self.begin_round(run),
                })
            }
            Phase::Resting { .. } => None,
        }
    }

    fn begin_round(&mut self, run: &mut Run) -> Phase {
        totals(run).rounds += 1;
        self.round_work = 0;
        self.begin_job(run)
    }

    fn begin_job(&mut self, run: &mut Run) -> Phase {
        run.forget_wakes();
        self.command = Activity::start(COMMAND, run.record.attempts + 1, run);
        Phase::Working
    }

    /// What follows the job that `began` then.
    fn judge(&mut self, began: Time, run: &mut Run) -> Phase {
        if self.drain.is_some() {
            return Phase::Stopping(self.outcome_of_drain());
        }
        if let Some(outcome) = self.limit_reached(run) {
            return Phase::Stopping(outcome);
        }
        // Only a job that began after these moments can tell that no work came just before them.
        if let Some((pid, _)) = run.ended_process.filter(|&(_, ended)| began >= ended) {
            return Phase::Stopping(Outcome::ProcessEnded(pid));
        }
        if let WorkResult::Worked(_) = self.last_job {
            return self.begin_job(run);
        }
        if self.idle_limit(run).is_some_and(|limit| began >= limit) {
            return Phase::Stopping(self.success_or(Outcome::Stopped));
        }
        self.end_round(run)
    }

    fn end_round(&mut self, run: &mut Run) -> Phase {
        let now = run.clock.now();
        let failed = matches!(self.last_job, WorkResult::Failed { .. });
        let round = Feedback {
            work: self.round_work,
            error: failed,
            elapsed: now,
            ..Feedback::default()
        };
        let delay = run.schedule.next(round).drawn.max(self.retry_after());
        run.record.add_delay(delay);
        run.tell(Event::RoundEnded {
            number: run.record.attempts,
            failed,
            scheduled: delay,
        });
        let another_follows = run.deadline().is_none_or(|deadline| now + delay < deadline);
        if failed && another_follows {
            run.start_hook();
        }
        Phase::Hook { delay, since: now }
    }

    fn limit_reached(&mut self, run: &Run) -> Option<Outcome> {
        if let WorkResult::Fatal { status, .. } = self.last_job {
            Some(Outcome::Stopped(status))
        } else if run.is_past_deadline() {
            Some(self.success_or(Outcome::Timeout))
        } else if run.policy.limits.attempts == Some(run.record.attempts) {
            Some(self.success_or(Outcome::MaxAttempts))
        } else {
            let (reason, status) = self.lost_output.take()?;
            self.status.fail(reason);
            Some(Outcome::Stopped(status))
        }
    }

    /// A worker outlives a job's error, so that does not spoil its end. But a job that was timed out or
    /// killed has not finished.
    fn outcome_of_drain(&self) -> Outcome {
        match self.last_job {
            WorkResult::Fatal { status, .. } => Outcome::Stopped(status),
            WorkResult::Failed { status, .. }
                if status == TIMED_OUT || SIGNAL_STATUSES.contains(&status) =>
            {
                Outcome::Stopped(status)
            }
            _ => Outcome::Success,
        }
    }

    /// The least delay that the last job's output asked for.
    fn retry_after(&self) -> Duration {
        match self.last_job {
            WorkResult::Failed { retry_after, .. } => retry_after,
            _ => Duration::ZERO,
        }
    }

    /// When `--idle-exit` runs out.
    fn idle_limit(&self, run: &Run) -> Option<Time> {
        Some(self.last_work + run.policy.limits.idle?)
    }

    /// Reaching a limit is how a worker succeeds, unless its last run was an error.
    fn success_or(&self, failure: fn(u32) -> Outcome) -> Outcome {
        match self.last_job {
            WorkResult::Failed { status, .. } | WorkResult::Fatal { status, .. } => failure(status),
            WorkResult::Worked(_) | WorkResult::Idle => Outcome::Success,
        }
    }

    fn finish(&mut self, outcome: Outcome, run: &mut Run) -> Option<Phase> {
        self.command = self.command.cancel(COMMAND, run.closing_cut(), run);
        run.cancel_hook(run.closing_cut());
        if !self.command.is_idle() || !run.hook.is_idle() {
            return None;
        }
        // A worker reports its totals, even if it never ran.
        run.record.work_totals.get_or_insert_default();
        run.order(Order::Finish(run.aborted.clone().unwrap_or(outcome)));
        Some(Phase::Done)
    }
}

fn totals(run: &mut Run) -> &mut WorkTotals {
    run.record.work_totals.get_or_insert_default()
}
