//! A thread that reads the pipe of a command or a service, searches what comes, and then passes it on.
//!
//! A costly pattern can take seconds over one line, and a reader can stall. Neither may hold up the
//! deadline or a signal, so neither is met on the main thread.

use std::fs::File;
use std::io;
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use crate::output::{Sender, whole_lines};
use crate::sys::streams::{CHUNK, Stream, Waited};
use crate::sys::threads::{Background, lock};
use crate::sys::{Cancellation, wake};

/// What is done with the output, on the pump's thread.
pub(super) trait Sink: Send + 'static {
    /// `Break` closes the pipe.
    fn take(&mut self, bytes: &[u8], is_pipe_empty: bool) -> ControlFlow<()>;

    /// If nothing more comes for this long, it wants to [know](Self::went_quiet).
    fn quiet_after(&self) -> Option<Duration> {
        None
    }

    fn went_quiet(&mut self) {}

    /// No more will be read.
    fn end(&mut self);
}

/// What a pump leaves when it has ended.
pub(super) struct Pumped<S> {
    pub sink: S,
    /// The pipe, if the pump was cancelled and something may still come through it.
    pub open_pipe: Option<Arc<File>>,
}

struct ReadState {
    /// The bytes that have been read, and those of them that the sink is done with.
    read: usize,
    taken: usize,
    /// The main thread is waiting for `taken` to reach this.
    goal: Option<usize>,
    /// Since when the pump has been waiting for output. `None` while it has some.
    idle_since: Option<Instant>,
}

pub(super) struct Pump<S> {
    pipe: Weak<File>,
    state: Arc<Mutex<ReadState>>,
    thread: Background<Pumped<S>>,
    result: Option<Pumped<S>>,
}

impl<S: Sink> Pump<S> {
    /// It goes on until the pipe ends. After `cancellation` it reads only what is there by then,
    /// since a daemon may go on writing for good.
    pub(super) fn start(pipe: File, mut sink: S, cancellation: &Cancellation) -> io::Result<Self> {
        let pipe = Arc::new(pipe);
        let state = Arc::new(Mutex::new(ReadState {
            read: 0,
            taken: 0,
            goal: None,
            idle_since: Some(Instant::now()),
        }));
        let (shared, cancellation) = (state.clone(), cancellation.clone());
        Ok(Self {
            pipe: Arc::downgrade(&pipe),
            state,
            thread: Background::start(move || {
                let is_open = pump(Stream::of(&pipe), &mut sink, &shared, &cancellation);
                sink.end();
                let open_pipe = is_open.then_some(pipe);
                Pumped { sink, open_pipe }
            })?,
            result: None,
        })
    }

    pub(super) fn has_ended(&mut self) -> bool {
        self.result = self.result.take().or_else(|| self.thread.take());
        self.result.is_some()
    }

    /// `None` unless it [has ended](Self::has_ended).
    pub(super) fn into_result(self) -> Option<Pumped<S>> {
        self.result
    }

    pub(super) fn idle_since(&self) -> Option<Instant> {
        lock(&self.state).idle_since
    }

    /// Takes note of how much has been written to the pipe so far. Gives how much of that the sink
    /// has yet to be done with.
    pub(super) fn begin_catching_up(&self) -> usize {
        let mut state = lock(&self.state);
        let unread = self.pipe.upgrade().map(|pipe| Stream::of(&pipe).unread());
        let goal = state.read + unread.and_then(Result::ok).unwrap_or(0);
        state.goal = Some(goal).filter(|&goal| goal > state.taken);
        goal - state.taken
    }

    /// Takes what is in the pipe from under a thread that is stuck in its sink.
    pub(super) fn take_unread(&self) -> Vec<u8> {
        let Some(pipe) = self.pipe.upgrade() else {
            return Vec::new();
        };
        let pipe = Stream::of(&pipe);
        let mut bytes = vec![0; pipe.unread().unwrap_or(0)];
        let length = pipe.read(&mut bytes).ok().flatten();
        bytes.truncate(length.unwrap_or(0));
        bytes
    }

    pub(super) fn has_caught_up(&mut self) -> bool {
        self.has_ended() || lock(&self.state).goal.is_none()
    }
}

/// Tells whether more may come through the pipe.
fn pump(
    pipe: Stream,
    sink: &mut impl Sink,
    state: &Mutex<ReadState>,
    cancellation: &Cancellation,
) -> bool {
    let mut buffer = vec![0; CHUNK];
    loop {
        match pipe.wait_readable(cancellation, sink.quiet_after()) {
            Waited::Ready if move_some(pipe, &mut buffer, sink, state).is_break() => return false,
            Waited::Ready => {}
            Waited::TimedOut => sink.went_quiet(),
            Waited::Cancelled => break,
        }
    }
    let unread = || pipe.unread().unwrap_or(0);
    let end = lock(state).read + unread();
    while lock(state).read < end && unread() > 0 {
        if move_some(pipe, &mut buffer, sink, state).is_break() {
            return false;
        }
    }
    !pipe.is_closed_by_peer() || unread() > 0
}

fn move_some(
    pipe: Stream,
    buffer: &mut [u8],
    sink: &mut impl Sink,
    state: &Mutex<ReadState>,
) -> ControlFlow<()> {
    // The read is made under the lock, so that no byte is ever in neither the pipe nor the count.
    let mut before = lock(state);
    let length = match pipe.read(buffer) {
        Ok(None) => return ControlFlow::Continue(()),
        Ok(Some(0)) | Err(_) => return ControlFlow::Break(()),
        Ok(Some(length)) => length,
    };
    before.read += length;
    before.idle_since = None;
    drop(before);

    let flow = sink.take(&buffer[..length], matches!(pipe.unread(), Ok(0)));

    let mut after = lock(state);
    after.taken = after.read;
    after.idle_since = Some(Instant::now());
    if after.goal.is_some_and(|goal| after.taken >= goal) {
        after.goal = None;
        wake();
    }
    flow
}

/// Holds the start of a line back until its end has come, so that no other output lands inside it.
pub(super) struct LineSender {
    pub sender: Sender,
    open_line: Vec<u8>,
}

impl LineSender {
    pub(super) fn new(sender: Sender) -> Self {
        Self {
            sender,
            open_line: Vec::new(),
        }
    }

    /// A line that grows beyond [`CHUNK`] is sent in parts.
    pub(super) fn send(&mut self, bytes: &[u8]) {
        let (lines, rest) = bytes.split_at(whole_lines(bytes));
        if !lines.is_empty() {
            self.open_line.extend_from_slice(lines);
            self.send_open_line();
        }
        self.open_line.extend_from_slice(rest);
        if self.open_line.len() >= CHUNK {
            self.send_open_line();
        }
    }

    pub(super) fn send_open_line(&mut self) {
        self.sender.send(&self.open_line);
        self.open_line.clear();
    }

    pub(super) fn has_open_line(&self) -> bool {
        !self.open_line.is_empty()
    }
}
