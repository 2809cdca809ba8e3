//! A second smartdelay that outlives this one: a holder or a relay.
//!
//! Its command line is only a title, so it shows no password. It gets three handles and no other.
//! The standard library would pass on all that our caller has let us inherit, and a pipe among
//! those would keep its reader waiting.

use std::fs::File;
use std::io;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::path::Path;
use std::ptr::{null, null_mut};

use windows_sys::Win32::Foundation::{
    ERROR_ACCESS_DENIED, HANDLE, HANDLE_FLAG_INHERIT, SetHandleInformation,
};
use windows_sys::Win32::System::Threading::{
    CREATE_BREAKAWAY_FROM_JOB, CreateProcessW, DeleteProcThreadAttributeList,
    EXTENDED_STARTUPINFO_PRESENT, InitializeProcThreadAttributeList, LPPROC_THREAD_ATTRIBUTE_LIST,
    PROC_THREAD_ATTRIBUTE_HANDLE_LIST, PROCESS_INFORMATION, STARTF_USESTDHANDLES, STARTUPINFOEXW,
    UpdateProcThreadAttribute,
};

use super::process::Process;
use super::terminal;
use super::win32::{check, has_code, own, wide};

pub(super) struct SecondProcess<'a> {
    pub title: &'a str,
    /// Its stdin, stdout and stderr.
    pub streams: [File; 3],
    /// `None` is ours.
    pub folder: Option<&'a Path>,
    /// Creation flags.
    pub flags: u32,
}

impl SecondProcess<'_> {
    /// Only for the main thread, since a command that was started meanwhile would inherit its streams.
    pub(super) fn start(self) -> io::Result<Process> {
        let handles = self.streams.each_ref().map(File::as_raw_handle);
        for handle in handles {
            // SAFETY: the handle is open.
            check(unsafe {
                SetHandleInformation(handle, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT)
            })?;
        }
        let mut inherited = HandleList::new(&handles)?;
        let mut startup = STARTUPINFOEXW {
            lpAttributeList: inherited.as_attributes(),
            ..Default::default()
        };
        let basic = &mut startup.StartupInfo;
        basic.cb = size_of::<STARTUPINFOEXW>() as u32;
        basic.dwFlags = STARTF_USESTDHANDLES;
        [basic.hStdInput, basic.hStdOutput, basic.hStdError] = handles;

        // The caller's job may end with the caller, as those of Node.js and OpenSSH do. Not every job lets go.
        match self.create(&startup, CREATE_BREAKAWAY_FROM_JOB) {
            Err(error) if has_code(&error, ERROR_ACCESS_DENIED) => self.create(&startup, 0),
            created => created,
        }
    }

    fn create(&self, startup: &STARTUPINFOEXW, more_flags: u32) -> io::Result<Process> {
        let program = wide(std::env::current_exe()?);
        let mut command_line = wide(format!("\"{}\"", self.title));
        let folder = self.folder.map(wide);
        let flags = self.flags | more_flags | terminal::console_for_children();
        let mut created = PROCESS_INFORMATION::default();
        // SAFETY: each string ends in a NUL, and `startup` is of the kind that the flag names. A
        // call that succeeds has made both handles.
        unsafe {
            check(CreateProcessW(
                program.as_ptr(),
                command_line.as_mut_ptr(),
                null(),
                null(),
                1,
                flags | EXTENDED_STARTUPINFO_PRESENT,
                null(),
                folder.as_ref().map_or(null(), Vec::as_ptr),
                std::ptr::from_ref(startup).cast(),
                &mut created,
            ))?;
            let _thread: OwnedHandle = own(created.hThread)?;
            own(created.hProcess).map(Process::new)
        }
    }
}

/// The attribute of a new process that limits which handles it inherits.
struct HandleList<'a> {
    memory: Vec<usize>,
    handles: &'a [HANDLE],
}

impl<'a> HandleList<'a> {
    fn new(handles: &'a [HANDLE]) -> io::Result<Self> {
        let mut size = 0;
        // SAFETY: the first call only tells the size, and the second gets that much memory. The
        // list points to `handles`, which outlive it.
        unsafe {
            InitializeProcThreadAttributeList(null_mut(), 1, 0, &mut size);
            let mut memory = vec![0usize; size.div_ceil(size_of::<usize>())];
            let attributes = memory.as_mut_ptr().cast();
            check(InitializeProcThreadAttributeList(
                attributes, 1, 0, &mut size,
            ))?;
            let list = Self { memory, handles };
            check(UpdateProcThreadAttribute(
                attributes,
                0,
                PROC_THREAD_ATTRIBUTE_HANDLE_LIST as usize,
                list.handles.as_ptr().cast(),
                size_of_val(list.handles),
                null_mut(),
                null(),
            ))?;
            Ok(list)
        }
    }

    fn as_attributes(&mut self) -> LPPROC_THREAD_ATTRIBUTE_LIST {
        self.memory.as_mut_ptr().cast()
    }
}

impl Drop for HandleList<'_> {
    fn drop(&mut self) {
        // SAFETY: the list was initialised before this value was made.
        unsafe { DeleteProcThreadAttributeList(self.as_attributes()) };
    }
}
