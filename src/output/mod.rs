//! The one way out for all that smartdelay writes or passes on.
//!
//! Each destination has one [`Writer`]: a queue, and a thread that empties it, which is started
//! when it is first needed. So a reader that stalls holds up only those who choose to wait. The policy:
//!
//! - Output leaves in the order in which it was sent, and in whole lines.
//! - Each [`Producer`] has a share of the queue. While that is full, its senders wait.
//! - A service must not wait for a reader that has stalled. After a second in which the reader took
//!   nothing, the services' oldest output is dropped, and counted. A file never counts as stalled.

mod queue;
mod sender;
mod writer;

use std::sync::LazyLock;

use self::queue::Layout;
pub use self::queue::Producer;
pub use self::sender::Sender;
pub use self::writer::Writer;
use crate::sys::streams::{STDERR, STDOUT};

pub fn stdout() -> &'static Writer {
    static WRITER: LazyLock<Writer> = LazyLock::new(|| Writer::inherited(STDOUT, Layout::Data));
    &WRITER
}

pub fn stderr() -> &'static Writer {
    static WRITER: LazyLock<Writer> = LazyLock::new(|| Writer::inherited(STDERR, Layout::Lines));
    &WRITER
}

/// The length of the whole lines that `bytes` begin with.
pub fn whole_lines(bytes: &[u8]) -> usize {
    memchr::memrchr(b'\n', bytes).map_or(0, |end| end + 1)
}
