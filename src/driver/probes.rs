//! Tries the checks other than the command on threads, and sees that every try gets its answer in
//! time, even if its thread never comes back.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use super::pool::Pool;
use crate::check::{Probe, Watch};
use crate::config::ProbeConfig;
use crate::engine::{CheckId, Input};
use crate::model::{Cost, Cut, Finding, Moment, Reason, Truth, words};
use crate::sys::threads::{self, Background};
use crate::sys::watcher::Watcher;
use crate::sys::{earliest, is_past, wake};

/// How long after its `-T` a probe may still come back with words of its own.
const GRACE: Duration = Duration::from_millis(250);
/// The least time that files get, so that a tiny `-T` meant for a command does not fail them.
const LEAST_FOR_FILES: Duration = Duration::from_millis(100);
const FEWEST_FILE_THREADS: usize = 4;

/// Where a check's probe is.
enum State {
    Idle(Box<dyn Probe>),
    /// A thread is telling it of a [`Moment`].
    Preparing,
    /// It is waiting for a thread.
    Queued,
    Running {
        since: Instant,
    },
    /// Its try has been answered for it, and its thread has not come back.
    Overdue,
    /// It is overdue, and the next try has been waiting for it `since` then.
    Awaited {
        since: Instant,
        watcher: Option<Arc<Watcher>>,
    },
}

struct Slot {
    state: State,
    cost: Cost,
    timeout: Option<Duration>,
    reason_if_cut: Option<&'static str>,
}

impl Slot {
    /// When to stop waiting for the thread.
    fn give_up_at(&self) -> Option<Instant> {
        let since = match self.state {
            State::Running { since } | State::Awaited { since, .. } => since,
            // Its start does not wake us, so we look again when it could first have timed out.
            State::Queued => Instant::now(),
            State::Idle(_) | State::Preparing | State::Overdue => return None,
        };
        Some(since + self.timeout? + GRACE)
    }

    /// Says so if a server's try was cut by `-T`, and not by the `deadline`. A healthy server that
    /// is slower than the default limit would otherwise look dead, with no hint of what to change.
    fn name_the_limit(&self, finding: &mut Finding, deadline: Option<Instant>) {
        if let State::Running { since } | State::Awaited { since, .. } = self.state
            && let Some(timeout) = self.timeout
            && self.cost == Cost::ServerLoad
            && finding.reason == Reason::Cut(Cut::TimedOut)
            && is_past(Some(since + timeout))
            && deadline.is_none_or(|deadline| since + timeout < deadline)
        {
            let limit = words::clock(timeout);
            finding.reason = Reason::Found(format!(
                "timed out after {limit}, the limit of one try (see -T)"
            ));
        }
    }
}

/// From a thread.
enum Message {
    Began(CheckId, Instant),
    Done(CheckId, Box<dyn Probe>, Finding),
}

type Prepared = Vec<(CheckId, Box<dyn Probe>)>;

pub(super) struct Probes {
    slots: Vec<Slot>,
    deadline: Option<Instant>,
    /// Files have threads of their own, so that servers that hang cannot take them all.
    files: Pool,
    servers: Pool,
    /// How many probes are with the pools.
    under_way: usize,
    most_under_way: usize,
    sender: Sender<Message>,
    messages: Receiver<Message>,
    preparing: Option<Background<Prepared>>,
    /// From the checks, and not yet shown.
    pub(super) warnings: Vec<String>,
}

impl Probes {
    pub(super) fn new(checks: Vec<ProbeConfig>, deadline: Option<Instant>) -> Self {
        let most_under_way = if checks.is_empty() {
            0
        } else {
            threads::most_probes()
        };
        let slot = |check: ProbeConfig| Slot {
            cost: check.spec.source.cost(),
            timeout: check.timeout,
            reason_if_cut: check.probe.describe().reason_if_cut,
            state: State::Idle(check.probe),
        };
        let (sender, messages) = mpsc::channel();
        Self {
            slots: checks.into_iter().map(slot).collect(),
            deadline,
            files: Pool::new((most_under_way / 4).max(FEWEST_FILE_THREADS)),
            servers: Pool::new(most_under_way),
            under_way: 0,
            most_under_way,
            sender,
            messages,
            preparing: None,
            warnings: Vec::new(),
        }
    }

    /// The wait is over, so a try from now on has only its own limit.
    pub(super) fn lift_deadline(&mut self) {
        self.deadline = None;
    }

    pub(super) fn count(&self) -> usize {
        self.slots.len()
    }

    /// The probe, unless a thread has it.
    pub(super) fn idle(&self, id: CheckId) -> Option<&dyn Probe> {
        match &self.slots[id].state {
            State::Idle(probe) => Some(&**probe),
            _ => None,
        }
    }

    /// Begins to tell those of the checks that are free to ask of `moment`. They cannot be tried
    /// until they [are prepared](Self::are_prepared).
    pub(super) fn prepare(&mut self, ids: &[CheckId], moment: Moment) -> io::Result<()> {
        let mut taken = Vec::new();
        for &id in ids {
            let slot = &mut self.slots[id];
            if slot.cost == Cost::Free
                && let State::Idle(probe) = std::mem::replace(&mut slot.state, State::Preparing)
            {
                taken.push((id, probe));
            }
        }
        if taken.is_empty() {
            return Ok(());
        }
        let prepare = move || {
            taken
                .iter_mut()
                .for_each(|(_, probe)| probe.prepare(moment));
            taken
        };
        self.preparing = Some(Background::start(prepare)?);
        Ok(())
    }

    pub(super) fn are_prepared(&mut self) -> bool {
        if let Some(prepared) = self.preparing.as_ref().and_then(Background::take) {
            for (id, probe) in prepared {
                self.slots[id].state = State::Idle(probe);
            }
            self.preparing = None;
        }
        self.preparing.is_none()
    }

    /// With a `watcher`, the check's watches are set before it is tried.
    pub(super) fn start(
        &mut self,
        id: CheckId,
        watcher: Option<Arc<Watcher>>,
        news: &mut Vec<Input>,
    ) {
        let slot = &mut self.slots[id];
        let State::Idle(mut probe) = std::mem::replace(&mut slot.state, State::Queued) else {
            let since = Instant::now();
            slot.state = State::Awaited { since, watcher };
            return;
        };
        // A connection that is made at once stays open, so it counts toward the bound.
        if self.under_way < self.most_under_way
            && let Some(finding) = probe.probe_at_once()
        {
            slot.state = State::Idle(probe);
            return news.push(Input::Found(id, finding));
        }
        let limit = time_limit(slot.cost, slot.timeout, self.deadline);
        let sender = self.sender.clone();
        self.under_way += 1;
        let pool = if slot.cost == Cost::Free {
            &mut self.files
        } else {
            &mut self.servers
        };
        pool.submit(move || {
            let _ = sender.send(Message::Began(id, Instant::now()));
            if let Some(watcher) = watcher {
                probe.watch(&mut Watch::new(watcher, id));
            }
            let finding = probe.probe(limit());
            let _ = sender.send(Message::Done(id, probe, finding));
            wake();
        });
    }

    /// Answers the try at once. Its thread is left to itself.
    pub(super) fn cancel(&mut self, id: CheckId, cut: Cut, news: &mut Vec<Input>) {
        let slot = &mut self.slots[id];
        if matches!(slot.state, State::Idle(_) | State::Overdue) {
            // Its answer is among the news already.
            return;
        }
        let mut finding = match slot.reason_if_cut {
            Some(reason) => Finding::new(Truth::Unknown, reason),
            None => Finding::cut(cut),
        };
        slot.name_the_limit(&mut finding, self.deadline);
        slot.state = State::Overdue;
        news.push(Input::Found(id, finding));
    }

    pub(super) fn next_timeout(&self) -> Option<Instant> {
        if self.under_way == 0 {
            return None;
        }
        let reviews = [self.files.next_timeout(), self.servers.next_timeout()];
        earliest(self.slots.iter().map(Slot::give_up_at).chain(reviews))
    }

    pub(super) fn tend(&mut self, news: &mut Vec<Input>) {
        while let Ok(message) = self.messages.try_recv() {
            match message {
                Message::Began(id, since) => {
                    if let state @ State::Queued = &mut self.slots[id].state {
                        *state = State::Running { since };
                    }
                }
                Message::Done(id, probe, finding) => self.take_back(id, probe, finding, news),
            }
        }
        if self.under_way == 0 {
            return;
        }
        for id in 0..self.count() {
            if is_past(self.slots[id].give_up_at()) {
                self.cancel(id, Cut::TimedOut, news);
            }
        }
        self.files.tend();
        self.servers.tend();
    }

    fn take_back(
        &mut self,
        id: CheckId,
        mut probe: Box<dyn Probe>,
        mut finding: Finding,
        news: &mut Vec<Input>,
    ) {
        self.warnings.extend(probe.take_warning());
        self.under_way -= 1;
        self.slots[id].name_the_limit(&mut finding, self.deadline);
        match std::mem::replace(&mut self.slots[id].state, State::Idle(probe)) {
            State::Queued | State::Running { .. } => news.push(Input::Found(id, finding)),
            State::Awaited { watcher, .. } => self.start(id, watcher, news),
            State::Idle(_) | State::Preparing | State::Overdue => {}
        }
    }
}

/// Gives, when called as the probe begins, the moment by which it should be done.
fn time_limit(
    cost: Cost,
    timeout: Option<Duration>,
    deadline: Option<Instant>,
) -> impl FnOnce() -> Option<Instant> {
    move || match cost {
        // The engine decides when the deadline cuts files, since they may be asked at that moment.
        Cost::Free => Some(Instant::now() + timeout?.max(LEAST_FOR_FILES)),
        // A host with several addresses shares out the time that is really left.
        _ => earliest([timeout.map(|timeout| Instant::now() + timeout), deadline]),
    }
}
