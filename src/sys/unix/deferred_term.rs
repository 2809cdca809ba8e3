//! TERM that is put off, so that a worker can drain. Until it is delivered it is no interrupt, and so
//! is not passed on to the command.

use std::sync::atomic::{AtomicU8, Ordering::SeqCst};

use nix::sys::signal::{Signal::SIGTERM, raise};

use super::signals::interrupt;

/// Why `--drain` cannot work on this system.
pub const OBSTACLE: Option<&str> = None;

const NOT_DEFERRED: u8 = 0;
const AWAITED: u8 = 1;
const RECEIVED: u8 = 2;
/// The run is ending because of it, though without dying of it.
const OBEYED: u8 = 3;

static STATE: AtomicU8 = AtomicU8::new(NOT_DEFERRED);

/// From here on TERM is only noted.
pub fn defer() {
    STATE.store(AWAITED, SeqCst);
}

/// For the signal handler: notes a TERM, and tells whether it is put off.
pub(super) fn note() -> bool {
    STATE.compare_exchange(AWAITED, RECEIVED, SeqCst, SeqCst) != Err(NOT_DEFERRED)
}

pub fn is_received() -> bool {
    STATE.load(SeqCst) == RECEIVED
}

pub fn is_obeyed() -> bool {
    STATE.load(SeqCst) == OBEYED
}

/// Makes TERM an interrupt again. One that was put off comes now, unless another interrupt has overtaken it.
pub fn deliver() {
    if STATE.swap(NOT_DEFERRED, SeqCst) == RECEIVED && interrupt().is_none() {
        let _ = raise(SIGTERM);
    }
}

/// The work is over, or its time is. After a TERM further ones stay without effect, since `timeout` sends two.
pub fn settle() {
    let next = |state| {
        Some(match state {
            RECEIVED | OBEYED => OBEYED,
            _ => NOT_DEFERRED,
        })
    };
    let _ = STATE.fetch_update(SeqCst, SeqCst, next);
}
