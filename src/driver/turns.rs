//! `--share`: has a thread make the engine's visits to the file, and turns what comes of them into news.
//!
//! Trouble with the file is only ever a warning. For as long as it lasts, every turn is ours.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::turns_file::{Receipt, TurnsFile};
use crate::config::Config;
use crate::engine::Input;
use crate::engine::turns::{Reply, Visit};
use crate::model::words;
use crate::report::Console;
use crate::sys::{interrupt, is_past, threads, wake, with_max_grace, with_min_grace};

/// How long a visit may take, at the most. A thousand runs may want the lock at once.
const LONGEST_VISIT: Duration = Duration::from_secs(3);

pub(super) struct SharedTurns {
    path: PathBuf,
    longest_visit: Duration,
    deadline: Option<Instant>,
    visits: Sender<Visit>,
    /// One for each visit, in their order.
    receipts: Receiver<Result<Receipt>>,
    is_called: Arc<AtomicBool>,
    visitor: Visitor,
    /// The engine waits for the reply to the latest visit.
    owes_reply: bool,
    has_warned: bool,
}

/// What the thread is doing.
#[derive(Clone, Copy)]
enum Visitor {
    Idle,
    /// It has `visits` still to make, and is given until `until` for them.
    Busy {
        visits: usize,
        until: Instant,
    },
    /// It is overdue with these `visits`, and gets no more until it has made them.
    Stuck {
        visits: usize,
    },
}

impl SharedTurns {
    pub(super) fn new(path: &Path, config: &Config) -> Self {
        let (visits, to_make) = mpsc::channel();
        let (results, receipts) = mpsc::channel();
        let is_called = Arc::<AtomicBool>::default();
        let mut file = TurnsFile::new(path.into(), is_called.clone());
        let on_failure = results.clone();
        let started = threads::start(move || {
            for visit in to_make {
                let _ = results.send(file.visit(&visit));
                wake();
            }
        });
        if let Err(error) = started {
            let _ = on_failure.send(Err(error.into()));
        }
        // A file that is locked for good must leave the run most of its time.
        let limits = [config.policy.limits.timeout, config.policy.limits.retry_for];
        let quarters = limits.into_iter().flatten().map(|limit| limit / 4);
        Self {
            path: path.into(),
            longest_visit: quarters.fold(LONGEST_VISIT, Duration::min),
            deadline: config.deadline(),
            visits,
            receipts,
            is_called,
            visitor: Visitor::Idle,
            owes_reply: false,
            has_warned: false,
        }
    }

    pub(super) fn visit(&mut self, visit: Visit) {
        self.owes_reply = matches!(visit, Visit::Ask(_));
        let (visits, until) = match self.visitor {
            Visitor::Idle => (1, Instant::now() + self.longest_visit),
            Visitor::Busy { visits, until } => (visits + 1, until),
            Visitor::Stuck { .. } => return,
        };
        if self.visits.send(visit).is_ok() {
            self.visitor = Visitor::Busy { visits, until };
        }
    }

    pub(super) fn next_timeout(&self) -> Option<Instant> {
        match self.visitor {
            Visitor::Busy { until, .. } => Some(until),
            Visitor::Idle | Visitor::Stuck { .. } => self.owes_reply.then(Instant::now),
        }
    }

    /// Call this after every sleep.
    pub(super) fn tend(&mut self, console: &mut Console, news: &mut Vec<Input>) {
        let reply = self.take_receipts(console);
        let is_busy = matches!(self.visitor, Visitor::Busy { .. });
        if !is_busy && std::mem::take(&mut self.owes_reply) {
            news.push(Input::Replied(reply.unwrap_or_default()));
        }
        if self.is_called.swap(false, SeqCst) {
            news.push(Input::Called);
        }
    }

    /// Call this in place of [`Self::tend`] once the engine has finished. True when the run may end.
    pub(super) fn finish(&mut self, console: &mut Console) -> bool {
        self.owes_reply = false;
        if let Visitor::Busy { until, .. } = &mut self.visitor {
            let end = match interrupt() {
                Some(_) => with_max_grace(None),
                None => with_min_grace(self.deadline),
            };
            *until = end.map_or(*until, |end| end.min(*until));
        }
        self.take_receipts(console);
        !matches!(self.visitor, Visitor::Busy { .. })
    }

    /// Gives the reply that came with the last of them.
    fn take_receipts(&mut self, console: &mut Console) -> Option<Reply> {
        let mut reply = None;
        while let Ok(receipt) = self.receipts.try_recv() {
            let was_in_time = matches!(self.visitor, Visitor::Busy { .. });
            self.visitor = match self.visitor {
                Visitor::Busy {
                    visits: visits @ 2..,
                    until,
                } => Visitor::Busy {
                    visits: visits - 1,
                    until,
                },
                Visitor::Stuck {
                    visits: visits @ 2..,
                } => Visitor::Stuck { visits: visits - 1 },
                _ => Visitor::Idle,
            };
            match &receipt {
                Ok(receipt) if receipt.was_damaged => {
                    self.warn("damaged; starting it afresh", console)
                }
                Ok(_) => {}
                Err(error) => {
                    self.warn(&format!("{}; going on alone", words::error(error)), console)
                }
            }
            reply = receipt
                .ok()
                .filter(|_| was_in_time)
                .and_then(|receipt| receipt.reply);
        }
        if let Visitor::Busy { visits, until } = self.visitor
            && is_past(Some(until))
        {
            self.visitor = Visitor::Stuck { visits };
            self.warn(
                "it stays locked, or its disk does not answer; going on alone",
                console,
            );
        }
        reply
    }

    fn warn(&mut self, trouble: &str, console: &mut Console) {
        if !std::mem::replace(&mut self.has_warned, true) {
            console.warn(&format!("--share {}: {trouble}", words::path(&self.path)));
        }
    }
}
