//! Sending from a thread, which waits while its source has no room in the queue.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, MutexGuard};
use std::time::Duration;

use super::writer::State;
use super::{Source, Writer};

/// A reader has stalled if it takes nothing during so many waits of this length in a row. They are
/// counted, and no clock is read, since a second in which we were suspended is not the reader's fault.
const WAITS_TO_STALL: u32 = 10;
const ONE_WAIT: Duration = Duration::from_millis(100);

/// Its clones are the same sender, so the main thread can keep one to steer it with.
#[derive(Clone)]
pub struct Sender {
    pub writer: Writer,
    source: Source,
    steering: Arc<Steering>,
}

#[derive(Default)]
struct Steering {
    /// How many more bytes may be queued without waiting for room.
    credit: AtomicUsize,
    is_withdrawn: AtomicBool,
}

impl Sender {
    pub fn new(writer: &Writer, source: Source) -> Self {
        Self {
            writer: writer.clone(),
            source,
            steering: Arc::default(),
        }
    }

    /// Blocks until there is room.
    pub fn send(&self, bytes: &[u8]) {
        if bytes.is_empty() {
            return;
        }
        let mut state = self.await_room();
        let credit = self.steering.credit.load(SeqCst);
        let left = credit.saturating_sub(bytes.len());
        self.steering.credit.store(left, SeqCst);
        if !self.steering.is_withdrawn.load(SeqCst) {
            state.queue.push(self.source, bytes);
            self.writer.start_writing(state);
        }
    }

    fn await_room(&self) -> MutexGuard<'_, State> {
        let may_drop = self.source == Source::Service && !self.writer.is_file();
        let mut state = self.writer.state();
        let mut idle_waits = 0;
        while !self.may_send(&state) {
            let written = state.pieces_written;
            if may_drop && (idle_waits >= WAITS_TO_STALL || state.stalled_at == Some(written)) {
                state.stalled_at = Some(written);
                state.dropped += state
                    .queue
                    .drop_oldest(self.source, self.source.share() / 2);
                break;
            }
            let timed_out;
            (state, timed_out) = self.writer.wait(state, ONE_WAIT);
            idle_waits = match state.pieces_written == written {
                true => idle_waits + u32::from(timed_out),
                false => 0,
            };
        }
        state
    }

    fn may_send(&self, state: &State) -> bool {
        state.queue.backlog(self.source) < self.source.share()
            || self.steering.credit.load(SeqCst) > 0
            || self.steering.is_withdrawn.load(SeqCst)
    }

    /// Lets the next `bytes` in without waiting, when what follows them must not wait for the reader.
    pub fn let_through(&self, bytes: usize) {
        let _state = self.writer.state();
        self.steering.credit.store(bytes, SeqCst);
        self.writer.announce_change();
    }

    /// Drops all that its source has queued, and all that it sends from now on.
    pub fn withdraw(&self) {
        let mut state = self.writer.state();
        self.steering.is_withdrawn.store(true, SeqCst);
        state.queue.drop_oldest(self.source, 0);
        self.writer.announce_change();
    }
}
