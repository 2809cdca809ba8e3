//! What is looked for in a service's output, before that is passed on.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::ServiceSpec;
use super::pump::{LineSender, Sink};
use crate::model::{Finding, words};
use crate::output::Sender;
use crate::sys::threads::lock;
use crate::sys::wake;
use crate::text::{Block, Clue, Lines, MatchCounter, OpenLine, Search};

/// This many of a service's last lines are shown when it fails. They fit one screen with our own words.
const LAST_LINES: usize = 15;
const TAIL: usize = 8 * 1024;
/// A line with no end is shown once the service has been quiet for this long, since it may tell why
/// that hangs. But not after a longer write, which is rather a buffer that has filled up in mid-line.
const PROMPT_AFTER: Duration = Duration::from_secs(1);
const LONGEST_PROMPT: usize = 1000;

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
    /// The end of its output, from some point in a line on.
    tail: Vec<u8>,
    /// It is passed on after the search, or at the end of a run that the search has outlasted.
    pub being_searched: Vec<u8>,
    /// Nothing is searched any more.
    pub is_wait_over: bool,
}

impl Findings {
    fn keep(&mut self, bytes: &[u8]) {
        self.tail.extend(&bytes[bytes.len().saturating_sub(TAIL)..]);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL));
    }

    pub(super) fn has_printed(&self) -> bool {
        !self.tail.is_empty()
    }

    /// Without colours or empty lines, and safe to show.
    pub(super) fn last_lines(&self) -> Vec<String> {
        let mut found = Vec::new();
        let mut keep = |block: Block| {
            found.extend(
                block
                    .lines()
                    .map(|line| words::indented_excerpt(line.bytes())),
            )
        };
        let mut lines = Lines::default();
        lines.feed(&self.tail, &mut keep);
        lines.finish(keep);
        found.retain(|line| !line.is_empty());
        found.split_off(found.len().saturating_sub(LAST_LINES))
    }
}

pub(super) struct ServiceSink {
    lines: Lines,
    searches: Searches,
    to: LineSender,
    may_be_a_prompt: bool,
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
            may_be_a_prompt: false,
        }
    }
}

impl Sink for ServiceSink {
    fn take(&mut self, bytes: &[u8], is_pipe_empty: bool) -> ControlFlow<()> {
        self.may_be_a_prompt = bytes.len() <= LONGEST_PROMPT;
        let mut findings = lock(&self.searches.findings);
        findings.keep(bytes);
        if findings.is_wait_over {
            drop(findings);
            self.to.send(bytes);
            return ControlFlow::Continue(());
        }
        findings.being_searched = bytes.into();
        drop(findings);
        self.lines.feed(bytes, |block| self.searches.scan(block));
        if is_pipe_empty {
            self.lines.peek(|block| self.searches.scan(block));
        }
        let searched = std::mem::take(&mut lock(&self.searches.findings).being_searched);
        self.to.send(&searched);
        ControlFlow::Continue(())
    }

    fn quiet_after(&self) -> Option<Duration> {
        (self.to.has_open_line() && self.may_be_a_prompt).then_some(PROMPT_AFTER)
    }

    fn went_quiet(&mut self) {
        self.to.send_open_line();
    }

    /// The last line is whole, and whatever follows starts on a line of its own.
    fn end(&mut self) {
        let findings = lock(&self.searches.findings);
        let is_in_line = findings.tail.last().is_some_and(|&last| last != b'\n');
        drop(findings);
        if is_in_line {
            let _ = self.take(b"\n", true);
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
