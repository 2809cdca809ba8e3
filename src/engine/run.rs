//! What the wait and the worker both have: the rules, the clock, the hook, and news from outside.

use std::time::Duration;

use super::activity::Activity;
use super::clock::{Clock, earliest};
use super::{Order, Task, Time};
use crate::model::{Cut, Event, Outcome, Pid, Policy, Record, Verdict};
use crate::schedule::Schedule;

pub(super) struct Run {
    pub policy: Policy,
    pub schedule: Schedule,
    pub clock: Clock,
    pub record: Record,
    pub hook: Activity,
    /// The exit status of the last attempt that failed.
    pub last_status: u32,
    /// While `--triage` finds one failure after another transient: when their retries end.
    outage_ends: Option<Time>,
    /// A `--wake-on` path has changed since the last attempt began.
    pub woken: bool,
    /// The first `--while-pid` process to end, and when it did.
    pub ended_process: Option<(Pid, Time)>,
    /// What ends the run whatever the checks say.
    pub aborted: Option<Outcome>,
    /// [`Order::Watch`] has been given.
    is_watching: bool,
    orders: Vec<Order>,
}

/// A time without attempts.
#[derive(Clone, Copy)]
pub(super) struct Pause {
    pub until: Time,
    /// From when `--wake-on` may end it.
    wake_from: Time,
}

impl Run {
    pub(super) fn new(policy: Policy, schedule: Schedule) -> Self {
        Self {
            policy,
            schedule,
            clock: Clock::default(),
            record: Record::default(),
            hook: Activity::Idle,
            last_status: 0,
            outage_ends: None,
            woken: false,
            ended_process: None,
            aborted: None,
            is_watching: false,
            orders: Vec::new(),
        }
    }

    pub(super) fn order(&mut self, order: Order) {
        self.orders.push(order);
    }

    pub(super) fn tell(&mut self, event: Event) {
        self.order(Order::Tell(event));
    }

    pub(super) fn take_orders(&mut self) -> Vec<Order> {
        std::mem::take(&mut self.orders)
    }

    pub(super) fn deadline(&self) -> Option<Time> {
        self.policy.limits.timeout
    }

    pub(super) fn is_past_deadline(&self) -> bool {
        self.clock.reached(self.deadline())
    }

    /// From when no attempt may begin. Unlike the deadline, it cuts nothing short.
    pub(super) fn retries_end(&self) -> Option<Time> {
        self.policy.limits.retry_for.or(self.outage_ends)
    }

    /// Takes the verdict on the attempt that has just failed. An outage is timed from its first
    /// failure, so that a command which runs for longer is retried too.
    pub(super) fn note_verdict(&mut self, verdict: Option<Verdict>) {
        self.record.add_verdict(verdict);
        let is_transient = verdict == Some(Verdict::Transient);
        let longest = self.policy.limits.outage.filter(|_| is_transient);
        self.outage_ends =
            longest.map(|longest| self.outage_ends.unwrap_or(self.clock.now() + longest));
    }

    /// Another run's `Retry-After` lasts for `held_for`. If that is longer than `--triage` retries,
    /// it counts as the start of an outage, so that this run gives up when the outage's time is over.
    pub(super) fn note_hold(&mut self, held_for: Duration) {
        if let Some(longest) = self
            .policy
            .limits
            .outage
            .filter(|&longest| held_for > longest)
        {
            self.outage_ends.get_or_insert(self.clock.now() + longest);
        }
    }

    /// Whether time limits the retries, in place of their number.
    pub(super) fn is_in_outage(&self) -> bool {
        self.outage_ends.is_some()
    }

    pub(super) fn have_retries_ended(&self) -> bool {
        self.clock.reached(self.retries_end())
    }

    /// Whether the deadline has passed or a `--while-pid` process has ended. Only a last look at
    /// the checks may follow.
    pub(super) fn is_winding_down(&self) -> bool {
        self.is_past_deadline() || self.ended_process.is_some()
    }

    /// Whether a task that `began` then has had `grace` since a `--while-pid` process ended.
    pub(super) fn has_outlived_process(&self, began: Time, grace: Duration) -> bool {
        let limit = self
            .ended_process
            .map(|(_, ended)| ended.max(began) + grace);
        self.clock.reached(limit)
    }

    /// Orders the checks to be watched. False if they already are, or may not be.
    pub(super) fn start_watching(&mut self) -> bool {
        let starts = self.policy.watch && !self.is_watching;
        if starts {
            self.is_watching = true;
            self.order(Order::Watch);
        }
        starts
    }

    pub(super) fn process_ended(&mut self, pid: Pid) {
        self.ended_process.get_or_insert((pid, self.clock.now()));
    }

    /// The first signal has the last word, since smartdelay is going to die of it.
    pub(super) fn abort(&mut self, outcome: Outcome) {
        let is_signal = |outcome: &Outcome| matches!(outcome, Outcome::Interrupted(_));
        match &self.aborted {
            Some(earlier) if is_signal(earlier) || !is_signal(&outcome) => {}
            _ => self.aborted = Some(outcome),
        }
    }

    /// How to cancel what is under way when the run ends.
    pub(super) fn closing_cut(&self) -> Cut {
        match self.aborted {
            Some(Outcome::Interrupted(_)) => Cut::Interrupted,
            _ => Cut::Abandoned,
        }
    }

    pub(super) fn forget_wakes(&mut self) {
        self.woken = false;
        self.order(Order::ForgetWakes);
    }

    /// Starts the hook, if there is one.
    pub(super) fn start_hook(&mut self) {
        if self.policy.hook {
            self.hook = Activity::start(Task::Hook, self.record.attempts, self);
        }
    }

    pub(super) fn cancel_hook(&mut self, cut: Cut) {
        self.hook = self.hook.cancel(Task::Hook, cut, self);
    }

    pub(super) fn hook_ended(&mut self) {
        self.hook = Activity::Idle;
    }

    /// A pause of `delay` from now that ends by `latest`. `--wake-on` cannot cut it below `least`,
    /// nor below `--delay`, so that a command that writes to the watched path cannot spin.
    pub(super) fn pause(&self, delay: Duration, least: Duration, latest: Option<Time>) -> Pause {
        let now = self.clock.now();
        Pause {
            until: earliest([Some(now + delay), latest]).unwrap_or(now),
            wake_from: now + least.max(self.schedule.spec().delay),
        }
    }
}

impl Pause {
    pub(super) fn has_run_out(self, run: &Run) -> bool {
        run.clock.reached(self.until)
    }

    pub(super) fn is_over(self, run: &Run) -> bool {
        self.has_run_out(run) || run.woken && run.clock.reached(self.wake_from)
    }
}
