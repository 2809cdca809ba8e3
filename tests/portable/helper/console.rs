//! Ctrl-C on Windows.

use std::{fs, io};

use windows_sys::Win32::System::Console::{
    CTRL_C_EVENT, GenerateConsoleCtrlEvent, GetConsoleProcessList, SetConsoleCtrlHandler,
};
use windows_sys::core::BOOL;

/// From now on Ctrl-C only makes the file `caught`.
pub fn catch_ctrl_c() -> io::Result<()> {
    extern "system" fn note(_: u32) -> BOOL {
        fs::write("caught", "").is_ok().into()
    }
    check(unsafe { SetConsoleCtrlHandler(Some(note), 1) })
}

/// Presses Ctrl-C once `is_time` holds. It reaches all that we start, and we outlive it.
pub fn press_ctrl_c(is_time: impl Fn() -> bool + Send + 'static) -> io::Result<()> {
    extern "system" fn ignore(_: u32) -> BOOL {
        true.into()
    }
    if unsafe { GetConsoleProcessList(&mut 0, 1) } != 1 {
        return Err(io::Error::other("it needs a console of its own"));
    }
    // Whatever runs the tests may ignore Ctrl-C, and our children would inherit that.
    check(unsafe { SetConsoleCtrlHandler(None, 0) })?;
    check(unsafe { SetConsoleCtrlHandler(Some(ignore), 1) })?;
    std::thread::spawn(move || {
        super::wait_until(is_time);
        check(unsafe { GenerateConsoleCtrlEvent(CTRL_C_EVENT, 0) }).unwrap();
    });
    Ok(())
}

fn check(result: BOOL) -> io::Result<()> {
    match result {
        0 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}
