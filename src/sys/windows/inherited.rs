//! The start and the end of the process.

use std::ffi::{OsString, c_char, c_int};

use windows_sys::Win32::System::Threading::{GetCurrentProcess, TerminateProcess};

use super::{holder, relay, streams, threads};

/// Sets the process up, and gives its arguments. A [second process](super::second_process) branches off here.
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
///
/// `ExitProcess` would have each library clean up, and could wait for a lock that a probe left behind still holds.
pub fn leave(status: u32) -> ! {
    let is_under_gits_bash = std::env::var_os("MSYSTEM").is_some();
    let status = if is_under_gits_bash {
        for_bash(status)
    } else {
        status
    };
    threads::halt_threads();
    // SAFETY: the handle is always valid.
    unsafe { TerminateProcess(GetCurrentProcess(), status) };
    std::process::exit(status.cast_signed())
}

/// Git's bash keeps only the low byte of a status, and so would take a multiple of 256 for success.
/// Its own programs exit with 256 times the signal that they die of.
fn for_bash(status: u32) -> u32 {
    match (status / 256, status % 256) {
        (0, _) | (_, 1..) => status,
        (signal @ ..=64, 0) => 128 + signal,
        _ => 255,
    }
}
