//! Named pipes whose ends are overlapped, so that a wait on one can be cancelled. Anonymous pipes
//! cannot be that.

use std::fs::{File, OpenOptions};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::AsRawHandle;
use std::ptr::null_mut;
use std::time::Duration;

use windows_sys::Wdk::Storage::FileSystem::{
    FILE_PIPE_CLOSING_STATE, FILE_PIPE_LOCAL_INFORMATION, FilePipeLocalInformation,
    NtQueryInformationFile,
};
use windows_sys::Win32::Foundation::{
    ERROR_IO_PENDING, ERROR_OPERATION_ABORTED, ERROR_PIPE_CONNECTED,
};
use windows_sys::Win32::Storage::FileSystem::{
    FILE_FLAG_FIRST_PIPE_INSTANCE, FILE_FLAG_OVERLAPPED, ReadFile, SECURITY_ANONYMOUS, WriteFile,
};
use windows_sys::Win32::System::IO::{
    CancelIoEx, GetOverlappedResult, IO_STATUS_BLOCK, OVERLAPPED,
};
use windows_sys::Win32::System::Pipes::{
    ConnectNamedPipe, CreateNamedPipeW, PIPE_REJECT_REMOTE_CLIENTS, PIPE_TYPE_BYTE,
    PIPE_UNLIMITED_INSTANCES, PeekNamedPipe,
};
use windows_sys::core::BOOL;

use super::access::Access;
use super::events::{Cancellation, ManualResetEvent};
use super::win32::{check, has_code, own, wide};
use crate::sys::streams::{CHUNK, Waited};

/// How soon to try again on a caller's pipe that is in the mode `PIPE_NOWAIT`.
pub(super) const NO_WAIT_PAUSE: Duration = Duration::from_millis(5);

/// What tells one of our pipes from the others.
#[derive(Clone, Copy)]
pub(super) struct PipeName(pub u64);

impl PipeName {
    /// A new pipe that only our user can open, with its first instance. `direction` is one of `PIPE_ACCESS_*`.
    pub(super) fn create(direction: u32) -> io::Result<(Self, File)> {
        let name = Self(RandomState::new().hash_one(std::process::id()));
        let first = name.add_instance(direction | FILE_FLAG_FIRST_PIPE_INSTANCE)?;
        Ok((name, first))
    }

    fn path(self) -> String {
        format!(r"\\.\pipe\smartdelay-{:016x}", self.0)
    }

    /// An instance serves one client.
    pub(super) fn add_instance(self, mode: u32) -> io::Result<File> {
        let (path, access) = (wide(self.path()), Access::only_us()?);
        // SAFETY: the path ends in a NUL, and `access` keeps alive what the attributes point to.
        let instance = unsafe {
            own(CreateNamedPipeW(
                path.as_ptr(),
                mode | FILE_FLAG_OVERLAPPED,
                PIPE_TYPE_BYTE | PIPE_REJECT_REMOTE_CLIENTS,
                PIPE_UNLIMITED_INSTANCES,
                CHUNK as u32,
                CHUNK as u32,
                0,
                &access.attributes(),
            ))
        };
        instance.map(File::from)
    }

    /// Opens the client's end. Whoever serves the pipe cannot act in our name.
    pub(super) fn open(self, options: &mut OpenOptions) -> io::Result<File> {
        options
            .security_qos_flags(SECURITY_ANONYMOUS)
            .open(self.path())
    }
}

/// Blocks until a client has opened this `instance`.
pub(super) fn await_client(instance: &File) -> io::Result<()> {
    // SAFETY: the handle is open, and `complete` keeps the record alive.
    let connect = |record| unsafe { ConnectNamedPipe(instance.as_raw_handle(), record) };
    match complete(instance, connect, None, None) {
        Err(error) if has_code(&error, ERROR_PIPE_CONNECTED) => Ok(()),
        result => result.map(drop),
    }
}

/// A length, or else why the wait for it was given up.
pub(super) type Transfer = io::Result<Result<usize, Waited>>;

/// The end of the input is the error `BrokenPipe`. With no room in `buffer`, this waits for input and leaves it there.
pub(super) fn read(
    pipe: &File,
    buffer: &mut [u8],
    cancellation: Option<&Cancellation>,
    timeout: Option<Duration>,
) -> Transfer {
    let (start, length) = (buffer.as_mut_ptr(), buffer.len() as u32);
    // SAFETY: the buffer is as long as is said, and `complete` returns only when it is no longer in use.
    let read =
        |record| unsafe { ReadFile(pipe.as_raw_handle(), start, length, null_mut(), record) };
    complete(pipe, read, cancellation, timeout)
}

/// It waits until all of `bytes` are in the pipe.
pub(super) fn write(
    pipe: &File,
    bytes: &[u8],
    cancellation: Option<&Cancellation>,
    timeout: Option<Duration>,
) -> Transfer {
    let (start, length) = (bytes.as_ptr(), bytes.len() as u32);
    // SAFETY: as in `read`.
    let write =
        |record| unsafe { WriteFile(pipe.as_raw_handle(), start, length, null_mut(), record) };
    complete(pipe, write, cancellation, timeout)
}

/// How many bytes lie in the pipe. It is the error `BrokenPipe` if none does and no more can come.
pub(super) fn unread(pipe: &File) -> io::Result<usize> {
    let mut count = 0;
    let handle = pipe.as_raw_handle();
    // SAFETY: the call writes one integer, and the other pointers may be null.
    check(unsafe { PeekNamedPipe(handle, null_mut(), 0, null_mut(), &mut count, null_mut()) })?;
    Ok(count as usize)
}

/// Whether the other end has been closed. It needs no right to read, but waits for a write that is blocked.
pub(super) fn is_closing(pipe: &File) -> bool {
    let mut about = FILE_PIPE_LOCAL_INFORMATION::default();
    // SAFETY: the value is of the class that is named, and of the size that is given. A failure leaves it as it is.
    unsafe {
        NtQueryInformationFile(
            pipe.as_raw_handle(),
            &mut IO_STATUS_BLOCK::default(),
            (&raw mut about).cast(),
            size_of_val(&about) as u32,
            FilePipeLocalInformation,
        )
    };
    about.NamedPipeState == FILE_PIPE_CLOSING_STATE
}

/// Begins an operation on `pipe`, and returns when the system is done with it.
fn complete(
    pipe: &File,
    begin: impl FnOnce(*mut OVERLAPPED) -> BOOL,
    cancellation: Option<&Cancellation>,
    timeout: Option<Duration>,
) -> Transfer {
    let is_done = ManualResetEvent::new()?;
    let mut record = OVERLAPPED {
        hEvent: is_done.handle().as_raw_handle(),
        ..Default::default()
    };
    let record = &raw mut record;
    let waited = match check(begin(record)) {
        Ok(()) => Waited::Ready,
        Err(error) if has_code(&error, ERROR_IO_PENDING) => is_done.wait(cancellation, timeout),
        Err(error) => return Err(error),
    };
    let mut length = 0;
    // SAFETY: the record is that of the operation, and lives until the second call has seen it end.
    let ended = unsafe {
        if waited != Waited::Ready {
            CancelIoEx(pipe.as_raw_handle(), record);
        }
        check(GetOverlappedResult(
            pipe.as_raw_handle(),
            record,
            &mut length,
            1,
        ))
    };
    match ended {
        // It may have been done before it could be cancelled.
        Ok(()) => Ok(Ok(length as usize)),
        Err(error) if has_code(&error, ERROR_OPERATION_ABORTED) => Ok(Err(waited)),
        Err(error) => Err(error),
    }
}
