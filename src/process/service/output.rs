//! The services' output on its way to stderr. A thread for each service reads and searches it.
//!
//! A reader that is slow slows the services, as in any pipeline. One that has stalled must not, so
//! then the oldest output is dropped, and counted.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use crate::model::{Finding, words};
use crate::sys::channel::{CHUNK, Channel, unless_blocked};
use crate::sys::{threads, wake};
use crate::text::{self, Block, Clue, Lines, MatchCounter, OpenLine};

const MOST_QUEUED: usize = 1024 * 1024;
/// A reader that has taken nothing for so long has stalled.
const STALL: Duration = Duration::from_secs(1);
/// How long the start of a line waits for its end, so that two services' lines do not mix.
const LINE_PATIENCE: Duration = Duration::from_millis(50);

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// What one `--says` check waits for, shared with the threads of its group's services.
pub struct Listener {
    awaited: Mutex<MatchCounter>,
    is_complete: AtomicBool,
}

impl Listener {
    pub fn new(awaited: MatchCounter) -> Self {
        Self {
            awaited: Mutex::new(awaited),
            is_complete: AtomicBool::new(false),
        }
    }

    /// Unlike the other calls, this never waits for a search.
    pub fn is_complete(&self) -> bool {
        self.is_complete.load(SeqCst)
    }

    pub fn finding(&self) -> Finding {
        lock(&self.awaited).finding()
    }

    pub fn waive(&self) {
        lock(&self.awaited).mark_complete();
    }

    fn hear(&self, block: Block, open: &mut OpenLine) {
        if !self.is_complete() && lock(&self.awaited).scan(block, open).is_some() {
            self.is_complete.store(true, SeqCst);
            wake();
        }
    }
}

/// What to look for in one service's output, and where to put what is found.
pub(super) struct OutputScan {
    pub listeners: Vec<(Arc<Listener>, OpenLine)>,
    pub stop_match: Option<text::Search>,
    pub stop_clue: Arc<OnceLock<Clue>>,
    pub fatal_line: Arc<OnceLock<String>>,
}

impl OutputScan {
    fn scan(&mut self, block: Block) {
        // First, so that a line that matches both is known to be fatal when it is heard.
        if let Some(stop) = &mut self.stop_match {
            if let Some((_, line)) = stop.scan(block) {
                let _ = self.fatal_line.set(words::excerpt(line));
                wake();
            } else if stop.saw_pattern_literally() {
                let _ = self.stop_clue.set(Clue::AsWritten);
            }
        }
        for (listener, open) in &mut self.listeners {
            listener.hear(block, open);
        }
    }
}

struct Queue {
    bytes: VecDeque<u8>,
    /// While there are so many, no more are read.
    limit: usize,
    /// When the reader last took something, or else when there was last nothing for it.
    last_moved: Instant,
    dropped: u64,
    /// The services whose output has not ended.
    open_pipes: usize,
}

/// The output of all services.
pub struct Outflow {
    queue: Mutex<Queue>,
    has_room: Condvar,
    /// Nothing is searched any more once the wait is over.
    is_searched: AtomicBool,
    is_silent: AtomicBool,
}

impl Outflow {
    pub fn new() -> Arc<Self> {
        Arc::new(Self {
            queue: Mutex::new(Queue {
                bytes: VecDeque::new(),
                limit: MOST_QUEUED,
                last_moved: Instant::now(),
                dropped: 0,
                open_pipes: 0,
            }),
            has_room: Condvar::new(),
            is_searched: AtomicBool::new(true),
            is_silent: AtomicBool::new(true),
        })
    }

    /// Reads `pipe` until it ends.
    pub(super) fn add(self: &Arc<Self>, pipe: File, search: OutputScan) -> io::Result<()> {
        let outflow = self.clone();
        lock(&self.queue).open_pipes += 1;
        threads::start(move || {
            outflow.follow(&pipe, search);
            lock(&outflow.queue).open_pipes -= 1;
            wake();
        })
    }

    fn follow(&self, mut pipe: &File, mut search: OutputScan) {
        let readable = Channel::of(pipe).readable();
        let mut buffer = vec![0; CHUNK];
        let mut lines = Lines::default();
        let mut unsent = Vec::new();
        let mut last_byte = b'\n';
        loop {
            let length = match unless_blocked(pipe.read(&mut buffer)) {
                Ok(None) => continue,
                Ok(Some(length @ 1..)) => length,
                Ok(Some(0)) | Err(_) => break,
            };
            self.is_silent.store(false, SeqCst);
            last_byte = buffer[length - 1];
            // It is queued before it is searched, so that it is shown before what it brings about.
            unsent.extend_from_slice(&buffer[..length]);
            let whole_lines = memchr::memrchr(b'\n', &unsent).map_or(0, |end| end + 1);
            self.push(unsent.drain(..whole_lines).as_slice());
            if self.is_searched.load(SeqCst) {
                lines.feed(&buffer[..length], |block| search.scan(block));
                if !readable.is_ready() {
                    lines.peek(|block| search.scan(block));
                }
            }
            if !unsent.is_empty() {
                readable.wait(Instant::now() + LINE_PATIENCE);
                if unsent.len() >= CHUNK || !readable.is_ready() {
                    self.push(&std::mem::take(&mut unsent));
                }
            }
        }
        // What follows, be it only our own closing line, starts on a line of its own.
        if last_byte != b'\n' {
            unsent.push(b'\n');
        }
        self.push(&unsent);
    }

    fn push(&self, bytes: &[u8]) {
        if bytes.is_empty() {
            return;
        }
        let mut queue = lock(&self.queue);
        while queue.bytes.len() >= queue.limit {
            let Some(patience) = STALL.checked_sub(queue.last_moved.elapsed()) else {
                let excess = queue.bytes.len() - MOST_QUEUED / 2;
                queue.bytes.drain(..excess);
                queue.dropped += excess as u64;
                break;
            };
            let waited = self.has_room.wait_timeout(queue, patience);
            queue = waited.unwrap_or_else(PoisonError::into_inner).0;
        }
        if queue.bytes.is_empty() {
            queue.last_moved = Instant::now();
            wake();
        }
        queue.bytes.extend(bytes);
    }

    /// Up to `most` bytes for the reader, who has taken all before them.
    pub fn take(&self, most: usize) -> Vec<u8> {
        let mut queue = lock(&self.queue);
        let length = most.min(queue.bytes.len());
        if length > 0 {
            queue.last_moved = Instant::now();
            self.has_room.notify_all();
        }
        queue.bytes.drain(..length).collect()
    }

    /// Whether no service has written anything yet.
    pub fn is_silent(&self) -> bool {
        self.is_silent.load(SeqCst)
    }

    pub fn is_empty(&self) -> bool {
        lock(&self.queue).bytes.is_empty()
    }

    /// Whether all output has ended and been taken.
    pub fn is_over(&self) -> bool {
        let queue = lock(&self.queue);
        queue.bytes.is_empty() && queue.open_pipes == 0
    }

    /// The services are gone, so the little that is left in their pipes is let through.
    pub fn stop_holding_back(&self) {
        lock(&self.queue).limit = 4 * MOST_QUEUED;
        self.has_room.notify_all();
    }

    pub fn stop_searching(&self) {
        self.is_searched.store(false, SeqCst);
    }

    /// How many bytes have been dropped.
    pub fn dropped(&self) -> u64 {
        lock(&self.queue).dropped
    }
}
