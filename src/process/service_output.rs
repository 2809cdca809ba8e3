//! What is looked for in a service's output, before that is passed on.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use super::ServiceSpec;
use super::pump::{LineSender, Sink};
use crate::model::{Finding, words};
use crate::output::Sender;
use crate::sys::threads::lock;
use crate::sys::wake;
use crate::text::{Block, Clue, Lines, MatchCounter, OpenLine, Search};

/// What one `--says` check waits for, shared with the threads of its group's services.
pub struct Listener {
    counter: Mutex<MatchCounter>,
    is_complete: AtomicBool,
}

impl Listener {
    pub fn new(counter: MatchCounter) -> Self {
        Self {
            counter: Mutex::new(counter),
            is_complete: AtomicBool::new(false),
        }
    }

    /// Unlike the other calls, this never waits for a search.
    pub fn is_complete(&self) -> bool {
        self.is_complete.load(SeqCst)
    }

    pub fn finding(&self) -> Finding {
        lock(&self.counter).finding()
    }

    pub fn waive(&self) {
        lock(&self.counter).mark_complete();
    }

    fn hear(&self, block: Block, open: &mut OpenLine) {
        if !self.is_complete() && lock(&self.counter).scan(block, open).is_some() {
            self.is_complete.store(true, SeqCst);
            wake();
        }
    }
}

/// Shared by a service's thread and the main one.
#[derive(Default)]
pub(super) struct Findings {
    pub fatal_line: Option<String>,
    pub stop_clue: Option<Clue>,
    pub has_printed: bool,
    /// Nothing is searched any more.
    pub is_wait_over: bool,
}

pub(super) struct ServiceSink {
    lines: Lines,
    searches: Searches,
    to: LineSender,
}

struct Searches {
    listeners: Vec<(Arc<Listener>, OpenLine)>,
    stop_match: Option<Search>,
    findings: Arc<Mutex<Findings>>,
}

impl ServiceSink {
    pub(super) fn new(spec: &ServiceSpec, sender: Sender, findings: Arc<Mutex<Findings>>) -> Self {
        let listeners = spec.listeners.iter().cloned();
        Self {
            lines: Lines::default(),
            searches: Searches {
                listeners: listeners.map(|one| (one, OpenLine::default())).collect(),
                stop_match: spec.stop_match.cloned().map(Search::new),
                findings,
            },
            to: LineSender::new(sender),
        }
    }
}

impl Sink for ServiceSink {
    fn take(&mut self, bytes: &[u8], is_last: bool) -> ControlFlow<()> {
        let mut findings = lock(&self.searches.findings);
        findings.has_printed = true;
        let is_searched = !findings.is_wait_over;
        drop(findings);
        if is_searched {
            self.lines.feed(bytes, |block| self.searches.scan(block));
            if is_last {
                self.lines.peek(|block| self.searches.scan(block));
            }
        }
        self.to.send(bytes);
        ControlFlow::Continue(())
    }

    /// Whatever follows starts on a line of its own.
    fn end(&mut self) {
        if self.to.has_open_line() {
            self.to.send(b"\n");
        }
    }
}

impl Searches {
    fn scan(&mut self, block: Block) {
        if let Some(stop) = &mut self.stop_match {
            if let Some((_, line)) = stop.scan(block) {
                lock(&self.findings).fatal_line = Some(words::excerpt(line));
                wake();
            } else if stop.saw_pattern_literally() {
                lock(&self.findings).stop_clue = Some(Clue::AsWritten);
            }
        }
        for (listener, open) in &mut self.listeners {
            listener.hear(block, open);
        }
    }
}
