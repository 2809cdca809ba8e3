//! The start and the end of the process.

use std::ffi::{OsString, c_char, c_int};

use windows_sys::Win32::System::Threading::ExitProcess;

use super::{holder, relay, streams};

/// Sets the process up, and gives its arguments. A [helper](super::helper) branches off here.
///
/// # Safety
/// Nothing has run yet. C's arguments are not read, since they lack what the code page lacks.
pub unsafe fn enter(_: c_int, _: *const *const c_char) -> Vec<OsString> {
    streams::adopt_standard_handles();
    let argv: Vec<OsString> = std::env::args_os().collect();
    match &argv[..] {
        [title] if title == relay::TITLE => relay::serve(),
        [title] if title == holder::TITLE => holder::receive_arguments(),
        _ => argv,
    }
}

/// Ends the process, and with it every job that has not been released. We buffer no output.
pub fn leave(status: u32) -> ! {
    // SAFETY: the call takes an integer.
    unsafe { ExitProcess(status) }
}
