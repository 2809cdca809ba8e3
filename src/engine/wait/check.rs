//! What is known of one check.

use std::time::Duration;

use crate::engine::activity::Activity;
use crate::engine::run::Run;
use crate::engine::{CheckId, Task, Time};
use crate::model::{Again, CheckSpec, CheckStatus, Cost, Cut, Finding, Reason, Truth};

/// A check's part in the current round.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Turn {
    /// It is still to be asked.
    Due,
    /// The round needs the answer to the try that is under way.
    Asked,
    /// The round needs no more from it. A try that begins now is a look.
    Done,
}

/// The last try that was answered.
#[derive(Clone, Copy)]
pub(super) struct Answer {
    /// The number of the attempt that was open when it came, or else of the next.
    pub attempt: u64,
    pub began: Time,
    pub ended: Time,
    pub truth: Truth,
    /// Always [`Again::OnSchedule`] if it passed.
    pub again: Again,
    pub status: u8,
}

impl Answer {
    pub(super) fn took(self) -> Duration {
        self.ended - self.began
    }
}

/// An unbroken time of passing, with no change to the check's files.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Streak {
    pub since: Time,
    /// It began because a file changed, rather than because the check began to pass.
    pub after_change: bool,
    /// Stands for the state of the files: their identity, size and time.
    stamp: u64,
}

/// What an answer meant, beyond the check's own status.
#[derive(Clone, Copy, Default)]
pub(super) struct News {
    /// It passes, and did not before.
    pub began_to_pass: bool,
    /// It showed something that the run had not seen.
    pub progress: bool,
}

pub(super) struct Check {
    pub id: CheckId,
    pub status: CheckStatus,
    pub activity: Activity,
    pub turn: Turn,
    pub last: Option<Answer>,
    /// `Some` while it passes.
    pub streak: Option<Streak>,
    /// A file event has come since its last try began.
    pub has_event: bool,
    /// If it has answered out of step with the round: when to ask it again, and not before.
    pub repeat_at: Option<Time>,
    /// How often it has been repeated in this round.
    pub repeats: u32,
    /// It has not yet brought an attempt forward.
    pub may_bring_forward: bool,
    /// A try of it had to be cut because the run was ending. Another would only hang again.
    pub was_cut_off: bool,
    has_ever_passed: bool,
}

impl Check {
    pub(super) fn new(id: CheckId, spec: CheckSpec) -> Self {
        Self {
            id,
            status: CheckStatus::new(spec),
            activity: Activity::Idle,
            turn: Turn::Done,
            last: None,
            streak: None,
            has_event: false,
            repeat_at: None,
            repeats: 0,
            may_bring_forward: true,
            was_cut_off: false,
            has_ever_passed: false,
        }
    }

    pub(super) fn cost(&self) -> Cost {
        self.status.spec.source.cost()
    }

    pub(super) fn passes(&self) -> bool {
        self.status.passes()
    }

    pub(super) fn is_fatal(&self) -> bool {
        self.last.is_some_and(|last| last.truth == Truth::Fatal)
    }

    /// Its last answer, if that came at `moment` or later.
    pub(super) fn answer_since(&self, moment: Time) -> Option<Answer> {
        self.last.filter(|last| last.ended >= moment)
    }

    /// The `Retry-After` of its last answer, and what is left of it at `now`.
    pub(super) fn retry_after(&self, now: Time) -> Option<(Duration, Duration)> {
        let last = self.last?;
        match last.again {
            Again::After(asked) if now < last.ended + asked => {
                Some((asked, last.ended + asked - now))
            }
            _ => None,
        }
    }

    pub(super) fn start(&mut self, run: &mut Run) {
        self.activity = Activity::start(Task::Check(self.id), run.record.attempts + 1, run);
        self.has_event = false;
        self.repeat_at = None;
    }

    pub(super) fn cancel(&mut self, cut: Cut, run: &mut Run) {
        self.activity = self.activity.cancel(Task::Check(self.id), cut, run);
    }

    /// Takes in the answer to the try that is under way.
    pub(super) fn answer(&mut self, finding: Finding, run: &Run) -> News {
        let now = run.clock.now();
        let activity = std::mem::take(&mut self.activity);
        let was_cancelled = matches!(activity, Activity::Cancelled { .. });
        let passes = finding.truth.passes(self.status.spec.inverted);
        if self.turn == Turn::Asked {
            self.turn = Turn::Done;
        } else if was_cancelled && self.cost() != Cost::SideEffects {
            // No round needs this try, and being cut says less than the answer before it did.
            if self.last.is_none() {
                self.fail(finding.reason);
            }
            return News::default();
        }
        self.last = Some(Answer {
            attempt: run.record.attempts + 1,
            began: activity.began().unwrap_or(now),
            ended: now,
            truth: finding.truth,
            again: if passes {
                Again::OnSchedule
            } else {
                finding.again
            },
            status: finding.status,
        });
        if !finding.evidence.is_empty() {
            self.status.evidence = finding.evidence;
        }
        let first_pass = passes && !self.has_ever_passed && self.cost() != Cost::SideEffects;
        let news = News {
            began_to_pass: passes && !self.passes(),
            progress: finding.progress || first_pass,
        };
        if passes {
            self.pass(finding.stamp, now);
        } else {
            self.fail(self.explain(finding.reason, run));
        }
        news
    }

    fn pass(&mut self, stamp: u64, now: Time) {
        self.status.pass(now);
        self.has_ever_passed = true;
        if self.streak.is_none_or(|streak| streak.stamp != stamp) {
            self.streak = Some(Streak {
                since: now,
                after_change: self.streak.is_some(),
                stamp,
            });
        }
    }

    pub(super) fn fail(&mut self, reason: Reason) {
        self.status.fail(reason);
        self.streak = None;
    }

    /// The deadline cuts a last try however well it is going, so the reason before it is kept too.
    fn explain(&self, reason: Reason, run: &Run) -> Reason {
        match (&reason, &self.status.failure) {
            (Reason::Cut(Cut::TimedOut), Some(Reason::Found(before))) if run.is_past_deadline() => {
                Reason::TimedOutAfter(before.clone())
            }
            _ => reason,
        }
    }

    /// One of its paths came or went, so its time of stability starts again.
    pub(super) fn disturb(&mut self, now: Time) {
        if let Some(streak) = &mut self.streak {
            streak.since = now;
            streak.after_change = true;
        }
    }

    /// Ends its turn without asking it. What it answered in an earlier round cannot pass this one.
    pub(super) fn skip(&mut self) {
        self.turn = Turn::Done;
        if self.passes() || self.cost() == Cost::SideEffects {
            self.fail(Reason::NotTried);
        }
    }
}
