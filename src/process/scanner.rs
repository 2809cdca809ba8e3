//! Searches a command's output on a thread, since a costly pattern can take seconds over one line,
//! and must hold up neither the deadline nor a signal.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::{self, Receiver, Sender};

use super::matcher::{Matcher, Seen};
use crate::sys::channel::CHUNK;
use crate::sys::{threads, wake};
use crate::text::Lines;

/// While this much waits to be searched, no more is read. That slows the command, and bounds memory.
const BACKLOG: usize = 2 * CHUNK;

enum Message {
    /// From stdout (0) or stderr (1).
    Output(usize, Vec<u8>),
    /// The run is over. If it `finished` by itself, its last line is whole even with no line end.
    End { finished: bool },
}

pub(super) struct Scanner {
    messages: Sender<Message>,
    results: Receiver<Seen>,
    backlog: Arc<AtomicUsize>,
    /// How many runs have ended whose result has not been received.
    results_owed: usize,
}

impl Scanner {
    pub(super) fn start(matcher: Matcher) -> io::Result<Self> {
        let (messages, inbox) = mpsc::channel();
        let (outbox, results) = mpsc::channel();
        let backlog = Arc::new(AtomicUsize::new(0));
        let shared = backlog.clone();
        threads::start(move || scan(matcher, &inbox, &outbox, &shared))?;
        Ok(Self {
            messages,
            results,
            backlog,
            results_owed: 0,
        })
    }

    /// If not, the poller is woken once there is.
    pub(super) fn has_room(&self) -> bool {
        self.backlog.load(SeqCst) < BACKLOG
    }

    pub(super) fn feed(&self, stream: usize, bytes: &[u8]) {
        self.backlog.fetch_add(bytes.len(), SeqCst);
        let _ = self.messages.send(Message::Output(stream, bytes.into()));
    }

    pub(super) fn end_run(&mut self, finished: bool) {
        self.results_owed += 1;
        let _ = self.messages.send(Message::End { finished });
    }

    /// What the last run's output held, once all of it has been searched.
    pub(super) fn take_result(&mut self) -> Option<Seen> {
        loop {
            let seen = self.results.try_recv().ok()?;
            self.results_owed -= 1;
            // An earlier one is of a run that we gave up waiting for.
            if self.results_owed == 0 {
                return Some(seen);
            }
        }
    }
}

fn scan(
    mut matcher: Matcher,
    inbox: &Receiver<Message>,
    outbox: &Sender<Seen>,
    backlog: &AtomicUsize,
) {
    let mut streams: [Lines; 2] = Default::default();
    for message in inbox {
        match message {
            Message::Output(stream, bytes) => {
                streams[stream].feed(&bytes, |block| matcher.scan(block));
                if backlog.fetch_sub(bytes.len(), SeqCst) >= BACKLOG {
                    wake();
                }
            }
            Message::End { finished } => {
                for mut lines in std::mem::take(&mut streams) {
                    if finished {
                        lines.finish(|block| matcher.scan(block));
                    } else {
                        lines.peek(|block| matcher.scan(block));
                    }
                }
                let _ = outbox.send(matcher.take());
                wake();
            }
        }
    }
}
