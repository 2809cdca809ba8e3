//! The console: drawing on it, and leaving it.

use std::fs::File;
use std::io;
use std::os::windows::io::AsRawHandle;
use std::ptr::null;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use windows_sys::Win32::System::Console::{
    CONSOLE_SCREEN_BUFFER_INFO, ENABLE_PROCESSED_OUTPUT, ENABLE_VIRTUAL_TERMINAL_PROCESSING,
    FreeConsole, GetConsoleMode, GetConsoleScreenBufferInfo, SetConsoleMode, WriteConsoleW,
};
use windows_sys::Win32::System::Threading::CREATE_NO_WINDOW;

use super::streams::STDERR;
use super::win32::check;

static HAS_LOST_CONSOLE: AtomicBool = AtomicBool::new(false);

fn mode(console: &File) -> io::Result<u32> {
    let mut mode = 0;
    // SAFETY: the call writes one integer.
    check(unsafe { GetConsoleMode(console.as_raw_handle(), &mut mode) })?;
    Ok(mode)
}

pub(super) fn is_console(file: &File) -> bool {
    mode(file).is_ok()
}

/// It fails for what is no console, and for one too old to know them.
pub(super) fn enable_escape_sequences(console: &File) -> io::Result<()> {
    let mode = mode(console)? | ENABLE_PROCESSED_OUTPUT | ENABLE_VIRTUAL_TERMINAL_PROCESSING;
    // SAFETY: the handle is open.
    check(unsafe { SetConsoleMode(console.as_raw_handle(), mode) })
}

pub(super) fn write(console: &File, text: &str) -> io::Result<()> {
    let units: Vec<u16> = text.encode_utf16().collect();
    let mut rest = &units[..];
    while !rest.is_empty() {
        let (handle, mut written) = (console.as_raw_handle(), 0);
        // SAFETY: the text is as long as is said, and the call writes one integer.
        check(unsafe {
            WriteConsoleW(
                handle,
                rest.as_ptr(),
                rest.len() as u32,
                &mut written,
                null(),
            )
        })?;
        rest = &rest[written as usize..];
    }
    Ok(())
}

/// The columns of the console on stderr.
pub fn width() -> Option<usize> {
    let console = STDERR.duplicate().ok()?;
    let mut screen = CONSOLE_SCREEN_BUFFER_INFO::default();
    // SAFETY: the call writes one such value.
    check(unsafe { GetConsoleScreenBufferInfo(console.as_raw_handle(), &mut screen) }).ok()?;
    usize::try_from(screen.srWindow.Right - screen.srWindow.Left + 1).ok()
}

/// From now on neither Ctrl-C nor the closing of the window reaches us.
pub(super) fn leave_console() {
    // SAFETY: the call takes nothing.
    unsafe { FreeConsole() };
    note_loss_of_console();
}

pub(super) fn note_loss_of_console() {
    HAS_LOST_CONSOLE.store(true, SeqCst);
}

/// The creation flag with which a child shares our console. Once that is lost, each gets a hidden one.
pub(super) fn console_for_children() -> u32 {
    match HAS_LOST_CONSOLE.load(SeqCst) {
        true => CREATE_NO_WINDOW,
        false => 0,
    }
}
