//! The conventions of the Windows API, in Rust's terms.

use std::ffi::OsStr;
use std::io;
use std::os::windows::ffi::OsStrExt;
use std::os::windows::io::{AsRawHandle, BorrowedHandle, FromRawHandle, OwnedHandle};
use std::time::Duration;

use windows_sys::Win32::Foundation::{HANDLE, INVALID_HANDLE_VALUE, WAIT_OBJECT_0};
use windows_sys::Win32::System::Threading::{INFINITE, WaitForMultipleObjects};
use windows_sys::core::BOOL;

pub(super) fn check(has_succeeded: BOOL) -> io::Result<()> {
    match has_succeeded {
        0 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

/// # Safety
/// `handle` is the result of the last call, which makes a new handle or fails.
pub(super) unsafe fn own(handle: HANDLE) -> io::Result<OwnedHandle> {
    if handle.is_null() || handle == INVALID_HANDLE_VALUE {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: nothing else has it.
    Ok(unsafe { OwnedHandle::from_raw_handle(handle) })
}

pub(super) fn has_code(error: &io::Error, code: u32) -> bool {
    error.raw_os_error() == Some(code.cast_signed())
}

/// UTF-16, with a NUL at its end.
pub(super) fn wide(text: impl AsRef<OsStr>) -> Vec<u16> {
    text.as_ref().encode_wide().chain([0]).collect()
}

/// The index of the first of `objects` that is signalled. `None` if none is by the `timeout`.
pub(super) fn wait_for_any(objects: &[BorrowedHandle], timeout: Option<Duration>) -> Option<usize> {
    let handles: Vec<HANDLE> = objects.iter().map(AsRawHandle::as_raw_handle).collect();
    let millis = timeout.map_or(INFINITE, |timeout| {
        let millis = timeout.as_nanos().div_ceil(1_000_000);
        millis.min((INFINITE - 1).into()) as u32
    });
    // SAFETY: the list is as long as is said, and its handles are open.
    let result =
        unsafe { WaitForMultipleObjects(handles.len() as u32, handles.as_ptr(), 0, millis) };
    Some((result - WAIT_OBJECT_0) as usize).filter(|&index| index < handles.len())
}

pub(super) fn is_signalled(object: BorrowedHandle) -> bool {
    wait_for_any(&[object], Some(Duration::ZERO)).is_some()
}
