//! The console's control events, which stand in for signals. Each reaches every process on the
//! console, so none has to be passed on.

use std::io;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use windows_sys::Win32::Foundation::STATUS_CONTROL_C_EXIT;
use windows_sys::Win32::System::Console::{
    CTRL_BREAK_EVENT, CTRL_C_EVENT, CTRL_CLOSE_EVENT, SetConsoleCtrlHandler,
};
use windows_sys::core::BOOL;

use super::events::wake;
use super::inherited::leave;
use super::terminal;
use super::win32::check;
use crate::model::Signal;

// The numbers are those of Unix, so that a report's status means the same on every system.
const HUP: Signal = named(1, "HUP");
pub(super) const INT: Signal = named(2, "INT");
const QUIT: Signal = named(3, "QUIT");
pub(super) const KILL: Signal = named(9, "KILL");
pub const TERM: Signal = named(15, "TERM");
pub const READER_GONE_STATUS: u32 = 141;

/// The status of a process that a control event has ended.
pub(super) const INTERRUPTED_STATUS: u32 = STATUS_CONTROL_C_EXIT.cast_unsigned();

static FIRST_INTERRUPT: OnceLock<Signal> = OnceLock::new();
static INTERRUPT_COUNT: AtomicU64 = AtomicU64::new(0);

const fn named(number: i32, name: &'static str) -> Signal {
    Signal {
        number,
        name: Some(name),
    }
}

pub fn parse_signal(_: &str) -> Result<Signal, &'static str> {
    Err(
        "Windows has no signals, and a stop ends all at once; to ask a service first, use --teardown",
    )
}

/// From here on an interrupt is only noted.
pub fn catch_interrupts() -> io::Result<()> {
    // SAFETY: the handler may run at any time, on a thread of its own.
    check(unsafe { SetConsoleCtrlHandler(Some(note_interrupt), 1) })
}

extern "system" fn note_interrupt(event: u32) -> BOOL {
    let is_typed = matches!(event, CTRL_C_EVENT | CTRL_BREAK_EVENT);
    if !is_typed {
        // A teardown could not start on a console that is closing.
        terminal::note_loss_of_console();
    }
    let _ = FIRST_INTERRUPT.set(match event {
        CTRL_C_EVENT => INT,
        CTRL_BREAK_EVENT => QUIT,
        CTRL_CLOSE_EVENT => HUP,
        _ => TERM,
    });
    INTERRUPT_COUNT.fetch_add(1, SeqCst);
    wake();
    if is_typed {
        return 1;
    }
    // After any other event Windows ends us when the handler returns, or else in a few seconds.
    loop {
        std::thread::park();
    }
}

/// The signal that has asked the run to end, if any.
pub fn interrupt() -> Option<Signal> {
    FIRST_INTERRUPT.get().copied()
}

pub fn interrupt_count() -> u64 {
    INTERRUPT_COUNT.load(SeqCst)
}

/// If an interrupt has come, ends as it would have ended us. That is how make and bash know of it.
pub fn die_if_interrupted() {
    if interrupt().is_some() {
        leave(INTERRUPTED_STATUS);
    }
}
