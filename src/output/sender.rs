//! Sending from a thread, which waits while its producer has no room in the queue.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, MutexGuard};
use std::time::{Duration, Instant};

use super::queue::Author;
use super::writer::State;
use super::{Producer, Writer};

/// A reader that takes nothing for this long has stalled.
const STALL: Duration = Duration::from_secs(1);
/// No wait counts for more than this, since time in which we were suspended is not the reader's fault.
const ONE_WAIT: Duration = Duration::from_millis(100);

/// Its clones are the same sender, so the main thread can keep one to hurry it or withdraw it.
#[derive(Clone)]
pub struct Sender {
    pub writer: Writer,
    producer: Producer,
    overrides: Arc<Overrides>,
}

#[derive(Default)]
struct Overrides {
    /// How many more bytes may be queued without waiting for room.
    unhindered_bytes: AtomicUsize,
    is_withdrawn: AtomicBool,
}

impl Sender {
    pub fn new(writer: &Writer, producer: Producer) -> Self {
        Self {
            writer: writer.clone(),
            producer,
            overrides: Arc::default(),
        }
    }

    /// Blocks until there is room.
    pub fn send(&self, bytes: &[u8]) {
        if bytes.is_empty() {
            return;
        }
        let mut state = self.await_room();
        let unhindered_bytes = self.overrides.unhindered_bytes.load(SeqCst);
        let left = unhindered_bytes.saturating_sub(bytes.len());
        self.overrides.unhindered_bytes.store(left, SeqCst);
        if !self.overrides.is_withdrawn.load(SeqCst) {
            state.queue.push(self.author(), bytes);
            self.writer.start_writing(state);
        }
    }

    fn author(&self) -> Author {
        Author {
            producer: self.producer,
            // Each service has lines of its own. A command's attempts and streams go on one another's.
            number: match self.producer {
                Producer::Service => Arc::as_ptr(&self.overrides).addr(),
                Producer::Smartdelay | Producer::Command => 0,
            },
        }
    }

    fn await_room(&self) -> MutexGuard<'_, State> {
        let may_drop = self.producer == Producer::Service && !self.writer.is_file();
        let mut state = self.writer.state();
        let mut waited = Duration::ZERO;
        while !self.may_send(&state) {
            let written = state.pieces_written;
            if may_drop && (waited >= STALL || state.stalled_at == Some(written)) {
                state.stalled_at = Some(written);
                state.dropped += state
                    .queue
                    .drop_oldest(self.producer, self.producer.share() / 2);
                break;
            }
            let began = Instant::now();
            state = self.writer.wait(state, ONE_WAIT);
            waited = match state.pieces_written == written {
                true => waited + began.elapsed().min(ONE_WAIT),
                false => Duration::ZERO,
            };
        }
        state
    }

    fn may_send(&self, state: &State) -> bool {
        state.queue.backlog(self.producer) < self.producer.share()
            || self.overrides.unhindered_bytes.load(SeqCst) > 0
            || self.overrides.is_withdrawn.load(SeqCst)
    }

    /// Lets the next `bytes` in without waiting, when what follows them must not wait for the reader.
    pub fn let_through(&self, bytes: usize) {
        let _state = self.writer.state();
        self.overrides.unhindered_bytes.store(bytes, SeqCst);
        self.writer.announce_change();
    }

    /// Drops all that its producer has queued, and all that it sends from now on.
    pub fn withdraw(&self) {
        self.overrides.is_withdrawn.store(true, SeqCst);
        self.writer.discard(self.producer);
    }
}
