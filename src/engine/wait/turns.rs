//! `--share`: what a wait tells the other runs of its attempts, and how long it waits for them.

use std::time::Duration;

use super::attempt::Attempt;
use super::check::TrackedCheck;
use super::rest::{Rest, decisive_retry_after};
use crate::engine::Time;
use crate::engine::clock::earliest;
use crate::engine::run::Run;
use crate::engine::turns::{Limit, Member, Reply};
use crate::model::{Again, Event, Need, Reason};

/// A first attempt is left a quarter of the time, up to this.
const MOST_FOR_FIRST_ATTEMPT: Duration = Duration::from_secs(1);

/// The default takes no turns.
#[derive(Default)]
pub(super) struct Turns(Option<Box<Member>>);

impl Turns {
    /// Free checks cost the resource nothing, so a wait for them alone takes no turns.
    pub fn shared(checks: &[TrackedCheck], run: &Run) -> Self {
        let costs_something = !checks.iter().all(TrackedCheck::is_free);
        Self(costs_something.then(|| Box::new(Member::new(&run.schedule))))
    }

    pub fn are_taken(&self) -> bool {
        self.0.is_some()
    }

    pub fn is_in_line(&self) -> bool {
        self.0.as_deref().is_some_and(Member::is_in_line)
    }

    pub fn is_held(&self, run: &Run) -> bool {
        let now = run.clock.now();
        self.0.as_deref().is_some_and(|member| member.is_held(now))
    }

    /// Whether the attempt under way is all that a limit of attempts still allows.
    pub fn is_last(&self, run: &Run) -> bool {
        run.retries_end().is_none() && self.0.as_deref().is_some_and(Member::has_last_turn)
    }

    pub fn call(&mut self) {
        if let Some(member) = &mut self.0 {
            member.call();
        }
    }

    pub fn take_reply(&mut self, reply: Reply, checks: &mut [TrackedCheck], run: &mut Run) {
        let Some(member) = &mut self.0 else {
            return;
        };
        let was_in_line = member.is_in_line();
        member.take_reply(reply, run.clock.now());
        let Some(place) = reply.place else {
            return;
        };
        run.note_hold(place.held_for);
        if !was_in_line && member.is_in_line() {
            let held_for = place.held_for;
            run.tell(Event::JoinedLine { held_for });
        }
        let reason = match place.held_for {
            Duration::ZERO => "not tried: waiting for a turn",
            _ => "not tried: another run was asked to retry later",
        };
        let untried = |check: &&mut TrackedCheck| !check.is_free() && check.last().is_none();
        for check in checks.iter_mut().filter(untried) {
            check.fail(Reason::Found(reason.into()));
        }
    }

    /// True once the attempt may begin, which it has to by `latest`.
    pub fn take(&mut self, latest: Option<Time>, run: &mut Run) -> bool {
        let limit = match (latest, run.policy.limits.attempts) {
            (Some(latest), _) => Limit::Start(latest),
            (None, Some(count)) => Limit::Attempts {
                count,
                each: run
                    .record
                    .running
                    .div_f64(run.record.attempts.max(1) as f64),
            },
            (None, None) => Limit::None,
        };
        let member = self.0.as_mut();
        member.is_none_or(|member| member.take_turn(limit, run))
    }

    /// Reports what the servers and commands answered in `attempt`, which is over.
    pub fn report(&mut self, attempt: Attempt, checks: &[TrackedCheck], run: &mut Run) {
        let Some(member) = &mut self.0 else {
            return;
        };
        let tried = || {
            let costly = checks.iter().filter(|check| !check.is_free());
            costly.filter(|check| check.has_answered_since(attempt.began))
        };
        let has_passed = match run.policy.need {
            Need::All => tried().all(TrackedCheck::passes),
            Need::Any => tried().any(TrackedCheck::passes),
        };
        let mut tries = tried().filter_map(TrackedCheck::last);
        let was_stopped = tries.any(|last| last.again == Again::Never);
        let retry_after = decisive_retry_after(attempt, checks, run);
        if tried().next().is_none() || was_stopped || run.aborted.is_some() {
            member.report_nothing(retry_after, run);
        } else if has_passed {
            member.report_success(run);
        } else {
            member.report_failure(run.clock.now() - attempt.began, retry_after, run);
        }
    }

    pub fn leave(&mut self, run: &mut Run) {
        if let Some(member) = &mut self.0 {
            member.report_nothing(Duration::ZERO, run);
        }
    }
}

/// The wait for the turn of the first attempt.
pub(super) fn first_rest(checks: &[TrackedCheck], run: &Run) -> Rest {
    let stable = run.policy.stable.unwrap_or_default();
    let deadline = run.deadline().map(|end| end.saturating_sub(stable));
    let end = earliest([deadline, run.retries_end()]);
    let before_end = end.map(|end| end - MOST_FOR_FIRST_ATTEMPT.min(end / 4));
    // The deadline would cut a command, and nothing tells how long that takes.
    let has_command = checks.iter().any(TrackedCheck::is_command);
    let halfway = deadline.filter(|_| has_command).map(|end| end / 2);
    Rest::UntilTurn {
        latest: earliest([before_end, halfway]),
        fitted: false,
    }
}
