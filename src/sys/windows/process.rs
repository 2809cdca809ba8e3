//! One process, held by a handle, so that its ID cannot be given to another.

use std::ffi::OsString;
use std::io;
use std::os::windows::ffi::OsStringExt;
use std::os::windows::io::{AsHandle, AsRawHandle, OwnedHandle};
use std::path::PathBuf;
use std::sync::Arc;

use windows_sys::Win32::System::Threading::{
    GetExitCodeProcess, GetProcessId, OpenProcess, PROCESS_SYNCHRONIZE, QueryFullProcessImageNameW,
    TerminateProcess,
};

use super::events::wake;
use super::interrupts::KILL;
use super::win32::{check, is_signalled, own, wait_for_any};
use crate::model::Pid;
use crate::sys::threads;

const LONGEST_PATH: usize = 32_768;

pub fn our_pid() -> Pid {
    Pid(std::process::id().cast_signed())
}

#[derive(Clone)]
pub(super) struct Process(Arc<OwnedHandle>);

impl Process {
    pub(super) fn new(handle: impl Into<OwnedHandle>) -> Self {
        Self(Arc::new(handle.into()))
    }

    /// With the right to wait for it, and these `rights` too.
    pub(super) fn open(pid: Pid, rights: u32) -> io::Result<Self> {
        let rights = rights | PROCESS_SYNCHRONIZE;
        // SAFETY: the call takes integers.
        unsafe { own(OpenProcess(rights, 0, pid.0.cast_unsigned())) }.map(Self::new)
    }

    pub(super) fn raw(&self) -> windows_sys::Win32::Foundation::HANDLE {
        self.0.as_raw_handle()
    }

    pub(super) fn pid(&self) -> Pid {
        // SAFETY: the handle is open.
        Pid(unsafe { GetProcessId(self.raw()) }.cast_signed())
    }

    pub(super) fn has_ended(&self) -> bool {
        is_signalled(self.0.as_handle())
    }

    /// `None` while it runs.
    pub(super) fn status(&self) -> Option<u32> {
        // The status alone does not tell, since a process may exit with the one that means "running".
        self.has_ended().then(|| {
            let mut status = KILL.status();
            // SAFETY: the handle is open, and the call writes one integer.
            unsafe { GetExitCodeProcess(self.raw(), &mut status) };
            status
        })
    }

    /// Blocks until it has ended.
    pub(super) fn wait(&self) {
        wait_for_any(&[self.0.as_handle()], None);
    }

    pub(super) fn wake_at_end(&self) -> io::Result<()> {
        let process = self.clone();
        threads::start(move || {
            process.wait();
            wake();
        })
    }

    pub(super) fn kill(&self) {
        // SAFETY: the handle is open.
        unsafe { TerminateProcess(self.raw(), KILL.status()) };
    }

    pub(super) fn program(&self) -> Option<PathBuf> {
        let mut path = vec![0; LONGEST_PATH];
        let mut length = path.len() as u32;
        // SAFETY: the buffer is as long as is said.
        check(unsafe { QueryFullProcessImageNameW(self.raw(), 0, path.as_mut_ptr(), &mut length) })
            .ok()?;
        Some(OsString::from_wide(&path[..length as usize]).into())
    }
}
