//! One check: what it last answered, what it may be asked, and when it is next due.

use std::time::Duration;

use super::fit::Room;
use crate::engine::activity::Activity;
use crate::engine::clock::earliest;
use crate::engine::run::Run;
use crate::engine::{CheckId, Task, Time};
use crate::model::{
    Again, CheckSpec, CheckStatus, Cost, Cut, Finding, Need, Reason, Truth, Verdict,
};
use crate::schedule::Feedback;

/// What a try of a free check gets even if it begins at the deadline itself.
const FREE_CHECK_GRACE: Duration = Duration::from_millis(250);

/// A check's part in the current round.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum RoundPart {
    ToBeAsked,
    /// The round needs the answer to the try that is under way.
    Asked,
    /// The round needs no more from it. A try that begins now is a look.
    Done,
}

/// When a check is to be tried outside of a round's order, fast polls apart.
#[derive(Clone, Copy, PartialEq)]
enum NextLook {
    Unplanned,
    /// An event has come since its last try began.
    AtOnce,
    /// It has failed out of step with a round. It is due then, and a server is not asked sooner.
    Repeat(Time),
    /// A try had to be cut because the run was ending. Another would only hang again.
    Never,
}

/// The last try that was answered.
#[derive(Clone, Copy)]
pub(super) struct LastTry {
    /// The number of the attempt that was open when it ended, or else of the next.
    pub attempt: u64,
    pub began: Time,
    pub ended: Time,
    pub truth: Truth,
    /// Always [`Again::OnSchedule`] if it passed.
    pub again: Again,
    pub exit_status: u32,
    pub triage: Option<Verdict>,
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

/// What an answer means to the rest of the wait.
#[derive(Clone, Copy, Default)]
pub(super) struct AnswerEffect {
    /// The check passes, and did not before.
    pub began_to_pass: bool,
    /// It showed something that the run had not seen.
    pub progress: bool,
}

pub(super) struct TrackedCheck {
    pub id: CheckId,
    status: CheckStatus,
    activity: Activity,
    round_part: RoundPart,
    next_look: NextLook,
    /// How many repeats have been planned since a round last closed.
    repeats: u32,
    last: Option<LastTry>,
    /// `Some` while it passes.
    streak: Option<Streak>,
    has_ever_passed: bool,
}

/// What is known of it.
impl TrackedCheck {
    pub fn new(id: CheckId, spec: CheckSpec) -> Self {
        Self {
            id,
            status: CheckStatus::new(spec),
            activity: Activity::Idle,
            round_part: RoundPart::Done,
            next_look: NextLook::Unplanned,
            repeats: 0,
            last: None,
            streak: None,
            has_ever_passed: false,
        }
    }

    pub fn status(&self) -> &CheckStatus {
        &self.status
    }

    pub fn activity(&self) -> Activity {
        self.activity
    }

    pub fn round_part(&self) -> RoundPart {
        self.round_part
    }

    pub fn last(&self) -> Option<LastTry> {
        self.last
    }

    pub fn streak(&self) -> Option<Streak> {
        self.streak
    }

    pub fn cost(&self) -> Cost {
        self.status.spec.source.cost()
    }

    pub fn is_free(&self) -> bool {
        self.cost() == Cost::Free
    }

    pub fn is_command(&self) -> bool {
        self.cost() == Cost::SideEffects
    }

    pub fn passes(&self) -> bool {
        self.status.passes()
    }

    pub fn was_cut_off(&self) -> bool {
        self.next_look == NextLook::Never
    }

    pub fn has_answered_since(&self, moment: Time) -> bool {
        self.last.is_some_and(|last| last.ended >= moment)
    }

    /// When its last try began, if that found a local port with no listener.
    pub fn refused_at(&self) -> Option<Time> {
        let last = self.last?;
        (last.again == Again::FastPoll).then_some(last.began)
    }

    /// What is left at `now` of the `Retry-After` of its last answer.
    pub fn retry_after(&self, now: Time) -> Duration {
        match self.last.map(|last| (last.again, last.ended)) {
            Some((Again::After(asked), ended)) => (ended + asked).saturating_sub(now),
            _ => Duration::ZERO,
        }
    }

    /// Takes in the answer to the try that is under way.
    pub fn answer(&mut self, finding: Finding, run: &Run) -> AnswerEffect {
        let now = run.clock.now();
        let activity = std::mem::take(&mut self.activity);
        if self.round_part == RoundPart::Asked {
            self.round_part = RoundPart::Done;
        } else if matches!(activity, Activity::Cancelled { .. }) && !self.is_command() {
            // No round needs this try, and being cut says less than the answer before it did.
            if self.last.is_none() {
                self.fail(finding.reason);
            }
            return AnswerEffect::default();
        }
        let passes = finding.truth.passes(self.status.spec.inverted);
        self.last = Some(LastTry {
            attempt: run.record.attempts + 1,
            began: activity.began().unwrap_or(now),
            ended: now,
            truth: finding.truth,
            again: if passes {
                Again::OnSchedule
            } else {
                finding.again
            },
            exit_status: finding.status,
            triage: finding.triage,
        });
        if !finding.evidence.is_empty() {
            self.status.evidence = finding.evidence;
        }
        let is_first_pass = passes && !self.has_ever_passed && !self.is_command();
        let news = AnswerEffect {
            began_to_pass: passes && !self.passes(),
            progress: finding.progress || is_first_pass,
        };
        match (finding.reason, &self.status.failure) {
            _ if passes => self.pass(finding.stamp, now),
            // The deadline cuts a last try however well it is going, so the reason before it is kept.
            (Reason::Cut(Cut::TimedOut), Some(Reason::Found(before))) if run.is_past_deadline() => {
                self.fail(Reason::TimedOutAfter(before.clone()));
            }
            (reason, _) => self.fail(reason),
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

    pub fn fail(&mut self, reason: Reason) {
        self.status.fail(reason);
        self.streak = None;
    }

    /// One of its paths came or went, so its time of stability starts again.
    pub fn disturb(&mut self, now: Time) {
        if let Some(streak) = &mut self.streak {
            streak.since = now;
            streak.after_change = true;
        }
    }
}

/// Its part in rounds.
impl TrackedCheck {
    /// A free check is asked anew, since a try that is under way may have begun before a change.
    /// The others are spared that, and such a try counts for this round.
    pub fn join_round(&mut self) {
        let is_try_kept = !self.activity.is_idle() && !self.is_free();
        self.round_part = if is_try_kept {
            RoundPart::Asked
        } else {
            RoundPart::ToBeAsked
        };
    }

    /// Starts the try that the round is waiting for, as soon as the check may be asked.
    pub fn ask(&mut self, is_wanted: bool, run: &mut Run) {
        if self.round_part != RoundPart::ToBeAsked || !self.activity.is_idle() {
            return;
        }
        let is_too_late = run.is_past_deadline() && !self.is_free();
        if !is_wanted || is_too_late || !self.retry_after(run.clock.now()).is_zero() {
            self.skip();
        } else if !self.is_cooling_down(run) {
            self.round_part = RoundPart::Asked;
            self.start(run);
        }
    }

    /// Whether it is a server that answered too recently to be asked again yet. It is asked at
    /// last when `--retry-for` runs out, or its round could stay open for a whole delay more.
    pub fn is_cooling_down(&self, run: &Run) -> bool {
        self.cost() == Cost::ServerLoad
            && run.ended_process.is_none()
            && matches!(self.next_look, NextLook::Repeat(at) if !run.clock.reached(at))
            && !run.have_retries_ended()
    }

    /// Ends its part in the round with the answer that it has.
    pub fn end_part(&mut self) {
        self.round_part = RoundPart::Done;
    }

    /// Ends its part unasked. What it answered in an earlier round cannot pass this one.
    pub fn skip(&mut self) {
        self.end_part();
        if self.passes() || self.is_command() {
            self.fail(Reason::NotTried);
        }
    }

    /// Like [`Self::skip`], but a failure keeps its reason, and a try that is under way still counts.
    pub fn sit_out(&mut self) {
        if self.round_part == RoundPart::ToBeAsked && self.passes() {
            self.skip();
        } else if self.activity.is_idle() {
            self.end_part();
        }
    }

    /// A try that is under way stays [`RoundPart::Asked`], so that its answer still counts.
    pub fn leave_round(&mut self) {
        self.reset_repeats();
        match self.round_part {
            RoundPart::ToBeAsked if self.is_command() => self.skip(),
            RoundPart::ToBeAsked => self.end_part(),
            RoundPart::Asked | RoundPart::Done => {}
        }
    }
}

/// When it is looked at, and for how long.
impl TrackedCheck {
    /// When a look is next due. `fast_poll` is its next fast poll, if it gets those.
    pub fn next_look(&self, fast_poll: Option<Time>, in_round: bool, run: &Run) -> Option<Time> {
        // Within a round a pass stands, even if the command goes on to remove the file.
        if !self.activity.is_idle()
            || self.round_part != RoundPart::Done
            || in_round && self.passes()
        {
            return None;
        }
        match self.next_look {
            _ if run.is_winding_down() => run.deadline().filter(|_| self.wants_closing_look(run)),
            NextLook::AtOnce => Some(run.clock.now()),
            NextLook::Repeat(at) if in_round => earliest([Some(at), fast_poll]),
            _ => fast_poll,
        }
    }

    /// Under `--any`, a file that has come by the deadline passes, though no event told of it.
    pub fn wants_closing_look(&self, run: &Run) -> bool {
        let is_older = |deadline| self.last.is_some_and(|last| last.ended < deadline);
        run.policy.need == Need::Any
            && self.is_free()
            && !self.was_cut_off()
            && run.is_past_deadline()
            && run.deadline().is_some_and(is_older)
    }

    /// Its answer may have changed.
    pub fn note_event(&mut self) {
        if !self.was_cut_off() {
            self.next_look = NextLook::AtOnce;
        }
    }

    /// If it fails, plans to ask it again after the delay that the schedule would give it alone.
    pub fn plan_repeat(&mut self, run: &Run) {
        let may_repeat = match self.cost() {
            Cost::Free => true,
            Cost::ServerLoad if run.policy.watch && self.refused_at().is_some() => false,
            // With -n, a server is asked no more often than that.
            Cost::ServerLoad => run.policy.limits.attempts.is_none(),
            Cost::SideEffects => false,
        };
        let Some(last) = self.last.filter(|_| may_repeat && !self.passes()) else {
            return;
        };
        let now = run.clock.now();
        let took = last.ended - last.began;
        let feedback = Feedback {
            elapsed: now,
            took,
            ..Feedback::default()
        };
        let retry_after = self.retry_after(now);
        let mut delay = run
            .schedule
            .preview(self.repeats, feedback)
            .max(retry_after);
        if let Some(room) = Room::before_deadline(Some(took), retry_after, run) {
            delay = room.fit_repeat(delay);
        }
        self.repeats += 1;
        if let NextLook::Unplanned | NextLook::Repeat(_) = self.next_look {
            self.next_look = NextLook::Repeat(now + delay);
        }
    }

    pub fn reset_repeats(&mut self) {
        self.drop_repeat();
        self.repeats = 0;
    }

    pub fn drop_repeat(&mut self) {
        if let NextLook::Repeat(_) = self.next_look {
            self.next_look = NextLook::Unplanned;
        }
    }

    pub fn start(&mut self, run: &mut Run) {
        self.activity = Activity::start(Task::Check(self.id), run.record.attempts + 1, run);
        if !self.was_cut_off() {
            self.next_look = NextLook::Unplanned;
        }
    }

    /// Cancels its try because the run is ending.
    pub fn stop(&mut self, run: &mut Run) {
        if run.aborted.is_none() {
            // Its reason stays as it was, since being cancelled says nothing about it.
            self.end_part();
        }
        self.cancel(run.closing_cut(), run);
    }

    fn cancel(&mut self, cut: Cut, run: &mut Run) {
        self.activity = self.activity.cancel(Task::Check(self.id), cut, run);
    }

    /// Cancels its try at the deadline, or once it has had `grace` after the end of a `--while-pid`
    /// process. The driver applies `-T`, since only it knows when a try really began.
    pub fn cut_if_overdue(&mut self, grace: Duration, run: &mut Run) {
        let Some(began) = self.activity.began() else {
            return;
        };
        // Nothing tells how long a first try should take, and this one is also the last.
        let is_last_look = run.ended_process.is_some_and(|(_, ended)| began >= ended);
        let may_take_its_time = !self.is_free() && self.last.is_none() && is_last_look;
        let cut = if run.is_past_deadline()
            && (!self.is_free() || run.clock.reached(began + FREE_CHECK_GRACE))
        {
            Cut::TimedOut
        } else if !may_take_its_time && run.has_outlived_process(began, grace) {
            Cut::Abandoned
        } else {
            return;
        };
        self.next_look = NextLook::Never;
        self.cancel(cut, run);
    }
}
