//! One destination's queue, and the thread that empties it.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::queue::{Layout, Producer, Queue};
use crate::model::words;
use crate::sys::streams::{CHUNK, STDERR, Stream, StreamKind};
use crate::sys::threads::{self, INTERRUPT_LAG, lock};
use crate::sys::{GraceDeadline, our_pid, relay, wake, with_min_grace};

/// A pipe keeps a write of this size in one piece, whoever else writes to it.
const PAGE: usize = 4096;
/// How long [`Writer::settle`] waits.
const SETTLING: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct Writer(Arc<Shared>);

struct Shared {
    destination: Destination,
    is_file: bool,
    state: Mutex<State>,
    changed: Condvar,
}

enum Destination {
    Inherited(Stream<'static>),
    Opened(File),
}

pub(super) struct State {
    pub queue: Queue,
    /// Grows whenever the reader takes something.
    pub pieces_written: u64,
    /// The value of `pieces_written` at which the reader was found to have stalled.
    pub stalled_at: Option<u64>,
    /// The bytes that were dropped because of that.
    pub dropped: usize,
    /// At most this many bytes could not be written, as on a full disk.
    unwritten: usize,
    /// How many of those the destination has been told of.
    unwritten_told: usize,
    /// The first failure to write since one was last taken.
    pub failure: Option<io::Error>,
    /// The main thread is to be woken when the next piece has been written.
    pub is_awaited: bool,
    /// [`Writer::settle`] has given up, and the queue has not been empty since.
    is_behind: bool,
    has_thread: bool,
}

impl Writer {
    pub(super) fn inherited(stream: Stream<'static>, layout: Layout) -> Self {
        Self::new(Destination::Inherited(stream), layout)
    }

    /// If a write fails, the next that succeeds says how much is missing.
    pub fn of_log(file: File) -> Self {
        Self::new(Destination::Opened(file), Layout::Lines)
    }

    fn new(destination: Destination, layout: Layout) -> Self {
        let is_file = matches!(destination.stream().kind(), StreamKind::File { .. });
        // Commands and services write to stderr too, and a larger write could be split by theirs.
        let is_shared = !is_file && destination.stream().is_same_as(STDERR);
        let piece_size = if is_shared { PAGE } else { 2 * CHUNK };
        let state = State {
            queue: Queue::new(layout, piece_size),
            pieces_written: 0,
            stalled_at: None,
            dropped: 0,
            unwritten: 0,
            unwritten_told: 0,
            failure: None,
            is_awaited: false,
            is_behind: false,
            has_thread: false,
        };
        Self(Arc::new(Shared {
            destination,
            is_file,
            state: Mutex::new(state),
            changed: Condvar::new(),
        }))
    }

    pub fn stream(&self) -> Stream<'_> {
        self.0.destination.stream()
    }

    /// Does not wait for room, so whoever sends much asks [`Self::has_room`] first.
    pub fn send(&self, producer: Producer, bytes: &[u8]) {
        self.change(|queue| queue.push(producer, bytes));
    }

    /// Shows `text` on a terminal of this `width` until anything else is sent.
    pub fn show_live_line(&self, text: &str, width: usize) {
        self.change(|queue| queue.push_live_line(text, width));
    }

    pub fn erase_live_line(&self) {
        self.change(Queue::erase_live_line);
    }

    pub fn has_live_line(&self) -> bool {
        self.state().queue.has_live_line()
    }

    /// Whether `producer` has used less than its share. After a no, the next write wakes the main thread.
    pub fn has_room(&self, producer: Producer) -> bool {
        self.has_less_than(producer.share(), producer)
    }

    /// Whether all of `producer`'s output is written. After a no, the next write wakes the main thread.
    pub fn has_delivered(&self, producer: Producer) -> bool {
        self.has_less_than(1, producer)
    }

    fn has_less_than(&self, bytes: usize, producer: Producer) -> bool {
        let mut state = self.state();
        let has_less = state.queue.backlog(producer) < bytes;
        state.is_awaited |= !has_less;
        has_less
    }

    /// The first failure to write since the last call. What could not be written is gone.
    pub fn take_failure(&self) -> Option<io::Error> {
        self.state().failure.take()
    }

    pub fn failure_kind(&self) -> Option<ErrorKind> {
        self.state().failure.as_ref().map(io::Error::kind)
    }

    /// Drops all that `producer` has queued.
    pub fn discard(&self, producer: Producer) {
        self.state().queue.drop_oldest(producer, 0);
        self.announce_change();
    }

    /// How many bytes have been dropped because the reader had stalled.
    pub fn dropped(&self) -> usize {
        self.state().dropped
    }

    /// What is missing from the destination because writes failed, in words.
    pub fn gap(&self) -> Option<String> {
        let state = self.state();
        Some(describe_gap(state.unwritten, state.failure.as_ref()?))
    }

    /// Gives the reader a moment to take what is queued, before a command that writes to the same
    /// place is started. A reader that is known to be behind gets none.
    pub fn settle(&self) {
        if !self.state().is_behind && !self.flush(Some(Instant::now() + SETTLING)) {
            self.state().is_behind = true;
        }
    }

    /// Blocks until all is written, it is `until`, or soon after an interrupt. Tells whether all is.
    pub fn flush(&self, until: Option<Instant>) -> bool {
        let mut deadline = GraceDeadline { until };
        let mut state = self.state();
        while state.queue.total_backlog() > 0 && !deadline.has_passed() {
            state = self.wait(state, INTERRUPT_LAG);
        }
        state.queue.total_backlog() == 0
    }

    /// Writes words of our own, and waits for that. A slow reader has until the `deadline`.
    pub fn deliver(&self, bytes: &[u8], deadline: Option<Instant>) -> io::Result<()> {
        self.send(Producer::Smartdelay, bytes);
        if !self.flush(with_min_grace(deadline)) {
            return Err(ErrorKind::TimedOut.into());
        }
        self.take_failure().map_or(Ok(()), Err)
    }

    /// Leaves what is still queued with a small process, which ends when the reader has taken it or
    /// has gone. So a reader that has paused neither keeps us from exiting nor loses anything.
    pub fn leave_to_relay(&self) -> io::Result<()> {
        let mut rest = Vec::new();
        let mut state = self.state();
        while let Some(piece) = state.queue.pop() {
            state.queue.release(&piece);
            rest.extend(piece.bytes);
        }
        drop(state);
        // The thread may be in the middle of a piece, which has to come first.
        self.flush(Some(Instant::now() + SETTLING));
        relay(&rest, None, Some(self.stream()))
    }

    /// Runs `fork`. The new process finds the queue whole, and starts a thread of its own.
    pub fn across_fork<T>(&self, fork: impl FnOnce() -> T) -> T {
        let (mut state, parent) = (self.state(), our_pid());
        let forked = fork();
        state.has_thread &= our_pid() == parent;
        forked
    }

    pub(super) fn is_file(&self) -> bool {
        self.0.is_file
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.0.state)
    }

    /// Waits for a change of the state.
    pub(super) fn wait<'a>(
        &self,
        state: MutexGuard<'a, State>,
        timeout: Duration,
    ) -> MutexGuard<'a, State> {
        let waited = self.0.changed.wait_timeout(state, timeout);
        waited.unwrap_or_else(PoisonError::into_inner).0
    }

    pub(super) fn announce_change(&self) {
        self.0.changed.notify_all();
    }

    /// Most runs say a line or two, which the destination takes at once, and so start no thread.
    fn change(&self, change: impl FnOnce(&mut Queue)) {
        let mut state = self.state();
        let was_idle = state.queue.total_backlog() == 0;
        change(&mut state.queue);
        if was_idle {
            state
                .queue
                .offer(|bytes| self.stream().write_at_once(bytes));
        }
        self.start_writing(state);
    }

    pub(super) fn start_writing(&self, mut state: MutexGuard<State>) {
        if !state.queue.has_pieces() {
            return;
        }
        if !state.has_thread {
            let writer = self.clone();
            state.has_thread = threads::start(move || writer.serve()).is_ok();
        }
        if state.has_thread {
            return self.announce_change();
        }
        // Where no thread is to be had, a write that may block is better than none.
        drop(state);
        while self.write_next() {}
    }

    fn serve(&self) {
        loop {
            let is_idle = |state: &mut State| !state.queue.has_pieces();
            drop(self.0.changed.wait_while(self.state(), is_idle));
            self.write_next();
        }
    }

    /// Tells whether there was a piece to write.
    fn write_next(&self) -> bool {
        // A piece stays in the queue for as long as the reader has no room, so it can be left to a relay.
        self.stream().wait_writable(None);
        let Some(piece) = self.state().queue.pop() else {
            return false;
        };
        if piece.producer == Producer::Service {
            self.mark_gap();
        }
        let written = self.stream().write_all(&piece.bytes, None);
        let mut state = self.state();
        state.unwritten += if written.is_ok() {
            0
        } else {
            piece.bytes.len()
        };
        state.queue.release(&piece);
        state.pieces_written += 1;
        state.is_behind &= state.queue.has_pieces();
        if let (Err(error), None) = (written, &state.failure) {
            state.failure = Some(error);
            state.is_awaited = true;
        }
        if std::mem::take(&mut state.is_awaited) {
            wake();
        }
        self.announce_change();
        true
    }

    fn mark_gap(&self) {
        let state = self.state();
        let (length @ 1.., Some(cause)) = (state.unwritten - state.unwritten_told, &state.failure)
        else {
            return;
        };
        // The write that failed may have left half a line.
        let mark = format!("\nsmartdelay: {}\n", describe_gap(length, cause));
        drop(state);
        if self.stream().write_all(mark.as_bytes(), None).is_ok() {
            self.state().unwritten_told += length;
        }
    }
}

fn describe_gap(length: usize, cause: &io::Error) -> String {
    let cause = words::describe(cause);
    format!("up to {length} bytes of output could not be written: {cause}")
}

impl Destination {
    fn stream(&self) -> Stream<'_> {
        match self {
            Self::Inherited(stream) => *stream,
            Self::Opened(file) => Stream::of(file),
        }
    }
}
